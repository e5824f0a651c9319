//! A goal that plans for itself, on Claude Code and Codex.

use serde_json::{Value, json};

use super::{Real, attempts};
use crate::harness::Ran;

fn planner(turn: u32, mut decision: Value) -> Value {
    decision["schemaVersion"] = "bullswarm.workflow.planner-response.v2".into();
    decision["summary"] = format!("Decision {turn}").into();
    json!({"match": format!("Turn {turn}: where the run stands"), "turns": [{"text": decision.to_string()}]})
}

fn round(turn: u32, work: &str, review: &str) -> Value {
    let steps = json!([
        {"id": work, "lane": "build", "prompt": format!("Do the {work} now.")},
        {"id": review, "dependsOn": [work], "evidenceFor": ["requirement-1"], "prompt": format!("Do the {review} now.")},
    ]);
    planner(turn, json!({"kind": "program", "program": {"steps": steps}}))
}

fn worker(step: &str, command: &str, reply: impl ToString) -> Value {
    json!({"match": format!("Do the {step} now."), "turns": [{"shell": command}, {"text": reply.to_string()}]})
}

#[test]
#[ignore = "needs the real CLIs"]
fn a_review_rejects_green_tests_and_a_repair_ends_verified() {
    let real = Real::new(&["claude-code", "codex"]);
    real.write("format.sh", "echo unknown\n");
    real.write("test.sh", "sh format.sh | grep -q 's$'\n");
    real.git_init();
    let verdict = |status, seen| json!({"requirements": {"requirement-1": {"status": status, "evidence": [seen], "concerns": []}}});
    let rules = json!([
        planner(3, json!({"kind": "complete"})),
        round(2, "repair", "recheck"),
        round(1, "fix", "review"),
        worker("recheck", "sh format.sh", verdict("passed", "It prints 2.5s")),
        worker(
            "review",
            "sh test.sh && sh format.sh",
            verdict("failed", "The tests pass, but it prints 2500ms")
        ),
        worker("repair", "echo 'echo 2.5s' > format.sh", "It prints seconds."),
        worker("fix", "echo 'echo 2500ms' > format.sh", "The tests pass."),
    ]);
    let goal = ["workflow", "goal", "Print durations in seconds", "--foreground", "--json"];
    let result = Ran::of(&mut real.inside(rules, &goal)).exits(0).json();
    assert_eq!(
        (&result["verified"], real.read("format.sh").as_str()),
        (&json!(true), "echo 2.5s\n")
    );

    let run = real.state(result["runId"].as_str().unwrap());
    assert_ne!(attempts(&run, "fix")[0].provider(), attempts(&run, "review")[0].provider());
    assert!(real.task(&run.start.run_id, "planner.2", 1).contains("it prints 2500ms"));
}
