use std::time::Duration;

use crate::catalog;
use crate::cli::flags::seconds;
use crate::cli::{Context, Error, Exit, Outcome, block_on};
use crate::control::{self, WaitStatus, Waited};
use crate::run::{Node, RunStatus};
use crate::view::{self, units::dotted};

#[derive(Debug, clap::Args)]
#[command(
    after_help = "Exits 0 when they settled well, 1 when one failed or the run stopped short,
and 2 on a timeout.

Example:
  bullswarm workflow wait k6zkba fix verify --timeout 600 --json"
)]
pub struct Args {
    run: String,
    ids: Vec<String>,
    /// Give up after this many seconds
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    timeout: Option<Duration>,
}

impl Args {
    pub fn run(self, cx: &Context) -> Outcome {
        let waited = block_on(async {
            let dir = catalog::find(&cx.home, &self.run)?;
            Ok(control::wait(&dir, &self.ids, self.timeout.unwrap_or(Duration::MAX)).await?)
        });
        // Exit 1 says that the work failed, so a wrong name may not use it.
        let as_usage = |error| {
            Error { exit: Exit::Usage, ..error }
                .with("action", "workflow-wait")
                .with("status", "error")
        };
        let Waited { status, run, document } = waited.map_err(as_usage)?;
        let nodes = || self.ids.iter().filter_map(|id| run.node(id));
        let line = |node: &Node| {
            let outcome = view::Outcome::of(&run, node);
            format!(
                "{} {}\n",
                outcome.mark.symbol(),
                dotted([&format!("{} {}", node.id, node.word_for(node.status)), &*outcome.note])
            )
        };
        let text = |key: &serde_json::Value| key.as_str().unwrap_or_default().to_owned();
        cx.out.either(&document, || {
            let lines: String = nodes().map(line).collect();
            format!(
                "{lines}{status} · the run is {}\nnext: {}",
                text(&document["run"]["status"]),
                text(&document["next"])
            )
        })?;
        Ok(match status {
            WaitStatus::Timeout => Exit::Usage,
            WaitStatus::Stopped => Exit::Failed,
            WaitStatus::Settled if self.ids.is_empty() => {
                Exit::success_if(run.status == RunStatus::Completed)
            }
            WaitStatus::Settled => Exit::success_if(nodes().all(|node| !node.status.is_broken())),
        })
    }
}
