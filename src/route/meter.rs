//! How much of a usage window is spent.

use jiff::tz::TimeZone;
use jiff::{Span, Timestamp, ToSpan};
use serde::{Deserialize, Serialize};
use strum::{Display, EnumString, VariantNames};

use super::{minutes_between, tenths};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[derive(Serialize, Deserialize, Display, EnumString, VariantNames)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Window {
    #[serde(rename = "5h")]
    #[strum(serialize = "5h")]
    FiveHour,
    Weekly,
    Monthly,
}

impl Window {
    /// The window nearest to a length that a provider reports.
    pub fn of_minutes(minutes: f64) -> Self {
        match minutes / (24.0 * 60.0) {
            ..=1.0 => Self::FiveHour,
            ..=14.0 => Self::Weekly,
            _ => Self::Monthly,
        }
    }

    fn span(self) -> Span {
        match self {
            Self::FiveHour => 5.hours(),
            Self::Weekly => 7.days(),
            Self::Monthly => 1.month(),
        }
    }

    /// `count` windows after `at`. Months are those of the UTC calendar.
    pub fn shift(self, at: Timestamp, count: i64) -> Option<Timestamp> {
        let span = self.span().checked_mul(count).ok()?;
        Some(at.to_zoned_datetime(TimeZone::UTC).checked_add(span).ok()?.timestamp())
    }

    /// The first reset after `now`, given any one reset.
    pub fn next_reset(self, known: Timestamp, now: Timestamp) -> Option<Timestamp> {
        let nearly = (minutes_between(known, now) / (self.days() * 24.0 * 60.0)) as i64 - 2;
        (nearly..).map_while(|count| self.shift(known, count)).find(|&reset| reset > now)
    }

    pub fn days(self) -> f64 {
        match self {
            Self::FiveHour => 5.0 / 24.0,
            Self::Weekly => 7.0,
            Self::Monthly => 30.4375,
        }
    }

    /// Within this many minutes of the reset, quota that is left is about to be lost.
    pub(super) fn expiring_minutes(self) -> f64 {
        60.0 * match self {
            Self::FiveHour => 5.0,
            Self::Weekly => 24.0,
            Self::Monthly => 72.0,
        }
    }
}

/// One reading of one window.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Meter {
    pub window: Window,
    pub used_pct: f64,
    pub resets_at: Option<Timestamp>,
    pub read_at: Timestamp,
    /// Points spent per minute of one worker, once enough work was seen.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rate: Option<f64>,
}

impl Meter {
    /// When the reading stops being true. Without a known reset, it is believed for an hour.
    pub fn expires_at(&self) -> Timestamp {
        self.resets_at.unwrap_or(self.read_at.checked_add(1.hour()).unwrap_or(self.read_at))
    }

    /// The reading as it stands now: past its reset, nothing is used.
    pub fn at(self, now: Timestamp) -> Self {
        if now < self.expires_at() {
            return Self { used_pct: self.used_pct.clamp(0.0, 100.0), ..self };
        }
        // A five-hour window opens with the next request; the longer ones keep their rhythm.
        let known = self.resets_at.filter(|_| self.window != Window::FiveHour);
        let resets_at = known.and_then(|known| self.window.next_reset(known, now));
        Self { used_pct: 0.0, resets_at, ..self }
    }

    pub fn elapsed_pct(&self, now: Timestamp) -> Option<f64> {
        let end = self.resets_at?;
        let start = self.window.shift(end, -1)?;
        Some((100.0 * minutes_between(start, now) / minutes_between(start, end)).clamp(0.0, 100.0))
    }

    /// How far use lags behind the clock, in points. Positive means quota to spare.
    pub fn surplus(&self, now: Timestamp) -> Option<f64> {
        Some(tenths(self.elapsed_pct(now)? - self.used_pct))
    }

    pub fn minutes_left(&self, now: Timestamp) -> Option<f64> {
        self.resets_at.map(|reset| minutes_between(now, reset).max(0.0))
    }
}
