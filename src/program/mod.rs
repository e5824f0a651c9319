//! What to run: the program's types, parsing and validation. Pure.

mod flow;
mod id;
mod step;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use flow::*;
pub use id::Id;
pub use step::*;

pub const SCHEMA_VERSION: &str = "bullswarm.workflow.program.v3";

/// A graph of steps, gates and loops, or a part to append to one.
///
/// Parsing copies `defaults` into the steps, so a step is complete in itself.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Program {
    pub steps: Vec<Step>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub gates: Vec<Gate>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub loops: Vec<Loop>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub requirements: Vec<Requirement>,
    #[serde(skip_serializing_if = "is_default")]
    pub defaults: Defaults,
    /// In a part only: for each new step, the existing steps that must wait for it.
    #[serde(skip_serializing_if = "is_default")]
    pub blocks: std::collections::BTreeMap<Id, Vec<Id>>,
}

/// Values for the steps that don't set their own.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Defaults {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub lane: Option<Lane>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub effort: Option<Effort>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reasoning: Option<Reasoning>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub retry: Option<u8>,
    #[serde(skip_serializing_if = "Option::is_none")]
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
