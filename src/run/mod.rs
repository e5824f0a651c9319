//! What happened: [`Event`], and [`Run`] as the fold of events. Pure.

mod action;
mod attempt;
mod changes;
mod event;
mod evidence;
mod failure;
mod findings;
mod fold;

mod graph;
mod ledger;
mod node;
mod planner;
mod record;
mod request;
mod routing;
mod settings;
mod state;
mod step;
mod text;
mod usage;
mod worked;

pub use action::*;
pub use attempt::*;
pub use changes::*;
pub use event::*;
pub use evidence::*;
pub use failure::*;
pub use findings::*;

pub use ledger::*;
pub use node::*;
pub use planner::*;
pub use record::*;
pub use request::*;
pub use routing::*;
pub use settings::*;
pub use state::*;
pub use step::*;
pub use text::{Text, count, some_of};
pub use usage::*;
pub use worked::*;
