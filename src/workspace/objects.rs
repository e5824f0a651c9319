//! The object store: files named by the hash of their content, shared by every run in the home.

use std::fmt;
use std::fs::{self, File};
use std::io::{self, Write};

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{Result, WorkspaceError, cannot};
use crate::run::{SavePoint, Text};
use crate::store::file::{create_private_dir, replace};

pub(super) const HASH_BYTES: usize = 16;

/// The start of a BLAKE3 hash.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct Hash(pub [u8; HASH_BYTES]);

impl Hash {
    pub fn of(bytes: &[u8]) -> Self {
        let full = blake3::hash(bytes);
        Self(std::array::from_fn(|index| full.as_bytes()[index]))
    }

    pub fn parse(hex: &str) -> Result<Self> {
        let number = u128::from_str_radix(hex, 16);
        number.map(|it| Self(it.to_be_bytes())).map_err(|_| WorkspaceError::Damaged(hex.into()))
    }
}

impl fmt::Display for Hash {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:032x}", u128::from_be_bytes(self.0))
    }
}

/// The object that a [`SavePoint`] names.
#[derive(Serialize, Deserialize)]
pub(super) struct Snapshot {
    pub tree: Hash,
    /// The commit that was checked out.
    pub head: Option<String>,
    pub skipped: Vec<Text>,
}

/// The home's save points. Any number of processes may add to them at once.
#[derive(Clone, Debug)]
pub struct SavePoints {
    pub(super) dir: PathBuf,
}

impl SavePoints {
    /// For reading: touches nothing.
    pub fn at(dir: &Path) -> Self {
        Self { dir: dir.to_owned() }
    }

    /// For writing: creates the store, and returns a lock that holds off pruning.
    pub(super) fn share(dir: &Path) -> Result<(Self, File)> {
        create_private_dir(dir).map_err(cannot("create", dir))?;
        let lock = File::open(dir).map_err(cannot("open", dir))?;
        lock.lock_shared().map_err(cannot("lock", dir))?;
        Ok((Self { dir: dir.canonicalize().map_err(cannot("open", dir))? }, lock))
    }

    pub(super) fn path(&self, hash: Hash) -> PathBuf {
        let hex = hash.to_string();
        self.dir.join(format!("objects/{}/{}", &hex[..2], &hex[2..]))
    }

    pub(super) fn put(&self, bytes: &[u8]) -> Result<Hash> {
        let hash = Hash::of(bytes);
        self.put_as(hash, bytes).map(|()| hash)
    }

    pub(super) fn put_as(&self, hash: Hash, bytes: &[u8]) -> Result<()> {
        let path = self.path(hash);
        // Objects aren't synced, so a power cut can leave one short.
        if fs::metadata(&path).is_ok_and(|found| found.len() == bytes.len() as u64) {
            return Ok(());
        }
        write_whole(&path, bytes).map_err(cannot("write", &path))
    }

    pub(super) fn get(&self, hash: Hash) -> Result<Vec<u8>> {
        let bytes = fs::read(self.path(hash)).ok().filter(|bytes| Hash::of(bytes) == hash);
        bytes.ok_or_else(|| WorkspaceError::Damaged(hash.to_string()))
    }

    pub(super) fn put_snapshot(&self, snapshot: &Snapshot) -> Result<SavePoint> {
        let bytes = serde_json::json!(snapshot).to_string();
        Ok(self.put(bytes.as_bytes())?.to_string().into())
    }

    pub(super) fn snapshot(&self, id: &SavePoint) -> Result<Snapshot> {
        let bytes = self.get(Hash::parse(id)?)?;
        serde_json::from_slice(&bytes).map_err(|_| WorkspaceError::Damaged(id.to_string()))
    }
}

/// Creates the file's directory if need be.
pub(super) fn write_whole(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let write = || replace(path, |file| file.write_all(bytes));
    write().or_else(|_| fs::create_dir_all(path.parent().unwrap_or(path)).and_then(|()| write()))
}
