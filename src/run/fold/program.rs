//! The part of the fold that changes which nodes there are.

use std::collections::HashSet;
use std::sync::Arc;

use crate::program::{Id, Program};
use crate::run::{
    Body, Child, Entry, FailureKind, LoopRun, Revision, Role, Run, Status, StepRun, Text,
};

impl Run {
    pub(super) fn revise(&mut self, revision: &Revision) {
        let reason = Text::from(match &revision.summary {
            Some(summary) => format!("revise: {summary}"),
            None => "revise".into(),
        });
        for id in &revision.removed {
            self.remove(id, &reason);
            self.ledger.retain(|entry| entry.requirement.id != *id);
        }
        for id in &revision.rerun {
            self.supersede(id, &reason);
        }
        self.define(&revision.part, revision.role);
        for id in &revision.recheck {
            if let Some(step) = self.step_mut(id) {
                step.await_recheck();
            }
        }
        self.deliver(&revision.steering);
        if revision.role == Role::Work {
            self.revision += 1;
            self.reopen();
        }
    }

    /// Adds the part's nodes and requirements, or amends those that exist.
    pub(super) fn define(&mut self, part: &Program, role: Role) {
        for step in &part.steps {
            self.put(&step.id, Body::Step(Arc::new(StepRun::new(Arc::new(step.clone()), role))));
        }
        for gate in &part.gates {
            self.put(&gate.id, Body::Gate(Box::new(gate.clone())));
        }
        for def in &part.loops {
            self.put(&def.id, Body::Loop(Box::new(LoopRun::new(def.clone()))));
        }
        for (new, held) in &part.blocks {
            for id in held {
                if let Some(step) = self.step_mut(id) {
                    Arc::make_mut(&mut step.def).depends_on.push(new.clone());
                }
            }
        }
        let sequence = self.sequence();
        for requirement in part.requirements.iter().cloned() {
            match self.entry_mut(&requirement.id) {
                Some(entry) => {
                    entry.requirement = requirement;
                    entry.affect(sequence, "its text was amended");
                }
                None => self.ledger.push(Entry::new(requirement)),
            }
        }
        self.graph.relink();
    }

    fn put(&mut self, id: &Id, body: Body) {
        let Some(index) = self.index_of(id) else {
            self.graph.push(id.clone(), body);
            return;
        };
        match (&mut self.graph.nodes[index].body, body) {
            (Body::Step(step), Body::Step(amended)) => {
                Arc::make_mut(step).def = amended.def.clone()
            }
            (old, new) => *old = new,
        }
        self.supersede(id, &"revise: amended".into());
    }

    /// Runs a node again. One that is running is stopped first, and comes back by itself.
    fn supersede(&mut self, id: &str, reason: &Text) {
        let Some(index) = self.index_of(id) else { return };
        if let Some(attempt) = self.live_mut(id) {
            attempt.stop = Some(FailureKind::Superseded);
            return self.graph.set(index, Status::Running, Some(reason.clone()));
        }
        if self.nodes()[index].step().is_some() {
            for child in self.member_ids(id) {
                self.remove(&child, reason);
            }
        }
        self.rearm(index, reason);
    }

    pub(super) fn remove(&mut self, id: &str, reason: &Text) {
        if let Some(attempt) = self.live_mut(id) {
            attempt.stop = Some(FailureKind::Superseded);
        }
        self.set(id, Status::Removed, Some(reason.clone()));
        if self.step_mut(id).is_some() {
            for child in self.member_ids(id) {
                self.remove(&child, reason);
            }
        }
    }

    fn member_ids(&self, id: &str) -> Vec<Id> {
        let members = self.node(id).into_iter().flat_map(|node| &node.members);
        members.map(|&index| self.nodes()[index].id.clone()).collect()
    }

    /// Gives a group its children. Those of an earlier round are reused by id, or else removed.
    pub(super) fn expand(&mut self, id: &str, children: &[Child]) -> Option<()> {
        let group = self.index_of(id)?;
        let parent = self.nodes()[group].step()?.clone();
        let reason = Text::from(format!("{id} expanded"));
        let wanted: HashSet<_> = children.iter().map(|child| &child.id).collect();
        for stale in self.member_ids(id).iter().filter(|id| !wanted.contains(id)) {
            self.remove(stale, &reason);
        }
        for Child { id, item } in children {
            let index = self.index_of(id).unwrap_or_else(|| {
                let step = StepRun::new(parent.def.clone(), parent.role);
                let index = self.graph.push(id.clone(), Body::Step(Arc::new(step)));
                self.graph.adopt(group, index);
                index
            });
            let step = self.graph.nodes[index].step_mut()?;
            (step.def, step.item) = (parent.def.clone(), Some(item.clone()));
            step.avoid.clone_from(&parent.avoid);
            self.supersede(id, &reason);
        }
        self.step_mut(id)?.expanded = true;
        self.graph.set(group, Status::Running, None);
        Some(())
    }
}
