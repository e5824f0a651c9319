//! `workflow action show`: one step in full.

use super::result::open;
use crate::cli::{Context, Error, Exit, Outcome};
use crate::kernel::request::find;
use crate::view::report;

#[derive(Debug, clap::Subcommand)]
pub enum Verb {
    /// Print a step's definition, attempts and events as JSON
    #[command(after_help = "Example:\n  bullswarm workflow action show k6zkba fix-parser")]
    Show { run: String, step: String },
}

impl Verb {
    pub fn run(self, cx: &Context) -> Outcome {
        let Self::Show { run, step } = self;
        let seen = open(cx, &run)?.seen;
        let node = find(seen.run(), &step).map_err(|why| Error::failed("unknown-step", why))?;
        cx.out.document(&report::action(&seen, node))?;
        Ok(Exit::Success)
    }
}
