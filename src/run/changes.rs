//! What an attempt did to the workspace.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Text;
use crate::program::{Id, is_default};

/// Names a snapshot of a workspace in the home's save-point store.
pub type SavePoint = Id;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Changes {
    /// The files credited to this attempt.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<FileChange>,
    /// Files that changed meanwhile, but maybe by another step's hand.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub unattributed: Vec<FileChange>,
    /// The worker moved `HEAD`.
    #[serde(skip_serializing_if = "is_default")]
    pub committed: bool,
    /// What the save points left out, and why.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub skipped: Vec<Text>,
}

impl Changes {
    /// Adds the work of a later attempt. Line counts are summed.
    pub fn absorb(&mut self, later: &Self) {
        let mut files: BTreeMap<_, _> =
            self.files.drain(..).map(|file| (file.path.clone(), file)).collect();
        for file in &later.files {
            let mut file = file.clone();
            if let Some(earlier) = files.remove(&file.path) {
                (file.added, file.removed) =
                    (file.added + earlier.added, file.removed + earlier.removed);
                file.kind = match (earlier.kind, file.kind) {
                    (ChangeKind::Added, ChangeKind::Deleted) => continue,
                    (ChangeKind::Added, _) => ChangeKind::Added,
                    (_, ChangeKind::Deleted) => ChangeKind::Deleted,
                    _ => ChangeKind::Modified,
                };
            }
            files.insert(file.path.clone(), file);
        }
        self.files = files.into_values().collect();
        self.unattributed.clone_from(&later.unattributed);
        self.committed |= later.committed;
        self.skipped.clone_from(&later.skipped);
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FileChange {
    /// Relative to the workspace, as shown. The save points keep the exact bytes.
    pub path: Text,
    pub kind: ChangeKind,
    /// Lines; both are 0 for a binary file.
    pub added: u64,
    pub removed: u64,
    /// It is ignored or too large, so the save points hold no copy of it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub unsaved: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ChangeKind {
    Added,
    Modified,
    Deleted,
}
