//! What the Workflow Planner decided, and what the user told it.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use strum::Display;

use super::Text;
use crate::program::{Id, Program};

/// With `--approve-plan`, the gate before each plan is this and the planner's turn.
pub const APPROVAL_PREFIX: &str = "approve.";

/// A planner's reply, once it has been validated.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Decision {
    /// The step that stands for this turn, and holds its attempts.
    pub action_id: Id,
    pub kind: DecisionKind,
    pub summary: Text,
    pub reason: Option<Text>,
    /// What it appends to the program.
    pub part: Option<Program>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum DecisionKind {
    #[default]
    Program,
    Complete,
    /// It sees no way to close the gaps.
    Exhausted,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Decided {
    pub decision: Decision,
    pub sequence: u64,
    pub at: Timestamp,
    /// The user turned its plan down, so none of it ran.
    pub rejected: bool,
}

/// Guidance from `workflow steer`.
#[derive(Clone, Debug, PartialEq)]
pub struct Steering {
    pub id: Id,
    pub message: Text,
    pub queued_at: Timestamp,
    pub delivered: bool,
}
