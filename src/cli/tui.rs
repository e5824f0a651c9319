//! `bullswarm tui`: the dashboard, on a terminal, as one plain frame, or as JSON.

use std::io::{self, IsTerminal, Write};
use std::time::Duration;

use super::{Context, Error, Exit, Outcome, commands, workflow};
use crate::catalog::{self, Loaded, Scope};
use crate::run::Request;
use crate::store::{self, RunDir};
use crate::tui::{Dashboard, Options};
use crate::view::{Observed, RunDocument, RunList};

const CANCEL_PATIENCE: Duration = Duration::from_secs(30);

#[derive(Default, clap::Args)]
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
        let Self { at, all, theme, read_only, width, height, .. } = self;
        if let Some(run) = &self.cancel {
            return cancel(cx, &cx.find(run)?, self.yes);
        }
        let dir = self.run.or(self.show).map(|run| cx.find(&run)).transpose()?;
        let is_json = cx.out.is_json() || all;
        if let Some(dir) = dir.clone().filter(|_| is_json || at.is_some()) {
            let seen = if at.is_some() { Loaded::open(dir) } else { Loaded::brief(dir) }.seen;
            known_event("--at", at, &seen)?;
            if is_json {
                let seen = at.map(|at| seen.at(at)).unwrap_or(seen);
                return cx.out.document(&RunDocument::new(&seen, commands()));
            }
        } else if is_json {
            return cx.out.document(&list(cx, all, usize::MAX));
        }
        let options = Options { run: dir.map(|dir| dir.id), at, theme, read_only };
        let dashboard = Dashboard::new(&cx.home, commands().clone(), options)
            .map_err(|error| Error::new(Exit::Usage, "config-invalid", error))?;
        if self.overview || width.or(height).is_some() || !is_interactive() {
            return cx.out.words(dashboard.frame(width.unwrap_or(100), height.unwrap_or(30)));
        }
        dashboard.open()?;
        Ok(Exit::Success)
    }
}

pub fn list(cx: &Context, all: bool, limit: usize) -> RunList {
    let scope = if all { Scope::All } else { Scope::Current };
    RunList::new(catalog::newest(&cx.home, scope, limit, |_| true), all, commands(), store::now())
}

/// Refuses an event that the run hasn't reached. A damaged run has a better complaint to make.
pub fn known_event(flag: &str, sequence: Option<u64>, seen: &Observed) -> Result<(), Error> {
    let last = seen.run().sequence();
    match sequence.filter(|&sequence| sequence > last && seen.damage.is_none()) {
        Some(late) => Err(Error::usage(format!("{flag} {late}: the run has only {last} events"))),
        None => Ok(()),
    }
}

pub fn is_interactive() -> bool {
    io::stdin().is_terminal() && io::stdout().is_terminal()
}

/// Opens the dashboard on a run, and returns when the user leaves it.
pub fn open(cx: &Context, dir: &RunDir) -> Outcome {
    Args { run: Some(dir.id.to_string()), ..Args::default() }.run(cx)
}

fn cancel(cx: &Context, dir: &RunDir, is_confirmed: bool) -> Outcome {
    let may_ask = !is_confirmed && !cx.out.is_json() && io::stdin().is_terminal();
    let row = may_ask.then(|| Loaded::open(dir.clone()).row());
    if let Some(row) = row.filter(|row| !row.status.is_finished()) {
        let (id, mut answer) = (&row.short_id, String::new());
        write!(io::stderr(), "Cancel run {id} ({})? Its agents stop now. [y/N] ", row.title())?;
        io::stdin().read_line(&mut answer)?;
        if !matches!(&*answer.trim().to_lowercase(), "y" | "yes") {
            return cx.out.words(format!("run {id} was not cancelled")).and(Ok(Exit::Failed));
        }
    }
    workflow::ask_and_reply(cx, dir, &Request::Cancel, CANCEL_PATIENCE)
}
