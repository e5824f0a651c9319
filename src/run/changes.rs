//! What an attempt did to the workspace.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::Text;
use crate::program::{Id, is_default};

/// Names a snapshot of a workspace in the home's save-point store.
pub type SavePoint = Id;

#[serde_with::apply(_ => #[serde(skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Changes {
    /// The files credited to this attempt.
    pub files: Vec<FileChange>,
    /// Files that changed meanwhile, but maybe by another step's hand.
    pub unattributed: Vec<FileChange>,
    /// The worker moved `HEAD`.
    pub committed: bool,
    /// What the save points left out, and why.
    pub skipped: Vec<Text>,
}

/// The work of several attempts together, oldest first. Line counts are summed.
impl<'a> FromIterator<&'a Changes> for Changes {
    fn from_iter<I: IntoIterator<Item = &'a Changes>>(attempts: I) -> Self {
        let (mut files, mut others, mut sum) = (BTreeMap::new(), BTreeMap::new(), Self::default());
        for later in attempts {
            later.files.iter().for_each(|file| follow(&mut files, file));
            others.extend(later.unattributed.iter().map(|file| (&file.path, file)));
            sum.committed |= later.committed;
            // An attempt that changed nothing says nothing of what was skipped.
            if !later.skipped.is_empty() {
                sum.skipped.clone_from(&later.skipped);
            }
        }
        sum.unattributed =
            others.into_values().filter(|it| !files.contains_key(&it.path)).cloned().collect();
        Self { files: files.into_values().collect(), ..sum }
    }
}

fn follow<'a>(files: &mut BTreeMap<&'a Text, FileChange>, later: &'a FileChange) {
    let mut file = later.clone();
    if let Some(earlier) = files.remove(&later.path) {
        (file.added, file.removed) = (file.added + earlier.added, file.removed + earlier.removed);
        file.kind = match (earlier.kind, file.kind) {
            (ChangeKind::Added, ChangeKind::Deleted) => return,
            (ChangeKind::Added, _) => ChangeKind::Added,
            (_, ChangeKind::Deleted) => ChangeKind::Deleted,
            _ => ChangeKind::Modified,
        };
    }
    files.insert(&later.path, file);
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
