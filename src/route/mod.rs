//! Who runs a step: pools, their meters, and the pick. Pure.

mod demand;
mod meter;
mod outlook;
mod pick;
mod pool;
#[cfg(test)]
mod simulation;
#[cfg(test)]
mod tests;

pub use demand::Demand;
pub use meter::{Meter, Window};
pub use outlook::Outlook;
pub use pick::{NoPool, pick};
pub use pool::{Block, Flight, Hold, Pool, Rest, Rung, glob_matches, provider_of};

use jiff::Timestamp;

/// Negative when `to` is earlier.
pub fn minutes_between(from: Timestamp, to: Timestamp) -> f64 {
    to.duration_since(from).as_secs_f64() / 60.0
}

/// To one decimal, as figures are compared and shown.
pub fn tenths(value: f64) -> f64 {
    // Adding zero turns -0.0 into 0.0.
    (value * 10.0).round() / 10.0 + 0.0
}
