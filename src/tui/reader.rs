//! Scrolling text that can be searched, and that follows its end until the user scrolls.

use ratatui::layout::Rect;
use regex::{Regex, RegexBuilder};
use unicode_width::UnicodeWidthStr;

use super::canvas::{Canvas, Pane, Target, padded, take_left};
use super::keys::Action;
use super::pages::Gesture;
use super::scene::Scene;
use super::text::{Styled, styled};

#[derive(Debug, Default)]
pub struct Reader {
    top: usize,
    height: usize,
    /// How many lines it had when it was last drawn at its end.
    read_up_to: usize,
    follows: bool,
    is_log: bool,
    search: Search,
}

#[derive(Debug, Default)]
struct Search {
    query: String,
    pattern: Option<Regex>,
    /// The lines that match, out of how many.
    found: Vec<usize>,
    searched: usize,
    current: usize,
    /// Matches to move by, once the lines are known.
    jump: Option<isize>,
}

impl Reader {
    pub fn log() -> Self {
        Self { follows: true, is_log: true, ..Self::default() }
    }

    /// False when the gesture isn't one that scrolls.
    pub fn react(&mut self, gesture: Gesture) -> bool {
        let half = (self.height / 2).max(1);
        let mut jump = |by| *self.search.jump.get_or_insert(0) += by;
        let top = match gesture {
            Gesture::Key(Action::Up) => self.top.saturating_sub(1),
            Gesture::Key(Action::Down) => self.top.saturating_add(1),
            Gesture::Key(Action::PageUp) => self.top.saturating_sub(half),
            Gesture::Key(Action::PageDown) => self.top.saturating_add(half),
            Gesture::Key(Action::Top) => 0,
            Gesture::Key(Action::Bottom) => usize::MAX,
            Gesture::Key(key @ (Action::NextMatch | Action::PreviousMatch)) => {
                jump(if key == Action::NextMatch { 1 } else { -1 });
                self.top
            }
            _ => return false,
        };
        (self.top, self.follows) = (top, false);
        true
    }

    /// The width that lines should have, for the inside of a pane.
    pub fn width(area: Rect) -> usize {
        padded(area).width.into()
    }

    pub fn draw(&mut self, scene: &Scene, canvas: &mut Canvas, area: Rect, lines: &[Styled]) {
        self.height = area.height.into();
        let end = lines.len().saturating_sub(self.height);
        let jumped_to = self.search.update(scene.query, lines, self.top);
        self.top = match jumped_to {
            Some(line) => line.saturating_sub(self.height / 3),
            None if self.follows => end,
            None => self.top,
        }
        .min(end);
        self.follows = self.is_log && self.top == end && self.search.pattern.is_none();
        if self.top == end {
            self.read_up_to = lines.len();
        }

        canvas.targets.push((area, Target::Pane(Pane::Text)));
        for (row, (place, line)) in padded(area).rows().zip(lines.iter().enumerate().skip(self.top))
        {
            canvas.line(row, line);
            let Some(pattern) = &self.search.pattern else { continue };
            let text = line.to_string();
            for found in pattern.find_iter(&text) {
                let from = take_left(row, text[..found.start()].width()).1;
                canvas.paint(take_left(from, found.as_str().width()).0, scene.theme.found);
            }
            if self.search.found.get(self.search.current) == Some(&place) {
                canvas.line(Rect { x: area.x, width: 1, ..row }, &styled("▸", scene.theme.accent));
            }
        }
        canvas.remark(scene, area, &self.position(lines.len()));
    }

    fn position(&self, total: usize) -> String {
        let Search { found, current, pattern, .. } = &self.search;
        match total.saturating_sub(self.read_up_to) {
            _ if pattern.is_some() && found.is_empty() => "no match".into(),
            _ if pattern.is_some() => format!("match {} of {}", current + 1, found.len()),
            new @ 1.. if self.is_log => format!("↓ {new} new"),
            _ if total > self.height => format!("{}%", (self.top + self.height) * 100 / total),
            _ => String::new(),
        }
    }
}

impl Search {
    /// The line to bring into view, if the search moved.
    fn update(&mut self, query: &str, lines: &[Styled], top: usize) -> Option<usize> {
        let is_new = query != self.query;
        if is_new {
            let pattern = RegexBuilder::new(&regex::escape(query)).case_insensitive(true).build();
            (self.query, self.pattern) =
                (query.to_owned(), pattern.ok().filter(|_| !query.is_empty()));
        }
        let (jump, pattern) = (self.jump.take(), self.pattern.as_ref()?);
        if is_new || self.searched != lines.len() {
            let matches = |place: &usize| pattern.is_match(&lines[*place].to_string());
            (self.found, self.searched) = ((0..lines.len()).filter(matches).collect(), lines.len());
        }
        let from =
            if is_new { self.found.partition_point(|&line| line < top) } else { self.current };
        let to =
            (from as isize + jump.unwrap_or(0)).checked_rem_euclid(self.found.len() as isize)?;
        self.current = to as usize;
        (is_new || jump.is_some()).then(|| self.found[self.current])
    }
}

/// Lines that are costly to make, kept for as long as their key stays the same.
#[derive(Debug)]
pub struct Memo<K>(Option<(K, Vec<Styled>)>);

impl<K> Default for Memo<K> {
    fn default() -> Self {
        Self(None)
    }
}

impl<K: PartialEq> Memo<K> {
    pub fn get(&mut self, key: K, make: impl FnOnce() -> Vec<Styled>) -> &[Styled] {
        self.0.take_if(|kept| kept.0 != key);
        &self.0.get_or_insert_with(|| (key, make())).1
    }
}

/// Compares by identity, which the feed keeps for as long as the content is the same.
#[derive(Debug)]
pub struct Same<T>(pub std::sync::Arc<T>);

impl<T> PartialEq for Same<T> {
    fn eq(&self, other: &Self) -> bool {
        std::sync::Arc::ptr_eq(&self.0, &other.0)
    }
}
