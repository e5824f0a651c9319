//! What a step asks of the router, and how long its worker is given.

use super::{World, review};
use crate::route::Demand;
use crate::run::{Attempt, Pick, Role, Run, StepRun, TimeBox, TimeBoxSource};
use crate::store::Durations;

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
    let left = step.current().iter().filter(|attempt| !stays(attempt));
    Demand {
        lane: def.lane,
        effort: def.effort(),
        reasoning: def.reasoning,
        run_reasoning: staffing.reasoning,
        model: def.model.clone().or_else(|| staffing.model.clone()),
        route,
        barred_pools: Default::default(),
        barred_providers: review::providers(rivals),
        disfavoured_providers: review::providers(review::writers(run, &def.evidence_for)),
        pin: step.pin.clone().or_else(|| staffing.pool.clone()),
        prefer: step.latest().filter(stays).and_then(pool_of),
        tried: left.filter_map(pool_of).collect(),
        expected_minutes: durations.median(None, def, 3).map(|(minutes, _)| minutes),
    }
}

pub fn time_box(step: &StepRun, pick: &Pick, world: &World) -> Option<TimeBox> {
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
        start_clock: world.zone.to_datetime(world.now).strftime("%H:%M").to_string().into(),
    })
}
