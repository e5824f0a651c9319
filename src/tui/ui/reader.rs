//! Scrolling text that can be searched, and that follows its end until the user scrolls.

use regex::{Regex, RegexBuilder};
use unicode_width::UnicodeWidthStr;

use super::{Pane, Rect, Sheet, Ui, padded, take_left};
use crate::tui::keys::Action;
use crate::tui::text::{Ink, Line, accent};

const LINES_PER_NOTCH: usize = 3;

#[derive(Default)]
pub struct Reader {
    top: usize,
    /// How many lines it had when it was last drawn at its end.
    read_up_to: usize,
    follows: bool,
    is_log: bool,
    search: Search,
}

#[derive(Default)]
struct Search {
    query: String,
    pattern: Option<Regex>,
    /// The lines that match, out of how many.
    found: Vec<usize>,
    searched: usize,
    current: usize,
}

impl Reader {
    pub fn log() -> Self {
        Self { follows: true, is_log: true, ..Self::default() }
    }

    pub fn write(&mut self, ui: &mut Ui, pane: Pane, write: impl FnOnce(&mut Sheet)) {
        self.show(ui, pane, &ui.scene.sheet(pane.width(), write));
    }

    pub fn show(&mut self, ui: &mut Ui, pane: Pane, lines: &[Line]) {
        let (height, total) = (pane.height(), lines.len());
        let end = total.saturating_sub(height);
        let jump = ui.stepped(Action::NextMatch, Action::PreviousMatch);
        let found = self.search.update(ui.query, lines, self.top, jump);
        let top = found.map(|line| line.saturating_sub(height / 3));
        let top = top.or_else(|| ui.scrolled(pane, self.top, height, LINES_PER_NOTCH));
        self.top = top.unwrap_or(if self.follows { end } else { self.top }).min(end);
        self.follows = self.is_log && self.top == end && self.search.pattern.is_none();
        if self.top == end {
            self.read_up_to = total;
        }

        let Search { found, current, pattern, .. } = &self.search;
        for (row, place) in padded(pane.area).rows().zip(self.top..total) {
            ui.lines(row, [lines[place].clone()]);
            let Some(pattern) = pattern else { continue };
            let text = lines[place].text();
            for hit in pattern.find_iter(&text) {
                let from = take_left(row, text[..hit.start()].width()).1;
                ui.paint(take_left(from, hit.as_str().width()).0, Ink::Found);
            }
            if found.get(*current) == Some(&place) {
                ui.lines(Rect { x: pane.area.x, ..row }, [accent("▸")]);
            }
        }
        let position = match total.saturating_sub(self.read_up_to) {
            _ if pattern.is_some() && found.is_empty() => "no match".into(),
            _ if pattern.is_some() => format!("match {} of {}", current + 1, found.len()),
            new @ 1.. if self.is_log => format!("↓ {new} new"),
            _ if total > height => format!("{}%", (self.top + height) * 100 / total),
            _ => String::new(),
        };
        ui.remark(pane, &position);
    }
}

impl Search {
    /// Moves by `jump` matches. Returns the line to bring into view, if the search moved.
    fn update(&mut self, query: &str, lines: &[Line], top: usize, jump: isize) -> Option<usize> {
        let is_new = query != self.query;
        if is_new {
            let pattern = RegexBuilder::new(&regex::escape(query)).case_insensitive(true).build();
            self.pattern = pattern.ok().filter(|_| !query.is_empty());
            query.clone_into(&mut self.query);
        }
        let pattern = self.pattern.as_ref()?;
        if is_new || self.searched != lines.len() {
            let matches = |place: &usize| pattern.is_match(&lines[*place].text());
            (self.found, self.searched) = ((0..lines.len()).filter(matches).collect(), lines.len());
        }
        let from = if is_new { self.found.partition_point(|&it| it < top) } else { self.current };
        self.current =
            (from as isize + jump).checked_rem_euclid(self.found.len() as isize)? as usize;
        (is_new || jump != 0).then(|| self.found[self.current])
    }
}
