//! Drives the whole dashboard but for its terminal, on journals with fixed times.

mod acting;
mod fixture;
mod manual;
mod moving;
mod screens;

use std::collections::BTreeMap;

use crossterm::event::{Event, KeyCode, KeyEvent, KeyModifiers, MouseEvent, MouseEventKind};
use jiff::tz::TimeZone;
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use unicode_width::UnicodeWidthStr;

use self::fixture::Fixture;
use super::app::{App, Effect};
use super::feed::Feed;
use super::keys::Keymap;
use super::theme::Theme;
use super::ui::{Look, as_text};
use crate::catalog::{Hint, Scope};
use crate::view::{Commands, Glyphs};

struct Screen {
    app: App,
    feed: Feed,
    area: Rect,
}

fn look() -> Look {
    Look {
        theme: Theme::monochrome(),
        glyphs: Glyphs::Unicode,
        keymap: Keymap::new(&BTreeMap::new()).unwrap(),
        zone: TimeZone::UTC,
        commands: Commands::default(),
        read_only: false,
    }
}

impl Screen {
    fn open(fixture: &Fixture, run: Option<&str>, width: u16) -> Self {
        Self::with(look(), fixture, run, width)
    }

    fn with(look: Look, fixture: &Fixture, run: Option<&str>, width: u16) -> Self {
        let mut app = App::new(look, run.map(Into::into), None, true);
        app.set_time(fixture::at(fixture::NOW));
        let feed = Feed::new(&fixture.home, Commands::default(), Scope::All);
        let mut screen = Self { app, feed, area: Rect::new(0, 0, width, 26) };
        screen.frame();
        screen
    }

    fn frame(&mut self) -> Buffer {
        self.feed.settle(&mut self.app, self.area)
    }

    fn text(&mut self) -> String {
        as_text(&self.frame())
    }

    fn reread(&mut self) -> &mut Self {
        self.feed.take(&Hint::Everything);
        self.frame();
        self
    }

    fn send(&mut self, events: &[Event]) -> &mut Self {
        self.app.handle(events);
        self.frame();
        self
    }

    /// Presses keys one at a time. Their names are separated by spaces.
    fn press(&mut self, keys: &str) -> &mut Self {
        for name in keys.split_whitespace() {
            let (code, modifiers) = super::keys::parse_key(name).unwrap();
            self.send(&[Event::Key(KeyEvent::new(code, modifiers))]);
        }
        self
    }

    /// Sends every character at once, as a paste that the terminal doesn't announce.
    fn burst(&mut self, text: &str) -> &mut Self {
        let key = |c| Event::Key(if c == '\n' { KeyCode::Enter } else { KeyCode::Char(c) }.into());
        self.send(&text.chars().map(key).collect::<Vec<_>>())
    }

    #[track_caller]
    fn mouse(&mut self, kind: MouseEventKind, on: &str) -> &mut Self {
        let text = self.shows(on).text();
        let place =
            |(row, line): (usize, &str)| Some((line[..line.find(on)?].width() as u16, row as u16));
        let (column, row) = text.lines().enumerate().find_map(place).unwrap();
        self.send(&[Event::Mouse(MouseEvent { kind, column, row, modifiers: KeyModifiers::NONE })])
    }

    #[track_caller]
    fn shows(&mut self, wanted: &str) -> &mut Self {
        let text = self.text();
        assert!(text.contains(wanted), "no {wanted:?} in\n{text}");
        self
    }

    #[track_caller]
    fn hides(&mut self, unwanted: &str) -> &mut Self {
        let text = self.text();
        assert!(!text.contains(unwanted), "{unwanted:?} in\n{text}");
        self
    }

    fn effects(&mut self) -> Vec<Effect> {
        std::mem::take(&mut self.app.effects)
    }
}
