//! Lines, panes and rules on the frame's cells. Everything is clipped.

use ratatui::buffer::Buffer;
use ratatui::layout::{Margin, Rect};
use ratatui::style::Style;
use ratatui::widgets::{Block, BorderType, Clear, Widget};
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use super::{SPIN_MILLIS, Sheet, Ui};
use crate::tui::text::{Ink, Line, SPINNER, accent, dim, plain};
use crate::view::Glyphs;

/// The room inside a border, and whether the keys go there.
#[derive(Clone, Copy)]
pub struct Pane {
    pub area: Rect,
    pub has_focus: bool,
}

impl Pane {
    /// The width of its lines.
    pub fn width(self) -> usize {
        padded(self.area).width.into()
    }

    pub fn height(self) -> usize {
        self.area.height.into()
    }

    /// Takes its first `height` rows off it.
    pub fn cut_top(&mut self, height: usize) -> Self {
        let top;
        (top, self.area) = take_top(self.area, height);
        Self { area: top, ..*self }
    }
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

impl Ui<'_> {
    fn style(&self, ink: Ink) -> Style {
        self.scene.look.theme.style(ink)
    }

    /// Writes at the start of `row` and moves that past it. Returns the cells that it covered.
    pub fn put(&mut self, row: &mut Rect, line: Line) -> Rect {
        let area = take_top(row.intersection(self.cells.area), 1).0;
        let tick = (self.scene.now.as_millisecond() / SPIN_MILLIS) as usize;
        let mut x = area.x;
        for (text, (ink, emphasis)) in line.fit(area.area() as usize).0 {
            let spins = ink == Ink::Active && text == SPINNER;
            let text = if spins { self.scene.look.glyphs.spinner(tick) } else { &text };
            let style = self.style(ink).add_modifier(emphasis);
            x = self.cells.set_stringn(x, area.y, text, (area.right() - x).into(), style).0;
        }
        *row = take_left(*row, (x - area.x).into()).1;
        Rect { width: x - area.x, ..area }
    }

    /// Like [`Ui::put`], and true when it was clicked.
    pub fn link(&mut self, row: &mut Rect, line: Line) -> bool {
        let covered = self.put(row, line);
        self.clicked(covered)
    }

    pub fn lines(&mut self, area: Rect, lines: impl IntoIterator<Item = Line>) {
        for (mut row, line) in area.rows().zip(lines) {
            self.put(&mut row, line);
        }
    }

    /// Fills `pane` with as much of a sheet as fits.
    pub fn write(&mut self, pane: Pane, write: impl FnOnce(&mut Sheet)) {
        self.lines(padded(pane.area), self.scene.sheet(pane.width(), write));
    }

    pub fn paint(&mut self, area: Rect, ink: Ink) {
        self.cells.set_style(area, self.style(ink).not_dim());
    }

    pub fn select(&mut self, area: Rect) {
        self.lines(area, [accent("▸")]);
        self.paint(area, Ink::Selection);
    }

    /// Two columns on a wide screen. On a narrow one, one of them has all the room.
    pub fn columns(&self, area: Rect, left_width: u16, shows_right: bool) -> (Rect, Rect) {
        let narrow = if shows_right { 0 } else { area.width };
        take_left(area, if self.scene.is_wide { left_width } else { narrow }.into())
    }

    /// A box on a wide screen, and a rule on a narrow one.
    pub fn pane(&mut self, area: Rect, title: impl Into<Line>, has_focus: bool) -> Pane {
        if self.scene.is_wide {
            let ink = if has_focus { Ink::Focus } else { Ink::Border };
            return Pane { has_focus, ..self.boxed(area, title.into(), ink) };
        }
        self.rule(area, Ink::Border.on("─".repeat(area.width.into())), title.into());
        Pane { area: take_top(area, 1).1, has_focus }
    }

    /// Takes the last `height` rows off `pane`, under a titled rule.
    pub fn section(&mut self, pane: &mut Pane, title: impl Into<Line>, height: usize) -> Pane {
        let area;
        (pane.area, area) = take_bottom(pane.area, height + 1);
        if !self.scene.is_wide || area.is_empty() {
            return self.pane(area, title, pane.has_focus);
        }
        let ink = if pane.has_focus { Ink::Focus } else { Ink::Border };
        let rule = ink.on(format!("├{}┤", "─".repeat(area.width.into())));
        self.rule(area.outer(Margin::new(1, 0)), rule, title.into());
        Pane { area: take_top(area, 1).1, ..*pane }
    }

    /// A box for a dialog. Everything behind it fades.
    pub fn float(&mut self, area: Rect, title: &str, ink: Ink) -> Pane {
        let faded = self.style(Ink::Text).patch(self.style(Ink::Border)).not_bold().not_reversed();
        self.cells.set_style(self.cells.area, faded);
        self.erase(area);
        self.boxed(area, plain(title), ink)
    }

    fn boxed(&mut self, area: Rect, title: Line, ink: Ink) -> Pane {
        let block = Block::bordered().border_type(BorderType::Rounded);
        let inside = block.inner(area);
        block.border_style(self.style(ink)).render(area, &mut self.cells);
        self.rule(area, Line::default(), title);
        Pane { area: inside, has_focus: true }
    }

    fn rule(&mut self, area: Rect, rule: Line, title: Line) {
        self.lines(area, [rule]);
        let title = title.fit(usize::from(area.width).saturating_sub(4));
        if title.width() > 0 {
            self.label(&mut padded(area), plain(" ") + title.bold() + " ");
        }
    }

    /// Like [`Ui::link`], over a border.
    pub fn label(&mut self, row: &mut Rect, line: Line) -> bool {
        self.erase(take_left(take_top(*row, 1).0, line.width()).0);
        self.link(row, line)
    }

    /// A remark at the right end of the border above `pane`.
    pub fn remark(&mut self, Pane { area, .. }: Pane, text: &str) {
        let width = text.width() as u16 + 2;
        if !text.is_empty() && !area.is_empty() && area.y > 0 && width < area.width / 2 {
            let mut place = Rect::new(area.right() - width - 1, area.y - 1, width, 1);
            self.label(&mut place, dim(format!(" {text} ")));
        }
    }

    fn erase(&mut self, area: Rect) {
        let area = area.intersection(self.cells.area);
        // Half of a wide character can't stay.
        for y in (area.top()..area.bottom()).filter(|_| area.x > 0) {
            let before = &mut self.cells[(area.x - 1, y)];
            if before.symbol().width() > 1 {
                before.set_symbol(" ");
            }
        }
        Clear.render(area, &mut self.cells);
        self.cells.set_style(area, self.style(Ink::Text));
    }

    /// Leaves only what this terminal draws at the width that we counted.
    pub fn settle(&mut self) {
        let glyphs = self.scene.look.glyphs;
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
}

pub fn as_text(frame: &Buffer) -> String {
    let mut text = String::new();
    for row in frame.content.chunks(frame.area.width.max(1).into()) {
        let (mut line, mut column) = (String::new(), 0);
        while let Some(cell) = row.get(column) {
            line.push_str(cell.symbol());
            column += cell.symbol().width().max(1);
        }
        text = text + line.trim_end() + "\n";
    }
    text
}
