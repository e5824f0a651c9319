//! `workflow runs`: the runs, one a line.

use jiff::{Span, Timestamp, ZonedDateTime, civil};
use serde::Serialize;

use crate::catalog::{self, Scope};
use crate::cli::{Context, Exit, Outcome};
use crate::program::Id;
use crate::run::Text;
use crate::view::units::{dotted, elapsed};
use crate::view::{NeedKind, Row};

/// List runs, newest first: the unfinished ones, unless told otherwise
#[derive(Debug, Default, clap::Args)]
#[command(after_help = "Example:\n  bullswarm workflow runs --all --since 7d --name parser")]
pub struct List {
    /// Finished runs too
    #[arg(long)]
    all: bool,
    /// Only finished runs
    #[arg(long, conflicts_with = "all")]
    historical: bool,
    /// Only runs whose goal contains this, in any letter case
    #[arg(long, value_name = "TEXT")]
    name: Option<String>,
    /// Only runs started at or after this: a date, a time, today, yesterday, 24h, 7d or 2w
    #[arg(long, value_name = "TIME", value_parser = past_time_now, aliases = ["from", "started-after"])]
    since: Option<Timestamp>,
    /// Only runs started before this
    #[arg(long, value_name = "TIME", value_parser = past_time_now, aliases = ["to", "started-before"])]
    until: Option<Timestamp>,
    /// At most this many
    #[arg(long, value_name = "N")]
    limit: Option<usize>,
}

fn past_time_now(text: &str) -> Result<Timestamp, String> {
    past_time(text, &ZonedDateTime::now())
        .ok_or_else(|| "expected a time such as 2030-01-31, yesterday or 24h".into())
}

fn past_time(text: &str, now: &ZonedDateTime) -> Option<Timestamp> {
    let local = |time: civil::DateTime| {
        Some(time.to_zoned_datetime(now.time_zone().clone()).ok()?.timestamp())
    };
    match text {
        "now" => Some(now.timestamp()),
        "today" => local(now.date().into()),
        "yesterday" => local(now.date().yesterday().ok()?.into()),
        "tomorrow" => local(now.date().tomorrow().ok()?.into()),
        _ => {
            let ago = || Some(now.checked_sub(text.parse::<Span>().ok()?.abs()).ok()?.timestamp());
            text.parse().ok().or_else(|| local(text.parse().ok()?)).or_else(ago)
        }
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Listing<'a> {
    ongoing: bool,
    historical: bool,
    name: &'a Option<String>,
    initiated_range: Range,
    count: usize,
    runs: Vec<Listed>,
}

#[derive(Serialize)]
struct Range {
    since: Option<Timestamp>,
    until: Option<Timestamp>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Listed {
    #[serde(flatten)]
    row: Row,
    actions_succeeded: usize,
    actions_total: usize,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    waiting_for: Vec<Id>,
}

impl List {
    pub fn run(self, cx: &Context) -> Outcome {
        let (ongoing, historical) = (!self.historical, self.all || self.historical);
        let name = self.name.as_deref().map(str::to_lowercase);
        let is_wanted = |row: &Row| {
            (if row.is_open() { ongoing } else { historical })
                && name.as_ref().is_none_or(|name| row.goal.to_lowercase().contains(name))
                && self.since.is_none_or(|since| row.started_at >= since)
                && self.until.is_none_or(|until| row.started_at < until)
        };
        let (rows, commands) = (
            catalog::rows(&cx.home, if historical { Scope::All } else { Scope::Current }),
            cx.commands(),
        );
        let rows = rows.into_iter().filter(is_wanted).take(self.limit.unwrap_or(usize::MAX));
        let runs: Vec<_> = rows.map(|row| Listed::new(row.with_commands(&commands))).collect();
        let initiated_range = Range { since: self.since, until: self.until };
        let listing = Listing {
            ongoing,
            historical,
            name: &self.name,
            initiated_range,
            count: runs.len(),
            runs,
        };
        cx.out.either(&listing, || match &listing.runs[..] {
            [] if historical => "no run matches".into(),
            [] => format!(
                "no run is ongoing; `{}` lists the finished ones",
                commands.workflow(&["runs", "--all"])
            ),
            runs => table(runs),
        })?;
        Ok(Exit::Success)
    }
}

impl Listed {
    fn new(row: Row) -> Self {
        let waiting = row
            .needs_you
            .iter()
            .filter(|it| matches!(it.kind, NeedKind::Gate | NeedKind::OutOfRounds));
        let waiting_for = waiting.filter_map(|need| need.action_id.clone()).collect();
        Self { actions_succeeded: row.steps_ok, actions_total: row.steps_total, waiting_for, row }
    }
}

fn table(runs: &[Listed]) -> String {
    let now = ZonedDateTime::now();
    let width = runs.iter().map(|it| it.row.status_words().len()).max().unwrap_or(0);
    let line = |Listed { row, .. }: &Listed| {
        let started = now.time_zone().to_datetime(row.started_at).strftime("%F %H:%M");
        let (steps, took) = (
            format!("{}/{}", row.steps_ok, row.steps_total),
            elapsed(row.started_at, row.until(now.timestamp())),
        );
        let need = row.needs_you.first().map_or("", |need| &need.headline);
        let about = dotted([&*Text::line(&row.title(), 80), need]);
        let (mark, status) = (row.status.mark().symbol(), row.status_words());
        format!(
            "{mark} {}  {status:width$}  {started}  {took:>6}  {steps:>7}  {about}",
            row.short_id
        )
    };
    runs.iter().map(line).collect::<Vec<_>>().join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_are_read_in_the_users_zone() {
        let now = "2027-03-27T10:30+01:00[+01:00]".parse().unwrap();
        for (text, expected) in [
            ("today", "2027-03-26T23:00:00Z"),
            ("yesterday", "2027-03-25T23:00:00Z"),
            ("2027-03-01", "2027-02-28T23:00:00Z"),
            ("2027-03-01T08:00:00Z", "2027-03-01T08:00:00Z"),
            ("30m", "2027-03-27T09:00:00Z"),
            ("2w", "2027-03-13T09:30:00Z"),
        ] {
            assert_eq!(past_time(text, &now).unwrap().to_string(), expected, "{text}");
        }
        assert_eq!(past_time("lately", &now), None);
    }
}
