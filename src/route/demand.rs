//! What a step asks of a pool, and which pools can meet it at all.

use std::collections::BTreeMap;

use super::{Pool, glob_matches};
use crate::program::{Effort, Filter, Lane, Reasoning, Route};
use crate::run::AppliedReasoning;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Demand {
    pub lane: Lane,
    pub effort: Effort,
    /// The step's own level.
    pub reasoning: Option<Reasoning>,
    pub run_reasoning: Option<Reasoning>,
    /// An exact model id, never substituted.
    pub model: Option<String>,
    pub route: Route,
    pub barred_providers: Vec<String>,
    /// Pools that must not work in this workspace, each with the reason.
    pub barred_pools: BTreeMap<String, String>,
    /// Used only when no other provider is free: a review prefers one that didn't write the work.
    pub disfavoured_providers: Vec<String>,
    /// The only pool allowed.
    pub pin: Option<String>,
    /// The pool to use if it is free.
    pub prefer: Option<String>,
    /// Pools to use only if nothing else is left.
    pub tried: Vec<String>,
    /// `None` takes a figure by lane and effort.
    pub expected_minutes: Option<f64>,
}

fn passes(filter: &Filter, name: &String) -> bool {
    (filter.only.is_empty() || filter.only.contains(name)) && !filter.avoid.contains(name)
}

impl Demand {
    pub fn minutes(&self) -> f64 {
        let usual = match (self.lane, self.effort) {
            (Lane::Build, Effort::High) => 10.0,
            (Lane::Build, Effort::Medium) => 6.0,
            _ => 5.0,
        };
        self.expected_minutes.map_or(usual, |minutes| minutes.max(5.0))
    }

    pub fn model_on<'a>(&'a self, pool: &'a Pool) -> Option<&'a str> {
        self.model.as_deref().or_else(|| pool.model(self.effort))
    }

    /// Why the pool can never take this step, in words that follow its name.
    pub(super) fn unfit(&self, pool: &Pool, all: &[Pool]) -> Option<String> {
        self.filters_out(pool).or_else(|| self.lacks_model(pool, all))
    }

    fn filters_out(&self, pool: &Pool) -> Option<String> {
        let route = &self.route;
        Some(match &self.pin {
            _ if pool.disabled => "is disabled".into(),
            _ if !pool.lanes.contains(&self.lane) => format!("has no {} lane", self.lane),
            Some(pin) if *pin != pool.name => format!("is not the pinned pool {pin}"),
            _ if !passes(&route.pools, &pool.name) || !passes(&route.providers, &pool.provider) => {
                "is outside the step's route".into()
            }
            _ if self.barred_providers.contains(&pool.provider) => {
                "did work that this step must be independent of".into()
            }
            _ => return None,
        })
    }

    fn lacks_model(&self, pool: &Pool, all: &[Pool]) -> Option<String> {
        let model = self.model_on(pool)?;
        if pool.refused_models.iter().any(|refused| refused == model) {
            return Some(format!("does not have {model} in its plan"));
        }
        if pool.offers(model) {
            return None;
        }
        // Model lists age. A model that no pool is known to offer goes to one that the user named,
        // or to one that may offer anything.
        let route = &self.route;
        let named = self.pin.is_some() || route.pools.only.len() + route.providers.only.len() > 0;
        let offered = |other: &Pool| other.offers(model) && self.filters_out(other).is_none();
        let may_try =
            pool.takes_model && (named || pool.models.is_empty()) && !all.iter().any(offered);
        (!may_try).then(|| format!("is not known to offer {model}"))
    }

    /// The first layer that sets a level wins; the pool then gets the nearest that it supports.
    pub fn reasoning_on(&self, pool: &Pool) -> AppliedReasoning {
        let layers = [
            self.reasoning.map(|level| (level, "action")),
            self.run_reasoning.map(|level| (level, "run")),
            pool.rungs.get(&self.effort).and_then(|rung| rung.reasoning),
        ];
        let Some((level, source)) = layers.into_iter().flatten().next() else {
            return AppliedReasoning { source: "none".into(), ..Default::default() };
        };
        let is_plain = |model| pool.plain_models.iter().any(|plain| glob_matches(plain, model));
        let levels = pool.reasoning_levels.iter().copied();
        let nearest = levels.clone().filter(|&own| own <= level).max().or(levels.min());
        let (applied, source) = match nearest {
            _ if level == Reasoning::Default => (None, source),
            None => (None, "unsupported"),
            Some(_) if self.model_on(pool).is_some_and(is_plain) => (None, "skipped-model"),
            nearest => (nearest, source),
        };
        let clamped = applied.is_some_and(|applied| applied != level);
        AppliedReasoning { requested: Some(level), applied, source: source.into(), clamped }
    }
}
