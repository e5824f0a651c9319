//! Which step starts next, and on which pool.

use super::{World, budget, dry, nodes, review};
use crate::route::{Demand, NoPool};
use crate::run::{
    Attempt, AttemptStart, Event, Node, OnQuota, Pick, Role, Run, Status, StepEnd, StepRun,
    TimeBox, TimeBoxSource,
};
use crate::store::Durations;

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
        if let Some(why) =
            dry::skip(run, node).filter(|_| step.current().is_empty() && !step.recheck)
        {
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
    let NoPool { failure, candidates, impossible, .. } = no_pool;
    let waits = run.settings().on_quota == OnQuota::Wait;
    match failure.retry_after.filter(|&until| waits && until > world.now) {
        Some(until) => {
            Event::StepWaiting { action_id: node.id.clone(), until, why: failure.message }
        }
        None => nodes::finished(
            node,
            StepEnd {
                status: Status::Failed,
                failure: Some(failure),
                route_candidates: candidates,
                no_pool: impossible,
                ..StepEnd::default()
            },
        ),
    }
}

fn started(node: &Node, step: &StepRun, pick: Option<Pick>, time_box: Option<TimeBox>) -> Event {
    let worked = || step.attempts.iter().rfind(|attempt| attempt.start.rechecks.is_none());
    Event::AttemptStarted(Box::new(AttemptStart {
        action_id: node.id.clone(),
        attempt: step.attempts.len() as u32 + 1,
        rechecks: worked().filter(|_| step.recheck).map(|attempt| attempt.start.attempt),
        pick,
        time_box,
    }))
}

/// What the step's next attempt asks of the router.
pub fn demand(run: &Run, step: &StepRun, durations: &Durations) -> Demand {
    let (def, settings) = (&step.def, run.settings());
    let staffing = match &settings.planning {
        Some(planning) if step.role == Role::Planner => &planning.planner,
        _ => &settings.worker,
    };
    let mut route = def.route.clone();
    route.pools.avoid.extend(step.avoid.iter().cloned());
    let rivals = def.route.independent_of.iter().filter_map(|id| run.node(id));
    let rivals = rivals.flat_map(|node| run.leaves(node)).map(|(_, step)| step);
    let pool_of = |attempt: &Attempt| attempt.pool().map(|pool| pool.to_string());
    let stays = |attempt: &&Attempt| attempt.retry().is_some_and(|retry| retry.same_pool);
    Demand {
        lane: def.lane,
        effort: def.effort(),
        reasoning: def.reasoning,
        run_reasoning: staffing.reasoning,
        model: def.model.clone().or_else(|| staffing.model.clone()),
        route,
        barred_providers: review::providers(rivals),
        disfavoured_providers: review::providers(
            review::writers(run, &def.evidence_for).into_iter(),
        ),
        pin: step.pin.clone().or_else(|| staffing.pool.clone()),
        prefer: step.latest().filter(stays).and_then(pool_of),
        tried: step
            .current()
            .iter()
            .filter(|attempt| !stays(attempt))
            .filter_map(pool_of)
            .collect(),
        expected_minutes: durations.median(None, def, 3).map(|(minutes, _)| minutes),
    }
}

fn time_box(step: &StepRun, pick: &Pick, world: &World) -> Option<TimeBox> {
    const SAMPLES: usize = 5;
    const FALLBACK_MINUTES: u32 = 20;
    let median = |pool, source| Some((world.durations.median(pool, &step.def, SAMPLES)?, source));
    let measured =
        median(Some(&pick.pool), TimeBoxSource::Pair).or_else(|| median(None, TimeBoxSource::Kind));
    let measured = measured.filter(|_| step.def.time_box.is_none());
    let (minutes, source) = match (step.def.time_box, measured) {
        (Some(0), _) => return None,
        (Some(minutes), _) => (minutes, TimeBoxSource::Program),
        (None, Some(((median, _), source))) => {
            (((median * 1.5 / 5.0).round() as u32 * 5).clamp(10, 60), source)
        }
        (None, None) => (FALLBACK_MINUTES, TimeBoxSource::Fallback),
    };
    Some(TimeBox {
        minutes,
        wrap_up_minutes: (minutes * 7).div_ceil(10),
        source,
        n: measured.map_or(0, |((_, samples), _)| samples),
        median_minutes: measured.map(|((median, _), _)| median),
        start_clock: world
            .now
            .to_zoned_datetime(world.zone.clone())
            .strftime("%H:%M")
            .to_string()
            .into(),
    })
}
