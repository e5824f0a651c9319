//! Reads directories: in a large tree, on other threads and ahead of the walk.
//!
//! Most of a save is the system's time for one `stat` of each file. The walk itself must go in
//! order, but it goes nearly the same way as last time, so threads can be there first.

use std::collections::HashMap;
use std::ffi::OsString;
use std::fs::{self, DirEntry, FileType, Metadata};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{Receiver, sync_channel};
use std::thread::{Builder, Scope, available_parallelism};

use super::objects::Hash;
use super::stamps::stamp;

const MAX_THREADS: usize = 8;
/// How many directories each thread may be ahead.
const LEAD: usize = 64;

/// A directory's entries, in the order of their names.
pub(super) type Listing = Vec<Found>;

pub(super) struct Found {
    pub name: OsString,
    pub kind: Option<FileType>,
    pub stat: Stat,
}

pub(super) enum Stat {
    Taken(io::Result<(Metadata, Hash)>),
    Due(DirEntry),
}

impl Stat {
    /// The entry's metadata, and the stamp of that.
    pub fn get(self) -> io::Result<(Metadata, Hash)> {
        match self {
            Self::Taken(taken) => taken,
            Self::Due(entry) => entry.metadata().map(|file| {
                let stamp = stamp(&file);
                (file, stamp)
            }),
        }
    }
}

fn list(dir: &Path, stat: fn(DirEntry) -> Stat) -> io::Result<Listing> {
    let found = |entry: DirEntry| Found {
        name: entry.file_name(),
        kind: entry.file_type().ok(),
        stat: stat(entry),
    };
    let mut listing =
        fs::read_dir(dir)?.map(|entry| entry.map(found)).collect::<io::Result<Listing>>()?;
    listing.sort_unstable_by(|a, b| a.name.cmp(&b.name));
    Ok(listing)
}

#[derive(Default)]
pub(super) struct Lister<'a> {
    places: HashMap<&'a Path, usize>,
    /// The directory at place `n` comes from thread `n % threads.len()`.
    threads: Vec<Receiver<io::Result<Listing>>>,
    next_place: usize,
}

impl<'a> Lister<'a> {
    /// Starts on `expected`, which is in the order of the walk.
    pub fn new(scope: &'a Scope<'a, '_>, expected: &'a [PathBuf]) -> Self {
        if expected.is_empty() {
            return Self::default();
        }
        let count = available_parallelism().map_or(1, usize::from).min(MAX_THREADS);
        let start = |first| {
            let (sender, receiver) = sync_channel(LEAD);
            let mut own = expected.iter().skip(first).step_by(count);
            let read = move |dir: &PathBuf| {
                sender.send(list(dir, |it| Stat::Taken(Stat::Due(it).get()))).ok()
            };
            // Without the thread its channel is closed, and the walk reads for itself.
            let _ = Builder::new().spawn_scoped(scope, move || own.try_for_each(read));
            receiver
        };
        let places = expected.iter().map(PathBuf::as_path).zip(0..).collect();
        Self { places, threads: (0..count).map(start).collect(), next_place: 0 }
    }

    pub fn list(&mut self, dir: &Path) -> io::Result<Listing> {
        let mut read = None;
        while self.places.get(dir).is_some_and(|&place| place >= self.next_place) {
            read = self.threads[self.next_place % self.threads.len()].recv().ok();
            self.next_place += 1;
        }
        read.unwrap_or_else(|| list(dir, Stat::Due))
    }
}
