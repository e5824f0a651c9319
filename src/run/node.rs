//! The state of each step, gate and loop.

use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use strum::{Display, IntoStaticStr};

use super::{Attempt, Failure, StepRun, Text};
use crate::program::{Gate, Id, Loop};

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
    /// Shared, so that copying a run for a reader costs little.
    Step(Arc<StepRun>),
    Gate(Box<Gate>),
    Loop(Box<LoopRun>),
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
            Body::Step(step) => Some(Arc::make_mut(step)),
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
                self.failure.as_ref().is_some_and(|it| it.kind.is_retryable())
                    && !step.has_no_pool()
            }
            _ => false,
        };
        // Expanding an outward step again would repeat its children.
        let repeats_children = step.def.is_outward() && !step.expanded && !self.members.is_empty();
        retryable && !step.has_acted_outward() && !repeats_children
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
    pub(super) fn new(def: Loop) -> Self {
        Self { def, round_starts: Vec::new(), granted: 0, release: None }
    }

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
