//! One account of one agent CLI, as the router sees it.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Meter, Window, minutes_between};
use crate::program::{Effort, Lane, Reasoning};
use crate::run::{FailureKind, Text};

/// A step that has run this long on a pool that just came back has shown that the pool works.
const PROBE_MINUTES: f64 = 2.0;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Pool {
    pub name: String,
    pub provider: String,
    pub disabled: bool,
    pub lanes: Vec<Lane>,
    pub rungs: BTreeMap<Effort, Rung>,
    /// Patterns of the models it is known to offer. Empty when it may offer any.
    pub models: Vec<String>,
    /// Its CLI can be told which model to use.
    pub takes_model: bool,
    /// Models that the account's plan refused.
    pub refused_models: Vec<String>,
    pub reasoning_levels: Vec<Reasoning>,
    /// Patterns of the models that take no reasoning flag.
    pub plain_models: Vec<String>,
    /// Its work costs nothing, so it goes first.
    pub free: bool,
    pub meters: Vec<Meter>,
    /// The window to pace by, when the user named one.
    pub paced_by: Option<Window>,
    pub rest: Option<Rest>,
    /// When each model that hit a limit of its own is back. The CLI's default has the empty name.
    pub spent_models: BTreeMap<String, Timestamp>,
    /// Its sign-in failed in an earlier run. The user may have mended it since.
    pub doubted: bool,
    pub hold: Option<Hold>,
    pub reserve_pct: Option<f64>,
    pub max_concurrent: Option<usize>,
    pub inflight: Vec<Flight>,
}

/// What one effort means on one pool.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Rung {
    /// `None` leaves the model to the CLI.
    pub model: Option<String>,
    /// The level, and the layer that set it.
    pub reasoning: Option<(Reasoning, &'static str)>,
}

/// A pause that the provider forced. It outlasts `until`, until a step succeeds on the pool.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Rest {
    pub kind: FailureKind,
    pub why: Text,
    pub since: Timestamp,
    pub until: Timestamp,
}

/// A pause that the user asked for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Hold {
    pub until: Option<Timestamp>,
}

/// An attempt that is running, in any run of the home.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Flight {
    pub pool: Text,
    pub run_id: Text,
    pub step: Text,
    pub started_at: Timestamp,
    pub expected_minutes: f64,
}

impl Flight {
    /// An attempt that has overrun is still running, so it counts for a minute more.
    pub fn remaining_minutes(&self, now: Timestamp) -> f64 {
        (self.expected_minutes - minutes_between(self.started_at, now)).max(1.0)
    }
}

/// Why a pool takes no step at the moment.
#[derive(Clone, Debug, PartialEq)]
pub enum Block {
    Resting(Rest),
    ModelSpent {
        model: String,
        until: Timestamp,
    },
    Spent {
        window: Window,
        until: Timestamp,
    },
    Reserved {
        window: Window,
        pct: f64,
        until: Timestamp,
    },
    Held(Hold),
    /// It must not work in this workspace, for this reason.
    Barred(String),
    Probing,
    Full(usize),
}

impl Block {
    pub fn until(&self) -> Option<Timestamp> {
        match self {
            Self::Resting(Rest { until, .. })
            | Self::ModelSpent { until, .. }
            | Self::Spent { until, .. }
            | Self::Reserved { until, .. } => Some(*until),
            Self::Held(hold) => hold.until,
            Self::Barred(_) | Self::Probing | Self::Full(_) => None,
        }
    }

    pub fn is_limit(&self) -> bool {
        match self {
            Self::Resting(rest) => rest.kind != FailureKind::Auth,
            Self::ModelSpent { .. } | Self::Spent { .. } | Self::Reserved { .. } => true,
            Self::Held(_) | Self::Barred(_) | Self::Probing | Self::Full(_) => false,
        }
    }

    /// It lifts when a running step ends.
    pub fn is_brief(&self) -> bool {
        matches!(self, Self::Probing | Self::Full(_))
    }

    /// In words that follow the pool's name.
    pub fn describe(&self) -> String {
        match self {
            Self::Resting(rest) => match rest.kind {
                FailureKind::Auth => format!("could not sign in ({})", rest.why),
                FailureKind::Throttle => "is rate limited".into(),
                _ => "hit its usage limit".into(),
            },
            Self::ModelSpent { model, .. } => match model.as_str() {
                "" => "hit its usage limit for its default model".into(),
                model => format!("hit its usage limit for {model}"),
            },
            Self::Spent { window, .. } => format!("has spent its {window} window"),
            Self::Reserved { window, pct, .. } => {
                format!("is down to its reserve, {pct}% of the {window} window")
            }
            Self::Held(_) => "is on hold".into(),
            Self::Barred(why) => why.clone(),
            Self::Probing => "just came back, and one step is trying it".into(),
            Self::Full(limit) => format!("is at its limit of {limit} at a time"),
        }
    }
}

impl Pool {
    /// A pool that takes every lane.
    pub fn new(name: &str) -> Self {
        Self {
            name: name.into(),
            provider: provider_of(name).into(),
            lanes: vec![Lane::Analyze, Lane::Build, Lane::Chore],
            ..Self::default()
        }
    }

    pub fn meter(&self, window: Window, now: Timestamp) -> Option<Meter> {
        self.meters.iter().find(|meter| meter.window == window).map(|meter| meter.at(now))
    }

    /// The meter whose pace decides: the long window, when there is one.
    pub fn pacing(&self, now: Timestamp) -> Option<Meter> {
        let windows = [Window::Weekly, Window::Monthly, Window::FiveHour];
        self.paced_by.into_iter().chain(windows).find_map(|window| self.meter(window, now))
    }

    /// The model that the effort selects. `None` leaves it to the CLI.
    pub(super) fn model(&self, effort: Effort) -> Option<&str> {
        self.rungs.get(&effort)?.model.as_deref()
    }

    /// What keeps the pool out at every effort.
    pub fn block(&self, now: Timestamp) -> Option<Block> {
        let each = [Effort::Low, Effort::Medium, Effort::High]
            .into_iter()
            .map(|effort| self.block_for(self.model(effort), now));
        each.collect::<Option<Vec<_>>>()?.into_iter().min_by_key(Block::until)
    }

    /// Of all that keep the model out now, the one that lasts longest.
    pub(super) fn block_for(&self, model: Option<&str>, now: Timestamp) -> Option<Block> {
        let model = model.unwrap_or_default();
        let model_back = self.spent_models.get(model).copied();
        let spent = self.meters.iter().map(|meter| meter.at(now)).filter(|m| m.used_pct >= 100.0);
        let spent = spent.map(|m| Block::Spent { window: m.window, until: m.expires_at() });
        let reserved = self.reserve_pct.zip(self.pacing(now)).and_then(|(pct, meter)| {
            let (window, until) = (meter.window, meter.expires_at());
            (meter.used_pct >= 100.0 - pct).then_some(Block::Reserved { window, pct, until })
        });
        let paused = [
            model_back.map(|until| Block::ModelSpent { model: model.into(), until }),
            self.rest.clone().map(Block::Resting),
            self.hold.map(Block::Held),
        ];
        let ends = |block: &Block| block.until().unwrap_or(Timestamp::MAX);
        let lasting = reserved.into_iter().chain(spent).chain(paused.into_iter().flatten());
        let longest = lasting.max_by_key(ends).filter(|block| ends(block) > now);

        let back = model_back.max(self.rest.as_ref().map(|rest| rest.until));
        let probing = back.is_some_and(|back| self.is_probing(back, now));
        let full = self.max_concurrent.filter(|&limit| self.inflight.len() >= limit);
        longest.or(probing.then_some(Block::Probing)).or(full.map(Block::Full))
    }

    fn is_probing(&self, back: Timestamp, now: Timestamp) -> bool {
        let starts = self.inflight.iter().map(|flight| flight.started_at);
        let probe = starts.filter(|&started| started >= back).min();
        probe.is_some_and(|started| minutes_between(started, now) < PROBE_MINUTES)
    }

    /// Whether the connector or one of the user's rungs names the model.
    pub(super) fn offers(&self, model: &str) -> bool {
        self.models.iter().any(|pattern| glob_matches(pattern, model))
            || self.rungs.values().any(|rung| rung.model.as_deref() == Some(model))
    }
}

/// The part of a pool's name before any colon.
pub fn provider_of(pool: &str) -> &str {
    pool.split(':').next().unwrap_or(pool)
}

/// Matches a whole name, where `*` stands for any characters.
pub fn glob_matches(pattern: &str, name: &str) -> bool {
    let Some((head, tail)) = pattern.split_once('*') else { return pattern == name };
    name.strip_prefix(head).is_some_and(|rest| {
        (0..=rest.len()).any(|at| rest.get(at..).is_some_and(|rest| glob_matches(tail, rest)))
    })
}
