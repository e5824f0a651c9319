//! A journal with its fold, and each event in words.

use std::sync::Arc;

use jiff::Timestamp;
use serde::Serialize;
use serde_json::{Map, Value};

use super::units::{dotted, duration, last};
use super::{Mark, Phases, narrate};
use crate::program::Id;
use crate::run::{Event, Node, Record, Run, Text};

pub(super) const LATEST_EVENTS: usize = 200;

/// Who is told of an event.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Weight {
    /// Only a watcher that asked for everything.
    Detail,
    Notable,
    /// The caller may have to act.
    Trouble,
}

/// One line of the timeline, and of `workflow watch`.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Moment {
    #[serde(rename = "type")]
    pub kind: &'static str,
    pub sequence: u64,
    pub at: Timestamp,
    pub mark: Mark,
    pub weight: Weight,
    /// The step, gate or loop that it is about.
    pub action_id: Option<Id>,
    pub headline: Text,
    pub note: Text,
    /// How long the step took.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub duration_sec: Option<f64>,
    /// Lines that belong under it: an answer, unfinished items, a failed check's output.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub details: Vec<Text>,
    /// The values behind the words.
    #[serde(flatten)]
    pub facts: Map<String, Value>,
}

impl Moment {
    pub fn line(&self) -> String {
        let took = self.duration_sec.map(duration);
        format!("{} {}", self.mark.symbol(), dotted!(self.headline, self.note, took))
    }

    /// The timeline leaves out what Live, or a neighbouring line, already says.
    pub fn is_on_timeline(&self) -> bool {
        match self.kind {
            "action.started" | "evidence.recorded" => false,
            "stage.completed" => self.facts["stepsTotal"] != 1,
            _ => true,
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Story {
    /// Shared with [`Story::latest`], and copied only if an event comes while that is held.
    run: Arc<Run>,
    phases: Arc<Phases>,
    records: Vec<Record>,
    moments: Vec<Arc<Moment>>,
    is_brief: bool,
}

impl Story {
    /// One that keeps only what the dashboard shows: the timeline, and the latest events.
    pub fn brief() -> Self {
        Self { is_brief: true, ..Self::default() }
    }

    /// Each event is worded at once, so that later ones never change what it said.
    pub fn push(&mut self, record: Record) {
        Arc::make_mut(&mut self.run).apply(&record);
        if matches!(
            record.event,
            Event::RunStarted(_)
                | Event::ProgramRevised(_)
                | Event::PlannerFinished(_)
                | Event::StepExpanded { .. }
        ) {
            self.phases = Phases::of(&self.run).into();
        }
        let moments = narrate(&self.run, &self.phases, &record);
        self.moments
            .extend(moments.filter(|it| !self.is_brief || it.is_on_timeline()).map(Arc::new));
        if self.is_brief && self.records.len() == 2 * LATEST_EVENTS {
            self.records.drain(..LATEST_EVENTS);
        }
        self.records.push(record);
    }

    /// The same run with only its latest events. It costs the same at any size.
    pub fn latest(&self) -> Self {
        let records = last(&self.records, LATEST_EVENTS).to_vec();
        Self { run: self.run.clone(), phases: self.phases.clone(), records, ..Self::brief() }
    }

    pub fn run(&self) -> &Run {
        &self.run
    }

    pub fn phases(&self) -> &Phases {
        &self.phases
    }

    /// The steps, gates and loops, in the order of the phases.
    pub fn nodes(&self) -> impl Iterator<Item = &Node> {
        self.phases.iter().flat_map(|(_, nodes)| nodes).map(|&index| &self.run.nodes()[index])
    }

    pub fn records(&self) -> &[Record] {
        &self.records
    }

    pub fn moments_after(&self, sequence: u64) -> &[Arc<Moment>] {
        &self.moments[self.moments.partition_point(|moment| moment.sequence <= sequence)..]
    }
}

impl FromIterator<Record> for Story {
    fn from_iter<I: IntoIterator<Item = Record>>(records: I) -> Self {
        let mut story = Self::default();
        records.into_iter().for_each(|record| story.push(record));
        story
    }
}
