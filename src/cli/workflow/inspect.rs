//! A run's record: its history, its journal, or one step in full.

use serde::Serialize;
use serde_json::{Value, json};

use crate::catalog::Loaded;
use crate::cli::{Context, Error, Exit, Outcome};
use crate::kernel::request::find;
use crate::run::{Record, Text};
use crate::view::report::{self, History, Scope};
use crate::view::{Observed, receipt};

const HISTORY_USAGE: &str = "bullswarm workflow history <run> [step or phase] [--agents]";

#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum Verb {
    /// Print every change of status in a run, and why it happened
    #[command(override_usage = HISTORY_USAGE, after_help = "Times are in UTC.

Examples:
  bullswarm workflow history k6zkba
  bullswarm workflow history k6zkba fix-parser --agents")]
    History {
        /// The run's id or short id
        run: Option<String>,
        /// Only this step, gate, loop or phase
        part: Option<String>,
        /// List the attempts instead of the steps
        #[arg(long)]
        agents: bool,
    },
    /// Inspect one step
    #[command(subcommand)]
    Action(Action),
    /// Print a run's journal, as JSON
    #[command(after_help = "Example:\n  bullswarm workflow events k6zkba --after 20")]
    Events {
        run: String,
        /// Only the events after this sequence number
        #[arg(long, value_name = "N", default_value_t = 0)]
        after: u64,
    },
}

#[derive(clap::Subcommand)]
pub enum Action {
    /// Print a step's definition, attempts and events as JSON
    #[command(after_help = "Example:\n  bullswarm workflow action show k6zkba fix-parser")]
    Show { run: String, step: String },
}

impl Verb {
    pub fn run(self, cx: &Context) -> Outcome {
        match self {
            Self::History { run: None, .. } => {
                Err(Error::failed("usage", format!("Usage: {HISTORY_USAGE}")))
            }
            Self::History { run: Some(run), part, agents } => history(cx, &run, part, agents)
                .map_err(|error| match error.exit {
                    Exit::Failed => {
                        Error { message: format!("history: {}", error.message), ..error }
                    }
                    _ => error,
                }),
            Self::Action(Action::Show { run, step }) => {
                cx.out.document(&action(&cx.load_sound(&run, Loaded::open)?, &step)?)
            }
            Self::Events { run, after } => events(cx, &cx.load(&run)?.seen, after),
        }
    }
}

fn history(cx: &Context, run: &str, part: Option<String>, agents: bool) -> Outcome {
    let seen = cx.load_sound(run, Loaded::brief)?;
    let scope = match &part {
        None => Scope::whole(&seen),
        Some(part) => Scope::named(&seen, part).map_err(|nearest| {
            let hint = nearest.map(|name| format!("; did you mean {name}?")).unwrap_or_default();
            let why = format!("step or phase not found: {}{hint}", Text::line(part, 80));
            Error::failed("unknown-step", why)
        })?,
    };
    let history = match agents {
        true => History::of_attempts(seen.run(), scope),
        false => History::of_steps(seen.run(), scope),
    };
    cx.out.reply(&history, || history.table())
}

pub fn action(seen: &Observed, step: &str) -> Result<Value, Error> {
    let node = find(seen.run(), step).map_err(|why| Error::failed("unknown-step", why))?;
    Ok(report::action(seen, node))
}

fn events(cx: &Context, seen: &Observed, after: u64) -> Outcome {
    /// The records are written as they are, since a journal can be large.
    #[derive(Serialize)]
    struct Document<'a> {
        #[serde(flatten)]
        head: Value,
        events: &'a [Record],
    }
    Error::if_damaged(seen)?;
    let records = seen.story.records();
    let events = &records[records.partition_point(|record| record.sequence <= after)..];
    let keys = json!({ "after": after, "count": events.len() });
    cx.out.document(&Document { head: receipt::document("events", seen.run(), keys), events })
}
