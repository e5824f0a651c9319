//! A usage limit from the real Claude Code.

use bullswarm::run::{Attempt, FailureKind, Run};
use serde_json::{Value, json};

use super::{Real, recorded};
use crate::harness::Ran;

fn steps(count: usize) -> Vec<Value> {
    (0..count)
        .map(|n| json!({"id": format!("s{n}"), "prompt": "Look around.", "retry": 0}))
        .collect()
}

fn on<'a>(run: &'a Run, pool: &str) -> Vec<&'a Attempt> {
    let all = run.steps().flat_map(|(_, step)| &step.attempts);
    all.filter(|attempt| &**attempt.pool().unwrap() == pool).collect()
}

fn is_limit(attempt: &&Attempt) -> bool {
    attempt.failure().is_some_and(|failure| failure.kind == FailureKind::Quota)
}

/// Claude Code answers `times` requests, with quota to spare; then the limit holds.
fn limit_after(times: u32) -> [Value; 2] {
    let (mut hello, mut limit) =
        (recorded("anthropic", "hello", ""), recorded("anthropic", "usage-limit", ""));
    (hello["path"], hello["times"]) = ("/messages".into(), times.into());
    limit["path"] = "/messages".into();
    [hello, limit]
}

#[test]
#[ignore = "needs the real CLIs"]
fn after_claude_codes_limit_nothing_launches_on_it_and_codex_finishes() {
    let real = Real::new(&["claude-code", "codex"]);
    let [hello, limit] = limit_after(3);
    let rules = json!([hello, limit, {"turns": [{"text": "Codex looked."}]}]);
    let run = real.complete(rules.clone(), json!({"steps": steps(20)}), &["--concurrency", "3"]);

    let claude = on(&run, "claude-code");
    let seen =
        claude.iter().copied().filter(is_limit).filter_map(|attempt| attempt.finished_at).min();
    assert!(claude.iter().all(|attempt| Some(attempt.started_at) <= seen), "{seen:?}");
    assert_eq!(on(&run, "codex").len(), 17);

    let later = real.complete(rules, json!({"steps": steps(1)}), &[]);
    assert!(on(&later, "claude-code").is_empty());
    let pools = Ran::of(&mut real.inside(json!([]), &["pools", "--json", "--pool", "claude-code"]))
        .exits(0)
        .json();
    assert_eq!(pools["pools"][0]["status"], "resting");
}

#[test]
#[ignore = "needs the real CLIs"]
fn with_claude_code_alone_a_waiting_run_parks_and_finishes_after_the_reset() {
    let real = Real::new(&["claude-code"]);
    let [hello, mut limit] = limit_after(1);
    limit["times"] = 1.into();
    let limit: Value =
        serde_json::from_str(&limit.to_string().replace("{now+7200}", "{now+8}")).unwrap();
    let rules = json!([hello, limit, {"turns": [{"text": "Back again."}]}]);
    let run = real.complete(
        rules,
        json!({"steps": steps(4)}),
        &["--on-quota", "wait", "--concurrency", "1"],
    );

    let mut attempts = on(&run, "claude-code");
    attempts.sort_by_key(|attempt| attempt.sequence);
    assert_eq!(
        attempts.iter().map(is_limit).collect::<Vec<_>>(),
        [false, true, false, false, false]
    );
    let reset = attempts[1].failure().unwrap().retry_after.unwrap();
    assert!(attempts[1].started_at < reset && reset <= attempts[2].started_at);
}

#[test]
#[ignore = "needs the real CLIs"]
fn opencode_is_not_left_to_sleep_on_its_limit() {
    let real = Real::new(&["opencode"]);
    let body =
        json!({"error": {"message": "Monthly usage limit reached. It will reset in 10 days."}});
    let rules =
        json!([{"turns": [{"status": 429, "headers": {"retry-after": 7200}, "body": body}]}]);
    let run = ["run", "--lane", "analyze", "--timeout", "120", "--json", "Look around."];
    let verdict = Ran::of(&mut real.inside(rules, &run)).exits(1).json();
    assert_eq!(
        (&verdict["failureKind"], &verdict["meta"]["timedOut"]),
        (&json!("quota"), &json!(false))
    );
}

#[test]
#[ignore = "needs the real CLIs"]
fn every_other_cli_s_limit_is_recognised() {
    // Qwen Code is left to its recording: it retries for a minute first.
    for (pool, api) in [
        ("codex", "openai"),
        ("opencode", "openai"),
        ("gemini", "gemini"),
        ("copilot", "openai"),
        ("grok", "openai"),
    ] {
        let real = Real::new(&[pool]);
        let mut goal = real.goal(
            json!([recorded(api, "usage-limit", "")]),
            json!({"steps": steps(2)}),
            &["--concurrency", "1"],
        );
        let run = real.state(Ran::of(&mut goal).exits(1).json()["runId"].as_str().unwrap());
        assert_eq!(on(&run, pool).iter().map(is_limit).collect::<Vec<_>>(), [true], "{pool}");
    }
}
