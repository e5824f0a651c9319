//! One phase's agents, with the selected one's facts beside them.

use ratatui::layout::Rect;

use super::{Focus, Gesture, Page, Reaction, labelled, open_step};
use crate::program::Id;
use crate::run::Text;
use crate::tui::canvas::{Canvas, Pane, Target, padded, take_left};
use crate::tui::keys::Action;
use crate::tui::list::List;
use crate::tui::panes::activity::agent_lines;
use crate::tui::panes::sheet::Sheet;
use crate::tui::scene::Scene;
use crate::tui::text::{Compose, Styled, plain, spread};
use crate::view::units::{dotted, elapsed};
use crate::view::{RunView, StepView};

pub struct PhasePage {
    run: Id,
    name: Text,
    list: List<Id>,
}

impl PhasePage {
    pub fn new(run: Id, name: Text) -> Self {
        Self { run, name, list: List::new(Pane::List) }
    }

    fn steps<'a>(&self, scene: &Scene<'a>) -> (Vec<&'a StepView>, Vec<Id>) {
        let Some(view) = scene.data.view(&self.run) else { return Default::default() };
        let steps = view.steps_by_phase().filter(|it| it.0.name == self.name).flat_map(|it| it.1);
        let kept = steps.filter(|step| scene.passes(&[&step.id, &step.verb, &step.note]));
        kept.map(|step| (step, step.id.clone())).unzip()
    }

    fn selected<'a>(&self, scene: &Scene<'a>) -> Option<&'a StepView> {
        let (steps, keys) = self.steps(scene);
        Some(steps[self.list.place(&keys)?])
    }
}

impl Page for PhasePage {
    fn crumb(&self, _: &Scene) -> String {
        self.name.to_string()
    }

    fn focus(&self, scene: &Scene) -> Focus {
        let step = self.selected(scene);
        let attempt = step.and_then(|step| step.attempts.last());
        Focus {
            attempt: attempt.map(|it| it.number),
            file: attempt.map(|it| it.output_file.clone()),
            text: step.map(|step| step.id.to_string()),
            ..Focus::on(&self.run, step.map(|step| &step.id))
        }
    }

    fn hints(&self, _: &Scene) -> Vec<(Action, &'static str)> {
        use Action::*;
        labelled([Open, Back, Continue, Rerun, Accept, Restart, Changes, Find, Palette])
    }

    fn react(&mut self, gesture: Gesture, scene: &Scene) -> Reaction {
        match (gesture, scene.data.view(&self.run).zip(self.selected(scene))) {
            (Gesture::Key(Action::Open), Some((view, step))) => open_step(view, &step.id),
            _ => self.list.react(gesture, &self.steps(scene).1).into(),
        }
    }

    fn draw(&mut self, scene: &Scene, canvas: &mut Canvas, area: Rect) {
        let width =
            if scene.is_wide { (usize::from(area.width) * 2 / 5).min(64) } else { usize::MAX };
        let (left, right) = take_left(area, width);
        let inside = canvas.pane(scene, left, plain("Agents"), true);
        let (steps, keys) = self.steps(scene);
        let item = |place: usize, width, _| step_lines(scene, steps[place], width).into();
        self.list.draw(scene, canvas, (inside, true), &keys, item);

        let inside = padded(canvas.pane(scene, right, Styled::default(), false));
        if let Some((view, step)) =
            scene.data.view(&self.run).zip(self.selected(scene)).filter(|_| scene.is_wide)
        {
            canvas.lines(inside, &facts(scene, view, step, inside.width.into()));
            canvas.targets.push((inside, Target::Key(Action::Open)));
        }
    }
}

fn step_lines(scene: &Scene, step: &StepView, width: usize) -> Vec<Styled> {
    let kind = if step.kind == "step" { String::new() } else { format!("{} ", step.kind) };
    let name = scene.mark(step.mark).add(kind, scene.theme.dim).add(&*step.id, scene.theme.heading);
    let who = step.attempts.last().map(|attempt| {
        let took = elapsed(attempt.started_at, attempt.finished_at.unwrap_or(scene.now));
        dotted([attempt.pool.as_deref().unwrap_or_default(), &took])
    });
    let money = scene.dim(step.money.as_deref().unwrap_or_default());
    let summary = spread(scene.dim(format!("  {}", step.summary())), money, width);
    vec![spread(name, scene.dim(who.unwrap_or_default()), width), summary]
}

fn facts(scene: &Scene, view: &RunView, step: &StepView, width: usize) -> Vec<Styled> {
    let mut sheet = Sheet::new(scene, width);
    sheet.step(step);
    if let Some(agent) = view.live.iter().find(|agent| agent.action_id == step.id) {
        sheet.heading("Live");
        sheet.lines.extend(agent_lines(scene, agent, width, 3));
    }
    if let Some(attempt) = step.attempts.last() {
        if let Some(judgement) = attempt.judgement.as_ref().filter(|it| !it.headline.is_empty()) {
            sheet.heading("It says");
            sheet.say(&judgement.headline);
        }
        sheet.findings(step, attempt);
    }
    sheet.lines
}
