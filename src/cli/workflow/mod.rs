//! The verbs under `bullswarm workflow`.

mod action;
mod events;
mod goal;
mod history;
mod list;
mod plan;
mod request;
mod result;
mod revise;
mod rewind;
pub mod runs;
mod show;
mod step;
mod wait;
mod watch;

pub use goal::report;
pub use request::{PATIENCE, cancel};

use super::{Context, Outcome};

#[derive(Debug, clap::Subcommand)]
pub enum Verb {
    Goal(Box<goal::Args>),
    Tui(super::tui::Args),
    Watch(watch::Args),
    Runs(runs::Args),
    /// Write and check programs
    #[command(subcommand)]
    Plan(plan::Verb),
    History(history::Args),
    /// Inspect one step
    #[command(subcommand)]
    Action(action::Verb),
    Wait(wait::Args),
    Events(events::Args),
    Continue(request::Continue),
    Add(request::Add),
    Steer(request::Steer),
    /// Rerun, accept, restart or revalidate one step
    #[command(subcommand)]
    Step(step::Verb),
    Pause(request::Pause),
    Resume(goal::Resume),
    Cancel(request::Cancel),
    Redrive(request::Redrive),
    Rewind(rewind::Args),
    Capabilities(super::agents::capabilities::Args),
}

impl Verb {
    pub fn run(self, cx: &Context) -> Outcome {
        match self {
            Self::Goal(args) => args.run(cx),
            Self::Tui(args) => args.run(cx),
            Self::Watch(args) => args.run(cx),
            Self::Runs(args) => args.run(cx),
            Self::Plan(verb) => verb.run(cx),
            Self::History(args) => args.run(cx),
            Self::Action(verb) => verb.run(cx),
            Self::Wait(args) => args.run(cx),
            Self::Events(args) => args.run(cx),
            Self::Continue(args) => args.run(cx),
            Self::Add(args) => args.run(cx),
            Self::Steer(args) => args.run(cx),
            Self::Step(verb) => verb.run(cx),
            Self::Pause(args) => args.run(cx),
            Self::Resume(args) => args.run(cx),
            Self::Cancel(args) => args.run(cx),
            Self::Capabilities(args) => args.run(cx),
            Self::Rewind(args) => args.run(cx),
            Self::Redrive(args) => args.run(cx),
        }
    }
}
