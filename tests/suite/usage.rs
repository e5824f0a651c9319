//! What holds for every verb.

use crate::harness::{Ran, Sandbox};

#[test]
fn an_unknown_flag_exits_2_before_anything_is_created() {
    let sandbox = Sandbox::without_agents();
    let ran = sandbox.run(&["man", "--nope"]).exits(2);
    assert!(ran.stderr.starts_with("✗ unknown flag --nope\n"), "{ran:?}");
    assert!(ran.stderr.contains("usage: bullswarm man"), "{ran:?}");
    assert_eq!(sandbox.run(&["man", "--nope", "--json"]).exits(2).json()["error"], "usage");
    assert!(!sandbox.home.exists());
}

#[test]
fn a_closed_pipe_ends_quietly_and_hides_no_failure() {
    let sandbox = Sandbox::new();
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let mut failing = sandbox.command(&["run", "--lane", "analyze", "--no-retry", "sh: exit 3"]);
    assert_eq!(Ran::of(failing.stdout(writer)).exits(1).stderr, "");
}

#[test]
fn doctor_ticks_only_what_it_checked_and_names_a_connector_without_its_program() {
    let sandbox = Sandbox::new();
    sandbox.agent_with("lost", "", serde_json::json!({ "bin": "no-such-cli" }));
    let report = sandbox.run(&["doctor"]).exits(0).stdout;
    assert!(report.contains("○ fake sign-in · not checked"), "{report}");
    assert!(report.contains("⚠ lost · `no-such-cli` is not on PATH"), "{report}");
}

#[test]
fn a_task_keeps_every_line_whatever_ends_them() {
    let sandbox = Sandbox::new();
    sandbox.write("task.md", "\u{feff}One\rtwo\r\nsh: echo Three.\r");
    let verdict = sandbox.json(&["run", "--lane", "analyze", "--task-file", "task.md"]);
    let shown = sandbox.json(&["runs", "show", verdict["shortId"].as_str().unwrap()]);
    assert_eq!(shown["goal"], "One\ntwo\nsh: echo Three.");
}

#[test]
fn a_verb_without_its_workflow_is_pointed_to() {
    let ran = Sandbox::without_agents().run(&["watch", "k6zkba"]).exits(2);
    assert!(ran.stderr.contains(" workflow watch`"), "{ran:?}");
}
