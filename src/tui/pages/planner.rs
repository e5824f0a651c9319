//! The Workflow Planner: an overview in plain words, and behind `v` every turn.

use super::Page;
use crate::program::Id;
use crate::run::{Role, Text};
use crate::tui::data::{Extra, Papers, Wanted};
use crate::tui::keys::Action::*;
use crate::tui::panes::transcript::action_line;
use crate::tui::text::{Ink, plain};
use crate::tui::ui::{Reader, Sheet};
use crate::view::units::{count, dotted, last, tokens};
use crate::view::{Mark, RunView};

pub fn page(run: &Id, mut is_technical: bool) -> Page {
    let mut reader = Reader::default();
    let page = Page::of_run(run, "Planner", move |ui, area, shown| {
        if ui.pressed(Technical) {
            (is_technical, reader) = (!is_technical, Reader::default());
        }
        ui.hint_as(Technical, if is_technical { "overview" } else { "technical" });
        ui.hint(&[Back, Steer, Down, Find]);

        let (view, mut papers) = (&shown.view, &Papers::default());
        if let Some(turn) = view.planner.turns.last()
            && let Some(attempt) = turn.attempts.last()
        {
            ui.focus.file = Some(attempt.task_file.clone());
            let wanted = Wanted::Papers(turn.id.clone(), attempt.number);
            if let Some(Extra::Papers(read)) = ui.fetch(wanted) {
                papers = read;
            }
        }
        let title = dotted!("Workflow Planner", is_technical.then_some("technical"));
        let pane = ui.pane(area, title, true);
        reader.write(ui, pane, |sheet| {
            sheet.width = sheet.width.min(120);
            if is_technical { turns(sheet, view, papers) } else { overview(sheet, view, papers) }
        });
    });
    page.opened_by(Planner)
}

fn overview(sheet: &mut Sheet, view: &RunView, papers: &Papers) {
    let (planner, row, requirements) = (&view.planner, &view.row, &view.requirements);
    sheet.marked(planner.mark, Ink::of(planner.mark).on(planner.status).bold());
    sheet.gap();
    sheet.fact("Now", &planner.now);
    sheet.fact("Decision", &planner.decision);
    sheet.fact("Why", &planner.why);
    sheet.fact("Next", &planner.next);
    let steps = format!("{} of {} done", row.steps_ok, count(row.steps_total, "step"));
    let passed = requirements.iter().filter(|it| it.mark == Mark::Done).count();
    let passed = format!("{passed} of {} passed", count(requirements.len(), "requirement"));
    sheet.fact("Progress", dotted!(steps, requirements.first().map(|_| passed)));

    if let Some(agent) = view.live.iter().find(|agent| agent.role == Role::Planner) {
        sheet.heading("Last actions");
        sheet.agent(agent, 3);
    } else {
        let actions = last(&papers.transcript, 3);
        sheet.list("Last actions", actions, |sheet, action| sheet.row(action_line(action)));
    }
    sheet.list("Requirements", requirements, |sheet, it| {
        let standing = dotted!(it.status.to_string(), (!it.mandatory).then_some("optional"));
        sheet.marked(it.mark, plain(Text::line(&it.text, 1000)).note(standing));
        sheet.quote(it.why.lines());
    });
    sheet.list("Your steering", &planner.steering, |sheet, it| {
        let (mark, fate) =
            if it.delivered { (Mark::Done, "read") } else { (Mark::Waiting, "not read yet") };
        sheet.marked(mark, plain(Text::line(&it.message, 1000)).note(fate));
    });
}

fn turns(sheet: &mut Sheet, view: &RunView, papers: &Papers) {
    let planner = &view.planner;
    sheet.fact("Mode", planner.mode);
    sheet.fact("Turns", planner.turn.to_string());
    sheet.fact("Usage", dotted!(planner.usage.tokens.map(tokens), planner.usage.money()));
    for (place, turn) in planner.turns.iter().enumerate() {
        sheet.heading(format!("Turn {}", place + 1));
        let said = view.timeline.iter().filter(|it| it.action_id.as_ref() == Some(&turn.id));
        said.for_each(|moment| sheet.say(moment.line()));
        turn.attempts.iter().for_each(|attempt| sheet.attempt(attempt));
    }
    if !papers.task.is_empty() {
        sheet.heading("Latest prompt");
        sheet.quote(papers.task.lines());
    }
}
