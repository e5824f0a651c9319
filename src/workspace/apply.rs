//! Writes differences into a tree: the one place where a user's files are replaced or deleted.

use std::ffi::OsStr;
use std::fs::{self, File, Permissions};
use std::io::{self, ErrorKind, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use super::objects::Hash;
use super::scan::read;
use super::stamps::version;
use super::tree::{Difference, Entry, Kind};
use super::{Result, Workspace, cannot};
use crate::store::file::replace;

impl Workspace {
    /// Turns each `old` into its `new`. A file that the store has no copy of comes from `source`.
    ///
    /// Returns the paths that it left alone because they no longer hold their `old`, or because
    /// something that isn't among the differences is in the way.
    pub(super) fn apply(&self, differences: &[Difference], source: &Path) -> Result<Vec<PathBuf>> {
        // Finding the store damaged halfway would leave a tree that is neither one nor the other.
        for entry in differences.iter().filter_map(|it| it.new).filter(Entry::has_content) {
            self.store.get(entry.hash)?;
        }
        let mut left = Vec::new();
        for Difference { path, old, new } in differences.iter().rev() {
            let Some(old) = old.filter(|old| new.is_none_or(|new| new.is_dir() != old.is_dir()))
            else {
                continue;
            };
            let full = self.root.join(path);
            if old.is_dir() {
                // It stays while it holds anything that wasn't saved.
                let _ = fs::remove_dir(&full);
            } else if holds(&full, old) {
                fs::remove_file(&full).map_err(cannot("delete", &full))?;
            } else if full.symlink_metadata().is_ok() {
                left.push(path.clone());
            }
        }
        let mut obstacle: Option<&Path> = None;
        for Difference { path, old, new } in differences {
            let Some(new) = *new else { continue };
            if obstacle.is_some_and(|dir| path.starts_with(dir)) {
                left.extend((!new.is_dir()).then(|| path.clone()));
            } else if !self.create(path, *old, new, source)? {
                left.push(path.clone());
                obstacle = Some(path);
            }
        }
        // Last, as a directory may be one that can't be written in.
        for Difference { path, old, new } in differences.iter().rev() {
            if let Some(new) =
                new.filter(|new| new.is_dir() && old.is_none_or(|it| it.mode != new.mode))
                && !left.iter().any(|kept| path.starts_with(kept))
            {
                let full = self.root.join(path);
                fs::set_permissions(&full, permissions(new))
                    .map_err(cannot("set the mode of", &full))?;
            }
        }
        Ok(left)
    }

    /// Returns false when something else is in its place.
    fn create(&self, name: &Path, old: Option<Entry>, new: Entry, source: &Path) -> Result<bool> {
        let path = self.root.join(name);
        match path.symlink_metadata() {
            Ok(found) if new.is_dir() => return Ok(found.is_dir()),
            Ok(_) if !old.is_some_and(|old| holds(&path, old)) => return Ok(false),
            Err(error) if error.kind() != ErrorKind::NotFound => {
                return Err(cannot("read", &path)(error));
            }
            Ok(_) | Err(_) => {}
        }
        let written = match new.kind {
            Kind::Dir => fs::create_dir(&path),
            Kind::Link => link(OsStr::from_bytes(&self.store.get(new.hash)?).as_ref(), &path),
            Kind::File => {
                let bytes = self.store.get(new.hash)?;
                replace(&path, |file| {
                    file.write_all(&bytes).and(file.set_permissions(permissions(new)))
                })
            }
            Kind::Unsaved | Kind::Ignored | Kind::Unseen => copy(&source.join(name), &path),
        };
        written.map(|()| true).map_err(cannot("write", &path))
    }
}

fn permissions(entry: Entry) -> Permissions {
    Permissions::from_mode(entry.mode.into())
}

/// Whether the file is, at this moment, what the save point recorded.
fn holds(path: &Path, entry: Entry) -> bool {
    let Ok(file) = path.symlink_metadata() else { return false };
    if entry.has_content() {
        (file.is_file() || file.is_symlink())
            && read(path, &file).is_ok_and(|it| Hash::of(&it) == entry.hash)
    } else {
        version(&file) == entry.hash
    }
}

fn link(target: &Path, path: &Path) -> io::Result<()> {
    let draft = tempfile::Builder::new()
        .make_in(path.parent().unwrap_or(path), |at| symlink(target, at))?;
    draft.persist(path).map_err(|failed| failed.error)
}

/// Copies a file, a link, or a directory with all that is in it.
pub(super) fn copy(from: &Path, to: &Path) -> io::Result<()> {
    let found = from.symlink_metadata()?;
    fs::create_dir_all(if found.is_dir() { to } else { to.parent().unwrap_or(to) })?;
    if found.is_dir() {
        fs::read_dir(from)?
            .try_for_each(|entry| entry.and_then(|it| copy(&it.path(), &to.join(it.file_name()))))
    } else if found.is_symlink() {
        link(&fs::read_link(from)?, to)
    } else if found.is_file() {
        replace(to, |file| {
            io::copy(&mut File::open(from)?, file)?;
            file.set_permissions(found.permissions())
        })
    } else {
        Ok(())
    }
}
