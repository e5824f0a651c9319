//! A run on a branch of its own: one worktree, and a commit for each step.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{Seek, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::git::{Repository, git, git_line, git_paths, git_reading};
use super::isolation::copy_listed;
use super::{Result, cannot, lock_dir, refuse, shown};
use crate::run::{FileChange, Text};

/// The repository, and where `dir` is in it.
fn locate(dir: &Path) -> Result<(Repository, PathBuf)> {
    let dir = dir.canonicalize().map_err(cannot("open", dir))?;
    match Repository::around(&dir) {
        Some(repository) => Ok((repository.clone(), repository.inside(&dir))),
        None => {
            refuse(format!("a branch needs a git repository, and {} is not in one", shown(&dir)))
        }
    }
}

/// What differs from `HEAD` in `dir`, relative to the top of the repository.
fn dirty(dir: &Path, untracked: &str) -> Result<Vec<PathBuf>> {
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
    repository.add_worktree(&dir, &["--no-track", "-b", name])?;
    let workdir: PathBuf = dir.join(inside).components().collect();
    fs::create_dir_all(&workdir).map_err(cannot("create", &workdir))?;
    copy_listed(copy, cwd, &workdir).map(|()| workdir)
}

/// Lists, in a worktree's git directory, every file that a step has changed there.
const WORK_LIST: &str = "bullswarm-work";

/// Whether all of the work in a run's worktree is on its branch. An ignored file never is.
pub(super) fn is_committed(Repository { top, git_dir, .. }: &Repository) -> bool {
    let tracked = git_paths(top, &["ls-files", "-z"]).unwrap_or_default();
    let work = fs::read_to_string(git_dir.join(WORK_LIST)).unwrap_or_default();
    git(top, &["symbolic-ref", "HEAD"]).is_ok()
        && dirty(top, "--untracked-files=normal").is_ok_and(|paths| paths.is_empty())
        && work.lines().all(|path| tracked.contains(path.as_bytes()) || !top.join(path).is_file())
}

/// Commits those of `files` that differ from `HEAD`, and nothing that another step has staged.
pub fn commit(workdir: &Path, files: &[FileChange], message: &str) -> Result<Option<Text>> {
    if files.is_empty() {
        return Ok(None);
    }
    let (Repository { top, git_dir, .. }, inside) = locate(workdir)?;
    let _turn = lock_dir(&git_dir)?;
    let work: String =
        files.iter().map(|it| format!("{}\n", shown(&inside.join(&*it.path)))).collect();
    let work_list = File::options().create(true).append(true).open(git_dir.join(WORK_LIST));
    work_list
        .and_then(|mut file| file.write_all(work.as_bytes()))
        .map_err(cannot("write", &git_dir))?;

    // A change's path is only as shown; git has the exact bytes, and leaves out ignored files.
    let wanted: HashSet<_> = files.iter().map(|file| &file.path).collect();
    let is_wanted =
        |path: &&PathBuf| path.strip_prefix(&inside).is_ok_and(|it| wanted.contains(&shown(it)));
    let dirty = dirty(&top, "--untracked-files=all")?;
    let chosen =
        dirty.iter().filter(is_wanted).flat_map(|path| [path.as_os_str().as_bytes(), b"\0"]);
    let chosen = chosen.collect::<Vec<_>>().concat();
    if chosen.is_empty() {
        return Ok(None);
    }
    let list = || {
        let mut file = tempfile::tempfile()?;
        file.write_all(&chosen).and_then(|()| file.rewind()).map(|()| file.into())
    };
    let list = || list().map_err(cannot("write", &std::env::temp_dir()));
    let stage = ["update-index", "--add", "--remove", "--replace", "-z", "--stdin"];
    git_reading(&top, &stage, list()?)?;

    let stand_in = ["-c", "user.name=Bullswarm", "-c", "user.email=bullswarm@localhost"];
    let has_identity = git(&top, &["var", "GIT_COMMITTER_IDENT"]).is_ok();
    // Nobody is there to unlock a signing key.
    let commit = ["commit", "--quiet", "--no-gpg-sign", "--allow-empty", "--message", message];
    let only = ["--only", "--pathspec-from-file=-", "--pathspec-file-nul"];
    let args = stand_in.iter().filter(|_| !has_identity).chain(&commit).chain(&only);
    git_reading(&top, &Vec::from_iter(args), list()?)?;
    Ok(Some(git_line(&top, &["rev-parse", "HEAD"])?.into()))
}
