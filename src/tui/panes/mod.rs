//! What more than one page shows.

pub mod activity;
pub mod step;
pub mod transcript;
