//! One directory as stored, and the differences between two of them.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use strum::FromRepr;

use super::objects::{HASH_BYTES, Hash};
use super::{Result, SavePoints, WorkspaceError};

#[derive(Clone, Copy, Debug, PartialEq, Eq, FromRepr)]
#[repr(u8)]
pub(super) enum Kind {
    File,
    Link,
    Dir,
    /// An oversized or unreadable file. Its hash tells that it changed, but not how.
    Unsaved,
    /// Like `Unsaved`, because git ignores it.
    Ignored,
    /// Something that was there but wasn't looked at, such as a build folder.
    Unseen,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Entry {
    pub kind: Kind,
    /// The permission bits.
    pub mode: u16,
    pub hash: Hash,
}

impl Entry {
    pub const UNSEEN: Self = Self { kind: Kind::Unseen, mode: 0, hash: Hash([0; HASH_BYTES]) };

    pub fn is_dir(&self) -> bool {
        self.kind == Kind::Dir
    }

    pub fn has_content(&self) -> bool {
        matches!(self.kind, Kind::File | Kind::Link)
    }

    /// Appends the entry to a directory's object. Entries go in the order of their names.
    pub fn encode(&self, name: &OsStr, object: &mut Vec<u8>) {
        object.extend(name.as_bytes());
        object.extend([0, self.kind as u8]);
        object.extend(self.mode.to_le_bytes());
        object.extend(self.hash.0);
    }

    fn decode<'a>(object: &mut &'a [u8]) -> Option<(&'a OsStr, Self)> {
        let (name, rest) = object.split_at(memchr::memchr(0, object)?);
        let (&[_, kind, low, high], rest) = rest.split_first_chunk()?;
        let (&hash, rest) = rest.split_first_chunk()?;
        *object = rest;
        let mode = u16::from_le_bytes([low, high]);
        let entry = Self { kind: Kind::from_repr(kind)?, mode, hash: Hash(hash) };
        Some((OsStr::from_bytes(name), entry))
    }
}

/// A path whose entry differs between two trees.
#[derive(Clone, Debug)]
pub(super) struct Difference {
    pub path: PathBuf,
    pub old: Option<Entry>,
    pub new: Option<Entry>,
}

impl Difference {
    pub fn has(&self, kind: Kind) -> bool {
        [self.old, self.new].iter().flatten().any(|entry| entry.kind == kind)
    }

    /// The old and new file, leaving out directories; `None` when no file is known to differ.
    pub fn files(&self) -> Option<[Option<Entry>; 2]> {
        let sides = [self.old, self.new];
        let files = sides.map(|side| side.filter(|entry| !entry.is_dir()));
        (!self.has(Kind::Unseen) && files != [None, None]).then_some(files)
    }
}

impl SavePoints {
    pub(super) fn entries(&self, tree: Hash) -> Result<BTreeMap<OsString, Entry>> {
        let object = self.get(tree)?;
        let (mut rest, mut entries) = (&object[..], BTreeMap::new());
        while !rest.is_empty() {
            let (name, entry) = Entry::decode(&mut rest)
                .ok_or_else(|| WorkspaceError::Damaged(tree.to_string()))?;
            entries.insert(name.to_owned(), entry);
        }
        Ok(entries)
    }

    /// Every difference, in the order of paths: a directory comes before what is in it.
    pub(super) fn compare(&self, old: Hash, new: Hash) -> Result<Vec<Difference>> {
        if old == new {
            Ok(Vec::new())
        } else {
            self.compare_in(Path::new(""), [Some(old), Some(new)])
        }
    }

    fn compare_in(&self, dir: &Path, trees: [Option<Hash>; 2]) -> Result<Vec<Difference>> {
        let mut pairs: BTreeMap<OsString, [Option<Entry>; 2]> = BTreeMap::new();
        for (side, tree) in trees.into_iter().enumerate() {
            for (name, entry) in tree.map_or(Ok(BTreeMap::new()), |tree| self.entries(tree))? {
                pairs.entry(name).or_default()[side] = Some(entry);
            }
        }
        let mut found = Vec::new();
        for (name, [old, new]) in pairs.into_iter().filter(|(_, [old, new])| old != new) {
            let path = dir.join(name);
            found.push(Difference { path: path.clone(), old, new });
            let below = [old, new].map(|side| side.filter(Entry::is_dir).map(|it| it.hash));
            if below[0] != below[1] && ![old, new].contains(&Some(Entry::UNSEEN)) {
                found.append(&mut self.compare_in(&path, below)?);
            }
        }
        Ok(found)
    }
}
