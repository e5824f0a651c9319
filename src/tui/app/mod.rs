//! The dashboard's state. It takes events and data, and returns effects; it does no IO.

mod alerts;
mod chrome;
mod commands;
mod deed;
mod dialog;
mod draw;
mod field;
mod palette;

use std::path::PathBuf;
use std::sync::Arc;

use crossterm::event::{
    Event, KeyEventKind, KeyModifiers, MouseButton, MouseEvent, MouseEventKind,
};
use jiff::{SignedDuration, Timestamp};
use ratatui::layout::{Position, Rect};
use tui_input::Input;

use self::alerts::Alerts;
pub use self::deed::Deed;
use self::dialog::{Dialog, Verdict};
use self::field::{Typed, type_into};
use self::palette::{Palette, Pick};
use super::canvas::{Canvas, Pane, Target};
use super::keys::Action;
use super::pages::{Focus, Gesture, Page, Reaction, RunPage, RunsPage};
use super::scene::{Data, Look, Scene, Want};
use crate::program::Id;
use crate::run::Text;
use crate::view::Mark;

/// From this many columns, panes stand side by side.
const WIDE: u16 = 100;
const NOTICE_STAYS: SignedDuration = SignedDuration::from_secs(8);
const LINES_PER_NOTCH: usize = 3;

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

/// An open page, and what was searched for on it.
struct Level {
    page: Box<dyn Page>,
    query: String,
}

enum Overlay {
    Find(Input),
    Dialog(Dialog),
    Palette(Palette),
}

struct Notice {
    mark: Mark,
    text: Text,
    until: Timestamp,
}

/// What every page is drawn from.
struct Stage {
    look: Look,
    data: Data,
    now: Timestamp,
    is_wide: bool,
}

pub struct App {
    stage: Stage,
    /// The list of runs, and the pages opened from it.
    root: Level,
    above: Vec<Level>,
    overlay: Option<Overlay>,
    notice: Option<Notice>,
    /// The run being replayed, and the event that it has reached.
    replay: Option<(Id, u64)>,
    /// A run that was started here, to be opened once it is listed.
    awaited: Option<Id>,
    alerts: Alerts,
    /// Known only when the terminal reports it.
    is_looked_at: bool,
    captures_mouse: bool,
    targets: Vec<(Rect, Target)>,
    effects: Vec<Effect>,
}

impl Stage {
    fn scene<'a>(&'a self, query: &'a str) -> Scene<'a> {
        let replayed = self.data.shown.as_ref().filter(|_| self.data.want.at.is_some());
        let now = replayed.map_or(self.now, |shown| shown.view.row.updated_at);
        Scene {
            look: &self.look,
            theme: &self.look.theme,
            data: &self.data,
            query,
            now,
            is_wide: self.is_wide,
        }
    }
}

impl App {
    /// Opens on `run`, as it was at the event `at`.
    pub fn new(look: Look, run: Option<Id>, at: Option<u64>, captures_mouse: bool) -> Self {
        let level = |page| Level { page, query: String::new() };
        Self {
            stage: Stage { look, data: Data::default(), now: Timestamp::default(), is_wide: true },
            root: level(Box::new(RunsPage::new(run.clone()))),
            above: run.iter().map(|run| level(Box::new(RunPage::new(run.clone())))).collect(),
            overlay: None,
            notice: None,
            replay: run.zip(at),
            awaited: None,
            alerts: Alerts::default(),
            is_looked_at: false,
            captures_mouse,
            targets: Vec::new(),
            effects: Vec::new(),
        }
    }

    fn top(&self) -> &Level {
        self.above.last().unwrap_or(&self.root)
    }

    fn top_mut(&mut self) -> &mut Level {
        self.above.last_mut().unwrap_or(&mut self.root)
    }

    fn scene(&self) -> Scene<'_> {
        self.stage.scene(&self.top().query)
    }

    fn focus(&self) -> Focus {
        self.top().page.focus(&self.scene())
    }

    pub fn want(&self) -> Want {
        let Focus { run, extra, .. } = self.focus();
        let at = self.replay.as_ref().filter(|it| Some(&it.0) == run.as_ref()).map(|it| it.1);
        Want { run, at, extra }
    }

    pub fn set_time(&mut self, now: Timestamp) {
        self.stage.now = now;
        self.notice.take_if(|notice| notice.until <= now);
    }

    pub fn take_effects(&mut self) -> Vec<Effect> {
        std::mem::take(&mut self.effects)
    }

    pub fn receive(&mut self, data: Data) {
        let rows_changed = !Arc::ptr_eq(&data.rows, &self.stage.data.rows);
        self.stage.data = data;
        if !rows_changed || self.stage.data.is_partial {
            return;
        }
        let news = self.alerts.news(&self.stage.data);
        if !news.is_empty() && !self.is_looked_at {
            self.effects.push(Effect::Alert(news[..news.len().min(3)].join("; ")));
        }
        self.open_awaited();
        let scene = self.stage.scene("");
        let is_deleted = |level: &Level| {
            level.page.focus(&scene).run.is_some_and(|run| scene.data.row(&run).is_none())
        };
        if self.above.iter().any(is_deleted) {
            self.above.clear();
            self.tell(Mark::Warning, "That run was deleted.");
        } else {
            self.above.retain(|level| !level.page.is_over(&scene));
        }
    }

    pub fn report(&mut self, report: Report) {
        match report {
            Report::Done(text) => self.tell(Mark::Done, text),
            Report::Failed(why) => self.tell(Mark::Failed, why),
            Report::Launched(run) => {
                self.tell(Mark::Done, "Started.");
                self.awaited = Some(run);
                self.open_awaited();
            }
            // The next key is meant for what is open now, and must not answer this.
            Report::Confirm(..) if self.overlay.is_some() => {
                self.tell(Mark::Blocked, "Not rewound: you had moved on before its preview came.")
            }
            Report::Confirm(deed, lines) => {
                self.notice = None;
                self.overlay =
                    Some(Overlay::Dialog(Dialog::new(deed, &self.scene()).explained(lines)));
            }
        }
    }

    fn open_awaited(&mut self) {
        if let Some(run) = self.awaited.take_if(|run| self.stage.data.row(run).is_some()) {
            self.open_run(run);
        }
    }

    fn open_run(&mut self, run: Id) {
        self.above.clear();
        self.open(Box::new(RunPage::new(run)));
    }

    fn open(&mut self, page: Box<dyn Page>) {
        self.above.push(Level { page, query: String::new() });
    }

    fn tell(&mut self, mark: Mark, text: impl Into<Text>) {
        self.notice =
            Some(Notice { mark, text: text.into(), until: self.stage.now + NOTICE_STAYS });
    }

    /// Takes events that arrived together.
    pub fn handle(&mut self, events: &[Event]) {
        let is_typed = |event: &&Event| event.is_key_press() || event.is_paste();
        let typed = events.iter().filter(is_typed).count();
        let mut left = typed;
        for event in events {
            let had_dialog = matches!(self.overlay, Some(Overlay::Dialog(_)));
            match event {
                Event::FocusGained | Event::FocusLost => {
                    self.is_looked_at = *event == Event::FocusGained
                }
                Event::Mouse(mouse) => self.point(*mouse),
                Event::Key(key) if key.kind != KeyEventKind::Press => {}
                Event::Key(_) | Event::Paste(_) => {
                    left -= 1;
                    self.type_key(event, typed == 1, left == 0);
                }
                Event::Resize(..) => {}
            }
            // Whatever came in one burst with the key that opened or closed a dialog is no answer.
            if had_dialog != matches!(self.overlay, Some(Overlay::Dialog(_))) {
                break;
            }
        }
    }

    fn type_key(&mut self, event: &Event, is_alone: bool, is_last: bool) {
        self.notice = None;
        let action = event.as_key_press_event().and_then(|key| self.stage.look.keymap.action(key));
        let is_chord =
            event.as_key_press_event().is_some_and(|key| key.modifiers == KeyModifiers::CONTROL);
        match (&mut self.overlay, action) {
            (None, Some(action)) => self.act(action),
            (_, Some(action @ (Action::Suspend | Action::Repaint))) if is_chord => self.act(action),
            (None, None) => {}
            (Some(Overlay::Dialog(dialog)), _) => {
                let verdict = dialog.handle(event, is_alone, is_last);
                self.conclude(verdict);
            }
            (Some(Overlay::Palette(palette)), _) => match palette.handle(event, is_last) {
                Typed::Submitted => self.choose(),
                Typed::Abandoned => self.overlay = None,
                Typed::Edited | Typed::Moved(_) => {}
            },
            (Some(Overlay::Find(input)), _) => {
                match (type_into(input, event, true), input.value().to_owned()) {
                    (Typed::Edited, query) => self.top_mut().query = query,
                    (Typed::Submitted, _) => self.overlay = None,
                    (Typed::Abandoned, _) => {
                        (self.overlay, self.top_mut().query) = (None, String::new())
                    }
                    (Typed::Moved(forward), _) => {
                        self.act(if forward { Action::Down } else { Action::Up })
                    }
                }
            }
        }
    }

    fn conclude(&mut self, verdict: Verdict) {
        match verdict {
            Verdict::Undecided => return,
            Verdict::No => {}
            Verdict::Yes(deed) => {
                self.tell(Mark::Waiting, "Working…");
                self.effects.push(Effect::Perform(deed));
            }
        }
        self.overlay = None;
    }

    fn choose(&mut self) {
        let Some(Overlay::Palette(palette)) = self.overlay.take() else { return };
        match palette.selected() {
            Some(Pick::Action(action)) => self.act(action),
            Some(Pick::Run(run)) => self.open_run(run),
            None => {}
        }
    }

    fn point(&mut self, mouse: MouseEvent) {
        let under: Vec<_> =
            Canvas::target_at(&self.targets, Position::new(mouse.column, mouse.row)).collect();
        let wheel = match mouse.kind {
            MouseEventKind::Down(MouseButton::Left) => {
                return under.first().into_iter().for_each(|&it| self.click(it));
            }
            MouseEventKind::ScrollUp => Gesture::Key(Action::Up),
            MouseEventKind::ScrollDown => Gesture::Key(Action::Down),
            _ => return,
        };
        let pane = under
            .into_iter()
            .find_map(|target| if let Target::Pane(pane) = target { Some(pane) } else { None });
        match (&mut self.overlay, pane) {
            (Some(Overlay::Palette(palette)), _) => palette.point(wheel),
            (_, Some(pane)) => {
                for _ in 0..if pane == Pane::Text { LINES_PER_NOTCH } else { 1 } {
                    self.offer(Gesture::Point(pane, None));
                    self.offer(wheel);
                }
            }
            _ => {}
        }
    }

    fn click(&mut self, target: Target) {
        match (&mut self.overlay, target) {
            (Some(Overlay::Dialog(dialog)), Target::Answer(yes)) => {
                let verdict = dialog.answer(yes);
                self.conclude(verdict);
            }
            (Some(Overlay::Palette(palette)), Target::Row(pane, row)) => {
                palette.point(Gesture::Point(pane, Some(row)));
                self.choose();
            }
            (Some(Overlay::Palette(_)), Target::Key(Action::Open)) => self.choose(),
            (Some(Overlay::Dialog(_) | Overlay::Palette(_)), _) | (_, Target::Answer(_)) => {}
            (_, Target::Key(action)) => {
                self.overlay = None;
                self.act(action);
            }
            (_, Target::Pane(pane)) => drop(self.offer(Gesture::Point(pane, None))),
            (_, Target::Row(pane, row)) => drop(self.offer(Gesture::Point(pane, Some(row)))),
            (_, Target::Crumb(pages)) => {
                self.above.truncate(pages.saturating_sub(1));
                self.replay.take_if(|_| self.above.is_empty());
            }
        }
    }

    /// False when the page has no use for the gesture.
    fn offer(&mut self, gesture: Gesture) -> bool {
        let level = self.above.last_mut().unwrap_or(&mut self.root);
        match level.page.react(gesture, &self.stage.scene(&level.query)) {
            Reaction::Ignored => return false,
            Reaction::Done => {}
            Reaction::Open(page) => self.open(page),
            Reaction::Propose(request) => {
                let run = self.focus().run.unwrap_or_default();
                self.propose(Deed::may_act(&self.scene()).map(|()| Deed::Ask { run, request }));
            }
        }
        true
    }

    fn propose(&mut self, deed: Result<Deed, Text>) {
        match deed {
            Ok(deed) => self.overlay = Some(Overlay::Dialog(Dialog::new(deed, &self.scene()))),
            Err(why) => self.tell(Mark::Blocked, format!("Not now: {why}")),
        }
    }
}
