//! A scrolling list whose selection follows a key, however the rows move.

use ratatui::layout::Rect;

use super::canvas::{Canvas, Pane, Target, take_left, take_top};
use super::keys::Action;
use super::pages::Gesture;
use super::scene::Scene;
use super::text::{Styled, styled};

/// What a list shows of one item.
#[derive(Default)]
pub struct Item {
    /// Lines above it that aren't part of the selection.
    pub heading: Vec<Styled>,
    pub lines: Vec<Styled>,
}

impl From<Vec<Styled>> for Item {
    fn from(lines: Vec<Styled>) -> Self {
        Self { heading: Vec::new(), lines }
    }
}

#[derive(Debug)]
pub struct List<K> {
    pane: Pane,
    /// Where it was, in case the key is gone.
    selected: Option<(K, usize)>,
    /// With nothing selected, it keeps to its end.
    is_log: bool,
    top: usize,
    visible: usize,
}

impl<K: Clone + PartialEq> List<K> {
    pub fn new(pane: Pane) -> Self {
        Self { pane, selected: None, is_log: false, top: 0, visible: 1 }
    }

    pub fn log(pane: Pane) -> Self {
        Self { is_log: true, ..Self::new(pane) }
    }

    /// The selected key. Unlike [`List::place`], it needs no list of all the keys.
    pub fn key(&self) -> Option<&K> {
        self.selected.as_ref().map(|(key, _)| key)
    }

    pub fn place(&self, keys: &[K]) -> Option<usize> {
        let last = keys.len().checked_sub(1)?;
        match &self.selected {
            Some((key, was)) if keys.get(*was) == Some(key) => Some(*was),
            Some((key, was)) => {
                Some(keys.iter().position(|it| it == key).unwrap_or(last.min(*was)))
            }
            None => (!self.is_log).then_some(0),
        }
    }

    pub fn select(&mut self, keys: &[K], place: usize) {
        self.selected = keys.get(place).map(|key| (key.clone(), place));
    }

    pub fn select_key(&mut self, key: K) {
        self.selected = Some((key, 0));
    }

    /// Lets go of the selection. False when there was none.
    pub fn release(&mut self) -> bool {
        self.selected.take().is_some()
    }

    /// False when the gesture isn't one that moves a selection.
    pub fn react(&mut self, gesture: Gesture, keys: &[K]) -> bool {
        let (at, half) = (self.place(keys).unwrap_or(keys.len()), (self.visible / 2).max(1));
        let to = match gesture {
            Gesture::Point(pane, Some(row)) if pane == self.pane => row,
            Gesture::Key(Action::Up) => at.saturating_sub(1),
            Gesture::Key(Action::Down) => at + 1,
            Gesture::Key(Action::PageUp) => at.saturating_sub(half),
            Gesture::Key(Action::PageDown) => at + half,
            Gesture::Key(Action::Top) => 0,
            Gesture::Key(Action::Bottom) => keys.len(),
            _ => return false,
        };
        // A log lets go past its end, and so follows again.
        self.select(keys, if self.is_log { to } else { to.min(keys.len().saturating_sub(1)) });
        true
    }

    /// Draws only the items in view. `item` gets a place, a width and whether it is selected.
    pub fn draw(
        &mut self,
        scene: &Scene,
        canvas: &mut Canvas,
        (mut area, has_focus): (Rect, bool),
        keys: &[K],
        item: impl Fn(usize, usize, bool) -> Item,
    ) {
        canvas.targets.push((area, Target::Pane(self.pane)));
        let Some(last) = keys.len().checked_sub(1) else { return };
        let selected = self.place(keys);
        self.select(keys, selected.unwrap_or(keys.len()));
        let width = usize::from(area.width).saturating_sub(2);
        let item = |place| item(place, width, Some(place) == selected);
        let top_to_show = |end: usize| {
            let mut room = usize::from(area.height);
            let fits = |&place: &usize| {
                let Item { heading, lines } = item(place);
                room.checked_sub(heading.len() + lines.len()).map(|left| room = left).is_some()
            };
            (0..=end).rev().take_while(fits).last().unwrap_or(end)
        };
        let anchor = selected.unwrap_or(last);
        self.top = self.top.min(top_to_show(last)).clamp(top_to_show(anchor), anchor);

        self.visible = 0;
        for place in self.top..keys.len() {
            if area.is_empty() {
                break;
            }
            let Item { heading, lines } = item(place);
            let (above, rest) = take_top(area, heading.len());
            let (own, rest) = take_top(rest, lines.len());
            canvas.lines(take_left(above, 1).1, &heading);
            canvas.lines(take_left(own, 1).1, &lines);
            let is_selected = Some(place) == selected && has_focus;
            if is_selected {
                canvas.line(own, &styled("▸", scene.theme.accent));
                canvas.paint(own, scene.theme.selection.not_dim());
            }
            let target =
                if is_selected { Target::Key(Action::Open) } else { Target::Row(self.pane, place) };
            canvas.targets.push((own, target));
            (area, self.visible) = (rest, self.visible + 1);
        }
    }

    /// How many items lie below the view.
    pub fn below(&self, count: usize) -> usize {
        count.saturating_sub(self.top + self.visible)
    }
}
