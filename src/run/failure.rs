use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use strum::Display;

use super::Text;

/// Why an attempt or a step did not succeed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, thiserror::Error)]
#[error("{kind}: {message}")]
#[serde(rename_all = "camelCase")]
pub struct Failure {
    pub kind: FailureKind,
    pub message: Text,
    /// When the pool is back, if that is known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub retry_after: Option<Timestamp>,
    /// The limit holds for only the model that was asked for.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub one_model: bool,
}

impl Failure {
    pub fn new(kind: FailureKind, message: impl Into<Text>) -> Self {
        Self { kind, message: message.into(), retry_after: None, one_model: false }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum FailureKind {
    /// A usage window or the credit is spent.
    Quota,
    /// A passing rate limit.
    Throttle,
    Auth,
    ModelNotInPlan,
    Provider,
    Process,
    /// A signal, a timeout or a dead kernel ended the worker.
    Interrupted,
    Stalled,
    Schema,
    NotProduced,
    FailedEvidence,
    /// The reply only announces work.
    Semantic,
    /// A check timed out, could not start or has an unusable schema: not the worker's fault.
    Check,
    Ownership,
    OwnershipConflict,
    /// No pool could take the step.
    Unavailable,
    /// The recursion guard refused it.
    Depth,
    /// A cap on money, tokens, dispatches or time stopped it from starting.
    Budget,
    /// Something it depends on failed.
    Dependency,
    Cancelled,
    Paused,
    Restarted,
    /// A plan revision replaced the step.
    Superseded,
    /// Bullswarm's own fault, or a kind from a later version.
    #[serde(other)]
    Runtime,
}

impl FailureKind {
    /// The pool let the step down, so another pool may do better.
    pub fn blames_pool(self) -> bool {
        use FailureKind::*;
        matches!(self, Auth | ModelNotInPlan | Provider | Process | Interrupted | Stalled)
    }

    /// The work fell short, so the same worker should hear why.
    pub fn blames_work(self) -> bool {
        use FailureKind::*;
        matches!(self, Schema | NotProduced | FailedEvidence | Semantic)
    }

    /// A plain `workflow resume` runs the step again.
    pub fn is_retryable(self) -> bool {
        use FailureKind::*;
        self.blames_pool()
            || matches!(
                self,
                Quota | Throttle | Unavailable | Runtime | Schema | Budget | Cancelled
            )
    }
}
