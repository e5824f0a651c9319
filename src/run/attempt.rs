use std::path::PathBuf;

use jiff::Timestamp;
use serde_json::Value;

use super::{
    AttemptEnd, AttemptStart, Changes, EvidenceResult, EvidenceStatus, Failure, FailureKind,
    Judgement, Receipt, Retry, SavePoint, Status, Text, Usage, Worked,
};

/// One go at a step: a worker, then the checks.
#[derive(Clone, Debug, PartialEq)]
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
