//! What the screen asks of the feed, and what it gets back.

use std::collections::HashMap;
use std::sync::Arc;

use jiff::Timestamp;

use crate::program::Id;
use crate::run::{Action, Node, Text};
use crate::view::{Commands, FileDiff, Need, Observed, QuotaView, Row, RunView, StepView};

/// What the screen needs read from disk, beyond the rows.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Want {
    pub run: Option<Id>,
    /// Replays the run up to this event.
    pub at: Option<u64>,
    pub extra: Option<Wanted>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Wanted {
    /// The files of one attempt of a step.
    Papers(Id, u32),
    /// One attempt's diff, or else the whole run's.
    Diff(Option<(Id, u32)>),
    Quota,
}

/// The answer to a [`Want`]. A part keeps its identity for as long as it stays the same.
#[derive(Clone, Debug, Default)]
pub struct Data {
    pub want: Want,
    pub listing: Arc<Listing>,
    pub shown: Option<Arc<Shown>>,
    pub extra: Option<Extra>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Extra {
    Papers(Arc<Papers>),
    Diff(Arc<Vec<FileDiff>>),
    Quota(Arc<QuotaView>),
    Failed(Text),
}

#[derive(Debug, Default, PartialEq)]
pub struct Papers {
    pub task: Text,
    pub reply: Text,
    pub transcript: Vec<Action>,
}

impl Data {
    pub fn shown(&self, run: Option<&Id>) -> Option<&Arc<Shown>> {
        self.shown.as_ref().filter(|shown| Some(&shown.view.row.run_id) == run)
    }
}

/// The run in focus.
#[derive(Debug)]
pub struct Shown {
    pub seen: Observed,
    pub view: RunView,
    /// The latest event, which a replay has not reached.
    pub last_sequence: u64,
    /// Why a resume would be refused. Finding that out visits every step, so no frame does it.
    pub why_not_resume: Option<Text>,
}

impl Shown {
    pub fn node(&self, id: &str) -> Option<&Node> {
        self.seen.run().present(id)
    }

    pub fn step(&self, id: &str) -> Option<StepView> {
        Some(StepView::new(&self.seen, self.node(id)?))
    }
}

/// Every run, in the order shown and counted, so that no frame has to visit them all.
#[derive(Debug, Default)]
pub struct Listing {
    /// What needs the user, oldest first; then the open runs and the rest, newest first.
    pub entries: Vec<Entry>,
    pub by_id: HashMap<Id, Arc<Row>>,
    pub needs: usize,
    pub live: usize,
    /// False while older runs are still to come.
    pub is_whole: bool,
}

#[derive(Debug)]
pub enum Entry {
    Need(Box<Need>),
    Run(Arc<Row>),
}

impl Listing {
    /// `rows` come newest first.
    pub fn new(mut rows: Vec<Arc<Row>>, is_whole: bool, commands: &Commands) -> Self {
        let queue = Need::queue(rows.iter().map(|row| &**row), Timestamp::now(), commands);
        rows.sort_by_key(|row| !row.is_open());
        let needs = queue.into_iter().map(|need| Entry::Need(need.into()));
        Self {
            by_id: rows.iter().map(|row| (row.run_id.clone(), row.clone())).collect(),
            needs: needs.len(),
            live: rows.iter().filter(|row| row.status.is_live()).count(),
            entries: needs.chain(rows.into_iter().map(Entry::Run)).collect(),
            is_whole,
        }
    }

    pub fn row(&self, run: &Id) -> Option<&Row> {
        self.by_id.get(run).map(|row| &**row)
    }

    pub fn has_need(&self, run: &Id, key: &str) -> bool {
        self.row(run).is_some_and(|row| row.needs_you.iter().any(|need| need.key() == key))
    }

    pub fn queue(&self) -> impl Iterator<Item = &Need> + Clone {
        self.entries.iter().map_while(|entry| match entry {
            Entry::Need(need) => Some(&**need),
            Entry::Run(_) => None,
        })
    }

    pub fn rows(&self) -> impl Iterator<Item = &Arc<Row>> + Clone {
        self.entries.iter().filter_map(|entry| match entry {
            Entry::Need(_) => None,
            Entry::Run(row) => Some(row),
        })
    }

    /// The queue holds a need whose time in it is up.
    pub fn has_expired(&self) -> bool {
        let mut rows = self.queue().filter_map(|need| self.row(&need.run_id));
        rows.any(|row| row.pressing_needs(Timestamp::now()).is_empty())
    }

    /// The needs that have come, and the runs that have ended, since `before`.
    pub fn news<'a>(&'a self, before: &'a Self) -> impl Iterator<Item = String> {
        let had_ended =
            |row: &Row| before.row(&row.run_id).is_some_and(|it| it.status.is_finished());
        let needs = self.queue().filter(|need| !before.has_need(&need.run_id, &need.key()));
        let ended = self.rows().filter(move |row| row.status.is_finished() && !had_ended(row));
        let needs = needs.map(|it| format!("{} needs you: {}", it.short_id, it.headline));
        needs
            .chain(ended.map(|it| format!("{} {}: {}", it.short_id, it.status_words(), it.title())))
    }
}
