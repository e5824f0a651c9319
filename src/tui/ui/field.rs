//! One line of typing.

use crossterm::event::{Event, KeyCode, KeyModifiers};
use ratatui::style::Modifier;
use tui_input::backend::crossterm::EventHandler;
use tui_input::{Input, InputRequest};
use unicode_width::UnicodeWidthStr;

use crate::run::Text;
use crate::tui::keys::Action;
use crate::tui::text::{Ink, Line};

#[derive(Default)]
pub struct Field(pub Input);

#[derive(PartialEq)]
pub enum Typed {
    Edited,
    Submitted,
    Abandoned,
    /// An arrow or Tab, as `Up` or `Down`.
    Moved(Action),
}

impl Field {
    /// A line break submits only when nothing follows it. Otherwise it is part of a paste.
    pub fn handle(&mut self, event: &Event, is_last: bool) -> Typed {
        if let Event::Paste(text) = event {
            let (before, after) = self.halves();
            let before = format!("{before}{}", Text::from(text.replace(['\r', '\n'], " ")));
            self.0 = Input::new(format!("{before}{after}")).with_cursor(before.chars().count());
        }
        let Some(key) = event.as_key_press_event() else { return Typed::Edited };
        match key.code {
            KeyCode::Enter if is_last => return Typed::Submitted,
            KeyCode::Enter => drop(self.0.handle(InputRequest::InsertChar(' '))),
            KeyCode::Esc => return Typed::Abandoned,
            KeyCode::Char('c') if key.modifiers == KeyModifiers::CONTROL => {
                return Typed::Abandoned;
            }
            KeyCode::Down | KeyCode::Tab => return Typed::Moved(Action::Down),
            KeyCode::Up | KeyCode::BackTab => return Typed::Moved(Action::Up),
            KeyCode::Char(c) if Text::from(c.to_string()).is_empty() => {}
            _ => drop(self.0.handle_event(event)),
        }
        Typed::Edited
    }

    /// The text before the cursor, and the rest.
    fn halves(&self) -> (&str, &str) {
        let value = self.0.value();
        value.split_at(value.char_indices().nth(self.0.cursor()).map_or(value.len(), |it| it.0))
    }

    /// `label`, and the text around the cursor, in `width` cells.
    pub fn line(&self, label: Line, width: usize, has_cursor: bool) -> Line {
        let (before, after) = self.halves();
        let tails = before.char_indices().rev().map(|(at, _)| &before[at..]);
        let tail = tails.take_while(|tail| label.width() + tail.width() + 1 < width).last();
        let (mut line, mut after) = (label + tail, after.chars());
        let cursor = if has_cursor { Modifier::REVERSED } else { Modifier::empty() };
        line.push(&after.next().unwrap_or(' ').to_string(), (Ink::Text, cursor));
        line + after.as_str()
    }
}
