//! The part of the fold that follows attempts.

use crate::program::Id;
use crate::run::{
    Acceptance, Attempt, AttemptEnd, AttemptStart, Changes, FailureKind, Isolated, Receipt, Run,
    SavePoint, Status, Text,
};

impl Run {
    pub(super) fn live_mut(&mut self, id: &str) -> Option<&mut Attempt> {
        self.step_mut(id)?.attempts.last_mut().filter(|attempt| attempt.end.is_none())
    }

    pub(super) fn start_attempt(&mut self, start: &AttemptStart) -> Option<()> {
        let index = self.index_of(&start.action_id)?;
        let overlapped = !self.active.is_empty();
        for &other in &self.active {
            self.graph.nodes[other].step_mut()?.attempts.last_mut()?.overlapped = true;
        }
        let (sequence, started_at) = (self.sequence(), self.updated_at());
        let step = self.graph.nodes[index].step_mut()?;
        (step.asleep, step.end) = (None, None);
        (step.recheck, step.has_worked) = (false, true);
        // Most steps need one attempt, and a vector would make room for four.
        step.attempts.reserve_exact(1);
        step.attempts.push(Attempt {
            start: start.clone(),
            sequence,
            started_at,
            item: step.item.clone(),
            overlapped,
            ..Attempt::default()
        });
        self.dispatches += u32::from(start.pick.is_some());
        self.active.insert(index);
        let place =
            start.pick.as_ref().map(|pick| format!(" on {}", pick.pool)).unwrap_or_default();
        let reason = format!("attempt {}{place}", start.attempt);
        self.graph.set(index, Status::Running, Some(reason.into()));
        Some(())
    }

    pub(super) fn save_attempt(
        &mut self,
        id: &str,
        before: &SavePoint,
        isolated: Option<&Isolated>,
    ) -> Option<()> {
        let is_watched = self.active().any(|(.., other)| other.will_measure_shared_tree());
        let attempt = self.live_mut(id)?;
        (attempt.before, attempt.tree) = (Some(before.clone()), isolated.map(|it| it.tree.clone()));
        attempt.origin = Some(isolated.map_or(before, |it| &it.origin).clone());
        if isolated.is_some() {
            return Some(());
        }
        let started = attempt.sequence;
        // A difference that no running attempt will report is somebody's edit. It voids what was
        // judged before, and spares the attempts that start together with this one.
        let seen = self.last_seen.replace(before.clone());
        if !is_watched && seen.is_some_and(|seen| seen != *before) {
            self.tree_changed(self.last_looker, "the workspace was changed between steps");
        }
        self.last_looker = self.last_looker.max(started);
        Some(())
    }

    pub(super) fn receive(&mut self, receipt: &Receipt) -> Option<()> {
        let attempt = self.live_mut(&receipt.action_id)?;
        (attempt.receipt, attempt.stalled) = (Some(receipt.clone()), None);
        let worked = &receipt.worked;
        if let Some(usage) = &worked.usage {
            self.usage.add(usage, worked.wall_sec);
            let did_work = worked.failure.is_none() || worked.tool_calls > 0;
            self.unpriced += u32::from(did_work && usage.api_usd.is_none());
            self.uncounted += u32::from(did_work && usage.tokens.total().is_none());
        }
        Some(())
    }

    pub(super) fn measure(&mut self, id: &str, after: &SavePoint, changes: &Changes) -> Option<()> {
        let attempt = self.live_mut(id)?;
        let receipt = attempt.receipt.as_mut()?;
        (receipt.after, receipt.changes) = (Some(after.clone()), changes.clone());
        if attempt.tree.is_none() {
            self.last_seen = Some(after.clone());
            self.weigh_changes(id, changes)?;
        }
        Some(())
    }

    pub(super) fn finish_attempt(&mut self, end: &AttemptEnd) -> Option<()> {
        let index = self.index_of(&end.action_id)?;
        let (sequence, at) = (self.sequence(), self.updated_at());
        let attempt = self.live_mut(&end.action_id)?;
        (attempt.end, attempt.finished_at, attempt.stalled) = (Some(end.clone()), Some(at), None);
        let interrupted = attempt.status() == Status::Interrupted;
        let changed = attempt.changes().is_none_or(|changes| !changes.files.is_empty());
        let isolated = attempt.tree.is_some();
        // Alone, its changes would show when the next attempt begins.
        let went_unmeasured = attempt.overlapped && attempt.will_measure_shared_tree();
        self.active.remove(&index);

        let failure = end.judgement.failure.as_ref();
        if isolated && changed && failure.is_none() {
            self.tree_changed(sequence, &format!("{} was merged", end.action_id));
        }
        if went_unmeasured {
            self.tree_changed(sequence, &format!("{} was cut short", end.action_id));
        }
        let already = self.settings().planning.is_some() && changed;
        if (failure.is_none() || changed) && !already {
            let def = self.nodes()[index].step()?.def.clone();
            let why = format!("{} affects it", end.action_id);
            self.affect(sequence, &why, |entry| def.affects.contains(&entry.requirement.id));
        }

        let is_removed = self.nodes()[index].status == Status::Removed;
        let Some((retry, failure)) = end.retry.zip(failure).filter(|_| !is_removed) else {
            self.graph.refresh(index);
            return Some(());
        };
        let reason = Text::from(failure.to_string());
        if failure.kind == FailureKind::Superseded {
            self.rearm(index, &reason);
            return Some(());
        }
        let step = self.graph.nodes[index].step_mut()?;
        step.asleep = retry.not_before.map(|until| (until, failure.message.clone()));
        step.wakes_early = retry.until_pool;
        step.recheck = step.attempts.last()?.start.rechecks.is_some();
        let status = match retry.not_before {
            Some(_) => Status::Waiting,
            None if interrupted && !retry.spent => Status::Interrupted,
            None => Status::Pending,
        };
        self.graph.set(index, status, Some(format!("retry after {reason}").into()));
        Some(())
    }

    pub(super) fn accept(&mut self, id: &Id, reason: &Text, requirements: &[Id]) -> Option<()> {
        let (at, node) = (self.updated_at(), self.node(id)?);
        // A group ends as its children do, and they hold the work.
        let broken = self.leaves(node).into_iter().filter(|(leaf, _)| leaf.status.is_broken());
        let mut ids: Vec<_> = broken.map(|(leaf, _)| leaf.id.clone()).collect();
        if ids.is_empty() || !node.has_begun() {
            ids = vec![id.clone()];
        }
        for id in ids {
            let failure_kind = self.node(&id)?.failure.as_ref().map(|it| it.kind);
            let step = self.step_mut(&id)?;
            let requirements = requirements.to_vec();
            step.acceptance =
                Some(Acceptance { reason: reason.clone(), at, failure_kind, requirements });
            // Work that lies in a worktree has still to be merged, which a recheck does.
            step.recheck = step.kept_tree().is_some();
            let status = if step.recheck { Status::Pending } else { Status::Succeeded };
            self.set(&id, status, Some(format!("accept: {reason}").into()));
        }
        self.accept_requirements(id, reason, requirements);
        self.reopen();
        Some(())
    }
}
