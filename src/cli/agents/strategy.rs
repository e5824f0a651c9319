//! `strategy`: the user's say in routing, kept in config.toml.

use jiff::Timestamp;
use serde::Serialize;
use serde_json::json;
use toml_edit::Value;

use crate::cli::flags::one_of;
use crate::cli::output::columns;
use crate::cli::{Context, Error, Outcome, time};
use crate::config::{edit, settings_file};
use crate::control;
use crate::program::{Effort, Reasoning};
use crate::route::{Demand, Pool, Window};
use crate::run::AppliedReasoning;
use crate::store::Home;

#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum Verb {
    /// Show the model and reasoning level that each effort selects on each pool
    #[command(after_help = "Example:\n  bullswarm strategy rungs")]
    Rungs,
    /// Set what one effort selects on one pool
    #[command(group = clap::ArgGroup::new("what").required(true).multiple(true))]
    #[command(after_help = "Example:
  bullswarm strategy set-rung claude-code high --model opus --reasoning xhigh")]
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
    SetProvider {
        pool: String,
        #[arg(value_parser = ["on", "off"])]
        state: String,
    },
    /// Say what a pool costs, and declare a meter for one whose CLI reports none
    #[command(after_help = "Example:
  bullswarm strategy set-subscription codex --plan plus --monthly-usd 20")]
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
        #[arg(long, value_name = "WHEN", value_parser = time::future)]
        until: Option<Timestamp>,
    },
    /// Lift a hold, and forget a usage limit or a failed sign-in
    #[command(after_help = "Example:\n  bullswarm strategy unhold codex")]
    Unhold { pool: String },
}

#[derive(clap::Args)]
#[group(required = true, multiple = true)]
pub struct Subscription {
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
    #[arg(long, value_name = "WHEN", value_parser = time::ahead)]
    resets_at: Option<Timestamp>,
    /// How much of this window was used outside Bullswarm
    #[arg(long, value_name = "PERCENT", value_parser = percent)]
    used_pct: Option<f64>,
}

fn percent(text: &str) -> Result<f64, &'static str> {
    let number = text.trim_end_matches('%').parse().ok();
    number.filter(|pct| (0.0..=100.0).contains(pct)).ok_or("give a percentage from 0 to 100")
}

/// A key without a value is removed.
type Keys = Vec<(&'static str, Option<Value>)>;

fn text(value: impl ToString) -> Value {
    value.to_string().into()
}

fn whole_seconds(time: Timestamp) -> Value {
    format!("{time:.0}").into()
}

impl Subscription {
    fn keys(self) -> Keys {
        let keys = [
            ("plan", self.plan.map(text)),
            ("monthly_usd", self.monthly_usd.map(Value::from)),
            ("included_usd", self.included_usd.map(Value::from)),
            ("window", self.quota_window.map(text)),
            ("resets_at", self.resets_at.map(whole_seconds)),
            ("used_pct", self.used_pct.map(Value::from)),
        ];
        keys.into_iter().filter(|(_, value)| value.is_some()).collect()
    }
}

impl Verb {
    pub fn run(self, cx: &Context) -> Outcome {
        let quota = super::open(cx)?;
        let config = quota.config();
        let set = |table: &[&str], keys| {
            // A CLI that isn't installed yet can be set up, or turned off, in advance.
            if config.connector(table[0]).is_none() {
                control::account(config, table[0])?;
            }
            write(cx, table, keys)
        };
        match self {
            Self::Rungs => show_rungs(cx, config.accounts.iter().map(|account| &account.pool)),
            Self::SetRung { pool, effort, model, reasoning } => {
                if model.is_some() && !control::account(config, &pool)?.pool.takes_model {
                    let why = format!("{pool}'s connector has no flag for a model");
                    return Err(Error::usage(why));
                }
                let model = model.map(|id| ("model", (id != "default").then(|| text(id))));
                let level = reasoning.map(|level| ("reasoning", Some(text(level))));
                let keys = model.into_iter().chain(level).collect();
                set(&[&pool, "rungs", &effort.to_string()], keys)
            }
            Self::SetProvider { pool, state } => {
                set(&[&pool], vec![("enabled", Some((state == "on").into()))])
            }
            Self::SetSubscription { pool, subscription } => set(&[&pool], subscription.keys()),
            Self::SetReserve { pool, percent } => {
                set(&[&pool], vec![("reserve_pct", (percent > 0.0).then(|| percent.into()))])
            }
            Self::Hold { pool, until } => {
                let hold = until.is_none().then(|| true.into());
                set(&[&pool], vec![("hold", hold), ("hold_until", until.map(whole_seconds))])
            }
            Self::Unhold { pool } => {
                config.account(&pool).map(|_| quota.wake(&pool)).transpose()?;
                set(&[&pool], vec![("hold", None), ("hold_until", None)])
            }
        }
    }
}

/// `table` is a pool, or a path below one.
fn write(cx: &Context, table: &[&str], keys: Keys) -> Outcome {
    let set = keys.iter().filter_map(|(key, value)| Some(format!("{key} = {}", value.as_ref()?)));
    let mut changes: Vec<String> = set.collect();
    if changes.is_empty() {
        changes.extend(keys.first().map(|(key, _)| format!("no {key}")));
    }
    Home::create_dir(cx.home.path())?;
    edit::set(cx.home.path(), &[&["pools"], table].concat(), keys)?;
    let file = settings_file(cx.home.path());
    let document = json!({ "ok": true, "pool": table[0], "file": file, "changes": changes });
    cx.out.reply(&document, || format!("✓ {}: {}", table.join(" "), changes.join(", ")))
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
    let table = || columns([header].into_iter().chain(rungs.iter().map(row)));
    cx.out.reply(&json!({ "rungs": rungs }), table)
}
