//! The part of the fold that follows attempts, and what their work does to the ledger.

use super::{
    Acceptance, Accepted, Attempt, AttemptEnd, AttemptStart, ChangeKind, Changes, FailureKind,
    Isolated, Receipt, Recorded, Role, Run, SavePoint, Status, Text, Verdict,
};
use crate::program::Id;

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
        (step.asleep, step.recheck, step.end) = (None, false, None);
        step.attempts.reserve_exact(1);
        step.attempts.push(Attempt {
            start: start.clone(),
            sequence,
            started_at,
            item: step.item.clone(),
            before: None,
            tree: None,
            origin: None,
            overlapped,
            stalled: None,
            stop: None,
            receipt: None,
            end: None,
            finished_at: None,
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
        let alone = self.active.len() == 1;
        let attempt = self.live_mut(id)?;
        (attempt.before, attempt.tree) = (Some(before.clone()), isolated.map(|it| it.tree.clone()));
        attempt.origin = Some(isolated.map_or(before, |it| &it.origin).clone());
        if isolated.is_some() {
            return Some(());
        }
        let started = attempt.sequence;
        // A difference while nothing ran is somebody's edit, made before this attempt began.
        let seen = self.last_seen.replace(before.clone());
        if alone && seen.is_some_and(|seen| seen != *before) {
            self.tree_changed(started - 1, "the workspace was changed between steps");
        }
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
        if attempt.tree.is_some() {
            return Some(());
        }
        self.last_seen = Some(after.clone());
        let step = self.node(id)?.step()?;
        let (writes, is_check) = (step.def.lane.writes(), step.role == Role::Check);
        let judged = if writes { Vec::new() } else { step.def.evidence_for.clone() };
        let mut work = None;
        // Running tests leaves files behind, and must not void the evidence that it is run for.
        for file in changes.files.iter().chain(&changes.unattributed) {
            if is_check || !writes && (file.unsaved || file.kind == ChangeKind::Added) {
                self.by_products.insert(file.path.clone());
            } else if writes || !self.by_products.contains(&file.path) {
                work.get_or_insert(&file.path);
            }
        }
        if let Some(path) = work {
            let (sequence, why) = (self.sequence(), format!("{path} changed during {id}"));
            self.tree_changed(sequence, &why);
            // A reviewer that edits the work has judged its own.
            let by_itself = changes.files.iter().any(|file| file.path == *path);
            let own = self.ledger.iter_mut().filter(|it| judged.contains(&it.requirement.id));
            own.filter(|it| by_itself && it.affected_at < sequence)
                .for_each(|it| it.affect(sequence, &why));
        }
        Some(())
    }

    fn tree_changed(&mut self, sequence: u64, why: &str) {
        self.tree_changes.push(sequence);
        let is_planned = self.settings().planning.is_some();
        for entry in self
            .ledger
            .iter_mut()
            .filter(|it| is_planned || it.requirement.id.starts_with(CHECK_PREFIX))
        {
            entry.affect(sequence, why);
        }
    }

    pub(super) fn finish_attempt(&mut self, end: &AttemptEnd) -> Option<()> {
        let index = self.index_of(&end.action_id)?;
        let (sequence, at) = (self.sequence(), self.updated_at());
        let attempt = self.live_mut(&end.action_id)?;
        (attempt.end, attempt.finished_at, attempt.stalled) = (Some(end.clone()), Some(at), None);
        let interrupted = attempt.status() == Status::Interrupted;
        let changed = attempt.changes().is_none_or(|changes| !changes.files.is_empty());
        let isolated = attempt.tree.is_some();
        self.active.remove(&index);

        let failure = end.judgement.failure.as_ref();
        if isolated && changed && failure.is_none() {
            self.tree_changed(sequence, &format!("{} was merged", end.action_id));
        }
        let def = self.nodes()[index].step()?.def.clone();
        for entry in self.ledger.iter_mut().filter(|it| def.affects.contains(&it.requirement.id)) {
            let already = self.start.settings.planning.is_some() && changed;
            if (failure.is_none() || changed) && !already {
                entry.affect(sequence, &format!("{} affects it", end.action_id));
            }
        }

        let is_removed = self.nodes()[index].status == Status::Removed;
        let Some((retry, failure)) = end.retry.zip(failure).filter(|_| !is_removed) else {
            self.graph.refresh(index);
            return Some(());
        };
        let reason = Text::from(format!("{}: {}", failure.kind, failure.message));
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

    pub(super) fn record(&mut self, id: &Id, verdicts: &[Verdict]) -> Option<()> {
        // A recheck only reads the reply again: its verdict is as old as that reply.
        let attempts = &self.node(id)?.step()?.attempts;
        let as_of = attempts.iter().rfind(|it| it.start.rechecks.is_none())?.sequence;
        let tree = self.tree_changes.iter().filter(|&&change| change < as_of).count();
        let sequence = self.sequence();
        for verdict in verdicts.iter().cloned() {
            let is_declared =
                self.steps().any(|(_, it)| it.def.affects.contains(&verdict.requirement));
            let entry = self.ledger.iter_mut().find(|it| it.requirement.id == verdict.requirement);
            if let Some(entry) = entry {
                // Where `affects` says which work matters, other work sets no verdict aside.
                let standing = entry.current().first().map(|it| it.tree).filter(|_| is_declared);
                let tree = standing.unwrap_or(tree);
                entry.recorded.push(Recorded {
                    verdict,
                    source: id.clone(),
                    sequence,
                    as_of,
                    tree,
                });
            }
        }
        Some(())
    }

    pub(super) fn accept(&mut self, id: &Id, reason: &Text, requirements: &[Id]) -> Option<()> {
        let (at, node) = (self.updated_at(), self.node(id)?);
        // A group ends as its children do, and they hold the work.
        let broken = self.leaves(node).into_iter().filter(|(leaf, _)| leaf.status.is_broken());
        let broken = broken.filter(|_| node.has_begun()).map(|(leaf, _)| leaf.id.clone());
        let ids = Some(Vec::from_iter(broken)).filter(|ids| !ids.is_empty());
        for id in ids.unwrap_or_else(|| vec![id.clone()]) {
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
        for entry in self.ledger.iter_mut().filter(|it| requirements.contains(&it.requirement.id)) {
            entry.accepted = Some(Accepted { step: id.clone(), reason: reason.clone(), at });
        }
        self.reopen();
        Some(())
    }
}

/// The user's `--check` commands are the requirements `check.1`, `check.2` and so on.
pub const CHECK_PREFIX: &str = "check.";
