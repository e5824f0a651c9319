//! One attempt, and what its events store.

use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{
    Changes, EvidenceResult, EvidenceStatus, Failure, FailureKind, Judgement, Pick, SavePoint,
    Status, Text, Usage, Worked,
};
use crate::program::{Id, is_default};

/// One go at a step: a worker, then the checks.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Attempt {
    pub start: AttemptStart,
    /// The sequence of its `attempt.started`.
    pub sequence: u64,
    pub started_at: Timestamp,
    /// The item or area that its step had at the time.
    pub item: Option<Value>,
    pub before: Option<SavePoint>,
    /// The worktree that it works in, under isolation.
    pub tree: Option<PathBuf>,
    /// The shared workspace when it began, to which a rewind goes back.
    pub origin: Option<SavePoint>,
    /// Another attempt ran beside it, so not every change is its own.
    pub overlapped: bool,
    /// The worker has been silent since before this time.
    pub stalled: Option<Timestamp>,
    /// Someone asked for it to be stopped, and this is why.
    pub stop: Option<FailureKind>,
    pub receipt: Option<Receipt>,
    pub end: Option<AttemptEnd>,
    pub finished_at: Option<Timestamp>,
}

impl Attempt {
    /// `<step>-<n>`.
    pub fn id(&self) -> String {
        format!("{}-{}", self.start.action_id, self.start.attempt)
    }

    pub fn status(&self) -> Status {
        use FailureKind::*;
        match (&self.end, self.failure().map(|failure| failure.kind)) {
            (None, _) => Status::Running,
            (_, None) => Status::Succeeded,
            (_, Some(Cancelled | Paused | Restarted | Superseded)) => Status::Cancelled,
            (_, Some(Interrupted)) if !self.worked().is_some_and(|worked| worked.timed_out) => {
                Status::Interrupted
            }
            _ => Status::Failed,
        }
    }

    /// It has saved the shared workspace, and has yet to say what changed there.
    pub(super) fn will_measure_shared_tree(&self) -> bool {
        let is_measured = self.receipt.as_ref().is_some_and(|receipt| receipt.after.is_some());
        self.before.is_some() && self.tree.is_none() && !is_measured
    }

    pub fn worked(&self) -> Option<&Worked> {
        Some(&self.receipt.as_ref()?.worked)
    }

    pub fn changes(&self) -> Option<&Changes> {
        Some(&self.receipt.as_ref()?.changes)
    }

    pub fn usage(&self) -> Option<&Usage> {
        self.worked()?.usage.as_ref()
    }

    pub fn judgement(&self) -> Option<&Judgement> {
        Some(&self.end.as_ref()?.judgement)
    }

    pub fn failure(&self) -> Option<&Failure> {
        self.judgement()?.failure.as_ref()
    }

    pub fn retry(&self) -> Option<Retry> {
        self.end.as_ref()?.retry
    }

    pub fn pool(&self) -> Option<&Text> {
        Some(&self.start.pick.as_ref()?.pool)
    }

    pub fn provider(&self) -> Option<&Text> {
        Some(&self.start.pick.as_ref()?.provider)
    }

    /// The model that the stream named, or else the one asked for.
    pub fn model(&self) -> Option<&Text> {
        let reported = self.worked().and_then(|worked| worked.model.as_ref());
        reported.or(self.start.pick.as_ref()?.model.as_ref())
    }

    /// Its answer, if that passed its schema.
    pub fn answer(&self) -> Option<&Value> {
        self.judgement()?.answer.as_ref().filter(|answer| answer.errors.is_empty())?.value.as_ref()
    }

    pub fn evidence(&self) -> &[EvidenceResult] {
        self.judgement().and_then(|judged| judged.evidence_results.as_deref()).unwrap_or_default()
    }

    /// Its evidence passed, and so did its shell line if it was one.
    ///
    /// An attempt can succeed without this, when its checks decide a loop or a requirement.
    pub fn checks_passed(&self) -> bool {
        let is_shell = self.start.pick.is_none() && self.start.rechecks.is_none();
        let exited_well = !is_shell || self.worked().is_some_and(|w| w.exit_code == Some(0));
        let passed = |result: &EvidenceResult| result.status == EvidenceStatus::Passed;
        self.status() == Status::Succeeded && exited_well && self.evidence().iter().all(passed)
    }
}

#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct AttemptStart {
    pub action_id: Id,
    /// Counts from 1 over the step's whole life.
    pub attempt: u32,
    /// `None` when no agent runs: a shell step, or a recheck.
    pub pick: Option<Pick>,
    /// The earlier attempt whose work this one only checks again.
    pub rechecks: Option<u32>,
    pub time_box: Option<TimeBox>,
}

/// A writer's own worktree.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Isolated {
    pub tree: PathBuf,
    /// The shared workspace when the attempt began.
    pub origin: SavePoint,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct TimeBox {
    pub minutes: u32,
    pub wrap_up_minutes: u32,
    pub source: TimeBoxSource,
    /// How many earlier successes it was computed from.
    pub n: usize,
    pub median_minutes: Option<f64>,
    pub start_clock: Text,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum TimeBoxSource {
    /// This pool on this kind of step.
    Pair,
    Kind,
    Fallback,
    Program,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Receipt {
    pub action_id: Id,
    #[serde(flatten)]
    pub worked: Worked,
    pub task_bytes: Option<u64>,
    /// The workspace as the worker left it. This and `changes` arrive with `attempt.measured`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub after: Option<SavePoint>,
    #[serde(skip_serializing_if = "is_default")]
    pub changes: Changes,
}

#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct AttemptEnd {
    pub action_id: Id,
    pub attempt: u32,
    #[serde(flatten)]
    pub judgement: Judgement,
    pub will_retry: bool,
    /// How the step goes on. Present exactly when `will_retry`.
    pub retry: Option<Retry>,
    /// A worktree whose work was not merged, kept for inspection.
    pub kept_tree: Option<PathBuf>,
    /// The commit that it left on the run's branch.
    pub commit: Option<Text>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Retry {
    /// It uses up one of the step's automatic retries.
    pub spent: bool,
    pub same_pool: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub not_before: Option<Timestamp>,
    /// It waits only for a pool, so one that is free sooner ends the wait.
    #[serde(skip_serializing_if = "is_default")]
    pub until_pool: bool,
}
