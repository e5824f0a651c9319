//! What a pool's meters will read if it takes one more step.

use jiff::Timestamp;

use super::{Meter, Pool, Window, minutes_between, tenths};
use crate::run::Forecast;

/// What each running worker costs, in points, while the pool's rate is unknown.
const INFLIGHT_POINTS: f64 = 3.0;
const FRESH_MINUTES: f64 = 10.0;
/// What an old reading costs without a rate. With one it costs up to twice this, and no more, so
/// that a pool whose meter only moves when it works is not starved for being idle.
const STALE_POINTS: f64 = 5.0;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Outlook {
    /// Elapsed minus used, in points of the pacing window. `None` without a meter.
    pub pace: Option<f64>,
    /// The pace, less the work in flight, this step, and a charge for an old reading.
    pub surplus: f64,
    /// Set when spare quota is about to expire. The higher, the more is being lost.
    pub urgency: Option<f64>,
    /// Nearly spent, ahead of the clock, and close to its reset.
    pub draining: bool,
    /// This step would probably run into the five-hour limit.
    pub gated: bool,
    /// The five-hour window is filling faster than it passes.
    pub near_limit: bool,
    pub forecast: Forecast,
}

impl Outlook {
    pub fn of(pool: &Pool, minutes: f64, now: Timestamp) -> Self {
        // Points that the work in flight and `more` minutes add before the meter's reset.
        let load = |meter: &Meter, more: f64| {
            let left = meter.minutes_left(now).unwrap_or(f64::MAX);
            let work = pool.inflight.iter().map(|flight| flight.remaining_minutes(now));
            Some(meter.rate? * work.chain([more]).map(|work| work.min(left)).sum::<f64>())
        };
        let after = |meter: &Meter, more| tenths(meter.used_pct + load(meter, more).unwrap_or(0.0));
        let ahead = |meter: &Meter, pct: f64| {
            let forecast = after(meter, minutes);
            forecast >= pct && meter.elapsed_pct(now).is_none_or(|elapsed| forecast > elapsed)
        };

        let (pacing, five_hour) = (pool.pacing(now), pool.meter(Window::FiveHour, now));
        let pace = pacing.and_then(|meter| meter.surplus(now));
        let crowd = INFLIGHT_POINTS * pool.inflight.len() as f64;
        let busy = pacing.and_then(|meter| load(&meter, minutes)).unwrap_or(crowd);
        let stale = pacing.map_or(0.0, |meter| stale_charge(&meter, now));
        let surplus = tenths(pace.unwrap_or(0.0) - busy - stale);
        let expiring = pacing.filter(|meter| {
            meter.minutes_left(now).is_some_and(|left| left <= meter.window.expiring_minutes())
        });
        let rate = five_hour.or(pacing).and_then(|meter| meter.rate);
        Self {
            pace,
            surplus,
            urgency: expiring.and_then(|meter| urgency(&meter, surplus, minutes, now)),
            draining: expiring.is_some_and(|meter| ahead(&meter, 95.0)),
            gated: five_hour.is_some_and(|meter| after(&meter, minutes) > 100.0),
            near_limit: five_hour.is_some_and(|meter| ahead(&meter, 75.0)),
            forecast: Forecast {
                inflight: pool.inflight.len() as u32,
                projected_five_hour_pct: five_hour.map(|meter| after(&meter, 0.0)),
                forecast_five_hour_pct: five_hour.map(|meter| after(&meter, minutes)),
                expected_minutes: Some(minutes),
                rate_per_minute: rate,
                estimate_source: rate.map(|_| "history".into()),
            },
        }
    }
}

fn stale_charge(meter: &Meter, now: Timestamp) -> f64 {
    let extra = minutes_between(meter.read_at, now) - FRESH_MINUTES;
    match meter.rate {
        _ if extra <= 0.0 => 0.0,
        Some(rate) => (rate * extra).min(2.0 * STALE_POINTS),
        None => STALE_POINTS,
    }
}

fn urgency(meter: &Meter, surplus: f64, minutes: f64, now: Timestamp) -> Option<f64> {
    let fits = (meter.minutes_left(now)? / minutes).min(1.0);
    let window_left = (1.0 - meter.elapsed_pct(now)? / 100.0).max(0.005);
    let safe = meter.rate.is_some() || meter.used_pct <= 90.0;
    (surplus > 0.0 && safe && fits >= 0.25).then(|| surplus / window_left * fits)
}
