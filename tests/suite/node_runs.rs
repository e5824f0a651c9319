//! Runs that the Node tool wrote in the same home.

use std::fs;
use std::path::PathBuf;

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use crate::harness::{Sandbox, samples, write};

const CHECKSUMS: &str = "cd \"$BULLSWARM_HOME/workflows\" && ls -lR . && cat */*";

fn put(sandbox: &Sandbox, run_id: &str, files: &[(&str, String)]) -> PathBuf {
    let dir = sandbox.home.join("workflows").join(run_id);
    files.iter().for_each(|(name, text)| write(&dir.join(name), text));
    dir
}

fn column(rows: &Value, key: &str) -> String {
    let cell = |row: &Value| row[key].as_str().map_or_else(|| row[key].to_string(), Into::into);
    rows.as_array().unwrap().iter().map(cell).collect::<Vec<_>>().join(" ")
}

#[test]
#[ignore = "reads the Node tool's samples, which lie beside the checkout"]
fn the_sample_home_opens_and_no_byte_of_it_changes() {
    let samples = samples();
    let sandbox = Sandbox::without_agents();
    sandbox
        .shell(&format!(
            "cp -R '{}/node-home' \"$BULLSWARM_HOME\"; chmod -R u+w \"$BULLSWARM_HOME\"",
            samples.display()
        ))
        .exits(0);
    let before = sandbox.shell(CHECKSUMS).exits(0).stdout;
    let runs = &sandbox.json(&["tui", "--all"])["runs"];
    assert_eq!(
        (column(runs, "shortId"), column(runs, "status")),
        ("5r8jyi 2fne62".into(), "completed waiting".into())
    );

    let waiting = sandbox.json(&["tui", "2FNE62"]);
    assert_eq!(column(&waiting["steps"], "id"), "count write check polish approve post");
    assert_eq!(
        column(&waiting["steps"], "status"),
        "succeeded succeeded succeeded succeeded waiting pending"
    );
    assert_eq!(column(&waiting["steps"][2]["attempts"], "round"), "1 2");
    assert_eq!(
        (&waiting["steps"][2]["proof"][0], &waiting["usage"]["tokens"]),
        (&json!("command"), &json!(1_470_807))
    );
    assert!(
        column(&waiting["timeline"], "type").ends_with("loop.passed stage.completed gate.waiting"),
        "{:#}",
        waiting["timeline"]
    );

    let stored =
        fs::read(samples.join("node-home/workflows/wf-mulitn5f-6c56dd/result.json")).unwrap();
    assert_eq!(
        sandbox.json(&["workflow", "runs", "result", "5r8jyi"]),
        serde_json::from_slice::<Value>(&stored).unwrap()
    );
    let summary = sandbox.json(&["workflow", "runs", "result", "5r8jyi", "--summary"]);
    assert_eq!(
        (&summary["actions"][0]["answer"], summary.get("verified")),
        (&json!({"words": 13}), None)
    );
    assert_eq!(
        column(&sandbox.json(&["workflow", "history", "2fne62", "write"])["transitions"], "to"),
        "running succeeded pending running succeeded"
    );

    for verb in [
        &["continue", "2fne62", "approve"][..],
        &["resume", "2fne62"],
        &["runs", "delete", "5r8jyi", "--yes"],
    ] {
        assert!(
            sandbox
                .run(&[&["workflow"], verb].concat())
                .exits(2)
                .stderr
                .contains("written by the Node tool")
        );
    }
    assert_eq!(sandbox.json(&["workflow", "cancel", "5r8jyi"])["alreadyFinished"], true);
    assert_eq!(sandbox.shell(CHECKSUMS).stdout, before);
}

fn at(second: u32) -> String {
    format!("2026-05-01T10:00:{second:02}.000Z")
}

/// A planned v2 run whose review has rejected the work, and whose repair is running.
fn live_state(heartbeat: Timestamp) -> Value {
    let attempt = |id: &str, start, end: Option<u32>| {
        let status = if end.is_some() { "succeeded" } else { "running" };
        json!({"id": format!("{id}-1"), "actionId": id, "ordinal": 1, "status": status, "pool": "codex:work",
               "startedAt": at(start), "finishedAt": end.map(at), "outputBytesObserved": 512})
    };
    let rejection = json!({"sourceAction": "verify", "status": "failed", "evidence": ["2500ms"], "concerns": [], "eventSequence": 3});
    json!({
        "schemaVersion": "bullswarm.workflow.state.v2", "runId": "wf-live-abcdef", "shortId": "abc234",
        "intent": {"goal": "Fix it", "cwd": "/srv/cal", "requirements": [{"id": "requirement-1", "text": "Fix it", "mandatory": true}]},
        "config": {"settings": {"plannerMode": "dispatched"}},
        "lifecycle": {"status": "running", "startedAt": at(0)},
        "planner": {"attempts": [attempt("planner", 1, Some(2))]},
        "program": {"schemaVersion": "bullswarm.workflow.program.v2", "actions": [
            {"id": "fix", "kind": "implement", "lane": "build", "affects": ["requirement-1"]},
            {"id": "verify", "dependsOn": ["fix"], "evidenceFor": ["requirement-1"], "route": {"independentOf": "writers"}},
            {"id": "repair", "lane": "build", "dependsOn": ["verify"], "purpose": "Repair it"}]},
        "actions": [{"id": "fix", "status": "succeeded"}, {"id": "verify", "status": "succeeded"}, {"id": "repair", "status": "running"}],
        "attempts": [attempt("fix", 3, Some(4)), attempt("verify", 5, Some(6)), attempt("repair", 7, None)],
        "ledger": {"requirements": {"requirement-1": {"status": "failed", "evidence": [rejection]}}},
        "runner": {"pid": std::process::id(), "lastHeartbeatAt": heartbeat},
    })
}

#[test]
fn a_live_run_is_followed_and_cancelled_by_its_own_protocol() {
    let sandbox = Sandbox::without_agents();
    let planned = json!({"sequence": 1, "type": "planner.finished", "committedAt": at(2), "payload": {"ok": true, "kind": "program", "summary": "Fix, then verify"}});
    let call = |status| json!({"at": at(8), "kind": "command_execution", "status": status, "summary": "npm test"});
    let files = [
        ("state.json", live_state(Timestamp::now()).to_string()),
        ("events.jsonl", format!("{planned}\n{{\"torn")),
        ("stream-repair-attempt-1.jsonl", format!("{}\n{}\n", call("running"), call("completed"))),
    ];
    let dir = put(&sandbox, "wf-live-abcdef", &files);
    let view = sandbox.json(&["tui", "abc234"]);
    assert_eq!(
        (&view["status"], &view["planner"]["decision"]),
        (&json!("running"), &json!("Fix, then verify"))
    );
    assert_eq!(column(&view["steps"], "status"), "succeeded succeeded running");
    assert_eq!(column(&view["requirements"], "status"), "failed");
    let actions = &view["live"][0]["actions"];
    assert_eq!(
        (column(actions, "kind"), column(actions, "status")),
        ("shell_command".into(), "completed".into())
    );

    assert_eq!(sandbox.json(&["tui", "--cancel", "abc234"])["status"], "stopping");
    let request: Value =
        serde_json::from_slice(&fs::read(dir.join("cancellation.json")).unwrap()).unwrap();
    let keys: Vec<_> = request.as_object().unwrap().keys().collect();
    assert_eq!(keys, ["requested", "requestedAt", "reason", "source", "requesterPid"]);
    assert_eq!(fs::read_dir(&dir).unwrap().count(), files.len() + 1);
    assert_eq!(sandbox.json(&["tui"])["runs"][0]["status"], "stopping");

    write(
        &dir.join("state.json"),
        &live_state(Timestamp::now() - SignedDuration::from_mins(3)).to_string(),
    );
    assert_eq!(sandbox.json(&["tui", "abc234"])["status"], "interrupted");
}

#[test]
fn a_saved_decision_is_shown_as_it_was_written() {
    let sandbox = Sandbox::without_agents();
    let mut state = live_state(Timestamp::now());
    state["lifecycle"]["status"] = "completed".into();
    let phase = json!({"kind": "verify", "round": 1, "wallMinutes": 1.5, "pools": ["codex"], "cost": "$0.20"});
    let open = json!({"id": "requirement-1", "status": "failed", "round": 2, "evidence": "2500ms", "next": "fix it"});
    let result = json!({"status": "completed", "verified": false, "verifyRounds": {"max": 2, "used": 2, "phases": [phase]},
                        "callerDecision": {"verifyRounds": "2/2", "requirements": [open]}});
    put(
        &sandbox,
        "wf-live-abcdef",
        &[("state.json", state.to_string()), ("result.json", result.to_string())],
    );
    let text = sandbox.run(&["workflow", "runs", "result", "abc234"]).exits(0).stdout;
    assert!(text.contains("verify rounds 2/2 · not verified — your decision:\n  requirement-1 failed in round 2 — 2500ms"), "{text}");
    let summary = sandbox.json(&["workflow", "runs", "result", "abc234", "--summary"]);
    assert_eq!(
        (&summary["callerDecision"], &summary["verified"]),
        (&result["callerDecision"], &json!(false))
    );
}

#[test]
fn older_and_unreadable_runs_are_only_rows() {
    let sandbox = Sandbox::without_agents();
    let old = json!({"shortId": "old234", "status": "running", "startedAt": at(0), "workflow": {"name": "nightly"}});
    let dir = put(&sandbox, "wf-old-abcdef", &[("state.json", old.to_string())]);
    put(&sandbox, "wf-torn-abcdef", &[("state.json", "{\"schemaVer".into())]);
    let runs = &sandbox.json(&["tui", "--all"])["runs"];
    assert_eq!(
        (column(runs, "legacy"), column(runs, "ongoing")),
        ("false true".into(), "false false".into())
    );
    assert_eq!((&runs[0]["status"], &runs[1]["goal"]), (&json!("damaged"), &json!("nightly")));
    let line = format!(
        "legacy authored-graph run old234: its executor was removed in 0.27.0; files remain under {}",
        dir.display()
    );
    for verb in [&["runs", "result"][..], &["cancel"], &["resume"], &["history"]] {
        assert!(
            sandbox
                .run(&[&["workflow"], verb, &["old234"]].concat())
                .exits(2)
                .stderr
                .contains(&line)
        );
    }
}

#[test]
fn a_waiting_run_has_no_kernel_to_wait_for_once_it_is_cancelled() {
    let sandbox = Sandbox::without_agents();
    let mut state = live_state(Timestamp::now());
    state["lifecycle"]["status"] = "waiting".into();
    let dir = put(&sandbox, "wf-live-abcdef", &[("state.json", state.to_string())]);
    let next = sandbox.run(&["workflow", "watch", "abc234"]).exits(0).stdout;
    assert!(next.ends_with("workflow runs show abc234\n"), "{next}");

    assert_eq!(sandbox.json(&["workflow", "cancel", "abc234"])["status"], "cancelled");
    assert_eq!(sandbox.json(&["runs", "--all"])["runs"][0]["status"], "cancelled");
    assert_eq!(fs::read_to_string(dir.join("state.json")).unwrap(), state.to_string());
}
