//! One run as a whole. A [`StepView`](super::StepView) is made only for a step that is shown.

use std::sync::Arc;

use jiff::Timestamp;
use serde::Serialize;

use super::{Commands, Mark, Moment, Observed, Outcome, PhaseView, PlannerView, Row, Track};
use crate::program::{Effort, Id};
use crate::run::{
    Activity, Attempt, Entry, Node, RequirementStatus, Role, Run, SavePoint, Settings, Status,
    StepRun, Text, Verdict,
};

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
        let run = seen.run();
        let timeline = seen.story.moments_after(0).iter().filter(|it| it.is_on_timeline());
        let live = run.active().filter(|_| seen.has_kernel());
        Self {
            row: Row::new(seen).with_commands(commands),
            sequence: run.sequence(),
            planner: PlannerView::new(seen),
            phases: PhaseView::all(seen),
            timeline: timeline.cloned().collect(),
            live: live.map(|(node, step, attempt)| Live::new(seen, node, step, attempt)).collect(),
            next: seen.story.nodes().filter_map(|node| Upcoming::of(seen, node)).collect(),
            requirements: run.ledger.iter().map(RequirementView::new).collect(),
            schedule: Track::all(seen),
            history: super::report::breadcrumb(run, commands),
            kernel_pid: run.kernel.as_ref().filter(|_| seen.has_kernel()).map(|kernel| kernel.pid),
            revision: run.revision,
            settings: run.settings().clone(),
            workdir: run.workdir().display().to_string(),
            save_points: save_points(run),
        }
    }
}

fn save_points(run: &Run) -> Option<(SavePoint, SavePoint)> {
    let (_, first) =
        run.attempts().filter_map(|it| Some((it.sequence, it.before.as_ref()?))).min()?;
    let ends = run
        .attempts()
        .filter_map(|it| Some((it.finished_at, it.receipt.as_ref()?.after.as_ref()?)));
    let last = run.last_seen.as_ref().or_else(|| Some(ends.max()?.1))?;
    Some((first.clone(), last.clone()))
}

impl Upcoming {
    fn of(seen: &Observed, node: &Node) -> Option<Self> {
        let is_to_come = match seen.status_of(node) {
            Status::Waiting => true,
            Status::Pending | Status::Interrupted => node.looping().is_none(),
            _ => false,
        };
        (is_to_come && !seen.run().status.is_finished()).then(|| {
            let outcome = Outcome::observed(seen, node);
            let waits_for = outcome.summary().into();
            Self { action_id: node.id.clone(), mark: outcome.mark, waits_for }
        })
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
