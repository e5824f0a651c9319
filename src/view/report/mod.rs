//! What a caller reads once a run has stopped: the result, its summary, the verdict, the history.

mod action;
mod fit;
mod handback;
mod history;
mod result;
mod row;
mod saved_rounds;
mod summary;
mod tally;
mod text;
mod verdict;
mod workspace;

use serde_json::Value;

pub use action::action;
pub use history::{History, Scope, breadcrumb};
pub use result::result;
pub use saved_rounds::saved_rounds;
pub use summary::summary;
pub use text::text;
pub use verdict::{verdict, verdict_text};

use super::Commands;
use crate::run::{Node, Role, Run, StepRun};

/// The steps that a report lists. The planner's turns are decisions, not work.
fn actions(run: &Run) -> impl Iterator<Item = (&Node, &StepRun)> + Clone {
    run.steps().filter(|(_, step)| step.role != Role::Planner)
}

fn full_result_command(run: &Run, commands: &Commands) -> String {
    commands.workflow(&["runs", "result", &run.start.short_id, "--json"])
}

/// Removes those of `keys` that are null: they are present only where they apply.
fn sparse(mut object: Value, keys: &[&str]) -> Value {
    if let Some(fields) = object.as_object_mut() {
        fields.retain(|key, value| !(value.is_null() && keys.contains(&key.as_str())));
    }
    object
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

fn words(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// A `name: value` line for each value that isn't empty.
pub fn labelled(facts: &[(&str, &str)]) -> Vec<String> {
    let known = facts.iter().filter(|(_, value)| !value.is_empty());
    known.map(|(name, value)| format!("{name}: {value}")).collect()
}
