//! A run from before their present state format: only its name, its times and how it ended.

use serde_json::Value;

use super::{field, modified};
use crate::run::{Event, Record, RunStatus, Start};
use crate::store::RunDir;

pub(super) fn records(dir: &RunDir, state: &Value, report: &Value) -> Vec<Record> {
    let get = |key: &str| state.get(key).filter(|it| !it.is_null()).unwrap_or(&report[key]);
    let name = field(get("workflow")).or(field(&get("workflow")["name"]));
    let start = Start {
        run_id: dir.id.clone(),
        short_id: field(get("shortId")).unwrap_or_else(|| dir.id.clone()),
        goal: field(get("goal")).or(name).unwrap_or_default(),
        ..Start::default()
    };
    let started = field(get("startedAt")).or_else(|| modified(&dir.path)).unwrap_or_default();
    let reason = "written by an early version of the Node tool".into();
    let end = match field::<RunStatus>(get("status")).filter(|status| status.is_finished()) {
        Some(status) => Event::RunFinished { status, verified: false, reason },
        None => Event::RunInterrupted { why: reason },
    };
    let ended = field(get("finishedAt")).unwrap_or(started);
    vec![Record::new(1, started, Event::RunStarted(Box::new(start))), Record::new(2, ended, end)]
}
