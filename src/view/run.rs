//! Everything that is shown of one run.

use std::sync::Arc;

use jiff::Timestamp;
use serde::Serialize;

use super::{Commands, Mark, Moment, Observed, PhaseView, PlannerView, Row, StepView, Track};
use crate::program::{Effort, Id};
use crate::run::{
    Activity, Attempt, Entry, Node, Record, RequirementStatus, Role, SavePoint, Settings, Status,
    StepRun, Text, Verdict,
};

const EVENTS_SHOWN: usize = 200;

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct RunView {
    #[serde(flatten)]
    pub row: Row,
    /// The latest event that it reflects.
    pub sequence: u64,
    pub planner: PlannerView,
    pub phases: Vec<PhaseView>,
    pub timeline: Vec<Arc<Moment>>,
    pub live: Vec<Live>,
    /// Planned work. None of it is evidence of anything.
    pub next: Vec<Upcoming>,
    /// In the order of the phases.
    pub steps: Vec<StepView>,
    pub requirements: Vec<RequirementView>,
    pub schedule: Vec<Track>,
    /// Points to `workflow history`, when that has something to tell.
    pub history: Option<String>,
    pub kernel_pid: Option<u32>,
    pub revision: u32,
    pub settings: Settings,
    pub workdir: String,
    /// The workspace before the first writer and after the last.
    pub save_points: Option<(SavePoint, SavePoint)>,
    pub events: Vec<Record>,
}

/// A step that is running now.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Live {
    pub action_id: Id,
    pub role: Role,
    pub attempt: u32,
    pub pool: Option<Text>,
    pub model: Option<Text>,
    pub effort: Effort,
    /// The shell line that runs instead of an agent.
    pub run: Option<Text>,
    pub started_at: Timestamp,
    /// `working`, `checking`, `stopping` or `suspected_stalled`.
    pub state: &'static str,
    #[serde(flatten)]
    pub activity: Activity,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Upcoming {
    pub action_id: Id,
    pub mark: Mark,
    pub waits_for: Text,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct RequirementView {
    pub id: Id,
    pub text: Text,
    pub mandatory: bool,
    pub status: RequirementStatus,
    pub mark: Mark,
    pub why: Text,
    /// The verdicts that still count.
    pub verdicts: Vec<Verdict>,
}

impl RunView {
    pub fn new(seen: &Observed, commands: &Commands) -> Self {
        let (run, story) = (seen.run(), &seen.story);
        let nodes = story.phases().iter().flat_map(|(_, nodes)| nodes);
        let steps: Vec<_> = nodes.map(|&index| StepView::new(seen, &run.nodes()[index])).collect();
        let is_to_come = |step: &&StepView| {
            step.status.is_open() && step.status != Status::Running && !run.status.is_finished()
        };
        let next = steps
            .iter()
            .filter(is_to_come)
            .filter(|it| it.kind != "loop" || it.status == Status::Waiting);
        let next = next.map(|step| Upcoming {
            action_id: step.id.clone(),
            mark: step.mark,
            waits_for: step.summary().into(),
        });
        let live = run.active().filter(|_| seen.has_kernel());
        let attempts = || run.steps().flat_map(|(_, step)| &step.attempts);
        let first = attempts().filter(|it| it.before.is_some()).min_by_key(|it| it.sequence);
        let last =
            attempts().filter_map(|it| Some((it.finished_at, it.receipt.as_ref()?.after.clone()?)));
        let last = run.last_seen.clone().or_else(|| last.max().map(|it| it.1));
        let records = story.records();
        Self {
            row: Row::new(seen).with_commands(commands),
            sequence: run.sequence(),
            planner: PlannerView::new(seen),
            phases: PhaseView::all(seen),
            timeline: story
                .moments_after(0)
                .iter()
                .filter(|it| it.is_on_timeline())
                .cloned()
                .collect(),
            live: live.map(|(node, step, attempt)| Live::new(seen, node, step, attempt)).collect(),
            next: next.collect(),
            steps,
            requirements: run.ledger.iter().map(RequirementView::new).collect(),
            schedule: Track::all(seen),
            history: super::report::breadcrumb(run, commands),
            kernel_pid: run.kernel.as_ref().filter(|_| seen.has_kernel()).map(|kernel| kernel.pid),
            revision: run.revision,
            settings: run.settings().clone(),
            workdir: run.workdir().display().to_string(),
            save_points: first.and_then(|it| it.before.clone()).zip(last),
            events: records[records.len().saturating_sub(EVENTS_SHOWN)..].to_vec(),
        }
    }

    /// Each phase, with its steps.
    pub fn steps_by_phase(&self) -> impl Iterator<Item = (&PhaseView, &[StepView])> {
        let mut rest = &self.steps[..];
        self.phases
            .iter()
            .filter_map(move |phase| Some((phase, rest.split_off(..phase.steps.len())?)))
    }

    /// A step, a gate, a loop or one of the planner's turns.
    pub fn step(&self, id: &str) -> Option<&StepView> {
        self.steps.iter().chain(&self.planner.turns).find(|step| &*step.id == id)
    }
}

impl Live {
    fn new(seen: &Observed, node: &Node, step: &StepRun, attempt: &Attempt) -> Self {
        let state = match attempt {
            Attempt { stop: Some(_), .. } => "stopping",
            Attempt { stalled: Some(_), .. } => "suspected_stalled",
            Attempt { receipt: Some(_), .. } => "checking",
            _ if attempt.start.rechecks.is_some() => "checking",
            _ => "working",
        };
        Self {
            action_id: node.id.clone(),
            role: step.role,
            attempt: attempt.start.attempt,
            pool: attempt.pool().cloned(),
            model: attempt.model().cloned(),
            effort: step.def.effort(),
            run: step.def.run.as_deref().map(|line| Text::line(line, 300)),
            started_at: attempt.started_at,
            state,
            activity: seen.activity.get(&node.id).cloned().unwrap_or_default(),
        }
    }
}

impl RequirementView {
    fn new(entry: &Entry) -> Self {
        let status = entry.status();
        Self {
            id: entry.requirement.id.clone(),
            text: entry.requirement.text.as_str().into(),
            mandatory: entry.requirement.mandatory,
            status,
            mark: status.into(),
            why: entry.why(),
            verdicts: entry.current().into_iter().map(|it| it.verdict.clone()).collect(),
        }
    }
}

impl From<RequirementStatus> for Mark {
    fn from(status: RequirementStatus) -> Self {
        match status {
            RequirementStatus::Pending => Self::Pending,
            RequirementStatus::Passed => Self::Done,
            RequirementStatus::Failed => Self::Failed,
            RequirementStatus::Blocked => Self::Blocked,
        }
    }
}
