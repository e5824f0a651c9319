//! Gets a request to whoever holds the run's lease, which may turn out to be us.

use std::fs;
use std::time::Duration;

use serde::Serialize;

use super::{ControlError, Following, Refusal, host};
use crate::catalog::{self, Loaded};
use crate::kernel::request;
use crate::program::Id;
use crate::run::{Event, JOURNAL_VERSION, Request, Run};
use crate::store::{Journal, Lease, RunDir, StoreError, cannot, inbox};
use crate::view::{Origin, Row};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum AppliedBy {
    Kernel,
    /// The run had no kernel.
    Offline,
}

/// What became of a request that was not refused.
pub struct Answer {
    pub request_id: Id,
    /// `None` when no answer came in time. The request stays queued.
    pub event: Option<Event>,
    pub applied_by: AppliedBy,
    /// The run had finished before.
    pub reopened: bool,
    /// The lease, when the run has work again and no kernel.
    lease: Option<Lease>,
    /// The pid of the kernel that was started for it.
    pub relaunched: Option<u32>,
    pub following: Following,
}

/// What a request would do to the run as it stands.
pub fn preview(run: &Run, request: &Request) -> Result<Event, Refusal> {
    request::handle(run, &Id::default(), request)
}

/// The refusal for a run that the Node tool wrote.
pub fn view_only(row: &Row) -> Option<ControlError> {
    let (id, path) = (&row.short_id, &row.run_dir);
    let why = match row.origin {
        Origin::Native => return None,
        Origin::Node => {
            format!("run {id} was written by the Node tool: it can be viewed and cancelled here")
        }
        Origin::Legacy => format!(
            "legacy authored-graph run {id}: its executor was removed in 0.27.0; files remain under {path}"
        ),
    };
    Some(ControlError::ViewOnly(why.into()))
}

impl Following {
    /// Opens a run that this program may change.
    pub fn drivable(dir: &RunDir) -> Result<Self, ControlError> {
        if !dir.journal().exists() || catalog::node::wrote(dir) {
            view_only(&Loaded::open(dir.clone()).row()).map_or(Ok(()), Err)?;
        }
        let following = Self::open(dir)?;
        match following.run.start.version {
            ..=JOURNAL_VERSION => Ok(following),
            version => Err(StoreError::NewerVersion { path: dir.journal(), version }.into()),
        }
    }
}

/// Applies a request exactly once, and starts a kernel if the run then has work and none.
pub async fn submit(
    dir: &RunDir,
    request: &Request,
    patience: Duration,
) -> Result<Answer, ControlError> {
    let mut answer = Answer::ask(dir, request, patience).await?;
    answer.relaunched = answer.take_lease().map(|lease| host::detach(dir, lease)).transpose()?;
    Ok(answer)
}

impl Answer {
    /// Like [`submit`], for a caller that may want to be the kernel itself.
    pub async fn ask(
        dir: &RunDir,
        request: &Request,
        patience: Duration,
    ) -> Result<Self, ControlError> {
        let following = Following::drivable(dir)?;
        preview(&following.run, request)?;
        let mut answer = Self {
            request_id: inbox::put(dir, request)?,
            event: None,
            applied_by: AppliedBy::Kernel,
            reopened: following.run.status.is_finished(),
            lease: None,
            relaunched: None,
            following,
        };
        let deadline = tokio::time::sleep(patience);
        tokio::pin!(deadline);
        while !answer.look(dir).await? {
            tokio::select! {
                () = answer.following.changed() => {}
                () = &mut deadline => break,
            }
        }
        match answer.event.take_if(|event| matches!(event, Event::RequestRejected { .. })) {
            Some(Event::RequestRejected { why, issues }) => {
                // Other requests that were served along with this one may have given the run work.
                answer.take_lease().map(|lease| host::detach(dir, lease)).transpose()?;
                Err(Refusal { why, issues }.into())
            }
            _ => Ok(answer),
        }
    }

    pub fn take_lease(&mut self) -> Option<Lease> {
        self.lease.take()
    }

    pub fn run(&self) -> &Run {
        &self.following.run
    }

    /// Serves the inbox if nobody else will, and says whether the request has been answered.
    async fn look(&mut self, dir: &RunDir) -> Result<bool, ControlError> {
        if inbox::holds(dir, &self.request_id)
            && let Some(lease) = Lease::take(dir)?
        {
            let mut journal = Journal::open(dir, lease)?;
            let (was_dead, woken_at) =
                (journal.run().status.needs_kernel(), journal.run().woken_at);
            self.applied_by = AppliedBy::Offline;
            let needs_kernel = host::serve(dir, &mut journal).await?;
            // Steering a run whose kernel died is no request to revive it.
            if needs_kernel && (!was_dead || journal.run().woken_at > woken_at) {
                self.lease = Some(journal.into_parts().1);
            }
        }
        let is_answered = !inbox::holds(dir, &self.request_id);
        self.following.catch_up(|record| {
            if record.request_id.as_ref() == Some(&self.request_id) {
                self.event = Some(record.event);
            }
        })?;
        Ok(is_answered)
    }
}

/// Cancels a run and waits for its workers to be gone. `true` when it had already finished.
pub async fn cancel(dir: &RunDir, patience: Duration) -> Result<(Run, bool), ControlError> {
    if catalog::node::wrote(dir) {
        let mut theirs = Loaded::open(dir.clone());
        let already_finished = theirs.seen.run().status.is_finished();
        if theirs.seen.origin == Origin::Node && theirs.seen.damage.is_none() {
            if !already_finished {
                catalog::node::cancel(dir).map_err(cannot("write in", &dir.path))?;
                theirs.refresh();
            }
            return Ok((theirs.seen.run().clone(), already_finished));
        }
    }
    loop {
        let mut answer = match submit(dir, &Request::Cancel, patience).await {
            Err(ControlError::Refused(_)) => return Ok((Following::open(dir)?.run, true)),
            answer => answer?,
        };
        let in_time = answer.following.until(patience, |run| !run.cancelling).await?;
        // A kernel that stopped halfway leaves the rest to us.
        if !in_time || !answer.run().cancelling {
            return Ok((answer.following.run, false));
        }
    }
}

/// Removes a run's records. Its worktrees and save points are left to `home prune`.
pub async fn delete(dir: &RunDir, force: bool) -> Result<(), ControlError> {
    let refuse = |why: &str| Refusal { why: why.into(), issues: Vec::new() };
    match Following::drivable(dir) {
        Ok(following) if following.run.status.is_finished() => {}
        Ok(_) if force => drop(cancel(dir, Duration::from_secs(30)).await?),
        Ok(_) => {
            return Err(refuse("the run has not finished; cancel it first, or add --force").into());
        }
        // A damaged run can only be deleted.
        Err(ControlError::Store(_)) => {}
        Err(error) => return Err(error),
    }
    let _lease =
        Lease::take_from_leaver(dir)?.ok_or_else(|| refuse("the run's kernel is still running"))?;
    // Under a draft's name, no reader sees it half gone.
    let doomed = dir.path.with_file_name(format!(".{}", dir.id));
    fs::rename(&dir.path, &doomed)
        .and_then(|()| fs::remove_dir_all(&doomed))
        .map_err(cannot("delete", &dir.path))?;
    dir.stderr_log().parent().map(fs::remove_dir_all);
    Ok(())
}
