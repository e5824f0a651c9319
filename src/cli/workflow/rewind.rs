use serde_json::json;

use super::request::Recovery;
use crate::catalog;
use crate::cli::{Context, Exit, Outcome};
use crate::control::{self, Rewind, Rewound};
use crate::run::ChangeKind;
use crate::store::short_id;
use crate::view::receipt::merged;
use crate::view::units::count;

#[derive(Debug, clap::Args)]
#[command(
    after_help = "The present files are saved first, and the command that brings them back is printed.

Examples:
  bullswarm workflow rewind k6zkba refactor
  bullswarm workflow rewind k6zkba refactor --apply --reason \"wrong approach\""
)]
pub struct Args {
    run: String,
    #[arg(required_unless_present = "undo")]
    step: Option<String>,
    /// Bring back the files that a rewind replaced
    #[arg(long, value_name = "SAVE-POINT", conflicts_with = "step")]
    undo: Option<String>,
    #[command(flatten)]
    recovery: Recovery,
}

impl Args {
    pub fn run(self, cx: &Context) -> Outcome {
        let dir = catalog::find(&cx.home, &self.run)?;
        let (id, reason, apply) =
            (short_id(&dir.id).unwrap_or_default(), self.recovery.reason(), self.recovery.apply);
        let step = self.step.unwrap_or_default();
        let (target, named) = match &self.undo {
            Some(saved) => (Rewind::Undo(saved.as_str().into()), vec!["--undo", saved]),
            None => (Rewind::Before(step.as_str().into()), vec![&*step]),
        };
        let rewound = control::rewind(&dir, &target, &reason, apply)?;
        let next = match (apply, &target) {
            (false, _) => {
                [&["rewind", &id], &named[..], &["--apply", "--reason", &reason]].concat()
            }
            (true, Rewind::Before(_)) => vec!["resume", &id],
            (true, Rewind::Undo(_)) => vec!["runs", "show", &id],
        };
        let next = cx.commands().workflow(&next);
        let status = if apply { "applied" } else { "preview" };
        let head = json!({
            "action": "rewind", "status": status, "runId": dir.id, "shortId": id, "next": next,
        });
        cx.out.either(&merged(head, json!(rewound)), || text(&rewound, &next))?;
        Ok(Exit::Success)
    }
}

fn text(rewound: &Rewound, next: &str) -> String {
    let Rewound { restore, own_edits, aborted, outward, undo } = rewound;
    let files = count(restore.files.len(), "file");
    let mut lines = vec![if undo.is_some() {
        format!("✓ restored {files}")
    } else {
        format!("would restore {files}")
    }];
    lines.extend(restore.files.iter().map(|file| {
        let verb = match file.kind {
            ChangeKind::Added => "bring back",
            ChangeKind::Modified => "revert",
            ChangeKind::Deleted => "delete",
        };
        let whose = if own_edits.contains(&file.path) {
            "  ⚠ has edits that are not this run's"
        } else {
            ""
        };
        format!("  {verb:<10} {}{whose}", file.path)
    }));
    lines.extend(restore.left.iter().map(|why| format!("  {:<10} {why}", "leave")));
    lines.extend(
        restore.head_moved.then(|| "commits made since then stay; only files are restored".into()),
    );
    let listed =
        |ids: &[crate::program::Id]| ids.iter().map(|id| &**id).collect::<Vec<_>>().join(", ");
    lines.extend((!aborted.is_empty()).then(|| format!("taken back: {}", listed(aborted))));
    lines.extend((!outward.is_empty()).then(|| {
        format!("⚠ acted outside the workspace, and won't run again: {}", listed(outward))
    }));
    lines.push(match undo {
        Some(undo) => format!("to get the files back: {undo}\nnext: {next}"),
        None => format!("Nothing has changed. To do it: {next}"),
    });
    lines.join("\n")
}
