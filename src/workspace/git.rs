//! The git repository around a workspace, when there is one.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use super::{Result, WorkspaceError, lock_dir};
use crate::agent::process::GIT_HOOK_VARIABLES;
use crate::run::Text;

#[derive(Clone, Debug)]
pub struct Repository {
    /// The top of the working tree.
    pub top: PathBuf,
    pub git_dir: PathBuf,
    /// What linked worktrees share: refs and objects.
    pub common_dir: PathBuf,
}

impl Repository {
    /// The one whose working tree begins exactly at `top`.
    pub(super) fn at(top: &Path) -> Option<Self> {
        Self::around(top).filter(|repository| repository.top == top)
    }

    pub fn around(dir: &Path) -> Option<Self> {
        dir.ancestors().find_map(|top| {
            let dot_git = top.join(".git");
            let linked = line(&dot_git).and_then(|it| Some(top.join(it.strip_prefix("gitdir: ")?)));
            let git_dir = Some(linked.unwrap_or(dot_git)).filter(|it| it.join("HEAD").exists())?;
            let common_dir = git_dir.join(line(&git_dir.join("commondir")).unwrap_or_default());
            Some(Self { top: top.to_owned(), git_dir, common_dir })
        })
    }

    /// The commit that is checked out. Every save asks, so it avoids starting git.
    pub fn head(&self) -> Option<String> {
        let head = line(&self.git_dir.join("HEAD"))?;
        match head.strip_prefix("ref: ") {
            None => Some(head),
            // What a repository with its refs in a reftable keeps there.
            Some("refs/heads/.invalid") => {
                git_line(&self.top, &["rev-parse", "--verify", "HEAD"]).ok()
            }
            Some(name) => line(&self.common_dir.join(name)).or_else(|| {
                let packed = fs::read_to_string(self.common_dir.join("packed-refs")).ok()?;
                let mut refs = packed.lines().filter_map(|line| line.split_once(' '));
                refs.find(|(_, packed)| *packed == name).map(|(commit, _)| commit.to_owned())
            }),
        }
    }

    /// Adds a worktree at `HEAD`. Parallel additions trip over each other, so they take turns.
    pub fn add_worktree(&self, dir: &Path, options: &[&str]) -> Result<()> {
        let _turn = lock_dir(&self.common_dir)?;
        let words = ["worktree", "add", "--quiet"].iter().chain(options).map(OsStr::new);
        git(&self.top, &Vec::from_iter(words.chain([dir.as_os_str(), "HEAD".as_ref()]))).map(drop)
    }

    /// Removes this worktree. Git refuses one with changes, unless `options` force it.
    pub(super) fn remove_worktree(&self, options: &[&str]) -> Result<()> {
        let words = ["worktree", "remove"].iter().chain(options).map(OsStr::new);
        git(&self.common_dir, &Vec::from_iter(words.chain([self.top.as_os_str()]))).map(drop)
    }

    /// Whether the index has a file in the directory.
    pub fn tracks(&self, dir: &Path) -> bool {
        git(&self.top, &["ls-files".as_ref(), "--".as_ref(), dir])
            .is_ok_and(|files| !files.is_empty())
    }

    /// Where `dir` is in the working tree.
    pub(super) fn inside(&self, dir: &Path) -> PathBuf {
        dir.strip_prefix(&self.top).unwrap_or(Path::new("")).to_owned()
    }
}

fn line(path: &Path) -> Option<String> {
    fs::read_to_string(path).ok().map(|text| text.trim_end().to_owned())
}

/// Runs git in `dir` and returns what it printed.
pub(super) fn git(dir: &Path, args: &[impl AsRef<OsStr>]) -> Result<Vec<u8>> {
    git_with(dir, args, None, Stdio::null())
}

pub(super) fn git_line(dir: &Path, args: &[&str]) -> Result<String> {
    git(dir, args).map(|output| String::from_utf8_lossy(&output).trim_end().to_owned())
}

/// The paths that git prints with `-z`.
pub(super) fn git_paths(dir: &Path, args: &[&str]) -> Result<BTreeSet<Vec<u8>>> {
    Ok(git(dir, args)?.split(|&byte| byte == 0).map(Vec::from).collect())
}

/// `index` stands in for the repository's own.
pub(super) fn git_with(
    dir: &Path,
    args: &[impl AsRef<OsStr>],
    index: Option<&Path>,
    input: Stdio,
) -> Result<Vec<u8>> {
    let mut command = Command::new("git");
    // A worker can write hooks and settings, and what they name would run outside its sandbox.
    command.args(["-c", "core.hooksPath=/dev/null", "-c", "core.fsmonitor=false"]);
    for name in GIT_HOOK_VARIABLES {
        command.env_remove(name);
    }
    command.envs(index.map(|index| ("GIT_INDEX_FILE", index)));
    command.args(["--no-optional-locks", "--literal-pathspecs"]).args(args);
    let message = match command.current_dir(dir).stdin(input).output() {
        Ok(output) if output.status.success() => return Ok(output.stdout),
        Ok(output) => Text::line(&String::from_utf8_lossy(&output.stderr), 500),
        Err(error) => format!("cannot start it: {error}").into(),
    };
    let mut words = args.iter().map(|arg| arg.as_ref().to_string_lossy());
    let verb = words.find(|word| !word.starts_with('-') && !word.contains('='));
    Err(WorkspaceError::Git { command: verb.unwrap_or_default().into(), message })
}
