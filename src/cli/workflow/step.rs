//! `workflow step`: what a caller can do about one step.

use super::request::{Recovery, Target};
use crate::cli::{Context, Error, Outcome};
use crate::config::Config;
use crate::control;
use crate::run::Request;

#[derive(Debug, clap::Subcommand)]
pub enum Verb {
    /// Run a step that has ended again, telling its worker what the last attempt left
    #[command(after_help = "Example:\n  bullswarm workflow step rerun k6zkba fix --avoid codex")]
    Rerun {
        #[command(flatten)]
        target: Target,
        step: String,
        /// Pools that the step avoids from now on
        #[arg(long, value_name = "POOLS", value_delimiter = ',')]
        avoid: Vec<String>,
    },
    /// Let a failed step's dependents go ahead. It is recorded as your choice, never as proof
    #[command(
        after_help = "Example:\n  bullswarm workflow step accept k6zkba lint --reason \"known false alarm\""
    )]
    Accept {
        #[command(flatten)]
        target: Target,
        step: String,
        /// Why, on one line
        #[arg(long, value_name = "TEXT")]
        reason: String,
        /// Accept only this requirement of those that the step judged (repeatable)
        #[arg(long = "requirement", value_name = "ID")]
        requirements: Vec<String>,
    },
    /// Stop a step's worker and start the step again
    #[command(after_help = "Example:\n  bullswarm workflow step restart k6zkba fix --pool codex")]
    Restart {
        #[command(flatten)]
        target: Target,
        step: String,
        /// The pool to start it on
        #[arg(long)]
        pool: Option<String>,
    },
    /// Check a step's work again, without an agent, after you fixed the work or its check
    #[command(
        after_help = "Example:\n  bullswarm workflow step revalidate k6zkba fix --apply --reason \"fixed a typo\""
    )]
    Revalidate {
        #[command(flatten)]
        target: Target,
        step: String,
        #[command(flatten)]
        recovery: Recovery,
    },
}

impl Verb {
    pub fn run(self, cx: &Context) -> Outcome {
        match self {
            Self::Rerun { target, step, avoid } => {
                known_pools(cx, &avoid)?;
                target.ask(cx, &Request::Rerun { step: step.into(), avoid })
            }
            Self::Accept { target, step, reason, requirements } => {
                let requirements = requirements.into_iter().map(Into::into).collect();
                target.ask(
                    cx,
                    &Request::Accept { step: step.into(), reason: reason.into(), requirements },
                )
            }
            Self::Restart { target, step, pool } => {
                known_pools(cx, pool.as_slice())?;
                target.ask(cx, &Request::Restart { step: step.into(), pool })
            }
            Self::Revalidate { target, step, recovery } => recovery.ask(
                cx,
                &target,
                &Request::Revalidate { step: step.into(), reason: recovery.reason() },
            ),
        }
    }
}

fn known_pools(cx: &Context, pools: &[String]) -> Result<(), Error> {
    let known = |pool: &String| control::known_pool(&Config::load(cx.home.path())?, pool);
    Ok(pools.iter().try_for_each(known)?)
}
