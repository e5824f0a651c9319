//! A scrolling list whose selection follows a key, however the rows move.
//!
//! A frame touches only the items in view.

use super::{Pane, Same, Scene, Sheet, Ui, padded};
use crate::tui::keys::Action;
use crate::tui::text::{Line, dim};

pub struct List<T> {
    key: fn(&T) -> String,
    /// Items in a row that give the same heading stand under it.
    group: Option<fn(&Scene, &T) -> Line>,
    /// With nothing selected, it keeps to its end.
    is_log: bool,
    selected: Option<String>,
    /// Where the selection was last seen, which stands in for a key that is gone.
    pub place: usize,
    pub was_moved: bool,
    /// How many items lie below the view.
    below: usize,
    top: usize,
    visible: usize,
    /// A query, what it was run on, and the items that it kept.
    filter: Option<(String, Same, Vec<usize>)>,
}

impl<T> List<T> {
    pub fn new(key: fn(&T) -> String) -> Self {
        Self {
            key,
            group: None,
            is_log: false,
            selected: None,
            place: 0,
            was_moved: false,
            below: 0,
            top: 0,
            visible: 0,
            filter: None,
        }
    }

    pub fn log(key: fn(&T) -> String) -> Self {
        Self { is_log: true, ..Self::new(key) }
    }

    pub fn grouped(self, group: fn(&Scene, &T) -> Line) -> Self {
        Self { group: Some(group), ..self }
    }

    pub fn select(&mut self, key: &str) {
        self.selected = Some(key.to_owned());
    }

    /// Goes back to its start, or a log to its end.
    pub fn release(&mut self) {
        (self.selected, self.place) = (None, 0);
    }

    /// Keeps the items whose `words` hold each word of `query`, in any letter case.
    /// `items` are a part of `source`.
    pub fn filter(&mut self, query: &str, source: Same, items: &[T], words: impl Fn(&T) -> String) {
        match &self.filter {
            _ if query.is_empty() => return self.filter = None,
            Some(kept) if kept.0 == query && kept.1 == source => return,
            Some(kept) if kept.0 == query => {}
            _ => self.release(),
        }
        let wanted = query.to_lowercase();
        let passes = |&index: &usize| {
            let words = words(&items[index]).to_lowercase();
            wanted.split_whitespace().all(|word| words.contains(word))
        };
        self.filter = Some((query.to_owned(), source, (0..items.len()).filter(passes).collect()));
    }

    fn count(&self, items: &[T]) -> usize {
        self.filter.as_ref().map_or(items.len(), |filter| filter.2.len())
    }

    fn at<'t>(&self, items: &'t [T], place: usize) -> &'t T {
        &items[self.filter.as_ref().map_or(place, |filter| filter.2[place])]
    }

    /// The selection's place. It is looked for only when it isn't where it was.
    fn find(&self, items: &[T]) -> Option<usize> {
        let last = self.count(items).checked_sub(1)?;
        let Some(key) = &self.selected else { return (!self.is_log).then_some(0) };
        let was = self.place.min(last);
        let mut places = (was..=last).chain((0..was).rev());
        Some(places.find(|&place| (self.key)(self.at(items, place)) == *key).unwrap_or(was))
    }

    pub fn selected<'t>(&self, items: &'t [T]) -> Option<&'t T> {
        Some(self.at(items, self.find(items)?))
    }

    /// Returns the selected item. `write` is told whether its item is that one.
    pub fn show<'t>(
        &mut self,
        ui: &mut Ui,
        mut pane: Pane,
        items: &'t [T],
        write: impl Fn(&mut Sheet, &T, bool),
    ) -> Option<&'t T> {
        let Some(last) = self.count(items).checked_sub(1) else {
            ui.lines(padded(pane.area), self.filter.as_ref().map(|_| dim("No match.")));
            self.below = 0;
            return None;
        };
        let mut selected = self.find(items);
        if let Some(to) = ui.scrolled(pane, selected.unwrap_or(last + 1), self.visible, 1) {
            // A log lets go past its end, and so follows again.
            selected = (to <= last || !self.is_log).then_some(to.min(last));
            self.was_moved = true;
        }
        selected.take_if(|_| self.is_log && pane.has_focus && ui.pressed(Action::Back));

        let item = |place| self.at(items, place);
        let (scene, width) = (ui.scene, pane.width());
        let rows = |place: usize| {
            let group = |place| self.group.map(|group| group(scene, item(place)));
            let above = place.checked_sub(1).and_then(group);
            let heading = group(place).filter(|own| above.as_ref() != Some(own));
            let gap = heading.as_ref().and(above).map(|_| Line::default());
            let own = scene.sheet(width, |it| write(it, item(place), Some(place) == selected));
            (gap.into_iter().chain(heading).collect::<Vec<_>>(), own)
        };
        let top_to_show = |end: usize| {
            let mut used = 0;
            let fits = |&place: &usize| {
                let (heading, own) = rows(place);
                used += heading.len() + own.len();
                used <= pane.height()
            };
            (0..=end).rev().take_while(fits).last().unwrap_or(end)
        };
        let anchor = selected.unwrap_or(last);
        let mut top = self.top.clamp(top_to_show(anchor), anchor);
        if anchor < last && top + pane.height() > last {
            top = top.min(top_to_show(last));
        }

        let (mut place, mut clicked) = (top, None);
        while place <= last && !pane.area.is_empty() {
            let (heading, lines) = rows(place);
            ui.lines(padded(pane.cut_top(heading.len()).area), heading);
            let own = pane.cut_top(lines.len()).area;
            ui.lines(padded(own), lines);
            if Some(place) == selected && pane.has_focus {
                ui.select(own);
                ui.button(own, Action::Open);
            } else if ui.clicked(own) {
                clicked = Some(place);
            }
            place += 1;
        }
        (self.top, self.visible, self.below) = (top, place - top, last + 1 - place);
        (selected, self.was_moved) = (clicked.or(selected), self.was_moved || clicked.is_some());
        self.place = selected.unwrap_or(last);
        self.selected = selected.map(|place| (self.key)(self.at(items, place)));
        self.selected(items)
    }

    /// Says on the border above `pane` how much lies below the view.
    pub fn show_rest(&self, ui: &mut Ui, pane: Pane) {
        if self.below > 0 {
            ui.remark(pane, &format!("↓ {} more", self.below));
        }
    }
}
