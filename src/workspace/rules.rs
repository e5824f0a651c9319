//! How closely a save point looks at each path.

use std::collections::{BTreeSet, HashMap};
use std::ffi::OsStr;
use std::fs;
use std::ops::Bound;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use ignore::gitignore::{Gitignore, GitignoreBuilder};

use super::git::{Repository, git_paths};
use super::objects::Hash;
use super::stamps::stamp;

/// Never anyone's work, even when committed.
const TOOL_FILES: &[&str] = &[
    ".DS_Store",
    ".git",
    ".gradle",
    ".hg",
    ".jj",
    ".mypy_cache",
    ".next",
    ".nuxt",
    ".parcel-cache",
    ".pytest_cache",
    ".ruff_cache",
    ".svn",
    ".terraform",
    ".tox",
    ".turbo",
    ".venv",
    "__pycache__",
    "node_modules",
];
/// Build output where git ignores it, or untracked at the top of a project. Elsewhere, source.
const BUILD_FOLDERS: &[&str] = &["_build", "build", "coverage", "dist", "target", "venv"];
const MANIFESTS: &[&str] = &[
    "CMakeLists.txt",
    "Cargo.toml",
    "build.gradle",
    "build.gradle.kts",
    "package.json",
    "pom.xml",
    "pyproject.toml",
    "setup.py",
];
/// Build output where git ignores it.
const BUILD_EXTENSIONS: &[&str] =
    &["a", "class", "d", "log", "o", "obj", "pyc", "so", "tsbuildinfo"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Care {
    Save,
    /// Only notice changes. Ignored files hold secrets and databases: they stay out of diffs and
    /// of the store, and no rewind touches them.
    Notice,
    Skip,
}

/// One entry of a directory that is being walked.
pub(super) struct Visit<'a> {
    pub path: &'a Path,
    pub name: &'a OsStr,
    pub is_dir: bool,
    /// The care that the directory itself got.
    pub inherited: Care,
}

#[derive(Default)]
pub(super) struct Rules {
    root: PathBuf,
    pub repository: Option<Repository>,
    /// Bullswarm's own files, where they lie inside the tree.
    home: PathBuf,
    /// The ignore files that apply where the walk is, outermost first.
    ignores: Vec<Arc<Gitignore>>,
    outer_ignores: usize,
    compiled: HashMap<PathBuf, (Vec<u8>, Arc<Gitignore>)>,
    watched: Paths,
    tracked: Paths,
    /// The stamp of the index that `tracked` was read from.
    index: Option<Hash>,
    /// This scan has checked that stamp.
    index_is_fresh: bool,
}

impl Rules {
    pub fn new(root: &Path, store_dir: &Path) -> Self {
        let home = store_dir.parent().filter(|home| !root.starts_with(home)).unwrap_or(store_dir);
        // A tree that the repository around it ignores stands alone.
        let around = Repository::around(root).and_then(|it| Some((outer_ignores(&it, root)?, it)));
        let (ignores, repository) = around.unzip();
        let ignores = ignores.unwrap_or_default();
        let (root, home, outer_ignores) = (root.into(), home.into(), ignores.len());
        Self { root, repository, home, ignores, outer_ignores, ..Self::default() }
    }

    pub fn watch(&mut self, paths: impl Iterator<Item = PathBuf>) {
        self.watched.0.extend(paths.map(|path| path.into_os_string().into_vec()));
    }

    pub fn watched(&self) -> Vec<PathBuf> {
        self.watched.0.iter().map(|path| OsStr::from_bytes(path).into()).collect()
    }

    pub fn begin_scan(&mut self) {
        self.ignores.truncate(self.outer_ignores);
        self.index_is_fresh = false;
    }

    /// Applies the `.gitignore` of `dir` until [`Rules::leave`].
    pub fn enter(&mut self, dir: &Path) {
        let file = dir.join(".gitignore");
        let text = fs::read(&file).unwrap_or_default();
        let known = self.compiled.get(dir).filter(|(known, _)| *known == text);
        let rules = known.map_or_else(|| compile(dir, &file), |(_, rules)| rules.clone());
        self.compiled.insert(dir.to_owned(), (text, rules.clone()));
        self.ignores.push(rules);
    }

    pub fn leave(&mut self) {
        self.ignores.pop();
    }

    pub fn care(&mut self, visit: &Visit) -> Care {
        if self.is_never_work(visit) {
            return Care::Skip;
        }
        let ignored =
            visit.inherited != Care::Save || is_ignored(&self.ignores, visit.path, visit.is_dir);
        if visit.inherited == Care::Skip || self.is_build_output(visit, ignored) {
            Care::Skip
        } else if ignored {
            Care::Notice
        } else {
            Care::Save
        }
    }

    fn is_never_work(&self, visit: &Visit) -> bool {
        is_among(visit.name, TOOL_FILES) || visit.path.as_os_str() == self.home
    }

    fn is_build_output(&mut self, visit: &Visit, ignored: bool) -> bool {
        if !visit.is_dir {
            let extension = Path::new(visit.name).extension();
            return ignored && extension.is_some_and(|it| is_among(it, BUILD_EXTENSIONS));
        }
        let parent = visit.path.parent().unwrap_or(visit.path);
        let tops_project =
            || parent == self.root || MANIFESTS.iter().any(|it| parent.join(it).exists());
        is_among(visit.name, BUILD_FOLDERS)
            && (ignored || (tops_project() && !self.is_tracked(visit)))
    }

    /// Whether git tracks the file, or one in the directory, in spite of its name or `.gitignore`.
    pub fn is_tracked(&mut self, visit: &Visit) -> bool {
        let repository = self.repository.as_ref().filter(|_| !self.is_never_work(visit));
        let Some(repository) = repository else { return false };
        if !self.index_is_fresh {
            let index = fs::metadata(repository.git_dir.join("index")).ok().map(|it| stamp(&it));
            if index != self.index {
                self.tracked =
                    Paths(git_paths(&self.root, &["ls-files", "-z"]).unwrap_or_default());
            }
            (self.index, self.index_is_fresh) = (index, true);
        }
        self.tracked.holds(self.relative(visit.path), visit.is_dir)
    }

    /// Whether a step names the file, or one in the directory.
    pub fn is_watched(&self, visit: &Visit) -> bool {
        self.watched.holds(self.relative(visit.path), visit.is_dir)
    }

    pub fn relative<'a>(&self, path: &'a Path) -> &'a [u8] {
        let below = &path.as_os_str().as_bytes()[self.root.as_os_str().len()..];
        below.strip_prefix(b"/").unwrap_or(below)
    }
}

#[derive(Default)]
struct Paths(BTreeSet<Vec<u8>>);

impl Paths {
    fn holds(&self, path: &[u8], is_dir: bool) -> bool {
        if !is_dir {
            return self.0.contains(path);
        }
        let prefix = [path, b"/"].concat();
        let mut from = self.0.range::<[u8], _>((Bound::Included(&prefix[..]), Bound::Unbounded));
        from.next().is_some_and(|first| first.starts_with(&prefix))
    }
}

fn is_among(name: &OsStr, names: &[&str]) -> bool {
    names.iter().any(|known| name == *known)
}

fn is_ignored(ignores: &[Arc<Gitignore>], path: &Path, is_dir: bool) -> bool {
    let mut matches = ignores.iter().rev().map(|rules| rules.matched(path, is_dir));
    matches.find(|found| !found.is_none()).is_some_and(|found| found.is_ignore())
}

/// Like git, skips the lines that it can't read.
fn compile(dir: &Path, file: &Path) -> Arc<Gitignore> {
    let mut builder = GitignoreBuilder::new(dir);
    builder.add(file);
    Arc::new(builder.build().unwrap_or_else(|_| Gitignore::empty()))
}

/// The rules from above `root`, unless they ignore `root` itself.
fn outer_ignores(repository: &Repository, root: &Path) -> Option<Vec<Arc<Gitignore>>> {
    let top = &repository.top;
    let global = Arc::new(GitignoreBuilder::new(top).build_global().0);
    let mut ignores = vec![global, compile(top, &repository.common_dir.join("info/exclude"))];
    let mut dir = top.clone();
    for name in &repository.inside(root) {
        ignores.push(compile(&dir, &dir.join(".gitignore")));
        dir.push(name);
        if is_ignored(&ignores, &dir, true) {
            return None;
        }
    }
    ignores.retain(|rules| !rules.is_empty());
    Some(ignores)
}
