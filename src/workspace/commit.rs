//! Puts the work in a run's own worktree on its branch.

use std::collections::{BTreeSet, HashSet};
use std::fs::{self, File};
use std::io::{Seek, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use super::branch::{dirty, locate};
use super::git::{Repository, git, git_line, git_paths, git_with};
use super::{Result, cannot, lock_dir, shown};
use crate::run::{ChangeKind, FileChange, Text};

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

/// One step's turn at a run's worktree.
pub struct Committer {
    repository: Repository,
    /// Where the run works in it.
    inside: PathBuf,
    _turn: File,
}

impl Committer {
    /// Returns to `branch` if a worker has left it. The files stay as they are.
    pub fn open(workdir: &Path, branch: &str) -> Result<Self> {
        let (repository, inside) = locate(workdir)?;
        let _turn = lock_dir(&repository.git_dir)?;
        let (top, full) = (&repository.top, format!("refs/heads/{branch}"));
        let has_left = !git_line(top, &["symbolic-ref", "HEAD"]).is_ok_and(|head| head == full);
        // A branch that is gone was renamed, and `HEAD` went with it.
        if has_left && git(top, &["rev-parse", "--verify", &full]).is_ok() {
            git(top, &["symbolic-ref", "HEAD", &full])?;
            git(top, &["reset", "--quiet"])?;
        }
        Ok(Self { repository, inside, _turn })
    }

    /// Commits those of `files` that differ from `HEAD`, and nothing that another step has staged.
    pub fn commit(&self, files: &[FileChange], message: &str) -> Result<Option<Text>> {
        self.commit_paths(&self.choose(files)?, message)
    }

    /// The run's last commit, which also takes the edits beside the run's directory, such as a
    /// lock file's. Returns the work that no commit could take.
    pub fn conclude(&self, files: &[FileChange], message: &str) -> Result<BTreeSet<Text>> {
        let top = &self.repository.top;
        let is_beside = |path: &PathBuf| !path.starts_with(&self.inside);
        let mut paths = self.choose(files)?;
        paths.extend(dirty(top, "--untracked-files=no")?.into_iter().filter(is_beside));
        self.commit_paths(&paths, message)?;

        let tracked = git_paths(top, &["ls-files", "-z"])?;
        let is_tracked = |path: &Path| path != "" && tracked.contains(path.as_os_str().as_bytes());
        // Git's status covers a submodule only once it has been checked out.
        let is_covered = |path: &Path| is_tracked(path) && self.is_present(path);
        let saved = files.iter().filter(|file| !file.unsaved).map(|file| self.place_of(file));
        let unseen = saved.filter(|it| self.is_present(it) && !it.ancestors().any(is_covered));
        let mut left = dirty(top, "--untracked-files=normal")?;
        left.retain(|path| is_tracked(path) || is_beside(path));
        Ok(left.into_iter().chain(unseen).map(|path| shown(&path)).collect())
    }

    fn place_of(&self, file: &FileChange) -> PathBuf {
        self.inside.join(&*file.path)
    }

    /// Whether the folder is a repository of its own.
    fn is_nested(&self, path: &Path) -> bool {
        self.repository.top.join(path).join(".git").exists()
    }

    /// The paths by which git knows those of `files` that it has yet to commit.
    fn choose(&self, files: &[FileChange]) -> Result<Vec<PathBuf>> {
        let Repository { top, git_dir, .. } = &self.repository;
        let places: Vec<_> = files.iter().map(|file| self.place_of(file)).collect();
        let work: String = places.iter().map(|place| format!("{}\n", shown(place))).collect();
        let work_list = File::options().create(true).append(true).open(git_dir.join(WORK_LIST));
        work_list
            .and_then(|mut file| file.write_all(work.as_bytes()))
            .map_err(cannot("write", git_dir))?;

        // A change's path is only as shown; git has the exact bytes, and leaves out ignored files.
        // It shows a submodule in the place of the files in it.
        let mut wanted: HashSet<_> =
            places.iter().flat_map(|it| it.ancestors()).map(shown).collect();
        self.once_ignored(files)?.iter().for_each(|secret| _ = wanted.remove(&shown(secret)));
        let mut chosen = Vec::new();
        for path in dirty(top, "--untracked-files=all")? {
            if path.as_os_str().as_bytes().ends_with(b"/") {
                // A worker has made a repository here, so git doesn't list the files.
                let saved = files.iter().filter(|it| !it.unsaved).map(|it| self.place_of(it));
                chosen.extend(saved.filter(|place| place.starts_with(&path)));
            } else if wanted.contains(&shown(&path)) {
                chosen.push(path);
            }
        }
        Ok(chosen)
    }

    /// Those of `files` that no step made and no commit holds. A worker that rewrites `.gitignore`
    /// uncovers them, and they may be secrets.
    fn once_ignored(&self, files: &[FileChange]) -> Result<Vec<PathBuf>> {
        let is_added = |file: &&FileChange| file.kind == ChangeKind::Added;
        let made: HashSet<_> = files.iter().filter(is_added).map(|file| &file.path).collect();
        let found = files.iter().filter(|file| file.unsaved && !made.contains(&file.path));
        let mut found: Vec<_> = found.map(|file| self.place_of(file)).collect();
        if !found.is_empty() {
            let list = ["ls-tree", "-r", "-z", "--name-only", "HEAD"];
            let committed = git_paths(&self.repository.top, &list)?;
            found.retain(|place| !committed.contains(place.as_os_str().as_bytes()));
        }
        Ok(found)
    }

    /// Stages in an index of its own: `git commit --only` fails on a file that became a folder.
    fn commit_paths(&self, paths: &[PathBuf], message: &str) -> Result<Option<Text>> {
        if paths.is_empty() {
            return Ok(None);
        }
        let Repository { top, git_dir, .. } = &self.repository;
        let scratch = tempfile::tempdir_in(git_dir).map_err(cannot("write in", git_dir))?;
        let index = scratch.path().join("index");
        let staging = |args: &[&str], input| git_with(top, args, Some(&index), input);
        let (present, gone): (Vec<_>, Vec<_>) = paths.iter().partition(|it| self.is_present(it));
        staging(&["read-tree", "HEAD"], Stdio::null())?;
        staging(&["update-index", "--force-remove", "-z", "--stdin"], listed(gone)?)?;
        staging(&["update-index", "--add", "--replace", "-z", "--stdin"], listed(present)?)?;
        let tree = staging(&["write-tree"], Stdio::null())?;
        let tree = String::from_utf8_lossy(tree.trim_ascii());

        let mut commit = None;
        if tree != git_line(top, &["rev-parse", "HEAD^{tree}"])? {
            let has_identity = git(top, &["var", "GIT_COMMITTER_IDENT"]).is_ok();
            let stand_in = ["-c", "user.name=Bullswarm", "-c", "user.email=bullswarm@localhost"];
            // Nobody is there to unlock a signing key.
            let args = ["commit-tree", "--no-gpg-sign", "-p", "HEAD", "-m", message, &tree];
            let id =
                git_line(top, &[if has_identity { &[] } else { &stand_in[..] }, &args].concat())?;
            git(top, &["update-ref", "-m", message, "HEAD", &id])?;
            commit = Some(id.into());
        }
        let reset = ["reset", "--quiet", "--pathspec-from-file=-", "--pathspec-file-nul"];
        git_with(top, &reset, None, listed(paths)?).map(|_| commit)
    }

    /// Whether the path holds a file, a link or a submodule, with no link on the way to it.
    fn is_present(&self, path: &Path) -> bool {
        let full = self.repository.top.join(path);
        full.symlink_metadata().is_ok_and(|found| !found.is_dir() || self.is_nested(path))
            && full.parent().is_some_and(|dir| dir.canonicalize().is_ok_and(|real| real == dir))
    }
}

/// As input for git.
fn listed<'a>(paths: impl IntoIterator<Item = &'a PathBuf>) -> Result<Stdio> {
    let entries = paths.into_iter().flat_map(|path| [path.as_os_str().as_bytes(), b"\0"]);
    let write = || {
        let mut file = tempfile::tempfile()?;
        file.write_all(&entries.collect::<Vec<_>>().concat())?;
        file.rewind().map(|()| file.into())
    };
    write().map_err(cannot("write", &std::env::temp_dir()))
}
