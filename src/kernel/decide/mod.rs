//! What happens next. Pure: a run and the world go in, and one event comes out.
//!
//! Each event follows from the run alone, never from an earlier call, so a kernel can die between
//! any two of them and its successor goes on in the same way.

mod budget;
mod checks;
mod demand;
mod dry;
mod finish;
mod launch;
pub mod lineage;
mod loops;
mod nodes;
mod planning;
mod proposal;
mod retry;
mod review;

use jiff::Timestamp;
use jiff::tz::TimeZone;

pub use demand::demand;
pub use retry::end_attempt;

use crate::program::{Condition, Id, Step};
use crate::route::{Demand, NoPool};
use crate::run::{Event, Node, Pick, Role, Run, RunStatus};
use crate::store::Durations;

/// Picks among the pools, as all runs in the home have left them.
pub type Router<'a> = dyn Fn(&Id, &Demand) -> Result<Pick, NoPool> + 'a;

/// What a decision may know besides the run.
pub struct World<'a> {
    pub now: Timestamp,
    pub zone: &'a TimeZone,
    pub pick: &'a Router<'a>,
    pub durations: &'a Durations,
}

/// `None` when the run waits for a worker, a pool or a time, or has stopped.
pub fn next(run: &Run, world: &World) -> Option<Event> {
    if run.status != RunStatus::Running && !run.cancelling {
        return None;
    }
    let is_idle = run.active().next().is_none();
    if let Some(index) =
        run.due().filter(|&index| !run.cancelling || nodes::has_outcome(run, index))
    {
        return Some(nodes::settle(run, index));
    }
    if run.cancelling {
        return is_idle.then(|| finish::cancelled(run));
    }
    if run.pausing {
        return is_idle.then_some(Event::RunPaused {});
    }
    match launch::next(run, world) {
        launch::Next::Event(event) => Some(event),
        launch::Next::Later => None,
        launch::Next::Nothing => is_idle.then(|| finish::at_rest(run, world.now)),
    }
}

/// The schema that an attempt's answer must pass: the kernel's own, or else the step's.
pub fn answer_schema(step: &Step, role: Role) -> Option<serde_json::Value> {
    match role {
        Role::Planner => Some(proposal::schema()),
        _ if step.run.is_none() && !step.evidence_for.is_empty() => Some(review::schema(step)),
        _ => step.answer.clone(),
    }
}

/// A failed check on this step is an answer, which a loop reads, and no failure.
pub fn checks_decide_loop(run: &Run, node: &Node) -> bool {
    let until = run.loop_of(node).map(|(_, looping)| &looping.def.until);
    matches!(until, Some(Condition::Evidence { step, .. }) if *step == run.declared(node).id)
}
