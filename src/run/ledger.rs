//! Requirements, and the evidence for them that is still fresh.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use strum::Display;

use super::Text;
use crate::program::{Id, Requirement};

/// The user's `--check` commands are the requirements `check.1`, `check.2` and so on.
pub const CHECK_PREFIX: &str = "check.";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum RequirementStatus {
    #[default]
    Pending,
    Passed,
    Failed,
    /// The reviewer couldn't tell, or reviewers disagree.
    Blocked,
}

/// One step's judgement of one requirement.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Verdict {
    pub requirement: Id,
    pub status: RequirementStatus,
    pub evidence: Vec<Text>,
    pub concerns: Vec<Text>,
    /// `None` when a command gave the verdict.
    pub reviewer: Option<Reviewer>,
    /// No writer shares the reviewer's provider. `None` when either side is unknown.
    pub independent: Option<bool>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Reviewer {
    pub pool: Text,
    pub model: Option<Text>,
    pub provider: Text,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Recorded {
    pub verdict: Verdict,
    pub source: Id,
    /// The sequence of its `evidence.recorded`.
    pub sequence: u64,
    /// The sequence at which the judging began. Work after that makes it stale.
    pub as_of: u64,
    /// How often the workspace had changed by then.
    pub tree: usize,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Accepted {
    pub step: Id,
    pub reason: Text,
    pub at: Timestamp,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    pub requirement: Requirement,
    /// How often work has affected it.
    pub work_revision: u32,
    /// Every verdict, stale ones too, oldest first.
    pub recorded: Vec<Recorded>,
    /// The caller's choice. It doesn't change the status.
    pub accepted: Option<Accepted>,
    /// The sequence of the latest such work.
    pub affected_at: u64,
    /// Likewise, leaving out what changed during a check.
    edited_at: u64,
    affected_by: Text,
}

impl Entry {
    pub(super) fn new(requirement: Requirement) -> Self {
        Self {
            requirement,
            work_revision: 0,
            recorded: Vec::new(),
            accepted: None,
            affected_at: 0,
            edited_at: 0,
            affected_by: Text::default(),
        }
    }

    pub(super) fn affect(&mut self, sequence: u64, why: &str) {
        self.edited_at = self.edited_at.max(sequence);
        self.void_evidence(sequence, why);
    }

    pub(super) fn void_evidence(&mut self, sequence: u64, why: &str) {
        self.work_revision += 1;
        self.affected_by = Text::line(why, 150);
        self.affected_at = self.affected_at.max(sequence);
    }

    /// The verdicts that count: each step's latest fresh one, on the newest workspace judged.
    pub fn current(&self) -> Vec<&Recorded> {
        let fresh = self.recorded.iter().filter(|recorded| recorded.as_of > self.affected_at);
        let newest = fresh.clone().map(|recorded| recorded.tree).max();
        let mut seen = std::collections::HashSet::new();
        let counts = |it: &&Recorded| Some(it.tree) == newest && seen.insert(it.source.clone());
        let mut current: Vec<_> = fresh.rev().filter(counts).collect();
        current.reverse();
        current
    }

    /// The verdicts that would be fresh, had no file changed during a check.
    pub fn since_last_edit(&self) -> impl Iterator<Item = &Recorded> {
        self.recorded.iter().filter(|recorded| recorded.as_of > self.edited_at)
    }

    pub fn status(&self) -> RequirementStatus {
        let statuses = self.current().into_iter().map(|recorded| recorded.verdict.status);
        statuses
            .reduce(|a, b| if a == b { a } else { RequirementStatus::Blocked })
            .unwrap_or_default()
    }

    /// It is one of the user's `--check` commands.
    pub fn is_check(&self) -> bool {
        self.requirement.id.starts_with(CHECK_PREFIX)
    }

    pub fn has_passed(&self) -> bool {
        self.status() == RequirementStatus::Passed
    }

    /// It is mandatory and has not passed.
    pub fn is_gap(&self) -> bool {
        self.requirement.mandatory && !self.has_passed()
    }

    /// One line on why it stands as it does.
    pub fn why(&self) -> Text {
        let current = self.current();
        let unhappy = current.iter().find(|it| it.verdict.status != RequirementStatus::Passed);
        match unhappy.or(current.first()).map(|recorded| &recorded.verdict) {
            Some(Verdict { status, concerns, evidence, .. }) => {
                let concern = concerns.first().filter(|_| *status != RequirementStatus::Passed);
                concern.or(evidence.first()).map(|it| Text::line(it, 200)).unwrap_or_default()
            }
            None if self.recorded.is_empty() => "no step has judged it".into(),
            None => format!("its evidence is older than the work: {}", self.affected_by).into(),
        }
    }
}
