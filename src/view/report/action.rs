//! Everything that is recorded of one step, gate or loop.

use serde_json::{Value, json};

use super::items;
use super::row::ActionRow;
use crate::run::{Body, Node};
use crate::view::receipt::merged;
use crate::view::{AttemptView, Observed, StepView};

pub fn action(seen: &Observed, node: &Node) -> Value {
    let run = seen.run();
    let mut view = StepView::new(seen, node);
    let attempts: Vec<_> = std::mem::take(&mut view.attempts).iter().map(attempt).collect();
    let (record, definition) = match &node.body {
        Body::Step(step) => {
            let status = json!({ "status": view.status });
            (merged(json!(ActionRow::new(run, &seen.dir, node, step)), status), json!(step.def))
        }
        Body::Gate(gate) => (json!(view), json!(gate)),
        Body::Loop(looping) => (json!(view), json!(looping.def)),
    };
    let is_about_it = |record: &Value| {
        let payload = &record["payload"];
        let lists =
            ["ids", "aborted", "removed", "rerun"].iter().flat_map(|key| items(&payload[key]));
        [&payload["actionId"], &payload["id"]].into_iter().chain(lists).any(|id| *id == *node.id)
    };
    let events = seen.story.records().iter().skip(1).map(|record| json!(record));
    json!({
        "action": "show-action",
        "runId": run.start.run_id,
        "shortId": run.start.short_id,
        "runDir": seen.dir.path,
        "actionRecord": record,
        "step": definition,
        "proof": view.proof,
        "attempts": attempts,
        "events": events.filter(is_about_it).collect::<Vec<_>>(),
    })
}

/// One flat record: the worker's facts and the judgement's stand beside the attempt's own.
fn attempt(view: &AttemptView) -> Value {
    let Value::Object(mut record) = json!(view) else { return Value::Null };
    record.shift_remove("worker");
    record.shift_remove("judgement");
    // The judgement has the last word on what failed.
    for part in [json!(view.worker), json!(view.judgement)] {
        let fields = part.as_object().into_iter().flatten().filter(|(key, _)| *key != "model");
        record.extend(fields.map(|(key, value)| (key.clone(), value.clone())));
    }
    record.into()
}
