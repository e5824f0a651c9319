//! The dashboard as JSON.

use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde::{Serialize, Serializer};

use super::story::LATEST_EVENTS;
use super::units::last;
use super::{Commands, Need, Observed, Row, RunView, Spend, StepView};
use crate::run::Record;

const SCHEMA_VERSION: &str = "bullswarm.workflow.dashboard.v1";

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct RunList {
    schema_version: &'static str,
    action: &'static str,
    count: usize,
    pub runs: Vec<Row>,
    needs_you: Vec<Need>,
    /// Only when the list holds every run.
    #[serde(skip_serializing_if = "Option::is_none")]
    spend: Option<Spend>,
}

impl RunList {
    /// Without `all`, finished runs appear only through what they need of the user.
    pub fn new(rows: Vec<Row>, all: bool, commands: &Commands, now: Timestamp) -> Self {
        let needs_you = Need::queue(rows.iter(), now, commands);
        let spend = all.then(|| Spend::new(rows.iter(), &TimeZone::system()));
        let listed = rows.into_iter().filter(|row| all || row.is_open());
        let runs: Vec<_> = listed.map(|row| row.with_commands(commands)).collect();
        Self {
            schema_version: SCHEMA_VERSION,
            action: "list",
            count: runs.len(),
            runs,
            needs_you,
            spend,
        }
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct RunDocument<'a> {
    schema_version: &'static str,
    action: &'static str,
    #[serde(flatten)]
    pub view: RunView,
    #[serde(serialize_with = "one_at_a_time")]
    steps: &'a Observed,
    events: &'a [Record],
}

impl<'a> RunDocument<'a> {
    pub fn new(seen: &'a Observed, commands: &Commands) -> Self {
        let (view, events) =
            (RunView::new(seen, commands), last(seen.story.records(), LATEST_EVENTS));
        Self { schema_version: SCHEMA_VERSION, action: "show", view, steps: seen, events }
    }
}

fn one_at_a_time<S: Serializer>(seen: &Observed, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(seen.story.nodes().map(|node| StepView::new(seen, node)))
}
