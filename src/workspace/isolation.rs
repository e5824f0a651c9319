//! A private copy of the workspace for each writer.
//!
//! A project's trees are numbered, and shared by all of its runs. Tree `n` is taken, and may hold
//! the only copy of someone's work, exactly while the file `n.claim` lies beside it.

use std::collections::HashMap;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use serde::{Deserialize, Serialize};

use super::apply::copy;
use super::git::{Repository, git};
use super::objects::{Hash, write_whole};
use super::tree::Kind;
use super::{Credit, Result, Saved, Workspace, cannot, lock_dir, refuse};
use crate::program::{Id, Step};
use crate::run::SavePoint;
use crate::store::file::write_json;

/// The trees of one workspace.
pub struct Trees {
    pub(super) dir: PathBuf,
    main: Arc<Workspace>,
    /// All of the repository. The run's workspace may be a directory in it, at `inside`.
    pub(super) whole: Arc<Workspace>,
    pub(super) inside: PathBuf,
    copy: Vec<String>,
    setup: Option<String>,
    /// Kept open for their caches.
    opened: Mutex<HashMap<PathBuf, Arc<Workspace>>>,
}

/// A tree that a step has taken.
pub struct Tree {
    /// What corresponds to the run's workspace.
    pub workspace: Arc<Workspace>,
    pub(super) whole: Arc<Workspace>,
    pub(super) claim: Claim,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Claim {
    pub run_id: Id,
    pub step: Id,
    /// The set-up command, while it is still to be run.
    pub setup: Option<String>,
    /// The user's tree, when this one was made from it.
    pub origin: SavePoint,
    /// This tree before the worker: all of it, and the workspace in it.
    pub start: SavePoint,
    pub base: SavePoint,
    /// This tree as the worker left it, before any check ran.
    pub worked: Option<SavePoint>,
    pub merged: bool,
}

impl Claim {
    pub fn file(top: &Path) -> PathBuf {
        top.with_extension("claim")
    }

    pub fn read(top: &Path) -> Option<Self> {
        serde_json::from_slice(&fs::read(Self::file(top)).ok()?).ok()
    }

    pub fn write(&self, top: &Path) -> Result<()> {
        write_json(&Self::file(top), self).map_err(cannot("write", &Self::file(top)))
    }
}

/// Holds the set-up command that the tree has had.
pub(super) fn setup_record(top: &Path) -> PathBuf {
    top.with_extension("setup")
}

impl Trees {
    /// `copy` lists ignored files that a tree needs, and `setup` is a shell line that prepares one.
    pub fn new(
        home_dir: &Path,
        main: Arc<Workspace>,
        copy: &[String],
        setup: Option<&str>,
    ) -> Result<Self> {
        let top = main.repository.as_ref().map_or(&main.root, |repository| &repository.top);
        let dir = home_dir.join(format!("trees-{}", Hash::of(top.as_os_str().as_bytes())));
        fs::create_dir_all(&dir).map_err(cannot("create", &dir))?;
        let inside = main.root.strip_prefix(top).unwrap_or(Path::new("")).to_owned();
        let whole =
            if *top == main.root { Arc::clone(&main) } else { open_like(&main, top, &inside)? };
        Ok(Self {
            dir: dir.canonicalize().map_err(cannot("open", &dir))?,
            whole,
            inside,
            main,
            copy: copy.into(),
            setup: setup.map(Into::into),
            opened: Mutex::default(),
        })
    }

    /// A tree that matches the workspace as it is now. A free one is reused, with its build cache.
    pub fn take(&self, run_id: &Id, step: &Step) -> Result<Tree> {
        self.main.watch(step);
        let claim = Claim { run_id: run_id.clone(), step: step.id.clone(), ..Claim::default() };
        let turn = lock_dir(&self.dir)?;
        let mut tops = (1..).map(|number: u64| self.dir.join(number.to_string()));
        let top = tops.find(|top| !Claim::file(top).exists()).unwrap_or_default();
        claim.write(&top)?;
        drop(turn);
        self.fill(&top, claim).inspect_err(|_| drop(fs::remove_file(Claim::file(&top))))
    }

    /// The tree whose [`Tree::path`] this is.
    pub fn at(&self, path: &Path) -> Result<Tree> {
        let top = path.ancestors().find(|top| top.parent() == Some(&self.dir));
        let Some((top, claim)) = top.and_then(|top| Some((top, Claim::read(top)?))) else {
            return refuse(format!("the worktree {} is no longer kept", path.display()));
        };
        self.open(top, claim)
    }

    /// Like [`Trees::at`], unless that step has let go of the tree since.
    pub fn held(&self, path: &Path, run_id: &Id, step: &Id) -> Option<Tree> {
        self.at(path).ok().filter(|tree| tree.claim.run_id == *run_id && tree.claim.step == *step)
    }

    fn open(&self, top: &Path, claim: Claim) -> Result<Tree> {
        let whole = self.workspace_at(top, &self.inside)?;
        let workspace = self.workspace_at(&top.join(&self.inside), Path::new(""))?;
        Ok(Tree { workspace, whole, claim })
    }

    fn workspace_at(&self, root: &Path, inside: &Path) -> Result<Arc<Workspace>> {
        let mut opened = self.opened();
        if !opened.contains_key(root) {
            fs::create_dir_all(root).map_err(cannot("create", root))?;
            opened.insert(root.into(), open_like(&self.main, root, inside)?);
        }
        self.watch_in(&opened[root], inside);
        Ok(Arc::clone(&opened[root]))
    }

    fn opened(&self) -> MutexGuard<'_, HashMap<PathBuf, Arc<Workspace>>> {
        self.opened.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Has `workspace` watch what the run's own does, and returns those paths.
    pub(super) fn watch_in(&self, workspace: &Workspace, inside: &Path) -> Vec<PathBuf> {
        let watched = self.main.scanner().rules.watched();
        let paths: Vec<_> = watched.iter().map(|path| inside.join(path)).collect();
        workspace.scanner().rules.watch(paths.iter().cloned());
        paths
    }

    fn fill(&self, top: &Path, claim: Claim) -> Result<Tree> {
        self.check_out(top)?;
        let named = self.watch_in(&self.whole, &self.inside);
        // Not in the middle of a merge.
        let origin = lock_dir(&self.dir).and_then(|_turn| self.whole.save())?.id;
        let mut tree = self.open(top, claim)?;
        let copy = &tree.whole;
        let mut differences = copy.store.compare(copy.tree_now()?, copy.tree_of(&origin)?)?;
        differences.retain(|it| {
            let is_saved = it.new.is_some_and(|new| new.kind != Kind::Ignored);
            !it.has(Kind::Unseen)
                && (is_saved || !it.has(Kind::Ignored) || named.contains(&it.path))
        });
        copy.apply(&differences, &self.whole.root)?;
        copy_listed(&self.copy, &self.main.root, tree.path())?;

        let had = fs::read_to_string(setup_record(top)).ok();
        tree.claim.setup = self.setup.clone().filter(|line| Some(line) != had.as_ref());
        tree.claim.origin = origin;
        tree.set_base().map(|()| tree)
    }

    /// Gives the tree the user's `HEAD` and an index to match. Its files come from a save point,
    /// which no checkout filter alters.
    fn check_out(&self, top: &Path) -> Result<()> {
        let repository = self.whole.repository.as_ref();
        let Some((repository, head)) = repository.and_then(|it| Some((it, it.head()?))) else {
            return Ok(());
        };
        if Repository::at(top).is_none() {
            // Made before the repository was, or forgotten by it. Being free, it holds no work.
            let _ = (fs::remove_dir_all(top), fs::remove_file(setup_record(top)));
            self.opened().retain(|root, _| !root.starts_with(top));
            repository.add_worktree(top, &["--force", "--detach", "--no-checkout"])?;
        }
        // Not through `HEAD`'s branch: a worker may have switched to one.
        git(top, &["update-ref", "--no-deref", "HEAD", &head])?;
        git(top, &["read-tree", "--reset", "HEAD"]).map(drop)
    }

    /// Frees the tree at `path` for reuse. Call it only once the journal has the attempt's end:
    /// until then a resumed run comes back to the tree.
    pub fn release(&self, path: &Path) -> Result<()> {
        let file = Claim::file(&self.at(path)?.whole.root);
        fs::remove_file(&file).map_err(cannot("delete", &file))
    }
}

/// Opens `root` with the store and placeholders of `main`, whose place in it is `inside`.
fn open_like(main: &Workspace, root: &Path, inside: &Path) -> Result<Arc<Workspace>> {
    let placed = main.transient.iter().map(|name| inside.join(name).to_string_lossy().into_owned());
    Workspace::open(&main.store.dir, root, &placed.collect::<Vec<_>>()).map(Arc::new)
}

impl Tree {
    /// Where the worker works.
    pub fn path(&self) -> &Path {
        &self.workspace.root
    }

    /// The workspace before the first worker, however many attempts have been made in it since.
    pub fn base(&self) -> &SavePoint {
        &self.claim.base
    }

    /// A command to run in [`Tree::path`] before [`Tree::finish_setup`].
    pub fn setup(&self) -> Option<&str> {
        self.claim.setup.as_deref()
    }

    /// Keeps what the set-up command did from counting as the worker's.
    pub fn finish_setup(&mut self) -> Result<()> {
        let (line, before) =
            (self.claim.setup.take().unwrap_or_default(), self.claim.start.clone());
        self.set_base()?;
        let changes = self.whole.store.changes(&before, &self.claim.start, Credit::All)?;
        // Reuse takes back changes to saved files, so then the command must run again.
        if changes.files.iter().all(|file| file.unsaved) {
            let record = setup_record(&self.whole.root);
            write_whole(&record, line.as_bytes()).map_err(cannot("write", &record))?;
        }
        Ok(())
    }

    /// Saves the worker's result. This is what a merge takes, without the checks' by-products.
    pub fn measure(&self) -> Result<Saved> {
        let worked = Some(self.whole.save()?.id);
        // An earlier attempt may have been merged, and have failed only afterwards.
        Claim { worked, merged: false, ..self.claim.clone() }.write(&self.whole.root)?;
        self.workspace.save()
    }

    fn set_base(&mut self) -> Result<()> {
        (self.claim.start, self.claim.base) = (self.whole.save()?.id, self.workspace.save()?.id);
        self.claim.write(&self.whole.root)
    }

    /// Whether there is nothing in it to lose: no changed file, and no commit.
    pub fn is_clean(&self) -> Result<bool> {
        let changes =
            self.whole.store.changes(&self.claim.start, &self.whole.save()?.id, Credit::All)?;
        Ok(changes.files.is_empty() && !changes.committed)
    }
}

/// Copies the files that the user's config lists. A folder is copied only the first time.
pub(super) fn copy_listed(paths: &[String], from: &Path, to: &Path) -> Result<()> {
    for path in paths.iter().map(Path::new) {
        if !path.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir)) {
            let path = path.display();
            return refuse(format!("cannot copy {path} to a worktree: it is outside the project"));
        }
        let (from, to) = (from.join(path), to.join(path));
        // A link is followed, since a relative one would lead nowhere from the worktree.
        if let Some(from) = from.canonicalize().ok().filter(|_| !to.is_dir()) {
            copy(&from, &to).map_err(cannot("copy", &from))?;
        }
    }
    Ok(())
}
