//! `strategy`: the user's say in routing, kept in config.toml.

use clap::{Subcommand, ValueEnum};
use jiff::{Span, Timestamp, ZonedDateTime};
use serde::Serialize;
use serde_json::json;
use toml_edit::Value;

use crate::cli::flags::{future_time, one_of};
use crate::cli::{Context, Error, Exit, Outcome};
use crate::config::{edit, parse_moment, settings_file};
use crate::program::{Effort, Reasoning};
use crate::route::{Demand, Pool, Window};
use crate::run::AppliedReasoning;
use crate::store::Home;

#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(subcommand)]
    verb: Verb,
}

#[derive(Debug, Subcommand)]
enum Verb {
    /// Show the model and reasoning level that each effort selects on each pool
    #[command(after_help = "Example:\n  bullswarm strategy rungs")]
    Rungs,
    /// Set what one effort selects on one pool
    #[command(group = clap::ArgGroup::new("what").required(true).multiple(true))]
    #[command(
        after_help = "Example:\n  bullswarm strategy set-rung claude-code high --model opus --reasoning xhigh"
    )]
    SetRung {
        pool: String,
        #[arg(value_parser = one_of::<Effort>())]
        effort: Effort,
        /// A model id, or `default` to leave it to the CLI
        #[arg(long, group = "what", value_parser = clap::builder::NonEmptyStringValueParser::new())]
        model: Option<String>,
        /// A level, or `default` to leave it to the CLI
        #[arg(long, group = "what", value_parser = one_of::<Reasoning>())]
        reasoning: Option<Reasoning>,
    },
    /// Turn a pool on or off
    #[command(after_help = "Example:\n  bullswarm strategy set-provider gemini off")]
    SetProvider { pool: String, state: Switch },
    /// Say what a pool costs, and declare a meter for one whose CLI reports none
    #[command(
        after_help = "Example:\n  bullswarm strategy set-subscription codex --plan plus --monthly-usd 20"
    )]
    SetSubscription {
        pool: String,
        #[command(flatten)]
        subscription: Subscription,
    },
    /// Keep a share of a pool's week for yourself; 0 removes the reserve
    #[command(after_help = "Example:\n  bullswarm strategy set-reserve claude-code 30")]
    SetReserve {
        pool: String,
        #[arg(value_parser = percent)]
        percent: f64,
    },
    /// Keep every run off a pool
    #[command(after_help = "Example:\n  bullswarm strategy hold codex --until 2h")]
    Hold {
        pool: String,
        /// A time such as 07:00 or 2027-01-09T07:00, or a wait such as 90m, 2h or 3d
        #[arg(long, value_name = "WHEN", value_parser = moment)]
        until: Option<Timestamp>,
    },
    /// Lift a hold, and forget a usage limit or a failed sign-in
    #[command(after_help = "Example:\n  bullswarm strategy unhold codex")]
    Unhold { pool: String },
}

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
enum Switch {
    On,
    Off,
}

#[derive(Debug, clap::Args)]
#[group(required = true, multiple = true)]
struct Subscription {
    /// The plan's name
    #[arg(long)]
    plan: Option<String>,
    /// Its price for a month
    #[arg(long, value_name = "USD")]
    monthly_usd: Option<f64>,
    /// What one window is worth at API rates
    #[arg(long, value_name = "USD")]
    included_usd: Option<f64>,
    /// The window to pace by
    #[arg(long, value_name = "WINDOW", value_parser = one_of::<Window>())]
    quota_window: Option<Window>,
    /// The window's next reset
    #[arg(long, value_name = "WHEN", value_parser = moment)]
    resets_at: Option<Timestamp>,
    /// How much of this window was used outside Bullswarm
    #[arg(long, value_name = "PERCENT", value_parser = percent)]
    used_pct: Option<f64>,
}

fn percent(text: &str) -> Result<f64, &'static str> {
    let number = text.trim_end_matches('%').parse().ok();
    number.filter(|pct| (0.0..=100.0).contains(pct)).ok_or("give a percentage from 0 to 100")
}

fn moment(text: &str) -> Result<Timestamp, String> {
    // As a span, 07:00 would be seven hours.
    let span = if text.contains(':') { "" } else { text };
    let ahead = span.parse::<Span>().and_then(|span| ZonedDateTime::now().checked_add(span));
    let at = ahead
        .map(|at| at.timestamp())
        .or_else(|_| future_time(text, &ZonedDateTime::now()))
        .or_else(|_| parse_moment(text))?;
    Timestamp::from_second(at.as_second()).map_err(|error| error.to_string())
}

type Keys = Vec<(&'static str, Option<Value>)>;

fn text(value: impl ToString) -> Value {
    value.to_string().into()
}

impl Subscription {
    fn keys(self) -> Keys {
        let mut keys = vec![
            ("plan", self.plan.map(text)),
            ("monthly_usd", self.monthly_usd.map(Value::from)),
            ("included_usd", self.included_usd.map(Value::from)),
            ("window", self.quota_window.map(text)),
            ("resets_at", self.resets_at.map(text)),
            ("used_pct", self.used_pct.map(Value::from)),
        ];
        keys.retain(|(_, value)| value.is_some());
        keys
    }
}

impl Args {
    pub fn run(self, cx: &Context) -> Outcome {
        let quota = super::open(cx)?;
        let config = quota.config();
        let wakes = matches!(self.verb, Verb::Unhold { .. });
        let (pool, rung, keys): (String, Option<Effort>, Keys) = match self.verb {
            Verb::Rungs => return show_rungs(cx, config.accounts.iter().map(|one| &one.pool)),
            Verb::SetRung { pool, effort, model, reasoning } => {
                if model.is_some() && !super::account(config, &pool)?.pool.takes_model {
                    return Err(Error::usage(format!(
                        "{pool}'s connector has no flag for a model"
                    )));
                }
                let model = model.map(|id| ("model", (id != "default").then(|| text(id))));
                let level = reasoning.map(|level| ("reasoning", Some(text(level))));
                (pool, Some(effort), model.into_iter().chain(level).collect())
            }
            Verb::SetProvider { pool, state } => {
                (pool, None, vec![("enabled", Some((state == Switch::On).into()))])
            }
            Verb::SetSubscription { pool, subscription } => (pool, None, subscription.keys()),
            Verb::SetReserve { pool, percent } => {
                (pool, None, vec![("reserve_pct", (percent > 0.0).then(|| percent.into()))])
            }
            Verb::Hold { pool, until } => {
                let hold = until.is_none().then(|| true.into());
                (pool, None, vec![("hold", hold), ("hold_until", until.map(text))])
            }
            Verb::Unhold { pool } => (pool, None, vec![("hold", None), ("hold_until", None)]),
        };
        // A CLI that isn't installed yet can be set up, or turned off, in advance.
        if config.connector(&pool).is_none() {
            super::account(config, &pool)?;
        }

        let rung = rung.map(|effort| effort.to_string());
        let mut table = vec!["pools", &pool];
        table.extend(rung.iter().flat_map(|effort| ["rungs", effort]));
        let set =
            |(key, value): &(&str, Option<Value>)| Some(format!("{key} = {}", value.as_ref()?));
        let mut changes: Vec<String> = keys.iter().filter_map(set).collect();
        if changes.is_empty() {
            changes.extend(keys.first().map(|(key, _)| format!("no {key}")));
        }
        Home::create_dir(cx.home.path())?;
        edit::set(cx.home.path(), &table, keys)?;
        if wakes {
            quota.wake(&pool)?;
        }
        let file = settings_file(cx.home.path());
        let document = json!({ "ok": true, "pool": pool, "file": file, "changes": changes });
        cx.out
            .either(&document, || format!("✓ {}: {}", table[1..].join(" "), changes.join(", ")))?;
        Ok(Exit::Success)
    }
}

#[derive(Serialize)]
pub struct RungRow {
    pool: String,
    effort: Effort,
    model: Option<String>,
    reasoning: AppliedReasoning,
}

pub fn rungs_of(pool: &Pool) -> [RungRow; 3] {
    [Effort::High, Effort::Medium, Effort::Low].map(|effort| {
        let demand = Demand { effort, ..Demand::default() };
        let model = demand.model_on(pool).map(String::from);
        RungRow { pool: pool.name.clone(), effort, model, reasoning: demand.reasoning_on(pool) }
    })
}

fn show_rungs<'a>(cx: &Context, pools: impl Iterator<Item = &'a Pool>) -> Outcome {
    let rungs: Vec<RungRow> = pools.flat_map(rungs_of).collect();
    let row = |rung: &RungRow| {
        let own = || "the CLI's own".to_owned();
        let level = match (rung.reasoning.applied, rung.reasoning.requested) {
            (Some(level), Some(asked)) if level != asked => format!("{level} (nearest to {asked})"),
            (level, _) => level.map_or_else(own, |level| level.to_string()),
        };
        [rung.pool.clone(), rung.effort.to_string(), rung.model.clone().unwrap_or_else(own), level]
    };
    let header = ["POOL", "EFFORT", "MODEL", "REASONING"].map(String::from);
    let table = || super::columns([header].into_iter().chain(rungs.iter().map(row)));
    cx.out.either(&json!({ "rungs": rungs }), table)?;
    Ok(Exit::Success)
}
