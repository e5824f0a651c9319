use serde_json::json;

use super::request::Recovery;
use crate::cli::{Context, Outcome, commands};
use crate::control::{self, Rewind, Rewound};
use crate::program::Id;
use crate::run::{ChangeKind, SavePoint};
use crate::store::short_id;
use crate::view::receipt::merged;
use crate::view::units::count;

#[derive(clap::Args)]
#[command(
    after_help = "The present files are saved first, and the command that brings them back is printed.

Examples:
  bullswarm workflow rewind k6zkba refactor
  bullswarm workflow rewind k6zkba refactor --apply --reason \"wrong approach\""
)]
pub struct Args {
    run: String,
    /// The first step to take back
    #[arg(required_unless_present = "undo")]
    step: Option<Id>,
    /// Bring back the files that a rewind replaced
    #[arg(long, value_name = "SAVE-POINT", conflicts_with = "step")]
    undo: Option<SavePoint>,
    #[command(flatten)]
    recovery: Recovery,
}

impl Args {
    pub fn run(self, cx: &Context) -> Outcome {
        let (dir, step) = (cx.find(&self.run)?, self.step.unwrap_or_default());
        let id = short_id(&dir.id).unwrap_or_default();
        let (reason, apply) = (self.recovery.reason(), self.recovery.apply);
        let (target, named, afterwards) = match &self.undo {
            Some(saved) => (Rewind::Undo(saved.clone()), vec!["--undo", saved], "runs show"),
            None => (Rewind::Before(step.clone()), vec![&*step], "resume"),
        };
        let rewound = control::rewind(&dir, &target, &reason, apply)?;
        let next = commands().workflow(&match apply {
            true => afterwards.split(' ').chain([&*id]).collect(),
            false => [&["rewind", &id], &named[..], &["--apply", "--reason", &reason]].concat(),
        });
        let status = if apply { "applied" } else { "preview" };
        let head = json!({
            "action": "rewind", "status": status, "runId": dir.id, "shortId": id, "next": next,
        });
        cx.out.reply(&merged(head, json!(rewound)), || text(&rewound, &next))
    }
}

fn text(rewound: &Rewound, next: &str) -> String {
    let Rewound { restore, own_edits, aborted, outward, undo } = rewound;
    let did = if undo.is_some() { "✓ restored" } else { "would restore" };
    let mut lines = vec![format!("{did} {}", count(restore.files.len(), "file"))];
    for file in &restore.files {
        let verb = match file.kind {
            ChangeKind::Added => "bring back",
            ChangeKind::Modified => "revert",
            ChangeKind::Deleted => "delete",
        };
        let warning =
            own_edits.contains(&file.path).then_some("  ⚠ has edits that are not this run's");
        lines.push(format!("  {verb:<10} {}{}", file.path, warning.unwrap_or_default()));
    }
    lines.extend(restore.left.iter().map(|why| format!("  {:<10} {why}", "leave")));
    if restore.head_moved {
        lines.push("commits made since then stay; only files are restored".into());
    }
    let acted = "⚠ acted outside the workspace, and won't run again";
    for (what, ids) in [("taken back", aborted), (acted, outward)] {
        lines.extend((!ids.is_empty()).then(|| format!("{what}: {}", ids.join(", "))));
    }
    lines.push(match undo {
        Some(undo) => format!("to get the files back: {undo}\nnext: {next}"),
        None => format!("Nothing has changed. To do it: {next}"),
    });
    lines.join("\n")
}
