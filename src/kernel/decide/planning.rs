//! A run that plans for itself. Its scout and each planner turn are ordinary steps, which the
//! kernel adds whenever everything else has come to rest.

use std::ops::ControlFlow::{self, Break, Continue};

use super::checks;
use crate::program::{Effort, Step};
use crate::run::{
    DecisionKind, Event, Failure, FailureKind, Node, Planning, Revision, Role, Run, Status,
};

/// What a planned run does next: it goes on with an event, is done, or stops short for a reason.
pub fn at_rest(run: &Run, planning: &Planning) -> ControlFlow<Result<(), String>, Event> {
    if let Some(stop) = stopped(run) {
        return Break(Err(stop));
    }
    if let Some(event) = checks::next_pass(run).or_else(|| checks::second_look(run)) {
        return Continue(event);
    }
    let was_cut_off = |node: &Node| node.failure.as_ref().is_some_and(is_outage);
    let is_unsurveyed = run.steps_in(Role::Scout).all(|(node, _)| was_cut_off(node));
    if planning.scout && is_unsurveyed && run.steps_in(Role::Planner).next().is_none() {
        return Continue(own_step(run, Role::Scout, "Survey the project", Effort::Low));
    }
    let has_gaps = run.gaps().next().is_some() || !has_work(run);
    let has_news = run.unread_steering().next().is_some();
    let last = run.decisions.last().filter(|decided| decided.sequence > run.reopened_at);
    match last.map(|decided| &decided.decision) {
        Some(decision) if decision.kind == DecisionKind::Exhausted && !has_news => {
            let reason = decision.reason.as_deref().unwrap_or_default();
            return Break(Err(format!("the workflow planner sees no way on: {reason}")));
        }
        Some(decision) if decision.kind == DecisionKind::Complete && !has_gaps && !has_news => {
            return Break(Ok(()));
        }
        _ => {}
    }
    match out_of_rounds(run).or_else(|| out_of_steps(run)).filter(|_| has_gaps) {
        Some(budget) => Break(Err(budget)),
        None => Continue(own_step(run, Role::Planner, "Workflow Planner", Effort::High)),
    }
}

/// No pool would serve, which another plan can't mend.
fn is_outage(failure: &Failure) -> bool {
    use FailureKind::*;
    matches!(failure.kind, Quota | Throttle | Auth | Unavailable | Depth)
}

/// Why the run can't go on planning, if that is news since the caller last stepped in.
fn stopped(run: &Run) -> Option<String> {
    let fresh = run
        .steps()
        .filter(|(node, _)| node.status == Status::Failed && node.since_sequence > run.reopened_at);
    fresh.rev().find_map(|(node, step)| {
        let failure = node.failure.as_ref()?;

        let who = match step.role {
            Role::Planner => "the workflow planner".to_owned(),
            Role::Scout if is_outage(failure) => "the preflight scout".to_owned(),
            // A route that no pool passes is a flaw in the plan.
            Role::Work if is_outage(failure) && !step.has_no_pool() => node.id.to_string(),
            _ => return None,
        };
        let how = match failure.kind {
            FailureKind::Quota | FailureKind::Throttle => "stopped on a usage limit",
            FailureKind::Unavailable => "stopped: no pool free",
            _ => return Some(format!("{who} failed: {}", failure.message)),
        };
        let back = failure.retry_after.map(|time| format!(" · back at {time}")).unwrap_or_default();
        let call = "your call: resume the run when a pool is free, or take the work over";
        Some(format!("{who} {how}: {}{back} · {call}", failure.message))
    })
}

pub fn has_work(run: &Run) -> bool {
    let mut work = run.steps_in(Role::Work).filter(|(_, step)| step.def.evidence_for.is_empty());
    work.any(|(node, step)| node.status == Status::Succeeded && !step.attempts.is_empty())
}

pub fn out_of_rounds(run: &Run) -> Option<String> {
    let plans = run.plans().count();
    let max = run.settings().caps.max_expansion_rounds.filter(|&max| plans > max)?;
    Some(format!("--max-expansion-rounds {max} is used up"))
}

fn out_of_steps(run: &Run) -> Option<String> {
    let max = run.settings().caps.max_actions.filter(|&max| run.planned_steps() >= max)?;
    Some(format!("--max-actions {max} is used up"))
}

/// Its task is written when it starts, from the run as it stands then.
fn own_step(run: &Run, role: Role, label: &str, effort: Effort) -> Event {
    let step = Step {
        id: format!("{role}.{}", run.steps_in(role).count() + 1).into(),
        prompt: Some(label.into()),
        label: Some(label.into()),
        effort: Some(effort),
        time_box: Some(0),
        answer: super::answer_schema(&Step::default(), role),
        ..Step::default()
    };
    Revision::adding(role, vec![step]).into()
}
