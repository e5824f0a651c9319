//! What an attempt did to the workspace.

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

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FileChange {
    /// Relative to the workspace, as shown. The save points keep the exact bytes.
    pub path: Text,
    pub kind: ChangeKind,
    /// Lines; both are 0 for a binary file.
    pub added: u64,
    pub removed: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ChangeKind {
    Added,
    Modified,
    Deleted,
}
