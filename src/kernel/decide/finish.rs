//! What a run does when nothing is running and nothing can start.

use std::ops::ControlFlow::{Break, Continue};

use jiff::Timestamp;

use super::{budget, checks, planning};
use crate::run::{
    BUDGET_STOP, Event, Node, Release, Role, Run, RunStatus, Status, StepRun, Text, count,
};

pub fn at_rest(run: &Run, now: Timestamp) -> Event {
    // A step that could start, now or after its sleep, was held back by a cap.
    let could_start = run.ready().map(|_| now).chain(run.asleep().map(|(until, _)| until)).next();
    if let Some(time) = could_start {
        let cap = budget::spent(run, time.max(now)).unwrap_or_default();
        let reason = format!("{BUDGET_STOP}{cap} · {}", progress(run));
        return finished(run, RunStatus::Partial, reason);
    }
    if run.waiting_for().next().is_some() {
        return Event::RunWaiting {};
    }
    let outcome = match &run.settings().planning {
        Some(settings) => planning::at_rest(run, settings),
        None => match shortfall(run) {
            Some(why) => Break(Err(why)),
            None => checks::next_pass(run).map_or_else(|| Break(checks_hold(run)), Continue),
        },
    };
    match outcome {
        Continue(event) => event,
        Break(Ok(())) => finished(run, RunStatus::Completed, success(run)),
        Break(Err(why)) => finished(run, RunStatus::Partial, why),
    }
}

pub fn cancelled(run: &Run) -> Event {
    finished(run, RunStatus::Cancelled, format!("cancelled by the operator · {}", progress(run)))
}

fn finished(run: &Run, status: RunStatus, mut reason: String) -> Event {
    let has_mandatory = run.ledger.iter().any(|entry| entry.requirement.mandatory);
    let verified = status == RunStatus::Completed && has_mandatory && run.gaps().next().is_none();
    for (node, looping) in run.nodes().iter().filter_map(|node| Some((node, node.looping()?))) {
        if let Some(Release::Unmet { by_caller }) = looping.release {
            let how = if by_caller { "continued by the caller" } else { "ended" };
            let rounds = format!("{} of {} rounds", looping.round(), looping.max_rounds());
            reason += &format!(" · loop {} {how} after {rounds} (condition not met)", node.id);
        }
    }
    Event::RunFinished { status, verified, reason: Text::line(&reason, 1000) }
}

/// The steps that do the work: a group's children stand in for it.
fn work(run: &Run) -> impl Iterator<Item = (&Node, &StepRun)> + Clone {
    run.steps_in(Role::Work).filter(|(node, step)| node.status != Status::Removed && !step.expanded)
}

fn progress(run: &Run) -> String {
    let succeeded = work(run).filter(|(node, _)| node.status == Status::Succeeded).count();
    format!("{succeeded} of {} succeeded", count(work(run).count(), "step"))
}

fn shortfall(run: &Run) -> Option<String> {
    let is_kernels = |node: &Node| node.step().is_some_and(|step| step.role != Role::Work);
    let broken = run.nodes().iter().filter(|it| it.status.is_broken() && !is_kernels(it));
    let first =
        broken.min_by_key(|node| (node.status == Status::Blocked, !node.members.is_empty()))?;
    let why = first.failure.as_ref().map(|it| format!(": {}", Text::line(&it.message, 300)));
    Some(format!("{} · {} {}{}", progress(run), first.id, first.status, why.unwrap_or_default()))
}

fn checks_hold(run: &Run) -> Result<(), String> {
    let Some(gap) = run.gaps().find(|gap| gap.is_check()) else { return Ok(()) };
    Err(format!("{}, but {} did not pass: {}", progress(run), gap.requirement.id, gap.why()))
}

fn success(run: &Run) -> String {
    let all_succeeded = work(run).all(|(node, _)| node.status == Status::Succeeded);
    let mut reason = if all_succeeded {
        format!("all {} succeeded", count(work(run).count(), "step"))
    } else {
        progress(run)
    };
    let accepted = run.steps().filter(|(_, step)| step.acceptance.is_some()).count();
    if accepted > 0 {
        reason += &format!(" ({accepted} accepted by choice)");
    }
    let gaps: Vec<_> =
        run.gaps().map(|gap| format!("{} is {}", gap.requirement.id, gap.status())).collect();
    if !gaps.is_empty() {
        reason += &format!(", but not verified: {}", gaps.join(", "));
    } else if run.ledger.iter().any(|entry| entry.requirement.mandatory) {
        reason += ", and every mandatory requirement passed";
    }
    reason
}
