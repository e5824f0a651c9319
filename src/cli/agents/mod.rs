//! The verbs about agents and their accounts, rather than about a run.

pub mod capabilities;
pub mod doctor;
pub mod pools;
pub mod provider;
pub mod setup;
pub mod strategy;

use super::{Context, Error};
use crate::config::Config;
use crate::store::quota::Quota;

/// The pools of the home. What was left out of them goes to stderr.
fn open(cx: &Context) -> Result<Quota, Error> {
    let config = cx.config()?;
    cx.out.warn(&config.problems);
    Ok(Quota::new(cx.home.path(), config.into()))
}

fn problems(config: &Config) -> Vec<String> {
    config.problems.iter().map(ToString::to_string).collect()
}
