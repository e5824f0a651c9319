//! The stage that finds what changed in the workspace, and how much of it is the attempt's own.

use std::collections::HashSet;
use std::fs;

use super::stages::{Assignment, Stage, blocking, written};
use crate::run::{ActionKind, FileChange, SavePoint, Text};
use crate::store::{Presence, stream};
use crate::workspace::{Credit, WorkspaceError};

/// Who else may have made the changes.
pub struct Company {
    /// Another attempt of this run ran meanwhile.
    pub in_run: bool,
    pub other_runs: Option<Presence>,
    /// Files that only other steps have changed.
    pub foreign: HashSet<Text>,
}

impl Assignment {
    pub async fn measure(self, before: SavePoint, company: Company) -> Stage {
        blocking(move || self.try_measure(before, company)).await.unwrap_or_else(Stage::Broke)
    }

    fn try_measure(&self, before: SavePoint, company: Company) -> Result<Stage, WorkspaceError> {
        let (workspace, tree) = (&self.site.workspace, self.own_tree()?);
        workspace.watch(&self.step);
        let (before, after) = match &tree {
            Some(tree) => (tree.base().clone(), tree.measure()?.id),
            None => (before, workspace.save()?.id),
        };
        let is_crowded = company.other_runs.as_ref().is_some_and(Presence::had_company);
        let keeps_to_files = company.in_run || is_crowded && !self.step.files.is_empty();
        let mut credit = match tree {
            None if keeps_to_files => Credit::Only(&self.step.files),
            _ => Credit::All,
        };
        let mut changes = workspace.store.changes(&before, &after, credit)?;

        let account = (is_crowded && !keeps_to_files).then(|| self.account()).flatten();
        let is_own = |file: &&FileChange| {
            let name = file.path.rsplit('/').next().unwrap_or_default();
            !company.foreign.contains(&file.path)
                && account.as_ref().is_none_or(|it| it.contains(name))
        };
        let own: Vec<_> =
            changes.files.iter().filter(is_own).map(|it| it.path.to_string()).collect();
        if own.len() < changes.files.len() {
            credit = Credit::Only(&own);
            changes = workspace.store.changes(&before, &after, credit)?;
        }
        if !changes.files.is_empty() {
            let diff = workspace.store.diff(&before, &after, credit)?;
            written(&self.files().diff(), |path| fs::write(path, diff))?;
        }
        Ok(Stage::Measured { after, changes })
    }

    /// The worker's edits, commands and words. `None` when its CLI reports no actions.
    fn account(&self) -> Option<String> {
        let attempt = self.start.rechecks.unwrap_or(self.start.attempt);
        let actions =
            stream::transcript(&self.site.dir.attempt(&self.start.action_id, attempt).stream());
        let told = actions.iter().filter_map(|action| match action.kind {
            ActionKind::ReadFile | ActionKind::Search => None,
            // What a command printed, such as a listing, says nothing of what it changed.
            ActionKind::ShellCommand | ActionKind::Tool => Some(action.summary.to_string()),
            ActionKind::Edit | ActionKind::Response => {
                Some(format!("{} {}", action.summary, action.detail.as_deref().unwrap_or_default()))
            }
        });
        (!actions.is_empty()).then(|| told.collect::<Vec<_>>().join("\n"))
    }
}
