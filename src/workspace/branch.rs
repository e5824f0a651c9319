//! A run on a branch of its own: one worktree, and a commit for each step.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{Seek, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::git::{Repository, git, git_line, git_reading};
use super::isolation::copy_listed;
use super::{Result, WorkspaceError, cannot, lock_dir, shown};
use crate::run::{FileChange, Text};

fn refuse<T>(why: String) -> Result<T> {
    Err(WorkspaceError::Refused(why.into()))
}

/// The repository, and where `dir` is in it.
fn locate(dir: &Path) -> Result<(Repository, PathBuf)> {
    let dir = dir.canonicalize().map_err(cannot("open", dir))?;
    let Some(repository) = Repository::around(&dir) else {
        return refuse(format!(
            "a branch needs a git repository, and {} is not in one",
            dir.display()
        ));
    };
    let inside = dir.strip_prefix(&repository.top).unwrap_or(Path::new("")).to_owned();
    Ok((repository, inside))
}

/// What differs from `HEAD` in `dir`, relative to the top of the repository.
fn dirty(dir: &Path, untracked: &str) -> Result<Vec<PathBuf>> {
    let status = git(dir, ["status", "--porcelain", "-z", "--no-renames", untracked, "--", "."])?;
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
    let is_dirty = !git(cwd, ["status", "--porcelain"])?.is_empty();
    if repository.head().is_none() {
        refuse("a branch starts from a commit, and this repository has none yet".into())
    } else if name.starts_with('-')
        || name == "HEAD"
        || git(cwd, ["check-ref-format", &full]).is_err()
    {
        refuse(format!("{name:?} is not a valid branch name"))
    } else if git(cwd, ["rev-parse", "--verify", &full]).is_ok() {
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

/// Lists, in a worktree's git directory, the steps' files that no save point holds.
const UNSAVED_LIST: &str = "bullswarm-unsaved";

fn note_unsaved(git_dir: &Path, paths: impl Iterator<Item = PathBuf>) -> Result<()> {
    let file = git_dir.join(UNSAVED_LIST);
    let lines: String = paths.map(|path| format!("{}\n", path.display())).collect();
    let append =
        || File::options().create(true).append(true).open(&file)?.write_all(lines.as_bytes());
    if lines.is_empty() { Ok(()) } else { append().map_err(cannot("write", &file)) }
}

/// Whether all of the work in a run's worktree is on its branch. A file that git ignores never is.
pub(super) fn is_committed(Repository { top, git_dir, .. }: &Repository) -> bool {
    let says_nothing = |args: &[&str]| git(top, args).is_ok_and(|printed| printed.is_empty());
    let unsaved = fs::read_to_string(git_dir.join(UNSAVED_LIST)).unwrap_or_default();
    let mut present = unsaved.lines().filter(|path| top.join(path).exists());
    git(top, ["symbolic-ref", "HEAD"]).is_ok()
        && says_nothing(&["status", "--porcelain", "--untracked-files=normal"])
        && present.all(|path| says_nothing(&["ls-files", "--others", "--", path]))
}

/// Commits those of `files` that differ from `HEAD`, and nothing that another step has staged.
pub fn commit(workdir: &Path, files: &[FileChange], message: &str) -> Result<Option<Text>> {
    if files.is_empty() {
        return Ok(None);
    }
    let (Repository { top, git_dir, .. }, inside) = locate(workdir)?;
    let _turn = lock_dir(&git_dir)?;
    note_unsaved(&git_dir, files.iter().filter(|it| it.unsaved).map(|it| inside.join(&*it.path)))?;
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
    git_reading(
        &top,
        ["update-index", "--add", "--remove", "--replace", "-z", "--stdin"],
        list()?,
    )?;

    let stand_in = ["-c", "user.name=Bullswarm", "-c", "user.email=bullswarm@localhost"];
    let has_identity = git(&top, ["var", "GIT_COMMITTER_IDENT"]).is_ok();
    // Nobody is there to unlock a signing key.
    let commit = ["commit", "--quiet", "--no-gpg-sign", "--allow-empty", "--message", message];
    let only = ["--only", "--pathspec-from-file=-", "--pathspec-file-nul"];
    let args = stand_in.iter().filter(|_| !has_identity).chain(&commit).chain(&only);
    git_reading(&top, args, list()?)?;
    Ok(Some(git_line(&top, ["rev-parse", "HEAD"])?.into()))
}
