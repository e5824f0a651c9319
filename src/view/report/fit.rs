//! Makes a summary fit its budget, and says under `omitted` what gave way.

use serde_json::{Value, json};

use super::{items, words};
use crate::run::Text;

/// With the line feed that ends it.
const SUMMARY_BYTES: usize = 4096;
/// More rows than this can't fit, so they are dropped before anything is measured.
pub const MAX_ROWS: usize = 200;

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

pub fn fit(mut summary: Value) -> Value {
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

/// Puts its size in the place of an answer that is larger than `limit`.
pub fn weigh_answer(row: &mut Value, limit: usize) -> bool {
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

fn trim(summary: &mut Value, list: &str, length: usize) {
    if let Some(rows) = summary.pointer_mut(list).and_then(Value::as_array_mut) {
        let dropped = keep_foremost(rows, length, |row| words(&row["status"]));
        count_omitted(summary, list, dropped.len());
    }
}

/// Keeps the `length` rows that matter most, in their order, and returns the rest.
pub fn keep_foremost<T>(rows: &mut Vec<T>, length: usize, status: fn(&T) -> &str) -> Vec<T> {
    let mut ranked: Vec<_> = rows.drain(..).enumerate().collect();
    ranked.sort_by_key(|(_, row)| match status(row) {
        "failed" => 0,
        "succeeded" | "passed" | "removed" => 2,
        _ => 1,
    });
    let dropped = ranked.split_off(length.min(ranked.len()));
    ranked.sort_by_key(|(index, _)| *index);
    rows.extend(ranked.into_iter().map(|(_, row)| row));
    dropped.into_iter().map(|(_, row)| row).collect()
}

pub fn count_omitted(summary: &mut Value, list: &str, rows: usize) {
    if rows > 0 {
        let count = &mut summary["omitted"][list[1..].replace('/', ".")];
        *count = (count.as_u64().unwrap_or_default() + rows as u64).into();
    }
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

fn shorten(row: &mut Value, key: &str, characters: usize) -> bool {
    let is_long = words(&row[key]).chars().count() > characters;
    if is_long {
        row[key] = json!(Text::line(words(&row[key]), characters));
    }
    is_long
}
