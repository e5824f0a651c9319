//! One run on disk, and the state that runs share.

mod durations;
pub mod file;
mod home;
pub mod inbox;
mod journal;
mod lease;
mod presence;
pub mod quota;
pub mod stream;
mod watch;

use std::io;
use std::path::{Path, PathBuf};

pub use durations::Durations;
pub use home::{AttemptFiles, Home, RunDir, short_id};
pub use journal::{Journal, Reader, now};
pub use lease::Lease;
pub use presence::Presence;
pub use watch::Watch;

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("cannot {action} {}: {cause}", path.display())]
    Io { action: &'static str, path: PathBuf, cause: io::Error },
    #[error("{} is damaged at line {line}: {why}. The file was left as found", path.display())]
    Damaged { path: PathBuf, line: u64, why: String },
    #[error(
        "{} was written by a newer Bullswarm (journal version {version}); update to drive this run",
        path.display()
    )]
    NewerVersion { path: PathBuf, version: u32 },
    #[error("there is no home directory; set BULLSWARM_HOME")]
    NoHome,
}

/// For `map_err`: names what was being done, and to which file.
pub(crate) fn cannot(action: &'static str, path: &Path) -> impl FnOnce(io::Error) -> StoreError {
    move |cause| StoreError::Io { action, path: path.to_owned(), cause }
}
