//! One frame being drawn: its cells, and what a click on each would do. Everything is clipped.

use ratatui::buffer::Buffer;
use ratatui::layout::{Margin, Position, Rect};
use ratatui::style::Style;
use ratatui::widgets::{Block, BorderType, Clear, Widget};
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use super::keys::Action;
use super::scene::Scene;
use super::text::{Compose, Styled, fit, plain};
use crate::view::Glyphs;

/// The parts of a page that the mouse can point at.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pane {
    List,
    Timeline,
    Planner,
    Live,
    Tabs,
    Text,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Target {
    Key(Action),
    Pane(Pane),
    Row(Pane, usize),
    /// A breadcrumb, by how many pages it keeps.
    Crumb(usize),
    /// A dialog's yes or no.
    Answer(bool),
}

pub struct Canvas {
    pub cells: Buffer,
    /// Later ones lie on top.
    pub targets: Vec<(Rect, Target)>,
}

/// Splits `area` after `height` rows.
pub fn take_top(area: Rect, height: usize) -> (Rect, Rect) {
    let height = height.min(area.height.into()) as u16;
    (Rect { height, ..area }, Rect { y: area.y + height, height: area.height - height, ..area })
}

/// Splits `area` before its last `height` rows.
pub fn take_bottom(area: Rect, height: usize) -> (Rect, Rect) {
    take_top(area, usize::from(area.height).saturating_sub(height))
}

/// Splits `area` after `width` columns.
pub fn take_left(area: Rect, width: usize) -> (Rect, Rect) {
    let width = width.min(area.width.into()) as u16;
    (Rect { width, ..area }, Rect { x: area.x + width, width: area.width - width, ..area })
}

/// `area` with a column of air on each side.
pub fn padded(area: Rect) -> Rect {
    area.inner(Margin::new(1, 0))
}

impl Canvas {
    pub fn new(area: Rect, base: Style) -> Self {
        let mut cells = Buffer::empty(area);
        cells.set_style(area, base);
        Self { cells, targets: Vec::new() }
    }

    /// Writes on the first row of `area`, and returns the cells that it covered.
    pub fn line(&mut self, area: Rect, line: &Styled) -> Rect {
        let area = take_top(area.intersection(self.cells.area), 1).0;
        if area.is_empty() {
            return area;
        }
        let cut = (line.width() > area.width.into()).then(|| fit(line.clone(), area.width.into()));
        let (end, _) =
            self.cells.set_line(area.x, area.y, cut.as_ref().unwrap_or(line), area.width);
        Rect { width: end - area.x, ..area }
    }

    pub fn lines(&mut self, area: Rect, lines: &[Styled]) {
        for (row, line) in area.rows().zip(lines) {
            self.line(row, line);
        }
    }

    /// Writes a line that can be clicked, and returns the rest of its row.
    pub fn button(&mut self, area: Rect, line: &Styled, target: Target) -> Rect {
        let covered = self.line(area, line);
        self.targets.push((covered, target));
        take_left(area, covered.width.into()).1
    }

    pub fn paint(&mut self, area: Rect, style: Style) {
        self.cells.set_style(area, style);
    }

    pub fn target_at(targets: &[(Rect, Target)], at: Position) -> impl Iterator<Item = Target> {
        targets.iter().rev().filter(move |(area, _)| area.contains(at)).map(|it| it.1)
    }

    /// A box on a wide screen and a rule on a narrow one. Returns the room inside.
    pub fn pane(&mut self, scene: &Scene, area: Rect, title: Styled, has_focus: bool) -> Rect {
        let style = if has_focus && scene.is_wide { scene.theme.focus } else { scene.theme.border };
        if scene.is_wide {
            return self.boxed(scene, area, title, style);
        }
        self.line(area, &plain("").add("─".repeat(area.width.into()), style));
        self.title(scene, area, title);
        take_top(area, 1).1
    }

    pub fn boxed(&mut self, scene: &Scene, area: Rect, title: Styled, style: Style) -> Rect {
        let area = area.intersection(self.cells.area);
        let block = Block::bordered().border_type(BorderType::Rounded).border_style(style);
        let inside = block.inner(area);
        block.render(area, &mut self.cells);
        self.title(scene, area, title);
        inside
    }

    /// A titled rule on the first row of `area`, which lies inside a pane. Returns the rest.
    pub fn section(&mut self, scene: &Scene, area: Rect, title: Styled, has_focus: bool) -> Rect {
        if !scene.is_wide || area.is_empty() {
            return self.pane(scene, area, title, false);
        }
        let across =
            Rect { x: area.x.saturating_sub(1), width: area.width.saturating_add(2), ..area };
        let style = if has_focus { scene.theme.focus } else { scene.theme.border };
        self.line(across, &plain("").add(format!("├{}┤", "─".repeat(area.width.into())), style));
        self.title(scene, across, title);
        take_top(area, 1).1
    }

    fn title(&mut self, scene: &Scene, area: Rect, title: Styled) {
        let title = fit(title, usize::from(area.width).saturating_sub(4));
        if title.width() > 0 {
            self.erase(scene, take_left(take_top(padded(area), 1).0, title.width() + 2).0);
            self.line(padded(padded(area)), &title.patch_style(Style::new().bold()));
        }
    }

    /// A remark at the right end of the border above `inside`.
    pub fn remark(&mut self, scene: &Scene, inside: Rect, text: &str) {
        let width = text.width() + 2;
        if !text.is_empty()
            && !inside.is_empty()
            && inside.y > 0
            && width < usize::from(inside.width / 2)
        {
            let x = inside.right() - width as u16 - 1;
            let place = Rect::new(x, inside.y - 1, width as u16, 1);
            self.erase(scene, place);
            self.line(padded(place), &scene.dim(text));
        }
    }

    /// Empties `area` for a dialog. Everything behind it fades, and takes no clicks.
    pub fn bring_forward(&mut self, scene: &Scene, area: Rect) {
        self.targets.clear();
        let faded = scene.theme.text.patch(scene.theme.border).not_bold().not_reversed();
        self.paint(self.cells.area, faded);
        self.erase(scene, area);
    }

    pub fn erase(&mut self, scene: &Scene, area: Rect) {
        let area = area.intersection(self.cells.area);
        // Half of a wide character can't stay.
        for y in (area.top()..area.bottom()).filter(|_| area.x > 0) {
            let before = &mut self.cells[(area.x - 1, y)];
            if before.symbol().width() > 1 {
                before.set_symbol(" ");
            }
        }
        Clear.render(area, &mut self.cells);
        self.paint(area, scene.theme.text);
    }

    /// Leaves only what this terminal draws at the width that we counted.
    pub fn settle(&mut self, glyphs: Glyphs) {
        for cell in self.cells.content.iter_mut().filter(|cell| !cell.symbol().is_ascii()) {
            let symbol = cell.symbol();
            let first = symbol.chars().next().unwrap_or(' ');
            let by_parts = || symbol.chars().filter_map(|c| c.width()).sum::<usize>();
            if let Some(stand_in) = glyphs.stand_in(first) {
                cell.set_char(stand_in);
            } else if glyphs == Glyphs::Ascii {
                cell.set_char(if first.is_ascii() { first } else { '?' });
            } else if symbol.len() > first.len_utf8() && by_parts() != symbol.width() {
                // Terminals disagree on whether joined emoji share their cells.
                cell.set_char(first);
            }
        }
    }

    /// The frame as plain text.
    pub fn text(&self) -> String {
        let mut text = String::new();
        for row in self.cells.content.chunks(self.cells.area.width.max(1).into()) {
            let (mut line, mut hidden) = (String::new(), 0);
            for cell in row {
                if hidden == 0 {
                    line.push_str(cell.symbol());
                    hidden = cell.symbol().width().max(1);
                }
                hidden -= 1;
            }
            text = text + line.trim_end() + "\n";
        }
        text
    }
}
