//! Lines of text, measured in terminal cells and cut between graphemes.
//!
//! A line is built from left to right, as in `mark(it) + heading(id) + " plain"`. It names roles
//! and not colours, so only painting needs the theme.

mod markdown;

use std::ops::Add;

use ratatui::style::Modifier;
use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

pub use markdown::markdown;

use crate::view::Mark;
use crate::view::units::Words;

/// In [`Ink::Active`], it is painted as the spinner's present frame.
pub const SPINNER: &str = "⠋";

/// A role that a theme gives a style.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    serde::Deserialize,
    strum::Display
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Ink {
    #[default]
    Text,
    Dim,
    Heading,
    Accent,
    Border,
    Focus,
    Selection,
    Found,
    Code,
    Active,
    Waiting,
    Done,
    Failed,
}

impl Ink {
    pub fn of(mark: Mark) -> Self {
        match mark {
            Mark::Pending | Mark::Skipped | Mark::Blocked => Self::Dim,
            Mark::Active | Mark::Again | Mark::Moved => Self::Active,
            Mark::Waiting | Mark::Warning | Mark::Partial => Self::Waiting,
            Mark::Done => Self::Done,
            Mark::Failed => Self::Failed,
            Mark::Note => Self::Code,
        }
    }

    pub fn on(self, text: impl Words) -> Line {
        Line(vec![(text.words().to_owned(), (self, Modifier::empty()))])
    }
}

pub type Pen = (Ink, Modifier);

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Line(pub Vec<(String, Pen)>);

pub fn plain(text: impl Words) -> Line {
    Ink::Text.on(text)
}

pub fn dim(text: impl Words) -> Line {
    Ink::Dim.on(text)
}

pub fn heading(text: impl Words) -> Line {
    Ink::Heading.on(text)
}

pub fn accent(text: impl Words) -> Line {
    Ink::Accent.on(text)
}

pub fn blank(width: usize) -> Line {
    plain(" ".repeat(width))
}

/// A mark in its colour, and a space. `Active` spins.
pub fn mark(mark: Mark) -> Line {
    if mark == Mark::Active { Ink::Active.on(SPINNER) + " " } else { still(mark) }
}

pub fn still(mark: Mark) -> Line {
    Ink::of(mark).on(mark.symbol()) + " "
}

impl<T: Words> From<T> for Line {
    fn from(text: T) -> Self {
        plain(text)
    }
}

impl<T: Into<Self>> Add<T> for Line {
    type Output = Self;

    fn add(mut self, more: T) -> Self {
        self.0.extend(more.into().0);
        self
    }
}

impl Line {
    pub fn width(&self) -> usize {
        self.0.iter().map(|(text, _)| text.width()).sum()
    }

    pub fn text(&self) -> String {
        self.0.iter().map(|(text, _)| &**text).collect()
    }

    pub fn bold(mut self) -> Self {
        self.0.iter_mut().for_each(|(_, pen)| pen.1 |= Modifier::BOLD);
        self
    }

    /// Adds a dim remark after a dot, unless it is empty.
    pub fn note(self, text: impl Words) -> Self {
        if text.words().is_empty() { self } else { self + dim(" · ") + dim(text) }
    }

    pub fn push(&mut self, text: &str, pen: Pen) {
        match self.0.last_mut() {
            Some(last) if last.1 == pen => last.0.push_str(text),
            _ => self.0.push((text.to_owned(), pen)),
        }
    }

    /// In at most `width` cells, ending in an ellipsis when it was cut.
    pub fn fit(self, width: usize) -> Self {
        if self.width() <= width {
            return self;
        }
        let mut fitted = Self::default();
        let Some(mut room) = width.checked_sub(1) else { return fitted };
        for (text, pen) in self.0 {
            let kept = head(&text, room);
            fitted.push(kept, pen);
            if kept.len() < text.len() {
                fitted.push("…", pen);
                break;
            }
            room = room.saturating_sub(kept.width());
        }
        fitted
    }

    /// In exactly `width` cells.
    pub fn pad(self, width: usize) -> Self {
        let fitted = self.fit(width);
        let gap = width.saturating_sub(fitted.width());
        fitted + blank(gap)
    }

    /// With `right` at the other end of `width` cells. `right` goes if it crowds this out.
    pub fn spread(self, right: Self, width: usize) -> Self {
        let room = width.saturating_sub(right.width() + 1);
        if right.width() == 0 || room < self.width().min(width * 2 / 5).max(1) {
            return self.fit(width);
        }
        self.pad(room) + " " + right
    }

    /// Breaks at spaces, and inside words that are longer than a row.
    /// The first row starts with `first`, the others with `rest`.
    pub fn wrap(self, width: usize, first: Self, rest: &Self) -> Vec<Self> {
        if first.width() + self.width() <= width {
            return vec![first + self];
        }
        let full = width.saturating_sub(rest.width());
        let mut room = width.saturating_sub(first.width());
        let (mut rows, mut row, mut is_fresh) = (Vec::new(), first, room >= full);
        for (text, pen) in &self.0 {
            for mut word in text.split_inclusive(' ') {
                while !word.is_empty() {
                    let fits = head(word, room);
                    let is_whole = fits.len() >= word.trim_end().len();
                    if !is_whole && !is_fresh && (fits.is_empty() || head(word, full) == word) {
                        rows.push(std::mem::replace(&mut row, rest.clone()));
                        (room, is_fresh) = (full, true);
                        continue;
                    }
                    // A row too narrow for one grapheme still takes it, so that wrapping ends.
                    let least = word.graphemes(true).next().unwrap_or(word);
                    let taken = if fits.is_empty() && !is_whole { least } else { fits };
                    row.push(taken, *pen);
                    (room, is_fresh) = (room.saturating_sub(taken.width()), false);
                    word = if is_whole { "" } else { &word[taken.len()..] };
                }
            }
        }
        rows.push(row);
        rows
    }
}

/// The longest start of `text` that fits in `width` cells.
fn head(text: &str, width: usize) -> &str {
    let mut used = 0;
    let overflow = text.grapheme_indices(true).find(|(_, grapheme)| {
        used += grapheme.width();
        used > width
    });
    overflow.map_or(text, |(at, _)| &text[..at])
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn rows(text: &str, width: usize) -> Vec<String> {
        let rows = plain(text).wrap(width, plain("- "), &blank(2));
        rows.iter().map(|row| row.text().trim_end().to_owned()).collect()
    }

    #[test]
    fn cuts_by_cells_and_never_inside_a_grapheme() {
        assert_eq!(plain("日本語のテスト").fit(6).text(), "日本…");
        assert_eq!(plain("e\u{301}e\u{301}e\u{301}").fit(2).text(), "e\u{301}…");
        assert_eq!(plain("日本語").pad(4).text(), "日… ");
    }

    #[test]
    fn wraps_at_spaces_and_splits_long_words() {
        assert_eq!(rows("one two three", 9), ["- one two", "  three"]);
        assert_eq!(rows("a /very/long/path", 10), ["- a /very/", "  long/pat", "  h"]);
    }

    #[test]
    fn the_right_side_gives_way_first() {
        assert_eq!(plain("left").spread(plain("right"), 12).text(), "left   right");
        assert_eq!(plain("left").spread(plain("right"), 7).text(), "left");
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn wrapping_fits_and_loses_no_letter(text in "(a|b| |日|🦀|e\u{301}){0,60}", width in 0usize..30) {
            let rows = plain(&text).wrap(width, blank(0), &blank(0));
            let letters = |text: String| text.replace(' ', "");
            prop_assert_eq!(letters(rows.iter().map(Line::text).collect()), letters(text.clone()));
            prop_assert!(rows.iter().all(|row| row.width() <= width.max(2)));
            prop_assert_eq!(plain(text).pad(width).width(), width);
        }
    }
}
