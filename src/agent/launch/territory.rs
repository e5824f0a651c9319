//! Splits a workspace into what a read-only worker must leave alone, and what its tests may write.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

/// Build directories that may not exist yet, each with the file that calls for it.
const BUILD_DIRS: [(&str, &str); 2] = [("Cargo.toml", "target"), ("package.json", "node_modules")];

pub struct Territory {
    /// Top-level directories that git ignores, and the usual build directories.
    pub outputs: Vec<PathBuf>,
    /// Every other top-level entry.
    pub sources: Vec<PathBuf>,
    /// The repository's own directories, which may lie outside the workspace.
    pub git: Vec<PathBuf>,
}

impl Territory {
    pub fn of(cwd: &Path) -> Self {
        let entries = fs::read_dir(cwd).into_iter().flatten().flatten();
        let all: BTreeSet<PathBuf> = entries.map(|entry| entry.path()).collect();
        let mut walk = ignore::WalkBuilder::new(cwd);
        walk.max_depth(Some(1)).hidden(false).ignore(false).git_global(false);
        let kept: BTreeSet<PathBuf> = walk.build().flatten().map(|e| e.into_path()).collect();

        // Agents keep their settings, and users their secrets, in ignored hidden directories.
        let hidden = |path: &Path| {
            path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
        };
        let cache = |path: &Path| path.join("CACHEDIR.TAG").exists();
        let ignored =
            all.difference(&kept).filter(|path| path.is_dir() && (!hidden(path) || cache(path)));
        let called_for = BUILD_DIRS.iter().filter(|(marker, _)| all.contains(&cwd.join(marker)));
        let mut outputs: BTreeSet<PathBuf> = ignored.cloned().collect();
        outputs.extend(called_for.map(|(_, dir)| cwd.join(dir)));
        outputs.retain(|path| !path.is_symlink());
        let sources = all.difference(&outputs).cloned().collect();
        Self { outputs: outputs.into_iter().collect(), sources, git: git_dirs(cwd) }
    }
}

fn git_dirs(cwd: &Path) -> Vec<PathBuf> {
    let Some(dot_git) = cwd.ancestors().map(|dir| dir.join(".git")).find(|git| git.exists()) else {
        return Vec::new();
    };
    // In a linked worktree `.git` is a file that names a directory, which names the common one.
    let follow = |file: PathBuf, prefix: &str| {
        let named = fs::read_to_string(&file).ok()?;
        file.parent()?.join(named.strip_prefix(prefix)?.trim()).canonicalize().ok()
    };
    let own = follow(dot_git.clone(), "gitdir:").unwrap_or(dot_git);
    vec![follow(own.join("commondir"), "").unwrap_or(own)]
}
