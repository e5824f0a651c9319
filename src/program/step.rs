//! A step, as its author declares it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use strum::{Display, EnumString, VariantNames};

use super::{Deliverable, DeliverableKind, Evidence, Id, is_default};

/// One piece of work: a prompt for an agent, or a shell line.
#[serde_with::apply(_ => #[serde(skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[schemars(extend("required" = ["id"]))]
pub struct Step {
    #[serde_with(skip_apply)]
    pub id: Id,
    /// The task for an agent. It must stand alone.
    pub prompt: Option<String>,
    /// A shell line to run instead of an agent.
    pub run: Option<String>,
    pub depends_on: Vec<Id>,
    #[schemars(length(min = 1, max = 200))]
    pub label: Option<String>,
    /// Groups steps on screen. It has no effect on order.
    #[schemars(length(min = 1, max = 80))]
    pub phase: Option<String>,
    #[serde_with(skip_apply)]
    pub lane: Lane,
    pub effort: Option<Effort>,
    pub reasoning: Option<Reasoning>,
    /// An exact model id, never substituted.
    #[schemars(length(min = 1, max = 200))]
    pub model: Option<String>,
    pub route: Route,
    /// Ancestors whose replies and answers this step doesn't get.
    pub blind_to: Vec<Id>,
    /// A JSON Schema for the step's answer.
    pub answer: Option<Value>,
    #[schemars(length(max = 5))]
    pub evidence: Vec<Evidence>,
    pub deliverable: Option<Deliverable>,
    /// The files that this step may change. Steps that share one never overlap.
    pub files: Vec<String>,
    /// Automatic retries: 0 or 1.
    #[schemars(range(max = 1))]
    pub retry: Option<u8>,
    /// Minutes, as advice to the worker. 0 leaves it out.
    #[schemars(range(max = 240))]
    pub time_box: Option<u32>,
    /// In a dry loop's review: the areas that its reviewers take in turn.
    #[schemars(length(max = 8), inner(length(min = 1, max = 80)))]
    pub areas: Vec<String>,
    #[schemars(range(min = 1, max = 5))]
    pub areas_per_round: Option<usize>,
    pub for_each: Option<ForEach>,
    /// Requirements whose evidence goes stale when this step runs.
    pub affects: Vec<Id>,
    /// Requirements that this step judges.
    pub evidence_for: Vec<Id>,
    pub allow: Allow,
}

impl Step {
    pub fn purpose(&self) -> &str {
        self.label.as_deref().unwrap_or(&self.id)
    }

    pub fn effort(&self) -> Effort {
        self.effort.unwrap_or(self.lane.default_effort())
    }

    /// What the step must leave behind. An answer, a verdict or an exit status stands for itself.
    pub fn deliverable(&self) -> Option<DeliverableKind> {
        match &self.deliverable {
            Some(declared) => Some(declared.kind),
            None if self.run.is_some() => None,
            None if self.lane.writes() => Some(DeliverableKind::Files),
            None if self.answer.is_some() || !self.evidence_for.is_empty() => None,
            None => Some(DeliverableKind::Report),
        }
    }

    /// The files that its deliverable names.
    pub fn deliverable_paths(&self) -> &[String] {
        self.deliverable.as_ref().map_or(&[], |deliverable| &deliverable.paths)
    }

    pub fn is_outward(&self) -> bool {
        self.deliverable() == Some(DeliverableKind::Outward)
    }
}

/// What kind of work a step is, and so what its worker may do.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[derive(Serialize, Deserialize, JsonSchema, Display, EnumString, VariantNames)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Lane {
    /// Reads and runs tests, but doesn't edit.
    #[default]
    Analyze,
    Build,
    Chore,
}

impl Lane {
    pub fn writes(self) -> bool {
        self != Self::Analyze
    }

    pub fn default_effort(self) -> Effort {
        match self {
            Self::Chore => Effort::Low,
            Self::Analyze | Self::Build => Effort::Medium,
        }
    }
}

/// Selects a pool's model and reasoning level.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[derive(Serialize, Deserialize, JsonSchema, Display, EnumString, VariantNames)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Effort {
    Low,
    #[default]
    Medium,
    High,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[derive(Serialize, Deserialize, JsonSchema, Display, EnumString, VariantNames)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Reasoning {
    /// Passes no flag, and leaves the level to the CLI.
    Default,
    Low,
    Medium,
    High,
    Xhigh,
    Max,
}

/// Hard filters on who may run a step.
#[serde_with::apply(_ => #[serde(skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Route {
    pub pools: Filter,
    pub providers: Filter,
    /// Ancestors whose providers are barred.
    pub independent_of: Vec<Id>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Filter {
    #[serde(rename = "use", skip_serializing_if = "Vec::is_empty")]
    pub only: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub avoid: Vec<String>,
}

/// Permissions beyond the lane's own.
#[serde_with::apply(_ => #[serde(skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Allow {
    /// Directories that the worker may also write.
    pub paths: Vec<String>,
    /// Commands that the worker may run where its CLI has no sandbox.
    pub commands: Vec<String>,
    pub network: bool,
}

/// Runs one copy of the step for each item of an array in an earlier answer.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ForEach {
    pub step: Id,
    pub field: String,
}
