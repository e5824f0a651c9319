//! The journal's vocabulary. Changing what is stored here needs a new
//! [`JOURNAL_VERSION`](super::JOURNAL_VERSION), unless an older reader can skip it.

use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use strum::{Display, IntoStaticStr, VariantNames};

use super::{
    AttemptEnd, AttemptStart, Candidate, Caps, Changes, Decision, Failure, Isolated, Node, Receipt,
    Role, RunStatus, SavePoint, Settings, Status, Text, Verdict,
};
use crate::program::{Id, Program, Step, is_default};

/// Declares [`Event`] with each type's name written once, for serde and strum alike.
macro_rules! events {
    ($($(#[$doc:meta])* $name:literal => $variant:ident $fields:tt,)*) => {
        #[derive(Clone, Debug, PartialEq, Serialize, IntoStaticStr, VariantNames)]
        #[serde(tag = "type", content = "payload", rename_all_fields = "camelCase")]
        pub enum Event {
            $($(#[$doc])* #[serde(rename = $name)] #[strum(serialize = $name)] $variant $fields,)*
        }

        /// Reads an [`Event`] from its type's name and then its payload, with nothing buffered.
        #[derive(Deserialize)]
        #[serde(remote = "Event", rename_all_fields = "camelCase")]
        pub(super) enum NamedEvent {
            $(#[serde(rename = $name)] $variant $fields,)*
        }
    };
}

events! {
    "workflow.started" => RunStarted(Box<Start>),
    /// A kernel took the lease, and found these pools.
    "kernel.attached" => KernelAttached { pid: u32, pools: Vec<Text> },
    "program.revised" => ProgramRevised(Box<Revision>),
    "planner.finished" => PlannerFinished(Box<Decision>),
    /// The user turned the latest plan down. `message` becomes the steering `id`.
    "planner.rejected" => PlanRejected { id: Id, message: Text },

    "attempt.started" => AttemptStarted(Box<AttemptStart>),
    /// The worker ended. With this receipt, a resume only finishes the checks.
    "attempt.worked" => AttemptWorked(Box<Receipt>),
    /// What the worker did to the workspace.
    "attempt.measured" => AttemptMeasured { action_id: Id, after: SavePoint, changes: Box<Changes> },
    "attempt.finished" => AttemptFinished(Box<AttemptEnd>),
    /// The worker has been silent for long. `restart` ends it.
    "attempt.stalled" => AttemptStalled { action_id: Id, restart: bool },
    "attempt.recovered" => AttemptRecovered { action_id: Id },
    /// The workspace as it was before the worker started, and the worktree that isolates it.
    "attempt.saved" => AttemptSaved { action_id: Id, before: SavePoint, isolated: Option<Isolated> },

    /// A step with `areas` or `forEach` became these children.
    "action.expanded" => StepExpanded { action_id: Id, children: Vec<Child> },
    /// No pool is free, so the step sleeps.
    "action.waiting" => StepWaiting { action_id: Id, until: Timestamp, why: Text },
    "action.finished" => StepFinished(Box<StepEnd>),
    "action.reset" => StepsReset(Box<Reset>),
    "step.accepted" => StepAccepted { action_id: Id, reason: Text, requirements: Vec<Id> },
    "step.restarted" => StepRestarted { action_id: Id, pool: Option<String> },
    "evidence.recorded" => EvidenceRecorded { action_id: Id, verdicts: Vec<Verdict> },

    "gate.waiting" => GateWaiting { id: Id },
    "gate.passed" => GatePassed { id: Id, why: Text },
    "gate.blocked" => GateBlocked { id: Id, why: Text },
    "loop.round" => LoopRound { id: Id, round: u32 },
    /// The loop's condition held.
    "loop.passed" => LoopPassed { id: Id, why: Text },
    "loop.out-of-rounds" => LoopOutOfRounds { id: Id },
    /// The caller granted more rounds.
    "loop.continued" => LoopContinued { id: Id, rounds: u32 },
    /// The loop's dependents go ahead, although its condition never held.
    "loop.released" => LoopReleased { id: Id, by_caller: bool },
    "loop.blocked" => LoopBlocked { id: Id, why: Text },

    "steering.received" => SteeringReceived { id: Id, message: Text },
    "steering.delivered" => SteeringDelivered { ids: Vec<Id> },
    "request.rejected" => RequestRejected { why: Text, issues: Vec<Text> },

    "workflow.pause_requested" => PauseRequested { now: bool },
    "workflow.cancellation_requested" => CancelRequested {},
    /// The workspace is about to be restored, and this is the way back.
    "workflow.saved" => WorkspaceSaved { saved: SavePoint },
    /// The workspace went back to `to`, which a rewind had replaced. It now replaced `saved`.
    "workflow.rewind_undone" => RewindUndone { to: SavePoint, reason: Text, saved: SavePoint },
    /// The workspace went back to before `action_id`. `saved` holds what it replaced.
    "workflow.rewound" => Rewound { action_id: Id, aborted: Vec<Id>, reason: Text, saved: SavePoint },
    /// The kernel stops, because only the caller can move the run on.
    "workflow.waiting" => RunWaiting {},
    "workflow.paused" => RunPaused {},
    "workflow.interrupted" => RunInterrupted { why: Text },
    "workflow.finished" => RunFinished { status: RunStatus, verified: bool, reason: Text },

    "unknown" => Unknown {},
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Start {
    pub version: u32,
    pub run_id: Id,
    pub short_id: Id,
    /// As launched. Clean it before showing it.
    pub goal: String,
    /// The directory that the user named.
    pub cwd: PathBuf,
    /// Where the work happens instead, when the run has a branch of its own.
    pub worktree: Option<PathBuf>,
    /// The first of the files that git saw as changed before any step ran.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub uncommitted: Vec<Text>,
    pub settings: Settings,
    /// Empty but for its requirements when the run plans for itself.
    pub program: Program,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Revision {
    /// New definitions. One with a known id amends that node, and runs it again.
    pub part: Program,
    /// Anything but `Work` is a step of the kernel's own.
    #[serde(skip_serializing_if = "is_default")]
    pub role: Role,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub removed: Vec<Id>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub rerun: Vec<Id>,
    /// Amended steps whose work stands, because only their checks changed.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub recheck: Vec<Id>,
    /// The steering that its author had read.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub steering: Vec<Id>,
    pub summary: Option<Text>,
}

impl Revision {
    pub fn adding(role: Role, steps: Vec<Step>) -> Self {
        Self { part: Program { steps, ..Program::default() }, role, ..Self::default() }
    }
}

impl From<Revision> for Event {
    fn from(revision: Revision) -> Self {
        Self::ProgramRevised(Box::new(revision))
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Child {
    pub id: Id,
    /// An item of the array, or the name of an area.
    pub item: Value,
}

#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct StepEnd {
    pub action_id: Id,
    pub status: Status,
    pub failure: Option<Failure>,
    /// Why a dry loop had no use for it this round.
    pub skipped: Option<Text>,
    /// When no pool could take it: each pool's reason.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub route_candidates: Vec<Candidate>,
    /// No pool passes its route, so trying again would fail the same way.
    #[serde(skip_serializing_if = "is_default")]
    pub no_pool: bool,
    pub returned_early: Option<EarlyReturn>,
}

impl StepEnd {
    pub fn new(node: &Node, status: Status, failure: Option<Failure>) -> Self {
        Self { action_id: node.id.clone(), status, failure, ..Self::default() }
    }
}

impl From<StepEnd> for Event {
    fn from(end: StepEnd) -> Self {
        Self::StepFinished(Box::new(end))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct EarlyReturn {
    pub count: usize,
}

/// Queues nodes again, and reopens the run.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Reset {
    pub cause: ResetCause,
    pub ids: Vec<Id>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<Text>,
    /// Pools that these steps avoid from now on.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub avoid: Vec<String>,
    #[serde(skip_serializing_if = "is_default")]
    pub caps: Caps,
}

impl From<Reset> for Event {
    fn from(reset: Reset) -> Self {
        Self::StepsReset(Box::new(reset))
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum ResetCause {
    #[default]
    Resume,
    Rerun,
    Revalidate,
    Redrive,
    /// A power cut lost the step's output.
    LostOutput,
    /// A check changed the files that the review had passed.
    Stale,
}
