//! Steps as bars on a time axis. It answers "why is this slow?"

use std::collections::HashSet;

use ratatui::layout::Rect;

use super::{Focus, Gesture, Page, Reaction, labelled, open_step};
use crate::program::Id;
use crate::tui::canvas::{Canvas, Pane, padded, take_bottom, take_top};
use crate::tui::keys::Action;
use crate::tui::list::List;
use crate::tui::panes::axis::Axis;
use crate::tui::panes::sheet::Sheet;
use crate::tui::scene::Scene;
use crate::tui::text::{Compose, pad, plain, styled};
use crate::view::units::{dotted, duration};
use crate::view::{Mark, RunView, StepView, Track, some_names};

pub struct SchedulePage {
    run: Id,
    list: List<Id>,
}

impl SchedulePage {
    pub fn new(run: Id) -> Self {
        Self { run, list: List::new(Pane::List) }
    }

    fn tracks<'a>(&self, scene: &Scene<'a>) -> (Vec<&'a Track>, Vec<Id>) {
        let tracks = scene.data.view(&self.run).into_iter().flat_map(|view| &view.schedule);
        tracks
            .filter(|it| scene.passes(&[&it.action_id]))
            .map(|it| (it, it.action_id.clone()))
            .unzip()
    }

    fn selected<'a>(&self, scene: &Scene<'a>) -> Option<&'a Id> {
        let (tracks, keys) = self.tracks(scene);
        Some(&tracks[self.list.place(&keys)?].action_id)
    }
}

impl Page for SchedulePage {
    fn crumb(&self, _: &Scene) -> String {
        "Schedule".into()
    }

    fn opened_by(&self) -> Option<Action> {
        Some(Action::Schedule)
    }

    fn focus(&self, scene: &Scene) -> Focus {
        Focus::on(&self.run, self.selected(scene))
    }

    fn hints(&self, _: &Scene) -> Vec<(Action, &'static str)> {
        labelled([Action::Open, Action::Back, Action::Down, Action::Find, Action::Earlier])
    }

    fn react(&mut self, gesture: Gesture, scene: &Scene) -> Reaction {
        match (gesture, scene.data.view(&self.run).zip(self.selected(scene))) {
            (Gesture::Key(Action::Open), Some((view, step))) => open_step(view, step),
            _ => self.list.react(gesture, &self.tracks(scene).1).into(),
        }
    }

    fn draw(&mut self, scene: &Scene, canvas: &mut Canvas, area: Rect) {
        let Some(view) = scene.data.view(&self.run) else { return };
        let (axis, (tracks, keys)) = (Axis::new(view, scene.now), self.tracks(scene));
        let inside = canvas.pane(scene, area, plain("Schedule"), true);
        let selected = self.selected(scene).and_then(|id| view.step(id));
        let [needs, holds] = selected.map(|step| links(view, step)).unwrap_or_default();

        let mut sheet = Sheet::new(scene, padded(inside).width.into());
        sheet.lines.push(Axis::legend(scene));
        explain(&mut sheet, view, &axis);
        sheet.fact("↑ Waits for", some_names(needs.iter().copied()));
        sheet.fact("↓ Holds", some_names(holds.iter().copied()));
        let notes = if scene.is_wide { 6 } else { 8 };
        let (top, bottom) = take_bottom(inside, notes.min(usize::from(inside.height / 2)));
        let below = canvas.section(scene, bottom, plain("Where the time went"), true);
        canvas.lines(padded(below), &sheet.lines);

        let longest = keys.iter().map(|id| id.len()).max().unwrap_or(0);
        let name_width = longest.min(sheet.width / 3) + 3;
        let bar_width = sheet.width.saturating_sub(name_width + 7);
        let (ruler, rows) = take_top(top, 1);
        let margin = plain(" ".repeat(name_width));
        canvas.line(padded(ruler), &margin.then(axis.ruler(scene, bar_width)));
        let item = |place: usize, _, _| {
            let (track, id) = (tracks[place], &*keys[place]);
            let link = match (needs.contains(&id), holds.contains(&id)) {
                (true, _) => "↑ ",
                (_, true) => "↓ ",
                _ => "  ",
            };
            let name = pad(styled(link, scene.theme.accent).plain(id), name_width - 1).plain(" ");
            let took = duration(track.bars.iter().map(|bar| axis.seconds(bar)).sum());
            let bars = axis.bars(scene, track, bar_width);
            vec![name.then(bars).then(scene.dim(format!("{took:>7}")))].into()
        };
        self.list.draw(scene, canvas, (rows, true), &keys, item);
    }
}

/// What a step waits for, and what waits for it. A loop or a group stands for its members too.
fn links<'a>(view: &'a RunView, step: &'a StepView) -> [Vec<&'a str>; 2] {
    let container = step.within.as_ref().and_then(|id| view.step(id));
    let own = || [step].into_iter().chain(container);
    let needs = own().flat_map(|it| &it.depends_on);
    let waits = |other: &&StepView| own().any(|it| other.depends_on.contains(&it.id));
    let holds = view.steps.iter().filter(waits).map(|other| &other.id);
    [needs.collect(), holds.collect()].map(|ids: HashSet<&Id>| {
        let is_in =
            |it: &&StepView| [&it.id].into_iter().chain(&it.within).any(|id| ids.contains(id));
        view.steps.iter().filter(is_in).map(|it| &*it.id).collect()
    })
}

fn explain(sheet: &mut Sheet, view: &RunView, axis: &Axis) {
    let on_path = |track: &Track, only: fn(Mark) -> bool| -> f64 {
        track
            .bars
            .iter()
            .filter(|bar| bar.critical && only(bar.mark))
            .map(|bar| axis.seconds(bar))
            .sum()
    };
    let sum = |only| view.schedule.iter().map(|track| on_path(track, only)).sum::<f64>();
    let each = view.schedule.iter().map(|track| (on_path(track, |_| true), &track.action_id));
    let Some((longest, id)) = each.max_by(|a, b| a.0.total_cmp(&b.0)) else {
        return sheet.say("Nothing has started yet.");
    };
    let share = longest * 100.0 / sum(|_| true).max(0.001);
    sheet.fact("Longest", format!("{id} · {} · {share:.0}% of the path", duration(longest)));
    let part = |what: &str, only| {
        Some(sum(only)).filter(|&it| it >= 1.0).map(|it| format!("{} {what}", duration(it)))
    };
    let lost = [
        part("waiting", |it| it == Mark::Waiting),
        part("on failed attempts", |it| it == Mark::Failed),
    ];
    sheet.fact("Lost", dotted(lost.into_iter().flatten()));
}
