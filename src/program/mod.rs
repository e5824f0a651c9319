//! What to run: the program's types, parsing and validation. Pure.

mod advice;
mod answer;
mod areas;
mod conditions;
pub mod contract;
mod evidence;
mod flow;
mod goal;
mod graph;
mod id;
mod issue;
mod json;
mod links;
mod parse;
mod relocate;
mod rules;
mod shape;
mod step;
#[cfg(test)]
mod tests;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use advice::{Advisory, advisories};
pub use answer::Schema;
pub use areas::{all_areas, round_areas};
pub use evidence::*;
pub use flow::*;
pub use goal::goal_requirements;
pub use id::Id;
pub use issue::{Invalid, Issue, nearest};
pub use json::parse_json;
pub use parse::{Author, from_value, parse, parse_part};
pub use shape::json_schema;
pub use step::*;

pub const SCHEMA_VERSION: &str = "bullswarm.workflow.program.v3";
/// The most steps, gates and loops in one run.
pub const MAX_STEPS: usize = 100_000;
/// The most children of one `forEach` step.
pub const MAX_FOR_EACH: usize = 1_000;

/// A graph of steps, gates and loops, or a part to append to one.
///
/// Parsing copies `defaults` into the steps, so a step is complete in itself.
#[serde_with::apply(_ => #[serde(skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[serde(tag = "schemaVersion", rename = "bullswarm.workflow.program.v3")]
#[schemars(!tag, title = "Bullswarm program")]
pub struct Program {
    #[serde_with(skip_apply)]
    pub steps: Vec<Step>,
    pub gates: Vec<Gate>,
    pub loops: Vec<Loop>,
    pub requirements: Vec<Requirement>,
    pub defaults: Defaults,
    /// In a part only: for each new step, the existing steps that must wait for it.
    pub blocks: std::collections::BTreeMap<Id, Vec<Id>>,
}

impl Program {
    /// The id of each node, with `step`, `gate` or `loop`.
    pub fn ids(&self) -> impl Iterator<Item = (&Id, &'static str)> {
        let steps = self.steps.iter().map(|it| (&it.id, "step"));
        let gates = self.gates.iter().map(|it| (&it.id, "gate"));
        steps.chain(gates).chain(self.loops.iter().map(|it| (&it.id, "loop")))
    }
}

/// Values for the steps that don't set their own.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Defaults {
    pub lane: Option<Lane>,
    pub effort: Option<Effort>,
    pub reasoning: Option<Reasoning>,
    #[schemars(range(max = 1))]
    pub retry: Option<u8>,
    #[schemars(range(max = 240))]
    pub time_box: Option<u32>,
}

/// Something that must be true of the finished work.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Requirement {
    pub id: Id,
    pub text: String,
    /// A run is verified only when every mandatory requirement has passed.
    #[serde(default = "yes")]
    pub mandatory: bool,
}

fn yes() -> bool {
    true
}

/// For `skip_serializing_if`: keeps stored programs and events short.
pub(crate) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
