use std::fs;

use serde_json::json;

use super::*;
use crate::program::{SCHEMA_VERSION, from_value};
use crate::run::EvidenceStatus;
use crate::workspace::Credit;

/// A step whose worker ran the shell line `work` and replied `reply`.
#[derive(Default)]
struct Case {
    step: Value,
    work: &'static str,
    reply: &'static str,
    worked: Worked,
    decides_loop: bool,
}

impl Case {
    async fn judge(mut self) -> Judgement {
        (self.step["id"], self.step["prompt"]) = ("work".into(), "Work".into());
        let program = json!({"schemaVersion": SCHEMA_VERSION, "steps": [self.step]});
        let step = &from_value(&program, &[]).unwrap().steps[0];
        let (tree, home) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        let (cwd, run_dir) = (tree.path(), home.path());
        let schema = json!({"properties": {"date": {"type": "string"}}});
        fs::write(cwd.join("record.json"), schema.to_string()).unwrap();
        fs::write(run_dir.join("out.md"), self.reply).unwrap();

        let workspace = Arc::new(Workspace::open(&run_dir.join("store"), cwd, &[]).unwrap());
        workspace.watch(step);
        let before = workspace.save().unwrap().id;
        let worker =
            std::process::Command::new("sh").args(["-c", self.work]).current_dir(cwd).status();
        assert!(worker.unwrap().success());
        let produced =
            workspace.store.changes(&before, &workspace.save().unwrap().id, Credit::All).unwrap();
        let subject = Subject {
            env: &[],
            step,
            worked: &self.worked,
            reply: self.reply,
            answer_schema: step.answer.as_ref(),
            answer_file: &run_dir.join("answer.json"),
            out_file: &run_dir.join("out.md"),
            run_dir,
            cwd,
            log_stem: "evidence",
            produced: &produced,
            workspace: &workspace,
            evidence_decides_loop: self.decides_loop,
            tag: &format!("check-test/{}", fastrand::u64(..)),
        };
        let judging: std::pin::Pin<Box<dyn Future<Output = _> + Send>> =
            Box::pin(judge(subject, Stop::default()));
        judging.await
    }
}

async fn outcome(step: Value, work: &'static str, reply: &'static str) -> String {
    let judgement = Case { step, work, reply, ..Case::default() }.judge().await;
    judgement
        .failure
        .map_or("passed".into(), |failure| format!("{}: {}", failure.kind, failure.message))
}

fn command(line: &str) -> Value {
    json!({"type": "command", "cmd": line})
}

#[tokio::test]
async fn a_writer_must_change_what_it_names() {
    let build = || json!({"lane": "build"});
    assert_eq!(outcome(build(), "echo x > a", "").await, "passed");
    assert_eq!(
        outcome(build(), "mkdir dist target; touch dist/a target/b", "Which file?").await,
        "not-produced: no file changed and no commit was made · it said: Which file?"
    );
    let owns = json!({"lane": "build", "files": ["b"]});
    assert_eq!(outcome(owns, "echo x > a", "").await, "not-produced: none of its files changed: b");
    let data = |paths| json!({"lane": "build", "deliverable": {"type": "data", "paths": paths}});
    assert_eq!(outcome(data(json!(["dist/a"])), "mkdir dist; echo x > dist/a", "").await, "passed");
    assert!(outcome(data(json!(["a", "b"])), "echo x > a", "").await.ends_with("missing: b"));
    assert!(outcome(data(json!(["record.json"])), "echo x > a", "").await.contains("not written"));
}

#[tokio::test]
async fn a_reply_matters_only_when_nothing_else_backs_the_step() {
    assert_eq!(outcome(json!({}), "", "3").await, "passed");
    assert_eq!(outcome(json!({}), "", " ").await, "not-produced: the reply is empty");
    assert!(outcome(json!({}), "", "I'll count them.").await.starts_with("semantic"));
    assert_eq!(
        outcome(json!({"evidence": [command("true")]}), "", "I'll count them.").await,
        "passed"
    );
    let counted = json!({"answer": {"required": ["n"]}});
    assert_eq!(outcome(counted, "", "{}").await, "schema: answer not valid: $ must have \"n\"");
}

#[tokio::test]
async fn checks_go_on_past_a_failure_but_not_past_a_changed_deliverable() {
    let evidence = [
        command("echo $BULLSWARM_STEP_ID broke; echo x > by-product; exit 3"),
        json!({"type": "schema", "file": "a.jsonl", "schema": "record.json"}),
        command("echo '{}' > a.jsonl"),
        command("true"),
    ];
    let step = json!({"lane": "build", "evidence": evidence});
    let work = r#"printf '{}\r\n\r\n{"date": 1}\r\n' > a.jsonl"#;
    let judgement = Case { step, work, ..Case::default() }.judge().await;
    assert!(judgement.failure.unwrap().message.ends_with("exit 3 · work broke"));
    let [exit, schema, meddler, last] = &judgement.evidence_results.unwrap()[..] else { panic!() };
    assert_eq!((exit.exit, &exit.touched[..]), (Some(3), &["by-product".into()][..]));
    assert_eq!(schema.errors, Some(vec!["line 3: $.date must be string (got integer)".into()]));
    assert_eq!(meddler.why.as_deref(), Some("changed the deliverable: a.jsonl"));
    assert_eq!(last.status, EvidenceStatus::NotRun);
}

#[tokio::test]
async fn a_broken_check_is_not_the_workers_fault_even_in_a_loop() {
    let kind = async |check: Value| {
        let step = json!({"evidence": [check]});
        let case = Case { step, reply: "{}", decides_loop: true, ..Case::default() };
        case.judge().await.failure.map(|failure| failure.kind)
    };
    assert_eq!(kind(command("./not-written.sh")).await, None);
    assert_eq!(kind(command("no-such-program --all")).await, Some(FailureKind::Check));
    let slow = json!({"type": "command", "cmd": "sleep 600", "timeoutSec": 1});
    assert_eq!(kind(slow).await, Some(FailureKind::Check));
    let unusable = json!({"type": "schema", "file": "$output", "schema": "absent.json"});
    assert_eq!(kind(unusable).await, Some(FailureKind::Check));
}

#[tokio::test]
async fn a_bad_exit_runs_no_check_but_keeps_the_content() {
    let failure = Some(Failure::new(FailureKind::Process, "exit 1"));
    let worked = Worked { failure: failure.clone(), exit_code: Some(1), ..Worked::default() };
    let step = json!({"evidence": [command("true")]});
    let judgement =
        Case { step, reply: "There are 3 TODOs.", worked, ..Case::default() }.judge().await;
    assert_eq!((judgement.failure, judgement.evidence_results), (failure, None));
    assert!(judgement.content_usable_despite_exit);
}

#[tokio::test]
async fn a_failure_after_a_denial_names_the_setting() {
    let denials = vec![Denial { what: "make".into(), lifted_by: "allow.commands".into() }];
    let worked = Worked { denials, ..Worked::default() };
    let judgement =
        Case { step: json!({"lane": "build"}), worked, ..Case::default() }.judge().await;
    assert!(
        judgement.failure.unwrap().message.ends_with("denied make; to allow that: allow.commands")
    );
}
