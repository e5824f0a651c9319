//! Agent CLIs that call Bullswarm.

use serde_json::json;

use super::Real;
use crate::harness::Ran;

#[test]
#[ignore = "needs the real CLIs"]
fn claude_code_delegates_a_task_to_codex_over_mcp() {
    let real = Real::new(&["codex"]);
    let rules = json!([
        {"match": "Count the files", "path": "/responses", "turns": [{"text": "{\"files\": 7341}"}]},
        {"turns": [
            {"tool": "mcp__bullswarm__bullswarm_run", "input": {"task": "Count the files.", "lane": "analyze", "answerSchema": {"type": "object"}}},
            {"tool": "mcp__bullswarm__bullswarm_list", "input": {"all": true}},
            {"text": "Delegated."},
        ]},
    ]);
    let script = "claude mcp add bullswarm -- bullswarm mcp >&2 &&
        echo Delegate. | claude -p --output-format stream-json --verbose --allowedTools=mcp__bullswarm";
    let stream = Ran::of(&mut real.any_inside(rules, &["sh", "-c", script])).exits(0).stdout;
    let events =
        stream.lines().map(|line| serde_json::from_str::<serde_json::Value>(line).unwrap());
    let results: Vec<serde_json::Value> = events
        .filter(|event| event["type"] == "user")
        .map(|event| {
            let content = &event["message"]["content"][0]["content"];
            serde_json::from_str(content.as_str().or(content[0]["text"].as_str()).unwrap()).unwrap()
        })
        .collect();
    assert_eq!((&results[0]["ok"], &results[0]["answer"]), (&json!(true), &json!({"files": 7341})));
    assert_eq!(results[1]["runs"][0]["runId"], results[0]["runId"]);
}

#[test]
#[ignore = "needs the real CLIs"]
fn the_installed_skill_reaches_each_clis_model() {
    let sessions = [
        ("claude-code", "claude -p"),
        ("codex", "codex exec --skip-git-repo-check"),
        ("opencode", "opencode run"),
        ("gemini", "gemini --skip-trust -m gemini-2.5-pro"),
        ("qwen", "qwen"),
        ("copilot", "copilot"),
    ];
    for (pool, session) in sessions {
        let real = Real::new(&[pool]);
        let script =
            format!("bullswarm integrate install --yes --agents {pool} && echo Hello. | {session}");
        Ran::of(
            &mut real.any_inside(json!([{"turns": [{"text": "PONG"}]}]), &["sh", "-c", &script]),
        )
        .exits(0);
        // Codex lists a skill by its name and file alone.
        let told =
            if pool == "codex" { "bullswarm/SKILL.md" } else { "Hand coding work to other agent" };
        assert!(real.requests().contains(told), "{pool}");
    }
}
