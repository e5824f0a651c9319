//! What more than one page shows.

pub mod activity;
pub mod axis;
pub mod need;
pub mod sheet;
pub mod step;
pub mod transcript;
