//! The part of the fold that keeps the ledger: verdicts, and the work that makes them stale.

use crate::program::Id;
use crate::run::{Accepted, ChangeKind, Changes, Entry, Recorded, Role, Run, Text, Verdict};

impl Run {
    /// Voids the evidence from before `sequence`, for the requirements that `which` picks.
    pub(super) fn affect(&mut self, sequence: u64, why: &str, which: impl Fn(&Entry) -> bool) {
        for entry in self.ledger.iter_mut().filter(|entry| which(entry)) {
            entry.affect(sequence, why);
        }
    }

    pub(super) fn tree_changed(&mut self, sequence: u64, why: &str) {
        self.note_tree_change(sequence).for_each(|entry| entry.affect(sequence, why));
    }

    /// Returns the entries whose evidence any change makes stale.
    fn note_tree_change(&mut self, sequence: u64) -> impl Iterator<Item = &mut Entry> {
        self.tree_changes.push(sequence);
        let is_planned = self.settings().planning.is_some();
        self.ledger.iter_mut().filter(move |entry| is_planned || entry.is_check())
    }

    /// Tells work from by-products in what the step `id` did to the shared workspace.
    pub(super) fn weigh_changes(&mut self, id: &str, changes: &Changes) -> Option<()> {
        let step = self.node(id)?.step()?;
        let (def, is_check) = (step.def.clone(), step.role == Role::Check);
        let writes = def.lane.writes();
        let mut work = None;
        // Running tests leaves files behind, and must not void the evidence that it is run for.
        for file in changes.files.iter().chain(&changes.unattributed) {
            let is_work = if writes {
                self.by_products.remove(&file.path);
                true
            } else if file.unsaved || file.kind == ChangeKind::Added {
                self.by_products.insert(file.path.clone());
                false
            } else if is_check {
                // The first time, it may as well be the user's edit.
                self.by_products.insert(file.path.clone())
            } else {
                !self.by_products.contains(&file.path)
            };
            work = work.or(is_work.then_some(&file.path));
        }
        let (path, sequence) = (work?, self.sequence());
        let why = format!("{path} changed during {id}");
        if is_check {
            self.note_tree_change(sequence).for_each(|entry| entry.void_evidence(sequence, &why));
            return Some(());
        }
        self.tree_changed(sequence, &why);
        // A reviewer that edits the work has judged its own.
        if !writes && changes.files.iter().any(|file| file.path == *path) {
            self.affect(sequence, &why, |entry| {
                def.evidence_for.contains(&entry.requirement.id) && entry.affected_at < sequence
            });
        }
        Some(())
    }

    pub(super) fn record(&mut self, id: &Id, verdicts: &[Verdict]) -> Option<()> {
        // A recheck only reads the reply again: its verdict is as old as that reply.
        let as_of = self.node(id)?.step()?.last_worked()?.sequence;
        let tree = self.tree_changes.iter().filter(|&&change| change < as_of).count();
        let sequence = self.sequence();
        for verdict in verdicts.iter().cloned() {
            let is_declared =
                self.steps().any(|(_, step)| step.def.affects.contains(&verdict.requirement));
            let Some(entry) = self.entry_mut(&verdict.requirement) else { continue };
            // Where `affects` says which work matters, other work sets no verdict aside.
            let standing = entry.current().first().map(|it| it.tree).filter(|_| is_declared);
            let tree = standing.unwrap_or(tree);
            entry.recorded.push(Recorded { verdict, source: id.clone(), sequence, as_of, tree });
        }
        Some(())
    }

    pub(super) fn accept_requirements(&mut self, step: &Id, reason: &Text, ids: &[Id]) {
        let accepted =
            Accepted { step: step.clone(), reason: reason.clone(), at: self.updated_at() };
        for entry in self.ledger.iter_mut().filter(|entry| ids.contains(&entry.requirement.id)) {
            entry.accepted = Some(accepted.clone());
        }
    }

    pub(super) fn entry_mut(&mut self, id: &Id) -> Option<&mut Entry> {
        self.ledger.iter_mut().find(|entry| entry.requirement.id == *id)
    }
}
