//! Steps as bars on a time axis. It answers "why is this slow?"

use std::collections::BTreeSet;

use jiff::Timestamp;

use super::Page;
use super::axis::{Axis, legend};
use crate::program::Id;
use crate::run::{Index, Node, Run};
use crate::tui::keys::Action::*;
use crate::tui::text::{accent, blank, dim};
use crate::tui::ui::{List, Memo, Same};
use crate::view::units::{dotted, duration};
use crate::view::{Bar, Mark, RunView, Track, some_names};

const TIME_WIDTH: usize = 7;

/// What takes a look at every track to know.
struct Survey {
    axis: Axis,
    longest_name: usize,
    /// The step that has most of the critical path, and that path's wasted time.
    longest: Option<String>,
    lost: String,
}

pub fn page(run: &Id) -> Page {
    let mut list = List::new(|track: &Track| track.action_id.to_string());
    let mut survey = Memo::default();
    let page = Page::of_run(run, "Schedule", move |ui, area, shown| {
        ui.hint(&[Open, Back, Down, Find, Earlier]);
        let (view, run, now) = (&shown.view, shown.seen.run(), ui.scene.now);
        let second = (!view.row.status.is_finished()).then(|| now.as_second());
        let survey = survey.get((Same::of(shown), second), || Survey::new(view, now));
        // The rows mark the links of the selection, so that must be known before they are drawn.
        list.filter(ui.query, Same::of(shown), &view.schedule, |it| it.action_id.to_string());
        let node = list.selected(&view.schedule).and_then(|track| run.node(&track.action_id));
        let [needs, holds] = node.map(|node| links(run, node)).unwrap_or_default();
        let names =
            |nodes: &BTreeSet<Index>| some_names(nodes.iter().map(|&it| &run.nodes()[it].id));

        let mut pane = ui.pane(area, "Schedule", true);
        let height = (if ui.scene.is_wide { 6 } else { 8 }).min(pane.height() / 2);
        let notes = ui.section(&mut pane, "Where the time went", height.saturating_sub(1));
        ui.write(notes, |sheet| {
            sheet.row(legend());
            sheet.fact("Longest", survey.longest.as_deref().unwrap_or("nothing has started yet"));
            sheet.fact("Lost", &survey.lost);
            sheet.fact("↑ Waits for", names(&needs));
            sheet.fact("↓ Holds", names(&holds));
        });

        let name_width = survey.longest_name.min(pane.width() / 3) + 3;
        let (axis, bar_width) =
            (&survey.axis, pane.width().saturating_sub(name_width + TIME_WIDTH));
        ui.write(pane.cut_top(1), |sheet| sheet.row(blank(name_width) + axis.ruler(bar_width)));
        let track = list.show(ui, pane, &view.schedule, |sheet, track, _| {
            let link = match run.index_of(&track.action_id) {
                Some(index) if needs.contains(&index) => "↑ ",
                Some(index) if holds.contains(&index) => "↓ ",
                _ => "  ",
            };
            let name = (accent(link) + &track.action_id).pad(name_width - 1) + " ";
            let took = duration(track.bars.iter().map(|bar| axis.seconds(bar)).sum());
            sheet.row(name + axis.bars(track, bar_width) + dim(format!("{took:>TIME_WIDTH$}")));
        });
        ui.focus.step = track.map(|track| track.action_id.clone());
        if let Some(track) = track.filter(|_| ui.pressed(Open)) {
            ui.open(Page::of_step(shown, &track.action_id));
        }
    });
    page.opened_by(Schedule)
}

/// What a node waits for, and what waits for it. A loop or a group stands for its members too.
fn links(run: &Run, node: &Node) -> [BTreeSet<Index>; 2] {
    let own = || [node].into_iter().chain(node.container.map(|index| &run.nodes()[index]));
    let with_members =
        |&index: &Index| [index].into_iter().chain(run.nodes()[index].members.clone());
    [
        own().flat_map(|it| &it.needs).flat_map(with_members).collect(),
        own().flat_map(|it| &it.dependents).flat_map(with_members).collect(),
    ]
}

impl Survey {
    fn new(view: &RunView, now: Timestamp) -> Self {
        let (axis, tracks) = (Axis::new(view, now), &view.schedule);
        let on_path = |track: &Track, only: Option<Mark>| -> f64 {
            let is_counted = |bar: &&Bar| bar.critical && only.is_none_or(|mark| bar.mark == mark);
            let bars = track.bars.iter().filter(is_counted);
            bars.map(|bar| axis.seconds(bar)).sum()
        };
        let sum = |only| tracks.iter().map(|track| on_path(track, only)).sum::<f64>();
        let each = tracks.iter().map(|track| (on_path(track, None), &track.action_id));
        let longest = each.max_by(|a, b| a.0.total_cmp(&b.0)).map(|(seconds, id)| {
            let share = seconds * 100.0 / sum(None).max(0.001);
            format!("{id} · {} · {share:.0}% of the path", duration(seconds))
        });
        let lost = [(Mark::Waiting, "waiting"), (Mark::Failed, "on failed attempts")];
        let lost = lost.iter().map(|&(mark, how)| (sum(Some(mark)), how)).filter(|it| it.0 >= 1.0);
        let lost = dotted(lost.map(|(seconds, how)| format!("{} {how}", duration(seconds))));
        let longest_name = tracks.iter().map(|track| track.action_id.len()).max().unwrap_or(0);
        Self { axis, longest_name, longest, lost }
    }
}
