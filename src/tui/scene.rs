//! What a page draws from: the data, the user's settings and the time.

use std::sync::Arc;

use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::keys::{Action, Keymap};
use super::text::{Compose, Styled, styled};
use super::theme::Theme;
use crate::program::Id;
use crate::run::{self, Run, Text};
use crate::view::{Commands, FileDiff, Glyphs, Mark, Need, QuotaView, Row, RunView};

/// How long each frame of the spinner stays. Any faster costs a slow link more than it shows.
pub const SPIN_MILLIS: i64 = 250;

/// What stays the same while the dashboard is open.
#[derive(Clone, Debug)]
pub struct Look {
    pub theme: Theme,
    pub glyphs: Glyphs,
    pub keymap: Keymap,
    pub zone: TimeZone,
    pub commands: Commands,
    pub read_only: bool,
}

/// What the screen needs read from disk, beyond the rows.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Want {
    pub run: Option<Id>,
    /// Replays the run up to this event.
    pub at: Option<u64>,
    pub extra: Extra,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Extra {
    #[default]
    Nothing,
    /// The files of one attempt of a step.
    Papers(Id, u32),
    /// One attempt's diff, or else the whole run's.
    Diff(Option<(Id, u32)>),
    Quota,
}

/// The answer to a [`Want`].
#[derive(Clone, Debug, Default)]
pub struct Data {
    pub want: Want,
    /// Newest first.
    pub rows: Arc<Vec<Arc<Row>>>,
    /// Older rows are still to come.
    pub is_partial: bool,
    /// Oldest first, so that nothing new pushes in.
    pub queue: Arc<Vec<Need>>,
    pub shown: Option<Arc<Shown>>,
    pub papers: Option<Arc<Papers>>,
    pub diff: Option<Arc<Result<Vec<FileDiff>, Text>>>,
    pub quota: Option<Arc<Result<QuotaView, Text>>>,
}

/// The run in focus.
#[derive(Debug)]
pub struct Shown {
    pub view: RunView,
    /// Only for asking `control` whether a request would be granted.
    pub run: Run,
    /// The latest event, which a replay has not reached.
    pub last_sequence: u64,
}

#[derive(Debug, Default, PartialEq)]
pub struct Papers {
    pub task: Text,
    pub reply: Text,
    pub transcript: Vec<run::Action>,
}

impl Data {
    pub fn view(&self, run: &Id) -> Option<&RunView> {
        self.shown.as_ref().map(|shown| &shown.view).filter(|view| view.row.run_id == *run)
    }

    pub fn row(&self, run: &Id) -> Option<&Row> {
        self.rows.iter().find(|row| row.run_id == *run).map(|row| &**row)
    }
}

#[derive(Clone, Copy)]
pub struct Scene<'a> {
    pub look: &'a Look,
    pub theme: &'a Theme,
    pub data: &'a Data,
    /// What the user typed after `/` on this page.
    pub query: &'a str,
    /// During a replay, the time of its event.
    pub now: Timestamp,
    /// There is room for panes side by side.
    pub is_wide: bool,
}

impl Scene<'_> {
    /// A mark in its colour, and a space. `Active` spins.
    pub fn mark(&self, mark: Mark) -> Styled {
        let tick = (self.now.as_millisecond() / SPIN_MILLIS) as usize;
        let symbol =
            if mark == Mark::Active { self.look.glyphs.spinner(tick) } else { mark.symbol() };
        styled(symbol, self.theme.of(mark)).plain(" ")
    }

    pub fn time(&self, at: Timestamp, format: &str) -> String {
        self.look.zone.to_datetime(at).strftime(format).to_string()
    }

    pub fn dim(&self, text: impl Into<String>) -> Styled {
        styled(text, self.theme.dim)
    }

    /// A key, and what it does.
    pub fn hint(&self, action: Action, label: &str) -> Styled {
        styled(self.look.keymap.hint(action), self.theme.accent)
            .add(format!(" {label}"), self.theme.dim)
    }

    /// Whether a list keeps the row that these words describe.
    pub fn passes(&self, words: &[&str]) -> bool {
        let found = |wanted| words.iter().any(|text| super::text::contains(text, wanted));
        self.query.is_empty() || self.query.split_whitespace().all(found)
    }
}
