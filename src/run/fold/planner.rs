//! The part of the fold that follows the planner's decisions, and what the user tells it.

use crate::program::Id;
use crate::run::{Decided, Decision, Role, Run, Status, Steering, Text};

impl Run {
    pub(super) fn decide(&mut self, decision: &Decision) {
        self.set(&decision.action_id, Status::Succeeded, Some(decision.summary.clone()));
        if let Some(part) = &decision.part {
            self.revision += 1;
            self.define(part, Role::Work);
        }
        let (sequence, at) = (self.sequence(), self.updated_at());
        self.decisions.push(Decided { decision: decision.clone(), sequence, at, rejected: false });
    }

    pub(super) fn reject_plan(&mut self, id: &Id, message: &Text) -> Option<()> {
        let decided = self.decisions.last_mut()?;
        decided.rejected = true;
        let reason = Text::from(format!("replan: {message}"));
        for (node, _) in decided.decision.part.clone()?.ids() {
            self.remove(node, &reason);
        }
        self.graph.relink();
        self.revision += 1;
        self.steer(id, message);
        self.reopen();
        Some(())
    }

    pub(super) fn steer(&mut self, id: &Id, message: &Text) {
        let (id, message, queued_at) = (id.clone(), message.clone(), self.updated_at());
        self.steering.push(Steering { id, message, queued_at, delivered: false });
    }

    pub(super) fn deliver(&mut self, ids: &[Id]) {
        self.steering.iter_mut().for_each(|it| it.delivered |= ids.contains(&it.id));
    }
}
