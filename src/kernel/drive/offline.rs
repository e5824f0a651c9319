//! What the holder of a lease can do without starting any worker.

use jiff::tz::TimeZone;

use super::attempt;
use crate::agent::process;
use crate::kernel::decide::{self, World};
use crate::kernel::request::{self, Refusal};
use crate::program::Id;
use crate::route;
use crate::run::{Event, Judgement, Record, Run, RunStatus};
use crate::store::{self, Durations, Journal, RunDir, StoreError, inbox};

/// Answers every waiting request. Each is journaled, synced and only then removed, so a crash at
/// any point applies it exactly once.
pub fn serve_inbox(dir: &RunDir, journal: &mut Journal) -> Result<Vec<Record>, StoreError> {
    let ids = inbox::ids(dir);
    let mut records = Vec::new();
    for id in &ids {
        if !journal.run().answered.contains_key(id) {
            let event = answer(dir, journal.run(), id);
            records.push(journal.append(event, Some(id.clone()))?);
        }
    }
    if !ids.is_empty() {
        journal.sync()?;
    }
    ids.iter().try_for_each(|id| inbox::remove(dir, id))?;
    Ok(records)
}

fn answer(dir: &RunDir, run: &Run, id: &Id) -> Event {
    let unreadable =
        |error: StoreError| Refusal { why: error.to_string().into(), issues: Vec::new() };
    let handled =
        inbox::get(dir, id).map_err(unreadable).and_then(|it| request::handle(run, id, &it));
    handled.unwrap_or_else(|Refusal { why, issues }| Event::RequestRejected { why, issues })
}

/// Carries out a cancellation or a pause of a run that has no kernel, ending a dead one's workers.
///
/// It needs neither the config nor the workspace, so nothing that is wrong with those can stop it.
pub async fn wind_down(journal: &mut Journal) -> Result<(), StoreError> {
    let run = journal.run();
    let open: Vec<_> = run.active().map(|(node, ..)| node.id.clone()).collect();
    if !open.is_empty() {
        process::end_tagged(&run.start.run_id).await;
    }
    if !run.cancelling {
        if run.status != RunStatus::Paused {
            journal.append(Event::RunPaused {}, None)?;
        }
        return journal.sync();
    }
    let (zone, durations) = (&TimeZone::UTC, &Durations::default());
    let pick = &|_: &Id, demand: &_| route::pick(&[], demand, store::now());
    let world = World { now: store::now(), zone, pick, durations };
    for id in open {
        let judgement = Judgement { failure: attempt::cut_short().failure, ..Judgement::default() };
        if let Some(mut end) = decide::end_attempt(journal.run(), &id, judgement, &world) {
            end.kept_tree = journal.run().node(&id).and_then(|it| it.step()?.live()?.tree.clone());
            journal.append(Event::AttemptFinished(Box::new(end)), None)?;
        }
    }
    while let Some(event) = decide::next(journal.run(), &world) {
        journal.append(event, None)?;
    }
    journal.sync()
}
