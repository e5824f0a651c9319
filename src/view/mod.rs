//! The serializable view-model: what every front end shows of a run. Pure.

mod commands;
mod glyphs;
pub mod units;

pub use commands::Commands;
pub use glyphs::{Glyphs, Mark};
