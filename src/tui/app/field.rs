//! One line of typing.

use crossterm::event::{Event, KeyCode, KeyModifiers};
use ratatui::style::Style;
use tui_input::backend::crossterm::EventHandler;
use tui_input::{Input, InputRequest};
use unicode_width::UnicodeWidthStr;

use crate::run::Text;
use crate::tui::text::{Compose, Styled, plain};

pub enum Typed {
    Edited,
    Submitted,
    Abandoned,
    /// An arrow or Tab; true for forward.
    Moved(bool),
}

/// A line break submits only when nothing follows it. Otherwise it is part of a paste.
pub fn type_into(input: &mut Input, event: &Event, is_last: bool) -> Typed {
    let key = event.as_key_press_event().map(|key| (key.code, key.modifiers));
    match (event, key) {
        (Event::Paste(text), _) => {
            let text = Text::from(text.replace(['\r', '\n'], " "));
            let at = input
                .value()
                .char_indices()
                .nth(input.cursor())
                .map_or(input.value().len(), |it| it.0);
            let (before, after) = input.value().split_at(at);
            *input = Input::new(format!("{before}{text}{after}"))
                .with_cursor(input.cursor() + text.chars().count());
        }
        (_, Some((KeyCode::Enter, _))) if is_last => return Typed::Submitted,
        (_, Some((KeyCode::Enter, _))) => drop(input.handle(InputRequest::InsertChar(' '))),
        (_, Some((KeyCode::Esc, _) | (KeyCode::Char('c'), KeyModifiers::CONTROL))) => {
            return Typed::Abandoned;
        }
        (_, Some((KeyCode::Down | KeyCode::Tab, _))) => return Typed::Moved(true),
        (_, Some((KeyCode::Up | KeyCode::BackTab, _))) => return Typed::Moved(false),
        (_, Some((KeyCode::Char(c), _))) if Text::from(c.to_string()).is_empty() => {}
        _ => drop(input.handle_event(event)),
    }
    Typed::Edited
}

/// The part of the text around the cursor that fits in `width` cells.
pub fn field_line(input: &Input, width: usize, has_cursor: bool) -> Styled {
    let value = input.value();
    let at = value.char_indices().nth(input.cursor()).map_or(value.len(), |it| it.0);
    let (before, after) = value.split_at(at);
    let fits = |start: &usize| before[*start..].width() + 1 < width;
    let start = before.char_indices().rev().map(|it| it.0).take_while(fits).last().unwrap_or(at);
    let under = after.chars().next();
    let cursor = if has_cursor { Style::new().reversed() } else { Style::new() };
    let line = plain(&before[start..]).add(under.unwrap_or(' '), cursor);
    line.plain(&after[under.map_or(0, char::len_utf8)..])
}
