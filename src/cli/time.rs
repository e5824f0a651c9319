//! Times and durations as people type them.

use std::time::Duration;

use jiff::{Span, Timestamp, ToSpan, ZonedDateTime, civil};

#[derive(Clone, Copy, PartialEq)]
enum Toward {
    Past = -1,
    Future = 1,
}

pub fn seconds(text: &str) -> Result<Duration, &'static str> {
    let seconds = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    seconds.ok_or("expected a number of seconds")
}

pub fn period(text: &str) -> Result<Duration, &'static str> {
    Some(seconds(text)?).filter(|it| it.as_millis() >= 100).ok_or("expected at least 0.1")
}

pub fn future(text: &str) -> Result<Timestamp, &'static str> {
    Some(ahead(text)?).filter(|time| *time > Timestamp::now()).ok_or("that time has passed")
}

/// Like [`future`], but a full time may have passed.
pub fn ahead(text: &str) -> Result<Timestamp, &'static str> {
    parse(text, &ZonedDateTime::now(), Toward::Future)
        .ok_or("expected a time such as 07:00, 8h, 3d or 2030-01-31T07:00")
}

pub fn past(text: &str) -> Result<Timestamp, &'static str> {
    parse(text, &ZonedDateTime::now(), Toward::Past)
        .ok_or("expected a time such as 2030-01-31, yesterday or 24h")
}

/// A day's name, a full time, the nearest time that the clock shows `07:00`, or a span such as `8h`.
fn parse(text: &str, now: &ZonedDateTime, toward: Toward) -> Option<Timestamp> {
    let local = |time: civil::DateTime| time.to_zoned_datetime(now.time_zone().clone()).ok();
    let clock = || {
        let today = now.with().time(civil::Time::strptime("%H:%M", text).ok()?).build().ok()?;
        let is_today = (today > *now) == (toward == Toward::Future);
        if is_today { Some(today) } else { today.checked_add((toward as i64).days()).ok() }
    };
    let span = || now.checked_add(text.parse::<Span>().ok()?.abs() * toward as i64).ok();
    let time = match text {
        "now" => Some(now.clone()),
        "today" => local(now.date().into()),
        "yesterday" => local(now.date().yesterday().ok()?.into()),
        "tomorrow" => local(now.date().tomorrow().ok()?.into()),
        _ if let Ok(exact) = text.parse() => return Some(exact),
        _ => text.parse().ok().and_then(local).or_else(clock).or_else(span),
    };
    time.map(|time| time.timestamp())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_are_read_in_the_users_zone_and_toward_their_end() {
        let now = "2027-03-27T23:00+01:00[+01:00]".parse().unwrap();
        for (text, toward, expected) in [
            ("07:00", Toward::Future, "2027-03-28T06:00:00Z"),
            ("7:00", Toward::Future, "2027-03-28T06:00:00Z"),
            ("23:30", Toward::Future, "2027-03-27T22:30:00Z"),
            ("1h 30m", Toward::Future, "2027-03-27T23:30:00Z"),
            ("3d", Toward::Future, "2027-03-30T22:00:00Z"),
            ("2027-03-29T08:00", Toward::Future, "2027-03-29T07:00:00Z"),
            ("07:00", Toward::Past, "2027-03-27T06:00:00Z"),
            ("23:30", Toward::Past, "2027-03-26T22:30:00Z"),
            ("today", Toward::Past, "2027-03-26T23:00:00Z"),
            ("yesterday", Toward::Past, "2027-03-25T23:00:00Z"),
            ("2027-03-01", Toward::Past, "2027-02-28T23:00:00Z"),
            ("2027-03-01T08:00:00Z", Toward::Past, "2027-03-01T08:00:00Z"),
            ("30m", Toward::Past, "2027-03-27T21:30:00Z"),
            ("2w", Toward::Past, "2027-03-13T22:00:00Z"),
        ] {
            assert_eq!(parse(text, &now, toward).unwrap().to_string(), expected, "{text}");
        }
        assert_eq!(future("2020-01-01T00:00Z"), Err("that time has passed"));
        assert!(future("soon").is_err() && past("lately").is_err());
    }
}
