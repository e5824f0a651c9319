//! Tests of the real binary. They are one executable, so they link once.

#![expect(clippy::unwrap_used, reason = "a panic is how a test fails")]

mod callers;
mod dashboard;
mod flow;
pub mod harness;
mod home;
mod launch;
mod layers;
mod limits;
mod node_runs;
mod planner;
mod pools;
mod programs;
mod real;
mod recovery;
mod reference;
mod requests;
mod results;
mod stored;
mod supervision;
mod undo;
mod usage;
mod watch;
