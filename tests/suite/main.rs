//! Tests of the real binary. They are one executable, so they link once.

#![expect(clippy::unwrap_used, reason = "a panic is how a test fails")]

mod callers;
mod flow;
pub mod harness;
mod launch;
mod layers;
mod limits;
mod planner;
mod recovery;
mod reference;
mod requests;
mod undo;
mod usage;
