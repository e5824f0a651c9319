//! Builds lines of one width: headings, labelled values and paragraphs.

use super::Scene;
use crate::tui::text::{Ink, Line, blank, dim, plain, still};
use crate::view::Mark;
use crate::view::units::Words;

const LABEL_WIDTH: usize = 12;
const GUTTER: usize = 3;

pub struct Sheet<'a> {
    pub scene: &'a Scene,
    pub width: usize,
    pub lines: Vec<Line>,
}

impl Scene {
    pub fn sheet(&self, width: usize, write: impl FnOnce(&mut Sheet)) -> Vec<Line> {
        let mut sheet = Sheet { scene: self, width, lines: Vec::new() };
        write(&mut sheet);
        sheet.lines
    }
}

impl Sheet<'_> {
    /// One row, which is cut if it is too long.
    pub fn row(&mut self, line: Line) {
        self.lines.push(line.fit(self.width));
    }

    /// One row with something at each end.
    pub fn spread(&mut self, left: Line, right: Line) {
        self.lines.push(left.spread(right, self.width));
    }

    /// `line` wrapped so that its later rows hang under its start, to the right of `lead`.
    pub fn hang(&mut self, lead: Line, line: impl Into<Line>) {
        let indent = blank(lead.width());
        self.lines.extend(line.into().wrap(self.width, lead, &indent));
    }

    /// Adds `part` to the last row after a dot, or else on a row of its own if that keeps it whole.
    pub fn append(&mut self, part: Line, indent: &Line) {
        let (width, dot) = (self.width, dim(" · "));
        let is_long = indent.width() + part.width() > width;
        let least = dot.width() + if is_long { 1 } else { part.width() };
        let row = self.lines.pop_if(|row| row.width() + least <= width);
        self.lines.extend(part.wrap(width, row.map_or(indent.clone(), |row| row + dot), indent));
    }

    /// A line that hangs from a mark, which doesn't spin.
    pub fn marked(&mut self, mark: Mark, line: impl Into<Line>) {
        self.hang(still(mark), line);
    }

    /// An empty line, unless there is one already.
    pub fn gap(&mut self) {
        if self.lines.last().is_some_and(|line| line.width() > 0) {
            self.lines.push(Line::default());
        }
    }

    pub fn heading(&mut self, text: impl Words) {
        self.gap();
        self.text(Ink::Heading, text);
    }

    /// A heading and each of `items`, or nothing when there are none.
    pub fn list<T>(&mut self, title: &str, items: &[T], write: impl Fn(&mut Self, &T)) {
        self.list_some(title, items, items.len(), write);
    }

    /// Like [`Sheet::list`], but those beyond `most` are only counted.
    pub fn list_some<T>(
        &mut self,
        title: &str,
        items: &[T],
        most: usize,
        write: impl Fn(&mut Self, &T),
    ) {
        if !items.is_empty() {
            self.heading(title);
        }
        items.iter().take(most).for_each(|item| write(self, item));
        if items.len() > most {
            self.text(Ink::Dim, format!("and {} more", items.len() - most));
        }
    }

    /// Text of any number of lines.
    pub fn text(&mut self, ink: Ink, text: impl Words) {
        text.words().lines().for_each(|line| self.hang(Line::default(), ink.on(line)));
    }

    pub fn say(&mut self, text: impl Words) {
        self.text(Ink::Text, text);
    }

    /// What a program printed, set off by a bar.
    pub fn quote(&mut self, lines: impl IntoIterator<Item: Words>) {
        let bar = Ink::Border.on("  │ ");
        for line in lines {
            self.lines.extend(dim(line).wrap(self.width, bar.clone(), &bar));
        }
    }

    /// Left out when `value` is empty.
    pub fn fact(&mut self, label: &str, value: impl Words) {
        for (place, line) in value.words().lines().enumerate() {
            self.hang(dim(if place == 0 { label } else { "" }).pad(LABEL_WIDTH), plain(line));
        }
    }

    /// Keeps `rows` of what `write` adds, and ends it in an ellipsis when there was more.
    pub fn at_most(&mut self, rows: usize, write: impl FnOnce(&mut Self)) {
        let end = self.lines.len().saturating_add(rows);
        write(self);
        if self.lines.len() > end {
            self.lines.truncate(end);
            let cut = self.lines.pop_if(|_| rows > 0);
            self.lines.extend(cut.map(|line| (line + "…").fit(self.width)));
        }
    }

    /// Side by side on a wide screen, and otherwise one below the other.
    pub fn columns(&mut self, left: impl FnOnce(&mut Sheet), right: impl FnOnce(&mut Sheet)) {
        if !self.scene.is_wide {
            left(self);
            return right(self);
        }
        let half = self.width / 2;
        let mut left = self.scene.sheet(half.saturating_sub(GUTTER), left).into_iter();
        let mut right = self.scene.sheet(half, right).into_iter();
        while left.len() + right.len() > 0 {
            self.row(left.next().unwrap_or_default().pad(half) + right.next().unwrap_or_default());
        }
    }
}
