//! The rows of all runs, without reading every journal.
//!
//! The index keeps the row of each run that has no kernel, beside the size and date of its journal.
//! It is derived: a line that doesn't match is made again, and failing to save it loses nothing.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::fs;
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::MetadataExt;

use jiff::Timestamp;

use super::{Loaded, node, run_dirs};
use crate::store::{Home, RunDir};
use crate::view::{HANDBACK_WINDOW, Origin, Row};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    /// The runs that are open, or that need the user.
    Current,
    All,
}

/// Newest first.
pub fn rows(home: &Home, scope: Scope) -> Vec<Row> {
    let mut rows = Vec::new();
    scan(home, scope, |_, _, row| rows.push(row));
    rows.sort_by_cached_key(|row| Reverse((row.started_at, row.run_id.clone())));
    rows
}

/// Changes whenever a run's journal does.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Stamp(u64);

impl Stamp {
    pub fn of(dir: &RunDir) -> Self {
        // The Node tool's truth is its state, and it may rewrite that without a new event.
        let found = node::state_file(dir).metadata().or_else(|_| dir.journal().metadata());
        Self::of_file(found.or_else(|_| dir.path.metadata()))
    }

    fn of_file(found: io::Result<fs::Metadata>) -> Self {
        let nanos = |it: &fs::Metadata| it.mtime().wrapping_mul(1_000_000_000) ^ it.mtime_nsec();
        Self(found.map_or(0, |it| nanos(&it) as u64 ^ it.len().rotate_left(40)))
    }
}

/// One line of the index: `<run id> <stamp> <current until> <row>`.
struct Line<'a> {
    whole: &'a str,
    stamp: Stamp,
    current_until: i64,
    row: &'a str,
}

fn parse(whole: &str) -> Option<(&str, Line<'_>)> {
    let mut fields = whole.splitn(4, ' ');
    let (id, stamp) = (fields.next()?, Stamp(fields.next()?.parse().ok()?));
    let current_until = fields.next()?.parse().ok()?;
    Some((id, Line { whole, stamp, current_until, row: fields.next()? }))
}

/// The second until which the run is in [`Scope::Current`].
fn current_until(row: &Row) -> i64 {
    match row.finished_at {
        _ if row.is_open() => i64::MAX,
        Some(at) if !row.needs_you.is_empty() => at.as_second() + HANDBACK_WINDOW.as_secs(),
        _ => 0,
    }
}

/// Its row can't change unless its journal does.
fn is_at_rest(loaded: &Loaded) -> bool {
    let (seen, status) = (&loaded.seen, loaded.seen.run().status);
    match seen.origin {
        _ if seen.damage.is_some() => false,
        Origin::Native => !status.needs_kernel(),
        Origin::Node => status.is_finished(),
        Origin::Legacy => true,
    }
}

pub(super) fn scan(home: &Home, scope: Scope, mut each: impl FnMut(RunDir, Stamp, Row)) {
    // Rows hold paths and wording, so they are good only for this home and this version.
    let header = format!("{} {:?}", env!("CARGO_PKG_VERSION"), home.path());
    let saved = fs::read_to_string(home.index().join("rows")).unwrap_or_default();
    let mut lines = saved.lines();
    let is_ours = lines.next() == Some(&header);
    let known: HashMap<_, _> = lines.filter(|_| is_ours).filter_map(parse).collect();

    let now = Timestamp::now().as_second();
    let is_wanted = |until: i64| scope == Scope::All || now < until;
    let (mut kept, mut added) = (Vec::new(), Vec::new());
    for dir in run_dirs(home) {
        let line = known.get(&*dir.id);
        // Most runs are ours and unchanged, which one look at the journal shows.
        let unchanged = line.filter(|line| line.stamp == Stamp::of_file(dir.journal().metadata()));
        let stamp = unchanged.map_or_else(|| Stamp::of(&dir), |line| line.stamp);
        if let Some(line) = line.filter(|line| line.stamp == stamp) {
            let row = is_wanted(line.current_until).then(|| serde_json::from_str(line.row));
            if let Ok(row) = row.transpose() {
                kept.push(line.whole);
                row.into_iter().for_each(|row| each(dir.clone(), stamp, row));
                continue;
            }
        }
        let loaded = Loaded::open(dir);
        let row = loaded.row();
        let until = current_until(&row);
        if let (true, Ok(json)) = (is_at_rest(&loaded), serde_json::to_string(&row)) {
            added.push(format!("{} {} {until} {json}", row.run_id, stamp.0));
        }
        if is_wanted(until) {
            each(loaded.seen.dir, stamp, row);
        }
    }
    if !added.is_empty() || kept.len() != known.len() {
        let lines = [&*header].into_iter().chain(kept).chain(added.iter().map(|line| &**line));
        let _ = save(home, lines);
    }
}

fn save<'a>(home: &Home, mut lines: impl Iterator<Item = &'a str>) -> io::Result<()> {
    Home::create_dir(&home.index()).map_err(io::Error::other)?;
    let mut draft = BufWriter::new(tempfile::NamedTempFile::new_in(home.index())?);
    lines.try_for_each(|line| writeln!(draft, "{line}"))?;
    draft.into_inner()?.persist(home.index().join("rows"))?;
    Ok(())
}
