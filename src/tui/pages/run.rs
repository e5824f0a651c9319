//! One run: the Workflow Planner above the Phases, beside the Timeline.

use ratatui::layout::Rect;

use super::phase::PhasePage;
use super::{Focus, Gesture, Page, PlannerPage, Reaction, labelled, open, open_step};
use crate::program::Id;
use crate::run::{Role, Text};
use crate::tui::canvas::{Canvas, Pane, Target, padded, take_bottom, take_left, take_top};
use crate::tui::keys::Action;
use crate::tui::list::List;
use crate::tui::panes::activity::Activity;
use crate::tui::scene::Scene;
use crate::tui::text::{Compose, Styled, at_most, hang, paragraph, plain, spread, styled};
use crate::view::units::dotted;
use crate::view::{Mark, PhaseView, RunView};

pub struct RunPage {
    run: Id,
    /// The pane that has the keys. Until the user chooses, that depends on the width.
    chosen: Option<Pane>,
    phases: List<Text>,
    /// Until the user moves it, the selection follows the run's current phase.
    has_moved: bool,
    activity: Activity,
}

fn names(view: &RunView) -> Vec<Text> {
    view.phases.iter().map(|phase| phase.name.clone()).collect()
}

impl RunPage {
    pub fn new(run: Id) -> Self {
        Self {
            run,
            chosen: None,
            phases: List::new(Pane::List),
            has_moved: false,
            activity: Activity::default(),
        }
    }

    fn pane(&self, scene: &Scene, view: &RunView) -> Pane {
        match self.chosen.unwrap_or(if scene.is_wide { Pane::List } else { Pane::Timeline }) {
            Pane::List if view.phases.is_empty() => Pane::Planner,
            pane => pane,
        }
    }

    fn phase<'a>(&self, view: &'a RunView) -> Option<&'a PhaseView> {
        view.phases.get(self.phases.place(&names(view))?)
    }

    fn enter(&mut self, scene: &Scene, view: &RunView) -> Reaction {
        let working = view.live.iter().find(|agent| agent.role != Role::Planner);
        let step = self.activity.selected(view).or(working.map(|agent| &agent.action_id));
        match (self.pane(scene, view), self.phase(view), step) {
            (Pane::Timeline, _, Some(step)) => open_step(view, step),
            (Pane::List | Pane::Timeline, Some(phase), _) => {
                open(PhasePage::new(self.run.clone(), phase.name.clone()))
            }
            _ => open(PlannerPage::new(self.run.clone())),
        }
    }

    fn draw_side(&mut self, scene: &Scene, canvas: &mut Canvas, area: Rect, view: &RunView) {
        let (pane, frame) = (self.pane(scene, view), if scene.is_wide { 2 } else { 1 });
        let planner = planner_lines(scene, view, usize::from(area.width).saturating_sub(frame * 2));
        let (top, rest) = take_top(area, planner.len().min(usize::from(area.height / 4)) + frame);
        let inside = canvas.pane(scene, top, plain("Workflow Planner"), pane == Pane::Planner);
        canvas.lines(padded(inside), &planner);
        if pane == Pane::Planner {
            canvas.line(inside, &styled("▸", scene.theme.accent));
            canvas.paint(take_top(inside, 1).0, scene.theme.selection);
        }
        canvas.targets.push((inside, Target::Row(Pane::Planner, 0)));

        let spare = usize::from(rest.height).saturating_sub(view.phases.len().min(8) + frame * 2);
        let ledger =
            requirement_lines(scene, view, usize::from(area.width).saturating_sub(frame * 2));
        let shown = ledger.len().min(spare);
        let (middle, bottom) = take_bottom(rest, if shown == 0 { 0 } else { shown + frame });
        let inside = canvas.pane(scene, middle, plain("Phases"), pane == Pane::List);
        let item =
            |place: usize, width, _| vec![phase_line(scene, &view.phases[place], width)].into();
        self.phases.draw(scene, canvas, (inside, pane == Pane::List), &names(view), item);
        if view.phases.is_empty() {
            canvas.line(padded(inside), &scene.dim("None planned yet."));
        }
        let inside = canvas.pane(scene, bottom, plain("Requirements"), false);
        canvas.lines(padded(inside), &ledger);
        canvas.targets.push((inside, Target::Key(Action::Planner)));
    }
}

impl Page for RunPage {
    fn crumb(&self, scene: &Scene) -> String {
        scene.data.row(&self.run).map(|row| row.short_id.to_string()).unwrap_or_default()
    }

    fn own_key(&self) -> Option<Action> {
        Some(Action::Toggle)
    }

    fn focus(&self, scene: &Scene) -> Focus {
        let step = scene.data.view(&self.run).and_then(|view| match self.pane(scene, view) {
            Pane::Timeline => self.activity.selected(view),
            Pane::List => {
                self.phase(view).filter(|it| it.steps.len() == 1 && self.has_moved)?.steps.first()
            }
            _ => None,
        });
        Focus::on(&self.run, step)
    }

    fn is_on_planner(&self, scene: &Scene) -> bool {
        scene.data.view(&self.run).is_some_and(|view| self.pane(scene, view) == Pane::Planner)
    }

    fn hints(&self, scene: &Scene) -> Vec<(Action, &'static str)> {
        use Action::*;
        let on_timeline =
            scene.data.view(&self.run).is_none_or(|it| self.pane(scene, it) == Pane::Timeline);
        let toggle = vec![(Toggle, if on_timeline { "phases" } else { "timeline" })];
        match scene.is_wide {
            true => labelled([
                Down, Open, NeedsYou, Resume, Planner, Technical, Cancel, Changes, Schedule, Find,
                Palette,
            ]),
            false => {
                [toggle, labelled([Open, Resume, Cancel, NeedsYou, Planner, Technical, Changes])]
                    .concat()
            }
        }
    }

    fn react(&mut self, gesture: Gesture, scene: &Scene) -> Reaction {
        let Some(view) = scene.data.view(&self.run) else { return Reaction::Ignored };
        let (names, pane) = (names(view), self.pane(scene, view));
        let other = if pane == Pane::Timeline { Pane::List } else { Pane::Timeline };
        self.chosen = Some(match (gesture, pane) {
            (Gesture::Key(Action::Open), _) => return self.enter(scene, view),
            (Gesture::Point(Pane::Planner, Some(_)), _) => {
                return open(PlannerPage::new(self.run.clone()));
            }
            (Gesture::Point(Pane::Live, Some(row)), _) => {
                return view
                    .live
                    .get(row)
                    .map_or(Reaction::Done, |it| open_step(view, &it.action_id));
            }
            (Gesture::Point(pointed, None), _) => pointed,
            (Gesture::Key(Action::Toggle | Action::NextTab | Action::PreviousTab), _) => other,
            (Gesture::Key(Action::Find), _) => {
                self.chosen = Some(Pane::Timeline);
                return Reaction::Ignored;
            }
            (Gesture::Key(Action::Down), Pane::Planner) => Pane::List,
            (Gesture::Key(Action::Up), Pane::List) if self.phases.place(&names) == Some(0) => {
                self.has_moved = true;
                Pane::Planner
            }
            (Gesture::Point(Pane::List, _), _) | (Gesture::Key(_), Pane::List) => {
                if !self.phases.react(gesture, &names) {
                    return Reaction::Ignored;
                }
                self.has_moved = true;
                Pane::List
            }
            (Gesture::Point(..), _) | (_, Pane::Timeline)
                if self.activity.react(gesture, scene, view) =>
            {
                Pane::Timeline
            }
            _ => return Reaction::Ignored,
        });
        Reaction::Done
    }

    fn draw(&mut self, scene: &Scene, canvas: &mut Canvas, area: Rect) {
        let Some(view) = scene.data.view(&self.run) else { return };
        if let Some(current) = view.row.current_phase.clone().filter(|_| !self.has_moved) {
            self.phases.select_key(current);
        }
        let on_timeline = self.pane(scene, view) == Pane::Timeline;
        let side = match (scene.is_wide, on_timeline) {
            (true, _) => (usize::from(area.width) / 4).clamp(28, 44),
            (false, true) => 0,
            (false, false) => usize::MAX,
        };
        let (left, right) = take_left(area, side);
        if !left.is_empty() {
            self.draw_side(scene, canvas, left, view);
        }
        if !right.is_empty() {
            let inside = canvas.pane(scene, right, plain("Timeline"), on_timeline);
            self.activity.draw(scene, canvas, inside, view, on_timeline);
        }
    }
}

fn planner_lines(scene: &Scene, view: &RunView, width: usize) -> Vec<Styled> {
    let planner = &view.planner;
    let turn = if planner.turn > 0 { format!("turn {}", planner.turn) } else { String::new() };
    let head = scene.mark(planner.mark).plain(dotted([planner.status, &turn]));
    let said = planner.decision.as_ref().unwrap_or(&planner.now);
    [vec![head], at_most(3, paragraph(said, scene.theme.dim, width, 0), width)].concat()
}

fn phase_line(scene: &Scene, phase: &PhaseView, width: usize) -> Styled {
    let style = if phase.mark == Mark::Pending { scene.theme.dim } else { scene.theme.text };
    let round = phase.round.map(|(round, most)| format!("↻{round}/{most} ")).unwrap_or_default();
    let steps = if phase.steps_total > 0 {
        format!("{}/{}", phase.steps_ok, phase.steps_total)
    } else {
        String::new()
    };
    spread(scene.mark(phase.mark).add(&*phase.name, style), scene.dim(round + &steps), width)
}

fn requirement_lines(scene: &Scene, view: &RunView, width: usize) -> Vec<Styled> {
    let each = view.requirements.iter().flat_map(|requirement| {
        let text = plain(&*Text::line(&requirement.text, 200));
        let lines = hang(scene.mark(requirement.mark), text, width);
        at_most(if view.requirements.len() > 4 { 1 } else { 2 }, lines, width)
    });
    each.collect()
}
