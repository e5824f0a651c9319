//! A run as a reader finds it, and the status that follows from that.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};
use strum::Display;

use super::{Mark, Story};
use crate::program::Id;
use crate::run::{Activity, Node, Role, Run, RunStatus, Status, Text};
use crate::store::RunDir;

/// Who wrote a run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Origin {
    #[default]
    Native,
    /// The Node tool. It can be viewed and cancelled.
    Node,
    /// An older Node tool. It is only a row.
    Legacy,
}

/// Everything that the view-model is built from.
#[derive(Clone, Debug)]
pub struct Observed {
    pub dir: RunDir,
    pub origin: Origin,
    pub story: Story,
    /// The run needs a kernel, and has none.
    pub kernel_died: bool,
    /// The last lines that a dead kernel wrote to stderr.
    pub kernel_stderr: Vec<Text>,
    /// The end of each running step's stream.
    pub activity: HashMap<Id, Activity>,
    /// Why it can't be read to the end.
    pub damage: Option<Text>,
}

impl Observed {
    pub fn new(dir: RunDir) -> Self {
        Self {
            dir,
            origin: Origin::default(),
            story: Story::default(),
            kernel_died: false,
            kernel_stderr: Vec::new(),
            activity: HashMap::new(),
            damage: None,
        }
    }

    pub fn run(&self) -> &Run {
        self.story.run()
    }

    /// The run as it was just after the event `sequence`.
    pub fn at(&self, sequence: u64) -> Self {
        let records = self.story.records().iter().take_while(|it| it.sequence <= sequence.max(1));
        Self {
            origin: self.origin,
            story: records.cloned().collect(),
            ..Self::new(self.dir.clone())
        }
    }

    /// A copy for another thread to draw from: see [`Story::latest`].
    pub fn latest(&self) -> Self {
        Self {
            dir: self.dir.clone(),
            story: self.story.latest(),
            kernel_stderr: self.kernel_stderr.clone(),
            activity: self.activity.clone(),
            damage: self.damage.clone(),
            ..*self
        }
    }

    pub fn standing(&self) -> Standing {
        let run = self.run();
        match run.status {
            _ if self.damage.is_some() => Standing::Damaged,
            RunStatus::Completed => Standing::Completed,
            RunStatus::Partial => Standing::Partial,
            RunStatus::Cancelled => Standing::Cancelled,
            RunStatus::Failed => Standing::Failed,
            RunStatus::Interrupted => Standing::Interrupted,
            _ if self.kernel_died => Standing::Interrupted,
            _ if run.cancelling => Standing::Stopping,
            RunStatus::Waiting => Standing::Waiting,
            RunStatus::Paused => Standing::Paused,
            RunStatus::Queued => Standing::Queued,
            RunStatus::Running if run.pausing => Standing::Pausing,
            RunStatus::Running if run.active().any(|it| it.1.role == Role::Planner) => {
                Standing::Planning
            }
            RunStatus::Running => Standing::Running,
        }
    }

    /// Nothing runs without a kernel, whatever the journal last said.
    pub fn status_of(&self, node: &Node) -> Status {
        match node.status {
            Status::Running if !self.has_kernel() && node.members.is_empty() => Status::Interrupted,
            Status::Running if !self.has_kernel() => Status::Pending,
            status => status,
        }
    }

    pub fn has_kernel(&self) -> bool {
        self.run().status.needs_kernel() && !self.kernel_died && self.damage.is_none()
    }

    /// Why it ended, stopped or can't be read.
    pub fn reason(&self) -> Option<Text> {
        let died = self.kernel_died.then(|| "its kernel is not running".into());
        self.damage.clone().or(died).or_else(|| self.run().reason.clone())
    }
}

/// A run's status as readers show it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Standing {
    #[default]
    Queued,
    Planning,
    Running,
    Pausing,
    Stopping,
    Waiting,
    Paused,
    Interrupted,
    Completed,
    Partial,
    Cancelled,
    Failed,
    Damaged,
}

impl Standing {
    /// A kernel is at work on it.
    pub fn is_live(self) -> bool {
        use Standing::*;
        matches!(self, Queued | Planning | Running | Pausing | Stopping)
    }

    pub fn is_ongoing(self) -> bool {
        self.is_live() || matches!(self, Self::Waiting | Self::Paused)
    }

    pub fn is_finished(self) -> bool {
        matches!(self, Self::Completed | Self::Partial | Self::Cancelled | Self::Failed)
    }

    pub fn mark(self) -> Mark {
        match self {
            Self::Queued | Self::Planning | Self::Running => Mark::Active,
            Self::Pausing | Self::Stopping => Mark::Active,
            Self::Waiting | Self::Paused => Mark::Waiting,
            Self::Completed => Mark::Done,
            Self::Partial => Mark::Partial,
            Self::Cancelled => Mark::Blocked,
            Self::Interrupted | Self::Failed => Mark::Failed,
            Self::Damaged => Mark::Warning,
        }
    }
}

impl From<Status> for Mark {
    fn from(status: Status) -> Self {
        match status {
            Status::Pending => Self::Pending,
            Status::Running => Self::Active,
            Status::Waiting => Self::Waiting,
            Status::Succeeded => Self::Done,
            Status::Failed | Status::Interrupted => Self::Failed,
            Status::Blocked | Status::Cancelled | Status::AbortedForRewind => Self::Blocked,
            Status::Removed => Self::Skipped,
        }
    }
}
