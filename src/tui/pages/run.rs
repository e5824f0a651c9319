//! One run: the Workflow Planner above the Phases, beside the Timeline.

use std::sync::Arc;

use super::{Page, phase, planner};
use crate::program::Id;
use crate::run::{Role, Text};
use crate::tui::data::Shown;
use crate::tui::keys::Action::{self, *};
use crate::tui::panes::activity::Activity;
use crate::tui::text::{Ink, dim, mark};
use crate::tui::ui::{List, Rect, Sheet, Ui, padded, take_bottom, take_top};
use crate::view::units::dotted;
use crate::view::{Mark, PhaseView, RunView};

#[derive(Clone, Copy, PartialEq)]
enum Part {
    Planner,
    Phases,
    Timeline,
}

struct Overview {
    /// The part that has the keys. Until the user chooses, that depends on the width.
    chosen: Option<Part>,
    phases: List<PhaseView>,
    activity: Activity,
}

pub fn page(run: &Id) -> Page {
    let phases = List::new(|phase: &PhaseView| phase.name.to_string());
    let mut overview = Overview { chosen: None, phases, activity: Activity::default() };
    let page = Page::of_run(run, "", move |ui, area, shown| overview.show(ui, area, shown));
    Page { name: None, ..page }
}

impl Overview {
    fn show(&mut self, ui: &mut Ui, area: Rect, shown: &Arc<Shown>) {
        let (view, is_wide) = (&shown.view, ui.scene.is_wide);
        let usual = if is_wide { Part::Phases } else { Part::Timeline };
        let part = match self.chosen.unwrap_or(usual) {
            Part::Phases if view.phases.is_empty() => Part::Planner,
            part => part,
        };
        let on_timeline = part == Part::Timeline;
        let (left, right) = ui.columns(area, (area.width / 4).clamp(28, 44), on_timeline);
        if ui.pressed(Toggle) || ui.stepped(NextTab, PreviousTab) != 0 {
            self.chosen = Some(if on_timeline { Part::Phases } else { Part::Timeline });
        } else if ui.is_pressing(Find) || ui.is_pointing_at(right) {
            self.chosen = Some(Part::Timeline);
        } else if ui.is_pointing_at(left) || part == Part::Planner && ui.pressed(Down) {
            self.chosen = Some(Part::Phases);
        } else if part == Part::Phases && self.phases.place == 0 && ui.pressed(Up) {
            self.chosen = Some(Part::Planner);
        }

        // Until the user moves it, the selection follows the run.
        if let Some(current) = view.row.current_phase.as_ref().filter(|_| !self.phases.was_moved) {
            self.phases.select(current);
        }
        let phase = match left.width {
            0 => self.phases.selected(&view.phases),
            _ => self.show_side(ui, left, view, part),
        };
        let pane = ui.pane(right, "Timeline", on_timeline);
        let step = self.activity.show(ui, pane, shown, ui.query).filter(|_| on_timeline);
        let only_step = phase.filter(|it| it.steps.len() == 1).map(|it| &it.steps[0]);
        let only_step = only_step.filter(|_| part == Part::Phases && self.phases.was_moved);
        ui.focus.step = step.or(only_step).cloned();

        let run = &view.row.run_id;
        let working = view.live.iter().min_by_key(|agent| agent.role == Role::Planner);
        if ui.pressed(Open) {
            ui.open(match (part, phase, step.or(working.map(|agent| &agent.action_id))) {
                (Part::Timeline, _, Some(step)) => Page::of_step(shown, step),
                (Part::Timeline | Part::Phases, Some(phase), _) => phase::page(run, &phase.name),
                _ => planner::page(run, false),
            });
        } else if part == Part::Planner && ui.pressed(Technical) {
            ui.open(planner::page(run, true));
        }

        if is_wide {
            ui.hint(&[Down, Open, NeedsYou, Resume, Planner, Technical, Cancel, Changes]);
            ui.hint(&[Schedule, Find, Palette]);
        } else {
            ui.hint_as(Toggle, if on_timeline { "phases" } else { "timeline" });
            ui.hint(&[Open, Resume, Cancel, NeedsYou, Planner, Technical, Changes]);
        }
    }

    /// Returns the selected phase.
    fn show_side<'v>(
        &mut self,
        ui: &mut Ui,
        area: Rect,
        view: &'v RunView,
        part: Part,
    ) -> Option<&'v PhaseView> {
        let frame = if ui.scene.is_wide { 2 } else { 1 };
        let width = usize::from(area.width).saturating_sub(frame * 2);
        let lines = ui.scene.sheet(width, |sheet| planner(sheet, view));
        let (top, rest) = take_top(area, lines.len().min(usize::from(area.height / 4)) + frame);
        let pane = ui.pane(top, "Workflow Planner", part == Part::Planner);
        ui.lines(padded(pane.area), lines);
        ui.button(pane.area, Action::Planner);
        if pane.has_focus {
            ui.select(take_top(pane.area, 1).0);
        }

        let lines = ui.scene.sheet(width, |sheet| requirements(sheet, view));
        let spare = usize::from(rest.height).saturating_sub(view.phases.len().min(8) + frame * 2);
        let height = lines.len().min(spare);
        let (middle, bottom) = take_bottom(rest, if height == 0 { 0 } else { height + frame });
        let pane = ui.pane(bottom, "Requirements", false);
        ui.lines(padded(pane.area), lines);
        ui.button(pane.area, Action::Planner);

        let pane = ui.pane(middle, "Phases", part == Part::Phases);
        if view.phases.is_empty() {
            ui.write(pane, |sheet| sheet.row(dim("None planned yet.")));
        }
        self.phases.show(ui, pane, &view.phases, phase)
    }
}

fn planner(sheet: &mut Sheet, view: &RunView) {
    let planner = &view.planner;
    let turn = (planner.turn > 0).then(|| format!("turn {}", planner.turn));
    sheet.row(mark(planner.mark) + dotted!(planner.status, turn));
    sheet.at_most(3, |it| it.text(Ink::Dim, planner.decision.as_ref().unwrap_or(&planner.now)));
}

fn phase(sheet: &mut Sheet, phase: &PhaseView, _: bool) {
    let ink = if phase.mark == Mark::Pending { Ink::Dim } else { Ink::Text };
    let round = phase.round.map(|(round, most)| format!("↻{round}/{most} "));
    let steps =
        (phase.steps_total > 0).then(|| format!("{}/{}", phase.steps_ok, phase.steps_total));
    sheet.spread(mark(phase.mark) + ink.on(&phase.name), dim(round) + dim(steps));
}

fn requirements(sheet: &mut Sheet, view: &RunView) {
    let rows = if view.requirements.len() > 4 { 1 } else { 2 };
    for it in &view.requirements {
        sheet.at_most(rows, |sheet| sheet.marked(it.mark, Text::line(&it.text, 200)));
    }
}
