//! Flags and value parsers that several verbs share.

use std::convert::Infallible;
use std::error::Error as StdError;
use std::io;
use std::path::Path;
use std::str::FromStr;
use std::time::Duration;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::parser::ValueSource;
use clap::{Args, Command, CommandFactory};
use jiff::Timestamp;
use serde_json::Value;
use strum::VariantNames;

use super::time::{self, seconds};
use super::{Cli, Error};
use crate::config;
use crate::program::{self, Reasoning};
use crate::run::{Caps, OnQuota, OutOfRounds, Permissions, Planning, Settings, Staffing, Text};

/// Parses an enum by its names, and lists them in the help.
pub fn one_of<T>() -> impl TypedValueParser<Value = T>
where
    T: VariantNames + FromStr<Err: StdError + Send + Sync> + Clone + Send + Sync + 'static,
{
    PossibleValuesParser::new(T::VARIANTS).try_map(|name| name.parse::<T>())
}

fn dollars(text: &str) -> Result<f64, &'static str> {
    let amount = text.trim_start_matches('$').parse::<f64>().ok();
    amount.filter(|it| it.is_finite() && *it > 0.0).ok_or("expected an amount above zero")
}

/// What a change to a program is for.
pub fn summary(text: &str) -> Result<Text, Infallible> {
    Ok(Text::line(text, 500))
}

/// The text of a file that the user named, or of stdin for `-`.
pub fn read_text(path: &Path) -> Result<String, Error> {
    let from_stdin = || config::read_text_from(io::stdin().lock(), Path::new("stdin"));
    Ok(if path == "-" { from_stdin() } else { config::read_text(path) }?)
}

pub fn read_json(path: &Path) -> Result<Value, Error> {
    program::parse_json(&read_text(path)?).map_err(|invalid| Error {
        message: format!("{}: {invalid}", path.display()),
        ..invalid.into()
    })
}

#[derive(clap::Args)]
#[command(next_help_heading = "Limits")]
pub struct CapFlags {
    /// Start no agent once the run has cost this much at API rates
    #[arg(long, value_name = "USD", value_parser = dollars)]
    max_usd: Option<f64>,
    /// Start no agent once the run has used this many tokens
    #[arg(long, value_name = "N")]
    max_tokens: Option<u64>,
    /// Start at most this many agents [default: 30 with a planner]
    #[arg(long, value_name = "N", alias = "max-agents")]
    max_dispatches: Option<u32>,
    /// Start nothing from this time on: 07:00, 8h or a full time
    #[arg(long, value_name = "TIME", value_parser = time::future)]
    stop_at: Option<Timestamp>,
    /// Let the planner add at most this many steps [default: 100]
    #[arg(long, value_name = "N")]
    max_actions: Option<usize>,
    /// Let the planner add at most this many plans after its first [default: 2]
    #[arg(long, value_name = "N")]
    max_expansion_rounds: Option<usize>,
}

impl From<CapFlags> for Caps {
    fn from(flags: CapFlags) -> Self {
        Self {
            max_usd: flags.max_usd,
            max_tokens: flags.max_tokens,
            max_dispatches: flags.max_dispatches,
            stop_at: flags.stop_at,
            max_actions: flags.max_actions,
            max_expansion_rounds: flags.max_expansion_rounds,
        }
    }
}

// How workers are treated, in `run` and `workflow goal` alike.
#[derive(clap::Args)]
#[command(next_help_heading = "Workers")]
pub struct WorkerFlags {
    /// On a usage limit: move to another pool, also wait for a reset, or stop [default: move]
    #[arg(long, value_name = "POLICY", value_parser = one_of::<OnQuota>())]
    on_quota: Option<OnQuota>,
    /// Wait out limits, restart a stalled step once, and keep the machine awake
    #[arg(long)]
    unattended: bool,
    /// `bypass` lifts the limits that each lane puts on its worker
    #[arg(long, value_name = "MODE", value_parser = one_of::<Permissions>(), default_value_t)]
    permissions: Permissions,
    /// End a worker after this many seconds
    #[arg(long = "timeout", value_name = "SECONDS", value_parser = time::period)]
    worker_timeout: Option<Duration>,
    /// Report a worker as stalled after this many silent seconds
    #[arg(long, value_name = "SECONDS", value_parser = seconds, default_value = "600")]
    stall_after: Duration,
}

/// The default settings. With nobody there to be asked, a run also waits out usage limits.
pub fn attendance(unattended: bool) -> Settings {
    let on_quota = if unattended { OnQuota::Wait } else { OnQuota::default() };
    Settings { unattended, on_quota, ..Settings::default() }
}

impl From<WorkerFlags> for Settings {
    fn from(flags: WorkerFlags) -> Self {
        let defaults = attendance(flags.unattended);
        Self {
            on_quota: flags.on_quota.unwrap_or(defaults.on_quota),
            permissions: flags.permissions,
            timeout_sec: flags.worker_timeout.map(|timeout| timeout.as_secs_f64()),
            stall_after_sec: flags.stall_after.as_secs_f64(),
            ..defaults
        }
    }
}

// The settings of `workflow goal`, which `plan contract` and `plan validate` accept too.
#[derive(clap::Args)]
pub struct GoalFlags {
    /// A command that must pass on the finished work (repeatable)
    #[arg(long = "check", value_name = "COMMAND")]
    checks: Vec<String>,
    /// Steps that may run at once
    #[arg(long, value_name = "N", default_value_t = 4, value_parser = clap::value_parser!(u16).range(1..=256))]
    concurrency: u16,
    /// Automatic retries for each step
    #[arg(long, value_name = "0-3", default_value_t = 1, value_parser = clap::value_parser!(u32).range(..=3))]
    retry_attempts: u32,
    /// When a loop runs out of rounds: wait for you, or let its dependents go
    #[arg(long, value_name = "POLICY", value_parser = one_of::<OutOfRounds>(), default_value_t)]
    out_of_rounds: OutOfRounds,
    /// Work in a worktree of the run's own, with a commit for each step on this new branch
    #[arg(long, value_name = "NAME")]
    branch: Option<String>,
    /// Give each writing step a worktree, and merge only what passes
    #[arg(long)]
    isolation: bool,

    /// The pool that plans [default: auto]
    #[arg(long, value_name = "POOL", help_heading = "Planner")]
    orchestrator: Option<String>,
    /// The model that plans
    #[arg(long, value_name = "MODEL", help_heading = "Planner")]
    orchestrator_model: Option<String>,
    /// The planner's reasoning level
    #[arg(long, value_name = "LEVEL", value_parser = one_of::<Reasoning>(), help_heading = "Planner")]
    planner_reasoning: Option<Reasoning>,
    /// Survey the project, read-only, before the first plan
    #[arg(long, help_heading = "Planner")]
    scout: bool,
    /// Wait at a gate before each plan
    #[arg(long, help_heading = "Planner")]
    approve_plan: bool,

    /// The pool for every step [default: auto]
    #[arg(long, value_name = "POOL", help_heading = "Workers")]
    worker_pool: Option<String>,
    /// The model for steps that name none [default: auto]
    #[arg(long, value_name = "MODEL", help_heading = "Workers")]
    worker_model: Option<String>,
    /// The reasoning level for steps that name none
    #[arg(long, value_name = "LEVEL", value_parser = one_of::<Reasoning>(), help_heading = "Workers")]
    worker_reasoning: Option<Reasoning>,
    #[command(flatten)]
    workers: WorkerFlags,
    #[command(flatten)]
    caps: CapFlags,
}

impl GoalFlags {
    /// Those that this command was given, for a printed command that has to keep them.
    pub fn as_typed() -> Vec<String> {
        let mut matches = &Cli::command().get_matches();
        while let Some((_, inner)) = matches.subcommand() {
            matches = inner;
        }
        let mut words = Vec::new();
        for flag in Self::augment_args(Command::default()).get_arguments() {
            let (id, name) = (flag.get_id().as_str(), flag.get_long().unwrap_or_default());
            let is_typed = matches.value_source(id) == Some(ValueSource::CommandLine);
            for value in matches.get_raw(id).filter(|_| is_typed).into_iter().flatten() {
                words.push(format!("--{name}"));
                words.extend(flag.get_action().takes_values().then(|| value.display().to_string()));
            }
        }
        words
    }
}

impl From<GoalFlags> for Settings {
    fn from(flags: GoalFlags) -> Self {
        let own = |name: Option<String>| name.filter(|name| name != "auto");
        let staffing =
            |pool, model, reasoning| Staffing { pool: own(pool), model: own(model), reasoning };
        let planner =
            staffing(flags.orchestrator, flags.orchestrator_model, flags.planner_reasoning);
        let planning = Planning { planner, scout: flags.scout, approve_plan: flags.approve_plan };
        Self {
            checks: flags.checks,
            concurrency: flags.concurrency.into(),
            retry_attempts: flags.retry_attempts,
            out_of_rounds: flags.out_of_rounds,
            branch: flags.branch,
            isolation: flags.isolation,
            planning: Some(planning).filter(|planning| *planning != Planning::default()),
            worker: staffing(flags.worker_pool, flags.worker_model, flags.worker_reasoning),
            caps: flags.caps.into(),
            ..flags.workers.into()
        }
    }
}
