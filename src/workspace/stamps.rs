//! The stat cache: which content a file had when it last looked exactly like this.

use std::collections::HashMap;
use std::fs::{self, Metadata};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use super::SavePoints;
use super::objects::{HASH_BYTES, Hash, write_whole};

/// The cache goes to disk, for the next run, once it would spare that run this much reading.
const WORTH_KEEPING_BYTES: u64 = 1 << 20;
/// What opening a file costs, in bytes read.
const OPEN_BYTES: u64 = 16 << 10;

/// Changes whenever the file does, as no program can set its `ctime`.
pub(super) fn stamp(file: &Metadata) -> Hash {
    digest(file, [file.ctime(), file.ctime_nsec()])
}

/// Stands for the content of an unsaved file. Unlike a stamp, it survives a new hard link.
pub(super) fn version(file: &Metadata) -> Hash {
    digest(file, [0, 0])
}

fn digest(file: &Metadata, [seconds, nanos]: [i64; 2]) -> Hash {
    let fields =
        [file.ino() as i64, file.size() as i64, file.mtime(), file.mtime_nsec(), seconds, nanos];
    Hash::of(fields.map(i64::to_le_bytes).as_flattened())
}

/// File times tick coarsely: a file written just now could change again and keep its stamp.
pub(super) fn has_settled(file: &Metadata, now: SystemTime) -> bool {
    let tick = Duration::from_millis(if file.ctime_nsec() % 1_000_000 == 0 { 2_000 } else { 20 });
    let changed = Duration::new(file.ctime().max(0) as u64, file.ctime_nsec() as u32);
    UNIX_EPOCH + changed + tick < now
}

/// By stamp: the content's hash, or `None` for a file that didn't fit in its save point.
pub(super) type Known = HashMap<Hash, Option<Hash>>;

pub(super) struct Stamps {
    pub known: Known,
    file: PathBuf,
    unkept_bytes: u64,
}

impl Stamps {
    pub fn load(store: &SavePoints, root: &Path) -> Self {
        let file = store.dir.join(format!("stamps/{}", Hash::of(root.as_os_str().as_bytes())));
        let bytes = fs::read(&file).unwrap_or_default();
        let (records, _) = bytes.as_chunks::<HASH_BYTES>().0.as_chunks();
        let entry = |&[stamp, content]: &[_; 2]| {
            (Hash(stamp), Some(Hash(content)).filter(|hash| *hash != Hash::default()))
        };
        Self { known: records.iter().map(entry).collect(), file, unkept_bytes: 0 }
    }

    pub fn note_read(&mut self, size: u64) {
        self.unkept_bytes += size + OPEN_BYTES;
    }

    /// Takes the stamps of the latest scan, which drops those of files that are gone.
    pub fn replace(&mut self, known: Known) {
        self.known = known;
        if self.unkept_bytes >= WORTH_KEEPING_BYTES {
            let records =
                self.known.iter().map(|(stamp, content)| [stamp.0, content.unwrap_or_default().0]);
            // Without the file the next run is only slower.
            let _ = write_whole(&self.file, Vec::from_iter(records).as_flattened().as_flattened());
            self.unkept_bytes = 0;
        }
    }
}
