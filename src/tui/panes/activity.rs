//! A run's main pane: the Timeline, above what is live, what needs the user and what is next.

use ratatui::layout::Rect;

use super::sheet::Sheet;
use super::transcript::action_line;
use crate::program::Id;
use crate::run::Role;
use crate::tui::canvas::{Canvas, Pane, Target, padded, take_bottom, take_top};
use crate::tui::keys::Action;
use crate::tui::list::{Item, List};
use crate::tui::pages::Gesture;
use crate::tui::scene::Scene;
use crate::tui::text::{Compose, Styled, at_most, flow, hang, plain, spread, styled};
use crate::view::units::{bytes, dotted, duration, elapsed};
use crate::view::{Live, Mark, Moment, RunView, Upcoming};

/// The timeline keeps this many rows, however much is live.
const TIMELINE_ROWS: usize = 3;
/// From this many columns, lines say more.
const ROOMY: usize = 70;
const NEXT_ROWS: usize = 4;
const NEEDS_SHOWN: usize = 3;
/// Of a dead kernel's last lines. Its decision page has them all.
const ERRORS_SHOWN: usize = 4;

pub struct Activity {
    timeline: List<(u64, &'static str)>,
}

struct Section {
    title: Styled,
    lines: Vec<(Styled, Option<Target>)>,
}

impl Default for Activity {
    fn default() -> Self {
        Self { timeline: List::log(Pane::Timeline) }
    }
}

fn moments<'a>(scene: &Scene, view: &'a RunView) -> (Vec<&'a Moment>, Vec<(u64, &'static str)>) {
    let kept = view.timeline.iter().filter(|it| scene.passes(&[&it.headline, &it.note]));
    kept.map(|moment| (&**moment, (moment.sequence, moment.kind))).unzip()
}

impl Activity {
    pub fn react(&mut self, gesture: Gesture, scene: &Scene, view: &RunView) -> bool {
        match gesture {
            Gesture::Key(Action::Back) => self.timeline.release(),
            _ => self.timeline.react(gesture, &moments(scene, view).1),
        }
    }

    /// The step that the selected line is about.
    pub fn selected<'a>(&self, view: &'a RunView) -> Option<&'a Id> {
        let &(sequence, kind) = self.timeline.key()?;
        let from = view.timeline.partition_point(|moment| moment.sequence < sequence);
        view.timeline[from..].iter().find(|moment| moment.kind == kind)?.action_id.as_ref()
    }

    pub fn draw(
        &mut self,
        scene: &Scene,
        canvas: &mut Canvas,
        area: Rect,
        view: &RunView,
        has_focus: bool,
    ) {
        let width = padded(area).width.into();
        let mut room = usize::from(area.height).saturating_sub(TIMELINE_ROWS);
        let mut place = |section: Option<Section>, most: usize| {
            let mut section = section.filter(|it| !it.lines.is_empty() && room.min(most) > 1)?;
            section.lines.truncate(room.min(most) - 1);
            room -= section.lines.len() + 1;
            Some(section)
        };
        let needs = place(Some(needs(scene, view, width)), usize::from(area.height) / 2 + 1);
        let result = place(result(scene, view, width), usize::from(area.height) / 3 + 1);
        let taken: usize = needs.iter().chain(&result).map(|it| it.lines.len() + 1).sum();
        let for_live = usize::from(area.height).saturating_sub(TIMELINE_ROWS + taken);
        let for_live =
            for_live.saturating_sub(if view.next.is_empty() || for_live < 5 { 0 } else { 2 });
        let live = place(Some(live(scene, view, width, for_live.saturating_sub(1))), for_live);
        let next = place(Some(next(scene, view, width)), NEXT_ROWS + 1);

        let mut above = area;
        for Section { title, lines } in [live, result, needs, next].into_iter().flatten().rev() {
            let (rest, own) = take_bottom(above, lines.len() + 1);
            let inside = canvas.section(scene, own, title, has_focus);
            for (row, (line, target)) in padded(inside).rows().zip(lines) {
                canvas.line(row, &line);
                canvas.targets.extend(target.map(|target| (row, target)));
            }
            above = rest;
        }

        let (moments, keys) = moments(scene, view);
        let item =
            |place: usize, width, is_selected| moment(scene, moments[place], width, is_selected);
        self.timeline.draw(scene, canvas, (above, has_focus), &keys, item);
        match self.timeline.below(keys.len()) {
            _ if keys.is_empty() => {
                let why =
                    if scene.query.is_empty() { "Nothing has finished yet." } else { "No match." };
                canvas.line(padded(take_top(above, 1).0), &scene.dim(why));
            }
            0 => {}
            below => canvas.remark(scene, above, &format!("↓ {below} more")),
        }
    }
}

fn moment(scene: &Scene, moment: &Moment, width: usize, is_selected: bool) -> Item {
    let theme = scene.theme;
    let time = scene.time(moment.at, if width >= ROOMY { "%H:%M:%S " } else { "%H:%M " });
    let (mark, text, note) = match (moment.kind, moment.mark) {
        ("stage.completed", _) => (scene.dim("◆ "), theme.dim, theme.dim),
        (_, Mark::Failed) => (scene.mark(moment.mark), theme.text, theme.failed),
        _ => (scene.mark(moment.mark), theme.text, theme.text),
    };
    let lead = scene.dim(time).then(mark);
    let indent = plain(" ".repeat(lead.width()));
    let id =
        moment.action_id.as_deref().filter(|id| moment.headline.contains(id)).unwrap_or_default();
    let (before, after) = moment.headline.split_once(id).unwrap_or_default();
    let mut parts = vec![styled(before, text).add(id, theme.heading).add(after, text)];
    // The Result section says why the run ended.
    let said = if moment.kind == "workflow.finished" && !is_selected { "" } else { &moment.note };
    for (place, part) in said.split(" · ").filter(|part| !part.is_empty()).enumerate() {
        parts.push(styled(part, if place == 0 { note } else { theme.dim }));
    }

    let rows = if width >= ROOMY { 2 } else { 3 };
    let lines = flow(lead, parts, &scene.dim(" · "), width);
    let mut lines = if is_selected { lines } else { at_most(rows, lines, width) };
    let took = moment.duration_sec.filter(|&seconds| seconds >= 1.0).map(duration);
    if let Some((last, took)) =
        lines.last_mut().zip(took).filter(|it| it.0.width() + it.1.len() < width)
    {
        *last = spread(std::mem::take(last), scene.dim(took), width);
    }
    for detail in moment.details.iter().filter(|_| is_selected) {
        lines.extend(hang(indent.clone(), scene.dim(&**detail), width));
    }
    lines.into()
}

/// Every agent's last three actions, or as many as `room` allows.
fn live(scene: &Scene, view: &RunView, width: usize, room: usize) -> Section {
    let planner = &view.planner;
    let mut lines = Vec::new();
    if planner.status == "waiting" && view.row.status.is_live() && room > view.live.len() * 4 {
        let waits =
            scene.mark(planner.mark).plain("Workflow Planner").add(" · waiting", scene.theme.dim);
        lines.push((waits, Some(Target::Key(Action::Planner))));
    }
    let each = (room - lines.len()).checked_div(view.live.len()).unwrap_or(0).clamp(1, 4);
    let shown = if view.live.len() > room { room.saturating_sub(1) } else { view.live.len() };
    for (place, agent) in view.live.iter().enumerate().take(shown) {
        let own = agent_lines(scene, agent, width, each - 1);
        lines.extend(own.into_iter().map(|line| (line, Some(Target::Row(Pane::Live, place)))));
    }
    if shown < view.live.len() {
        lines.push((scene.dim(format!("{} more running", view.live.len() - shown)), None));
    }
    Section { title: plain("Live"), lines }
}

pub fn agent_lines(scene: &Scene, agent: &Live, width: usize, actions: usize) -> Vec<Styled> {
    let (theme, activity) = (scene.theme, &agent.activity);
    let is_roomy = width >= ROOMY;
    let name = if agent.role == Role::Planner { "Workflow Planner" } else { &agent.action_id };
    let effort = agent.pool.as_ref().filter(|_| is_roomy).map(|_| agent.effort.to_string());
    let pool = agent.pool.as_deref().unwrap_or("shell");
    let about = dotted([pool, &effort.unwrap_or_default(), &elapsed(agent.started_at, scene.now)]);
    let mut head =
        scene.mark(Mark::Active).add(name, theme.heading).add(format!(" · {about}"), theme.dim);
    if agent.state != "working" {
        head = head.add(" · ", theme.dim).add(agent.state, theme.waiting);
    }
    let heard = match activity.heard_at {
        Some(at) if is_roomy => {
            format!("heard {} ago · {}", elapsed(at, scene.now), bytes(activity.bytes))
        }
        Some(at) => format!("{} ago · {}", elapsed(at, scene.now), bytes(activity.bytes)),
        None => String::new(),
    };
    let mut lines = vec![spread(head, scene.dim(heard), width)];
    let latest = &activity.actions[activity.actions.len().saturating_sub(actions)..];
    for (place, action) in latest.iter().enumerate() {
        let is_cut = place == 0 && activity.total > latest.len() as u64;
        let count = if is_cut {
            format!("last {} of {}", latest.len(), activity.total)
        } else {
            String::new()
        };
        lines.push(spread(action_line(scene, action), scene.dim(count), width));
    }
    let shell = agent.run.as_ref().filter(|_| latest.is_empty() && actions > 0);
    lines.extend(shell.map(|line| scene.dim("  $ ").add(&**line, theme.code)));
    lines
}

fn needs(scene: &Scene, view: &RunView, width: usize) -> Section {
    let mut sheet = Sheet::new(scene, width);
    for need in view.row.needs_you.iter().take(NEEDS_SHOWN) {
        let line = scene.mark(need.mark()).add(&*need.headline, scene.theme.heading);
        let line = line.add(" · ", scene.theme.dim).plain(&*need.cause);
        let key =
            if sheet.lines.is_empty() { scene.hint(Action::NeedsYou, "decide") } else { plain("") };
        sheet.lines.push(spread(line, key, width));
    }
    let errors = &view.row.kernel_stderr_tail;
    sheet.quote(errors[errors.len().saturating_sub(ERRORS_SHOWN)..].iter().map(|line| &**line));
    let lines = sheet.lines.into_iter().map(|line| (line, Some(Target::Key(Action::NeedsYou))));
    Section { title: styled("Needs you", scene.theme.waiting), lines: lines.collect() }
}

/// The run's acceptance, apart from its steps' success and its reviewers' verdicts.
fn result(scene: &Scene, view: &RunView, width: usize) -> Option<Section> {
    let (row, mut sheet) = (&view.row, Sheet::new(scene, width));
    if !row.ongoing && (row.status.is_finished() || row.needs_you.is_empty()) {
        let words = styled(row.status_words(), scene.theme.of(row.status.mark()).bold());
        let reason = row.reason.iter().map(|reason| format!(" · {}", reason.replace('\n', " ")));
        sheet.marked(row.status.mark(), words.plain(reason.collect::<String>()));
    }
    let title = if sheet.lines.is_empty() { "" } else { "Result" };
    sheet.text(
        view.history.as_deref().filter(|_| !row.status.is_live()).unwrap_or_default(),
        scene.theme.dim,
    );
    let lines = sheet.lines.into_iter().map(|line| (line, Some(Target::Key(Action::Technical))));
    Some(Section { title: plain(title), lines: lines.collect() })
}

fn next(scene: &Scene, view: &RunView, width: usize) -> Section {
    let is_listed_above =
        |id| view.row.needs_you.iter().any(|need| need.action_id.as_ref() == Some(id));
    let next: Vec<_> = view.next.iter().filter(|step| !is_listed_above(&step.action_id)).collect();
    let line = |(place, step): (usize, &&Upcoming)| {
        let more = next.len().saturating_sub(NEXT_ROWS);
        let more =
            if place == 0 && more > 0 { format!("{} in all", next.len()) } else { String::new() };
        let line = scene.mark(step.mark).plain(&*step.action_id);
        (
            spread(
                line.add(format!(" · {}", step.waits_for), scene.theme.dim),
                scene.dim(more),
                width,
            ),
            None,
        )
    };
    Section {
        title: plain("Next"),
        lines: next.iter().take(NEXT_ROWS).enumerate().map(line).collect(),
    }
}
