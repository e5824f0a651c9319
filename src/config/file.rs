//! The one place where a file that a user wrote becomes text.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

/// The largest program, schema, task, connector, theme or config file that is read.
const MAX_FILE_MIB: u64 = 32;

#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    #[error("cannot read {}: {cause}", path.display())]
    Io { path: PathBuf, cause: io::Error },
    #[error("{} is larger than the limit of {MAX_FILE_MIB} MiB", path.display())]
    TooLarge { path: PathBuf },
    #[error("{} is not valid text; save it as UTF-8", path.display())]
    NotText { path: PathBuf },
}

/// Reads UTF-8, or the encoding that a byte-order mark names.
pub fn read_text(path: &Path) -> Result<String, ReadError> {
    let file = File::open(path).map_err(|cause| ReadError::Io { path: path.into(), cause })?;
    read_text_from(file, path)
}

/// Like [`read_text`], where a missing file is as good as an empty one.
pub(super) fn read_text_if_any(path: &Path) -> Result<String, ReadError> {
    if path.try_exists().is_ok_and(|exists| !exists) { Ok(String::new()) } else { read_text(path) }
}

/// Like [`read_text`] for a stream, such as stdin. Errors call it `path`.
pub fn read_text_from(source: impl Read, path: &Path) -> Result<String, ReadError> {
    let limit = MAX_FILE_MIB << 20;
    let mut bytes = Vec::new();
    let read = source.take(limit + 1).read_to_end(&mut bytes);
    if read.map_err(|cause| ReadError::Io { path: path.into(), cause })? as u64 > limit {
        return Err(ReadError::TooLarge { path: path.into() });
    }
    match encoding_rs::UTF_8.decode(&bytes) {
        (text, _, false) => Ok(text.into_owned()),
        (_, _, true) => Err(ReadError::NotText { path: path.into() }),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(source: impl Read) -> Result<String, String> {
        read_text_from(source, Path::new("plan.json")).map_err(|error| error.to_string())
    }

    #[test]
    fn honours_a_byte_order_mark() {
        assert_eq!(read(&b"\xef\xbb\xbfcaf\xc3\xa9"[..]).unwrap(), "café");
        assert_eq!(read(&b"\xff\xfec\0a\0f\0\xe9\0"[..]).unwrap(), "café");
    }

    #[test]
    fn names_the_file_that_it_refuses() {
        assert!(read(&b"caf\xe9"[..]).unwrap_err().starts_with("plan.json is not valid text"));
        assert!(read(io::repeat(b' ')).unwrap_err().starts_with("plan.json is larger"));
    }
}
