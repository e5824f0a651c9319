//! What a run left in its workspace, and beside it.

use std::collections::BTreeMap;
use std::path::Path;

use serde_json::{Value, json};

use super::sparse;
use crate::run::{Attempt, Changes, Run, Status, Text};

/// Work in a tree that was never merged isn't counted.
pub(super) fn changes(run: &Run) -> Changes {
    let standing = run.steps().flat_map(|(_, step)| &step.attempts[step.first_standing..]);
    let mut landed: Vec<_> =
        standing.filter(|it| it.tree.is_none() || it.status() == Status::Succeeded).collect();
    landed.sort_by_key(|attempt| attempt.sequence);
    landed.into_iter().filter_map(Attempt::changes).collect()
}

/// The worktrees that hold unmerged work, with their steps.
pub(super) fn kept_trees(run: &Run) -> BTreeMap<&Path, &str> {
    let mut attempts: Vec<_> = run.attempts().collect();
    attempts.sort_by_key(|attempt| attempt.sequence);
    let ended = attempts.into_iter().filter_map(|it| it.tree.as_deref().zip(it.end.as_ref()));
    // A tree is reused, so its latest attempt says what it holds.
    let latest: BTreeMap<_, _> = ended.collect();
    let kept = latest.into_iter().filter(|(_, end)| end.kept_tree.is_some());
    kept.map(|(tree, end)| (tree, &*end.action_id)).collect()
}

pub(super) fn workspace(run: &Run) -> Value {
    let Changes { files, unattributed, skipped, .. } = changes(run);
    let mut changed: Vec<&Text> =
        files.iter().chain(&unattributed).map(|file| &file.path).collect();
    changed.sort();
    changed.dedup();
    let kept: Vec<_> = kept_trees(run)
        .into_iter()
        .map(|(path, step)| json!({ "actionId": step, "path": path }))
        .collect();
    let workspace = json!({
        "cwd": run.start.cwd,
        "changedFiles": changed,
        "baselineChangedFiles": run.start.uncommitted,
        "warnings": skipped,
        "branch": run.settings().branch,
        "worktree": run.start.worktree,
        "keptTrees": (!kept.is_empty()).then_some(kept),
    });
    sparse(workspace, &["branch", "worktree", "keptTrees"])
}
