//! Which step starts next, and on which pool.

use super::demand::{demand, time_box};
use super::{World, budget, dry, nodes};
use crate::route::NoPool;
use crate::run::{
    AttemptStart, Event, Node, OnQuota, Pick, Role, Run, Status, StepEnd, StepRun, TimeBox,
};

/// How many ready steps are tried before giving up until something ends. It keeps the cost of a
/// decision flat when thousands of steps wait for one territory.
const LOOKAHEAD: usize = 64;

pub enum Next {
    Event(Event),
    /// A step will be able to start, given time.
    Later,
    Nothing,
}

pub fn next(run: &Run, world: &World) -> Next {
    let is_full = run.active().count() >= run.settings().concurrency;
    if is_full || run.active().any(|(_, step, _)| runs_alone(run, step)) {
        return Next::Later;
    }
    if budget::out_of_time(run, world.now).is_some() {
        return Next::Nothing;
    }
    let may_spend = budget::spent(run, world.now).is_none();
    let wakes = |&(until, _): &(_, _)| may_spend && budget::out_of_time(run, until).is_none();
    let mut is_waiting = run.asleep().next().is_some_and(|sleeper| wakes(&sleeper));
    let woken = run.asleep().take_while(|&(until, _)| until <= world.now).map(|(_, index)| index);
    // The user may have lifted a hold or added a pool. Asking for one sleeper finds out for all.
    let wakes_early =
        |&index: &usize| run.nodes()[index].step().is_some_and(|step| step.wakes_early);
    let sleepers = run.asleep().take(LOOKAHEAD).filter(|&(until, _)| until > world.now);
    let hopeful = sleepers.map(|(_, index)| index).find(wakes_early);
    for index in woken.chain(run.ready()).take(LOOKAHEAD).chain(hopeful) {
        let node = &run.nodes()[index];
        let Some(step) = node.step() else { continue };
        let is_unstarted = step.current().is_empty() && !step.recheck;
        if is_unstarted && let Some(why) = dry::skip(run, node) {
            return Next::Event(nodes::skipped(node, why));
        }
        if run.active().any(|(_, other, _)| clashes(run, step, other)) {
            continue;
        }
        if step.def.run.is_some() || step.recheck {
            return Next::Event(started(node, step, None, None));
        }
        match may_spend.then(|| dispatch(run, node, step, world)) {
            Some(Some(event))
                if hopeful == Some(index) && !matches!(event, Event::AttemptStarted(_)) => {}
            Some(Some(event)) => return Next::Event(event),
            Some(None) => is_waiting = true,
            None => {}
        }
    }
    if is_waiting { Next::Later } else { Next::Nothing }
}

/// In a shared workspace, a writer that names no files may touch any.
fn runs_alone(run: &Run, step: &StepRun) -> bool {
    let roams = step.def.lane.writes() && step.def.files.is_empty();
    step.role == Role::Check || roams && !run.settings().isolation
}

fn clashes(run: &Run, step: &StepRun, running: &StepRun) -> bool {
    runs_alone(run, step) || step.def.files.iter().any(|file| running.def.files.contains(file))
}

/// `None` while another step finds out whether the only pool is back.
fn dispatch(run: &Run, node: &Node, step: &StepRun, world: &World) -> Option<Event> {
    if step.role == Role::Planner && run.unread_steering().next().is_some() {
        let ids = run.unread_steering().map(|steering| steering.id.clone()).collect();
        return Some(Event::SteeringDelivered { ids });
    }
    match (world.pick)(&node.id, &demand(run, step, world.durations)) {
        Ok(pick) => {
            let time_box = time_box(step, &pick, world);
            Some(started(node, step, Some(pick), time_box))
        }
        Err(no_pool) if no_pool.probing => None,
        Err(no_pool) => Some(without_pool(run, node, no_pool, world)),
    }
}

fn without_pool(run: &Run, node: &Node, no_pool: NoPool, world: &World) -> Event {
    let NoPool { failure, candidates: route_candidates, impossible: no_pool, .. } = no_pool;
    let waits = run.settings().on_quota == OnQuota::Wait;
    if let Some(until) = failure.retry_after.filter(|&until| waits && until > world.now) {
        return Event::StepWaiting { action_id: node.id.clone(), until, why: failure.message };
    }
    let failed = StepEnd::new(node, Status::Failed, Some(failure));
    StepEnd { route_candidates, no_pool, ..failed }.into()
}

fn started(node: &Node, step: &StepRun, pick: Option<Pick>, time_box: Option<TimeBox>) -> Event {
    Event::AttemptStarted(Box::new(AttemptStart {
        action_id: node.id.clone(),
        attempt: step.attempts.len() as u32 + 1,
        rechecks: step.last_worked().filter(|_| step.recheck).map(|attempt| attempt.start.attempt),
        pick,
        time_box,
    }))
}
