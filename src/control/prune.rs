//! What the home holds, and what of it can go. Runs' own records are never pruned.

use std::collections::HashSet;
use std::path::PathBuf;

use jiff::SignedDuration;
use serde::Serialize;

use super::ControlError;
use crate::catalog::{self, Scope};
use crate::run::{Event, SavePoint, Text};
use crate::store::{self, Home, Reader, StoreError};
use crate::view::{Origin, Row};
use crate::workspace::SavePoints;
use crate::workspace::prune::{State, Worktree, size_of, worktrees};

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Inventory {
    action: &'static str,
    pub home: PathBuf,
    pub runs: usize,
    pub ongoing: usize,
    pub run_bytes: u64,
    pub save_point_bytes: u64,
    pub worktrees: Vec<Worktree>,
}

pub fn inventory(home: &Home) -> Inventory {
    let current = catalog::rows(home, Scope::Current);
    let sizes = catalog::sizes(home, &current);
    Inventory {
        action: "home-status",
        home: home.path().to_owned(),
        runs: sizes.len(),
        ongoing: current.iter().filter(|row| row.ongoing).count(),
        run_bytes: sizes.iter().sum(),
        save_point_bytes: size_of(&home.savepoints()),
        worktrees: worktrees(&home.worktrees()),
    }
}

#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Pruned {
    action: &'static str,
    /// False for a preview.
    pub applied: bool,
    pub removed: Vec<Worktree>,
    pub kept: Vec<Worktree>,
    pub save_point_bytes: u64,
    pub notes: Vec<Text>,
}

/// Removes what only runs that finished over `age` ago would need.
pub fn prune(home: &Home, age: SignedDuration, apply: bool) -> Result<Pruned, ControlError> {
    let mut pruned = Pruned { action: "home-prune", applied: apply, ..Pruned::default() };
    let store = SavePoints::at(&home.savepoints());
    // Taken before the runs are listed, so that none can add a save point unseen.
    let alone = store.lock_out();
    let is_busy = alone.is_none() && home.savepoints().exists();
    let (now, rows) = (store::now(), catalog::rows(home, Scope::All));
    let is_old = |at| now.duration_since(at) >= age;
    let is_needed = |row: &Row| !row.finished_at.is_some_and(is_old);
    let needed: HashSet<_> =
        rows.iter().filter(|row| is_needed(row)).map(|row| &row.run_id).collect();

    let mut save_points = HashSet::new();
    for tree in worktrees(&home.worktrees()) {
        // A kernel keeps the trees that it has used open.
        let is_spare = tree.state != State::Unmerged
            && !(is_busy && tree.state == State::Free)
            && is_old(tree.last_used)
            && tree.run_id.as_ref().is_none_or(|run| !needed.contains(run));
        let removal = if is_spare && apply { tree.remove() } else { Ok(is_spare) };
        pruned.notes.extend(removal.as_ref().err().map(|error| error.to_string().into()));
        if removal.unwrap_or(false) {
            pruned.removed.push(tree);
        } else {
            save_points.extend(tree.save_points.iter().cloned());
            pruned.kept.push(tree);
        }
    }

    if is_busy {
        let note = "a run is at work, so save points and free worktrees were left alone";
        pruned.notes.push(note.into());
        return Ok(pruned);
    }
    for row in rows.iter().filter(|row| row.origin == Origin::Native) {
        if let Err(error) = collect_save_points(home, row, is_needed(row), &mut save_points) {
            let note = format!("save points were left alone, as a run can't be read: {error}");
            pruned.notes.push(note.into());
            return Ok(pruned);
        }
    }
    pruned.save_point_bytes = store.sweep(&save_points, apply && alone.is_some())?;
    Ok(pruned)
}

fn collect_save_points(
    home: &Home,
    row: &Row,
    is_needed: bool,
    kept: &mut HashSet<SavePoint>,
) -> Result<(), StoreError> {
    Reader::new(&home.run_dir(&row.run_id)).read_each(|record| match record.event {
        // What a rewind replaced exists nowhere else, so it lasts as long as the run's records.
        Event::WorkspaceSaved { saved }
        | Event::Rewound { saved, .. }
        | Event::RewindUndone { saved, .. } => {
            kept.insert(saved);
        }
        Event::AttemptSaved { before, isolated, .. } if is_needed => {
            kept.extend([before].into_iter().chain(isolated.map(|it| it.origin)));
        }
        Event::AttemptMeasured { after, .. } if is_needed => drop(kept.insert(after)),
        _ => {}
    })
}
