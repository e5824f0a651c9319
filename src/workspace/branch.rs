//! Gives a run a branch of its own, in one worktree.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::git::{Repository, git};
use super::isolation::copy_listed;
use super::{Result, cannot, refuse, shown};
use crate::run::Text;

/// The repository, and where `dir` is in it.
pub(super) fn locate(dir: &Path) -> Result<(Repository, PathBuf)> {
    let dir = dir.canonicalize().map_err(cannot("open", dir))?;
    match Repository::around(&dir) {
        Some(repository) => Ok((repository.clone(), repository.inside(&dir))),
        None => {
            refuse(format!("a branch needs a git repository, and {} is not in one", shown(&dir)))
        }
    }
}

/// What differs from `HEAD` in `dir`, relative to the top of the repository.
pub(super) fn dirty(dir: &Path, untracked: &str) -> Result<Vec<PathBuf>> {
    let status = git(dir, &["status", "--porcelain", "-z", "--no-renames", untracked, "--", "."])?;
    let paths = status.split(|&byte| byte == 0).filter_map(|entry| entry.get("XY ".len()..));
    Ok(paths.map(|path| OsStr::from_bytes(path).into()).collect())
}

/// The first thousand uncommitted files and folders in `cwd`. None outside git.
pub fn uncommitted(cwd: &Path) -> Vec<Text> {
    let Ok((_, inside)) = locate(cwd) else { return Vec::new() };
    let paths = dirty(cwd, "--untracked-files=normal").unwrap_or_default();
    let within = paths.iter().filter_map(|path| path.strip_prefix(&inside).ok());
    within.take(1_000).map(|path| if path == "" { ".".into() } else { shown(path) }).collect()
}

/// Refuses a branch that can't be made. Returns whether `cwd` has uncommitted changes, which
/// the branch won't have.
pub fn check(cwd: &Path, name: &str) -> Result<bool> {
    let (repository, _) = locate(cwd)?;
    let full = format!("refs/heads/{name}");
    let is_dirty = !git(cwd, &["status", "--porcelain"])?.is_empty();
    if repository.head().is_none() {
        refuse("a branch starts from a commit, and this repository has none yet")
    } else if name.starts_with('-')
        || name == "HEAD"
        || git(cwd, &["check-ref-format", &full]).is_err()
    {
        refuse(format!("{name:?} is not a valid branch name"))
    } else if git(cwd, &["rev-parse", "--verify", &full]).is_ok() {
        refuse(format!("the branch {name} already exists; choose a new name"))
    } else {
        Ok(is_dirty)
    }
}

/// Checks a new branch out at `dir`, and returns the place in it that corresponds to `cwd`.
pub fn create(cwd: &Path, name: &str, dir: &Path, copy: &[String]) -> Result<PathBuf> {
    check(cwd, name)?;
    let (repository, inside) = locate(cwd)?;
    let dir = std::path::absolute(dir).map_err(cannot("open", dir))?;
    let workdir: PathBuf = dir.join(inside).components().collect();
    let furnish = || {
        repository.add_worktree(&dir, &["--no-track", "-b", name])?;
        fs::create_dir_all(&workdir).map_err(cannot("create", &workdir))?;
        copy_listed(copy, cwd, &workdir)
    };
    let furnished = furnish();
    if furnished.is_err() {
        // Otherwise the launch, once mended, would find its name taken.
        Repository::at(&dir).map(|own| own.remove_worktree(&["--force"]));
        let _ = git(cwd, &["branch", "--delete", name]);
    }
    furnished.map(|()| workdir)
}
