//! One thing that needs the user: its cause, its evidence and the choices.

use super::{Page, agent, run};
use crate::tui::keys::Action::*;
use crate::tui::text::{dim, heading, plain};
use crate::tui::ui::{Intent, List, Pane, Reader, Sheet};
use crate::view::units::dotted;
use crate::view::{Choice, Mark, Need, Row};

/// It keeps `need` as it is now, so the choices never change under the user's hand.
pub fn page(need: &Need) -> Page {
    let (kept, mut reader) = (need.clone(), Reader::default());
    // The last one is for looking closer.
    let choices: Vec<_> = need.choices.iter().cloned().map(Some).chain([None]).collect();
    let mut list = List::new(|it: &Option<Choice>| dotted!(it.as_ref().map(|it| &it.label)));
    let page = Page::new(&need.headline, move |ui, area| {
        let mut top = ui.pane(area, "Needs you", true);
        let lines = ui.scene.sheet(top.width(), |sheet| card(sheet, &kept));
        let spare = top.height().saturating_sub(lines.len() + 2);
        let height = spare.max(choices.len().min(top.height() / 2));
        let bottom = ui.section(&mut top, "Your call", height);
        let has_focus = !ui.is_pressing(Up) && !ui.is_pressing(Down);
        reader.show(ui, Pane { has_focus, ..top }, &lines);
        let chosen = list.show(ui, bottom, &choices, choice).and_then(Option::as_ref);
        list.show_rest(ui, bottom);

        if ui.pressed(Open) {
            // What a gate or a loop is about lies in the steps around it.
            let step = kept.action_id.as_ref().filter(|_| kept.mark() != Mark::Waiting);
            ui.intent = Some(match (chosen, step) {
                (Some(choice), _) => Intent::Propose(choice.request.clone()),
                (None, Some(step)) => Intent::Open(agent::page(&kept.run_id, step)),
                (None, None) => Intent::Open(run::page(&kept.run_id)),
            });
        }
        ui.focus.step.clone_from(&kept.action_id);
        ui.focus.text = chosen.map(|choice| choice.command.clone());
        ui.hint_as(Open, "choose");
        if ui.scene.data.listing.needs > 1 {
            ui.hint_as(NeedsYou, "next");
        }
        ui.hint(&[Back, Down, Changes, Copy]);
    });
    Page { run: Some(need.run_id.clone()), need: Some(need.key()), ..page.opened_by(NeedsYou) }
}

fn choice(sheet: &mut Sheet, choice: &Option<Choice>, _: bool) {
    sheet.row(match choice {
        Some(it) if sheet.scene.is_wide => plain(&it.label).pad(30) + dim(&it.command),
        Some(it) => plain(&it.label),
        None => dim("look closer"),
    });
}

pub fn card(sheet: &mut Sheet, need: &Need) {
    let (scene, row) = (sheet.scene, sheet.scene.data.listing.row(&need.run_id));
    sheet.marked(need.mark(), heading(&need.headline));
    sheet.say(&need.cause);
    sheet.gap();
    sheet.fact("Run", dotted!(need.short_id, row.map(Row::title)));
    let until = row.and_then(Row::queued_until).filter(|&until| until > scene.now);
    let until = until.map(|at| format!("leaves the queue {}", scene.clock(at)));
    sheet.fact("Since", dotted!(scene.clock(need.since), until));
    sheet.fact("Holds back", &need.holds);
    sheet.list("Evidence", &need.evidence, |sheet, line| sheet.quote([line]));
}
