//! What surrounds every page: the breadcrumb and status above, the keys below.

use ratatui::layout::Rect;

use crate::tui::canvas::{Canvas, Target, padded, take_bottom, take_left, take_top};
use crate::tui::keys::Action;
use crate::tui::scene::{Scene, Shown};
use crate::tui::text::{Compose, Styled, plain, styled};
use crate::view::units::{count, dotted, elapsed};
use crate::view::{Mark, Row};

/// Returns the room below it. `run` is the run that the page belongs to.
pub fn header(
    scene: &Scene,
    canvas: &mut Canvas,
    area: Rect,
    crumbs: &[String],
    run: Option<&Row>,
) -> Rect {
    let is_stacked = !scene.is_wide && run.is_some();
    let (top, rest) = take_top(area, 1 + usize::from(is_stacked));
    let (first, second) = take_top(padded(top), 1);
    let status = run.map_or_else(|| census(scene), |row| run_status(scene, row));
    let goal = run.map(|row| row.title().to_string()).unwrap_or_default();
    if let Some(row) = run.filter(|_| is_stacked) {
        let rest_of_row = canvas.button(
            first,
            &styled(format!("{} ", row.short_id), scene.theme.accent.bold()),
            Target::Crumb(1),
        );
        canvas.line(rest_of_row, &status);
        match crumbs.len() {
            0..=2 => drop(canvas.line(second, &plain(goal))),
            _ => drop(trail(scene, canvas, second, crumbs, 1)),
        }
        return rest;
    }
    let (left, right) =
        take_left(first, usize::from(first.width).saturating_sub(status.width()).max(16));
    canvas.line(right, &status);
    let mut left = Rect { width: left.width.saturating_sub(2), ..left };
    if run.is_none() && (scene.is_wide || crumbs.len() == 1) {
        left = canvas.button(
            left,
            &styled("Bullswarm", scene.theme.accent.bold()).plain("  "),
            Target::Crumb(1),
        );
    }
    let left = trail(scene, canvas, left, crumbs, 0);
    canvas.line(
        left,
        &plain("  ").add(goal, if crumbs.len() > 2 { scene.theme.dim } else { scene.theme.text }),
    );
    rest
}

/// Crumbs before `first`, and as many more as don't fit, are left out.
fn trail(
    scene: &Scene,
    canvas: &mut Canvas,
    mut row: Rect,
    crumbs: &[String],
    mut first: usize,
) -> Rect {
    let width = |from: usize| crumbs[from..].iter().map(|it| plain(it).width() + 3).sum::<usize>();
    while first + 1 < crumbs.len() && width(first) > usize::from(row.width) + 3 {
        first += 1;
    }
    for (place, crumb) in crumbs.iter().enumerate().skip(first) {
        let line = match place + 1 == crumbs.len() {
            true => styled(crumb, scene.theme.heading),
            false => scene.dim(format!("{crumb} › ")),
        };
        row = canvas.button(row, &line, Target::Crumb(place + 1));
    }
    row
}

fn run_status(scene: &Scene, row: &Row) -> Styled {
    let unit = if scene.is_wide { " steps" } else { "" };
    let steps = format!("{}/{}{unit}", row.steps_ok, row.steps_total);
    let about = dotted([
        elapsed(row.started_at, row.until(scene.now)),
        steps,
        row.usage.money().unwrap_or_default(),
    ]);
    let mark = row.status.mark();
    scene
        .mark(mark)
        .add(row.status_words(), scene.theme.of(mark))
        .add(format!(" · {about}"), scene.theme.dim)
}

fn census(scene: &Scene) -> Styled {
    let (rows, needs) = (&scene.data.rows, scene.data.queue.len());
    let live = rows.iter().filter(|row| row.status.is_live()).count();
    let mut line = Styled::default();
    if needs > 0 {
        line = line
            .add(format!("{} {}  ", Mark::Waiting.symbol(), need_you(needs)), scene.theme.waiting);
    }
    if live > 0 {
        line = line
            .then(scene.mark(Mark::Active))
            .add(format!("{live} running  "), scene.theme.active);
    }
    let mode = if scene.look.read_only { "read-only" } else { "" };
    let total =
        if scene.is_wide || line.width() == 0 { count(rows.len(), "run") } else { String::new() };
    line.then(scene.dim(dotted([&*total, mode])))
}

pub fn need_you(number: usize) -> String {
    format!("{number} need{} you", if number == 1 { "s" } else { "" })
}

/// As many of `hints` as fit, after `lead`. Help and quit always stay.
pub fn footer(
    scene: &Scene,
    canvas: &mut Canvas,
    row: Rect,
    lead: &Styled,
    hints: &[(Action, &str)],
) {
    let gap = if scene.is_wide { "   " } else { "  " };
    let button = |&(action, label): &(Action, &str)| {
        (scene.hint(action, label).plain(gap), Target::Key(action))
    };
    let help = if scene.is_wide { Action::Help.label() } else { "" };
    let help = styled(scene.look.keymap.hint(Action::Help), scene.theme.accent)
        .add(format!(" {help}").trim_end(), scene.theme.dim);
    let last = [
        (help.plain(gap), Target::Key(Action::Help)),
        (scene.hint(Action::Quit, Action::Quit.label()), Target::Key(Action::Quit)),
    ];
    let mut row = canvas.button(padded(row), lead, Target::Key(Action::Back));
    let mut room = usize::from(row.width).saturating_sub(last.iter().map(|it| it.0.width()).sum());
    let fits = |hint: &(Styled, Target)| {
        room.checked_sub(hint.0.width()).map(|left| room = left).is_some()
    };
    for (line, target) in hints.iter().map(button).take_while(fits).chain(last) {
        row = canvas.button(row, &line, target);
    }
}

/// How far a replay has come. Returns the room above it.
pub fn scrubber(scene: &Scene, canvas: &mut Canvas, area: Rect, shown: &Shown) -> Rect {
    let (rest, row) = take_bottom(area, 1);
    let (at, last) = (shown.view.sequence, shown.last_sequence.max(1));
    let name: &str = shown.view.events.last().map_or("", |record| (&record.event).into());
    let about = format!(
        " {} {}",
        scene.time(scene.now, "%T"),
        if scene.is_wide { format!("{name:<24}") } else { String::new() }
    );
    let lead = styled(
        format!("Replay {at:>width$}/{last} ", width = last.to_string().len()),
        scene.theme.accent.bold(),
    );
    let width = usize::from(padded(row).width).saturating_sub(lead.width() + about.len() + 1);
    let done = (width * at as usize / last as usize).min(width);
    let bar = lead
        .add("━".repeat(done) + "●", scene.theme.accent)
        .add("─".repeat(width - done), scene.theme.border);
    canvas.line(padded(row), &bar.then(scene.dim(about)));
    rest
}
