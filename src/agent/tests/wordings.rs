//! Limit messages as the CLIs really word them.

use serde_json::json;

use super::{Output, at, connector};
use crate::run::Failure;
use crate::run::FailureKind::{self, *};

/// The verdict on a message in the CLI's own error event, seen at `now`.
fn failure(cli: &str, message: &str, now: &str) -> Failure {
    let event = match cli {
        "claude" => {
            json!({"type": "result", "subtype": "success", "is_error": true, "result": message})
        }
        "codex" => json!({"type": "turn.failed", "error": {"message": message}}),
        "gemini" => json!({"type": "result", "status": "error", "error": {"message": message}}),
        "opencode" => json!({"type": "error", "error": {"data": {"message": message}}}),
        "command-code" => json!({"type": "result", "subtype": "error", "error": message}),
        _ => json!({"type": "error", "message": message}),
    };
    let stdout = event.to_string();
    Output { now: at(now), ..Output::of(&stdout, 1) }.replay(&connector(cli)).failure.unwrap()
}

fn judge(cli: &str, message: &str, now: &str) -> (FailureKind, Option<String>) {
    let failure = failure(cli, message, now);
    (failure.kind, failure.retry_after.map(|reset| reset.strftime("%FT%R").to_string()))
}

#[test]
fn each_wording_has_its_kind() {
    let table = [
        ("claude", Quota, "You've hit your monthly spend limit"),
        ("claude", Quota, "Credit balance is too low"),
        (
            "claude",
            Throttle,
            "Server is temporarily limiting requests (not your usage limit) · Rate limited",
        ),
        ("claude", Throttle, "Repeated 529 Overloaded errors"),
        ("claude", Throttle, "Request rejected (429)"),
        ("claude", Auth, "Not logged in · Please run /login"),
        ("claude", Auth, "OAuth token has expired"),
        ("claude", Auth, "Invalid API key"),
        ("claude", Provider, "API Error: 14290 tokens is too many"),
        ("codex", Quota, "You've hit your usage limit. Try again later."),
        ("codex", Quota, "Your workspace is out of credits."),
        ("codex", Quota, "You hit your spend cap for this workspace"),
        ("codex", Throttle, "Selected model is at capacity."),
        ("codex", Throttle, "You've hit your rate limit."),
        (
            "codex",
            Auth,
            "Your access token could not be refreshed because your refresh token was already used.",
        ),
        ("gemini", Throttle, "No capacity available for model gemini-pro on the server"),
        ("gemini", Throttle, "Resource has been exhausted (e.g. check quota)."),
        ("gemini", Auth, "Please set an Auth method in your settings.json"),
        ("opencode", Quota, "Free usage exceeded, subscribe to Go"),
        ("grok", Quota, "402 Grok Build usage balance exhausted"),
        (
            "grok",
            Quota,
            "429 You've used all the included free usage for model x. Usage resets over a rolling 24-hour window",
        ),
        (
            "grok",
            Quota,
            r#"403 Unauthorized {"error":"Your team has either used all available credits or reached its monthly spending limit."}"#,
        ),
        ("grok", Auth, "Not signed in. To authenticate without a browser, run: grok login"),
        ("command-code", ModelNotInPlan, "MODEL_NOT_IN_PLAN"),
        ("command-code", Throttle, "Busy (not your usage limit)"),
        ("command-code", Auth, "Error: Not authenticated. Please run \"cmd login\" first."),
    ];
    for (cli, kind, message) in table {
        assert_eq!(judge(cli, message, "2026-06-08T10:00[UTC]"), (kind, None), "{message}");
    }
}

#[test]
fn each_reset_is_read_in_its_own_zone_or_else_in_ours() {
    let june = "2026-06-08T10:00[UTC]";
    let table = [
        (
            "claude",
            june,
            "You've hit your session limit · resets 2:20pm (Pacific/Auckland)",
            "2026-06-09T02:20",
        ),
        (
            "claude",
            "2026-04-20T10:00[UTC]",
            "You've hit your limit · resets Apr 23 at 4pm (America/Recife)",
            "2026-04-23T19:00",
        ),
        (
            "claude",
            "2026-08-02T21:56[America/Los_Angeles]",
            "You've hit your weekly limit · resets Aug 3, 7am (Europe/Zurich)",
            "2026-08-03T05:00",
        ),
        (
            "claude",
            "2026-11-28T10:00[Asia/Tokyo]",
            "Sonnet weekly limit reached · resets Dec 1, 10pm",
            "2026-12-01T13:00",
        ),
        (
            "claude",
            "2026-12-30T10:00[UTC]",
            "You've hit your weekly limit · resets Jan 2, 12am",
            "2027-01-02T00:00",
        ),
        (
            "claude",
            june,
            "You're out of extra usage · resets 1pm (America/Los_Angeles)",
            "2026-06-08T20:00",
        ),
        (
            "claude",
            "2025-10-09T08:00[UTC]",
            "Claude AI usage limit reached|1760000400",
            "2025-10-09T09:00",
        ),
        (
            "claude",
            "2026-06-08T23:00[UTC]",
            "5-hour limit reached ∙ resets 2:30am",
            "2026-06-09T02:30",
        ),
        (
            "claude",
            "2026-06-09T00:01[UTC]",
            "5-hour limit reached ∙ resets 11:59pm",
            "2026-06-08T23:59",
        ),
        (
            "claude",
            "2026-03-07T23:00[America/New_York]",
            "You've hit your limit · resets 4am",
            "2026-03-08T08:00",
        ),
        (
            "codex",
            june,
            "You’ve hit your usage limit. Upgrade, or try again at Jun 11th, 2026 12:27 AM.",
            "2026-06-11T00:27",
        ),
        (
            "codex",
            "2026-06-08T01:00[Europe/Paris]",
            "You've hit your usage limit for Sol. Switch to another model now, or try again at 4:15\u{202f}AM.",
            "2026-06-08T02:15",
        ),
        (
            "codex",
            june,
            "You've hit your usage limit, or try again in 5 days 22 hours 11 minutes.",
            "2026-06-14T08:11",
        ),
        (
            "gemini",
            june,
            "You have exhausted your capacity on this model. Your quota will reset after 6h22m0s.",
            "2026-06-08T16:22",
        ),
        (
            "opencode",
            june,
            "Monthly usage limit reached. It will reset in 10 days 19 hours.",
            "2026-06-19T05:00",
        ),
        ("opencode", june, "5-hour usage limit reached. Resets in 4hr 59min", "2026-06-08T14:59"),
        (
            "grok",
            june,
            "usage limit reached; resets at 2026-06-08T15:30:00+02:00",
            "2026-06-08T13:30",
        ),
        (
            "grok",
            "2026-06-08T10:00[Asia/Tokyo]",
            "usage limit reached; resets at 17:45 UTC",
            "2026-06-08T17:45",
        ),
    ];
    for (cli, now, message, reset) in table {
        assert_eq!(judge(cli, message, now), (Quota, Some(reset.into())), "{message}");
    }
}

#[test]
fn an_impossible_reset_is_unknown() {
    for reset in [
        "resets Feb 31, 7am",
        "resets 19pm",
        "resets in 400 days",
        "resets in 99999999999999999999 days",
    ] {
        let message = format!("You've hit your limit · {reset}");
        assert_eq!(judge("claude", &message, "2026-02-20T10:00[UTC]"), (Quota, None), "{reset}");
    }
}

#[test]
fn a_bare_time_from_codex_is_never_tomorrows() {
    let reset = |now| judge("codex", "You've hit your usage limit. Try again at 3:04 PM.", now).1;
    assert_eq!(reset("2026-06-08T15:06[UTC]").as_deref(), Some("2026-06-08T15:04"));
    assert_eq!(reset("2026-06-08T15:30[UTC]"), None);
}

#[test]
fn a_limit_on_one_model_is_told_from_one_on_the_account() {
    for (cli, one_model, message) in [
        ("claude", true, "Sonnet weekly limit reached · resets Dec 1, 10pm"),
        ("claude", true, "You've hit your Opus limit"),
        ("claude", false, "You've hit your weekly limit"),
        ("codex", true, "You've hit your usage limit for Sol. Switch to another model now."),
        ("codex", false, "You've hit your usage limit. Try again later."),
        ("gemini", true, "You have exhausted your capacity on this model."),
        ("grok", true, "You've used all the included free usage for model x."),
        ("grok", false, "Grok Build usage balance exhausted"),
    ] {
        assert_eq!(
            failure(cli, message, "2026-11-28T10:00[UTC]").one_model,
            one_model,
            "{message}"
        );
    }
}
