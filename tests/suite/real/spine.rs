//! A whole workflow on Claude Code and Codex, watched and cancelled.

use serde_json::{Value, json};

use super::{POOLS, Real, attempts, installed};
use crate::harness::{Ran, wait_for};

fn on(pool: &str) -> Value {
    json!({"pools": {"use": [pool]}})
}

#[test]
#[ignore = "needs the real CLIs"]
fn claude_code_fixes_codex_reviews_and_the_dashboard_shows_their_calls_live() {
    let real = Real::new(&["claude-code", "codex"]);
    real.write("add.sh", "echo $(($1 - $2))\n");
    real.write("test.sh", "[ \"$(sh add.sh 2 3)\" = 5 ]\n");
    real.write("hold.sh", "until [ -e \"../go-$1\" ] || [ ! -e hold.sh ]; do sleep 0.05; done\n");
    real.git_init();
    real.shell("sh test.sh").exits(1);
    let rules = json!([
        {"match": "Review the repair", "turns": [
            {"shell": "cat {file:out-fix-attempt-1.md}"},
            {"shell": "sh hold.sh review"},
            {"text": "The repair is right.\n{\"approved\": true}"},
        ]},
        {"turns": [
            {"shell": "sed -i 's/ - / + /' add.sh"},
            {"shell": "sh hold.sh fix"},
            {"text": "The sum used a minus sign."},
        ]},
    ]);
    let program = json!({"steps": [
        {"id": "fix", "lane": "build", "prompt": "Make test.sh pass.", "route": on("claude-code")},
        {"id": "review", "dependsOn": ["fix"], "prompt": "Review the repair.", "route": on("codex"), "answer": {"type": "object"}},
        {"id": "test", "dependsOn": ["review"], "run": "sh test.sh"},
    ]});
    let (mut kernel, id) = real.start(rules, program);
    let mut dashboard = real.pty(120, &["tui", &id]);
    for step in ["fix", "review"] {
        dashboard.sees(&format!("sh hold.sh {step}"));
        assert!(attempts(&real.state(&id), step)[0].end.is_none());
        crate::harness::write(&real.root.join(format!("go-{step}")), "");
    }
    assert!(kernel.wait().unwrap().success());
    dashboard.sees("completed");

    let run = real.state(&id);
    let changed = &attempts(&run, "fix")[0].changes().unwrap().files;
    assert_eq!(changed.iter().map(|file| &*file.path).collect::<Vec<_>>(), ["add.sh"]);
    assert_eq!(run.answer(run.node("review").unwrap()), Some(json!({"approved": true})));
    let stream = real.run_dir(&id).attempt("review", 1).stream();
    let read = bullswarm::store::stream::transcript(&stream).remove(0).detail.unwrap();
    assert!(read.contains("minus sign"), "{read}");
}

#[test]
#[ignore = "needs the real CLIs"]
fn cancelling_mid_command_leaves_no_process_and_no_file_behind() {
    for pool in POOLS.into_iter().filter(|&pool| pool != "command-code") {
        let real = Real::new(&[pool]);
        let seconds = format!("600.{}", fastrand::u32(1..));
        real.write("hold.sh", &format!("#!/bin/sh\nsetsid sleep {seconds} &\nsleep {seconds}\n"));
        real.shell("chmod +x hold.sh").exits(0);
        real.git_init();
        let step = json!({"id": "work", "lane": "build", "prompt": "Work.", "allow": {"commands": ["./hold.sh"]}});
        let (mut kernel, id) =
            real.start(json!([{"turns": [{"shell": "./hold.sh"}]}]), json!({"steps": [step]}));
        // `e` adds each process's environment, which holds its run's id.
        let count =
            |word: &str| Ran::of(real.program("ps").arg("axeww")).stdout.matches(word).count();
        wait_for("both commands to start", || count(&format!(" sleep {seconds}")) == 2);

        real.run(&["workflow", "cancel", &id]).exits(0);
        kernel.wait().unwrap();
        let run = real.state(&id);
        assert_eq!(run.status.to_string(), "cancelled", "{pool}");
        assert_eq!(
            (count(&seconds), count(&format!("BULLSWARM_TAG={}", run.start.run_id))),
            (0, 0),
            "{pool}"
        );
        assert_eq!(real.shell("git status --porcelain").stdout, "", "{pool}");
    }
}

#[test]
#[ignore = "needs the real CLIs"]
fn doctor_a_first_run_and_a_probe_work_with_no_set_up() {
    let real = Real::new(&[]);
    std::fs::remove_dir_all(&real.home).unwrap();
    let rules = || json!([{"turns": [{"text": "PONG"}]}]);
    Ran::of(&mut real.inside(rules(), &["doctor"])).exits(0);
    for provider in ["claude-code", "codex"] {
        let run = ["run", "--lane", "analyze", "--use-provider", provider, "--json", "Say it."];
        let verdict = Ran::of(&mut real.inside(rules(), &run)).exits(0).json();
        assert_eq!(verdict["pick"]["pool"], provider);
        assert_eq!(verdict["usage"]["tokens"]["total"], 1050);
    }
    for pool in POOLS
        .into_iter()
        .filter(|&pool| pool != "command-code" || installed().join("bin").join(pool).exists())
    {
        Ran::of(&mut real.inside(rules(), &["provider", "probe", pool])).exits(0);
    }
}
