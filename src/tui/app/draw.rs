//! Puts a frame together: the header, the page, the footer and whatever lies on top.

use std::time::Duration;

use jiff::Timestamp;
use ratatui::layout::Rect;

use super::field::field_line;
use super::{App, Overlay, WIDE, chrome};
use crate::tui::canvas::{Canvas, padded, take_bottom};
use crate::tui::keys::Action;
use crate::tui::scene::SPIN_MILLIS;
use crate::tui::text::{Compose, Styled, hang, plain, styled};
use crate::view::Row;

const NOTICE_ROWS: usize = 4;

impl App {
    /// The run that the page belongs to, at the moment shown.
    fn row(&self) -> Option<&Row> {
        let (data, run) = (&self.stage.data, self.focus().run.filter(|_| !self.above.is_empty())?);
        data.view(&run).map(|view| &view.row).or_else(|| data.row(&run))
    }

    pub fn draw(&mut self, area: Rect) -> Canvas {
        self.stage.is_wide = area.width >= WIDE;
        let mut canvas = Canvas::new(area, self.stage.look.theme.text);
        let body = self.draw_chrome(&mut canvas, area);
        let level = self.above.last_mut().unwrap_or(&mut self.root);
        let scene = self.stage.scene(&level.query);
        level.page.draw(&scene, &mut canvas, body);
        match &mut self.overlay {
            Some(Overlay::Dialog(dialog)) => dialog.draw(&scene, &mut canvas, area),
            Some(Overlay::Palette(palette)) => palette.draw(&scene, &mut canvas, area),
            Some(Overlay::Find(_)) | None => {}
        }
        canvas.settle(scene.look.glyphs);
        self.targets = std::mem::take(&mut canvas.targets);
        canvas
    }

    /// Returns the room that is left for the page.
    fn draw_chrome(&self, canvas: &mut Canvas, area: Rect) -> Rect {
        let scene = self.scene();
        let crumbs: Vec<_> =
            [&self.root].into_iter().chain(&self.above).map(|it| it.page.crumb(&scene)).collect();
        let (mut body, last_row) =
            take_bottom(chrome::header(&scene, canvas, area, &crumbs, self.row()), 1);

        let slash = || styled("/", scene.theme.accent);
        if let Some(Overlay::Find(input)) = &self.overlay {
            let typed = field_line(input, usize::from(last_row.width).saturating_sub(3), true);
            canvas.line(padded(last_row), &slash().then(typed));
        } else {
            let lead = match scene.query {
                "" => Styled::default(),
                query => {
                    slash().plain(format!("{query}  ")).then(scene.hint(Action::Back, "clear  "))
                }
            };
            chrome::footer(&scene, canvas, last_row, &lead, &self.hints());
        }
        if let Some(notice) = &self.notice {
            let lines = hang(
                scene.mark(notice.mark),
                plain(notice.text.replace('\n', " ")),
                padded(body).width.into(),
            );
            let (rest, own) = take_bottom(body, lines.len().min(NOTICE_ROWS));
            canvas.lines(padded(own), &lines);
            body = rest;
        }
        match scene.data.shown.as_ref().filter(|_| scene.data.want.at.is_some()) {
            Some(shown) => chrome::scrubber(&scene, canvas, body, shown),
            None => body,
        }
    }

    /// Only what would work now.
    fn hints(&self) -> Vec<(Action, &'static str)> {
        let (scene, focus) = (self.scene(), self.focus());
        let mut hints = self.top().page.hints(&scene);
        if scene.data.want.at.is_some() {
            let replay = [Action::Earlier, Action::Later, Action::Back].map(|it| (it, it.label()));
            hints.retain(|hint| !replay.contains(hint));
            hints.splice(..0, replay);
        }
        hints.retain(|&(action, _)| {
            self.why_not(action, &focus).is_none()
                && (action != Action::Back || scene.query.is_empty())
        });
        hints
    }

    pub fn title(&self) -> String {
        let title = match (self.stage.data.queue.len(), self.row()) {
            (0, None) => "Bullswarm".into(),
            (0, Some(row)) => format!("Bullswarm: {} {}", row.short_id, row.status_words()),
            (needs, _) => format!("Bullswarm: {}", chrome::need_you(needs)),
        };
        self.stage.look.glyphs.apply(&title).into_owned()
    }

    /// How long the frame stays right if nothing happens.
    pub fn shelf_life(&self, now: Timestamp) -> Duration {
        let is_moving = match self.row() {
            _ if self.stage.data.want.at.is_some() => false,
            Some(row) => row.status.is_live(),
            None => self.stage.data.rows.iter().any(|row| row.status.is_live()),
        };
        // Even at rest, midnight moves the days of the list, and waits grow longer.
        let period = if is_moving { SPIN_MILLIS } else { 60_000 };
        let tick = period - now.as_millisecond().rem_euclid(period);
        let notice =
            self.notice.iter().map(|it| it.until.as_millisecond() - now.as_millisecond() + 1);
        Duration::from_millis(notice.fold(tick, i64::min).max(0) as u64)
    }
}
