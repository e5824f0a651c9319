//! `workflow history`: the audit trail.

use super::result::open;
use crate::cli::{Context, Error, Exit, Outcome};
use crate::run::Text;
use crate::view::report::{History, Scope};

const USAGE: &str = "bullswarm workflow history <run> [step or phase] [--agents]";

#[derive(Debug, clap::Args)]
#[command(override_usage = USAGE, after_help = "Times are in UTC.

Examples:
  bullswarm workflow history k6zkba
  bullswarm workflow history k6zkba fix-parser --agents")]
pub struct Args {
    /// The run's id or short id
    run: Option<String>,
    /// Only this step, gate, loop or phase
    part: Option<String>,
    /// List the attempts instead of the steps
    #[arg(long)]
    agents: bool,
}

impl Args {
    pub fn run(self, cx: &Context) -> Outcome {
        let name = self.run.ok_or_else(|| Error::failed("usage", format!("Usage: {USAGE}")))?;
        let named = |error: Error| match error.exit {
            Exit::Failed => Error { message: format!("history: {}", error.message), ..error },
            _ => error,
        };
        let seen = open(cx, &name).map_err(named)?.seen;
        let scope = match &self.part {
            None => Scope::whole(&seen),
            Some(part) => Scope::named(&seen, part).map_err(|nearest| {
                let hint =
                    nearest.map(|name| format!("; did you mean {name}?")).unwrap_or_default();
                named(Error::failed(
                    "unknown-step",
                    format!("step or phase not found: {}{hint}", Text::line(part, 80)),
                ))
            })?,
        };
        let history = match self.agents {
            true => History::of_attempts(seen.run(), scope),
            false => History::of_steps(seen.run(), scope),
        };
        cx.out.either(&history, || history.table())?;
        Ok(Exit::Success)
    }
}
