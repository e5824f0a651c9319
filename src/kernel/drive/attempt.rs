//! Walks an attempt through its stages: save, work, measure, judge.
//!
//! The journal says which stage is next, so a new kernel goes on where a dead one stopped.

use std::sync::Arc;

use super::measure::Company;
use super::stages::{self, Assignment, Judged, Stage};
use super::work::Brief;
use super::{Kernel, KernelError, Underway};
use crate::agent::process;
use crate::kernel::decide::{self, lineage};
use crate::kernel::task::Task;
use crate::program::Id;
use crate::run::{
    Attempt, Event, Failure, FailureKind, Judgement, Node, Receipt, Run, StepRun, Worked,
};
use crate::store::{self, Presence, quota::Claim};
use crate::workspace::WorkspaceError;

fn live<'a>(run: &'a Run, id: &str) -> Option<(&'a Node, &'a StepRun, &'a Attempt)> {
    let node = run.node(id)?;
    Some((node, node.step()?, node.step()?.live()?))
}

impl Kernel<'_> {
    pub(super) fn begin(&mut self, id: &Id, claim: Option<Claim>) -> Result<(), KernelError> {
        let step = live(self.journal.run(), id).map(|(_, step, _)| step);
        let writes_here =
            step.is_some_and(|it| it.def.lane.writes()) && !self.site.settings.isolation;
        // What a worker's own runs write is that worker's work.
        let presence = (writes_here && process::depth() == 0)
            .then(|| Presence::announce(&self.site.dir.home, &self.site.workdir).ok())
            .flatten();
        self.underway.insert(id.clone(), Underway { claim, presence, ..Underway::default() });
        self.proceed(id)
    }

    /// Goes on with an attempt that an earlier kernel left open. Its worker is gone.
    pub(super) fn take_over(&mut self, id: &Id) -> Result<(), KernelError> {
        self.underway.insert(id.clone(), Underway::default());
        let Some((_, _, attempt)) = live(self.journal.run(), id) else { return Ok(()) };
        // Without a save point, the worker had not been started. With a receipt, it had ended.
        let was_working = attempt.before.is_some() && attempt.start.rechecks.is_none();
        let is_lost = attempt.receipt.is_none() || self.site.has_lost_output(attempt);
        if was_working && is_lost {
            self.receive(id, cut_short(), None)?;
        }
        self.proceed(id)
    }

    /// Starts the attempt's next stage.
    fn proceed(&mut self, id: &Id) -> Result<(), KernelError> {
        let run = self.journal.run();
        let (Some((node, step, attempt)), Some(underway)) =
            (live(run, id), self.underway.get_mut(id))
        else {
            return Ok(());
        };
        if attempt.stop.is_some() || self.halting.is_some() {
            underway.stop.request();
        }
        let assignment = Assignment {
            site: Arc::clone(&self.site),
            config: Arc::clone(self.outside.quota.config()),
            item: attempt.item.clone(),
            step: Arc::clone(&step.def),
            start: attempt.start.clone(),
            tree: attempt.tree.clone(),
            stop: underway.stop.clone(),
        };
        let receipt = attempt.receipt.as_ref();
        match (&attempt.before, receipt, receipt.and_then(|it| it.after.as_ref())) {
            (None, ..) => self.spawn(id, assignment.save(lineage::isolation(run, step, attempt))),
            (Some(_), None, _) if underway.stop.is_requested() => {
                self.receive(id, cut_short(), None)?;
                return self.proceed(id);
            }
            (Some(_), None, _) => {
                if step.def.is_outward() {
                    // After a power cut, the journal must still say that this may have happened.
                    self.journal.sync()?;
                }
                let task = Task { run, run_dir: &self.site.dir.path, node, step, attempt };
                let work = assignment.work(Brief::of(&task));
                self.spawn(id, work);
            }
            (Some(before), Some(_), None) => {
                // A recheck answers for all that has changed since the work began.
                let earlier = lineage::rechecked_try(step, attempt);
                let began = earlier.first().and_then(|it| it.before.as_ref()).unwrap_or(before);
                let company = Company {
                    in_run: attempt.overlapped || earlier.iter().any(|it| it.overlapped),
                    other_runs: underway.presence.take(),
                    foreign: lineage::foreign_files(run, step, attempt),
                };
                self.spawn(id, assignment.measure(began.clone(), company));
            }
            (Some(_), Some(receipt), Some(_)) => {
                let case = stages::Case {
                    worked: receipt.worked.clone(),
                    accepted: step.acceptance.is_some(),
                    answer_schema: decide::answer_schema(&step.def, step.role),
                    produced: lineage::produced(step),
                    decides_loop: decide::checks_decide_loop(run, node),
                };
                self.spawn(id, assignment.judge(case));
            }
        }
        Ok(())
    }

    fn spawn(&mut self, id: &Id, stage: impl Future<Output = Stage> + Send + 'static) {
        let id = id.clone();
        self.stages.spawn(async move { (id, stage.await) });
    }

    /// Records what a stage found, and moves the attempt on.
    pub(super) fn absorb(&mut self, id: &Id, stage: Stage) -> Result<(), KernelError> {
        let action_id = id.clone();
        match stage {
            Stage::Saved { before, isolated } => {
                self.commit(Event::AttemptSaved { action_id, before, isolated })?;
            }
            Stage::Worked { mut worked, meters, task_bytes } => {
                let attempt = live(self.journal.run(), id).map(|(_, _, attempt)| attempt);
                if let Some(pick) = attempt.and_then(|attempt| attempt.start.pick.as_ref()) {
                    self.outside.quota.report(pick, &mut worked, &meters, store::now());
                }
                self.receive(id, *worked, task_bytes)?;
            }
            Stage::Measured { after, changes } => {
                let changes = Box::new(changes);
                self.commit(Event::AttemptMeasured { action_id, after, changes })?;
            }
            Stage::Judged(judged) => return self.finish(id, *judged),
            Stage::Broke(error) if is_full_disk(&error) => return Err(error.into()),
            Stage::Broke(error) => {
                let was_stopped = self.underway.get(id).is_some_and(|it| it.stop.is_requested());
                let kind = if was_stopped { FailureKind::Cancelled } else { FailureKind::Runtime };
                let failure = Some(Failure::new(kind, error.to_string()));
                let judgement = Judgement { failure, ..Judgement::default() };
                let kept_tree = live(self.journal.run(), id).and_then(|(_, _, it)| it.tree.clone());
                return self.finish(id, Judged { judgement, kept_tree, commit: None });
            }
        }
        self.proceed(id)
    }

    fn receive(
        &mut self,
        id: &Id,
        worked: Worked,
        task_bytes: Option<u64>,
    ) -> Result<(), KernelError> {
        if let Some(underway) = self.underway.get_mut(id) {
            underway.claim = None;
        }
        let receipt = Receipt { action_id: id.clone(), worked, task_bytes, ..Receipt::default() };
        self.commit(Event::AttemptWorked(Box::new(receipt))).map(drop)
    }

    fn finish(&mut self, id: &Id, judged: Judged) -> Result<(), KernelError> {
        self.underway.remove(id);
        let Judged { judgement, kept_tree, commit } = judged;
        let Some((_, step, attempt)) = live(self.journal.run(), id) else { return Ok(()) };
        let worked_well = attempt.worked().filter(|worked| worked.failure.is_none());
        let was_cut =
            judgement.failure.as_ref().is_some_and(|it| it.kind == FailureKind::Cancelled);
        if worked_well.is_some() && was_cut && attempt.stop.is_none() {
            // A signal cut the checks short. The attempt stays open, for the next kernel to judge.
            return Ok(());
        }
        if let (Some(worked), Some(pool), None) = (worked_well, attempt.pool(), &judgement.failure)
        {
            self.outside.durations.record(pool, &step.def, worked.wall_sec);
        }
        let freed = attempt.tree.clone().filter(|_| kept_tree.is_none());
        let run = self.journal.run();
        let end = self.outside.consult(run, |world| decide::end_attempt(run, id, judgement, world));
        if let Some(mut end) = end {
            (end.kept_tree, end.commit) = (kept_tree, commit);
            self.commit(Event::AttemptFinished(Box::new(end)))?;
        }
        // Only now: a kernel that died before the event would have to judge the tree again.
        freed.inspect(|tree| self.site.release(tree));
        Ok(())
    }
}

/// A worker that was stopped, or never got to start.
pub(super) fn cut_short() -> Worked {
    Worked {
        failure: Some(Failure::new(FailureKind::Cancelled, "it was stopped")),
        ..Worked::default()
    }
}

fn is_full_disk(error: &WorkspaceError) -> bool {
    use std::io::ErrorKind::{QuotaExceeded, StorageFull};
    matches!(error, WorkspaceError::Io { source, .. } if matches!(source.kind(), StorageFull | QuotaExceeded))
}
