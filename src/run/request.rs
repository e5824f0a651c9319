use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Caps, Text};
use crate::program::Id;

/// Something an operator asks of a run. It becomes exactly one event, or is refused.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "verb", rename_all = "kebab-case", rename_all_fields = "camelCase")]
pub enum Request {
    Cancel,
    /// Without `now`, running workers finish first.
    Pause {
        now: bool,
    },
    /// Lifts a pause, revives a dead kernel, or retries what is retryable. `caps` raises limits.
    Resume {
        caps: Caps,
    },
    /// Passes a gate, or grants a loop more `rounds`, or releases it.
    Continue {
        node: Id,
        rounds: Option<u32>,
    },
    Add {
        part: Value,
        summary: Option<Text>,
    },
    /// Appends the part that a step gave as its answer.
    AddFromAnswer {
        step: Id,
        summary: Option<Text>,
    },
    /// Replaces the program that was exported at `revision`, along with this unread `steering`.
    Revise {
        program: Value,
        revision: u32,
        steering: Vec<Id>,
        rerun: Vec<Id>,
        summary: Option<Text>,
    },
    Rerun {
        step: Id,
        avoid: Vec<String>,
    },
    Accept {
        step: Id,
        reason: Text,
        requirements: Vec<Id>,
    },
    /// Stops a step's live attempt and queues it again.
    Restart {
        step: Id,
        pool: Option<String>,
    },
    /// Checks a step's work again, without an agent.
    Revalidate {
        step: Id,
        reason: Text,
    },
    /// Runs the failed and unstarted tail.
    Redrive {
        reason: Text,
    },
    Steer {
        message: Text,
    },
    /// Turns down the plan that waits for approval. The planner reads `message`, and plans again.
    Replan {
        message: Text,
    },
}
