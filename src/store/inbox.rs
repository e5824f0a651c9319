//! Requests left for whoever holds a run's lease.

use std::fs;

use std::path::PathBuf;

use jiff::Timestamp;

use super::{Home, RunDir, StoreError, cannot, file};
use crate::program::Id;
use crate::run::Request;

fn path_of(dir: &RunDir, id: &Id) -> PathBuf {
    dir.inbox().join(format!("{id}.json"))
}

/// Leaves a request, and returns its id. Ids sort by age.
pub fn put(dir: &RunDir, request: &Request) -> Result<Id, StoreError> {
    let micros = Timestamp::now().as_microsecond();
    let id = Id::from(format!("req-{micros:x}-{:08x}", fastrand::u32(..)));
    let path = path_of(dir, &id);
    Home::create_dir(&dir.inbox())?;
    file::write_json(&path, request).map_err(cannot("write", &path))?;
    Ok(id)
}

/// The ids of the waiting requests, oldest first.
pub fn ids(dir: &RunDir) -> Vec<Id> {
    let names = fs::read_dir(dir.inbox()).into_iter().flatten().flatten().map(|it| it.file_name());
    let id_of = |name: std::ffi::OsString| {
        let id = Id::from(name.to_str()?.strip_suffix(".json")?);
        path_of(dir, &id).is_file().then_some(id)
    };
    let mut ids: Vec<_> = names.filter_map(id_of).collect();
    ids.sort();
    ids
}

pub fn get(dir: &RunDir, id: &Id) -> Result<Request, StoreError> {
    let path = path_of(dir, id);
    let read = || Ok(serde_json::from_slice(&fs::read(&path)?)?);
    read().map_err(cannot("read", &path))
}

/// A request is removed once its answer is on the disk, so this acknowledges it.
pub fn remove(dir: &RunDir, id: &Id) -> Result<(), StoreError> {
    let path = path_of(dir, id);
    fs::remove_file(&path).map_err(cannot("remove", &path))
}

pub fn holds(dir: &RunDir, id: &Id) -> bool {
    path_of(dir, id).exists()
}
