//! One run in a list.

use std::path::Path;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::{Commands, Need, Observed, Origin, Spent, Standing, progress};
use crate::program::Id;
use crate::run::{Attempt, Node, Role, Rollup, Status, Text};
use crate::store::short_id;

/// A run that ended short of its goal stays in the needs-you queue this long.
pub const HANDBACK_WINDOW: SignedDuration = SignedDuration::from_hours(24);
const MAX_GOAL_CHARS: usize = 2000;

/// It holds no clock reading and no command line, so the index can keep it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Row {
    pub run_id: Id,
    pub short_id: Id,
    pub run_dir: String,
    pub goal: Text,
    pub cwd: Text,
    pub status: Standing,
    pub reason: Option<Text>,
    pub ongoing: bool,
    pub legacy: bool,
    pub origin: Origin,
    /// `None` when the run has no requirements.
    pub verified: Option<bool>,
    pub started_at: Timestamp,
    /// When it finished, or last did anything.
    pub updated_at: Timestamp,
    pub finished_at: Option<Timestamp>,
    pub steps_ok: usize,
    pub steps_total: usize,
    pub current_phase: Option<Text>,
    pub active_agents: Vec<ActiveAgent>,
    pub needs_you: Vec<Need>,
    pub usage: Rollup,
    /// Shown only as sums: see [`Spend`](super::Spend).
    #[serde(skip)]
    pub spent: Vec<Spent>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub kernel_stderr_tail: Vec<Text>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ActiveAgent {
    pub action_id: Id,
    pub pool: Option<Text>,
    pub model: Option<Text>,
    pub started_at: Timestamp,
}

impl Row {
    pub fn new(seen: &Observed) -> Self {
        let (run, status) = (seen.run(), seen.standing());
        let (steps_ok, steps_total) = progress(run.steps_in(Role::Work).map(|(node, _)| node));
        let workers = run.active().filter(|it| seen.has_kernel() && it.1.role != Role::Planner);
        let phase_with = |wanted: Status| {
            let mut phases = seen.story.phases().iter();
            phases.find(|(_, nodes)| nodes.iter().any(|&it| run.nodes()[it].status == wanted))
        };
        let phase =
            [Status::Running, Status::Waiting, Status::Pending].into_iter().find_map(phase_with);
        let goal = &run.start.goal;
        let recorded = Some(run.start.short_id.clone()).filter(|id| !id.is_empty());
        let short_id = recorded.or_else(|| short_id(&seen.dir.id));
        let agent = |(node, _, attempt): (&Node, _, &Attempt)| ActiveAgent {
            action_id: node.id.clone(),
            pool: attempt.pool().cloned(),
            model: attempt.model().cloned(),
            started_at: attempt.started_at,
        };
        Self {
            run_id: seen.dir.id.clone(),
            short_id: short_id.unwrap_or_else(|| seen.dir.id.clone()),
            run_dir: seen.dir.path.display().to_string(),
            goal: goal[..goal.floor_char_boundary(MAX_GOAL_CHARS)].into(),
            cwd: run.start.cwd.display().to_string().into(),
            status,
            reason: seen.reason(),
            ongoing: status.is_ongoing() && seen.origin != Origin::Legacy,
            legacy: seen.origin == Origin::Legacy,
            origin: seen.origin,
            verified: (!run.ledger.is_empty()).then_some(run.verified),
            started_at: run.started_at,
            updated_at: run.updated_at(),
            finished_at: run.finished_at,
            steps_ok,
            steps_total,
            current_phase: phase.map(|(name, _)| name.clone()),
            active_agents: workers.map(agent).collect(),
            needs_you: Need::all(seen),
            usage: run.usage.clone(),
            spent: Spent::all(run),
            kernel_stderr_tail: seen.kernel_stderr.clone(),
        }
    }

    pub fn with_commands(mut self, commands: &Commands) -> Self {
        self.needs_you.iter_mut().for_each(|need| need.spell_out(commands));
        self
    }

    /// It is ongoing, or a resume would make it so.
    pub fn is_open(&self) -> bool {
        self.ongoing || (self.status == Standing::Interrupted && self.origin == Origin::Native)
    }

    /// When its needs leave the queue. Those of a run that has not ended never do.
    pub fn queued_until(&self) -> Option<Timestamp> {
        self.finished_at?.checked_add(HANDBACK_WINDOW).ok()
    }

    /// What it adds to the needs-you queue.
    pub fn pressing_needs(&self, now: Timestamp) -> &[Need] {
        if self.queued_until().is_none_or(|until| now < until) { &self.needs_you } else { &[] }
    }

    /// The goal on one line.
    pub fn title(&self) -> Text {
        match self.reason.as_ref().filter(|_| self.goal.is_empty()) {
            Some(damage) => Text::line(damage, 300),
            None => Text::first_line(&self.goal, 300),
        }
    }

    pub fn project(&self) -> &str {
        Path::new(&*self.cwd).file_name().and_then(|name| name.to_str()).unwrap_or(&self.cwd)
    }

    /// Its status, and whether the work was accepted.
    pub fn status_words(&self) -> String {
        match (self.status, self.verified) {
            _ if self.legacy => "legacy".into(),
            (Standing::Completed, Some(true)) => "verified".into(),
            (Standing::Completed, Some(false)) => "completed, not verified".into(),
            (status, _) => status.to_string(),
        }
    }

    /// The end of its time so far.
    pub fn until(&self, now: Timestamp) -> Timestamp {
        if self.status.is_live() { now } else { self.finished_at.unwrap_or(self.updated_at) }
    }
}
