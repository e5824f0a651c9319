//! Finds and removes the worktrees and stored objects that nothing needs any more.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde::Serialize;
use strum::Display;
use walkdir::WalkDir;

use super::git::Repository;
use super::isolation::{Claim, setup_record};
use super::objects::Hash;
use super::{Result, SavePoints, cannot, commit, lock_dir};
use crate::program::Id;
use crate::run::SavePoint;

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Worktree {
    pub path: PathBuf,
    pub state: State,
    pub run_id: Option<Id>,
    pub step: Option<Id>,
    pub bytes: u64,
    #[serde(skip)]
    pub last_used: Timestamp,
    /// What a merge of its work would need.
    #[serde(skip)]
    pub save_points: Vec<SavePoint>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum State {
    /// An isolated tree that waits to be reused.
    Free,
    /// A run's own worktree, with everything in it committed to its branch.
    Committed,
    /// It may hold the only copy of some work.
    Unmerged,
}

fn children(dir: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(dir).into_iter().flatten().flatten().map(|entry| entry.path())
}

/// The bytes of the files under `dir`.
pub fn size_of(dir: &Path) -> u64 {
    let entries = WalkDir::new(dir).into_iter().filter_map(|entry| entry.ok()?.metadata().ok());
    entries.filter(|it| it.is_file()).map(|it| it.len()).sum()
}

/// Every worktree in the home's directory of them.
pub fn worktrees(dir: &Path) -> Vec<Worktree> {
    let mut found = Vec::new();
    for path in children(dir).filter(|path| path.is_dir()) {
        let name = path.file_name().and_then(OsStr::to_str).unwrap_or_default();
        if name.starts_with("trees-") {
            found.extend(children(&path).filter(|top| top.is_dir()).map(Worktree::isolated));
        } else {
            let is_committed = Repository::at(&path).is_some_and(|it| commit::is_committed(&it));
            let state = if is_committed { State::Committed } else { State::Unmerged };
            found.push(Worktree { run_id: Some(name.into()), ..Worktree::new(path, state) });
        }
    }
    found.sort_by(|a, b| a.path.cmp(&b.path));
    found
}

impl Worktree {
    fn new(path: PathBuf, state: State) -> Self {
        // Taking a tree writes its index.
        let index = Repository::at(&path).map(|repository| repository.git_dir.join("index"));
        let times =
            index.iter().chain([&path]).filter_map(|it| it.metadata().ok()?.modified().ok());
        let last_used = times.max().and_then(|at| at.try_into().ok()).unwrap_or_default();
        let (bytes, save_points) = (size_of(&path), Vec::new());
        Self { path, state, run_id: None, step: None, bytes, last_used, save_points }
    }

    fn isolated(top: PathBuf) -> Self {
        let state = isolated_state(&top);
        let Some(Claim { run_id, step, origin, start, base, worked, .. }) = Claim::read(&top)
        else {
            return Self::new(top, state);
        };
        let save_points = [origin, start, base].into_iter().chain(worked).collect();
        Self { run_id: Some(run_id), step: Some(step), save_points, ..Self::new(top, state) }
    }

    /// Returns false, and leaves it, when it has unmerged work or was taken since it was listed.
    pub fn remove(&self) -> Result<bool> {
        let path = &self.path;
        match (self.state, Repository::at(path)) {
            (State::Committed, Some(repository)) => repository.remove_worktree(&[])?,
            (State::Free, repository) => {
                let _turn = lock_dir(path.parent().unwrap_or(path))?;
                if isolated_state(path) != State::Free {
                    return Ok(false);
                }
                let _ = (fs::remove_file(setup_record(path)), fs::remove_file(Claim::file(path)));
                match repository {
                    Some(repository) => repository.remove_worktree(&["--force"])?,
                    None => fs::remove_dir_all(path).map_err(cannot("delete", path))?,
                }
            }
            _ => return Ok(false),
        }
        Ok(true)
    }
}

fn isolated_state(top: &Path) -> State {
    let is_free = !Claim::file(top).exists() || Claim::read(top).is_some_and(|claim| claim.merged);
    if is_free { State::Free } else { State::Unmerged }
}

impl SavePoints {
    /// Keeps every run from saving for as long as the returned file lives. `None` while one may be.
    pub fn lock_out(&self) -> Option<File> {
        File::open(&self.dir).ok().filter(|dir| dir.try_lock().is_ok())
    }

    /// The bytes that none of `needed` uses. With `apply` it deletes them: see [`Self::lock_out`].
    pub fn sweep(&self, needed: &HashSet<SavePoint>, apply: bool) -> Result<u64> {
        let mut live: HashSet<_> = needed.iter().filter_map(|id| Hash::parse(id).ok()).collect();
        let mut trees: Vec<_> =
            needed.iter().filter_map(|id| Some(self.snapshot(id).ok()?.tree)).collect();
        // Apart from `live`, since an empty file and an empty folder are one object.
        let mut walked = HashSet::new();
        while let Some(tree) = trees.pop() {
            if walked.insert(tree) {
                for entry in self.entries(tree).unwrap_or_default().into_values() {
                    live.insert(entry.hash);
                    trees.extend(entry.is_dir().then_some(entry.hash));
                }
            }
        }
        let live: HashSet<_> = live.into_iter().chain(walked).map(|hash| self.path(hash)).collect();
        let objects = children(&self.dir.join("objects")).flat_map(|shard| children(&shard));
        let unused: Vec<_> = objects.filter(|path| !live.contains(path)).collect();
        let bytes = unused.iter().filter_map(|path| path.metadata().ok()).map(|it| it.len()).sum();
        if apply && !unused.is_empty() {
            // The stat caches go first, as they promise that their objects exist.
            for path in children(&self.dir.join("stamps")).chain(unused) {
                fs::remove_file(&path).map_err(cannot("delete", &path))?;
            }
        }
        Ok(bytes)
    }
}
