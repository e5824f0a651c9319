//! Makes a request of a run and words the answer, for the command line, MCP and the dashboard alike.

use std::time::Duration;

use serde_json::{Value, json};

use super::{ControlError, Following, next_command};
use crate::catalog::{Loaded, node};
use crate::run::{Request, Run, RunStatus};
use crate::store::{RunDir, cannot};
use crate::view::{Mark, Origin, receipt};

/// What came of a request.
pub struct Receipt {
    /// False while the kernel has yet to carry it out.
    pub is_applied: bool,
    pub mark: Mark,
    pub words: String,
    pub document: Value,
}

/// Waits up to `patience` for the answer, and starts a kernel if the run then has work and none.
pub fn request(
    dir: &RunDir,
    request: &Request,
    patience: Duration,
) -> Result<Receipt, ControlError> {
    if *request == Request::Cancel {
        return cancel(dir, patience);
    }
    let mut following = Following::open(dir)?;
    let had_finished = following.run.status.is_finished();
    let answer = following.submit(request, patience)?;
    let pid = following.relaunch(answer.lease)?;
    if *request == (Request::Pause { now: true }) {
        following.until(patience, |run| run.status == RunStatus::Paused)?;
    }

    let (run, is_applied) = (&following.run, answer.event.is_some());
    let (words, effect) = match &answer.event {
        Some(event) => receipt::effect(run, event),
        None => ("queued: the kernel has not answered yet, and will apply it".into(), json!({})),
    };
    let keys = json!({
        "status": if is_applied { "applied" } else { "queued" },
        "requestId": answer.request_id,
        "appliedBy": is_applied.then_some(answer.applied_by),
        "programRevision": run.revision,
        "reopened": had_finished && is_applied,
        "paused": run.pausing,
        "relaunch": pid.map(|pid| json!({ "pid": pid })),
        "next": following.next_command(),
    });
    let document =
        receipt::document(receipt::action_of(request), run, receipt::merged(keys, effect));
    let mark = if is_applied { Mark::Done } else { Mark::Waiting };
    Ok(Receipt { is_applied, mark, words, document })
}

/// Waits for the workers to be gone, too. Cancelling a finished run is no error.
fn cancel(dir: &RunDir, patience: Duration) -> Result<Receipt, ControlError> {
    if let Some(mut theirs) = node::wrote(dir).then(|| Loaded::open(dir.clone()))
        && theirs.seen.origin == Origin::Node
        && theirs.seen.damage.is_none()
    {
        let had_finished = theirs.seen.run().status.is_finished();
        if !had_finished {
            node::cancel(dir).map_err(cannot("write in", &dir.path))?;
            theirs.refresh();
        }
        return Ok(cancelled(theirs.seen.run(), had_finished, next_command(&theirs.seen)));
    }
    let mut following = Following::open(dir)?;
    let had_finished = loop {
        match following.submit(&Request::Cancel, patience) {
            Err(ControlError::Refused(_)) => break true,
            answer => following.relaunch(answer?.lease)?,
        };
        // A kernel that stopped halfway leaves the rest to us.
        if !following.until(patience, |run| !run.cancelling)? || !following.run.cancelling {
            break false;
        }
    };
    Ok(cancelled(&following.run, had_finished, following.next_command()))
}

fn cancelled(run: &Run, had_finished: bool, next: String) -> Receipt {
    let (id, status, is_applied) = (&run.start.short_id, run.status, run.status.is_finished());
    let (mark, words) = match is_applied {
        true if had_finished => (Mark::Note, format!("run {id} had already finished as {status}")),
        true => (Mark::Blocked, format!("run {id} is {status}")),
        false => (Mark::Waiting, format!("run {id} is stopping")),
    };
    let keys = json!({
        "schemaVersion": "bullswarm.workflow.cancel.v1",
        "alreadyFinished": had_finished,
        "finalized": is_applied,
        "status": if is_applied { status.to_string() } else { "stopping".into() },
        "next": next,
    });
    Receipt { is_applied, mark, words, document: receipt::document("cancel", run, keys) }
}
