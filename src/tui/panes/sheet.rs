//! Builds a page of headings, labelled values and paragraphs.

use ratatui::style::Style;

use crate::tui::scene::Scene;
use crate::tui::text::{Compose, Styled, hang, pad, paragraph, plain, styled, wrap};
use crate::view::Mark;

const LABEL_WIDTH: usize = 12;

pub struct Sheet<'a> {
    pub scene: &'a Scene<'a>,
    pub width: usize,
    pub lines: Vec<Styled>,
}

impl<'a> Sheet<'a> {
    pub fn new(scene: &'a Scene<'a>, width: usize) -> Self {
        Self { scene, width, lines: Vec::new() }
    }

    /// An empty line, unless there is one already.
    pub fn gap(&mut self) {
        if self.lines.last().is_some_and(|line| line.width() > 0) {
            self.lines.push(Styled::default());
        }
    }

    pub fn heading(&mut self, text: &str) {
        self.gap();
        self.text(text, self.scene.theme.heading);
    }

    pub fn text(&mut self, text: &str, style: Style) {
        self.lines.extend(paragraph(text, style, self.width, 0));
    }

    pub fn say(&mut self, text: &str) {
        self.text(text, Style::new());
    }

    /// What a program printed, set off by a bar.
    pub fn quote<'t>(&mut self, lines: impl IntoIterator<Item = &'t str>) {
        let bar = styled("  │ ", self.scene.theme.border);
        for line in lines {
            self.lines.extend(wrap(self.scene.dim(line), self.width, &bar, &bar));
        }
    }

    /// A line that hangs from a mark, which doesn't spin.
    pub fn marked(&mut self, mark: Mark, line: Styled) {
        let lead = styled(mark.symbol(), self.scene.theme.of(mark)).plain(" ");
        self.lines.extend(hang(lead, line, self.width));
    }

    /// Left out when `value` is empty.
    pub fn fact(&mut self, label: &str, value: impl AsRef<str>) {
        for (place, line) in value.as_ref().lines().enumerate() {
            let label = pad(self.scene.dim(if place == 0 { label } else { "" }), LABEL_WIDTH);
            self.lines.extend(hang(label, plain(line), self.width));
        }
    }
}

/// Two sheets' lines side by side, each `width` wide.
pub fn side_by_side(left: Vec<Styled>, right: Vec<Styled>, width: usize) -> Vec<Styled> {
    let height = left.len().max(right.len());
    let (mut left, mut right) = (left.into_iter(), right.into_iter());
    let row =
        |_| pad(left.next().unwrap_or_default(), width).then(right.next().unwrap_or_default());
    (0..height).map(row).collect()
}
