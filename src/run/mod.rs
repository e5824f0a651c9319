//! What happened: [`Event`], and [`Run`] as the fold of events. Pure.

mod action;
mod changes;
mod evidence;
mod failure;
mod routing;
mod text;
mod usage;
mod worked;

pub use action::*;
pub use changes::*;
pub use evidence::*;
pub use failure::*;
pub use routing::*;
pub use text::Text;
pub use usage::*;
pub use worked::*;
