//! The verbs about agents and their accounts, rather than about a run.

pub mod capabilities;
pub mod doctor;
pub mod pools;
pub mod provider;
pub mod setup;
pub mod strategy;

use std::sync::Arc;

use super::{Context, Error};
use crate::config::{Account, Config};
use crate::program::nearest;
use crate::store::quota::Quota;

/// The pools of the home. What was left out of them goes to stderr.
fn open(cx: &Context) -> Result<Quota, Error> {
    let config = Config::load(cx.home.path())?;
    for problem in &config.problems {
        cx.out.note(format_args!("⚠ {problem}"));
    }
    Ok(Quota::new(cx.home.path(), Arc::new(config)))
}

fn account<'a>(config: &'a Config, pool: &str) -> Result<&'a Account, Error> {
    config.account(pool).ok_or_else(|| {
        let names = || config.accounts.iter().map(|account| account.name.as_str());
        let hint = match (config.connector(pool), nearest(pool, names())) {
            (Some(connector), _) => format!("`{}` is not on PATH", connector.bin()),
            (None, Some(near)) => format!("did you mean {near}?"),
            _ if config.accounts.is_empty() => config.no_agent_advice(),
            _ => format!("the pools are {}", names().collect::<Vec<_>>().join(", ")),
        };
        Error::usage(format!("no pool is named {pool}: {hint}"))
    })
}

/// Rows as lines, with each column as wide as its widest cell.
fn columns<const N: usize>(rows: impl IntoIterator<Item = [String; N]>) -> String {
    let rows: Vec<[String; N]> = rows.into_iter().collect();
    let width = |at: usize| rows.iter().map(|row| row[at].chars().count()).max().unwrap_or(0);
    let widths: [usize; N] = std::array::from_fn(width);
    let line = |row: &[String; N]| {
        let cells = row.iter().zip(widths).map(|(cell, width)| format!("{cell:width$}  "));
        cells.collect::<String>().trim_end().to_owned() + "\n"
    };
    rows.iter().map(line).collect()
}
