//! The rows of all runs, without reading every journal.
//!
//! The index keeps the row of each run that has no kernel, with a stamp of its journal, newest
//! first. It is derived: a line that doesn't match is made again, and losing it loses nothing.
//!
//! A row is checked against its stamp before it is handed out. A finished run that isn't asked for
//! is looked at only if it may have been reopened: it is the Node tool's, or [`expect_change`] said so.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, BufWriter, Write};
use std::path::{Path, PathBuf};

use jiff::Timestamp;

use super::stamp::Stamp;
use super::{Loaded, run_names};
use crate::store::{Home, RunDir, StoreError, cannot, file};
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
    newest(home, scope, usize::MAX, |_| true)
}

/// At most `limit` of the wanted rows, newest first. Older ones are not even parsed.
pub fn newest(home: &Home, scope: Scope, limit: usize, wanted: impl Fn(&Row) -> bool) -> Vec<Row> {
    let mut rows = Vec::new();
    scan(home, scope, |_, _, row| {
        rows.extend(Some(row).filter(&wanted));
        rows.len() < limit
    });
    rows.sort_by_cached_key(|row| Reverse((row.started_at, row.run_id.clone())));
    rows.truncate(limit);
    rows
}

/// To be called, with the lease held, before anything is added to a finished run's journal.
pub fn expect_change(dir: &RunDir) -> Result<(), StoreError> {
    let marks = reopened_marks(&dir.home);
    Home::create_dir(&marks)?;
    fs::write(marks.join(&*dir.id), "").map_err(cannot("write in", &marks))
}

fn reopened_marks(home: &Home) -> PathBuf {
    home.index().join("reopened")
}

/// One line of the index: `<run id> <start> <stamp> <current until> <is ours> <row and spend>`.
struct Line<'a> {
    id: &'a str,
    started_at: i64,
    stamp: Stamp,
    current_until: i64,
    is_ours: bool,
    json: &'a str,
}

impl<'a> Line<'a> {
    fn parse(text: &'a str) -> Option<Self> {
        let mut fields = text.splitn(6, ' ');
        Some(Self {
            id: fields.next()?,
            started_at: fields.next()?.parse().ok()?,
            stamp: Stamp(fields.next()?.parse().ok()?),
            current_until: fields.next()?.parse().ok()?,
            is_ours: fields.next()?.parse().ok()?,
            json: fields.next()?,
        })
    }

    fn write(Stamp(stamp): Stamp, row: &Row) -> Option<String> {
        let json = serde_json::to_string(&(row, &row.spent)).ok()?;
        let (id, started_at) = (&row.run_id, row.started_at.as_millisecond());
        let (until, is_ours) = (current_until(row), row.origin == Origin::Native);
        Some(format!("{id} {started_at} {stamp} {until} {is_ours} {json}"))
    }

    fn row(&self) -> serde_json::Result<Row> {
        serde_json::from_str(self.json).map(|(row, spent)| Row { spent, ..row })
    }

    /// Sorts the oldest first.
    fn age(text: &'a str) -> Option<(i64, &'a str)> {
        Self::parse(text).map(|line| (line.started_at, line.id))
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

/// Gives `each` the runs in `scope`. Once it has answered `false`, older finished ones are left out.
pub(super) fn scan(home: &Home, scope: Scope, mut each: impl FnMut(RunDir, Stamp, Row) -> bool) {
    let Ok(workflows) = File::open(home.workflows()) else { return };
    let mut is_indexed: HashMap<_, _> = run_names(home).map(|name| (name, false)).collect();
    let marks = fs::read_dir(reopened_marks(home)).into_iter().flatten().flatten();
    let reopened: HashSet<_> = marks.filter_map(|it| it.file_name().into_string().ok()).collect();
    let now = Timestamp::now().as_second();

    let mut history_left = match scope {
        Scope::Current => 0,
        Scope::Recent => SCREENFUL,
        Scope::All => usize::MAX,
    };
    let mut is_stale = false;
    for text in lines(home) {
        let Some(line) = Line::parse(&text) else { continue };
        let is_wanted = history_left > 0 || now < line.current_until;
        history_left = history_left.saturating_sub(1);
        let is_unchanged = || match line.is_ours {
            true if !is_wanted && !reopened.contains(line.id) => true,
            true => {
                Stamp::of_file(&workflows, &Path::new(line.id).join("events.jsonl"))
                    == Some(line.stamp)
            }
            false => Stamp::of(&home.run_dir(line.id)) == line.stamp,
        };
        match (is_indexed.get_mut(line.id), is_wanted.then(|| line.row()).transpose()) {
            (Some(found @ false), Ok(row)) if is_unchanged() => {
                *found = true;
                if row.is_some_and(|row| !each(home.run_dir(line.id), line.stamp, row)) {
                    history_left = 0;
                }
            }
            _ => is_stale = true,
        }
    }

    let mut added = Vec::new();
    for (name, _) in is_indexed.iter().filter(|(_, is_indexed)| !**is_indexed) {
        let dir = home.run_dir(name);
        let (stamp, loaded) = (Stamp::of(&dir), Loaded::brief(dir));
        let row = loaded.row();
        if loaded.is_at_rest() && **name == *row.run_id {
            added.extend(Line::write(stamp, &row));
        }
        if scope != Scope::Current || now < current_until(&row) {
            each(loaded.seen.dir, stamp, row);
        }
    }
    if is_stale || !added.is_empty() {
        let is_good = |line: Line| is_indexed.get(line.id) == Some(&true);
        let kept = lines(home).filter(|text| Line::parse(text).is_some_and(is_good));
        let _ = save(home, kept, added);
    }
}

/// Rows hold paths and wording, so they are good only for one home and one version.
fn header(home: &Home) -> String {
    format!("{} {:?}", env!("CARGO_PKG_VERSION"), home.path())
}

/// One at a time, so that memory doesn't grow with the home.
fn lines(home: &Home) -> impl Iterator<Item = String> {
    let file = File::open(home.index().join("rows")).ok();
    let mut lines = file.into_iter().flat_map(|it| BufReader::with_capacity(32 << 10, it).lines());
    let is_ours = lines.next().is_some_and(|first| first.is_ok_and(|it| it == header(home)));
    lines.map_while(move |line| line.ok().filter(|_| is_ours))
}

/// Merges the new lines into those that are kept, which are in order already.
fn save(home: &Home, kept: impl Iterator<Item = String>, mut added: Vec<String>) -> io::Result<()> {
    file::create_private_dir(&home.index())?;
    added.sort_by(|a, b| Line::age(a).cmp(&Line::age(b)));
    file::replace(&home.index().join("rows"), |draft| {
        let mut draft = BufWriter::new(draft);
        writeln!(draft, "{}", header(home))?;
        for old in kept {
            while let Some(newer) = added.pop_if(|new| Line::age(new) > Line::age(&old)) {
                writeln!(draft, "{newer}")?;
            }
            writeln!(draft, "{old}")?;
        }
        added.iter().rev().try_for_each(|older| writeln!(draft, "{older}"))?;
        draft.flush()
    })
}
