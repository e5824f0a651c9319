//! The first screen: what needs the user, what is ongoing, then history by day.

use super::{Page, decision, run};
use crate::program::Id;
use crate::tui::data::Entry;
use crate::tui::keys::Action::*;
use crate::tui::panes::activity::Activity;
use crate::tui::text::{Ink, Line, accent, blank, dim, heading, mark};
use crate::tui::ui::{List, Rect, Same, Scene, Sheet, Ui};
use crate::view::units::{dotted, elapsed};
use crate::view::{Mark, Need, Row, Standing};

pub fn page(selected: Option<&Id>) -> Page {
    let mut list = List::new(key).grouped(group);
    if let Some(run) = selected {
        list.select(run);
    }
    Page::new("Runs", move |ui, area| {
        let listing = &ui.scene.data.listing;
        ui.focus.run = None;
        if listing.entries.is_empty() {
            let pane = ui.pane(area, "Welcome", false);
            ui.hint(&[NewGoal, Quota, Palette]);
            return ui.write(pane, welcome);
        }
        let (left, right) =
            ui.columns(area, (area.width.saturating_mul(2) / 5).clamp(44, 72), false);
        let pane = ui.pane(left, "", true);
        list.filter(ui.query, Same::of(listing), &listing.entries, words);
        let selected = list.show(ui, pane, &listing.entries, entry);
        list.show_rest(ui, pane);
        ui.button(right, Open);
        match selected {
            Some(Entry::Need(need)) => preview_need(ui, right, need),
            Some(Entry::Run(row)) => preview_run(ui, right, row),
            None => drop(ui.pane(right, "", false)),
        }
    })
}

fn preview_need(ui: &mut Ui, area: Rect, need: &Need) {
    (ui.focus.run, ui.focus.step) = (Some(need.run_id.clone()), need.action_id.clone());
    ui.hint_as(Open, "decide");
    ui.hint(&[Down, Find, NewGoal, Palette]);
    if ui.pressed(Open) {
        ui.open(decision::page(need));
    }
    if !area.is_empty() {
        let pane = ui.pane(area, "Needs you", false);
        ui.write(pane, |sheet| {
            decision::card(sheet, need);
            sheet.list("Your call", &need.choices, |sheet, it| {
                sheet.marked(Mark::Skipped, &it.label)
            });
        });
    }
}

fn preview_run(ui: &mut Ui, area: Rect, row: &Row) {
    ui.focus.run = Some(row.run_id.clone());
    ui.hint(&[Open, NeedsYou, Find, Cancel, NewGoal, Quota, Spend, Palette]);
    if ui.pressed(Open) {
        ui.open(run::page(&row.run_id));
    }
    let pane = ui.pane(area, accent(&row.short_id) + " " + row.title(), false);
    if let Some(shown) = ui.scene.data.shown(Some(&row.run_id)) {
        Activity::default().show(ui, pane, shown, "");
    }
}

fn key(entry: &Entry) -> String {
    match entry {
        Entry::Need(need) => need.key(),
        Entry::Run(row) => row.run_id.to_string(),
    }
}

fn words(entry: &Entry) -> String {
    match entry {
        Entry::Need(need) => dotted!(need.short_id, need.headline, need.cause),
        Entry::Run(row) => dotted!(row.short_id, row.goal, row.project(), row.status_words()),
    }
}

fn group(scene: &Scene, entry: &Entry) -> Line {
    let Entry::Run(row) = entry else { return Ink::Waiting.on("Needs you").bold() };
    let [day, today] = [row.started_at, scene.now].map(|at| scene.look.zone.to_datetime(at).date());
    let name = match day {
        _ if row.is_open() => "Ongoing",
        _ if day == today => "Today",
        _ if day.tomorrow().ok() == Some(today) => "Yesterday",
        _ => &scene.time(row.started_at, "%a %-d %b %Y"),
    };
    dim(name).bold()
}

fn entry(sheet: &mut Sheet, entry: &Entry, _: bool) {
    let scene = sheet.scene;
    let row = match entry {
        Entry::Run(row) => row,
        Entry::Need(need) => {
            let head = mark(need.mark()) + accent(&need.short_id) + " " + heading(&need.headline);
            sheet.spread(head, dim(scene.clock(need.since)));
            return sheet.row(blank(2) + dim(&need.cause));
        }
    };
    let head = mark(row.status.mark()) + accent(&row.short_id) + " " + row.title();
    let status = Ink::of(row.status.mark()).on(row.status_words());
    if row.is_open() {
        let steps = format!("{}/{}", row.steps_ok, row.steps_total);
        let about = dotted!(steps, row.current_phase, row.usage.money());
        sheet.spread(head, dim(elapsed(row.started_at, row.until(scene.now))));
        sheet.spread(blank(2) + status.note(about), dim(row.project()));
    } else {
        let is_usual = row.status == Standing::Completed && row.verified.is_none();
        let status = if is_usual { Line::default() } else { status + " " };
        sheet.spread(head, status + dim(scene.time(row.started_at, "%H:%M")));
    }
}

fn welcome(sheet: &mut Sheet) {
    let commands = &sheet.scene.look.commands;
    let goal = commands.workflow(&["goal", "fix the failing tests", "--cwd", "."]);
    sheet.heading("No runs yet");
    for (why, command) in [
        ("See a scripted run, which needs no agent:", commands.line(&["demo"])),
        ("Give your agents a goal:", goal),
        ("Check which agents are ready:", commands.line(&["doctor"])),
    ] {
        sheet.gap();
        sheet.say(why);
        sheet.hang(blank(2), Ink::Code.on(command));
    }
}
