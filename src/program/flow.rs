//! Gates and loops, and the conditions that they read.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{Display, EnumString, VariantNames};

use super::Id;

/// Holds its dependents until the caller continues it.
#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(extend("required" = ["id"]))]
pub struct Gate {
    pub id: Id,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub depends_on: Vec<Id>,
    /// The gate waits only when this holds.
    pub when: Option<Condition>,
    #[schemars(length(min = 1, max = 1000))]
    pub note: Option<String>,
}

/// Repeats its steps until a condition holds.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Loop {
    pub id: Id,
    #[schemars(length(min = 1))]
    pub steps: Vec<Id>,
    pub until: Condition,
    #[schemars(range(min = 1, max = 5))]
    pub max_rounds: u32,
}

/// A fact about one step. The variants' keys are disjoint; parsing reports a mix of them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged)]
pub enum Condition {
    /// A boolean in the step's answer has this value.
    Field {
        step: Id,
        field: String,
        #[serde(default = "super::yes")]
        equals: bool,
    },
    /// All of the step's checks passed.
    Evidence {
        step: Id,
        evidence: Passed,
    },
    Dry(Dry),
}

impl Condition {
    pub fn step(&self) -> &Id {
        match self {
            Self::Field { step, .. }
            | Self::Evidence { step, .. }
            | Self::Dry(Dry { step, .. }) => step,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Passed {
    Passed,
}

/// A review finds nothing worth fixing, `dry` rounds in a row.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Dry {
    pub step: Id,
    #[schemars(range(min = 1, max = 3))]
    pub dry: u32,
    /// The least severity that is worth fixing.
    #[serde(default)]
    pub floor: Severity,
    #[serde(default, rename = "yield")]
    pub low_yield: LowYield,
    /// Adds an area for speed, structure and tests when no other covers them.
    #[serde(default = "super::yes")]
    pub non_functional: bool,
}

/// Ends a dry loop whose last `rounds` rounds each found at most `max` new things.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged)]
pub enum LowYield {
    On {
        #[schemars(range(max = 10))]
        max: usize,
        #[schemars(range(min = 2, max = 5))]
        rounds: usize,
    },
    /// Written as `false`.
    #[schemars(extend("const" = false))]
    Off(bool),
}

impl Default for LowYield {
    fn default() -> Self {
        Self::On { max: 3, rounds: 2 }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
#[derive(Serialize, Deserialize, JsonSchema, Display, EnumString, VariantNames)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Severity {
    Obscure,
    #[default]
    Edge,
    Everyday,
}
