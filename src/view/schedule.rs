//! Where a run's time went.

use indexmap::IndexMap;
use jiff::Timestamp;
use serde::Serialize;

use super::{Mark, Observed};
use crate::program::Id;
use crate::run::Status;

/// One node's stretches of work and waiting.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Track {
    pub action_id: Id,
    pub bars: Vec<Bar>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Bar {
    pub from: Timestamp,
    /// `None` while it goes on.
    pub to: Option<Timestamp>,
    /// `Waiting` for a wait; otherwise how the work stands or ended.
    pub mark: Mark,
    /// Had it been shorter, the run would be further on.
    pub critical: bool,
    #[serde(skip)]
    sequences: (u64, u64),
}

impl Track {
    /// In the order in which they first started.
    pub fn all(seen: &Observed) -> Vec<Self> {
        let run = seen.run();
        let mut tracks: IndexMap<usize, Vec<Bar>> = IndexMap::new();
        for change in run.transitions() {
            let latest = tracks.get_mut(&change.node).and_then(|bars| bars.last_mut());
            if let Some(bar) = latest.filter(|bar| bar.to.is_none()) {
                (bar.to, bar.sequences.1) = (Some(change.at), change.sequence);
                if bar.mark == Mark::Active {
                    bar.mark =
                        if change.to == Status::Succeeded { Mark::Done } else { Mark::Failed };
                }
            }
            let works = change.to == Status::Running && run.nodes()[change.node].members.is_empty();
            if works || change.to == Status::Waiting {
                let (from, mark, sequences) =
                    (change.at, change.to.into(), (change.sequence, u64::MAX));
                let bar = Bar { from, to: None, mark, critical: false, sequences };
                tracks.entry(change.node).or_default().push(bar);
            }
        }
        let mut bars: Vec<_> = tracks.values_mut().flatten().collect();
        for bar in bars.iter_mut().filter(|bar| bar.mark == Mark::Active && !seen.has_kernel()) {
            (bar.to, bar.mark) = (Some(run.updated_at()), Mark::Failed);
        }
        mark_critical(&mut bars);
        let track =
            |(node, bars): (usize, _)| Self { action_id: run.nodes()[node].id.clone(), bars };
        tracks.into_iter().map(track).collect()
    }
}

/// The kernel starts everything as soon as it can. So whatever ended last before a bar began is
/// what that bar waited for, be it a dependency, a free worker, a pool or a plan.
fn mark_critical(bars: &mut [&mut Bar]) {
    bars.sort_by_key(|bar| (bar.sequences.1, u64::MAX - bar.sequences.0));
    let mut began = u64::MAX;
    for bar in bars.iter_mut().rev() {
        if bar.sequences.1 <= began {
            (bar.critical, began) = (true, bar.sequences.0);
        }
    }
}
