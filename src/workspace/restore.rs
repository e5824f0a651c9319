//! Returns a tree to a save point, after saving the present.

use std::collections::HashSet;
use std::fs::{self, File};
use std::path::Path;

use super::objects::Hash;
use super::scan::read;
use super::tree::{Difference, Kind};
use super::{Result, Workspace, cannot, shown};
use crate::run::{FileChange, SavePoint, Text};

/// What restoring a save point does.
#[derive(Clone, Debug, PartialEq, serde::Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Restore {
    /// The tree as it was just before. Restoring it undoes this.
    pub present: SavePoint,
    pub files: Vec<FileChange>,
    /// Files that differ but are not touched, each with the reason.
    pub left: Vec<Text>,
    /// Commits were made since. They stay: only files are restored.
    pub head_moved: bool,
}

impl Workspace {
    /// What [`Workspace::restore`] would do now.
    pub fn preview_restore(&self, target: &SavePoint) -> Result<Restore> {
        Ok(self.plan_restore(target)?.0)
    }

    /// Never deletes or overwrites a file that isn't safe in [`Restore::present`].
    pub fn restore(&self, target: &SavePoint) -> Result<Restore> {
        let (mut restore, differences) = self.plan_restore(target)?;
        self.make_durable(&restore.present, &differences)?;
        let left: HashSet<_> =
            self.apply(&differences, &self.root)?.iter().map(|it| shown(it)).collect();
        let (left, done) = restore.files.into_iter().partition(|file| left.contains(&file.path));
        restore.files = done;
        let in_the_way =
            |file: FileChange| format!("{}: an unsaved file is in the way", file.path).into();
        restore.left.extend(left.into_iter().map(in_the_way));
        Ok(restore)
    }

    fn plan_restore(&self, target: &SavePoint) -> Result<(Restore, Vec<Difference>)> {
        let target = self.store.snapshot(target)?;
        let present = self.save()?.id;
        let now = self.store.snapshot(&present)?;
        let mut differences = self.store.compare(now.tree, target.tree)?;
        let mut left = Vec::new();
        differences.retain(|difference| {
            let why = if difference.has(Kind::Ignored) {
                "git ignores it, so it was never saved"
            } else if difference.has(Kind::Unsaved) {
                "it is too large or unreadable, so it was never saved"
            } else {
                return !difference.has(Kind::Unseen);
            };
            left.push(format!("{}: {why}", shown(&difference.path)).into());
            false
        });
        let files = differences.iter().filter_map(|it| self.store.file_change(it)).collect();
        Ok((Restore { present, files, left, head_moved: now.head != target.head }, differences))
    }

    /// Saving doesn't wait for the disk. Here the store is about to hold the only copy.
    fn make_durable(&self, present: &SavePoint, differences: &[Difference]) -> Result<()> {
        let mut objects = vec![Hash::parse(present)?, self.tree_of(present)?];
        for Difference { path, old, .. } in differences {
            let Some(old) = old else { continue };
            if old.has_content() && self.store.get(old.hash).is_err() {
                let path = self.root.join(path);
                let bytes = path.symlink_metadata().and_then(|file| read(&path, &file));
                let _ = fs::remove_file(self.store.path(old.hash));
                self.store.put(&bytes.map_err(cannot("read", &path))?)?;
            }
            objects.push(old.hash);
        }
        let files: Vec<_> = objects.into_iter().map(|hash| self.store.path(hash)).collect();
        let dirs: HashSet<_> = files.iter().filter_map(|file| file.parent()).collect();
        let sync = |path: &Path| {
            File::open(path).and_then(|it| it.sync_all()).map_err(cannot("sync", path))
        };
        files.iter().map(AsRef::as_ref).chain(dirs).try_for_each(sync)
    }
}
