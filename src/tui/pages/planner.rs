//! The Workflow Planner: an overview in plain words, and behind `v` every turn.

use ratatui::layout::Rect;

use super::{Focus, Gesture, Page, Reaction, labelled};
use crate::program::Id;
use crate::run::{Role, Text};
use crate::tui::canvas::Canvas;
use crate::tui::keys::Action;
use crate::tui::panes::activity::agent_lines;
use crate::tui::panes::sheet::Sheet;
use crate::tui::panes::transcript::action_line;
use crate::tui::reader::Reader;
use crate::tui::scene::{Extra, Scene};
use crate::tui::text::{Compose, fit, plain, styled};
use crate::view::units::{count, dotted, short_number};
use crate::view::{Mark, RunView};

pub struct PlannerPage {
    run: Id,
    is_technical: bool,
    reader: Reader,
}

impl PlannerPage {
    pub fn new(run: Id) -> Self {
        Self { run, is_technical: false, reader: Reader::default() }
    }

    pub fn technical(run: Id) -> Self {
        Self { is_technical: true, ..Self::new(run) }
    }
}

impl Page for PlannerPage {
    fn crumb(&self, _: &Scene) -> String {
        "Planner".into()
    }

    fn opened_by(&self) -> Option<Action> {
        Some(Action::Planner)
    }

    fn focus(&self, scene: &Scene) -> Focus {
        let turn = scene.data.view(&self.run).and_then(|view| view.planner.turns.last());
        let latest = turn.and_then(|turn| Some((turn, turn.attempts.last()?)));
        Focus {
            extra: latest
                .map_or(Extra::Nothing, |(turn, it)| Extra::Papers(turn.id.clone(), it.number)),
            file: latest.map(|(_, attempt)| attempt.task_file.clone()),
            ..Focus::on(&self.run, None)
        }
    }

    fn hints(&self, _: &Scene) -> Vec<(Action, &'static str)> {
        use Action::*;
        let other = vec![(Technical, if self.is_technical { "overview" } else { "technical" })];
        [other, labelled([Back, Steer, Down, Find])].concat()
    }

    fn react(&mut self, gesture: Gesture, _: &Scene) -> Reaction {
        if gesture == Gesture::Key(Action::Technical) {
            (self.is_technical, self.reader) = (!self.is_technical, Reader::default());
            return Reaction::Done;
        }
        self.reader.react(gesture).into()
    }

    fn draw(&mut self, scene: &Scene, canvas: &mut Canvas, area: Rect) {
        let Some(view) = scene.data.view(&self.run) else { return };
        let title =
            if self.is_technical { "Workflow Planner · technical" } else { "Workflow Planner" };
        let inside = canvas.pane(scene, area, plain(title), true);
        let mut sheet = Sheet::new(scene, Reader::width(inside).min(120));
        (if self.is_technical { turns } else { overview })(&mut sheet, view);
        self.reader.draw(scene, canvas, inside, &sheet.lines);
    }
}

fn overview(sheet: &mut Sheet, view: &RunView) {
    let (scene, planner, row) = (sheet.scene, &view.planner, &view.row);
    sheet.marked(planner.mark, styled(planner.status, scene.theme.of(planner.mark).bold()));
    sheet.gap();
    sheet.fact("Now", &*planner.now);
    sheet.fact("Decision", planner.decision.as_deref().unwrap_or_default());
    sheet.fact("Why", planner.why.as_deref().unwrap_or_default());
    sheet.fact("Next", &*planner.next);
    let passed = view.requirements.iter().filter(|it| it.mark == Mark::Done).count();
    let requirements = match view.requirements.len() {
        0 => String::new(),
        total => format!("{passed} of {} passed", count(total, "requirement")),
    };
    let steps = format!("{} of {} done", row.steps_ok, count(row.steps_total, "step"));
    sheet.fact("Progress", dotted([steps, requirements]));

    let transcript = scene.data.papers.as_ref().map_or(&[][..], |papers| &papers.transcript);
    if let Some(agent) = view.live.iter().find(|agent| agent.role == Role::Planner) {
        sheet.heading("Last actions");
        sheet.lines.extend(agent_lines(scene, agent, sheet.width, 3));
    } else if !transcript.is_empty() {
        sheet.heading("Last actions");
        let latest = &transcript[transcript.len().saturating_sub(3)..];
        sheet
            .lines
            .extend(latest.iter().map(|action| fit(action_line(scene, action), sheet.width)));
    }
    if !view.requirements.is_empty() {
        sheet.heading("Requirements");
    }
    for requirement in &view.requirements {
        let optional = if requirement.mandatory { "" } else { "optional" };
        let standing = format!(" · {}", dotted([&requirement.status.to_string(), optional]));
        sheet.marked(
            requirement.mark,
            plain(&*Text::line(&requirement.text, 1000)).add(standing, scene.theme.dim),
        );
        sheet.quote(requirement.why.lines());
    }
    if !planner.steering.is_empty() {
        sheet.heading("Your steering");
    }
    for steering in &planner.steering {
        let (mark, fate) = if steering.delivered {
            (Mark::Done, " · read")
        } else {
            (Mark::Waiting, " · not read yet")
        };
        sheet.marked(mark, plain(&*Text::line(&steering.message, 1000)).add(fate, scene.theme.dim));
    }
}

fn turns(sheet: &mut Sheet, view: &RunView) {
    let planner = &view.planner;
    sheet.fact("Mode", planner.mode);
    sheet.fact("Turns", planner.turn.to_string());
    let tokens = planner.usage.tokens.map(|tokens| format!("{} tokens", short_number(tokens)));
    sheet.fact("Usage", dotted([tokens, planner.usage.money()].into_iter().flatten()));
    for (place, turn) in planner.turns.iter().enumerate() {
        sheet.heading(&format!("Turn {}", place + 1));
        let said = view.timeline.iter().filter(|it| it.action_id.as_ref() == Some(&turn.id));
        said.for_each(|moment| sheet.say(&moment.line()));
        turn.attempts.iter().for_each(|attempt| sheet.attempt(attempt));
    }
    if let Some(papers) = &sheet.scene.data.papers {
        sheet.heading("Latest prompt");
        sheet.quote(papers.task.lines());
    }
}
