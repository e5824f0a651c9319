//! The dashboard's state. It takes events and data, and returns effects; it does no IO.

mod chrome;
mod commands;
mod deed;
mod dialog;
mod draw;
mod palette;

use std::path::PathBuf;
use std::sync::Arc;

use crossterm::event::{Event, KeyModifiers, MouseButton, MouseEvent, MouseEventKind};
use jiff::{SignedDuration, Timestamp};

pub use self::deed::Deed;
use self::dialog::Dialog;
use self::palette::Palette;
use super::data::{Data, Want};
use super::keys::Action;
use super::pages::{self, Page};
use super::ui::{Field, Focus, Gesture, Intent, Look, Rect, Scene, Typed, Ui};
use crate::program::Id;
use crate::run::Text;
use crate::view::Mark;

const NOTICE_STAYS: SignedDuration = SignedDuration::from_secs(8);

#[derive(Clone, Debug, PartialEq)]
pub enum Effect {
    Quit,
    Suspend,
    Repaint,
    Refresh,
    CaptureMouse(bool),
    Perform(Deed),
    Edit(PathBuf),
    Copy(String),
    /// Rings the bell, and raises a notification.
    Alert(String),
}

/// What became of an effect.
#[derive(Debug)]
pub enum Report {
    Done(Text),
    Failed(Text),
    Launched(Id),
    /// The deed has been previewed, and awaits a last yes.
    Confirm(Deed, Vec<Text>),
}

enum Overlay {
    Find(Field),
    Dialog(Dialog),
    Palette(Palette),
}

struct Notice {
    mark: Mark,
    text: Text,
    until: Timestamp,
}

pub struct App {
    scene: Scene,
    now: Timestamp,
    /// Of the latest frame.
    area: Rect,
    focus: Focus,
    /// The list of runs, and the pages opened from it.
    pages: Vec<Page>,
    overlay: Option<Overlay>,
    notice: Option<Notice>,
    /// The event that a replay of the open run has reached.
    replay: Option<u64>,
    /// A run that was started here, to be opened once it is listed.
    awaited: Option<Id>,
    /// A goal that has not started, so that it need not be typed again.
    draft: Option<Deed>,
    /// Known only when the terminal reports it.
    is_looked_at: bool,
    pub captures_mouse: bool,
    pub effects: Vec<Effect>,
}

impl App {
    /// Opens on `run`, as it was at the event `at`.
    pub fn new(look: Look, run: Option<Id>, at: Option<u64>, captures_mouse: bool) -> Self {
        let (now, mut pages) = (Timestamp::now(), vec![pages::runs::page(run.as_ref())]);
        pages.extend(run.as_ref().map(pages::run::page));
        Self {
            scene: Scene { look, data: Data::default(), now, is_wide: true },
            now,
            area: Rect::default(),
            pages,
            focus: Focus { run, ..Focus::default() },
            overlay: None,
            notice: None,
            replay: at,
            awaited: None,
            draft: None,
            is_looked_at: false,
            captures_mouse,
            effects: Vec::new(),
        }
    }

    fn top(&self) -> &Page {
        &self.pages[self.pages.len() - 1]
    }

    fn search_for(&mut self, query: String) {
        let top = self.pages.len() - 1;
        self.pages[top].query = query;
    }

    /// What the latest frame asked for.
    pub fn want(&self) -> Want {
        Want { run: self.focus.run.clone(), at: self.replay, extra: self.focus.extra.clone() }
    }

    pub fn set_time(&mut self, now: Timestamp) {
        self.now = now;
        self.notice.take_if(|notice| notice.until <= now);
    }

    pub fn receive(&mut self, data: Data) {
        let listing = data.listing.clone();
        let before = std::mem::replace(&mut self.scene.data, data).listing;
        if Arc::ptr_eq(&listing, &before) || !listing.is_whole {
            return;
        }
        // What the first look finds is no news.
        if before.is_whole && !self.is_looked_at {
            let news: Vec<_> = listing.news(&before).take(3).collect();
            self.effects.extend((!news.is_empty()).then(|| Effect::Alert(news.join("; "))));
        }
        self.open_awaited();
        if self.pages.iter().flat_map(|page| &page.run).any(|run| listing.row(run).is_none()) {
            self.keep(1);
            self.tell(Mark::Warning, "That run was deleted.");
        }
        self.pages.retain(|page| match page.run.as_ref().zip(page.need.as_ref()) {
            Some((run, need)) => listing.has_need(run, need),
            None => true,
        });
    }

    pub fn report(&mut self, report: Report) {
        match report {
            Report::Done(text) => self.tell(Mark::Done, text),
            Report::Failed(why) => self.tell(Mark::Failed, why),
            Report::Launched(run) => {
                self.tell(Mark::Done, "Started.");
                (self.awaited, self.draft) = (Some(run), None);
                self.open_awaited();
            }
            // The next key is meant for what is open now, and must not answer this.
            Report::Confirm(..) if self.overlay.is_some() => {
                self.tell(Mark::Blocked, "Not rewound: you had moved on before its preview came.")
            }
            Report::Confirm(deed, findings) => {
                self.notice = None;
                self.overlay = Some(Overlay::Dialog(Dialog::new(deed, findings, &self.scene)));
            }
        }
    }

    fn open_awaited(&mut self) {
        if let Some(run) = self.awaited.take_if(|run| self.scene.data.listing.row(run).is_some()) {
            self.open_run(&run);
        }
    }

    fn open_run(&mut self, run: &Id) {
        self.keep(1);
        self.pages.push(pages::run::page(run));
    }

    /// Closes all but this many pages. The list of runs always stays.
    fn keep(&mut self, pages: usize) {
        self.pages.truncate(pages.max(1));
        self.replay.take_if(|_| pages <= 1);
    }

    fn tell(&mut self, mark: Mark, text: impl Into<Text>) {
        self.notice = Some(Notice { mark, text: text.into(), until: self.now + NOTICE_STAYS });
    }

    /// Takes events that arrived together.
    pub fn handle(&mut self, events: &[Event]) {
        let is_typed = |event: &Event| event.is_key_press() || event.is_paste();
        let first = events.iter().position(is_typed);
        let last = events.iter().rposition(is_typed);
        for (place, event) in events.iter().enumerate() {
            let had_dialog = matches!(self.overlay, Some(Overlay::Dialog(_)));
            match event {
                Event::FocusGained => self.is_looked_at = true,
                Event::FocusLost => self.is_looked_at = false,
                Event::Mouse(mouse) => self.point(*mouse),
                _ if is_typed(event) => self.type_key(event, first == last, Some(place) == last),
                _ => {}
            }
            // Whatever came in one burst with the key that opened or closed a dialog is no answer.
            if had_dialog != matches!(self.overlay, Some(Overlay::Dialog(_))) {
                break;
            }
        }
    }

    fn type_key(&mut self, event: &Event, is_alone: bool, is_last: bool) {
        self.notice = None;
        let key = event.as_key_press_event();
        let is_chord = key.is_some_and(|key| key.modifiers == KeyModifiers::CONTROL);
        match (&mut self.overlay, key.and_then(|key| self.scene.look.keymap.action(key))) {
            (None, Some(action)) => self.offer(Gesture::Key(action)),
            (None, None) => {}
            (_, Some(it @ (Action::Suspend | Action::Repaint))) if is_chord => self.command(it),
            (Some(Overlay::Dialog(dialog)), _) => {
                if let Some(yes) = dialog.handle(event, is_alone, is_last) {
                    self.answer(yes);
                }
            }
            (Some(Overlay::Palette(palette)), _) => match palette.handle(event, is_last) {
                Typed::Edited => {}
                Typed::Submitted => self.offer(Gesture::Key(Action::Open)),
                Typed::Abandoned => self.overlay = None,
                Typed::Moved(action) => self.offer(Gesture::Key(action)),
            },
            (Some(Overlay::Find(field)), _) => {
                let typed = field.handle(event, true);
                let query = if typed == Typed::Abandoned { "" } else { field.0.value() }.to_owned();
                self.search_for(query);
                match typed {
                    Typed::Edited => {}
                    Typed::Submitted | Typed::Abandoned => self.overlay = None,
                    Typed::Moved(action) => self.offer(Gesture::Key(action)),
                }
            }
        }
    }

    fn point(&mut self, mouse: MouseEvent) {
        let at = (mouse.column, mouse.row).into();
        match mouse.kind {
            MouseEventKind::Down(MouseButton::Left) => self.offer(Gesture::Click(at)),
            MouseEventKind::ScrollUp => self.offer(Gesture::Wheel(at, Action::Up)),
            MouseEventKind::ScrollDown => self.offer(Gesture::Wheel(at, Action::Down)),
            _ => {}
        }
    }

    /// Whatever is on screen has the first use of a gesture.
    fn offer(&mut self, gesture: Gesture) {
        if gesture == Gesture::Key(Action::Back) && !self.top().query.is_empty() {
            return self.search_for(String::new());
        }
        let Ui { gesture: left, intent, .. } = self.pass(Some(gesture));
        let intent = match (intent, left) {
            (Some(intent), _) => intent,
            (_, Some(Gesture::Key(action))) if left == Some(gesture) => {
                return self.command(action);
            }
            // A click on something that stands for a key.
            (_, Some(Gesture::Key(action))) => Intent::Act(action),
            _ => return,
        };
        self.overlay.take_if(|overlay| !matches!(overlay, Overlay::Dialog(_)));
        match intent {
            Intent::Open(page) => self.pages.push(page),
            Intent::Keep(pages) => self.keep(pages),
            Intent::Answer(yes) => self.answer(yes),
            Intent::Act(action) => self.offer(Gesture::Key(action)),
            Intent::GoTo(run) => self.open_run(&run),
            Intent::Propose(request) => {
                let run = self.focus.run.clone().unwrap_or_default();
                self.propose(Deed::may_act(&self.scene).map(|()| Deed::Ask { run, request }));
            }
        }
    }

    fn propose(&mut self, deed: Result<Deed, Text>) {
        match deed.map(|deed| Dialog::new(deed, Vec::new(), &self.scene)) {
            Ok(dialog) => self.overlay = Some(Overlay::Dialog(dialog)),
            Err(why) => self.tell(Mark::Blocked, format!("Not now: {why}")),
        }
    }

    fn answer(&mut self, yes: bool) {
        if let Some(Overlay::Dialog(dialog)) = self.overlay.as_mut().filter(|_| yes) {
            let Some(deed) = dialog.confirmed() else { return };
            if let Deed::Launch { .. } = deed {
                self.draft = Some(deed.clone());
            }
            self.tell(Mark::Waiting, "Working…");
            self.effects.push(Effect::Perform(deed));
        }
        self.overlay = None;
    }
}
