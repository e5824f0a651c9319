//! The dashboard's screens. A page keeps only where the user is in it, and does no IO.

pub mod agent;
mod axis;
pub mod changes;
pub mod decision;
pub mod help;
mod phase;
pub mod planner;
pub mod quota;
pub mod run;
pub mod runs;
pub mod schedule;
pub mod spend;
pub mod technical;

use std::sync::Arc;

use super::data::Shown;
use super::keys::Action;
use super::text::dim;
use super::ui::{Rect, Ui, padded};
use crate::program::Id;
use crate::run::{Node, Role};
use crate::view::units::Words;

type Body = Box<dyn FnMut(&mut Ui, Rect)>;

pub struct Page {
    /// Its part of the breadcrumb. `None` stands for its run's short id.
    pub name: Option<String>,
    /// The run that it belongs to.
    pub run: Option<Id>,
    /// The key that opens it from anywhere, and so also closes it.
    pub opened_by: Option<Action>,
    /// It closes when the need with this key is gone.
    pub need: Option<String>,
    /// What was searched for on it.
    pub query: String,
    pub show: Body,
}

impl Page {
    fn new(name: impl Words, show: impl FnMut(&mut Ui, Rect) + 'static) -> Self {
        let (name, show) = (Some(name.words().to_owned()), Box::new(show));
        Self { name, run: None, opened_by: None, need: None, query: String::new(), show }
    }

    /// A page that has nothing to show until `run` has been read.
    fn of_run(
        run: &Id,
        name: impl Words,
        mut show: impl FnMut(&mut Ui, Rect, &Arc<Shown>) + 'static,
    ) -> Self {
        let page =
            Self::new(name, move |ui, area| match ui.scene.data.shown(ui.focus.run.as_ref()) {
                Some(shown) => show(ui, area, shown),
                None => ui.lines(padded(area), [dim("Reading the run…")]),
            });
        Self { run: Some(run.clone()), ..page }
    }

    fn opened_by(self, action: Action) -> Self {
        Self { opened_by: Some(action), ..self }
    }

    /// The planner's turns have their own page, and never appear as workers.
    pub fn of_step(shown: &Shown, id: &Id) -> Self {
        let run = &shown.view.row.run_id;
        match shown.node(id).and_then(Node::step) {
            Some(step) if step.role == Role::Planner => planner::page(run, false),
            _ => agent::page(run, id),
        }
    }
}
