//! Streams that have misled other orchestrators.

use serde_json::{Value, json};

use super::{Output, Replay, connector};
use crate::agent::cost;
use crate::run::{FailureKind, TokenSource};

fn ok() -> Value {
    json!({"type": "result", "subtype": "success", "is_error": false, "result": "ok"})
}

fn replay(cli: &str, events: &[Value], stderr: &str, code: i32) -> Replay {
    let stdout: String = events.iter().map(|event| format!("{event}\r\n")).collect();
    Output { stderr, ..Output::of(&stdout, code) }.replay(&connector(cli))
}

#[test]
fn an_agent_that_quotes_a_limit_has_not_hit_one() {
    let quote = "You've hit your limit · resets 3pm. See @upstash/ratelimit, line 429";
    let said = [
        json!({"type": "assistant", "message": {"content": [{"type": "tool_use", "id": "1", "name": "Read"}]}}),
        json!({"type": "user", "message": {"content": [{"type": "tool_result", "tool_use_id": "1", "is_error": true, "content": quote}]}}),
        json!({"type": "assistant", "message": {"content": [{"type": "text", "text": quote}]}}),
        json!({"type": "result", "is_error": false, "result": quote}),
    ];
    assert_eq!(replay("claude", &said, "", 0).failure, None);
    let crashed = replay("claude", &said[..3], "> Error: usage limit reached", 1);
    assert_eq!(crashed.failure.unwrap().kind, FailureKind::Process);
}

#[test]
fn only_a_rejection_with_a_reset_is_a_usage_limit() {
    let verdict = |info: Value, result: Value, code| {
        let event = json!({"type": "rate_limit_event", "rate_limit_info": info});
        replay("claude", &[event, result], "", code)
            .failure
            .map(|failure| (failure.kind, failure.retry_after))
    };
    let failed = || json!({"type": "result", "is_error": true, "result": "Something new"});
    for status in ["allowed", "allowed_warning"] {
        let info = json!({"status": status, "overageStatus": "rejected", "resetsAt": 1798910000});
        assert_eq!(verdict(info.clone(), ok(), 0), None);
        assert_eq!(verdict(info, failed(), 1), Some((FailureKind::Provider, None)));
    }
    let rejected =
        json!({"status": "rejected", "rateLimitType": "five_hour", "resetsAt": 1798910000});
    let reset = jiff::Timestamp::from_second(1798910000).ok();
    assert_eq!(verdict(rejected, failed(), 1), Some((FailureKind::Quota, reset)));
}

#[test]
fn an_error_that_the_cli_overcame_is_a_note() {
    let events = [
        json!({"type": "error", "message": "Reconnecting... 2/5"}),
        json!({"type": "item.completed", "item": {"type": "agent_message", "text": "ok"}}),
        json!({"type": "turn.completed"}),
    ];
    let Replay { failure, seen, .. } = replay("codex", &events, "ERROR tools: 401 Unauthorized", 0);
    assert_eq!((failure, seen.notes), (None, vec!["Reconnecting... 2/5".into()]));
}

#[test]
fn a_clean_exit_without_a_result_fails_with_its_cause() {
    let failure = replay("opencode", &[], "Error: Model not found: x\n", 0).failure.unwrap();
    assert_eq!(failure.kind, FailureKind::Provider);
    assert!(failure.message.ends_with("Error: Model not found: x"), "{failure:?}");
}

#[test]
fn a_logged_limit_counts_unless_it_was_for_a_side_request() {
    let verdict = |small| {
        let log = format!("level=ERROR small={small} error.error=\"Free usage exceeded\"");
        replay("opencode", &[], &log, 1).failure.unwrap()
    };
    assert_eq!(verdict(false), crate::run::Failure::new(FailureKind::Quota, "Free usage exceeded"));
    assert_eq!(verdict(true).kind, FailureKind::Process);
}

#[test]
fn usage_that_is_repeated_counts_once() {
    let block = |output| json!({"type": "assistant", "message": {"id": "m", "usage": {"input_tokens": 100, "output_tokens": output}}});
    let tokens = replay("claude", &[block(1), block(1), block(50)], "", 143).seen.counted.tokens;
    assert_eq!((tokens.standard_read, tokens.output), (Some(100), Some(50)));

    let total = |input| json!({"type": "turn.completed", "usage": {"input_tokens": input}});
    assert_eq!(
        replay("codex", &[total(1000), total(1800)], "", 0).seen.counted.tokens.total(),
        Some(1800)
    );
}

#[test]
fn an_unknown_cost_is_not_zero() {
    let step = json!({"type": "step_finish", "part": {"cost": 0, "tokens": {"input": 400}}});
    let counted = replay("opencode", &[step], "", 0).seen.counted;
    assert_eq!(cost::usage(&counted, (40, 8), || None).api_usd, None);
    let estimated = cost::usage(&Default::default(), (40, 7), || None);
    assert_eq!(
        (estimated.tokens.total(), estimated.token_source),
        (Some(12), TokenSource::Estimated)
    );
    assert_eq!(cost::usage(&Default::default(), (40, 0), || None).tokens.total(), None);
}

#[test]
fn broken_text_costs_only_its_own_characters() {
    let stdout = b"\xff\xfe\0\n{\"cut\n{\"type\":\"result\",\"result\":\"a\xffb \\ud83d \\ud83d\\ude00 \\\\ud83d\"}";
    let Replay { failure, seen, .. } =
        Output { stdout, ..Output::of("", 0) }.replay(&connector("claude"));
    assert_eq!((failure, seen.reply.as_str()), (None, "a\u{fffd}b \u{fffd} 😀 \\ud83d"));
}

#[test]
fn a_preview_is_one_clean_line_cut_between_characters() {
    let command = format!("\u{1b}[2Jecho\n{}", "é😀".repeat(9000));
    let call =
        json!({"type": "tool_use", "id": "1", "name": "Bash", "input": {"command": command}});
    let end = json!({"type": "tool_result", "tool_use_id": "1", "content": command});
    let events = [("assistant", call), ("user", end)]
        .map(|(role, block)| json!({"type": role, "message": {"content": [block]}}));
    let action = replay("claude", &events, "", 0).actions.remove(0);
    assert!(action.summary.starts_with("echo é😀") && action.summary.chars().count() == 180);
    assert!(action.detail.unwrap().len() < 9000);
}

#[test]
fn a_connector_in_the_long_form_reads_the_same() {
    let text = json!({
        "name": "mine", "spawn": {"cmd": ["mine"]},
        "eventStream": {
            "rules": [{
                "rootMatch": {"path": "event", "values": ["step"]}, "match": {"path": "tool"}, "idPaths": ["n"],
                "kindPaths": ["tool"], "kindMap": {"run": "shell_command"}, "summaryPaths": ["line"],
                "statusPath": "state", "statusMap": {"DONE": "completed"}, "defaultStatus": "running"
            }],
            "output": [{"match": {"path": "event", "equals": "say"}, "path": "text", "mode": "concat", "separator": " "}]
        }
    });
    let mine = crate::config::Connector::parse(&text.to_string(), "mine.json".as_ref()).unwrap();
    let stdout = r#"{"event":"step","tool":"run","n":1,"line":"ls","state":"ACTIVE"}
        {"event":"step","tool":"run","n":1,"state":"DONE"}
        {"event":"say","text":"All"}
        {"event":"say","text":"done."}"#;
    let Replay { seen, actions, failure } = Output::of(stdout, 0).replay(&mine);
    assert_eq!((failure, seen.reply.as_str()), (None, "All done."));
    let shown: Vec<String> =
        actions.iter().map(|a| format!("{:?} {:?} {}", a.kind, a.status, a.summary)).collect();
    assert_eq!(shown, ["ShellCommand Completed ls"]);
}
