//! Notices when a running agent goes silent, and when it speaks again.

use std::collections::HashSet;
use std::time::Duration;

use jiff::Timestamp;

use crate::view::{Moment, Observed};

pub struct Silences {
    limit: Duration,
    /// A silence that was long enough by then has been reported by an earlier watcher.
    since: Option<Timestamp>,
    /// The attempts that are silent now, each with when it was last heard.
    silent: HashSet<(String, Timestamp)>,
}

impl Silences {
    pub fn new(limit: Duration, since: Option<Timestamp>) -> Self {
        Self { limit, since, silent: HashSet::new() }
    }

    pub fn changes(&mut self, seen: &Observed, now: Timestamp) -> Vec<Moment> {
        let (before, mut moments) = (std::mem::take(&mut self.silent), Vec::new());
        let working = seen.run().active().filter(|(.., attempt)| attempt.receipt.is_none());
        for (node, _, attempt) in
            working.filter(|(.., attempt)| attempt.pool().is_some() && seen.has_kernel())
        {
            let heard = seen
                .activity
                .get(&node.id)
                .and_then(|it| it.heard_at)
                .unwrap_or(attempt.started_at);
            let stalls_at = heard.checked_add(self.limit).unwrap_or(Timestamp::MAX);
            let was_silent = before.iter().find(|it| it.0 == attempt.id()).map(|it| it.1);
            if let Some(from) = was_silent.filter(|&from| from != heard) {
                moments.push(Moment::recovered(seen.run(), attempt, from, heard));
            }
            if stalls_at <= now {
                self.silent.insert((attempt.id(), heard));
                if was_silent != Some(heard) && self.since < Some(stalls_at) {
                    moments.push(Moment::stalled(seen.run(), attempt, heard, now));
                }
            }
        }
        moments
    }
}
