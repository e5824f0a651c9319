//! The state of each step, gate and loop.

use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use strum::{Display, IntoStaticStr};

use super::{Attempt, Failure, FailureKind, Rollup, StepEnd, Text};
use crate::program::{Gate, Id, Loop, Step};

/// A node's place in [`Run::nodes`](super::Run::nodes), which is its order of declaration.
pub type Index = usize;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[derive(Serialize, Deserialize, Display, IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Status {
    #[default]
    Pending,
    Running,
    /// A step sleeps until a pool is back; a gate or a loop waits for the caller.
    Waiting,
    /// Its kernel stopped under it. The next kernel runs it again.
    Interrupted,
    Succeeded,
    Removed,
    Failed,
    Blocked,
    Cancelled,
    AbortedForRewind,
}

impl Status {
    /// Its outcome is still to come.
    pub fn is_open(self) -> bool {
        matches!(self, Self::Pending | Self::Running | Self::Waiting | Self::Interrupted)
    }

    /// It ended in a way that holds its dependents back.
    pub fn is_broken(self) -> bool {
        matches!(self, Self::Failed | Self::Blocked | Self::Cancelled | Self::AbortedForRewind)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Node {
    pub id: Id,
    pub status: Status,
    /// When the status last changed.
    pub since: Timestamp,
    pub since_sequence: u64,
    /// Why it failed or is blocked.
    pub failure: Option<Failure>,
    pub body: Body,
    /// What it waits for. A loop waits for its members' outside dependencies, in their place.
    pub needs: Vec<Index>,
    pub dependents: Vec<Index>,
    /// The loop that it is a member of, or the step that it was expanded from.
    pub container: Option<Index>,
    pub members: Vec<Index>,
    /// Steps in the longest chain that starts here.
    pub chain: u32,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Body {
    Step(Box<StepRun>),
    Gate(Gate),
    Loop(LoopRun),
}

impl Node {
    pub fn step(&self) -> Option<&StepRun> {
        match &self.body {
            Body::Step(step) => Some(step),
            _ => None,
        }
    }

    pub fn looping(&self) -> Option<&LoopRun> {
        match &self.body {
            Body::Loop(looping) => Some(looping),
            _ => None,
        }
    }

    pub(super) fn step_mut(&mut self) -> Option<&mut StepRun> {
        match &mut self.body {
            Body::Step(step) => Some(step),
            _ => None,
        }
    }

    /// `step`, `gate` or `loop`.
    pub fn kind(&self) -> &'static str {
        match self.body {
            Body::Step(_) => "step",
            Body::Gate(_) => "gate",
            Body::Loop(_) => "loop",
        }
    }

    /// The word for `status` on this node: gates and loops pass, where steps succeed.
    pub fn word_for(&self, status: Status) -> String {
        match (status, self.step()) {
            (Status::Succeeded, None) => "passed".into(),
            _ => status.to_string(),
        }
    }

    /// Its members are under way, or were.
    pub(super) fn has_begun(&self) -> bool {
        match &self.body {
            Body::Step(step) => step.expanded,
            Body::Gate(_) => false,
            Body::Loop(looping) => looping.round() > 0,
        }
    }

    /// A plain `workflow resume` runs it again.
    pub fn is_retryable(&self) -> bool {
        let Some(step) = self.step() else { return self.status == Status::Cancelled };
        let retryable = match self.status {
            Status::Cancelled | Status::AbortedForRewind => true,
            Status::Failed => {
                let no_pool = step.end.as_ref().is_some_and(|end| end.no_pool);
                self.failure.as_ref().is_some_and(|failure| failure.kind.is_retryable()) && !no_pool
            }
            _ => false,
        };
        // Expanding an outward step again would repeat its children.
        let repeats_children = step.def.is_outward() && !step.expanded && !self.members.is_empty();
        retryable && !step.has_acted_outward() && !repeats_children
    }
}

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

#[derive(Clone, Debug, PartialEq)]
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
        Self {
            def,
            role,
            item: None,
            expanded: false,
            attempts: Vec::new(),
            first_current: 0,
            first_standing: 0,
            end: None,
            acceptance: None,
            asleep: None,
            wakes_early: false,
            recheck: false,
            avoid: Vec::new(),
            pin: None,
        }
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
        self.def.is_outward() && !self.current().is_empty()
    }

    /// Starts another try.
    pub(super) fn rearm(&mut self) {
        self.first_current = self.attempts.len();
        self.expanded = false;
        self.end = None;
        self.acceptance = None;
        self.asleep = None;
        self.recheck = false;
        self.pin = None;
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct LoopRun {
    pub def: Loop,
    /// The sequence at which each round began.
    pub round_starts: Vec<u64>,
    /// Rounds that the caller added to `maxRounds`.
    pub granted: u32,
    pub release: Option<Release>,
}

/// How a loop let its dependents go.
#[derive(Clone, Debug, PartialEq)]
pub enum Release {
    Passed(Text),
    /// Its condition never held.
    Unmet {
        by_caller: bool,
    },
}

impl LoopRun {
    /// 0 before the first.
    pub fn round(&self) -> u32 {
        self.round_starts.len() as u32
    }

    pub fn max_rounds(&self) -> u32 {
        self.def.max_rounds + self.granted
    }

    /// The round in which `attempt` started; 0 for one from before a rewind.
    pub fn round_of(&self, attempt: &Attempt) -> u32 {
        self.round_starts.partition_point(|&start| start < attempt.sequence) as u32
    }
}

/// One change of a node's status, for the audit trail.
#[derive(Clone, Debug, PartialEq)]
pub struct Transition {
    pub node: Index,
    pub from: Status,
    pub to: Status,
    pub at: Timestamp,
    pub sequence: u64,
    /// An operator's reason stands behind the name of the verb: `redrive: fixed the fixture`.
    pub reason: Option<Text>,
}
