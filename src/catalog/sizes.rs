//! The space that each run takes, without walking those that have not changed.

use std::collections::BTreeMap;
use std::fs;

use rustix::fs::CWD;

use super::run_names;
use super::stamp::Stamp;
use crate::store::{Home, file};
use crate::view::Row;
use crate::workspace::prune::size_of;

/// The bytes of every run. The files of the `current` ones may grow without their directory's
/// stamp changing, so only the others' sizes are remembered.
pub fn sizes(home: &Home, current: &[Row]) -> Vec<u64> {
    let cache = home.index().join("sizes");
    let saved = fs::read(&cache).unwrap_or_default();
    let known: BTreeMap<String, (Stamp, u64)> = serde_json::from_slice(&saved).unwrap_or_default();
    let (mut sizes, mut lasting) = (Vec::new(), BTreeMap::new());
    for name in run_names(home) {
        let path = home.workflows().join(&name);
        let is_open = current.iter().any(|row| *row.run_id == *name && row.is_open());
        let stamp = Stamp::of_file(CWD, &path).filter(|_| !is_open);
        let remembered = known.get(&name).filter(|(then, _)| Some(*then) == stamp);
        let bytes = remembered.map_or_else(|| size_of(&path), |(_, bytes)| *bytes);
        lasting.extend(stamp.map(|stamp| (name, (stamp, bytes))));
        sizes.push(bytes);
    }
    if lasting != known {
        let _ = Home::create_dir(&home.index()).map(|()| file::write_json(&cache, &lasting));
    }
    sizes
}
