//! File work that several parts of the home need.

use std::fs::{DirBuilder, File};
use std::io::{self, BufWriter, Read, Seek, SeekFrom};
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

/// Replaces a file at once, so that no reader sees half of it.
pub fn write_json(path: &Path, value: &impl Serialize) -> io::Result<()> {
    let draft = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(path))?;
    let mut draft = BufWriter::with_capacity(64 << 10, draft);
    serde_json::to_writer(&mut draft, value)?;
    draft.into_inner()?.persist(path)?;
    Ok(())
}

/// Creates a directory and its parents, for this user's eyes only.
pub fn create_private_dir(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)
}
