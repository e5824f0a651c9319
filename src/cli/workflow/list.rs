//! `workflow runs`: the runs, one a line.

use jiff::{Timestamp, ZonedDateTime};
use serde::Serialize;

use crate::catalog::{self, Scope};
use crate::cli::output::columns;
use crate::cli::{Context, Outcome, commands, time};
use crate::program::Id;
use crate::run::Text;
use crate::view::units::{dotted, elapsed};
use crate::view::{NeedKind, Row};

#[derive(clap::Args)]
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
    #[command(flatten)]
    range: Range,
    /// At most this many
    #[arg(long, value_name = "N")]
    limit: Option<usize>,
}

#[derive(clap::Args, Serialize)]
struct Range {
    /// Only runs started at or after this: a date, a time, today, yesterday, 24h, 7d or 2w
    #[arg(long, value_name = "TIME", value_parser = time::past, aliases = ["from", "started-after"])]
    since: Option<Timestamp>,
    /// Only runs started before this
    #[arg(long, value_name = "TIME", value_parser = time::past, aliases = ["to", "started-before"])]
    until: Option<Timestamp>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Listing {
    ongoing: bool,
    historical: bool,
    name: Option<String>,
    initiated_range: Range,
    count: usize,
    runs: Vec<Listed>,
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
        let Self { all, historical, name, range, limit } = self;
        let (ongoing, historical) = (!historical, all || historical);
        let part = name.as_deref().map(str::to_lowercase);
        let is_wanted = |row: &Row| {
            (if row.is_open() { ongoing } else { historical })
                && part.as_ref().is_none_or(|part| row.goal.to_lowercase().contains(part))
                && range.since.is_none_or(|since| row.started_at >= since)
                && range.until.is_none_or(|until| row.started_at < until)
        };
        let scope = if historical { Scope::All } else { Scope::Current };
        let rows = catalog::newest(&cx.home, scope, limit.unwrap_or(usize::MAX), is_wanted);
        let (count, runs) = (rows.len(), rows.into_iter().map(Listed::new).collect());
        let listing = Listing { ongoing, historical, name, initiated_range: range, count, runs };
        cx.out.reply(&listing, || match &listing.runs[..] {
            [] if historical => "no run matches".into(),
            [] => {
                let all = commands().workflow(&["runs", "--all"]);
                format!("no run is ongoing; `{all}` lists the finished ones")
            }
            runs => table(runs),
        })
    }
}

impl Listed {
    fn new(row: Row) -> Self {
        let needs = row.needs_you.iter();
        let waiting = needs.filter(|it| matches!(it.kind, NeedKind::Gate | NeedKind::OutOfRounds));
        let waiting_for = waiting.filter_map(|need| need.action_id.clone()).collect();
        let row = row.with_commands(commands());
        Self { actions_succeeded: row.steps_ok, actions_total: row.steps_total, waiting_for, row }
    }
}

fn table(runs: &[Listed]) -> String {
    let now = ZonedDateTime::now();
    columns(runs.iter().map(|Listed { row, .. }| {
        let need = row.needs_you.first().map_or("", |need| &need.headline);
        [
            format!("{} {}", row.status.mark().symbol(), row.short_id),
            row.status_words(),
            now.time_zone().to_datetime(row.started_at).strftime("%F %H:%M").to_string(),
            format!("{:>6}", elapsed(row.started_at, row.until(now.timestamp()))),
            format!("{:>7}", format!("{}/{}", row.steps_ok, row.steps_total)),
            dotted([&*Text::line(&row.title(), 80), need]),
        ]
    }))
}
