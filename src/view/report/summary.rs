//! The result in one line that an agent can afford to poll.

use serde_json::{Map, Value, json};

use super::handback::Handback;
use super::tally::{Tally, is_eligible};
use super::{full_result_command, items, sparse, words};
use crate::run::{Attempt, Text};
use crate::view::receipt::merged;
use crate::view::{Commands, Observed, Proof};

/// With the line feed that ends it.
const SUMMARY_BYTES: usize = 4096;
const MAX_ANSWER_BYTES: usize = 1024;
/// More rows than this can't fit, so they are dropped before anything is measured.
const MAX_ROWS: usize = 200;

/// The lists that may lose rows, in the order in which they do, each down to a few.
const LISTS: &[&str] = &[
    "/next/outputs",
    "/proof/answerCheckedSteps",
    "/actions",
    "/proof/acceptedSteps",
    "/loops",
    "/requirements",
    "/handback/unreadSteering",
    "/handback/unfinished",
    "/callerDecision/requirements",
];

/// Summarises `result`, which is the run's own or the one that the Node tool stored.
pub fn summary(seen: &Observed, result: &Value, commands: &Commands) -> Value {
    let mut summary = whole(seen, result, commands);
    for list in LISTS {
        trim(&mut summary, list, MAX_ROWS);
    }
    for (name, shrink) in DETAILS {
        if fits(&summary) {
            return summary;
        }
        if shrink(&mut summary) {
            summary["omitted"][*name] = true.into();
        }
    }
    fit_rows(summary)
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

/// Puts its size in the place of an answer that is larger than `limit`.
fn weigh_answer(row: &mut Value, limit: usize) -> bool {
    let bytes = row["answer"].to_string().len();
    let is_large = bytes > limit && remove(row, "answer");
    if is_large {
        row["answerBytes"] = bytes.into();
    }
    is_large
}

fn fits(summary: &Value) -> bool {
    let line = summary.to_string();
    // Control characters that JSON allows are printed as six-byte escapes.
    line.len() + 5 * line.chars().filter(|c| c.is_control()).count() < SUMMARY_BYTES
}

/// Returns whether it removed anything.
type Shrink = fn(&mut Value) -> bool;

/// What gives way before any row does, in order. `omitted` names each that did.
const DETAILS: &[(&str, Shrink)] = &[
    ("concerns", |it| {
        it.pointer_mut("/concerns/first")
            .is_some_and(|first| std::mem::replace(first, json!([])) != json!([]))
    }),
    ("usageDetail", |it| each(it, "/usage/steps", |row| retain(row, |_, value| !value.is_null()))),
    ("usageDetail", |it| {
        each(it, "/usage/steps", |row| keep(row, &["attempts", "minutes", "tokens"]))
    }),
    ("actionDetail", |it| {
        each(it, "/actions", |row| {
            retain(row, |key, value| key != "bytes" && (key == "answer" || !value.is_null()))
        })
    }),
    ("usageDetail", |it| {
        (it["usage"]["steps"], it["usage"]["stepsOmitted"]) = (json!({}), true.into());
        true
    }),
    ("actionDetail", |it| {
        each(it, "/actions", |row| keep(row, &["id", "status", "proof", "answer", "answerBytes"]))
    }),
    ("verifyRoundDetail", |it| {
        each(it, "/verifyRounds/phases", |row| {
            keep(row, &["kind", "round", "wallMinutes", "pools", "cost"])
        })
    }),
    ("verifyRoundDetail", |it| {
        each(it, "/callerDecision/requirements", |row| shorten(row, "evidence", 120))
    }),
    ("optionNotes", |it| it.get_mut("handback").is_some_and(|it| remove(it, "optionNotes"))),
    ("answers", |it| each(it, "/actions", |row| weigh_answer(row, 100))),
];

/// Drops rows, then words, until it fits: first down to a few of each, then to none.
fn fit_rows(mut summary: Value) -> Value {
    for (rows, characters) in [(5, 120), (0, 40)] {
        for list in LISTS {
            let mut length = summary.pointer(list).map_or(0, |it| items(it).len());
            while length > rows && !fits(&summary) {
                length = (length * 9 / 10).max(rows);
                trim(&mut summary, list, length);
            }
        }
        let wordy = [
            ("/handback/unreadSteering", "message"),
            ("/handback/unfinished", "why"),
            ("/requirements", "accepted"),
            ("/requirements", "why"),
        ];
        for (list, key) in wordy {
            if !fits(&summary) {
                each(&mut summary, list, |row| shorten(row, key, characters));
            }
        }
        if !fits(&summary) {
            shorten(&mut summary, "reason", characters);
        }
    }
    // Only absurd paths or pool names get this far.
    for key in ["verifyRounds", "handback", "usage", "next"] {
        if !fits(&summary) && remove(&mut summary, key) {
            summary["omitted"][key] = true.into();
        }
    }
    summary
}

/// Keeps the `length` rows that matter most, in their order, and counts the rest under `omitted`.
fn trim(summary: &mut Value, list: &str, length: usize) {
    let rows = summary.pointer_mut(list).and_then(Value::as_array_mut);
    let Some(rows) = rows.filter(|rows| rows.len() > length) else { return };
    let mut ranked: Vec<_> = rows.drain(..).enumerate().collect();
    ranked.sort_by_key(|(_, row)| match words(&row["status"]) {
        "failed" => 0,
        "succeeded" | "passed" | "removed" => 2,
        _ => 1,
    });
    let dropped = ranked.split_off(length).len() as u64;
    ranked.sort_by_key(|(index, _)| *index);
    rows.extend(ranked.into_iter().map(|(_, row)| row));
    let count = &mut summary["omitted"][list[1..].replace('/', ".")];
    *count = (count.as_u64().unwrap_or_default() + dropped).into();
}

fn each(summary: &mut Value, pointer: &str, change: impl Fn(&mut Value) -> bool) -> bool {
    let rows: Vec<_> = match summary.pointer_mut(pointer) {
        Some(Value::Array(rows)) => rows.iter_mut().collect(),
        Some(Value::Object(rows)) => rows.values_mut().collect(),
        _ => Vec::new(),
    };
    rows.into_iter().fold(false, |changed, row| change(row) | changed)
}

fn retain(row: &mut Value, wanted: impl Fn(&str, &Value) -> bool) -> bool {
    row.as_object_mut().is_some_and(|fields| {
        let before = fields.len();
        fields.retain(|key, value| wanted(key, value));
        fields.len() < before
    })
}

fn keep(row: &mut Value, keys: &[&str]) -> bool {
    retain(row, |key, _| keys.contains(&key))
}

fn remove(row: &mut Value, unwanted: &str) -> bool {
    retain(row, |key, _| key != unwanted)
}

fn only(row: &Value, keys: &[&str]) -> Value {
    keys.iter()
        .filter_map(|&key| Some((key.into(), row.get(key)?.clone())))
        .collect::<Map<_, _>>()
        .into()
}

fn shorten(row: &mut Value, key: &str, characters: usize) -> bool {
    let is_long = words(&row[key]).chars().count() > characters;
    if is_long {
        row[key] = json!(Text::line(words(&row[key]), characters));
    }
    is_long
}
