//! What has been learned about one pool, and how each attempt adds to it.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::later;
use crate::config::Account;
use crate::route::{Meter, Pool, Rest, Window, minutes_between};
use crate::run::{
    Failure, FailureKind, Pick, SubscriptionBasis, SubscriptionUse, Text, Tokens, Worked,
};

/// How long a pool rests when nobody says: the first time, the second, and from then on.
const REST_MINUTES: [f64; 3] = [15.0, 30.0, 60.0];
/// A rate limit that names a longer wait than this keeps every run off the pool.
const SHORT_WAIT_MINUTES: f64 = 2.0;
const REFUSAL_MINUTES: f64 = 24.0 * 60.0;
/// A reading this young still describes the moment that an attempt starts.
const FRESH_MINUTES: f64 = 5.0;
/// Older work fades once this many worker-minutes are known.
const MEMORY_MINUTES: f64 = 240.0;
const KEPT_CONVERSATIONS: usize = 16;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Record {
    gauges: Vec<Gauge>,
    pub asked_at: Option<Timestamp>,
    pub rest: Option<Rest>,
    /// Rests in a row, without a success between them.
    strikes: usize,
    /// Each model that the plan refused, and until when that is believed.
    refused: BTreeMap<String, Timestamp>,
    /// When each model that hit a limit of its own is back, until it has worked again.
    spent_models: BTreeMap<String, Timestamp>,
    /// The latest conversations, and what each had used when its last attempt ended.
    conversations: Vec<(Text, Tokens, Option<f64>)>,
    /// For a declared meter: the end of the window, and the API dollars spent in it.
    spent: Option<(Timestamp, f64)>,
}

/// A window's latest reading, and what work has cost in it so far.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Gauge {
    meter: Meter,
    /// Work that ended since the reading.
    unread: Work,
    /// Work between pairs of readings, and the points that it cost.
    measured: Work,
    points: f64,
    pairs: u32,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Work {
    minutes: f64,
    usd: f64,
}

/// The points between two readings, if they are of the same window.
fn gain(before: &Meter, after: &Meter) -> Option<f64> {
    let same = minutes_between(before.resets_at?, after.resets_at?).abs() < FRESH_MINUTES;
    Some(after.used_pct - before.used_pct).filter(|&gain| same && gain >= 0.0)
}

impl Gauge {
    fn observe(&mut self, meter: &Meter) {
        let unread = std::mem::take(&mut self.unread);
        // Over a long gap, the user's own work is in the reading too.
        let gap = minutes_between(self.meter.read_at, meter.read_at);
        let ours = unread.minutes > 0.0 && gap < unread.minutes + 3.0 * FRESH_MINUTES;
        if let Some(points) = gain(&self.meter, meter).filter(|_| ours) {
            let keep = (MEMORY_MINUTES / self.measured.minutes).min(1.0);
            self.measured.minutes = self.measured.minutes * keep + unread.minutes;
            self.measured.usd = self.measured.usd * keep + unread.usd;
            self.points = self.points * keep + points;
            self.pairs = self.pairs.saturating_add(1);
        }
        let known = self.pairs >= 2 && self.measured.minutes >= 5.0 && self.points > 0.0;
        self.meter = Meter { rate: known.then(|| self.points / self.measured.minutes), ..*meter };
    }

    fn points_for(&self, usd: f64) -> Option<f64> {
        let known = self.pairs >= 3 && self.measured.usd > 0.0 && self.points > 0.0;
        known.then(|| usd * self.points / self.measured.usd)
    }
}

impl Record {
    pub fn describe(&self, account: &Account, now: Timestamp) -> Pool {
        let mut meters: Vec<Meter> = self.gauges.iter().map(|gauge| gauge.meter).collect();
        let declared = self.declared(account, now);
        meters.extend(declared.filter(|declared| self.gauge(declared.window).is_none()));
        meters.sort_by_key(|meter| meter.window);
        let refused = self.refused.iter().filter(|&(_, &until)| until > now);
        let refused_models = refused.map(|(model, _)| model.clone()).collect();
        let (rest, spent_models) = (self.rest.clone(), self.spent_models.clone());
        Pool { meters, refused_models, rest, spent_models, ..account.pool.clone() }
    }

    fn gauge(&self, window: Window) -> Option<&Gauge> {
        self.gauges.iter().find(|gauge| gauge.meter.window == window)
    }

    /// The meter that config.toml declares, moved on by what our own attempts spent.
    fn declared(&self, account: &Account, now: Timestamp) -> Option<Meter> {
        let settings = &account.settings;
        let (known, window) = (settings.resets_at?, settings.window.unwrap_or(Window::Weekly));
        let reset = window.next_reset(known, now)?;
        let outside = settings.used_pct.filter(|_| reset <= known);
        let spent = self.spent.filter(|&(end, _)| end == reset).map_or(0.0, |(_, usd)| usd);
        let ours = settings.included_usd.filter(|&usd| usd > 0.0).map(|usd| 100.0 * spent / usd);
        let used_pct = crate::run::known_sum(outside, ours)?;
        Some(Meter { window, used_pct, resets_at: Some(reset), read_at: now, rate: None })
    }

    pub fn observe(&mut self, meters: &[Meter]) {
        for &meter in meters {
            match self.gauges.iter_mut().find(|gauge| gauge.meter.window == meter.window) {
                // A long attempt can end with a reading older than another attempt's.
                Some(gauge) if gauge.meter.read_at > meter.read_at => {}
                Some(gauge) => gauge.observe(&meter),
                None => {
                    let (unread, measured) = Default::default();
                    self.gauges.push(Gauge { meter, unread, measured, points: 0.0, pairs: 0 });
                }
            }
            self.asked_at = self.asked_at.max(Some(meter.read_at));
        }
    }

    /// Takes off an attempt's running totals what earlier attempts in its conversation used.
    fn deduct_earlier(&mut self, worked: &mut Worked) {
        let (Some(session), Some(usage)) = (&worked.session, &mut worked.usage) else { return };
        let totals = (session.clone(), usage.tokens, usage.api_usd);
        // A smaller figure is no running total: the attempt ended before the CLI gave one.
        let earlier = self.conversations.iter().rfind(|(known, ..)| known == session);
        if let Some(&(_, tokens, usd)) = earlier.filter(|it| it.1.total() <= totals.1.total()) {
            usage.tokens = usage.tokens.since(&tokens);
            usage.api_usd = usage.api_usd.map(|all| (all - usd.unwrap_or_default()).max(0.0));
        } else if earlier.is_some() {
            return;
        }
        self.conversations.push(totals);
        self.conversations.drain(..self.conversations.len().saturating_sub(KEPT_CONVERSATIONS));
    }

    /// Takes in an attempt's readings and spend, and works out its share of the subscription.
    pub fn account_for(
        &mut self,
        account: &Account,
        worked: &mut Worked,
        meters: &[Meter],
        alone: impl FnOnce() -> bool,
        now: Timestamp,
    ) {
        if account.connector.running_totals {
            self.deduct_earlier(worked);
        }
        let minutes = worked.wall_sec / 60.0;
        let usd = worked.usage.as_ref().and_then(|usage| usage.api_usd);
        let before = self.describe(account, now).pacing(now);
        for gauge in &mut self.gauges {
            gauge.unread.minutes += minutes;
            gauge.unread.usd += usd.unwrap_or_default();
        }
        self.observe(meters);
        if let Some(end) = self.declared(account, now).and_then(|meter| meter.resets_at) {
            let earlier = self.spent.filter(|&(at, _)| at == end).map_or(0.0, |(_, usd)| usd);
            self.spent = Some((end, earlier + usd.unwrap_or_default()));
        }

        let Some(usage) = &mut worked.usage else { return };
        let window = self.describe(account, now).pacing(now).map(|meter| meter.window);
        let after = meters.iter().find(|meter| Some(meter.window) == window);
        let age = |meter: &Meter| minutes_between(meter.read_at, now) - minutes;
        let fresh = before.filter(|meter| (0.0..=FRESH_MINUTES).contains(&age(meter)));
        let observed = fresh.zip(after).and_then(|(before, after)| gain(&before, after));
        let observed = observed.filter(|_| alone());
        let included = account.settings.included_usd.filter(|&usd| usd > 0.0);
        let calibrated = usd.and_then(|usd| {
            let learned = self.gauge(window?).and_then(|gauge| gauge.points_for(usd));
            learned.or(included.map(|included| 100.0 * usd / included))
        });
        let (delta_pct, price) = (observed.or(calibrated), account.settings.monthly_usd);
        let window_usd = price.zip(window).map(|(usd, w)| usd * w.days() / Window::Monthly.days());
        usage.subscription = SubscriptionUse {
            window: window.map(|window| window.to_string()),
            delta_pct,
            usd: window_usd.zip(delta_pct).map(|(usd, pct)| usd * pct / 100.0),
            basis: match (price, observed, calibrated) {
                (None, ..) => SubscriptionBasis::NoPrice,
                (_, Some(_), _) => SubscriptionBasis::Observed,
                (_, _, Some(_)) => SubscriptionBasis::Calibrated,
                _ if window.is_some() && usd.is_none() => SubscriptionBasis::NoCost,
                _ => SubscriptionBasis::NoMeter,
            },
        };
    }

    /// Rests the pool after a limit or a failed sign-in, and ends its rest after a success.
    pub fn judge(&mut self, pick: &Pick, worked: &mut Worked, now: Timestamp) {
        let started = later(now, -worked.wall_sec / 60.0);
        // An attempt that was already running when the pool was rested says nothing new about it.
        let is_news = self.rest.as_ref().is_none_or(|rest| started > rest.since);
        let model = pick.model.as_deref().unwrap_or_default();
        let Some(failure) = &mut worked.failure else {
            self.spent_models.retain(|spent, back| spent != model || started < *back);
            let over = |rest: &Rest| rest.until <= now || rest.kind == FailureKind::Auth;
            if is_news && self.rest.as_ref().is_none_or(over) {
                (self.rest, self.strikes) = (None, 0);
            }
            return;
        };
        let reset_of = |pct: f64| {
            let meters = self.gauges.iter().map(|gauge| gauge.meter.at(now));
            meters.filter(|meter| meter.used_pct >= pct).filter_map(|meter| meter.resets_at).max()
        };
        if failure.kind == FailureKind::Throttle && reset_of(100.0).is_some() {
            (failure.kind, failure.retry_after) = (FailureKind::Quota, None);
        }
        let long_wait = failure.retry_after > Some(later(now, SHORT_WAIT_MINUTES));
        match failure.kind {
            FailureKind::Quota => {
                // A reset that has just passed was rounded down, or is running late.
                let named =
                    failure.retry_after.map(|at| if at > now { at } else { later(now, 1.0) });
                if failure.one_model {
                    // The pool's meters say nothing of this window.
                    let back =
                        *failure.retry_after.insert(named.unwrap_or(later(now, REST_MINUTES[2])));
                    self.spent_models.insert(model.into(), back);
                } else {
                    failure.retry_after = named.or(reset_of(100.0)).or(reset_of(95.0));
                    self.start_rest(failure, is_news, now);
                }
            }
            FailureKind::Throttle if long_wait => self.start_rest(failure, is_news, now),
            FailureKind::Auth => self.start_rest(failure, is_news, now),
            FailureKind::ModelNotInPlan => {
                let until = later(now, REFUSAL_MINUTES);
                self.refused.extend(pick.model.iter().map(|model| (model.to_string(), until)));
            }
            _ => {}
        }
    }

    fn start_rest(&mut self, failure: &Failure, is_news: bool, now: Timestamp) {
        let standing = self.rest.as_ref().filter(|_| !is_news).map(|rest| rest.until);
        if standing.is_some() && failure.retry_after <= standing {
            return;
        }
        let guess = later(now, REST_MINUTES[self.strikes.min(REST_MINUTES.len() - 1)]);
        let (kind, why) = (failure.kind, failure.message.clone());
        self.rest =
            Some(Rest { kind, why, since: now, until: failure.retry_after.unwrap_or(guess) });
        self.strikes += usize::from(is_news);
    }

    pub fn wake(&mut self) {
        self.gauges.retain(|gauge| gauge.meter.used_pct < 100.0);
        let Self { gauges, conversations, spent, .. } = std::mem::take(self);
        *self = Self { gauges, conversations, spent, ..Self::default() };
    }
}
