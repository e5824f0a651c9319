//! What `bullswarm run` says of its one step.

use serde_json::{Value, json};

use super::{full_result_command, items, labelled, sparse, words};
use crate::run::{Attempt, FailureKind, RunStatus, StepRun, Text, Tokens, known_sum};
use crate::view::units::{count, dotted, duration};
use crate::view::{Commands, Observed};

/// `command` is the argv template of the pool that ran the last attempt.
pub fn verdict(seen: &Observed, commands: &Commands, command: &[String]) -> Value {
    let run = seen.run();
    let (node, step) = run.steps().next().unzip();
    let last = step.and_then(|step| step.attempts.last());
    let files = last.map(|it| seen.dir.attempt(&it.start.action_id, it.start.attempt));
    let pick = last.and_then(|attempt| attempt.start.pick.as_ref());
    let (worked, judged) = (last.and_then(Attempt::worked), last.and_then(Attempt::judgement));
    let answer = judged.and_then(|it| it.answer.as_ref());
    let ok = run.status == RunStatus::Completed;
    let failure =
        node.and_then(|it| it.failure.as_ref()).or(last.and_then(Attempt::failure)).filter(|_| !ok);
    let kind = failure.map(|failure| failure.kind);
    let cancelled = run.status == RunStatus::Cancelled;
    let refusals = step.and_then(|step| step.end.as_ref()).map(|end| &end.route_candidates);
    let verdict = json!({
        "ok": ok,
        "why": failure.map(|it| Text::line(&it.message, 1000)).or(seen.reason()),
        "runId": run.start.run_id,
        "shortId": run.start.short_id,
        "answer": answer.and_then(|answer| answer.value.as_ref()),
        "answerCheck": step.and_then(|step| step.def.answer.as_ref()).map(|_| json!({
            "ok": answer.is_some_and(|answer| answer.errors.is_empty()),
            "errors": answer.map_or(&[][..], |answer| &answer.errors),
            "file": files.as_ref().map(|files| files.answer()),
        })),
        "notDone": judged.and_then(|it| it.returned_early.as_ref()).map(|it| json!({
            "count": it.count,
            "items": it.items.iter().take(5).map(|item| Text::line(item, 160)).collect::<Vec<_>>(),
        })),
        "attempts": step.map_or(0, |step| step.attempts.len()),
        "pool": pick.map(|pick| &pick.pool),
        "model": last.and_then(Attempt::model),
        "pick": {
            "pool": pick.map(|pick| &pick.pool),
            "model": pick.map(|pick| &pick.model),
            "command": pick.map(|_| command),
        },
        "outFile": files.as_ref().map(|files| files.out()),
        "taskFile": files.as_ref().map(|files| files.task()),
        "contentUsableDespiteExit": !ok && judged.is_some_and(|it| it.content_usable_despite_exit),
        "failureKind": kind,
        "retryAfter": failure.and_then(|failure| failure.retry_after),
        "cancelled": cancelled,
        "dryRun": false,
        "forecast": pick.map(|pick| &pick.forecast),
        "candidates": refusals.filter(|all| !all.is_empty()).or(pick.map(|pick| &pick.candidates)),
        "reasoning": pick.map(|pick| &pick.reasoning),
        "meta": {
            "exitCode": worked.and_then(|it| it.exit_code),
            "signal": worked.and_then(|it| it.signal.as_ref()),
            "timedOut": worked.is_some_and(|it| it.timed_out),
            "stalled": kind == Some(FailureKind::Stalled),
            "cancelled": cancelled,
            "wallSec": worked.map(|it| it.wall_sec),
            "outBytes": worked.map(|it| it.out_bytes),
            "reasoning": pick.map(|pick| &pick.reasoning),
        },
        "usage": {
            "attempts": run.usage.attempts,
            "minutes": run.usage.minutes,
            "tokens": step.map(tokens),
            "tokenSource": run.usage.token_source,
            "apiUsd": run.usage.api_usd,
            "money": match run.usage.money() {
                Some(money) => format!("api {money} ({})", run.usage.token_source),
                None => "api unknown".into(),
            },
        },
        "details": full_result_command(run, commands),
    });
    sparse(verdict, &["retryAfter"])
}

fn tokens(step: &StepRun) -> Value {
    let all = step.attempts.iter().filter_map(Attempt::usage).map(|usage| usage.tokens);
    let sum = all.fold(Tokens::default(), |a, b| Tokens {
        standard_read: known_sum(a.standard_read, b.standard_read),
        cache_read: known_sum(a.cache_read, b.cache_read),
        cache_write: known_sum(a.cache_write, b.cache_write),
        output: known_sum(a.output, b.output),
        reasoning: known_sum(a.reasoning, b.reasoning),
    });
    let mut tokens = json!(sum);
    tokens["total"] = json!(sum.total());
    tokens
}

pub fn verdict_text(verdict: &Value) -> String {
    let word = |key: &str| words(&verdict[key]);
    let outcome = if verdict["ok"] == true { "OK" } else { "FAIL" };
    let took = verdict["meta"]["wallSec"].as_f64().map(duration).unwrap_or_default();
    let mut lines = vec![dotted([outcome, word("failureKind"), word("why")])];
    if !word("pool").is_empty() {
        lines.push(dotted([word("pool"), word("model"), &took, words(&verdict["usage"]["money"])]));
    }
    if let Some(left) = verdict["notDone"]["count"].as_u64() {
        let listed: Vec<_> = items(&verdict["notDone"]["items"]).iter().map(words).collect();
        let count = count(left as usize, "item");
        lines.push(format!("worker left {count} not done: {}", listed.join("; ")));
    }
    if verdict["contentUsableDespiteExit"] == true {
        lines.push("the reply looks usable despite the exit status".into());
    }
    let answer = verdict["answer"].to_string();
    lines.extend(labelled(&[
        ("answer", if verdict["answer"].is_null() { "" } else { &answer }),
        ("back at", word("retryAfter")),
        ("reply", word("outFile")),
    ]));
    let details = word("details").trim_end_matches(" --json");
    lines.push(format!("run: {} · details: {details}", word("shortId")));
    lines.join("\n")
}
