//! One pass over the screen, which paints it and uses at most one gesture on the way.
//!
//! So a page is one function: where it draws a thing, it also says what a key or a click does to
//! that. A pass with a gesture is thrown away, and the next one shows its result.

mod field;
mod list;
mod memo;
mod paint;
mod reader;
mod sheet;

use std::path::PathBuf;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use ratatui::buffer::Buffer;
use ratatui::layout::Position;
pub use ratatui::layout::Rect;

pub use field::{Field, Typed};
pub use list::List;
pub use memo::{Memo, Same};
pub use paint::{Pane, as_text, padded, take_bottom, take_left, take_top};
pub use reader::Reader;
pub use sheet::Sheet;

use super::data::{Data, Extra, Wanted};
use super::keys::{Action, Keymap};
use super::pages::Page;
use super::text::{Ink, Line, accent, dim};
use super::theme::Theme;
use crate::program::Id;
use crate::run::Request;
use crate::view::units::clock_in;
use crate::view::{Commands, Glyphs};

/// How long each frame of the spinner stays. Any faster costs a slow link more than it shows.
pub const SPIN_MILLIS: i64 = 333;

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

/// What every page is drawn from.
pub struct Scene {
    pub look: Look,
    pub data: Data,
    /// During a replay, the time of its event.
    pub now: Timestamp,
    /// There is room for panes side by side.
    pub is_wide: bool,
}

impl Scene {
    pub fn time(&self, at: Timestamp, format: &str) -> String {
        self.look.zone.to_datetime(at).strftime(format).to_string()
    }

    pub fn clock(&self, at: Timestamp) -> String {
        clock_in(&self.look.zone, at, self.now)
    }

    /// A key, and what it does.
    pub fn key(&self, action: Action, label: &str) -> Line {
        accent(self.look.keymap.hint(action)) + dim(format!(" {label}").trim_end())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Gesture {
    Key(Action),
    Click(Position),
    /// With `Up` or `Down`.
    Wheel(Position, Action),
}

/// What a gesture asks of the dashboard as a whole.
pub enum Intent {
    Open(Page),
    /// Closes all but this many pages.
    Keep(usize),
    /// Asks the user to confirm a request to the run in focus.
    Propose(Request),
    /// A dialog's yes or no.
    Answer(bool),
    /// The palette's choices.
    Act(Action),
    GoTo(Id),
}

/// What the user is looking at, which is what commands act on.
#[derive(Clone, Debug, Default)]
pub struct Focus {
    pub run: Option<Id>,
    pub step: Option<Id>,
    pub attempt: Option<u32>,
    pub extra: Option<Wanted>,
    /// What the editor opens.
    pub file: Option<PathBuf>,
    /// What is copied, when that isn't the file's path or the run's id.
    pub text: Option<String>,
    /// The keys that the page has its own use for.
    pub keys: Vec<Action>,
}

pub struct Ui<'a> {
    pub scene: &'a Scene,
    /// What the user typed after `/` on this page.
    pub query: &'a str,
    pub cells: Buffer,
    /// `None` once something has used it.
    pub gesture: Option<Gesture>,
    pub intent: Option<Intent>,
    pub focus: Focus,
    /// For the footer, most useful first.
    pub hints: Vec<(Action, &'static str)>,
}

impl<'a> Ui<'a> {
    pub fn new(scene: &'a Scene, query: &'a str, area: Rect) -> Self {
        let mut cells = Buffer::empty(area);
        cells.set_style(area, scene.look.theme.style(Ink::Text));
        let (focus, hints) = (Focus::default(), Vec::new());
        Self { scene, query, cells, gesture: None, intent: None, focus, hints }
    }

    /// Looks at the gesture without using it.
    pub fn is_pressing(&self, action: Action) -> bool {
        self.gesture == Some(Gesture::Key(action))
    }

    pub fn is_pointing_at(&self, area: Rect) -> bool {
        matches!(self.gesture, Some(Gesture::Click(at) | Gesture::Wheel(at, _)) if area.contains(at))
    }

    pub fn pressed(&mut self, action: Action) -> bool {
        self.focus.keys.push(action);
        self.gesture.take_if(|it| *it == Gesture::Key(action)).is_some()
    }

    /// 1 when `forward` was pressed, -1 for `back`, and otherwise 0.
    pub fn stepped(&mut self, forward: Action, back: Action) -> isize {
        isize::from(self.pressed(forward)) - isize::from(self.pressed(back))
    }

    pub fn clicked(&mut self, area: Rect) -> bool {
        self.gesture.take_if(|it| matches!(it, Gesture::Click(at) if area.contains(*at))).is_some()
    }

    /// A click on `area` counts as the key for `action`.
    pub fn button(&mut self, area: Rect, action: Action) {
        if self.clicked(area) {
            self.gesture = Some(Gesture::Key(action));
        }
    }

    /// Where a key or the wheel moves a position in `pane`. The end is `usize::MAX`.
    fn scrolled(&mut self, pane: Pane, from: usize, page: usize, notch: usize) -> Option<usize> {
        let (action, by) = match self.gesture? {
            Gesture::Key(action) if pane.has_focus => (action, 1),
            Gesture::Wheel(at, action) if pane.area.contains(at) => (action, notch),
            _ => return None,
        };
        let to = match action {
            Action::Up => from.saturating_sub(by),
            Action::Down => from + by,
            Action::PageUp => from.saturating_sub((page / 2).max(1)),
            Action::PageDown => from + (page / 2).max(1),
            Action::Top => 0,
            Action::Bottom => usize::MAX,
            _ => return None,
        };
        self.gesture = None;
        Some(to)
    }

    pub fn open(&mut self, page: Page) {
        self.intent = Some(Intent::Open(page));
    }

    /// Hints in the key table's own words.
    pub fn hint(&mut self, actions: &[Action]) {
        self.hints.extend(actions.iter().map(|&action| (action, action.label())));
    }

    pub fn hint_as(&mut self, action: Action, label: &'static str) {
        self.hints.push((action, label));
    }

    /// Asks the feed for something, and returns it once it has come.
    pub fn fetch(&mut self, wanted: Wanted) -> Option<&'a Extra> {
        let data = &self.scene.data;
        self.focus.extra = Some(wanted);
        data.extra.as_ref().filter(|_| data.want.extra == self.focus.extra)
    }
}
