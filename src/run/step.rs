//! The state of one step, over all its attempts.

use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use strum::Display;

use super::{Attempt, FailureKind, Rollup, StepEnd, Text};
use crate::program::{Id, Step};

/// Whose step it is. All but `Work` are added by the kernel.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Role {
    #[default]
    Work,
    /// One turn of the Workflow Planner. It is never shown as a worker.
    Planner,
    Scout,
    /// One of the user's `--check` commands.
    Check,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct StepRun {
    pub def: Arc<Step>,
    pub role: Role,
    /// For a child: its item or area.
    pub item: Option<Value>,
    /// For a step with `areas` or `forEach`: its children exist.
    pub expanded: bool,
    /// Every attempt, over all reruns and loop rounds.
    pub attempts: Vec<Attempt>,
    /// Where in `attempts` the present try begins. A rerun or a new round starts another.
    pub first_current: usize,
    /// Where the attempts begin whose work no rewind has taken back.
    pub first_standing: usize,
    /// How the present try ended.
    pub end: Option<StepEnd>,
    pub acceptance: Option<Acceptance>,
    /// It sleeps until then, for this reason.
    pub asleep: Option<(Timestamp, Text)>,
    /// A pool that is free sooner ends its sleep.
    pub wakes_early: bool,
    /// The next attempt only checks the work again.
    pub recheck: bool,
    /// The present try has started an attempt, or stands on the work of an earlier try.
    pub(super) has_worked: bool,
    /// Pools that the caller told it to avoid.
    pub avoid: Vec<String>,
    /// The pool that the caller restarted it on.
    pub pin: Option<String>,
}

/// The caller's choice to go on despite a step. It is never proof.
#[derive(Clone, Debug, PartialEq)]
pub struct Acceptance {
    pub reason: Text,
    pub at: Timestamp,
    pub failure_kind: Option<FailureKind>,
    pub requirements: Vec<Id>,
}

impl StepRun {
    pub(super) fn new(def: Arc<Step>, role: Role) -> Self {
        Self { def, role, ..Self::default() }
    }

    /// It stands for its children, and has no attempts of its own.
    pub fn is_group(&self) -> bool {
        self.item.is_none() && (self.def.for_each.is_some() || !self.def.areas.is_empty())
    }

    /// The attempts of the present try.
    pub fn current(&self) -> &[Attempt] {
        &self.attempts[self.first_current..]
    }

    pub fn latest(&self) -> Option<&Attempt> {
        self.current().last()
    }

    /// The latest attempt that did work of its own, which a recheck doesn't.
    pub fn last_worked(&self) -> Option<&Attempt> {
        self.attempts.iter().rfind(|attempt| attempt.start.rechecks.is_none())
    }

    /// It failed because no pool passes its route, so trying again would fail the same way.
    pub fn has_no_pool(&self) -> bool {
        self.end.as_ref().is_some_and(|end| end.no_pool)
    }

    /// The attempt that is under way.
    pub fn live(&self) -> Option<&Attempt> {
        self.attempts.last().filter(|attempt| attempt.end.is_none())
    }

    pub fn retries_spent(&self) -> u32 {
        self.current().iter().filter_map(Attempt::retry).map(|retry| u32::from(retry.spent)).sum()
    }

    /// The sum over all its attempts.
    pub fn usage(&self) -> Rollup {
        let mut rollup = Rollup::default();
        for worked in self.attempts.iter().filter_map(Attempt::worked) {
            if let Some(usage) = &worked.usage {
                rollup.add(usage, worked.wall_sec);
            }
        }
        rollup
    }

    /// The worktree that holds the unmerged work of its last ended attempt.
    pub fn kept_tree(&self) -> Option<&std::path::Path> {
        let ended =
            self.attempts[self.first_standing..].iter().rev().find_map(|it| it.end.as_ref());
        ended?.kept_tree.as_deref()
    }

    pub fn skipped(&self) -> Option<&Text> {
        self.end.as_ref()?.skipped.as_ref()
    }

    /// It may have acted outside the workspace, so only a named rerun repeats it.
    pub fn has_acted_outward(&self) -> bool {
        self.def.is_outward() && self.has_worked
    }

    /// Its next attempt only checks the work of an earlier one.
    pub(super) fn await_recheck(&mut self) {
        (self.recheck, self.has_worked) = (true, true);
    }

    /// Starts another try.
    pub(super) fn rearm(&mut self) {
        self.first_current = self.attempts.len();
        self.expanded = false;
        self.end = None;
        self.acceptance = None;
        self.asleep = None;
        self.recheck = false;
        self.has_worked = false;
        self.pin = None;
    }
}
