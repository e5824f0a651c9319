use std::time::Duration;

use serde_json::json;

use crate::cli::time::seconds;
use crate::cli::{Context, Error, Exit, Outcome};
use crate::control::{self, WaitStatus, Waited};
use crate::run::{Node, RunStatus};
use crate::view::{self, units::dotted};

#[derive(clap::Args)]
#[command(
    after_help = "Exits 0 when they settled well, 1 when one failed or the run stopped short,
and 2 on a timeout.

Example:
  bullswarm workflow wait k6zkba fix verify --timeout 600 --json"
)]
pub struct Args {
    run: String,
    /// Steps, gates or loops. Without any, the whole run
    ids: Vec<String>,
    /// Give up after this many seconds
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    timeout: Option<Duration>,
}

impl Args {
    pub fn run(self, cx: &Context) -> Outcome {
        let limit = self.timeout.unwrap_or(Duration::MAX);
        let waited = cx.find(&self.run).and_then(|dir| Ok(control::wait(&dir, &self.ids, limit)?));
        // Exit 1 says that the work failed, so a wrong name may not use it.
        let Waited { status, run, document } = waited.map_err(|error| {
            let keys = json!({ "action": "workflow-wait", "status": "error" });
            Error { exit: Exit::Usage, ..error.with(keys) }
        })?;
        let nodes = || self.ids.iter().filter_map(|id| run.node(id));
        let line = |node: &Node| {
            let view::Outcome { mark, note, .. } = view::Outcome::of(&run, node);
            let word = node.word_for(node.status);
            format!("{} {} {}\n", mark.symbol(), node.id, dotted([&*word, &note]))
        };
        cx.out.reply(&document, || {
            let said = [&document["run"]["status"], &document["next"]];
            let [standing, next] = said.map(|it| it.as_str().unwrap_or_default());
            let lines: String = nodes().map(line).collect();
            format!("{lines}{status} · the run is {standing}\nnext: {next}")
        })?;
        Ok(match status {
            WaitStatus::Timeout => Exit::Usage,
            WaitStatus::Stopped => Exit::Failed,
            _ if self.ids.is_empty() => Exit::success_if(run.status == RunStatus::Completed),
            _ => Exit::success_if(nodes().all(|node| !node.status.is_broken())),
        })
    }
}
