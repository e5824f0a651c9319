//! `home status` and `home prune`.

use jiff::SignedDuration;

use super::{Context, Exit, Outcome};
use crate::control::{self, Inventory, Pruned};
use crate::view::units::{bytes, count, dotted};
use crate::workspace::prune::Worktree;

#[derive(Debug, clap::Subcommand)]
pub enum Verb {
    /// Show the runs, save points and worktrees in the home, and the space they take
    #[command(after_help = "Example:\n  bullswarm home status --json")]
    Status,
    /// Remove old save points and worktrees. Unmerged work and unfinished runs keep theirs
    #[command(
        after_help = "Examples:\n  bullswarm home prune\n  bullswarm home prune --days 0 --yes"
    )]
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
                cx.out.either(&inventory, || status_text(&inventory))?;
            }
            Self::Prune { days, yes } => {
                let pruned = control::prune(
                    &cx.home,
                    SignedDuration::from_hours(24 * i64::from(days)),
                    yes,
                )?;
                let apply =
                    cx.commands().line(&["home", "prune", "--days", &days.to_string(), "--yes"]);
                cx.out.either(&pruned, || prune_text(&pruned, &apply))?;
            }
        }
        Ok(Exit::Success)
    }
}

fn tree_line(tree: &Worktree) -> String {
    let owner = [&tree.run_id, &tree.step].map(|id| id.as_deref().unwrap_or_default());
    format!(
        "  {}",
        dotted([
            &tree.path.display().to_string(),
            &tree.state.to_string(),
            owner[0],
            owner[1],
            &bytes(tree.bytes)
        ])
    )
}

fn status_text(
    Inventory { home, runs, ongoing, run_bytes, save_point_bytes, worktrees, .. }: &Inventory,
) -> String {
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

fn prune_text(pruned: &Pruned, apply: &str) -> String {
    let verb = if pruned.applied { "removed" } else { "would remove" };
    let mut lines = vec![format!(
        "{verb} {} and {} of save points",
        count(pruned.removed.len(), "worktree"),
        bytes(pruned.save_point_bytes)
    )];
    lines.extend(pruned.removed.iter().map(tree_line));
    if !pruned.kept.is_empty() {
        lines.push("kept:".into());
        lines.extend(pruned.kept.iter().map(tree_line));
    }
    lines.extend(pruned.notes.iter().map(|note| format!("⚠ {note}")));
    if !pruned.applied && (pruned.save_point_bytes > 0 || !pruned.removed.is_empty()) {
        lines.push(format!("next: {apply}"));
    }
    lines.join("\n")
}
