//! Brings an isolated writer's work into the user's tree: all of it, or none.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use super::isolation::{Claim, Tree, Trees};
use super::tree::{Difference, Entry, Kind};
use super::{Result, lock_dir, shown};
use crate::program::{DeliverableKind, Step};
use crate::run::{Failure, FailureKind, some_of};

impl Trees {
    /// Merges the work, or says why not. Merging it again changes nothing.
    pub fn merge(&self, tree: &Tree, step: &Step) -> Result<Option<Failure>> {
        let (user, store) = (&self.whole, &self.whole.store);
        let claim = Claim::read(&tree.whole.root).unwrap_or_else(|| tree.claim.clone());
        if claim.merged {
            return Ok(None);
        }
        let (origin, base) = (user.tree_of(&claim.origin)?, user.tree_of(&claim.start)?);
        let worked =
            claim.worked.as_ref().map_or_else(|| tree.whole.tree_now(), |id| user.tree_of(id))?;
        let named = step.files.iter().chain(step.deliverable_paths());
        let named: HashSet<_> = named.map(|path| self.inside.join(path)).collect();

        let mut work = store.compare(base, worked)?;
        let is_by_product =
            |it: &mut Difference| it.has(Kind::Ignored) && !named.contains(&it.path);
        let by_products: Vec<_> = work.extract_if(.., is_by_product).collect();
        let files: Vec<_> = work.iter().filter(|it| it.files().is_some()).collect();
        let only_by_products = files.is_empty() && !by_products.is_empty();
        if only_by_products && step.deliverable() == Some(DeliverableKind::Files) {
            let why = "it changed only ignored files, which are merged only when files names them";
            let paths = by_products.iter().map(|it| &it.path);
            return Ok(self.failure(FailureKind::NotProduced, why, paths));
        }
        let is_stray = |path: &&PathBuf| !step.files.is_empty() && !named.contains(*path);
        let strays = files.iter().map(|it| &it.path).filter(is_stray);
        let why = "it changed files that are not its own";
        if let Some(failure) = self.failure(FailureKind::Ownership, why, strays) {
            return Ok(Some(failure));
        }

        // Only the folders that lead to the work, not those of its by-products.
        let mut wanted: HashSet<&Path> = files.iter().flat_map(|it| it.path.ancestors()).collect();
        wanted.extend(work.iter().filter(|it| it.new.is_none()).map(|it| &*it.path));
        let _turn = lock_dir(&self.dir)?;
        self.watch_in(user, &self.inside);
        let meanwhile = store.compare(origin, user.tree_now()?)?;
        let meanwhile: HashMap<_, _> = meanwhile.into_iter().map(|it| (it.path, it.new)).collect();
        let mut edits = store.compare(origin, worked)?;
        // What is already there was merged before a crash, or made alike by both sides.
        edits.retain(|it| wanted.contains(&*it.path) && meanwhile.get(&it.path) != Some(&it.new));
        let conflicts =
            edits.iter().filter(|it| conflicts(it, &meanwhile, &named)).map(|it| &it.path);
        let why = "not merged, because these changed in the workspace meanwhile";
        if let Some(failure) = self.failure(FailureKind::OwnershipConflict, why, conflicts) {
            return Ok(Some(failure));
        }
        let left = user.apply(&edits, &tree.whole.root)?;
        let why = "merged but for these, which changed in the workspace during the merge";
        match self.failure(FailureKind::OwnershipConflict, why, left.iter()) {
            None => Claim { merged: true, ..claim }.write(&tree.whole.root).map(|()| None),
            failure => Ok(failure),
        }
    }

    fn failure<'a>(
        &self,
        kind: FailureKind,
        why: &str,
        paths: impl Iterator<Item = &'a PathBuf>,
    ) -> Option<Failure> {
        let paths: Vec<_> =
            paths.map(|it| shown(it.strip_prefix(&self.inside).unwrap_or(it))).collect();
        (!paths.is_empty()).then(|| Failure::new(kind, format!("{why}: {}", some_of(&paths))))
    }
}

fn conflicts(
    edit: &Difference,
    meanwhile: &HashMap<PathBuf, Option<Entry>>,
    named: &HashSet<PathBuf>,
) -> bool {
    let is_dir = |entry: &Option<Entry>| entry.is_some_and(|entry| entry.is_dir());
    match meanwhile.get(&edit.path) {
        // A folder that both sides worked in, or that the writer emptied of what it knew.
        Some(theirs) => {
            !(is_dir(theirs) && (is_dir(&edit.new) || edit.new.is_none() && is_dir(&edit.old)))
        }
        // The user's own file, which the writer never saw.
        None => edit.has(Kind::Unseen) || (edit.has(Kind::Ignored) && !named.contains(&edit.path)),
    }
}
