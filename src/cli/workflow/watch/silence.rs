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
    /// `None` before the first look.
    silent: Option<HashSet<(String, Timestamp)>>,
}

impl Silences {
    pub fn new(limit: Duration, since: Option<Timestamp>) -> Self {
        Self { limit, since, silent: None }
    }

    pub fn changes(&mut self, seen: &Observed, now: Timestamp) -> Vec<Moment> {
        let (mut silent, mut moments) = (HashSet::new(), Vec::new());
        let stalls_at = |heard: Timestamp| heard.checked_add(self.limit).unwrap_or(Timestamp::MAX);
        let unwatched_from = self.since.filter(|_| self.silent.is_none());
        let working = seen.run().active().filter(|(.., attempt)| attempt.receipt.is_none());
        for (node, _, attempt) in
            working.filter(|(.., attempt)| attempt.pool().is_some() && seen.has_kernel())
        {
            let activity = seen.activity.get(&node.id);
            let heard = activity.and_then(|it| it.heard_at).unwrap_or(attempt.started_at);
            let was_silent =
                self.silent.iter().flatten().find(|it| it.0 == attempt.id()).map(|it| it.1);
            let watched = was_silent.filter(|&from| from != heard).map(|from| (from, heard));
            let ended = activity.into_iter().flat_map(|it| &it.silences);
            let mut ended = ended.map(|it| (it.from.unwrap_or(attempt.started_at), it.to));
            let is_unseen = |to| unwatched_from.is_some_and(|since| since < to);
            let missed = ended.rfind(|&(from, to)| stalls_at(from) <= to && is_unseen(to));
            if let Some((from, to)) = watched.or(missed) {
                moments.push(Moment::recovered(seen.run(), attempt, from, to));
            }
            if stalls_at(heard) <= now {
                silent.insert((attempt.id(), heard));
                if was_silent != Some(heard) && self.since < Some(stalls_at(heard)) {
                    moments.push(Moment::stalled(seen.run(), attempt, heard, now));
                }
            }
        }
        self.silent = Some(silent);
        moments
    }
}
