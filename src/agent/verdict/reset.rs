//! Reads when a limit lifts from the words of its message.

use std::sync::LazyLock;

use jiff::civil::{Date, Time};
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp, ZonedDateTime};
use regex::{Captures, Regex};

/// A clock time this little in the past has just gone by; it doesn't mean tomorrow.
const JUST_PAST: SignedDuration = SignedDuration::from_mins(5);
/// Longer than any window. A reset further off was misread.
const FURTHEST: SignedDuration = SignedDuration::from_hours(35 * 24);
const MONTHS: [&str; 12] =
    ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];

const CUE: &str = r"(?:resets?|try again|retry|available again)";
const AMOUNT: &str = concat!(
    r"(\d+(?:\.\d+)?) ?",
    r"(ms|milliseconds?|d(?:ays?)?|h(?:ou)?r?s?|m(?:in(?:ute)?s?)?|s(?:ec(?:ond)?s?)?)",
);

fn pattern(source: &str) -> Regex {
    Regex::new(&format!("(?i-u){source}")).expect("the pattern is ours, and tested")
}

static EPOCH: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"(?:\||resets?_?at["\\: =]+)(\d{10})\b"#));
static INSTANT: LazyLock<Regex> = LazyLock::new(|| {
    let instant = r"\d{4}-\d\d-\d\d[t ][\d:.]+(?:z|[+-]\d\d:?\d\d)";
    pattern(&format!(r#"{CUE}[a-z_"\\: ]{{1,8}}({instant})"#))
});
static DURATION: LazyLock<Regex> = LazyLock::new(|| {
    pattern(&format!(r"{CUE} (?:in|after):? ((?:{AMOUNT}(?:,| and)? ?)+)(?:\b|$)"))
});
static CLOCK: LazyLock<Regex> = LazyLock::new(|| {
    let date = concat!(
        r"(?:[a-z]{3,9},? )??(?<month>[a-z]{3})[a-z]*\.? ",
        r"(?<day>\d\d?)(?:st|nd|rd|th)?\b(?:,? (?<year>\d{4}))?",
    );
    let time = r"(?<hour>\d\d?)(?::(?<minute>\d\d))?(?::\d\d)? ?(?<half>[ap]m)?";
    let zone = r"\((?<zone>[\w/+-]+)\)|(?<utc>utc|gmt)\b";
    pattern(&format!(r"{CUE}(?: at| on)? (?:{date},?(?: at)? ?)?(?:{time})? ?(?:{zone})?"))
});

/// `now` is in the zone of a time that names none. With `is_today`, a time without a date is never
/// tomorrow's, so one that is long past says nothing.
pub fn parse(message: &str, now: &ZonedDateTime, is_today: bool) -> Option<Timestamp> {
    let message = message.replace(['\u{a0}', '\u{202f}'], " ");
    let all = |form: &'static Regex| form.captures_iter(&message);
    // The most exact form comes first.
    all(&EPOCH)
        .find_map(|found| Timestamp::from_second(found[1].parse().ok()?).ok())
        .or_else(|| all(&INSTANT).find_map(|found| found[1].parse().ok()))
        .or_else(|| all(&DURATION).find_map(|found| duration(&found, now)))
        .or_else(|| all(&CLOCK).find_map(|found| clock(&found, now, is_today)))
        .filter(|reset| reset.duration_since(now.timestamp()) < FURTHEST)
}

fn duration(found: &Captures, now: &ZonedDateTime) -> Option<Timestamp> {
    static EACH: LazyLock<Regex> = LazyLock::new(|| pattern(AMOUNT));
    let seconds = |amount: Captures| {
        let unit = match amount[2].to_lowercase().as_bytes() {
            [b'm', b's'] | [b'm', b'i', b'l', ..] => 0.001,
            [b'd', ..] => 86_400.0,
            [b'h', ..] => 3600.0,
            [b'm', ..] => 60.0,
            _ => 1.0,
        };
        Some(amount[1].parse::<f64>().ok()? * unit)
    };
    let total = EACH.captures_iter(&found[1]).map(seconds).sum::<Option<f64>>()?;
    let reset = now.timestamp().as_duration().as_secs_f64() + total;
    Timestamp::from_second(reset.ceil() as i64).ok()
}

fn clock(found: &Captures, now: &ZonedDateTime, is_today: bool) -> Option<Timestamp> {
    let text = |name| found.name(name).map(|part| part.as_str().to_lowercase());
    let number = |name| text(name)?.parse::<i8>().ok();
    let zone = match text("zone") {
        Some(name) => TimeZone::get(&name).unwrap_or_else(|_| now.time_zone().clone()),
        None => text("utc").map_or_else(|| now.time_zone().clone(), |_| TimeZone::UTC),
    };
    let hour = match (number("hour"), text("half").as_deref()) {
        (Some(hour @ 1..=12), Some(half)) => hour % 12 + if half == "pm" { 12 } else { 0 },
        (Some(hour), None) if number("minute").is_some() => hour,
        (None, _) if number("day").is_some() => 0,
        _ => return None,
    };
    let time = Time::new(hour, number("minute").unwrap_or(0), 0, 0).ok()?;
    let on = |date: Date| Some(zone.to_zoned_datetime(date.to_datetime(time)).ok()?.timestamp());
    let ahead = |slack| move |at: &Timestamp| now.timestamp().duration_since(*at) <= slack;
    let today = now.with_time_zone(zone.clone()).date();
    let Some(month) = text("month") else {
        let days =
            [today.yesterday().ok(), Some(today), today.tomorrow().ok().filter(|_| !is_today)];
        return days.into_iter().flatten().filter_map(on).find(ahead(JUST_PAST));
    };
    let month = MONTHS.iter().position(|&name| name == month)? as i8 + 1;
    let in_year = |year| on(Date::new(year, month, number("day")?).ok()?);
    match text("year") {
        Some(year) => in_year(year.parse().ok()?),
        None => (today.year() - 1..=today.year() + 1).filter_map(in_year).find(ahead(FURTHEST)),
    }
}
