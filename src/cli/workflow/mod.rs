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

// Deferred, so that a command pays only for building its own arguments.
#[derive(Debug, clap::Subcommand)]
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
    /// Print every change of status in a run, and why it happened
    History(history::Args),
    /// Inspect one step
    #[command(subcommand)]
    Action(action::Verb),
    /// Wait until some steps, gates or loops have settled, or the whole run has
    Wait(wait::Args),
    /// Print a run's journal, as JSON
    Events(events::Args),
    /// Pass a gate, or decide about a loop that is out of rounds
    Continue(request::Continue),
    /// Append steps, gates or loops to a run, and reopen it if it has finished
    Add(request::Add),
    /// Leave guidance for the planner's next turn. No worker is interrupted
    Steer(request::Steer),
    /// Rerun, accept, restart or revalidate one step
    #[command(subcommand)]
    Step(step::Verb),
    /// Start nothing more, and stop once the running steps have ended
    Pause(request::Pause),
    /// Lift a pause, revive a dead kernel, or retry the steps that failed through no fault of the work
    Resume(goal::Resume),
    /// Stop a run and its workers
    Cancel(request::Cancel),
    /// Run the failed and unstarted steps again, and nothing that succeeded
    Redrive(request::Redrive),
    /// Return a stopped run's workspace to how it was before a step
    Rewind(rewind::Args),
    /// Print the pools, lanes, models, meters and limits, as JSON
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
