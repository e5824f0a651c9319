//! How an attempt ends, and whether its step gets another.

use jiff::{SignedDuration, Timestamp};

use super::{World, demand, proposal};
use crate::route::NoPool;
use crate::run::FailureKind::*;
use crate::run::{
    Attempt, AttemptEnd, Failure, FailureKind, Judgement, OnQuota, Pick, Retry, Role, Run, StepRun,
};

/// The waits after a first and a second rate limit, when the provider names none.
const BACKOFF: [SignedDuration; 2] = [SignedDuration::from_secs(20), SignedDuration::from_secs(60)];
/// A rate limit that names a longer wait is handled as a usage limit.
const LONGEST_BACKOFF: SignedDuration = SignedDuration::from_mins(2);
/// How long a waiting step rests after a limit that names no end.
const BLIND_WAIT: SignedDuration = SignedDuration::from_mins(5);
/// How often a refused sign-in may send a step to another pool for free.
const FREE_REPICKS: usize = 3;

const FREE: Retry = Retry { spent: false, same_pool: false, not_before: None, until_pool: false };

/// The end of the live attempt of the step `id`, given what the checks made of it.
pub fn end_attempt(
    run: &Run,
    id: &str,
    mut judgement: Judgement,
    world: &World,
) -> Option<AttemptEnd> {
    let node = run.node(id)?;
    let step = node.step()?;
    let attempt = step.live()?;
    if step.role == Role::Planner
        && judgement.failure.is_none()
        && let Some(answer) = &mut judgement.answer
        && let Err(problems) = proposal::read(run, &node.id, answer.value.as_ref())
    {
        judgement.failure = Some(proposal::rejection(&problems));
        answer.errors = problems;
    }
    let was_cut = judgement.failure.as_ref().is_some_and(|failure| failure.kind == Cancelled);
    judgement.failure = match attempt.stop {
        Some(why) if was_cut || why == Superseded => Some(stopped(why)),
        None if was_cut => Some(stopped(Interrupted)),
        _ => judgement.failure,
    };
    let case = Case { run, step, attempt, world };
    let retry = judgement.failure.as_ref().and_then(|failure| match failure.kind {
        _ if run.cancelling => None,
        // The caller named this step, which is asking for it to be repeated.
        Restarted | Superseded => Some(FREE),
        _ if step.def.is_outward() => None,
        Stalled if was_cut => Some(FREE),
        _ if was_cut => Some(Retry { same_pool: true, ..FREE }),
        _ => case.after(failure, &judgement),
    });
    Some(AttemptEnd {
        action_id: node.id.clone(),
        attempt: attempt.start.attempt,
        judgement,
        will_retry: retry.is_some(),
        retry,
        ..AttemptEnd::default()
    })
}

fn stopped(why: FailureKind) -> Failure {
    let message = match why {
        Cancelled => "the run was cancelled",
        Paused => "the run was paused",
        Restarted => "the caller restarted it",
        Superseded => "a plan revision replaced it",
        Stalled => "it went silent, and the run is unattended",
        _ => "its kernel stopped",
    };
    Failure::new(why, message)
}

struct Case<'a> {
    run: &'a Run,
    step: &'a StepRun,
    attempt: &'a Attempt,
    world: &'a World<'a>,
}

impl Case<'_> {
    fn after(&self, failure: &Failure, judgement: &Judgement) -> Option<Retry> {
        let spent =
            (self.step.retries_spent() < self.allowance()).then_some(Retry { spent: true, ..FREE });
        match failure.kind {
            _ if self.attempt.start.rechecks.is_some() => None,
            Quota => self.after_limit(failure),
            Throttle => self.back_off(failure).or_else(|| self.after_limit(failure)),
            Auth | ModelNotInPlan => {
                let untouched = self.attempt.worked().is_none_or(|worked| worked.tool_calls == 0);
                let repicks = self.earlier(Auth) + self.earlier(ModelNotInPlan);
                let is_free = untouched && repicks < FREE_REPICKS && self.step.def.retry != Some(0);
                (if is_free { Some(FREE) } else { spent }).filter(|_| self.has_untried_pool())
            }
            kind if kind.blames_pool() => spent,
            kind if kind.blames_work() => {
                let mut not_done = judgement.returned_early.iter().flat_map(|it| &it.items);
                let blames_outside = not_done.any(|it| it.to_lowercase().starts_with("outside:"));
                let hopeless = blames_outside && kind != Schema;
                spent.filter(|_| !hopeless).map(|retry| Retry { same_pool: true, ..retry })
            }
            _ => None,
        }
    }

    fn allowance(&self) -> u32 {
        let allowed = self.run.settings().retry_attempts;
        match self.step.def.retry {
            // The planner always gets its one correction turn.
            _ if self.step.role == Role::Planner => 1,
            Some(0) => 0,
            // A shell line would only fail the same way again.
            None if self.step.def.run.is_some() => 0,
            _ => allowed,
        }
    }

    /// How many earlier attempts of this try failed in this way.
    fn earlier(&self, kind: FailureKind) -> usize {
        let failures = self.step.current().iter().filter_map(Attempt::failure);
        failures.filter(|failure| failure.kind == kind).count()
    }

    fn back_off(&self, failure: &Failure) -> Option<Retry> {
        let now = self.world.now;
        let default = *BACKOFF.get(self.earlier(Throttle))?;
        let until = failure.retry_after.unwrap_or(now + default);
        let retry = Retry { same_pool: true, not_before: Some(until), ..FREE };
        (until <= now + LONGEST_BACKOFF).then_some(retry)
    }

    fn after_limit(&self, failure: &Failure) -> Option<Retry> {
        let now = self.world.now;
        let policy = self.run.settings().on_quota;
        if policy != OnQuota::Stop && self.has_untried_pool() {
            return Some(FREE);
        }
        let ahead = |until: &Timestamp| *until > now;
        let (not_before, until_pool) = match self.pick() {
            _ if policy != OnQuota::Wait => return None,
            Err(no_pool) => (no_pool.failure.retry_after.filter(ahead)?, true),
            // A pool that was spent earlier in this try is back.
            Ok(pick) if failure.kind == Quota && self.attempt.pool() != Some(&pick.pool) => {
                return Some(FREE);
            }
            Ok(_) => (failure.retry_after.filter(ahead).unwrap_or(now + BLIND_WAIT), false),
        };
        Some(Retry { not_before: Some(not_before), until_pool, ..FREE })
    }

    fn pick(&self) -> Result<Pick, NoPool> {
        let demand = demand(self.run, self.step, self.world.durations);
        (self.world.pick)(&self.attempt.start.action_id, &demand)
    }

    fn has_untried_pool(&self) -> bool {
        let let_down =
            |attempt: &&Attempt| attempt.failure().is_none_or(|it| !it.kind.blames_work());
        let mut tried = self.step.current().iter().filter(let_down).filter_map(Attempt::pool);
        match self.pick() {
            Ok(pick) => !tried.any(|pool| *pool == pick.pool),
            Err(no_pool) => no_pool.probing,
        }
    }
}
