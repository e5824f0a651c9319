//! The verbs under `bullswarm workflow`.

mod goal;
mod inspect;
mod list;
mod plan;
mod request;
mod result;
mod revise;
mod rewind;
pub mod runs;
mod show;
mod wait;
mod watch;

pub use goal::report;
pub use inspect::action;
pub use request::{ask, ask_and_reply};
pub use result::summary;

use super::{Context, Outcome, agents};

// Deferred, so that a command pays only for building its own arguments.
#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum Verb {
    /// Start a run: from a goal alone, or from a program that you wrote
    Goal(Box<goal::Args>),
    /// Open the dashboard
    Tui(super::tui::Args),
    /// Print a run's notable events as they happen, then its outcome
    Watch(watch::Args),
    /// List runs, or look at one
    Runs(runs::Args),
    /// Write and check programs
    #[command(subcommand)]
    Plan(plan::Verb),
    #[command(flatten)]
    Inspect(inspect::Verb),
    /// Wait until some steps, gates or loops have settled, or the whole run has
    Wait(wait::Args),
    #[command(flatten)]
    Request(request::Verb),
    /// Lift a pause, revive a dead kernel, or retry the steps that failed through no fault of the work
    Resume(goal::Resume),
    /// Return a stopped run's workspace to how it was before a step
    Rewind(rewind::Args),
    /// Print the pools, lanes, models, meters and limits, as JSON
    #[command(after_help = "Example:\n  bullswarm workflow capabilities")]
    Capabilities,
}

impl Verb {
    pub fn run(self, cx: &mut Context) -> Outcome {
        match self {
            Self::Goal(args) => args.run(cx),
            Self::Tui(args) => args.run(cx),
            Self::Watch(args) => args.run(cx),
            Self::Runs(args) => args.run(cx),
            Self::Plan(verb) => verb.run(cx),
            Self::Inspect(verb) => verb.run(cx),
            Self::Wait(args) => args.run(cx),
            Self::Request(verb) => verb.run(cx),
            Self::Resume(args) => args.run(cx),
            Self::Rewind(args) => args.run(cx),
            Self::Capabilities => agents::capabilities::run(cx),
        }
    }
}
