//! Durations, sizes and counts in few columns.

use jiff::Timestamp;
use jiff::tz::TimeZone;

use crate::program::Id;
use crate::run::Text;
pub use crate::run::count;

/// `44s`, `4m12s`, `2h05m`, `3d4h`.
pub fn duration(seconds: f64) -> String {
    match seconds.max(0.0) as u64 {
        s @ 0..60 => format!("{s}s"),
        s @ 60..3600 => format!("{}m{:02}s", s / 60, s % 60),
        s @ 3600..86_400 => format!("{}h{:02}m", s / 3600, s % 3600 / 60),
        s => format!("{}d{}h", s / 86_400, s % 86_400 / 3600),
    }
}

/// Never negative, even when the clock was set back.
pub fn seconds_between(from: Timestamp, to: Timestamp) -> f64 {
    (to.as_millisecond() - from.as_millisecond()).max(0) as f64 / 1000.0
}

pub fn elapsed(from: Timestamp, to: Timestamp) -> String {
    duration(seconds_between(from, to))
}

/// A time in the user's zone, with as much of its date as tells it from `now`.
pub fn clock(at: Timestamp, now: Timestamp) -> String {
    clock_in(&TimeZone::system(), at, now)
}

pub fn clock_in(zone: &TimeZone, at: Timestamp, now: Timestamp) -> String {
    let (at, now) = (zone.to_datetime(at), zone.to_datetime(now));
    let format = match at.date().duration_since(now.date()).as_hours().abs() / 24 {
        0 => "%H:%M",
        1..7 => "%a %H:%M",
        _ => "%-d %b %H:%M",
    };
    at.strftime(format).to_string()
}

pub fn bytes(count: u64) -> String {
    match count {
        0..1000 => format!("{count} B"),
        1000..1_000_000 => format!("{} KB", count / 1000),
        _ => format!("{:.1} MB", count as f64 / 1e6),
    }
}

/// `950`, `18.2k`, `1.4M`.
pub fn short_number(count: u64) -> String {
    match count {
        0..1000 => count.to_string(),
        1000..1_000_000 => format!("{:.1}k", count as f64 / 1e3),
        _ => format!("{:.1}M", count as f64 / 1e6),
    }
}

pub fn tokens(count: u64) -> String {
    format!("{} tokens", short_number(count))
}

/// Joins the parts that aren't empty with a middle dot.
pub fn dotted<S: AsRef<str>>(parts: impl IntoIterator<Item = S>) -> String {
    let mut joined = String::new();
    for part in parts.into_iter().filter(|part| !part.as_ref().is_empty()) {
        if !joined.is_empty() {
            joined.push_str(" · ");
        }
        joined.push_str(part.as_ref());
    }
    joined
}

/// [`dotted`] for parts of any kinds of [`Words`].
macro_rules! dotted_words {
    ($($part:expr),+ $(,)?) => {
        $crate::view::units::dotted([$($crate::view::units::Words::words(&$part)),+])
    };
}
pub(crate) use dotted_words as dotted;

/// Any kind of text. Absent text reads as empty.
pub trait Words {
    fn words(&self) -> &str;
}

macro_rules! words_by_deref {
    ($($kind:ty),+) => {$(
        impl Words for $kind {
            fn words(&self) -> &str {
                self
            }
        }
    )+};
}
words_by_deref!(str, String, Text, Id);

impl<T: Words + ?Sized> Words for &T {
    fn words(&self) -> &str {
        T::words(self)
    }
}

impl<T: Words> Words for Option<T> {
    fn words(&self) -> &str {
        self.as_ref().map_or("", T::words)
    }
}

/// The last `count` of `items`.
pub fn last<T>(items: &[T], count: usize) -> &[T] {
    &items[items.len().saturating_sub(count)..]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn durations_keep_two_units() {
        let shown = [-3.0, 44.9, 252.0, 7500.0, 273_600.0].map(duration);
        assert_eq!(shown, ["0s", "44s", "4m12s", "2h05m", "3d4h"]);
    }

    #[test]
    fn a_weekday_names_only_a_day_within_a_week() {
        let at = |day: &str| format!("2026-03-{day}T07:00:00Z").parse().unwrap();
        let shown = ["10", "09", "16", "17"].map(|day| clock_in(&TimeZone::UTC, at(day), at("10")));
        assert_eq!(shown, ["07:00", "Mon 07:00", "Mon 07:00", "17 Mar 07:00"]);
    }
}
