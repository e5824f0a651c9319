//! `home status` and `home prune`.

use jiff::SignedDuration;

use super::{Context, Outcome, commands};
use crate::control::{self, Inventory, Pruned};
use crate::view::units::{bytes, count, dotted};
use crate::workspace::prune::Worktree;

#[derive(clap::Subcommand)]
pub enum Verb {
    /// Show the runs, save points and worktrees in the home, and the space they take
    #[command(after_help = "Example:\n  bullswarm home status --json")]
    Status,
    /// Remove old save points and worktrees. Unmerged work and unfinished runs keep theirs
    #[command(after_help = "Examples:
  bullswarm home prune
  bullswarm home prune --days 0 --yes")]
    Prune {
        /// Keep what a run needs for this long after it has finished
        #[arg(long, value_name = "N", default_value_t = 7)]
        days: u16,
        /// Remove them. Without it, this only lists them
        #[arg(long)]
        yes: bool,
    },
}

impl Verb {
    pub fn run(self, cx: &Context) -> Outcome {
        match self {
            Self::Status => {
                let inventory = control::inventory(&cx.home);
                cx.out.reply(&inventory, || status_text(&inventory))
            }
            Self::Prune { days, yes } => {
                let age = SignedDuration::from_hours(24 * i64::from(days));
                let pruned = control::prune(&cx.home, age, yes)?;
                cx.out.reply(&pruned, || prune_text(&pruned, days))
            }
        }
    }
}

fn tree_line(tree: &Worktree) -> String {
    let [run, step] = [&tree.run_id, &tree.step].map(|id| id.as_deref().unwrap_or_default());
    let (path, state) = (tree.path.to_string_lossy(), tree.state.to_string());
    format!("  {}", dotted([&*path, &state, run, step, &bytes(tree.bytes)]))
}

fn status_text(inventory: &Inventory) -> String {
    let Inventory { home, runs, ongoing, run_bytes, save_point_bytes, worktrees, .. } = inventory;
    let tree_bytes = worktrees.iter().map(|tree| tree.bytes).sum();
    let mut lines = vec![
        format!("home: {}", home.display()),
        format!("runs: {runs} · {ongoing} ongoing · {}", bytes(*run_bytes)),
        format!("save points: {}", bytes(*save_point_bytes)),
        format!("worktrees: {} · {}", worktrees.len(), bytes(tree_bytes)),
    ];
    lines.extend(worktrees.iter().map(tree_line));
    lines.join("\n")
}

fn prune_text(pruned: &Pruned, days: u16) -> String {
    let verb = if pruned.applied { "removed" } else { "would remove" };
    let (trees, freed) = (count(pruned.removed.len(), "worktree"), bytes(pruned.save_point_bytes));
    let mut lines = vec![format!("{verb} {trees} and {freed} of save points")];
    lines.extend(pruned.removed.iter().map(tree_line));
    if !pruned.kept.is_empty() {
        lines.push("kept:".into());
        lines.extend(pruned.kept.iter().map(tree_line));
    }
    lines.extend(pruned.notes.iter().map(|note| format!("⚠ {note}")));
    if !pruned.applied && (pruned.save_point_bytes > 0 || !pruned.removed.is_empty()) {
        let apply = commands().line(&["home", "prune", "--days", &days.to_string(), "--yes"]);
        lines.push(format!("next: {apply}"));
    }
    lines.join("\n")
}
