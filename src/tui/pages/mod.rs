//! The dashboard's screens. A page keeps only where the user is in it, and does no IO.

mod agent;
mod changes;
mod decision;
mod help;
mod phase;
mod planner;
mod quota;
mod run;
mod runs;
mod schedule;
mod spend;
mod technical;

use std::path::PathBuf;

use ratatui::layout::Rect;

pub use agent::AgentPage;
pub use changes::ChangesPage;
pub use decision::DecisionPage;
pub use help::HelpPage;
pub use planner::PlannerPage;
pub use quota::QuotaPage;
pub use run::RunPage;
pub use runs::RunsPage;
pub use schedule::SchedulePage;
pub use spend::SpendPage;
pub use technical::TechnicalPage;

use super::canvas::{Canvas, Pane};
use super::keys::Action;
use super::scene::{Extra, Scene};
use crate::program::Id;
use crate::run::Request;
use crate::view::RunView;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Gesture {
    Key(Action),
    /// The mouse is on a pane, and maybe clicked one of its rows.
    Point(Pane, Option<usize>),
}

pub enum Reaction {
    Ignored,
    Done,
    Open(Box<dyn Page>),
    /// Asks the user to confirm a request to the run in focus.
    Propose(Request),
}

impl From<bool> for Reaction {
    fn from(is_handled: bool) -> Self {
        if is_handled { Self::Done } else { Self::Ignored }
    }
}

fn open(page: impl Page + 'static) -> Reaction {
    Reaction::Open(Box::new(page))
}

/// The planner's turns have their own page, and never appear as workers.
fn open_step(view: &RunView, id: &Id) -> Reaction {
    let run = view.row.run_id.clone();
    match view.planner.turns.iter().any(|turn| turn.id == *id) {
        true => open(PlannerPage::new(run)),
        false => open(AgentPage::new(run, id.clone())),
    }
}

/// What the user is looking at, which is what commands act on.
#[derive(Clone, Debug, Default)]
pub struct Focus {
    pub run: Option<Id>,
    pub step: Option<Id>,
    pub attempt: Option<u32>,
    pub extra: Extra,
    /// What the editor opens.
    pub file: Option<PathBuf>,
    /// What is copied, when that isn't the file's path or an id.
    pub text: Option<String>,
}

impl Focus {
    fn on(run: &Id, step: Option<&Id>) -> Self {
        Self { run: Some(run.clone()), step: step.cloned(), ..Self::default() }
    }
}

pub trait Page {
    /// Its part of the breadcrumb.
    fn crumb(&self, scene: &Scene) -> String;

    fn focus(&self, scene: &Scene) -> Focus;

    /// For the footer, most useful first.
    fn hints(&self, scene: &Scene) -> Vec<(Action, &'static str)>;

    fn react(&mut self, gesture: Gesture, scene: &Scene) -> Reaction;

    fn draw(&mut self, scene: &Scene, canvas: &mut Canvas, area: Rect);

    /// The key that opens it from anywhere, and so also closes it.
    fn opened_by(&self) -> Option<Action> {
        None
    }

    /// The key that works on this page and no other.
    fn own_key(&self) -> Option<Action> {
        None
    }

    /// The Workflow Planner is selected, so `v` means its technical view.
    fn is_on_planner(&self, _: &Scene) -> bool {
        false
    }

    /// What it showed is gone, so it should close.
    fn is_over(&self, _: &Scene) -> bool {
        false
    }
}

/// Hints that use the key table's own words.
fn labelled<const N: usize>(actions: [Action; N]) -> Vec<(Action, &'static str)> {
    actions.map(|action| (action, action.label())).into()
}
