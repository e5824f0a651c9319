//! One of their attempt records, as the events that would have made it.

use serde_json::Value;

use super::{field, lenient, list, text};
use crate::program::Id;
use crate::run::{
    Answer, AttemptEnd, AttemptStart, ChangeKind, Changes, Event, Failure, FailureKind, FileChange,
    Judgement, Pick, Receipt, Retry, Text, Usage, Worked,
};

pub(super) fn started(record: &Value, action_id: &Id, attempt: u32) -> Event {
    let pool = text(&record["pool"]);
    let pick = Pick {
        provider: pool.split(':').next().unwrap_or_default().into(),
        pool,
        model: field(&record["model"]),
        reasoning: lenient(&record["reasoning"]),
        why: text(&record["routeWhy"]),
        candidates: list(&record["routeCandidates"]).iter().map(lenient).collect(),
        ..Pick::default()
    };
    let mut time_box = record["timeBox"].clone();
    if let Some(samples) = time_box.get_mut("n").filter(|samples| samples.is_null()) {
        *samples = 0.into();
    }
    let (action_id, pick, time_box) = (action_id.clone(), Some(pick), field(&time_box));
    Event::AttemptStarted(Box::new(AttemptStart {
        action_id,
        attempt,
        pick,
        time_box,
        rechecks: None,
    }))
}

pub(super) fn finished(
    record: &Value,
    action_id: &Id,
    attempt: u32,
    will_retry: bool,
) -> [Event; 3] {
    let worked = Worked {
        exit_code: field(&record["capture"]["exitCode"]),
        signal: field(&record["capture"]["signal"]),
        wall_sec: field(&record["wallSec"]).unwrap_or_default(),
        out_bytes: field(&record["outputBytes"]).unwrap_or_default(),
        session: field(&record["session"]["sessionId"]),
        usage: Some(usage(&record["usage"])),
        ..Worked::default()
    };
    let task_bytes = field(&record["bytes"]["taskFile"]);
    let receipt =
        Receipt { action_id: action_id.clone(), worked, task_bytes, ..Receipt::default() };
    // They keep only the names.
    let changed = |path| FileChange {
        path: text(path),
        kind: ChangeKind::Modified,
        added: 0,
        removed: 0,
        unsaved: true,
    };
    let changes = Changes {
        files: list(&record["changedFiles"]).iter().map(changed).collect(),
        ..Changes::default()
    };

    let failure = failure(record);
    let retry =
        (will_retry && failure.is_some()).then_some(Retry { spent: true, ..Retry::default() });
    let judgement = Judgement {
        failure,
        answer: record["answer"].is_object().then(|| lenient::<Answer>(&record["answer"])),
        evidence_results: record["evidenceResults"]
            .as_array()
            .map(|all| all.iter().filter_map(field).collect()),
        returned_early: field(&record["returnedEarly"]),
        headline: Text::first_line(&text(&record["lastResponse"]), 200),
        ..Judgement::default()
    };
    let end = AttemptEnd {
        action_id: action_id.clone(),
        attempt,
        judgement,
        will_retry: retry.is_some(),
        retry,
        ..AttemptEnd::default()
    };
    [
        Event::AttemptWorked(Box::new(receipt)),
        Event::AttemptMeasured {
            action_id: action_id.clone(),
            after: Id::default(),
            changes: Box::new(changes),
        },
        Event::AttemptFinished(Box::new(end)),
    ]
}

/// For the end of an attempt or of a step.
pub(super) fn failure(end: &Value) -> Option<Failure> {
    let implied = match end["status"].as_str()? {
        "failed" => FailureKind::Runtime,
        "blocked" => FailureKind::Dependency,
        "cancelled" => FailureKind::Cancelled,
        "interrupted" => FailureKind::Interrupted,
        _ => return None,
    };
    Some(Failure::new(field(&end["failureKind"]).unwrap_or(implied), text(&end["why"])))
}

fn usage(record: &Value) -> Usage {
    Usage {
        api_usd: field(&record["api"]["usd"]),
        api_basis: field(&record["api"]["basis"]),
        subscription: lenient(&record["subscription"]),
        ..lenient(record)
    }
}
