//! The right to write a run's journal: an OS file lock, which dies with its holder.

use std::fs::{File, TryLockError};
use std::io;
use std::os::fd::AsFd;
use std::process::Stdio;
use std::time::{Duration, Instant};

use super::{RunDir, StoreError, cannot};

/// How long a taker waits for readers, whose probes hold the lock for microseconds.
const READER_PATIENCE: Duration = Duration::from_secs(2);

#[derive(Debug)]
pub struct Lease(Option<File>);

impl Lease {
    pub(super) fn create(dir: &RunDir) -> Result<Self, StoreError> {
        let path = dir.lease();
        let file = File::create(&path).and_then(|file| file.lock().map(|()| file));
        Ok(Self(Some(file.map_err(cannot("lock", &path))?)))
    }

    /// `None` when another writer has it.
    pub fn take(dir: &RunDir) -> Result<Option<Self>, StoreError> {
        let path = dir.lease();
        let file = File::options().append(true).create(true).open(&path);
        let (file, started) = (file.map_err(cannot("open", &path))?, Instant::now());
        loop {
            match file.try_lock() {
                Ok(()) => return Ok(Some(Self(Some(file)))),
                Err(TryLockError::Error(cause)) => return Err(cannot("lock", &path)(cause)),
                Err(_) if Self::is_held(dir) || started.elapsed() > READER_PATIENCE => {
                    return Ok(None);
                }
                Err(_) => std::thread::sleep(Duration::from_micros(fastrand::u64(50..500))),
            }
        }
    }

    /// Like [`Lease::take`], with time for a kernel that has recorded its end to let go.
    pub fn take_from_leaver(dir: &RunDir) -> Result<Option<Self>, StoreError> {
        let started = Instant::now();
        loop {
            match Self::take(dir)? {
                None if started.elapsed() < READER_PATIENCE => {
                    std::thread::sleep(Duration::from_millis(5))
                }
                taken => return Ok(taken),
            }
        }
    }

    /// Whether a writer has it now.
    pub fn is_held(dir: &RunDir) -> bool {
        Self::while_free(dir, || ()).is_none()
    }

    /// Calls `look` while no writer has the lease or can take it. `None` when one has it.
    pub(super) fn while_free<T>(dir: &RunDir, look: impl FnOnce() -> T) -> Option<T> {
        let Ok(file) = File::open(dir.lease()) else { return Some(look()) };
        if let Err(TryLockError::WouldBlock) = file.try_lock_shared() {
            return None;
        }
        let _probe = Self(Some(file));
        Some(look())
    }

    /// Hands the lease to a child as its stdin, so that the run is never seen without a kernel.
    pub fn into_stdin(mut self) -> Stdio {
        self.0.take().map_or_else(Stdio::null, Stdio::from)
    }

    /// The other end of [`Lease::into_stdin`].
    pub fn from_stdin(dir: &RunDir) -> Result<Self, StoreError> {
        let adopt = || {
            let file = File::from(io::stdin().as_fd().try_clone_to_owned()?);
            let identity = |it: std::fs::Metadata| std::os::unix::fs::MetadataExt::ino(&it);
            if identity(file.metadata()?) != identity(dir.lease().metadata()?) {
                return Err(io::Error::other("it was not handed over; use `workflow resume`"));
            }
            file.try_lock()?;
            Ok(Self(Some(file)))
        };
        adopt().map_err(cannot("take over", &dir.lease()))
    }
}

impl Drop for Lease {
    /// Unlocks by name: a child that is being spawned may still hold a copy of the descriptor.
    fn drop(&mut self) {
        if let Some(file) = &self.0 {
            let _ = file.unlock();
        }
    }
}
