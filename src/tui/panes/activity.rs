//! A run's main pane: the Timeline, above what is live, what needs the user and what is next.

use std::sync::Arc;

use super::transcript::action_line;
use crate::program::Id;
use crate::run::Role;
use crate::tui::data::Shown;
use crate::tui::keys::Action;
use crate::tui::pages::{Page, planner};
use crate::tui::text::{Ink, Line, blank, dim, heading, mark};
use crate::tui::ui::{List, Pane, Same, Sheet, Ui, padded};
use crate::view::units::{bytes, dotted, duration, elapsed, last};
use crate::view::{Live, Mark, Moment, RunView};

/// The timeline keeps this many rows, however much is live.
const TIMELINE_ROWS: usize = 3;
/// From this many columns, lines say more.
pub const ROOMY: usize = 70;
const NEXT_ROWS: usize = 4;
const NEEDS_SHOWN: usize = 3;
/// Of a dead kernel's last lines. Its decision page has them all.
const ERRORS_SHOWN: usize = 4;

pub struct Activity(List<Arc<Moment>>);

impl Default for Activity {
    fn default() -> Self {
        Self(List::log(|moment| format!("{} {}", moment.sequence, moment.kind)))
    }
}

impl Activity {
    /// Returns the step that the selected line is about.
    pub fn show<'s>(
        &mut self,
        ui: &mut Ui,
        mut pane: Pane,
        shown: &'s Arc<Shown>,
        query: &str,
    ) -> Option<&'s Id> {
        if pane.area.width == 0 {
            return None;
        }
        show_sections(ui, &mut pane, shown);
        let (Self(list), timeline) = (self, &shown.view.timeline);
        if timeline.is_empty() && query.is_empty() {
            ui.write(pane, |sheet| sheet.row(dim("Nothing has finished yet.")));
        }
        list.filter(query, Same::of(shown), timeline, |it| dotted!(it.headline, it.note));
        let selected = list.show(ui, pane, timeline, moment);
        list.show_rest(ui, pane);
        selected?.action_id.as_ref()
    }
}

/// Takes them off the bottom of `pane`. Each is given room in the order of its importance.
fn show_sections(ui: &mut Ui, pane: &mut Pane, shown: &Shown) {
    let (scene, view, width, height) = (ui.scene, &shown.view, pane.width(), pane.height());
    let share = |room: &mut usize, most: usize, write: &mut dyn FnMut(&mut Sheet)| {
        let mut lines = scene.sheet(width, write);
        lines.truncate(most.min(room.saturating_sub(1)));
        *room -= if lines.is_empty() { 0 } else { lines.len() + 1 };
        lines
    };
    let (mut room, mut agents) = (height.saturating_sub(TIMELINE_ROWS), Vec::new());
    let needs = share(&mut room, height / 2, &mut |sheet| needs(sheet, view));
    let result = share(&mut room, height / 3, &mut |sheet| result(sheet, view));
    let rows = room.saturating_sub(if view.next.is_empty() || room < 5 { 1 } else { 3 });
    let live = share(&mut room, rows, &mut |sheet| agents = live(sheet, view, rows));
    let next = share(&mut room, NEXT_ROWS, &mut |sheet| next(sheet, view));

    let mut show = |title: Line, lines: Vec<Line>| {
        let area = lines.first().map(|_| ui.section(pane, title, lines.len()).area);
        ui.lines(padded(area.unwrap_or_default()), lines);
        area.unwrap_or_default()
    };
    show("Next".into(), next);
    let needs = show(Ink::Waiting.on("Needs you"), needs);
    let result = show(if has_result(view) { "Result" } else { "History" }.into(), result);
    let live = show("Live".into(), live);
    ui.button(needs, Action::NeedsYou);
    ui.button(result, Action::Technical);
    match live.rows().zip(agents).find(|(row, _)| ui.clicked(*row)) {
        Some((_, Some(step))) => ui.open(Page::of_step(shown, step)),
        Some((_, None)) => ui.open(planner::page(&view.row.run_id, false)),
        None => {}
    }
}

fn moment(sheet: &mut Sheet, moment: &Arc<Moment>, is_selected: bool) {
    let (width, is_roomy) = (sheet.width, sheet.width >= ROOMY);
    let (sign, ink, note_ink) = match (moment.kind, moment.mark) {
        ("stage.completed", _) => (dim("◆ "), Ink::Dim, Ink::Dim),
        (_, Mark::Failed) => (mark(moment.mark), Ink::Text, Ink::Failed),
        _ => (mark(moment.mark), Ink::Text, Ink::Text),
    };
    let lead = dim(sheet.scene.time(moment.at, if is_roomy { "%T " } else { "%H:%M " })) + sign;
    let indent = blank(lead.width());
    let id = moment.action_id.as_deref().filter(|id| moment.headline.contains(id));
    let (before, after) = moment.headline.split_once(id.unwrap_or_default()).unwrap_or_default();
    // The Result section says why the run ended.
    let note = if moment.kind == "workflow.finished" && !is_selected { "" } else { &moment.note };
    let parts = note.split(" · ").filter(|part| !part.is_empty()).enumerate();

    let rows = if is_roomy { 2 } else { 3 };
    sheet.at_most(if is_selected { usize::MAX } else { rows }, |sheet| {
        sheet.hang(lead, ink.on(before) + heading(id) + ink.on(after));
        for (place, part) in parts {
            sheet.append(if place == 0 { note_ink } else { Ink::Dim }.on(part), &indent);
        }
    });
    if let Some(took) = moment.duration_sec.filter(|&seconds| seconds >= 1.0).map(duration)
        && let Some(row) = sheet.lines.pop_if(|row| row.width() + took.len() < width)
    {
        sheet.spread(row, dim(took));
    }
    for detail in moment.details.iter().filter(|_| is_selected) {
        sheet.hang(indent.clone(), dim(detail));
    }
}

/// Every agent's last three actions, or as many as `rows` allow.
/// Returns the step that each row is about; `None` is the planner at rest.
fn live<'v>(sheet: &mut Sheet, view: &'v RunView, rows: usize) -> Vec<Option<&'v Id>> {
    let (planner, running) = (&view.planner, view.live.len());
    if planner.status == "waiting" && view.row.status.is_live() && rows > running * 4 {
        sheet.row((mark(planner.mark) + "Workflow Planner").note("waiting"));
    }
    let mut steps = vec![None; sheet.lines.len()];
    let each = (rows - steps.len()).checked_div(running).unwrap_or(0).clamp(1, 4);
    let listed = if running > rows { rows.saturating_sub(1) } else { running };
    for agent in &view.live[..listed] {
        sheet.agent(agent, each - 1);
        steps.resize(sheet.lines.len(), Some(&agent.action_id));
    }
    if listed < running {
        sheet.row(dim(format!("{} more running", running - listed)));
    }
    steps
}

impl Sheet<'_> {
    /// A running agent, above up to this many of its last `actions`.
    pub fn agent(&mut self, agent: &Live, actions: usize) {
        let (now, activity, is_roomy) = (self.scene.now, &agent.activity, self.width >= ROOMY);
        let name = if agent.role == Role::Planner { "Workflow Planner" } else { &agent.action_id };
        let effort = (is_roomy && agent.pool.is_some()).then(|| agent.effort.to_string());
        let pool = agent.pool.as_deref().unwrap_or("shell");
        let about = dotted!(pool, effort, elapsed(agent.started_at, now));
        let mut head = mark(Mark::Active) + heading(name).note(about);
        if agent.state != "working" {
            head = head + dim(" · ") + Ink::Waiting.on(agent.state);
        }
        let verb = if is_roomy { "heard " } else { "" };
        let heard = activity.heard_at.map(|at| elapsed(at, now));
        let heard = heard.map(|ago| format!("{verb}{ago} ago · {}", bytes(activity.bytes)));
        self.spread(head, dim(heard));

        let latest = last(&activity.actions, actions);
        let mut count = (activity.total > latest.len() as u64)
            .then(|| format!("last {} of {}", latest.len(), activity.total));
        latest.iter().for_each(|action| self.spread(action_line(action), dim(count.take())));
        if let Some(line) = agent.run.as_ref().filter(|_| latest.is_empty() && actions > 0) {
            self.row(dim("  $ ") + Ink::Code.on(line));
        }
    }
}

fn needs(sheet: &mut Sheet, view: &RunView) {
    let total = view.row.needs_you.len();
    let count = (total > NEEDS_SHOWN).then(|| format!("{total} in all"));
    let mut key = Some(sheet.scene.key(Action::NeedsYou, "decide").note(count));
    for need in view.row.needs_you.iter().take(NEEDS_SHOWN) {
        let line = mark(need.mark()) + heading(&need.headline) + dim(" · ") + &need.cause;
        sheet.spread(line, key.take().unwrap_or_default());
    }
    sheet.quote(last(&view.row.kernel_stderr_tail, ERRORS_SHOWN));
}

fn has_result(RunView { row, .. }: &RunView) -> bool {
    !row.ongoing && (row.status.is_finished() || row.needs_you.is_empty())
}

/// The run's acceptance, apart from its steps' success and its reviewers' verdicts.
fn result(sheet: &mut Sheet, view: &RunView) {
    let (row, mark) = (&view.row, view.row.status.mark());
    if has_result(view) {
        let reason = row.reason.as_ref().map(|it| format!(" · {}", it.replace('\n', " ")));
        sheet.marked(mark, Ink::of(mark).on(row.status_words()).bold() + reason);
    }
    let history = view.history.as_deref().filter(|_| !row.status.is_live()).unwrap_or_default();
    let title = if has_result(view) { "" } else { "History: " };
    sheet.text(Ink::Dim, history.strip_prefix(title).unwrap_or(history));
}

fn next(sheet: &mut Sheet, view: &RunView) {
    let needs = &view.row.needs_you;
    let is_listed_above = |id| needs.iter().any(|need| need.action_id.as_ref() == Some(id));
    let waiting = needs.iter().filter(|need| need.mark() == Mark::Waiting).count();
    let total = view.next.len().saturating_sub(waiting);
    let mut count = (total > NEXT_ROWS).then(|| format!("{total} in all"));
    for step in view.next.iter().filter(|it| !is_listed_above(&it.action_id)).take(NEXT_ROWS) {
        sheet.spread((mark(step.mark) + &step.action_id).note(&step.waits_for), dim(count.take()));
    }
}
