//! The result envelope, its summary, the history and `action show`.

use serde_json::{Value, json};

use crate::harness::Sandbox;

/// Fails unless `value` has each of the space-separated keys.
#[track_caller]
pub fn has(value: &Value, keys: &str) {
    let missing: Vec<_> = keys.split_whitespace().filter(|key| value.get(key).is_none()).collect();
    assert!(missing.is_empty(), "{missing:?} missing from {value:#}");
}

fn row<'a>(rows: &'a Value, id: &str) -> &'a Value {
    rows.as_array().unwrap().iter().find(|row| row["id"] == id).unwrap()
}

fn result(sandbox: &Sandbox, run: &str) -> Value {
    sandbox.json(&["workflow", "runs", "result", run])
}

fn summary(sandbox: &Sandbox, run: &str) -> Value {
    let ran = sandbox.run(&["workflow", "runs", "result", run, "--summary"]).exits(0);
    assert!(ran.stdout.len() <= 4096 && ran.stdout.lines().count() == 1, "{}", ran.stdout);
    ran.json()
}

fn verdict(status: &str) -> String {
    let verdict =
        json!({"status": status, "evidence": ["ran it"], "concerns": ["no unit for hours"]});
    format!("sh: echo '{}'", json!({"requirements": {"units": verdict}}))
}

const AGGREGATE: &str = "attempts minutes tokens cacheRead cacheWrite apiUsd apiKnownSubtotalUsd \
    subscriptionUsd subscriptionKnownSubtotalUsd measuredAttempts pricedAttempts \
    subscriptionPricedAttempts tokenSource subscriptionBasis";

/// A partial run with one step for each way of ending.
fn mixed_run() -> (Sandbox, String) {
    let sandbox = Sandbox::new();
    sandbox.write("record.json", r#"{"items": {"properties": {"date": {"type": "string"}}}}"#);
    sandbox.git_init();
    sandbox.write("mine.txt", "uncommitted");
    let passes = json!([{"type": "command", "cmd": "test -s a"}]);
    let program = json!({
        "defaults": {"retry": 0},
        "requirements": [{"id": "units", "text": "Every unit parses"}],
        "steps": [
            {"id": "write", "lane": "build", "files": ["a"], "affects": ["units"], "evidence": passes,
             "prompt": "sh: echo x > a; printf 'Wrote it.\\n\\n## Not done\\n- the docs\\n'"},
            {"id": "review", "dependsOn": ["write"], "evidenceFor": ["units"], "prompt": verdict("failed")},
            {"id": "count", "answer": {"type": "object"}, "prompt": "sh: echo '{\"n\": 3}'"},
            {"id": "tell", "prompt": "sh: echo Three."},
            {"id": "records", "lane": "build", "files": ["out.json"], "prompt": "sh: echo '[{\"date\":20260901}]' > out.json",
             "evidence": [{"type": "schema", "file": "out.json", "schema": "record.json"}]},
            {"id": "after", "dependsOn": ["records"], "run": "true"},
            {"id": "crash", "prompt": "sh: exit 3", "evidence": passes},
            {"id": "choice", "run": "false"},
            {"id": "spin", "run": "false"}
        ],
        "loops": [{"id": "green", "steps": ["spin"], "until": {"step": "spin", "evidence": "passed"}, "maxRounds": 2}]
    });
    let run = sandbox.finish(program, &["--concurrency", "1"]);
    sandbox.json(&["workflow", "steer", &run, "--message", "mind the hours"]);
    sandbox.json(&["workflow", "step", "accept", &run, "choice", "--reason", "known flake"]);
    sandbox.settle(&run);
    sandbox.json(&["workflow", "continue", &run, "green"]);
    assert_eq!(sandbox.settle(&run), "partial");
    (sandbox, run)
}

#[test]
fn the_verdict_has_every_documented_field() {
    let sandbox = Sandbox::new();
    let run = |flags: &[&str], task: &str| {
        sandbox.run(&[&["run", "--lane", "analyze"], flags, &[task]].concat())
    };
    let early = "sh: printf 'Some.\\n\\n## Not done\\n'; printf -- '- %s\\n' a b c d e f";
    let verdict = run(&["--json"], early).exits(0).json();
    has(
        &verdict,
        "ok why runId shortId answer answerCheck attempts outFile taskFile contentUsableDespiteExit \
                   failureKind cancelled dryRun candidates",
    );
    has(&verdict["pick"], "pool model command");
    has(
        &verdict["forecast"],
        "inflight projectedFiveHourPct forecastFiveHourPct expectedMinutes ratePerMinute estimateSource",
    );
    has(&verdict["reasoning"], "requested applied source clamped");
    has(&verdict["meta"], "exitCode signal timedOut stalled cancelled wallSec outBytes reasoning");
    has(&verdict["usage"], "attempts minutes tokenSource apiUsd");
    has(&verdict["usage"]["tokens"], "standardRead cacheRead cacheWrite output reasoning total");
    assert_eq!(
        (&verdict["why"], &verdict["usage"]["money"]),
        (&json!("all 1 step succeeded"), &json!("api unknown"))
    );
    assert_eq!(verdict["notDone"], json!({"count": 6, "items": ["a", "b", "c", "d", "e"]}));
    assert_eq!(verdict.as_object().unwrap().keys().next_back().unwrap(), "details");
    assert_eq!(
        sandbox.shell(verdict["details"].as_str().unwrap()).json()["runId"],
        verdict["runId"]
    );
    let text = run(&[], early).exits(0).stdout;
    assert!(
        text.contains("worker left 6 items not done: a; b") && text.contains(" · details: "),
        "{text}"
    );

    sandbox.write("count.json", r#"{"type": "object", "required": ["n"]}"#);
    let counting = ["--json", "--answer-schema", "count.json"];
    let wrong = run(&counting, "sh: echo '{\"m\": 1}'").exits(1).json();
    has(&wrong["answerCheck"], "ok errors file");
    assert_eq!(
        [&wrong["failureKind"], &wrong["answer"], &wrong["attempts"]],
        [&json!("schema"), &json!({"m": 1}), &json!(2)]
    );
    let crashed = run(&counting, "sh: echo '{\"n\": 1}'; exit 1").exits(1).json();
    assert_eq!(
        (&crashed["contentUsableDespiteExit"], crashed.get("retryAfter")),
        (&json!(true), None)
    );

    let dry = run(&["--json", "--dry-run"], "Count.").exits(0).json();
    has(&dry, "ok dryRun why forecast candidates pick reasoning");
    assert!(
        ["runId", "outFile", "taskFile", "meta", "failureKind"]
            .iter()
            .all(|key| dry.get(key).is_none())
    );
    let limit =
        "sh: echo \"Error: You've hit your usage limit. Try again in 3 hours.\" >&2; exit 1";
    let spent = run(&["--json"], limit).exits(1).json();
    assert!(spent["failureKind"] == "quota" && spent["retryAfter"].is_string(), "{spent:#}");
}

#[test]
fn the_envelope_has_every_documented_field() {
    let (sandbox, run) = mixed_run();
    let result = result(&sandbox, &run);
    let keys: Vec<_> = result.as_object().unwrap().keys().map(String::as_str).collect();
    assert_eq!(
        keys.join(" "),
        "schemaVersion runId shortId intentId goal status verified reason loops executionMode \
         workspace requirements actions gaps usage finishedAt handback"
    );
    let stored = std::fs::read_to_string(sandbox.run_dir(&run).result()).unwrap();
    assert_eq!(serde_json::from_str::<Value>(&stored).unwrap(), result);
    assert_eq!(
        result["loops"],
        json!([{"id": "green", "outcome": "continued-unmet", "rounds": 2, "maxRounds": 2}])
    );
    assert_eq!(
        result["workspace"],
        json!({"cwd": sandbox.project, "changedFiles": ["a", "out.json"], "baselineChangedFiles": ["mine.txt"], "warnings": []})
    );

    let requirement = row(&result["requirements"], "units");
    has(requirement, "text mandatory status workRevision");
    has(
        &requirement["evidence"][0],
        "sourceAction status evidence concerns eventSequence independent",
    );
    has(&requirement["evidence"][0]["reviewer"], "pool model provider");

    let actions = &result["actions"];
    for action in actions.as_array().unwrap() {
        has(action, "id purpose status outputFile artifactIds reasoning kind failure");
        has(&action["bytes"], "taskFile authorPrompt kernel dependencyInputs output");
        has(&action["usage"], AGGREGATE);
    }
    let size =
        |id| std::fs::metadata(row(actions, id)["outputFile"].as_str().unwrap()).unwrap().len();
    assert_eq!(row(actions, "review")["bytes"]["dependencyInputs"], size("write"));
    assert_eq!(row(actions, "after")["bytes"]["output"], Value::Null);
    assert_eq!(row(actions, "count")["answer"], json!({"attemptId": "count-1", "value": {"n": 3}}));
    assert_eq!(row(actions, "crash").get("evidenceResults"), Some(&Value::Null));
    assert_eq!(row(actions, "tell").get("evidenceResults"), None);
    let check = &row(actions, "records")["evidenceResults"][0];
    has(check, "type file schema timeoutSec status exit durationMs errorCount errors log why");
    assert_eq!(
        check["tail"],
        r#"{"ok":false,"exit":1,"errorCount":1,"errors":["$[0].date must be string (got integer)"],"notes":[],"why":"not valid: 1 error","fault":null}"#
    );
    has(&row(actions, "choice")["acceptance"], "evidence reason at attemptId failureKind");

    assert_eq!(result["gaps"]["schemaVersion"], "bullswarm.workflow.gaps.v2");
    assert_eq!(row(&result["gaps"]["actions"], "after")["status"], "blocked");
    has(&result["usage"], "total byPool bytes");
    has(&result["usage"]["steps"]["write"], AGGREGATE);
    assert_eq!(result["usage"]["totals"]["apiUsd"], Value::Null);

    let handback = &result["handback"];
    let crash = row(&handback["unfinished"], "crash");
    has(crash, "status why retries");
    assert_eq!((&crash["failureKind"], &crash["retryable"]), (&json!("process"), &json!(true)));
    assert_eq!(row(&handback["unfinished"], "records")["retryable"], false);
    assert_eq!(
        handback["unresolvedRequirements"],
        json!([{"id": "units", "status": "failed", "why": "no unit for hours"}])
    );
    has(&handback["unreadSteering"][0], "id message queuedAt");

    let shown = sandbox.json(&["workflow", "action", "show", &run, "write"]);
    has(&shown, "action runId shortId runDir actionRecord step");
    assert_eq!(shown["attempts"][0]["returnedEarly"], json!({"count": 1, "items": ["the docs"]}));
    has(
        &shown["attempts"][0]["timeBox"],
        "minutes wrapUpMinutes source n medianMinutes startClock",
    );
    has(&shown["attempts"][0]["usage"], "tokens tokenSource");
    let finished = shown["events"].as_array().unwrap().last().unwrap();
    assert_eq!(
        (&finished["type"], &finished["payload"]["returnedEarly"]),
        (&json!("action.finished"), &json!({"count": 1}))
    );
}

#[test]
fn the_summary_counts_only_facts_as_proof_and_its_options_run_as_pasted() {
    let (sandbox, run) = mixed_run();
    let summary = summary(&sandbox, &run);
    has(
        &summary,
        "schemaVersion runId shortId status verified executionMode reason finishedAt goal goalBytes loops usage",
    );
    has(&summary["requirements"][0], "id status mandatory evidenceCount why");
    has(&summary["next"], "full runDir outputs");
    assert_eq!(summary["concerns"]["count"], 1);
    assert_eq!(
        summary["proof"],
        json!({"proven": 1, "unproven": 2, "accepted": 1, "byType": {"command": 1, "schema": 0, "review": 0, "choice": 1},
               "answerChecked": 1, "answerCheckedSteps": ["count"], "acceptedSteps": ["choice"], "unprovenSteps": ["tell", "spin"]})
    );
    assert_eq!(row(&summary["actions"], "count")["answer"], json!({"n": 3}));
    assert_eq!(row(&summary["handback"]["unfinished"], "crash")["evidenceNotRun"], true);

    let text = sandbox.run(&["workflow", "runs", "result", &run]).exits(1).stdout;
    let text = text.replace(crate::harness::BINARY, "bullswarm").replace(&run, "RUN");
    insta::with_settings!({filters => vec![(r"· \d+s", "· 0s"), (r"--cwd \S+", "--cwd DIR")]}, {
        insta::assert_snapshot!(text);
    });

    let options = summary["handback"]["options"].as_object().unwrap();
    let keys: Vec<_> = options.keys().map(String::as_str).collect();
    assert_eq!(
        keys.join(" "),
        "add retry rerun accept rerunReview acceptRequirement takeOver restart"
    );
    let program = json!({"schemaVersion": "bullswarm.workflow.program.v3", "steps": [{"id": "more", "run": "true"}]});
    for file in ["part.json", "plan.json"] {
        sandbox.write(file, &program.to_string());
    }
    sandbox.agent("other", include_str!("harness/agent.sh"));
    for command in options.values() {
        sandbox.shell(command.as_str().unwrap()).exits(0);
        sandbox.settle(&run);
    }
    let requirement = &result(&sandbox, &run)["requirements"][0];
    has(&requirement["accepted"], "step reason at");
    assert_eq!(requirement["status"], "failed");
}

#[test]
fn a_verified_run_has_no_gaps_and_no_handback() {
    let sandbox = Sandbox::new();
    let program = json!({"requirements": [{"id": "units", "text": "Every unit parses"}], "steps": [
        {"id": "write", "lane": "build", "affects": ["units"], "prompt": "sh: echo x > a"},
        {"id": "review", "dependsOn": ["write"], "evidenceFor": ["units"], "prompt": verdict("passed")}]});
    let run = sandbox.finish(program, &[]);
    let result = result(&sandbox, &run);
    assert_eq!(
        (&result["verified"], result.get("gaps"), result.get("handback")),
        (&json!(true), Some(&Value::Null), None)
    );
    let summary = summary(&sandbox, &run);
    has(
        &summary["actions"][0],
        "id kind lane effort status pool model reasoning wallSec outFile bytes",
    );
    assert_eq!(
        (&summary["actions"][0]["proof"], summary.get("omitted")),
        (&json!(["review"]), None)
    );
    assert_eq!(summary["usage"], result["usage"]);
    assert_eq!(
        summary["next"]["outputs"],
        json!(["out-write-attempt-1.md", "out-review-attempt-1.md"])
    );
}

#[test]
fn the_summary_of_a_thousand_steps_fits_and_keeps_the_failure() {
    let sandbox = Sandbox::without_agents();
    let step = |n: usize| json!({"id": format!("step-{n}"), "run": "true", "dependsOn": ["root"]});
    let mut steps: Vec<_> = (1..1000).map(step).collect();
    steps.push(json!({"id": "root", "retry": 0, "run": "printf '\\302\\233é%0400d'; false"}));
    let run = sandbox.finish(json!({"steps": steps}), &[]);
    let summary = summary(&sandbox, &run);
    assert_eq!(summary.get("verified"), None);
    assert_eq!(row(&summary["handback"]["unfinished"], "root")["status"], "failed");
    assert!(summary["handback"]["options"]["rerun"].as_str().unwrap().ends_with("root"));
    let shown = summary["actions"].as_array().unwrap().len() as u64;
    assert_eq!(shown + summary["omitted"]["actions"].as_u64().unwrap(), 1000);
}

#[test]
fn a_waiting_run_has_no_result_and_a_deleted_one_is_gone() {
    let sandbox = Sandbox::without_agents();
    let run = sandbox.finish(json!({"steps": [{"id": "a", "run": "true", "dependsOn": ["ok"]}], "gates": [{"id": "ok"}]}), &[]);
    let error = sandbox.run(&["workflow", "runs", "result", &run, "--summary"]).exits(1).json();
    assert_eq!((&error["error"], &error["status"]), (&json!("no-result"), &json!("waiting")));
    let delete =
        |flags: &[&str]| sandbox.run(&[&["workflow", "runs", "delete", &run], flags].concat());
    delete(&["--force"]).exits(2);
    delete(&["--yes"]).exits(1);
    delete(&["--yes", "--force"]).exits(0);
    delete(&["--yes"]).exits(1);
}

#[test]
fn history_is_a_plain_table_that_is_pointed_to_only_when_it_has_news() {
    let sandbox = Sandbox::without_agents();
    let steps = json!([
        {"id": "build", "phase": "Make", "retry": 0, "run": "test -e ok || { echo 'né ✗'; false; }"},
        {"id": "ship", "run": "true", "dependsOn": ["go"]}]);
    let program = json!({"steps": steps, "gates": [{"id": "go", "dependsOn": ["build"]}]});
    let run = sandbox.finish(program.clone(), &[]);
    let breadcrumb = || sandbox.json(&["tui", &run])["history"].clone();
    assert_eq!(breadcrumb(), Value::Null);
    sandbox.write("ok", "");
    let reason = "the fixture was missing, and is now made by hand before each and every run";
    sandbox.json(&["workflow", "redrive", &run, "--apply", "--reason", reason]);
    sandbox.settle(&run);
    assert!(breadcrumb().as_str().unwrap().contains("(last reason: \"the fixture was missing"));

    let history = |args: &[&str]| sandbox.run(&[&["workflow", "history"], args].concat());
    let tables = [&[&*run][..], &[&run, "build"], &[&run, "make", "--agents"]]
        .map(|args| history(args).exits(0).stdout);
    let tables =
        tables.join("\n").replace(&*sandbox.run_dir(&run).id, "RUN-ID").replace(&run, "RUN");
    assert!(tables.is_ascii());
    insta::with_settings!({filters => vec![(r"\d{4}-\d\d-\d\dT[\d:]{8}", "2030-01-01T00:00:00")]}, {
        insta::assert_snapshot!(tables);
    });
    let rows = &sandbox.json(&["workflow", "history", &run, "build"])["transitions"];
    assert_eq!(rows[2]["reason"], format!("redrive: {reason}"));

    let waiting = sandbox.finish(program, &[]);
    assert!(
        history(&[&waiting, "ship"])
            .exits(0)
            .stdout
            .ends_with("status: pending\n\nNo transitions yet.\n")
    );
    assert!(history(&[]).exits(1).stderr.contains("Usage: bullswarm workflow history"));
    assert!(history(&["nope"]).exits(1).stderr.contains("history: no run is named"));
    assert!(history(&[&run, "biuld"]).exits(1).stderr.contains("did you mean build?"));
}
