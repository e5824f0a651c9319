//! The verbs under `workflow runs`. Without one, it lists.

use super::{list, result, show};
use crate::cli::{Context, Outcome};

#[derive(Debug, clap::Args)]
#[command(args_conflicts_with_subcommands = true)]
#[command(after_help = "Examples:
  bullswarm workflow runs --all --since 7d
  bullswarm workflow runs show k6zkba")]
pub struct Args {
    #[command(subcommand)]
    verb: Option<Verb>,
    #[command(flatten)]
    list: list::List,
}

#[derive(Debug, clap::Subcommand)]
enum Verb {
    List(list::List),
    Show(show::Args),
    Result(result::Args),
    Delete(result::Delete),
}

impl Args {
    pub fn run(self, cx: &Context) -> Outcome {
        match self.verb.unwrap_or(Verb::List(self.list)) {
            Verb::List(args) => args.run(cx),
            Verb::Show(args) => args.run(cx),
            Verb::Result(args) => args.run(cx),
            Verb::Delete(args) => args.run(cx),
        }
    }
}
