//! Splits a workspace into what a read-only worker must leave alone, and what its tests may write.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use jiff::Timestamp;

use crate::run::Text;
use crate::workspace::Repository;

/// How long after a command began we may hear of it.
const LAG_SECONDS: i64 = 2;

/// Build directories that may not exist yet, each with the file that calls for it.
const BUILD_DIRS: [(&str, &str); 2] = [("Cargo.toml", "target"), ("package.json", "node_modules")];

pub struct Territory {
    /// Top-level directories that git ignores, and the usual build directories.
    pub outputs: Vec<PathBuf>,
    /// Every other top-level entry that the user has not allowed.
    pub sources: Vec<PathBuf>,
    /// The repository's own directory, which may lie outside the workspace.
    pub git: Option<PathBuf>,
}

impl Territory {
    pub fn of(cwd: &Path, allowed: &[PathBuf]) -> Self {
        let all: BTreeSet<PathBuf> = entries(cwd).collect();
        let mut walk = ignore::WalkBuilder::new(cwd);
        walk.max_depth(Some(1)).hidden(false).ignore(false).git_global(false);
        let kept: BTreeSet<PathBuf> = walk.build().flatten().map(|e| e.into_path()).collect();

        // Agents keep their settings, and users their secrets, in ignored hidden directories.
        let hidden = |path: &Path| path.file_name().is_some_and(|it| it.as_bytes()[0] == b'.');
        let cache = |path: &Path| path.join("CACHEDIR.TAG").exists();
        let ignored =
            all.difference(&kept).filter(|path| path.is_dir() && (!hidden(path) || cache(path)));
        let called_for = BUILD_DIRS.iter().filter(|(marker, _)| all.contains(&cwd.join(marker)));
        let mut outputs: BTreeSet<PathBuf> = ignored.cloned().collect();
        outputs.extend(called_for.map(|(_, dir)| cwd.join(dir)));
        // What git tracks is source, whatever its name or a .gitignore says.
        let repository = Repository::around(cwd);
        let is_tracked = |path: &Path| repository.as_ref().is_some_and(|it| it.tracks(path));
        outputs.retain(|path| !path.is_symlink() && !is_tracked(path));
        let sources =
            all.difference(&outputs).filter(|it| !allowed.contains(it)).cloned().collect();
        let git = repository.and_then(|it| it.common_dir.canonicalize().ok());
        Self { outputs: outputs.into_iter().collect(), sources, git }
    }
}

/// Notices new top-level entries, which a sandbox that protects a list of paths can't prevent.
pub struct Strays {
    cwd: PathBuf,
    known: BTreeSet<PathBuf>,
    pub names: Vec<Text>,
}

impl Strays {
    pub fn new(cwd: &Path, allowed: Vec<PathBuf>) -> Self {
        Self { cwd: cwd.into(), known: entries(cwd).chain(allowed).collect(), names: Vec::new() }
    }

    /// A command has ended. What appeared before it began is someone else's.
    pub fn look(&mut self, began: Timestamp) {
        for path in entries(&self.cwd).filter(|path| self.known.insert(path.clone())) {
            let is_since = |file: fs::Metadata| file.ctime() >= began.as_second() - LAG_SECONDS;
            if path.symlink_metadata().is_ok_and(is_since) {
                let name = path.file_name().unwrap_or_default().to_string_lossy();
                self.names.push(Text::from(&*name));
            }
        }
    }
}

fn entries(dir: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(dir).into_iter().flatten().flatten().map(|entry| entry.path())
}
