//! Gets a request to whoever holds the run's lease, which may turn out to be us.

use std::time::{Duration, Instant};

use serde::Serialize;

use super::{ControlError, Following, Refusal, host, launch};
use crate::config::Config;
use crate::kernel::request;
use crate::program::Id;
use crate::run::{Event, Request, Run};
use crate::store::{Lease, inbox};

#[derive(Clone, Copy, Debug, Default, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum AppliedBy {
    #[default]
    Kernel,
    /// The run had no kernel.
    Offline,
}

/// What became of a request that was not refused.
#[derive(Default)]
pub struct Answer {
    pub request_id: Id,
    /// `None` when no answer came in time. The request stays queued.
    pub event: Option<Event>,
    pub applied_by: AppliedBy,
    /// The run has work again and no kernel. Whoever asked must give it one.
    pub lease: Option<Lease>,
}

/// What a request would do to the run as it stands.
pub fn preview(run: &Run, request: &Request) -> Result<Event, Refusal> {
    request::handle(run, &Id::default(), request)
}

impl Following {
    /// Applies a request exactly once.
    pub fn submit(
        &mut self,
        request: &Request,
        patience: Duration,
    ) -> Result<Answer, ControlError> {
        if let Event::ProgramRevised(revision) = preview(&self.run, request)? {
            let config = Config::load(self.dir.home.path())?;
            launch::known_routes(&config, &revision.part).map_err(Refusal::from)?;
        }
        let mut answer =
            Answer { request_id: inbox::put(&self.dir, request)?, ..Answer::default() };
        let started = Instant::now();
        while !self.look_for(&mut answer)?
            && let Some(left) = patience.checked_sub(started.elapsed())
        {
            self.waiter.sleep(&self.dir, left)?;
        }
        let Some(Event::RequestRejected { why, issues }) = answer.event else { return Ok(answer) };
        // Other requests that were served along with this one may have given the run work.
        self.relaunch(answer.lease)?;
        Err(Refusal { why, issues }.into())
    }

    /// Starts a detached kernel on an [`Answer`]'s lease, and returns its pid.
    pub fn relaunch(&self, lease: Option<Lease>) -> Result<Option<u32>, ControlError> {
        lease.map(|lease| host::detach(&self.dir, lease)).transpose()
    }

    /// Serves the inbox if nobody else will, and says whether the request has been answered.
    fn look_for(&mut self, answer: &mut Answer) -> Result<bool, ControlError> {
        if inbox::holds(&self.dir, &answer.request_id)
            && let Some(lease) = Lease::take(&self.dir)?
        {
            let mut journal = self.journal(lease)?;
            let (was_dead, woken_at) =
                (journal.run().status.needs_kernel(), journal.run().woken_at);
            answer.applied_by = AppliedBy::Offline;
            let needs_kernel = host::serve(&self.dir, &mut journal)?;
            // Steering a run whose kernel died is no request to revive it.
            if needs_kernel && (!was_dead || journal.run().woken_at > woken_at) {
                answer.lease = Some(journal.into_parts().1);
            }
        }
        let is_answered = !inbox::holds(&self.dir, &answer.request_id);
        self.catch_up(|record| {
            if record.request_id.as_ref() == Some(&answer.request_id) {
                answer.event = Some(record.event);
            }
        })?;
        Ok(is_answered)
    }
}
