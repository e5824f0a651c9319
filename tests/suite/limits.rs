//! What the kernel does about usage limits, caps and silence.

use serde_json::{Value, json};

use crate::harness::{HOLD, Sandbox, wait_for};

/// Notes each call, and hits a limit on its `nth`.
fn limited(nth: u32, wait: &str) -> String {
    format!(
        "echo x >> $SANDBOX/calls; [ $(wc -l < $SANDBOX/calls) != {nth} ] && echo Done. && exit\n\
         echo \"Error: You've hit your usage limit. Try again in {wait}.\" >&2; exit 1"
    )
}

fn steps(count: usize) -> Value {
    json!({
        "steps": (0..count).map(|n| json!({
            "id": format!("s{n}"), "retry": 0, "prompt": "Work.",
        })).collect::<Vec<_>>(),
    })
}

fn calls(sandbox: &Sandbox) -> usize {
    sandbox.wait_for_file("calls").lines().count()
}

#[test]
fn after_a_limit_no_run_launches_on_that_pool_and_none_is_called_completed() {
    let sandbox = Sandbox::new();
    sandbox.agent("fake", &limited(3, "3 hours"));
    let run = sandbox.finish(steps(20), &["--concurrency", "1"]);
    let other = sandbox.finish(steps(2), &[]);
    assert_eq!(
        (sandbox.settle(&run), sandbox.settle(&other), calls(&sandbox)),
        ("partial".into(), "partial".into(), 3)
    );
    let unfinished = &sandbox.json(&["workflow", "runs", "result", &run])["handback"]["unfinished"];
    assert_eq!(unfinished.as_array().unwrap().len(), 18);
    assert!(
        unfinished
            .as_array()
            .unwrap()
            .iter()
            .all(|it| it["failureKind"] == "quota" && it["retryAfter"].is_string())
    );
}

#[test]
fn a_step_moves_without_spending_its_retry_unless_told_to_stop() {
    for (policy, status) in [("move", "completed"), ("stop", "partial")] {
        let sandbox = Sandbox::without_agents();
        sandbox.agent("one", &limited(1, "3 hours"));
        sandbox.agent("two", &limited(1, "3 hours"));
        assert_eq!(sandbox.settle(&sandbox.launch(steps(1), &["--on-quota", policy])), status);
    }
}

#[test]
fn a_waiting_run_keeps_its_kernel_and_goes_on_by_itself() {
    let sandbox = Sandbox::new();
    sandbox.agent("fake", &limited(2, "2 seconds"));
    let run = sandbox.launch(steps(4), &["--on-quota", "wait", "--concurrency", "1"]);
    assert_eq!((sandbox.settle(&run), calls(&sandbox)), ("completed".into(), 5));
    let state = sandbox.state(&run);
    let attempts = &state.node("s1").unwrap().step().unwrap().attempts;
    assert!(attempts[1].started_at >= attempts[0].failure().unwrap().retry_after.unwrap());
    assert_eq!(state.kernel.unwrap().sequence, 2);
}

#[test]
fn a_run_does_not_wait_for_a_reset_that_lies_past_its_stop_time() {
    let sandbox = Sandbox::new();
    sandbox.agent("fake", &limited(1, "3 hours"));
    let run = sandbox.finish(steps(2), &["--unattended", "--stop-at", "1h", "--concurrency", "1"]);
    assert!(sandbox.state(&run).reason.unwrap().contains("--stop-at"));
    assert_eq!((sandbox.settle(&run), calls(&sandbox)), ("partial".into(), 1));
}

#[test]
fn a_rate_limit_backs_off_on_the_same_pool_for_free() {
    let sandbox = Sandbox::new();
    let throttled = "[ $BULLSWARM_ATTEMPT = 3 ] && echo Done. && exit; echo 'Error: rate limit exceeded, try again in 1 second' >&2; exit 1";
    sandbox.agent("fake", throttled);
    sandbox.agent("other", throttled);
    let state = sandbox.state(&sandbox.finish(steps(1), &[]));
    let attempts = &state.node("s0").unwrap().step().unwrap().attempts;
    assert_eq!((state.status.to_string().as_str(), attempts.len()), ("completed", 3));
    assert!(attempts.iter().all(|attempt| attempt.pool() == attempts[0].pool()));
}

#[test]
fn caps_hold_across_a_resume_until_they_are_raised() {
    let sandbox = Sandbox::new();
    let result = json!({ "path": "type", "equals": "result" });
    let stream = json!({
        "output": [{ "match": result, "path": "text" }],
        "usage": [{ "match": result, "fields": { "output": "tokens", "costUsd": "usd" } }],
    });
    let keys = json!({ "outputExtraction": { "strategy": "event-stream" }, "eventStream": stream });
    sandbox.agent_with(
        "fake",
        r#"echo '{"type": "result", "text": "Done.", "tokens": 100, "usd": 1.5}'"#,
        keys,
    );
    for (flag, low, high) in
        [("--max-usd", "3", "30"), ("--max-tokens", "200", "2000"), ("--max-dispatches", "2", "20")]
    {
        let run = sandbox.finish(steps(4), &[flag, low, "--concurrency", "1"]);
        assert_eq!(sandbox.statuses(&run), "s0:succeeded s1:succeeded s2:pending s3:pending");
        assert!(sandbox.state(&run).reason.unwrap().contains(&format!("{flag} {low} is used up")));
        sandbox.run(&["workflow", "resume", &run]).exits(1);
        sandbox.json(&["workflow", "resume", &run, flag, high]);
        assert_eq!(sandbox.settle(&run), "completed");
    }
}

#[test]
fn an_unknown_price_is_not_taken_for_zero() {
    let sandbox = Sandbox::new();
    let state = sandbox.state(&sandbox.finish(steps(3), &["--max-usd", "5", "--concurrency", "1"]));
    assert!(state.dispatches == 1 && state.reason.unwrap().contains("no known price"));
}

#[test]
fn silence_is_reported_and_only_an_unattended_run_restarts_it_once() {
    for (flags, attempts) in [(&[][..], 1), (&["--unattended"], 2)] {
        let sandbox = Sandbox::new();
        sandbox.install("systemd-inhibit", "echo > $SANDBOX/awake; cat");
        sandbox.agent("fake", &format!("{HOLD}; echo Done."));
        let run = sandbox.launch(steps(1), &[flags, &["--stall-after", "0.2"]].concat());
        wait_for("the stall", || {
            let state = sandbox.state(&run);
            let mut stalled =
                state.active().filter(|(.., it)| it.stalled.is_some() && it.stop.is_none());
            stalled.any(|(_, step, _)| step.attempts.len() == attempts)
        });
        assert!(sandbox.run(&["tui", &run, "--json"]).stdout.contains("suspected_stalled"));
        assert_eq!(sandbox.root.join("awake").exists(), attempts == 2);
        sandbox.release();
        assert_eq!(
            (sandbox.settle(&run), sandbox.state(&run).dispatches as usize),
            ("completed".into(), attempts)
        );
    }
}

#[test]
fn a_live_run_obeys_a_new_hold_and_wakes_when_it_is_lifted() {
    let sandbox = Sandbox::new();
    sandbox.agent("fake", &format!("echo x >> $SANDBOX/calls; {HOLD}; echo Done."));
    let run = sandbox.launch(steps(2), &["--on-quota", "wait", "--concurrency", "1"]);
    sandbox.wait_for_file("calls");
    sandbox.json(&[
        "strategy",
        "hold",
        "fake",
        "--until",
        &(jiff::Timestamp::now() + jiff::SignedDuration::from_hours(3))
            .strftime("%H:%M")
            .to_string(),
    ]);
    sandbox.release();
    wait_for("the step to sleep", || sandbox.statuses(&run) == "s0:succeeded s1:waiting");
    sandbox.json(&["strategy", "unhold", "fake"]);
    assert_eq!((sandbox.settle(&run), calls(&sandbox)), ("completed".into(), 2));
}
