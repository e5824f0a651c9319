//! Each operator request, once, for every front end.

mod executable;

pub use executable::commands;
