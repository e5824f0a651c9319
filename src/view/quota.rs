//! Each pool's windows, its work in flight, and who is next in line.

use jiff::Timestamp;
use serde::Serialize;

use super::Mark;
use super::units::{self, dotted};
use crate::program::Lane;
use crate::route::{self, Block, Demand, Flight, Meter, Outlook, Pool, Window, tenths};
use crate::run::{FailureKind, Text};

const STALE_MINUTES: f64 = 60.0;

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct QuotaView {
    pub pools: Vec<PoolView>,
    /// Where a step of each lane would go now.
    pub next: Vec<NextInLine>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct NextInLine {
    pub lane: Lane,
    pub pool: Option<Text>,
    pub why: Text,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct PoolView {
    pub name: Text,
    pub provider: Text,
    pub enabled: bool,
    pub lanes: Vec<Lane>,
    pub status: PoolStatus,
    /// The status in words.
    pub state: Text,
    pub back_at: Option<Timestamp>,
    /// Elapsed minus used, in points of the pacing window. Positive means quota to spare.
    pub pace: Option<f64>,
    pub used_pct: Option<f64>,
    pub pacing_window: Option<Window>,
    pub pace_resets_at: Option<Timestamp>,
    pub reserve_pct: Option<f64>,
    pub windows: Vec<WindowView>,
    pub inflight: Vec<Flight>,
    /// The lanes whose next step it would take.
    pub next_for: Vec<Lane>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum PoolStatus {
    Ready,
    /// It takes steps, but spare quota is about to be lost.
    ExpiringSoon,
    /// It takes steps only when no other pool can.
    NearLimit,
    Busy,
    Resting,
    Reserved,
    SignedOut,
    Held,
    Disabled,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct WindowView {
    pub window: Window,
    pub used_pct: f64,
    pub elapsed_pct: Option<f64>,
    pub resets_at: Option<Timestamp>,
    pub read_at: Timestamp,
    pub stale: bool,
}

impl QuotaView {
    pub fn new(pools: &[Pool], now: Timestamp) -> Self {
        let next_in = |lane: Lane| {
            let demand = Demand { lane, effort: lane.default_effort(), ..Demand::default() };
            match route::pick(pools, &demand, now) {
                Ok(pick) => NextInLine { lane, pool: Some(pick.pool), why: pick.why },
                Err(none) => NextInLine { lane, pool: None, why: none.failure.message },
            }
        };
        let next = Vec::from([Lane::Analyze, Lane::Build, Lane::Chore].map(next_in));
        Self { pools: pools.iter().map(|pool| PoolView::new(pool, &next, now)).collect(), next }
    }
}

impl PoolView {
    fn new(pool: &Pool, next: &[NextInLine], now: Timestamp) -> Self {
        let (block, pacing) = (pool.block(now), pool.pacing(now));
        let outlook = Outlook::of(pool, Demand::default().minutes(), now);
        let (status, mut state) = status(pool, block.as_ref(), &outlook);
        for (model, &back) in pool.spent_models.iter().filter(|it| block.is_none() && *it.1 > now) {
            let model = if model.is_empty() { "its default model" } else { model };
            state = dotted!(state, format!("{model} back {}", units::clock(back, now)));
        }
        let its_turn = next.iter().filter(|next| next.pool.as_deref() == Some(&pool.name));
        Self {
            name: pool.name.as_str().into(),
            provider: pool.provider.as_str().into(),
            enabled: !pool.disabled,
            lanes: pool.lanes.clone(),
            status,
            state: state.into(),
            back_at: block.and_then(|block| block.until()),
            pace: outlook.pace,
            used_pct: pacing.map(|meter| tenths(meter.used_pct)),
            pacing_window: pacing.map(|meter| meter.window),
            pace_resets_at: pacing.and_then(|meter| meter.resets_at),
            reserve_pct: pool.reserve_pct,
            windows: pool.meters.iter().map(|meter| WindowView::new(meter.at(now), now)).collect(),
            inflight: pool.inflight.clone(),
            next_for: its_turn.map(|next| next.lane).collect(),
        }
    }

    pub fn mark(&self) -> Mark {
        match self.status {
            PoolStatus::Ready | PoolStatus::ExpiringSoon => Mark::Done,
            PoolStatus::NearLimit => Mark::Warning,
            PoolStatus::Busy => Mark::Active,
            PoolStatus::Resting | PoolStatus::Reserved => Mark::Waiting,
            PoolStatus::SignedOut => Mark::Failed,
            PoolStatus::Held | PoolStatus::Disabled => Mark::Blocked,
        }
    }

    /// Its state, its return and its work, on one line.
    pub fn summary(&self, now: Timestamp) -> String {
        let back = self.back_at.map(|at| format!("back {}", units::clock(at, now)));
        let busy = (!self.inflight.is_empty()).then(|| format!("{} running", self.inflight.len()));
        let reserve = self.reserve_pct.filter(|_| self.status != PoolStatus::Reserved);
        let unmetered = if self.windows.is_empty() { " once it has a meter" } else { "" };
        dotted!(self.state, back, busy, reserve.map(|pct| format!("{pct}% reserved{unmetered}")))
    }
}

fn status(pool: &Pool, block: Option<&Block>, outlook: &Outlook) -> (PoolStatus, String) {
    let (status, words) = match block {
        _ if pool.disabled => (PoolStatus::Disabled, "disabled"),
        Some(block) => {
            let status = match block {
                Block::Resting(rest) if rest.kind == FailureKind::Auth => PoolStatus::SignedOut,
                Block::Resting(_) | Block::ModelSpent { .. } | Block::Spent { .. } => {
                    PoolStatus::Resting
                }
                Block::Reserved { .. } => PoolStatus::Reserved,
                Block::Held(_) | Block::Barred(_) => PoolStatus::Held,
                Block::Probing | Block::Full(_) => PoolStatus::Busy,
            };
            return (status, block.describe().trim_start_matches("is ").into());
        }
        None if pool.doubted => (PoolStatus::SignedOut, "could not sign in last time"),
        None if outlook.gated || outlook.near_limit => (PoolStatus::NearLimit, "near its 5h limit"),
        None if outlook.draining => (PoolStatus::NearLimit, "nearly spent"),
        None if outlook.urgency.is_some() => (PoolStatus::ExpiringSoon, "spare quota expires soon"),
        None => (PoolStatus::Ready, "ready"),
    };
    (status, words.into())
}

impl WindowView {
    fn new(meter: Meter, now: Timestamp) -> Self {
        Self {
            window: meter.window,
            used_pct: tenths(meter.used_pct),
            elapsed_pct: meter.elapsed_pct(now).map(tenths),
            resets_at: meter.resets_at,
            read_at: meter.read_at,
            stale: route::minutes_between(meter.read_at, now) > STALE_MINUTES,
        }
    }

    /// Such as `42% used · 60% elapsed · resets in 2h00m`.
    pub fn summary(&self, now: Timestamp) -> String {
        let elapsed = self.elapsed_pct.map(|pct| format!("{pct:.0}% elapsed"));
        let reset = self.resets_at.map(|at| format!("resets in {}", units::elapsed(now, at)));
        let age = self.stale.then(|| format!("read {} ago", units::elapsed(self.read_at, now)));
        dotted!(format!("{:.0}% used", self.used_pct), elapsed, reset, age)
    }
}
