//! The Workflow Planner, summary first.

use serde::Serialize;

use super::units::count;
use super::{Mark, Observed, Standing, StepView, some_names};
use crate::run::{Action, Attempt, DecisionKind, Role, Rollup, Run, Status, Text};

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct PlannerView {
    /// `dispatched` when an agent plans, `caller` when the caller wrote the program.
    pub mode: &'static str,
    pub status: &'static str,
    pub mark: Mark,
    pub turn: usize,
    /// What it is doing.
    pub now: Text,
    /// Its latest decision.
    pub decision: Option<Text>,
    pub why: Option<Text>,
    pub next: Text,
    /// The last three of its latest turn.
    pub actions: Vec<Action>,
    pub steering: Vec<SteeringView>,
    pub usage: Rollup,
    pub turns: Vec<StepView>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct SteeringView {
    pub message: Text,
    pub delivered: bool,
}

impl PlannerView {
    pub fn new(seen: &Observed) -> Self {
        let run = seen.run();
        let turns: Vec<_> =
            run.steps_in(Role::Planner).map(|it| StepView::new(seen, it.0)).collect();
        let is_dispatched = run.settings().planning.is_some() || !turns.is_empty();
        let (status, mark, now) =
            if is_dispatched { doing(seen, turns.last()) } else { given(run) };
        let mut usage = Rollup::default();
        let attempts = run.steps_in(Role::Planner).flat_map(|(_, step)| &step.attempts);
        for worked in attempts.filter_map(Attempt::worked) {
            worked.usage.iter().for_each(|used| usage.add(used, worked.wall_sec));
        }
        let activity = turns.last().and_then(|turn| seen.activity.get(&turn.id));
        let steering = run.steering.iter();
        Self {
            mode: if is_dispatched { "dispatched" } else { "caller" },
            status,
            mark,
            turn: turns.len(),
            now: now.into(),
            decision: run.decisions.last().map(|it| it.decision.summary.clone()),
            why: why(run),
            next: next(seen, is_dispatched).into(),
            actions: activity.map(|it| it.actions.clone()).unwrap_or_default(),
            steering: steering
                .map(|it| SteeringView { message: it.message.clone(), delivered: it.delivered })
                .collect(),
            usage,
            turns,
        }
    }
}

fn given(run: &Run) -> (&'static str, Mark, String) {
    let revised = match run.revision {
        0 => String::new(),
        times => format!(", and changed it {}", count(times as usize, "time")),
    };
    ("plan given", Mark::Done, format!("The caller wrote this program{revised}."))
}

fn doing(seen: &Observed, turn: Option<&StepView>) -> (&'static str, Mark, String) {
    let run = seen.run();
    match turn.map(|turn| (turn.status, turn)) {
        Some((Status::Running, _)) if run.decisions.is_empty() => {
            ("planning", Mark::Active, "Reading the goal and writing the first plan.".into())
        }
        Some((Status::Running, _)) => {
            ("planning", Mark::Active, "Reading the results and deciding what is left.".into())
        }
        Some((Status::Failed | Status::Interrupted, turn)) => {
            ("stopped", Mark::Failed, format!("Its turn ended early: {}.", turn.outcome.summary()))
        }
        _ if seen.standing().is_finished() => ("done", Mark::Done, "The run has ended.".into()),
        _ if run.decisions.is_empty() => {
            ("not started", Mark::Pending, "Its first turn is to come.".into())
        }
        _ if run.pending_approval().is_some() => {
            ("waiting", Mark::Waiting, "Waiting for you to approve its plan.".into())
        }
        _ => ("waiting", Mark::Waiting, "Waiting for the planned steps to finish.".into()),
    }
}

/// The planner's own reason, or else the facts that it was answering.
fn why(run: &Run) -> Option<Text> {
    let latest = run.decisions.last()?;
    let before = run.ledger.iter().filter_map(|entry| {
        let judged = entry.recorded.iter().rfind(|it| it.sequence < latest.sequence)?;
        let concern = judged.verdict.concerns.first()?;
        Some(format!("{} {}: {concern}", entry.requirement.id, judged.verdict.status))
    });
    let facts = match (latest.decision.kind, before.collect::<Vec<_>>().join("\n")) {
        (DecisionKind::Complete, _) => "Every mandatory requirement had passing evidence.".into(),
        (_, facts) if facts.is_empty() => "The goal's requirements had no evidence yet.".into(),
        (_, facts) => facts,
    };
    Some(latest.decision.reason.clone().unwrap_or_else(|| facts.into()))
}

fn next(seen: &Observed, is_dispatched: bool) -> String {
    let run = seen.run();
    let open =
        run.steps().filter(|(node, step)| node.status.is_open() && step.role != Role::Planner);
    let steps = some_names(open.map(|(node, _)| &*node.id));
    let then = if is_dispatched { "the planner looks at the results" } else { "the run ends" };
    match seen.standing() {
        standing if standing.is_finished() => format!("Nothing: the run is {standing}."),
        Standing::Waiting => {
            format!("You decide on {}.", some_names(run.waiting_for().map(|node| &*node.id)))
        }
        Standing::Paused | Standing::Interrupted => "Nothing, until you resume the run.".into(),
        Standing::Planning => "The kernel checks its answer, then runs what it planned.".into(),
        _ if steps.is_empty() => format!("Now {then}."),
        _ => format!("{steps}; then {then}."),
    }
}
