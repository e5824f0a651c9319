//! The serializable view-model: what every front end shows of a run. Pure.

mod glyphs;
pub mod units;

pub use glyphs::{Glyphs, Mark};
