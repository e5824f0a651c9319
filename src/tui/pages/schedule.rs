//! Steps as bars on a time axis. It answers "why is this slow?"

use jiff::Timestamp;
use ratatui::layout::Rect;
use ratatui::style::Style;

use super::{Focus, Gesture, Page, Reaction, labelled, open_step};
use crate::program::Id;
use crate::tui::canvas::{Canvas, Pane, padded, take_bottom, take_top};
use crate::tui::keys::Action;
use crate::tui::list::List;
use crate::tui::panes::sheet::Sheet;
use crate::tui::scene::Scene;
use crate::tui::text::{Compose, Styled, pad, plain, spread, styled};
use crate::view::units::{dotted, duration, seconds_between};
use crate::view::{Bar, Mark, RunView, StepView, Track, some_names};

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

/// The run's time so far.
#[derive(Clone, Copy)]
struct Axis {
    from: Timestamp,
    to: Timestamp,
}

impl Axis {
    fn seconds(self, bar: &Bar) -> f64 {
        seconds_between(bar.from, bar.to.unwrap_or(self.to))
    }

    fn bars(self, scene: &Scene, track: &Track, width: usize) -> Styled {
        let total = seconds_between(self.from, self.to).max(0.001);
        let column =
            |at| ((seconds_between(self.from, at) / total * width as f64) as usize).min(width);
        let mut cells = vec![(" ", Style::new()); width];
        for bar in &track.bars {
            let from = column(bar.from).min(width.saturating_sub(1));
            let to = column(bar.to.unwrap_or(self.to)).max(from + 1).min(width);
            let symbol = match bar {
                Bar { mark: Mark::Waiting, .. } => "╌",
                Bar { critical: true, .. } => "▆",
                _ => "━",
            };
            cells[from..to].fill((symbol, scene.theme.of(bar.mark)));
            if let Some(end) = cells[from..to].last_mut().filter(|_| bar.mark == Mark::Failed) {
                end.0 = Mark::Failed.symbol();
            }
        }
        cells.into_iter().fold(plain(""), |line, (symbol, style)| line.add(symbol, style))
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
        let is_open =
            view.schedule.iter().flat_map(|track| &track.bars).any(|bar| bar.to.is_none());
        let axis = Axis {
            from: view.row.started_at,
            to: if is_open { scene.now } else { view.row.updated_at },
        };
        let inside = canvas.pane(scene, area, plain("Schedule"), true);
        let (tracks, keys) = self.tracks(scene);
        let selected = self.selected(scene).and_then(|id| view.step(id));
        let is_dependent =
            |step: &&StepView| selected.is_some_and(|it| step.depends_on.contains(&it.id));
        let dependents: Vec<_> =
            view.steps.iter().filter(is_dependent).map(|step| &step.id).collect();
        let needs = selected.map_or(&[][..], |step| &step.depends_on);

        let mut sheet = Sheet::new(scene, padded(inside).width.into());
        explain(&mut sheet, view, axis);
        sheet.fact("↑ Waits for", some_names(needs.iter().map(|id| &**id)));
        sheet.fact("↓ Holds", some_names(dependents.iter().map(|id| &***id)));
        let legend = styled("▆", scene.theme.done)
            .then(scene.dim(" critical path  "))
            .add("━", scene.theme.done);
        let legend = legend
            .then(scene.dim(" other work  "))
            .add("╌", scene.theme.waiting)
            .then(scene.dim(" waiting"));
        sheet.lines.insert(0, legend);
        let (top, bottom) = take_bottom(
            inside,
            (if scene.is_wide { 6 } else { 8 }).min(usize::from(inside.height / 2)),
        );
        let below = canvas.section(scene, bottom, plain("Where the time went"), true);
        canvas.lines(padded(below), &sheet.lines);

        let name_width =
            keys.iter().map(|id| id.len() + 3).max().unwrap_or(0).min(sheet.width / 3 + 2);
        let bar_width = sheet.width.saturating_sub(name_width + 7);
        let (ruler, rows) = take_top(top, 1);
        let ends = spread(
            scene.dim("0s"),
            scene.dim(duration(seconds_between(axis.from, axis.to))),
            bar_width,
        );
        canvas.line(padded(ruler), &plain(" ".repeat(name_width)).then(ends));
        let item = |place: usize, _, _| {
            let Track { action_id: id, bars } = tracks[place];
            let link = if needs.contains(id) {
                "↑ "
            } else if dependents.contains(&id) {
                "↓ "
            } else {
                "  "
            };
            let name =
                pad(styled(link, scene.theme.accent).plain(&**id), name_width.saturating_sub(1))
                    .plain(" ");
            let took = duration(bars.iter().map(|bar| axis.seconds(bar)).sum());
            vec![
                name.then(axis.bars(scene, tracks[place], bar_width))
                    .then(scene.dim(format!("{took:>7}"))),
            ]
            .into()
        };
        self.list.draw(scene, canvas, (rows, true), &keys, item);
    }
}

fn explain(sheet: &mut Sheet, view: &RunView, axis: Axis) {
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
