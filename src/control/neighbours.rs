//! The runs that are at work in one directory.

use std::path::Path;

use crate::catalog::{self, Loaded, Scope};
use crate::program::Id;
use crate::run::{Run, Start};
use crate::store::Home;

/// The short id of a live run that works in `dir`, above it or below it, and is `wanted`.
pub(super) fn at_work_in(home: &Home, dir: &Path, wanted: impl Fn(&Run) -> bool) -> Option<Id> {
    let mut live = catalog::rows(home, Scope::Current).into_iter().filter(|it| it.status.is_live());
    let found = live.find(|row| {
        let other = Loaded::brief(home.run_dir(&row.run_id)).seen;
        let theirs = other.run().workdir();
        (dir.starts_with(theirs) || theirs.starts_with(dir)) && wanted(other.run())
    });
    found.map(|row| row.short_id)
}

/// Warns a run that would write where another does: each one's tests see the other's half-done work.
pub(super) fn crowding(home: &Home, start: &Start) -> Option<String> {
    let Start { cwd, settings, program, .. } = start;
    let writes = settings.planning.is_some() || program.steps.iter().any(|step| step.lane.writes());
    if !writes || settings.isolation || settings.branch.is_some() {
        return None;
    }
    let also_writes = |run: &Run| {
        run.settings().planning.is_some() || run.steps().any(|(_, step)| step.def.lane.writes())
    };
    let other = at_work_in(home, cwd, also_writes)?;
    Some(format!(
        "run {other} also writes in this directory, and the two may get in each other's way; \
         a goal with --isolation or --branch stays apart"
    ))
}
