//! Gives a run its kernel: in this process, or in a detached one.

use std::fs::{self, File};
use std::io::{self, Read};
use std::process::{Command, Stdio};

use super::{ControlError, block_on, commands};
use crate::config::executable::EXECUTABLE;
use crate::run::{Record, Run, RunStatus};
use crate::store::{Home, Journal, Lease, RunDir, file, inbox};
use crate::view::report;
use crate::{catalog, kernel};

/// Is the run's kernel until the run stops, and returns the run as it was left.
pub fn host(
    dir: &RunDir,
    mut lease: Lease,
    observer: &mut dyn FnMut(&Run, &Record),
) -> Result<Run, ControlError> {
    loop {
        let mut journal = Journal::open(dir, lease)?;
        if serve(dir, &mut journal)? {
            block_on(kernel::drive(dir, &mut journal, observer))??;
            store_result(dir, journal.run());
        }
        let (run, released) = journal.into_parts();
        drop(released);
        // Whoever left a request just now saw the lease taken, and counts on this look.
        let has_more = run.status != RunStatus::Interrupted && !inbox::ids(dir).is_empty();
        match has_more.then(|| Lease::take(dir)).transpose()?.flatten() {
            Some(again) => lease = again,
            None => return Ok(run),
        }
    }
}

/// Answers the inbox of a run that has no kernel, and says whether it now needs one.
pub(super) fn serve(dir: &RunDir, journal: &mut Journal) -> Result<bool, ControlError> {
    if journal.run().status.is_finished() {
        catalog::expect_change(dir)?;
    }
    kernel::serve_inbox(dir, journal)?;
    if journal.run().cancelling || journal.run().pausing {
        block_on(kernel::wind_down(journal))??;
    }
    store_result(dir, journal.run());
    Ok(journal.run().status.needs_kernel())
}

/// Keeps `result.json` in step with the journal, from which it can always be made again.
pub(super) fn store_result(dir: &RunDir, run: &Run) {
    let write = || file::write_json(&dir.result(), &report::result(run, dir, commands()));
    if !run.status.is_finished() || write().is_err() {
        let _ = fs::remove_file(dir.result());
    }
}

/// Starts a kernel that outlives this process and its terminal, and returns its pid.
pub fn detach(dir: &RunDir, lease: Lease) -> Result<u32, ControlError> {
    let log = dir.stderr_log();
    log.parent().map(Home::create_dir).transpose()?;
    let spawn = || {
        let mut command = Command::new(&*EXECUTABLE);
        command.args(["kernel", &dir.id]).env("BULLSWARM_HOME", dir.home.path()).current_dir("/");
        command.stdin(lease.into_stdin()).stdout(Stdio::piped());
        let mut child =
            command.stderr(File::options().append(true).create(true).open(&log)?).spawn()?;
        drop(command);
        // The kernel writes a byte once it has left our session, out of reach of a hang-up.
        child.stdout.take().map(|mut ready| ready.read_exact(&mut [0])).transpose()?;
        let pid = child.id();
        std::thread::spawn(move || child.wait());
        io::Result::Ok(pid)
    };
    spawn().map_err(|cause| ControlError::Spawn { executable: EXECUTABLE.clone(), cause })
}
