//! The first screen: what needs the user, what is ongoing, then history by day.

use ratatui::layout::Rect;

use super::{DecisionPage, Focus, Gesture, Page, Reaction, RunPage, labelled, open};
use crate::program::Id;
use crate::tui::canvas::{Canvas, Pane, Target, padded, take_left};
use crate::tui::keys::Action;
use crate::tui::list::{Item, List};
use crate::tui::panes::activity::Activity;
use crate::tui::panes::need;
use crate::tui::panes::sheet::Sheet;
use crate::tui::scene::Scene;
use crate::tui::text::{Compose, Styled, fit, plain, spread, styled};
use crate::view::units::{dotted, elapsed};
use crate::view::{Mark, Need, NeedKind, Row, Standing};

/// A run, or one of its needs.
type Key = (Id, Option<(NeedKind, Option<Id>)>);

pub struct RunsPage {
    list: List<Key>,
    /// The filter that the selection was made under.
    query: String,
}

#[derive(Clone, Copy)]
enum Entry<'a> {
    Need(&'a Need),
    Run(&'a Row),
}

fn entries<'a>(scene: &Scene<'a>) -> (Vec<Entry<'a>>, Vec<Key>) {
    let data = scene.data;
    let needs =
        data.queue.iter().filter(|it| scene.passes(&[&it.short_id, &it.headline, &it.cause]));
    let needs = needs
        .map(|it| (Entry::Need(it), (it.run_id.clone(), Some((it.kind, it.action_id.clone())))));
    let passes = |row: &&Row| {
        scene.query.is_empty()
            || scene.passes(&[&row.short_id, &row.goal, row.project(), &row.status_words()])
    };
    let rows =
        |is_open| data.rows.iter().map(|row| &**row).filter(move |row| row.is_open() == is_open);
    let rows = rows(true).chain(rows(false)).filter(passes);
    needs.chain(rows.map(|row| (Entry::Run(row), (row.run_id.clone(), None)))).unzip()
}

impl RunsPage {
    pub fn new(selected: Option<Id>) -> Self {
        let mut list = List::new(Pane::List);
        selected.into_iter().for_each(|run| list.select_key((run, None)));
        Self { list, query: String::new() }
    }

    fn selected<'a>(&self, scene: &Scene<'a>) -> Option<Entry<'a>> {
        // This is asked many times a frame, so the usual case lists nothing.
        if let Some((run, None)) = self.list.key()
            && self.query.is_empty()
            && scene.query.is_empty()
            && let Some(row) = scene.data.row(run)
        {
            return Some(Entry::Run(row));
        }
        let (entries, keys) = entries(scene);
        let place = if self.query == scene.query { self.list.place(&keys)? } else { 0 };
        entries.get(place).copied()
    }

    fn follow_filter(&mut self, scene: &Scene) {
        if self.query != scene.query {
            if !scene.query.is_empty() {
                self.list.release();
            }
            scene.query.clone_into(&mut self.query);
        }
    }
}

impl Page for RunsPage {
    fn crumb(&self, _: &Scene) -> String {
        "Runs".into()
    }

    fn focus(&self, scene: &Scene) -> Focus {
        match self.selected(scene) {
            Some(Entry::Need(need)) => Focus::on(&need.run_id, need.action_id.as_ref()),
            Some(Entry::Run(row)) => Focus::on(&row.run_id, None),
            None => Focus::default(),
        }
    }

    fn hints(&self, scene: &Scene) -> Vec<(Action, &'static str)> {
        use Action::*;
        match self.selected(scene) {
            None => labelled([NewGoal, Quota, Palette]),
            Some(Entry::Need(_)) => {
                [vec![(Open, "decide")], labelled([Down, Find, NewGoal, Palette])].concat()
            }
            Some(_) => labelled([Open, NeedsYou, Find, Cancel, NewGoal, Quota, Spend, Palette]),
        }
    }

    fn react(&mut self, gesture: Gesture, scene: &Scene) -> Reaction {
        self.follow_filter(scene);
        match (gesture, self.selected(scene)) {
            (Gesture::Key(Action::Open), Some(Entry::Need(need))) => open(DecisionPage::new(need)),
            (Gesture::Key(Action::Open), Some(Entry::Run(row))) => {
                open(RunPage::new(row.run_id.clone()))
            }
            _ => self.list.react(gesture, &entries(scene).1).into(),
        }
    }

    fn draw(&mut self, scene: &Scene, canvas: &mut Canvas, area: Rect) {
        self.follow_filter(scene);
        if scene.data.rows.is_empty() {
            let inside = padded(canvas.pane(scene, area, plain("Welcome"), false));
            return canvas.lines(inside, &welcome(scene, inside.width.into()));
        }
        let width = if scene.is_wide {
            (usize::from(area.width) * 2 / 5).clamp(44, 72)
        } else {
            usize::MAX
        };
        let (left, right) = take_left(area, width);
        let inside = canvas.pane(scene, left, Styled::default(), true);
        let (entries, keys) = entries(scene);
        let item = |place: usize, width, _| {
            let (entry, above) = (entries[place], place.checked_sub(1).map(|it| entries[it]));
            let mut item = Item::from(entry.lines(scene, width));
            if above.map(|it| it.group(scene)) != Some(entry.group(scene)) {
                let style =
                    if let Entry::Need(_) = entry { scene.theme.waiting } else { scene.theme.dim };
                item.heading.extend(above.map(|_| Styled::default()));
                item.heading.push(styled(entry.group(scene), style.bold()));
            }
            item
        };
        self.list.draw(scene, canvas, (inside, true), &keys, item);
        if keys.is_empty() {
            canvas.line(padded(inside), &scene.dim("No run matches."));
        }
        if scene.is_wide {
            preview(&Scene { query: "", ..*scene }, canvas, right, self.selected(scene));
        }
    }
}

fn preview(scene: &Scene, canvas: &mut Canvas, area: Rect, entry: Option<Entry>) {
    let targets = canvas.targets.len();
    match entry {
        Some(Entry::Need(need)) => {
            let inside = padded(canvas.pane(scene, area, plain("Needs you"), false));
            let mut sheet = Sheet::new(scene, inside.width.into());
            sheet.lines = need::card(scene, need, sheet.width);
            sheet.heading("Your call");
            need.choices.iter().for_each(|it| sheet.marked(Mark::Skipped, plain(&*it.label)));
            canvas.lines(inside, &sheet.lines);
        }
        Some(Entry::Run(row)) => {
            let title =
                styled(&*row.short_id, scene.theme.accent).plain(format!(" {}", row.title()));
            let inside = canvas.pane(scene, area, title, false);
            if let Some(view) = scene.data.view(&row.run_id) {
                Activity::default().draw(scene, canvas, inside, view, false);
            }
        }
        None => drop(canvas.pane(scene, area, Styled::default(), false)),
    }
    canvas.targets.truncate(targets);
    canvas.targets.push((area, Target::Key(Action::Open)));
}

impl Entry<'_> {
    fn group(self, scene: &Scene) -> String {
        let day = |at| scene.look.zone.to_datetime(at).date();
        match self {
            Self::Need(_) => "Needs you".into(),
            Self::Run(row) if row.is_open() => "Ongoing".into(),
            Self::Run(row) if day(row.started_at) == day(scene.now) => "Today".into(),
            Self::Run(row) if day(row.started_at).tomorrow().ok() == Some(day(scene.now)) => {
                "Yesterday".into()
            }
            Self::Run(row) => scene.time(row.started_at, "%a %-d %b %Y"),
        }
    }

    fn lines(self, scene: &Scene, width: usize) -> Vec<Styled> {
        let theme = scene.theme;
        let head = |mark, id: &Id| scene.mark(mark).add(format!("{id} "), theme.accent);
        match self {
            Self::Need(need) => {
                let first = head(need.mark(), &need.short_id).add(&*need.headline, theme.heading);
                let since = scene.dim(scene.time(need.since, "%H:%M"));
                vec![
                    spread(first, since, width),
                    fit(scene.dim(format!("  {}", need.cause)), width),
                ]
            }
            Self::Run(row) => {
                let first = head(row.status.mark(), &row.short_id).plain(&*row.title());
                let words = styled(row.status_words(), theme.of(row.status.mark()));
                if !row.is_open() {
                    let is_usual = row.status == Standing::Completed && row.verified.is_none();
                    let words = if is_usual { plain("") } else { words.plain(" ") };
                    return vec![spread(
                        first,
                        words.then(scene.dim(scene.time(row.started_at, "%H:%M"))),
                        width,
                    )];
                }
                let steps = format!("{}/{}", row.steps_ok, row.steps_total);
                let phase = row.current_phase.as_deref().unwrap_or_default();
                let about = dotted([&*steps, phase, &row.usage.money().unwrap_or_default()]);
                let second = plain("  ").then(words).add(format!(" · {about}"), theme.dim);
                let took = scene.dim(elapsed(row.started_at, row.until(scene.now)));
                vec![spread(first, took, width), spread(second, scene.dim(row.project()), width)]
            }
        }
    }
}

fn welcome(scene: &Scene, width: usize) -> Vec<Styled> {
    let (mut sheet, commands) = (Sheet::new(scene, width), &scene.look.commands);
    sheet.heading("No runs yet");
    for (why, command) in [
        ("See a scripted run, which needs no agent:", commands.line(&["demo"])),
        (
            "Give your agents a goal:",
            commands.workflow(&["goal", "fix the failing tests", "--cwd", "."]),
        ),
        ("Check which agents are ready:", commands.line(&["doctor"])),
    ] {
        sheet.gap();
        sheet.say(why);
        sheet.text(&format!("  {command}"), scene.theme.code);
    }
    sheet.lines
}
