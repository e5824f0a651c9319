//! The verbs under `workflow runs`. Without one, it lists.

use serde_json::json;

use super::list::List;
use super::{result, show};
use crate::cli::{Context, Error, Outcome};
use crate::control;

#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true)]
#[command(after_help = "Examples:
  bullswarm workflow runs --all --since 7d
  bullswarm workflow runs show k6zkba")]
pub struct Args {
    #[command(subcommand)]
    verb: Option<Verb>,
    #[command(flatten)]
    list: List,
}

#[derive(clap::Subcommand)]
#[command(defer = true)]
enum Verb {
    /// List runs, newest first: the unfinished ones, unless told otherwise
    #[command(after_help = "Example:\n  bullswarm workflow runs --all --since 7d --name parser")]
    List(List),
    /// Show one run: its phases, its steps and what needs you
    #[command(after_help = "Example:\n  bullswarm workflow runs show k6zkba")]
    Show { run: String },
    /// Print how a finished run ended: what changed, the proof, and what is left to you
    #[command(after_help = "Examples:
  bullswarm workflow runs result k6zkba
  bullswarm workflow runs result k6zkba --summary")]
    Result {
        run: String,
        /// One line of JSON, at most 4,096 bytes
        #[arg(long)]
        summary: bool,
    },
    /// Delete a run's records. Its work in the workspace stays
    #[command(after_help = "Example:\n  bullswarm workflow runs delete k6zkba --yes")]
    Delete {
        run: String,
        /// Really delete it
        #[arg(long)]
        yes: bool,
        /// Cancel it first, if it has not finished
        #[arg(long)]
        force: bool,
    },
}

impl Args {
    pub fn run(self, cx: &mut Context) -> Outcome {
        match self.verb.unwrap_or(Verb::List(self.list)) {
            Verb::List(list) => list.run(cx),
            Verb::Show { run } => show::run(cx, &run),
            Verb::Result { run, summary } => result::run(cx, &run, summary),
            Verb::Delete { run, yes, force } => delete(cx, &run, yes, force),
        }
    }
}

fn delete(cx: &Context, run: &str, is_confirmed: bool, force: bool) -> Outcome {
    let loaded = cx.load(run)?;
    control::refuse_view_only(&loaded)?;
    let (id, dir) = (loaded.row().short_id, &loaded.seen.dir);
    if !is_confirmed {
        let path = dir.path.display();
        let why = format!("this would delete run {id} and all of {path}; add --yes to do so");
        return Err(Error::usage(why));
    }
    control::delete(dir, force)?;
    let document = json!({
        "ok": true, "runId": dir.id, "shortId": id, "runDir": dir.path.to_string_lossy(), "deleted": true,
    });
    cx.out.reply(&document, || format!("deleted run {id}"))
}
