//! What happens next, which is pure, and the loop that carries it out.

pub mod decide;
mod drive;
pub mod request;
#[cfg(test)]
mod simulation;
mod task;

pub use drive::{KernelError, Outside, Signals, drive, serve_inbox, wind_down};
