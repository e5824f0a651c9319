//! File work that several parts of the home need.

use std::fs::{DirBuilder, File};
use std::io::{self, BufWriter, Read, Seek, SeekFrom, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;

use serde::Serialize;

/// The last `bytes` of a file. They may begin in the middle of a line.
pub fn read_end(path: &Path, bytes: u64) -> io::Result<String> {
    let (mut file, mut end) = (File::open(path)?, Vec::new());
    file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(bytes)))?;
    file.take(bytes).read_to_end(&mut end)?;
    Ok(String::from_utf8_lossy(&end).into_owned())
}

/// Replaces a file at once: no reader sees half of it, a full disk loses nothing, and no link is
/// followed. It is private unless `fill` says otherwise.
pub fn replace(path: &Path, fill: impl FnOnce(&mut File) -> io::Result<()>) -> io::Result<()> {
    let mut draft = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(path))?;
    fill(draft.as_file_mut())?;
    draft.persist(path).map(drop).map_err(io::Error::from)
}

pub fn write_json(path: &Path, value: &impl Serialize) -> io::Result<()> {
    replace(path, |file| {
        let mut file = BufWriter::with_capacity(64 << 10, file);
        serde_json::to_writer(&mut file, value)?;
        file.flush()
    })
}

/// Creates a directory and its parents, for this user's eyes only.
pub fn create_private_dir(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)
}

/// Holds a file's lock until it is dropped.
pub(super) struct Locked(pub File);

impl Drop for Locked {
    /// Closing is not enough: a child that is being spawned holds a copy until its `exec`.
    fn drop(&mut self) {
        let _ = self.0.unlock();
    }
}
