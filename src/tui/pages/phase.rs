//! One phase's agents, with the selected one's facts beside them.

use super::Page;
use crate::program::Id;
use crate::run::Text;
use crate::tui::data::Shown;
use crate::tui::keys::Action::*;
use crate::tui::panes::step::took;
use crate::tui::text::{blank, dim, heading, mark};
use crate::tui::ui::{List, Same, Sheet};
use crate::view::units::dotted;
use crate::view::{Outcome, StepView};

pub fn page(run: &Id, name: &Text) -> Page {
    let (mut list, wanted) = (List::new(Id::to_string), name.clone());
    Page::of_run(run, name, move |ui, area, shown| {
        ui.hint(&[Open, Back, Continue, Rerun, Accept, Restart, Changes, Find, Palette]);
        let phase = shown.view.phases.iter().find(|phase| phase.name == wanted);
        let steps = phase.map_or(&[][..], |phase| &phase.steps);
        list.filter(ui.query, Same::of(shown), steps, |id| {
            dotted!(shown.node(id).map(|node| Outcome::observed(&shown.seen, node).line(id)))
        });
        let (left, right) = ui.columns(area, (area.width.saturating_mul(2) / 5).min(64), false);
        let (agents, details) = (ui.pane(left, "Agents", true), ui.pane(right, "", false));
        let selected = list.show(ui, agents, steps, |sheet, id, _| {
            shown.step(id).iter().for_each(|step| entry(sheet, step));
        });
        list.show_rest(ui, agents);
        let Some(step) = selected.and_then(|id| shown.step(id)) else { return };

        if !right.is_empty() {
            ui.write(details, |sheet| facts(sheet, shown, &step));
            ui.button(right, Open);
        }
        if ui.pressed(Open) {
            ui.open(Page::of_step(shown, &step.id));
        }
        ui.focus.file = step.attempts.last().map(|attempt| attempt.output_file.clone());
        ui.focus.text = Some(step.id.to_string());
        ui.focus.step = Some(step.id);
    })
}

fn entry(sheet: &mut Sheet, step: &StepView) {
    let kind = (step.kind != "step").then(|| format!("{} ", step.kind));
    let who = step.attempts.last().map(|it| dotted!(it.pool, took(it, sheet.scene.now)));
    sheet.spread(mark(step.outcome.mark) + dim(kind) + heading(&step.id), dim(who));
    sheet.spread(blank(2) + dim(step.outcome.summary()), dim(&step.money));
}

fn facts(sheet: &mut Sheet, shown: &Shown, step: &StepView) {
    sheet.step(shown, step);
    if let Some(agent) = shown.view.live.iter().find(|agent| agent.action_id == step.id) {
        sheet.heading("Live");
        sheet.agent(agent, 3);
    }
    let Some(attempt) = step.attempts.last() else { return };
    if let Some(judgement) = attempt.judgement.as_ref().filter(|it| !it.headline.is_empty()) {
        sheet.heading("It says");
        sheet.say(&judgement.headline);
    }
    sheet.findings(step, attempt);
}
