//! Notices workers that have gone silent. Silence is reported; only `--unattended` acts on it.

use std::time::Instant;

use super::{Kernel, KernelError};
use crate::run::{Event, FailureKind};

/// Measured on the monotonic clock, which stands still while the machine sleeps.
pub struct Silence {
    since: Instant,
    /// When the worker's output file was last seen to change.
    stamp: Option<std::time::SystemTime>,
}

impl Default for Silence {
    fn default() -> Self {
        Self { since: Instant::now(), stamp: None }
    }
}

impl Kernel<'_> {
    pub(super) fn watch_for_stalls(&mut self) -> Result<(), KernelError> {
        let run = self.journal.run();
        let mut events = Vec::new();
        for (node, step, attempt) in run.active() {
            let Some(underway) = self.underway.get_mut(&node.id) else { continue };
            let files = self.site.dir.attempt(&node.id, attempt.start.attempt);
            let output = if attempt.start.pick.is_some() { files.stream() } else { files.out() };
            let stamp = output.metadata().and_then(|it| it.modified()).ok();
            let is_working = attempt.before.is_some() && attempt.receipt.is_none();
            if stamp != underway.silence.stamp || !is_working {
                underway.silence = Silence { since: Instant::now(), stamp };
            }
            let is_silent =
                underway.silence.since.elapsed().as_secs_f64() >= run.settings().stall_after_sec;
            let action_id = node.id.clone();
            if is_silent && attempt.stalled.is_none() {
                let was_restarted =
                    step.current().iter().any(|it| it.stop == Some(FailureKind::Stalled));
                let may_repeat =
                    attempt.start.pick.is_some() && !step.def.is_outward() && !was_restarted;
                events.push(Event::AttemptStalled {
                    action_id,
                    restart: run.settings().unattended && may_repeat,
                });
            } else if !is_silent && attempt.stalled.is_some() {
                events.push(Event::AttemptRecovered { action_id });
            }
        }
        events.into_iter().try_for_each(|event| self.commit(event).map(drop))
    }
}
