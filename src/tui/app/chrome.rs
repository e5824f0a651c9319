//! What surrounds every page: the breadcrumb and status above, the keys below.

use super::commands::why_not;
use crate::tui::data::Shown;
use crate::tui::keys::Action;
use crate::tui::text::{Ink, Line, accent, dim, heading, mark, plain, still};
use crate::tui::ui::{Intent, Rect, Scene, Ui, padded, take_left, take_top};
use crate::view::units::{count, dotted, elapsed};
use crate::view::{Mark, Row};

/// Returns the room below it. `run` is the run that the page belongs to.
pub fn header(ui: &mut Ui, area: Rect, crumbs: &[String], run: Option<&Row>) -> Rect {
    let (scene, is_deep) = (ui.scene, crumbs.len() > 2);
    let status = run.map_or_else(|| census(scene), |row| run_status(scene, row));
    let goal = if is_deep { Ink::Dim } else { Ink::Text }.on(run.map(Row::title));
    if let Some(row) = run.filter(|_| !scene.is_wide) {
        let (top, rest) = take_top(area, 2);
        let (mut first, mut second) = take_top(padded(top), 1);
        crumb(ui, &mut first, accent(&row.short_id).bold() + " ", 1);
        ui.put(&mut first, status);
        match is_deep {
            true => trail(ui, &mut second, crumbs, 1),
            false => ui.lines(second, [goal]),
        }
        return rest;
    }
    let (top, rest) = take_top(area, 1);
    let room = usize::from(padded(top).width).saturating_sub(status.width()).max(16);
    let (mut left, right) = take_left(padded(top), room);
    ui.lines(right, [status]);
    left.width = left.width.saturating_sub(2);
    if run.is_none() && (scene.is_wide || crumbs.len() == 1) {
        crumb(ui, &mut left, accent("Bullswarm").bold() + "  ", 1);
    }
    trail(ui, &mut left, crumbs, 0);
    ui.put(&mut left, plain("  ") + goal);
    rest
}

/// A click on it keeps this many `pages` open.
fn crumb(ui: &mut Ui, row: &mut Rect, line: Line, pages: usize) {
    if ui.link(row, line) {
        ui.intent = Some(Intent::Keep(pages));
    }
}

/// Crumbs before `first`, and as many more as don't fit, are left out.
fn trail(ui: &mut Ui, row: &mut Rect, crumbs: &[String], first: usize) {
    let last = crumbs.len() - 1;
    let fits = |&from: &usize| plain(crumbs[from..].join(" › ")).width() <= row.width.into();
    let first = (first..last).find(fits).unwrap_or(last);
    for (place, name) in crumbs[..last].iter().enumerate().skip(first) {
        crumb(ui, row, dim(name) + dim(" › "), place + 1);
    }
    ui.put(row, heading(&crumbs[last]));
}

fn run_status(scene: &Scene, row: &Row) -> Line {
    let unit = if scene.is_wide { " steps" } else { "" };
    let steps = format!("{}/{}{unit}", row.steps_ok, row.steps_total);
    let about = dotted!(elapsed(row.started_at, row.until(scene.now)), steps, row.usage.money());
    mark(row.status.mark()) + Ink::of(row.status.mark()).on(row.status_words()).note(about)
}

fn census(scene: &Scene) -> Line {
    let (listing, mut line) = (&scene.data.listing, Line::default());
    if listing.needs > 0 {
        line = still(Mark::Waiting) + Ink::Waiting.on(need_you(listing.needs)) + "  ";
    }
    if listing.live > 0 {
        line = line + mark(Mark::Active) + Ink::Active.on(format!("{} running  ", listing.live));
    }
    let total = (scene.is_wide || line.width() == 0).then(|| count(listing.by_id.len(), "run"));
    line + dim(dotted!(total, scene.look.read_only.then_some("read-only")))
}

pub fn need_you(number: usize) -> String {
    format!("{number} need{} you", if number == 1 { "s" } else { "" })
}

/// As many of the page's hints as would work now, and fit. Help and quit always stay.
pub fn footer(ui: &mut Ui, mut row: Rect) {
    let (scene, mut hints) = (ui.scene, std::mem::take(&mut ui.hints));
    if !ui.query.is_empty() {
        ui.put(&mut row, accent("/") + ui.query + "  ");
        hints.insert(0, (Action::Back, "clear"));
    }
    let gap = if scene.is_wide { "   " } else { "  " };
    let help = scene.key(Action::Help, if scene.is_wide { Action::Help.label() } else { "" }) + gap;
    let quit = scene.key(Action::Quit, Action::Quit.label());
    let mut room = usize::from(row.width).saturating_sub(help.width() + quit.width());
    let mut buttons: Vec<(Action, Line)> = Vec::new();
    for (action, label) in hints {
        if buttons.iter().all(|it| it.0 != action) && why_not(action, scene, &ui.focus).is_none() {
            let line = scene.key(action, label) + gap;
            let Some(left) = room.checked_sub(line.width()) else { break };
            room = left;
            buttons.push((action, line));
        }
    }
    for (action, line) in buttons.into_iter().chain([(Action::Help, help), (Action::Quit, quit)]) {
        let covered = ui.put(&mut row, line);
        ui.button(covered, action);
    }
}

/// How far a replay has come.
pub fn scrubber(scene: &Scene, shown: &Shown, width: usize) -> Line {
    let (at, last) = (shown.view.sequence, shown.last_sequence.max(1));
    let name: &str = shown.seen.story.records().last().map_or("", |record| (&record.event).into());
    let name = scene.is_wide.then(|| format!("{name:<24}"));
    let about = dim(scene.time(scene.now, " %T ")) + dim(name);
    let lead = accent(format!("Replay {at:>0$}/{last} ", last.to_string().len())).bold();
    let width = width.saturating_sub(lead.width() + about.width() + 1);
    let done = (width * at as usize / last as usize).min(width);
    lead + accent("━".repeat(done) + "●") + Ink::Border.on("─".repeat(width - done)) + about
}
