//! A run that this program may drive, kept up to date for as long as someone waits on it.

use std::time::{Duration, Instant};

use super::{ControlError, Waiter, commands};
use crate::catalog::{self, Loaded};
use crate::run::{JOURNAL_VERSION, Record, Run, RunStatus};
use crate::store::{Journal, Lease, Reader, RunDir, StoreError};
use crate::view::{Observed, Origin, Row, receipt};

pub struct Following {
    pub run: Run,
    pub(super) dir: RunDir,
    reader: Reader,
    pub(super) waiter: Waiter,
}

impl Following {
    pub fn open(dir: &RunDir) -> Result<Self, ControlError> {
        if !dir.journal().exists() || catalog::node::wrote(dir) {
            refuse_view_only(&Loaded::open(dir.clone()))?;
        }
        let (run, reader, waiter) = (Run::default(), Reader::new(dir), Waiter::default());
        let mut following = Self { run, dir: dir.clone(), reader, waiter };
        following.catch_up(drop)?;
        match following.run.start.version {
            ..=JOURNAL_VERSION => Ok(following),
            version => Err(StoreError::NewerVersion { path: dir.journal(), version }.into()),
        }
    }

    pub(super) fn catch_up(&mut self, mut each: impl FnMut(Record)) -> Result<(), StoreError> {
        self.reader.read_each(|record| {
            self.run.apply(&record);
            each(record);
        })
    }

    /// Opens the journal for writing, without reading again what has been read.
    pub(super) fn journal(&self, lease: Lease) -> Result<Journal, StoreError> {
        Journal::resume(self.reader.clone(), self.run.clone(), lease)
    }

    pub(super) fn kernel_died(&self) -> bool {
        self.run.status.needs_kernel() && self.reader.writer_is_gone()
    }

    /// Nothing more will happen without a request.
    pub(super) fn is_at_rest(&self) -> bool {
        !self.run.status.needs_kernel() || self.kernel_died()
    }

    /// Waits until `done` holds or the run is at rest. `false` when the time ran out first.
    pub fn until(
        &mut self,
        limit: Duration,
        done: impl Fn(&Run) -> bool,
    ) -> Result<bool, ControlError> {
        let started = Instant::now();
        while !done(&self.run) && !self.is_at_rest() {
            let Some(left) = limit.checked_sub(started.elapsed()) else { return Ok(false) };
            self.waiter.sleep(&self.dir, left)?;
            self.catch_up(drop)?;
        }
        Ok(true)
    }

    pub fn next_command(&self) -> String {
        next_of(&self.run, self.kernel_died())
    }
}

/// The command that follows a run on from here.
pub fn next_command(seen: &Observed) -> String {
    let run = seen.run();
    match seen.origin == Origin::Native || run.status.is_finished() {
        true => next_of(run, seen.kernel_died),
        false => commands().workflow(&["runs", "show", &run.start.short_id]),
    }
}

fn next_of(run: &Run, kernel_died: bool) -> String {
    let verb = match kernel_died || run.status == RunStatus::Interrupted {
        true if run.cancelling => "cancel",
        true => "resume",
        false => return receipt::next_command(run, commands()),
    };
    commands().workflow(&[verb, &run.start.short_id])
}

/// Refuses a run that the Node tool wrote.
pub fn refuse_view_only(loaded: &Loaded) -> Result<(), ControlError> {
    if loaded.seen.origin == Origin::Native {
        return Ok(());
    }
    let Row { short_id: id, run_dir, legacy, .. } = loaded.row();
    let why = match legacy {
        false => {
            format!("run {id} was written by the Node tool: it can be viewed and cancelled here")
        }
        true => format!(
            "legacy authored-graph run {id}: its executor was removed in 0.27.0; files remain under {run_dir}"
        ),
    };
    Err(ControlError::ViewOnly(why.into()))
}
