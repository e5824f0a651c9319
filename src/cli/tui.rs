//! `bullswarm tui`: the dashboard, on a terminal, as one plain frame, or as JSON.

use std::io::{self, IsTerminal, Write};
use std::time::Duration;

use super::workflow::cancel;
use super::{Context, Error, Exit, Outcome};
use crate::catalog::{self, Loaded, Scope};
use crate::store::{self, RunDir};
use crate::tui::{Dashboard, Options};
use crate::view::{Observed, RunDocument, RunList};

const CANCEL_PATIENCE: Duration = Duration::from_secs(30);
const FRAME_SIZE: (u16, u16) = (100, 30);

#[derive(Debug, Default, clap::Args)]
#[command(after_help = "Examples:
  bullswarm tui
  bullswarm tui k6zkba --read-only
  bullswarm tui --json --all
  bullswarm tui --json k6zkba --at 42
  bullswarm tui --overview --width 55 k6zkba")]
#[command(group = clap::ArgGroup::new("one").args(["run", "show"]))]
pub struct Args {
    /// Open on this run
    run: Option<String>,
    #[arg(long, value_name = "RUN", hide = true)]
    show: Option<String>,
    /// List finished runs too. Implies --json
    #[arg(long, conflicts_with = "overview")]
    all: bool,
    /// Show the run as it was just after this event
    #[arg(long, value_name = "SEQ", requires = "one", value_parser = clap::value_parser!(u64).range(1..))]
    at: Option<u64>,
    /// Cancel this run
    #[arg(long, value_name = "RUN", conflicts_with_all = ["one", "all", "overview", "read_only"])]
    cancel: Option<String>,
    /// Don't ask before cancelling
    #[arg(long, short, requires = "cancel")]
    yes: bool,
    /// Turn off every key that changes something
    #[arg(long)]
    read_only: bool,
    /// default, dark, light, high-contrast, colorblind, or one of your own
    #[arg(long, value_name = "NAME")]
    theme: Option<String>,
    /// Print one plain frame and exit
    #[arg(long)]
    overview: bool,
    /// The frame's columns [default: 100]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(40..=1000))]
    width: Option<u16>,
    /// The frame's rows [default: 30]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(12..=1000))]
    height: Option<u16>,
}

impl Args {
    pub fn run(self, cx: &Context) -> Outcome {
        if let Some(name) = &self.cancel {
            return confirm_cancel(cx, &catalog::find(&cx.home, name)?, self.yes);
        }
        let dir = self.run.or(self.show).map(|name| catalog::find(&cx.home, &name)).transpose()?;
        if let Some((dir, at)) = dir.as_ref().zip(self.at) {
            known_event("--at", at, &Loaded::open(dir.clone()).seen)?;
        }
        if cx.out.json || self.all {
            return print_json(cx, dir, self.at, self.all);
        }
        let options = Options {
            run: dir.map(|dir| dir.id),
            at: self.at,
            theme: self.theme,
            read_only: self.read_only,
        };
        let dashboard = Dashboard::new(&cx.home, cx.commands(), options)
            .map_err(|error| Error::new(Exit::Usage, "config-invalid", error))?;
        if self.overview || self.width.or(self.height).is_some() || !is_interactive() {
            cx.out.text(
                dashboard
                    .frame(self.width.unwrap_or(FRAME_SIZE.0), self.height.unwrap_or(FRAME_SIZE.1)),
            )?;
        } else {
            dashboard.open()?;
        }
        Ok(Exit::Success)
    }
}

/// Refuses an event that the run hasn't reached. A damaged run has a better complaint to make.
pub fn known_event(flag: &str, sequence: u64, seen: &Observed) -> Result<(), Error> {
    let last = seen.run().sequence();
    if sequence > last && seen.damage.is_none() {
        return Err(Error::usage(format!("{flag} {sequence}: the run has only {last} events")));
    }
    Ok(())
}

pub fn is_interactive() -> bool {
    io::stdin().is_terminal() && io::stdout().is_terminal()
}

/// Opens the dashboard on a run, and returns when the user leaves it.
pub fn open(cx: &Context, dir: &RunDir) -> Outcome {
    Args { run: Some(dir.id.to_string()), ..Args::default() }.run(cx)
}

fn print_json(cx: &Context, dir: Option<RunDir>, at: Option<u64>, all: bool) -> Outcome {
    let commands = cx.commands();
    let Some(dir) = dir else {
        let rows = catalog::rows(&cx.home, if all { Scope::All } else { Scope::Current });
        cx.out.document(&RunList::new(rows, all, &commands, store::now()))?;
        return Ok(Exit::Success);
    };
    let seen = Loaded::open(dir).seen;
    let replayed = at.map(|at| seen.at(at));
    cx.out.document(&RunDocument::new(replayed.as_ref().unwrap_or(&seen), &commands))?;
    Ok(Exit::Success)
}

fn confirm_cancel(cx: &Context, dir: &RunDir, is_confirmed: bool) -> Outcome {
    let row = Loaded::open(dir.clone()).row();
    if !(is_confirmed || cx.out.json || row.status.is_finished()) && io::stdin().is_terminal() {
        write!(
            io::stderr(),
            "Cancel run {} ({})? Its agents stop now. [y/N] ",
            row.short_id,
            row.title()
        )?;
        let mut answer = String::new();
        io::stdin().read_line(&mut answer)?;
        if !matches!(&*answer.trim().to_lowercase(), "y" | "yes") {
            cx.out.text(format_args!("run {} was not cancelled", row.short_id))?;
            return Ok(Exit::Failed);
        }
    }
    cancel(cx, dir, CANCEL_PATIENCE)
}
