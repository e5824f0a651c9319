//! What an agent is doing. These records go to the attempt's stream file, not the journal.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Text;

/// One logical action. A later record with the same `number` replaces it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Action {
    /// Counts from 1 within the attempt.
    pub number: u64,
    /// The provider's own id for it.
    pub id: Text,
    pub at: Timestamp,
    pub kind: ActionKind,
    pub status: ActionStatus,
    /// A preview on one line.
    pub summary: Text,
    /// For the transcript: a response in full, or what a tool printed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub detail: Option<Text>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ActionKind {
    ShellCommand,
    ReadFile,
    Edit,
    Search,
    Response,
    #[serde(other)]
    Tool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ActionStatus {
    Running,
    Completed,
    Failed,
}

/// The end of an attempt's stream: enough for the Live pane and the stall watch.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Activity {
    /// The latest three actions, oldest first.
    pub actions: Vec<Action>,
    pub total: u64,
    /// When the worker last wrote to stdout or stderr.
    pub heard_at: Option<Timestamp>,
    pub bytes: u64,
    /// Pauses that have ended, each longer than any since. Whatever a reader counts as a stall,
    /// the latest one is here.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub silences: Vec<Silence>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Silence {
    /// `None` is the attempt's start.
    pub from: Option<Timestamp>,
    pub to: Timestamp,
}
