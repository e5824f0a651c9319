//! The result in one line that an agent can afford to poll.

use serde_json::{Map, Value, json};

use super::fit::{MAX_ROWS, count_omitted, fit, keep_foremost, weigh_answer};
use super::handback::Handback;
use super::tally::{Tally, is_eligible};
use super::{full_result_command, items, result, sparse, words};
use crate::run::{Attempt, Text};
use crate::view::receipt::merged;
use crate::view::{Commands, Observed, Proof};

const MAX_ANSWER_BYTES: usize = 1024;

/// Summarises the result that the Node tool `stored`, or else the run's own.
pub fn summary(seen: &Observed, stored: Option<&Value>, commands: &Commands) -> Value {
    if let Some(stored) = stored {
        return fit(whole(seen, stored, commands));
    }
    // Rows that can't fit are dropped while they are still cheap.
    let mut result = result(seen.run(), &seen.dir, commands);
    let dropped = keep_foremost(&mut result.actions, MAX_ROWS, |row| row.heading.status.into());
    result.usage.steps.truncate(MAX_ROWS);
    result.gaps = None;
    let mut summary = whole(seen, &json!(result), commands);
    let outputs = dropped.iter().filter(|row| row.output_file.is_some());
    count_omitted(&mut summary, "/next/outputs", outputs.count());
    count_omitted(&mut summary, "/actions", dropped.len());
    fit(summary)
}

fn whole(seen: &Observed, result: &Value, commands: &Commands) -> Value {
    let requirements = items(&result["requirements"]);
    let evidence = requirements.iter().flat_map(|it| items(&it["evidence"]));
    let concerns: Vec<_> = evidence.flat_map(|it| items(&it["concerns"])).collect();
    let actions: Vec<_> =
        items(&result["actions"]).iter().map(|row| action_row(seen, row)).collect();
    let outputs: Vec<_> = actions.iter().filter_map(|row| row["outFile"].as_str()).collect();
    let loops = result["loops"].as_array().map(|loops| {
        loops
            .iter()
            .map(|row| only(row, &["id", "outcome", "rounds", "maxRounds"]))
            .collect::<Vec<_>>()
    });
    // `requirements` already says what is unresolved, and why.
    let handback = result.get("handback").map(|stored| {
        let options = json!(Handback::new(seen.run(), seen.origin, commands));
        merged(
            only(stored, &["unfinished", "unreadSteering"]),
            only(&options, &["options", "optionNotes"]),
        )
    });
    let first_concerns = concerns.iter().take(3).map(|it| Text::line(words(it), 200));
    let requirements = requirements.iter().filter_map(|row| requirement_row(seen, row));
    let full = full_result_command(seen.run(), commands);
    let goal = words(&result["goal"]);
    let summary = json!({
        "schemaVersion": "bullswarm.workflow.result-summary.v1",
        "runId": result["runId"],
        "shortId": result["shortId"],
        "status": result["status"],
        "verified": (!seen.run().ledger.is_empty()).then_some(&result["verified"]),
        "executionMode": result["executionMode"],
        "reason": result["reason"],
        "finishedAt": result["finishedAt"],
        "goal": Text::first_line(goal, 120),
        "goalBytes": goal.len(),
        "requirements": Vec::from_iter(requirements),
        "actions": actions,
        "proof": Tally::of(seen.run()),
        "loops": loops,
        "concerns": { "count": concerns.len(), "first": Vec::from_iter(first_concerns) },
        "usage": result["usage"],
        "handback": handback,
        "verifyRounds": result.get("verifyRounds").filter(|rounds| rounds["used"] != 0),
        "callerDecision": result["callerDecision"],
        "next": { "full": full, "runDir": seen.dir.path, "outputs": outputs },
    });
    sparse(summary, &["verified", "loops", "handback", "verifyRounds", "callerDecision"])
}

fn requirement_row(seen: &Observed, full: &Value) -> Option<Value> {
    let entry = seen.run().requirement(words(&full["id"]))?;
    let row = json!({
        "id": full["id"],
        "status": full["status"],
        "mandatory": full["mandatory"],
        "evidenceCount": items(&full["evidence"]).len(),
        "why": (full["status"] != "passed").then(|| entry.why()),
        "accepted": full["accepted"]["reason"],
    });
    Some(sparse(row, &["accepted"]))
}

fn action_row(seen: &Observed, full: &Value) -> Value {
    let node = seen.run().node(words(&full["id"]));
    let step = node.and_then(|node| node.step());
    let latest = step.and_then(|step| step.latest());
    let row = json!({
        "id": full["id"],
        "kind": full["kind"],
        "lane": step.map(|step| step.def.lane),
        "effort": step.map(|step| step.def.effort()),
        "status": full["status"],
        "pool": latest.and_then(Attempt::pool),
        "model": latest.and_then(Attempt::model),
        "reasoning": full["reasoning"]["applied"],
        "wallSec": latest.and_then(Attempt::worked).map(|it| (it.wall_sec * 10.0).round() / 10.0),
        "outFile": full["outputFile"].as_str().and_then(|path| path.rsplit('/').next()),
        "bytes": full["bytes"],
        "proof": node.filter(|node| is_eligible(node)).map(|node| Proof::of(seen.run(), node)),
    });
    let mut row = sparse(row, &["proof"]);
    if let Some(answer) = full.get("answer") {
        row["answer"] = answer["value"].clone();
        weigh_answer(&mut row, MAX_ANSWER_BYTES);
    }
    row
}

fn only(row: &Value, keys: &[&str]) -> Value {
    keys.iter()
        .filter_map(|&key| Some((key.into(), row.get(key)?.clone())))
        .collect::<Map<_, _>>()
        .into()
}
