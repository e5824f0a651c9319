//! The rows of all runs, without reading every journal.
//!
//! The index keeps the row of each run that has no kernel, with a stamp of its journal, newest
//! first. It is derived: a line that doesn't match is made again, and losing it loses nothing.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};
use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Write};
use std::os::fd::AsFd;
use std::path::Path;

use jiff::Timestamp;
use rustix::fs::{AtFlags, CWD, statat};

use super::{Loaded, node, run_names};
use crate::store::{Home, RunDir};
use crate::view::{HANDBACK_WINDOW, Origin, Row};

/// More rows than a screen shows.
const SCREENFUL: usize = 100;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    /// The runs that are open, or that need the user.
    Current,
    /// Those, and a screenful of the newest.
    Recent,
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
        let telling = [node::state_file(dir), dir.journal(), dir.path.clone()];
        telling.iter().find_map(|path| Self::of_file(CWD, path)).unwrap_or_default()
    }

    fn of_file(within: impl AsFd, path: &Path) -> Option<Self> {
        let file = statat(within, path, AtFlags::empty()).ok()?;
        let nanos = i128::from(file.st_mtime) * 1_000_000_000 + i128::from(file.st_mtime_nsec);
        Some(Self(nanos as u64 ^ (file.st_size as u64).rotate_left(40)))
    }
}

/// One line of the index: `<run id> <stamp> <current until> <row and what it spent>`.
struct Line<'a> {
    whole: &'a str,
    id: &'a str,
    stamp: Stamp,
    current_until: i64,
    json: &'a str,
}

impl<'a> Line<'a> {
    fn parse(whole: &'a str) -> Option<Self> {
        let mut fields = whole.splitn(4, ' ');
        let (id, stamp) = (fields.next()?, Stamp(fields.next()?.parse().ok()?));
        let current_until = fields.next()?.parse().ok()?;
        Some(Self { whole, id, stamp, current_until, json: fields.next()? })
    }

    fn write(stamp: Stamp, row: &Row) -> Option<String> {
        let json = serde_json::to_string(&(row, &row.spent)).ok()?;
        Some(format!("{} {} {} {json}\n", row.run_id, stamp.0, current_until(row)))
    }

    fn row(&self) -> serde_json::Result<Row> {
        serde_json::from_str(self.json).map(|(row, spent)| Row { spent, ..row })
    }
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
    let Ok(workflows) = File::open(home.workflows()) else { return };
    let mut is_indexed: HashMap<_, _> = run_names(home).map(|name| (name, false)).collect();
    let now = Timestamp::now().as_second();
    let is_wanted = |place: usize, until: i64| {
        scope == Scope::All || now < until || (scope == Scope::Recent && place < SCREENFUL)
    };

    let (mut place, mut is_stale) = (0, false);
    read(home, |line| {
        place += 1;
        // Most runs are ours and unchanged, which one look at the journal shows.
        let is_unchanged = || {
            Stamp::of_file(&workflows, &Path::new(line.id).join("events.jsonl")) == Some(line.stamp)
                || Stamp::of(&home.run_dir(line.id)) == line.stamp
        };
        let row = is_wanted(place, line.current_until).then(|| line.row()).transpose();
        match (is_indexed.get_mut(line.id), row) {
            (Some(found @ false), Ok(row)) if is_unchanged() => {
                *found = true;
                row.into_iter().for_each(|row| each(home.run_dir(line.id), line.stamp, row));
            }
            _ => is_stale = true,
        }
    });

    let mut added = BTreeMap::new();
    for (name, _) in is_indexed.iter().filter(|(_, is_indexed)| !**is_indexed) {
        let dir = home.run_dir(name);
        let (stamp, loaded) = (Stamp::of(&dir), Loaded::open(dir));
        let row = loaded.row();
        if is_at_rest(&loaded) && **name == *row.run_id {
            added.extend(Line::write(stamp, &row).map(|line| (name.clone(), line)));
        }
        if is_wanted(0, current_until(&row)) {
            each(loaded.seen.dir, stamp, row);
        }
    }
    if is_stale || !added.is_empty() {
        read(home, |line| {
            if is_indexed.get(line.id) == Some(&true) {
                added.insert(line.id.to_owned(), line.whole.to_owned());
            }
        });
        let _ = save(home, added.into_values().rev());
    }
}

/// Rows hold paths and wording, so they are good only for one home and one version.
fn header(home: &Home) -> String {
    format!("{} {:?}\n", env!("CARGO_PKG_VERSION"), home.path())
}

/// A line at a time, so that memory doesn't grow with the home.
fn read(home: &Home, mut each: impl FnMut(Line)) {
    let Ok(file) = File::open(home.index().join("rows")) else { return };
    let (mut file, mut text) = (BufReader::with_capacity(32 << 10, file), String::new());
    let mut next = |text: &mut String| {
        text.clear();
        file.read_line(text).is_ok() && text.ends_with('\n')
    };
    if next(&mut text) && text == header(home) {
        while next(&mut text) {
            Line::parse(&text).into_iter().for_each(&mut each);
        }
    }
}

fn save(home: &Home, lines: impl Iterator<Item = String>) -> io::Result<()> {
    Home::create_dir(&home.index()).map_err(io::Error::other)?;
    let mut draft = BufWriter::new(tempfile::NamedTempFile::new_in(home.index())?);
    [header(home)]
        .into_iter()
        .chain(lines)
        .try_for_each(|line| draft.write_all(line.as_bytes()))?;
    draft.into_inner()?.persist(home.index().join("rows"))?;
    Ok(())
}
