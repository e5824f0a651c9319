//! Puts a frame together: the header, the page, the footer and whatever lies on top.

use std::time::Duration;

use jiff::Timestamp;
use ratatui::buffer::Buffer;

use super::{App, Overlay, chrome};
use crate::program::Id;
use crate::tui::data::Data;
use crate::tui::keys::Action;
use crate::tui::pages::Page;
use crate::tui::text::{accent, mark};
use crate::tui::ui::{Gesture, Rect, SPIN_MILLIS, Sheet, Ui, padded, take_bottom};
use crate::view::Row;
use crate::view::units::dotted;

/// From this many columns, panes stand side by side.
const WIDE: u16 = 100;
const NOTICE_ROWS: usize = 4;

/// A run's row at the moment shown.
fn row<'a>(data: &'a Data, run: &Option<Id>) -> Option<&'a Row> {
    data.shown(run.as_ref()).map(|it| &it.view.row).or_else(|| data.listing.row(run.as_ref()?))
}

impl App {
    pub fn draw(&mut self, area: Rect) -> Buffer {
        self.area = area;
        let mut ui = self.pass(None);
        ui.settle();
        ui.cells
    }

    /// Returns the frame, and what became of the gesture.
    pub(super) fn pass(&mut self, mut gesture: Option<Gesture>) -> Ui<'_> {
        let (area, run) = (self.area, self.top().run.clone());
        let replayed = self.scene.data.shown(run.as_ref()).cloned();
        let replayed = replayed.filter(|_| self.scene.data.want.at.is_some());
        self.scene.now = replayed.as_ref().map_or(self.now, |shown| shown.view.row.updated_at);
        self.scene.is_wide = area.width >= WIDE;

        let scene = &self.scene;
        let short_id = |page: &Page| dotted!(row(&scene.data, &page.run).map(|it| &it.short_id));
        let crumbs = self.pages.iter().map(|it| it.name.clone().unwrap_or_else(|| short_id(it)));
        let (crumbs, row): (Vec<_>, _) = (crumbs.collect(), row(&scene.data, &run));
        let Page { query, show, .. } = &mut self.pages[crumbs.len() - 1];
        // Only a click needs the cells of a pass that nobody will see.
        let is_painted = matches!(gesture, None | Some(Gesture::Click(_)));
        let mut ui = Ui::new(scene, query, if is_painted { area } else { Rect::ZERO });
        // A page that belongs to no run leaves the focus on the one beneath it.
        let beneath = self.focus.run.take().filter(|run| scene.data.listing.row(run).is_some());
        ui.focus.run = run.or(beneath);
        ui.gesture = gesture.take_if(|_| matches!(self.overlay, None | Some(Overlay::Find(_))));

        let (body, last_row) = take_bottom(chrome::header(&mut ui, area, &crumbs, row), 1);
        let (width, mut lines) = (padded(area).width.into(), Vec::new());
        if let Some(shown) = &replayed {
            lines.push(chrome::scrubber(scene, shown, width));
            ui.hint(&[Action::Earlier, Action::Later, Action::Back]);
        }
        if let Some(notice) = &self.notice {
            let text = notice.text.replace('\n', " ");
            let write = |sheet: &mut Sheet| sheet.hang(mark(notice.mark), text);
            lines.extend(scene.sheet(width, |sheet| sheet.at_most(NOTICE_ROWS, write)));
        }
        let (body, below) = take_bottom(body, lines.len());
        ui.lines(padded(below), lines);
        show(&mut ui, body);
        self.focus.clone_from(&ui.focus);

        match &self.overlay {
            Some(Overlay::Find(it)) => {
                ui.lines(padded(last_row), [it.line(accent("/"), width, true)])
            }
            _ => chrome::footer(&mut ui, padded(last_row)),
        }
        ui.gesture = ui.gesture.or(gesture);
        match &mut self.overlay {
            Some(Overlay::Dialog(dialog)) => dialog.show(&mut ui, area),
            Some(Overlay::Palette(palette)) => palette.show(&mut ui, area),
            Some(Overlay::Find(_)) | None => {}
        }
        ui
    }

    pub fn title(&self) -> String {
        let title = match (self.scene.data.listing.needs, row(&self.scene.data, &self.top().run)) {
            (0, None) => "Bullswarm".into(),
            (0, Some(row)) => format!("Bullswarm: {} {}", row.short_id, row.status_words()),
            (needs, _) => format!("Bullswarm: {}", chrome::need_you(needs)),
        };
        self.scene.look.glyphs.apply(&title).into_owned()
    }

    /// How long the frame stays right if nothing happens.
    pub fn shelf_life(&self, now: Timestamp) -> Duration {
        let is_moving = match row(&self.scene.data, &self.top().run) {
            Some(row) => row.status.is_live() && self.replay.is_none(),
            None => self.scene.data.listing.live > 0,
        };
        // Even at rest, midnight moves the days of the list, and waits grow longer.
        let period = if is_moving { SPIN_MILLIS } else { 60_000 };
        let tick = period - now.as_millisecond().rem_euclid(period);
        let notice =
            self.notice.iter().map(|it| it.until.as_millisecond() - now.as_millisecond() + 1);
        Duration::from_millis(notice.fold(tick, i64::min).max(0) as u64)
    }
}
