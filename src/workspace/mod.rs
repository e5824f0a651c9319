//! The directory that a run works in: save points, diffs, restoring and worktrees.
//!
//! Everything here blocks, so the kernel calls it on blocking threads.

mod apply;
pub mod branch;
mod commit;
mod diff;
mod git;
mod isolation;
mod lines;
mod listing;
mod merge;
mod objects;
pub mod prune;
mod restore;
mod rules;
mod scan;
mod stamps;
#[cfg(test)]
mod tests;
mod tree;

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

pub use commit::Committer;
pub use diff::Credit;
pub use git::Repository;
pub use isolation::{Tree, Trees};
pub use objects::SavePoints;
use objects::{Hash, Snapshot};
pub use restore::Restore;
use rules::Rules;
use scan::Scanner;

use crate::program::Step;
use crate::run::{SavePoint, Text};

#[derive(Debug, thiserror::Error)]
pub enum WorkspaceError {
    #[error("cannot {action} {}: {source}", path.display())]
    Io { action: &'static str, path: PathBuf, source: io::Error },
    #[error("the save point's data ({0}) is missing or damaged; it may have been pruned")]
    Damaged(String),
    #[error("git {command} failed: {message}")]
    Git { command: String, message: Text },
    #[error("{0}")]
    Refused(Text),
}

pub type Result<T> = std::result::Result<T, WorkspaceError>;

/// For `map_err`: says what was being done, and to which file.
fn cannot(action: &'static str, path: &Path) -> impl FnOnce(io::Error) -> WorkspaceError {
    move |source| WorkspaceError::Io { action, path: path.to_owned(), source }
}

fn refuse<T>(why: impl Into<Text>) -> Result<T> {
    Err(WorkspaceError::Refused(why.into()))
}

fn shown(path: &Path) -> Text {
    path.to_string_lossy().replace(char::is_control, "?").into()
}

/// Waits for a directory's lock, which lasts as long as the returned file.
fn lock_dir(dir: &Path) -> Result<File> {
    File::open(dir).and_then(|file| file.lock().map(|()| file)).map_err(cannot("lock", dir))
}

#[derive(Clone, Debug, PartialEq)]
pub struct Saved {
    pub id: SavePoint,
    /// What was too large or could not be read.
    pub skipped: Vec<Text>,
}

/// A directory tree and its save points. Saving never writes in the tree or its repository.
pub struct Workspace {
    root: PathBuf,
    pub store: SavePoints,
    repository: Option<Repository>,
    transient: Vec<String>,
    scanner: Mutex<Scanner>,
    /// Keeps the store from being pruned.
    _in_use: File,
}

impl Workspace {
    /// `transient` names the empty placeholders that a CLI's sandbox leaves in the tree.
    pub fn open(store_dir: &Path, root: &Path, transient: &[String]) -> Result<Self> {
        let root = root.canonicalize().map_err(cannot("open", root))?;
        let (store, in_use) = SavePoints::share(store_dir)?;
        let rules = Rules::new(&root, &store.dir);
        let repository = rules.repository.clone();
        let scanner = Mutex::new(Scanner::new(&root, &store, rules, transient));
        Ok(Self { root, store, repository, transient: transient.into(), scanner, _in_use: in_use })
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    /// Makes later save points notice the files that `step` names, even in a build folder.
    pub fn watch(&self, step: &Step) {
        let named = step.files.iter().chain(step.deliverable_paths());
        self.scanner().rules.watch(named.map(PathBuf::from));
    }

    /// Whether a step that has started names the file.
    pub fn is_watched(&self, path: &str) -> bool {
        self.scanner().rules.watched().iter().any(|watched| watched == path)
    }

    /// Records the tree as it is. An unchanged tree gives the same id and writes nothing.
    pub fn save(&self) -> Result<Saved> {
        let mut scanner = self.scanner();
        let (tree, skipped) = scanner.scan()?;
        let head = self.repository.as_ref().and_then(Repository::head);
        let snapshot = Snapshot { tree, head, skipped };
        Ok(Saved { id: self.store.put_snapshot(&snapshot)?, skipped: snapshot.skipped })
    }

    fn tree_of(&self, id: &SavePoint) -> Result<Hash> {
        Ok(self.store.snapshot(id)?.tree)
    }

    /// The tree as it is now, saved.
    fn tree_now(&self) -> Result<Hash> {
        self.tree_of(&self.save()?.id)
    }

    fn scanner(&self) -> MutexGuard<'_, Scanner> {
        // It holds only caches, which are valid wherever a panic left them.
        self.scanner.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
