//! A run that plans for itself. Its checks, its scout and each planner turn are ordinary steps,
//! which the kernel adds whenever everything else has come to rest.

use std::ops::ControlFlow::{self, Break, Continue};

use crate::program::{Effort, Program, Step};
use crate::run::{
    CHECK_PREFIX, DecisionKind, Event, Failure, FailureKind, Node, Planning, Revision, Role, Run,
    Status,
};

/// What a planned run does next: it goes on with an event, is done, or stops short for a reason.
pub fn at_rest(run: &Run, planning: &Planning) -> ControlFlow<Result<(), String>, Event> {
    if let Some(stop) = stopped(run) {
        return Break(Err(stop));
    }
    if let Some(checks) = check_pass(run) {
        return Continue(checks);
    }
    let turns = run.steps_in(Role::Planner).count();
    let scouts = run.steps_in(Role::Scout);
    let was_cut_off = |node: &Node| node.failure.as_ref().is_some_and(is_outage);
    if planning.scout && turns == 0 && scouts.clone().all(|(node, _)| was_cut_off(node)) {
        return Continue(own_step(
            Role::Scout,
            scouts.count() + 1,
            "Survey the project",
            Effort::Low,
        ));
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
        None => Continue(own_step(Role::Planner, turns + 1, "Workflow Planner", Effort::High)),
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
        // A route that no pool passes is a flaw in the plan.
        let is_plans_fault = step.end.as_ref().is_some_and(|end| end.no_pool);
        let who = match step.role {
            Role::Planner => "the workflow planner".to_owned(),
            Role::Scout if is_outage(failure) => "the preflight scout".to_owned(),
            Role::Work if is_outage(failure) && !is_plans_fault => node.id.to_string(),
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

pub fn planned_steps(run: &Run) -> usize {
    run.decisions
        .iter()
        .filter_map(|it| it.decision.part.as_ref())
        .map(|part| part.steps.len())
        .sum()
}

pub fn out_of_rounds(run: &Run) -> Option<String> {
    let plans = run.decisions.iter().filter(|it| it.decision.part.is_some()).count();
    let max = run.settings().caps.max_expansion_rounds.filter(|&max| plans > max)?;
    Some(format!("--max-expansion-rounds {max} is used up"))
}

fn out_of_steps(run: &Run) -> Option<String> {
    let max = run.settings().caps.max_actions.filter(|&max| planned_steps(run) >= max)?;
    Some(format!("--max-actions {max} is used up"))
}

/// Runs the user's `--check` commands, when the tree may differ from the one that they last saw.
pub fn check_pass(run: &Run) -> Option<Event> {
    let checks = &run.settings().checks;
    let entries = run.ledger.iter().filter(|entry| entry.requirement.id.starts_with(CHECK_PREFIX));
    let affected = entries.map(|entry| entry.affected_at).max()?;
    let worked =
        run.steps_in(Role::Work).filter_map(|(_, step)| step.attempts.last()).map(|it| it.sequence);
    // The user may have edited while the run was stopped. A planner's turn would notice that.
    let woken = if run.settings().planning.is_none() { run.woken_at } else { 0 };
    let changed = worked.fold(affected.max(woken), u64::max);

    let earlier = run.steps_in(Role::Check);
    let last_pass =
        earlier.clone().rev().take(checks.len()).filter_map(|(_, step)| step.attempts.last());
    let is_current =
        last_pass.map(|attempt| attempt.sequence).min().is_some_and(|began| began > changed);
    // A file that never stops changing must not keep the checks going for ever.
    let since_other =
        run.steps().filter(|(_, step)| step.role != Role::Check).map(|(it, _)| it.since_sequence);
    let since_other = since_other.fold(run.woken_at, u64::max);
    let in_a_row = earlier.clone().filter(|(node, _)| node.since_sequence > since_other).count();
    if is_current || in_a_row >= 2 * checks.len() {
        return None;
    }
    let pass = earlier.count() / checks.len() + usize::from(run.settings().planning.is_none());
    let step = |(k, line): (usize, &String)| Step {
        id: format!("{CHECK_PREFIX}{k}.{pass}").into(),
        run: Some(line.clone()),
        label: Some(line.clone()),
        phase: Some(if pass == 0 { "Baseline".into() } else { format!("Checks {pass}") }),
        evidence_for: vec![format!("{CHECK_PREFIX}{k}").into()],
        ..Step::default()
    };
    Some(added(Role::Check, (1..).zip(checks).map(step).collect()))
}

/// Its task is written when it starts, from the run as it stands then.
fn own_step(role: Role, number: usize, label: &str, effort: Effort) -> Event {
    let step = Step {
        id: format!("{role}.{number}").into(),
        prompt: Some(label.into()),
        label: Some(label.into()),
        effort: Some(effort),
        time_box: Some(0),
        answer: super::answer_schema(&Step::default(), role),
        ..Step::default()
    };
    added(role, vec![step])
}

fn added(role: Role, steps: Vec<Step>) -> Event {
    let part = Program { steps, ..Program::default() };
    Event::ProgramRevised(Box::new(Revision { part, role, ..Revision::default() }))
}
