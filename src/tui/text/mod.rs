//! Styled text, measured in terminal cells and cut between graphemes.

mod markdown;

use ratatui::style::Style;
use ratatui::text::{Line, Span};
use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

pub use markdown::markdown;

/// One line of the screen.
pub type Styled = Line<'static>;

/// Builds a line from left to right.
pub trait Compose {
    fn add(self, text: impl Into<String>, style: Style) -> Self;
    fn plain(self, text: impl Into<String>) -> Self;
    fn then(self, more: Styled) -> Self;
}

impl Compose for Styled {
    fn add(mut self, text: impl Into<String>, style: Style) -> Self {
        self.spans.push(Span::styled(text.into(), style));
        self
    }

    fn plain(self, text: impl Into<String>) -> Self {
        self.add(text, Style::new())
    }

    fn then(mut self, more: Styled) -> Self {
        self.spans.extend(more.spans);
        self
    }
}

pub fn styled(text: impl Into<String>, style: Style) -> Styled {
    Styled::default().add(text, style)
}

pub fn plain(text: impl Into<String>) -> Styled {
    styled(text, Style::new())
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

/// `line` in at most `width` cells, ending in an ellipsis when it was cut.
pub fn fit(line: Styled, width: usize) -> Styled {
    if line.width() <= width {
        return line;
    }
    let Some(mut room) = width.checked_sub(1) else { return Styled::default() };
    let mut fitted = Styled::default();
    for span in line.spans {
        let kept = head(&span.content, room);
        if kept.len() < span.content.len() {
            return fitted.add(format!("{kept}…"), span.style);
        }
        room -= kept.width().min(room);
        fitted.spans.push(span);
    }
    fitted
}

/// `line` in exactly `width` cells.
pub fn pad(line: Styled, width: usize) -> Styled {
    let fitted = fit(line, width);
    let gap = width.saturating_sub(fitted.width());
    fitted.plain(" ".repeat(gap))
}

/// `left` and `right` at the two ends of `width` cells. `right` goes if it crowds `left` out.
pub fn spread(left: Styled, right: Styled, width: usize) -> Styled {
    let room = width.saturating_sub(right.width() + 1);
    if right.width() == 0 || room < left.width().min(width * 2 / 5).max(1) {
        return fit(left, width);
    }
    pad(left, room).plain(" ").then(right)
}

/// Breaks `line` at spaces, and inside words that are longer than a row.
/// The first row starts with `first`, the others with `rest`.
pub fn wrap(line: Styled, width: usize, first: &Styled, rest: &Styled) -> Vec<Styled> {
    let mut rows = Vec::new();
    let mut row = first.clone();
    if first.width() + line.width() <= width {
        return vec![row.then(line)];
    }
    let full = width.saturating_sub(rest.width());
    let mut room = width.saturating_sub(first.width());
    let mut is_fresh = room >= full;
    for span in &line.spans {
        for mut word in span.content.split_inclusive(' ') {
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
                append(&mut row, taken, span.style);
                (room, is_fresh) = (room.saturating_sub(taken.width()), false);
                word = if is_whole { "" } else { &word[taken.len()..] };
            }
        }
    }
    rows.push(row);
    rows
}

fn append(row: &mut Styled, text: &str, style: Style) {
    match row.spans.last_mut() {
        Some(last) if last.style == style => last.content.to_mut().push_str(text),
        _ => row.spans.push(Span::styled(text.to_owned(), style)),
    }
}

/// Text of any number of lines, wrapped behind `indent` spaces.
pub fn paragraph(text: &str, style: Style, width: usize, indent: usize) -> Vec<Styled> {
    let margin = plain(" ".repeat(indent));
    text.lines().flat_map(|line| wrap(styled(line, style), width, &margin, &margin)).collect()
}

/// `line` wrapped so that its later rows hang under its start, to the right of `lead`.
pub fn hang(lead: Styled, line: Styled, width: usize) -> Vec<Styled> {
    wrap(line, width, &lead, &plain(" ".repeat(lead.width())))
}

/// Like [`hang`], but it breaks between `parts` where it can, and puts `joint` between the rest.
pub fn flow(lead: Styled, parts: Vec<Styled>, joint: &Styled, width: usize) -> Vec<Styled> {
    let indent = plain(" ".repeat(lead.width()));
    let mut parts = parts.into_iter();
    let mut rows = hang(lead, parts.next().unwrap_or_default(), width);
    for part in parts {
        let mut row = rows.pop().unwrap_or_default();
        let overflows = row.width() + joint.width() + part.width() > width;
        let fits_alone = indent.width() + part.width() <= width;
        if overflows && (fits_alone || row.width() + joint.width() >= width) {
            rows.push(std::mem::replace(&mut row, indent.clone()));
        } else {
            row = row.then(joint.clone());
        }
        rows.extend(wrap(part, width, &row, &indent));
    }
    rows
}

/// The first `rows` of wrapped `lines`, ending in an ellipsis when there were more.
pub fn at_most(rows: usize, mut lines: Vec<Styled>, width: usize) -> Vec<Styled> {
    if lines.len() > rows {
        lines.truncate(rows);
        let last = lines.pop().map(|line| fit(line.plain("…"), width));
        lines.extend(last);
    }
    lines
}

/// Searches ignore case.
pub fn contains(text: &str, query: &str) -> bool {
    text.to_lowercase().contains(&query.to_lowercase())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn rows(text: &str, width: usize) -> Vec<String> {
        let rows = hang(plain("- "), plain(text), width);
        rows.iter().map(|row| row.to_string().trim_end().to_owned()).collect()
    }

    #[test]
    fn cuts_by_cells_and_never_inside_a_grapheme() {
        assert_eq!(fit(plain("日本語のテスト"), 6).to_string(), "日本…");
        assert_eq!(fit(plain("e\u{301}e\u{301}e\u{301}"), 2).to_string(), "e\u{301}…");
        assert_eq!(pad(plain("日本語"), 4).to_string(), "日… ");
    }

    #[test]
    fn wraps_at_spaces_and_splits_long_words() {
        assert_eq!(rows("one two three", 9), ["- one two", "  three"]);
        assert_eq!(rows("a /very/long/path", 10), ["- a /very/", "  long/pat", "  h"]);
    }

    #[test]
    fn the_right_side_gives_way_first() {
        assert_eq!(spread(plain("left"), plain("right"), 12).to_string(), "left   right");
        assert_eq!(spread(plain("left"), plain("right"), 7).to_string(), "left");
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn wrapping_fits_and_loses_no_letter(text in "(a|b| |日|🦀|e\u{301}){0,60}", width in 0usize..30) {
            let rows = paragraph(&text, Style::new(), width, 0);
            let letters = |text: String| text.replace(' ', "");
            prop_assert_eq!(letters(rows.iter().map(Styled::to_string).collect()), letters(text.clone()));
            prop_assert!(rows.iter().all(|row| row.width() <= width.max(2)));
            prop_assert_eq!(pad(plain(text), width).width(), width);
        }
    }
}
