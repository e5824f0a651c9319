use std::os::fd::AsFd;
use std::path::Path;

use jiff::Timestamp;
use rustix::fs::{AtFlags, CWD, statat};
use serde::{Deserialize, Serialize};

use super::node;
use crate::store::RunDir;

/// Changes whenever a file does.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stamp(pub u64);

impl Stamp {
    /// Of the files that a run's row follows from.
    pub fn of(dir: &RunDir) -> Self {
        let of = |path: &Path| Self::of_file(CWD, path);
        // The Node tool may rewrite its state without a new event, and is cancelled beside both.
        match of(&node::state_file(dir)) {
            Some(state) => Self(state.0 ^ !of(&node::cancellation_file(dir)).unwrap_or_default().0),
            None => of(&dir.journal()).or_else(|| of(&dir.path)).unwrap_or_default(),
        }
    }

    pub fn of_file(within: impl AsFd, path: &Path) -> Option<Self> {
        let file = statat(within, path, AtFlags::empty()).ok()?;
        let nanos = i128::from(file.st_mtime) * 1_000_000_000 + i128::from(file.st_mtime_nsec);
        Some(Self(nanos as u64 ^ (file.st_size as u64).rotate_left(40)))
    }
}

pub fn modified(path: &Path) -> Option<Timestamp> {
    path.symlink_metadata().and_then(|found| found.modified()).ok()?.try_into().ok()
}
