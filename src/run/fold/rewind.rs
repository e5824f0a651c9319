//! The part of the fold that takes steps back, and undoes that.

use crate::program::Id;
use crate::run::{Index, Run, RunStatus, SavePoint, Status, Text, Transition};

impl Run {
    /// Leaves the run paused, so that nothing starts until the user has looked.
    pub(super) fn rewind(&mut self, aborted: &[Id], reason: &Text, saved: &SavePoint) {
        let mut replaced = std::mem::take(&mut self.replaced);
        replaced.push((saved.clone(), self.clone()));
        let reason = Text::from(format!("rewind: {reason}"));
        // A plan that was made since is void, so none of its gates asks again.
        let void = self.planned_by(|turn| aborted.contains(turn));
        for index in aborted.iter().filter_map(|id| self.index_of(id)).collect::<Vec<_>>() {
            let is_void = void.contains(&self.nodes()[index].id);
            match self.graph.nodes[index].step_mut() {
                Some(step) => {
                    (step.expanded, step.acceptance) = (false, None);
                    step.first_standing = step.attempts.len();
                    self.graph.set(index, Status::AbortedForRewind, Some(reason.clone()));
                }
                None if is_void => {
                    self.graph.set(index, Status::AbortedForRewind, Some(reason.clone()));
                }
                None => self.wind_back(index, aborted, &reason),
            }
        }
        self.forget_workspace();
        self.reopen();
        (self.status, self.pausing) = (RunStatus::Paused, true);
        self.replaced = replaced;
    }

    /// A gate or a loop begins again, but a round whose first steps still stand goes on from them.
    fn wind_back(&mut self, index: Index, aborted: &[Id], reason: &Text) {
        let node = &self.nodes()[index];
        let members = node.members.iter().map(|&member| &self.nodes()[member]);
        let kept = members.filter(|it| it.status == Status::Succeeded && !aborted.contains(&it.id));
        let (id, last_kept) = (node.id.clone(), kept.map(|it| it.since_sequence).max());
        let Some((looping, last_kept)) = self.loop_mut(&id).zip(last_kept) else {
            return self.rearm(index, reason);
        };
        looping.round_starts.retain(|&start| start < last_kept);
        looping.release = None;
        self.graph.set(index, Status::Running, Some(reason.clone()));
    }

    /// The steps come back too, when nothing has happened since. Their history keeps both turns.
    pub(super) fn undo_rewind(&mut self, to: &SavePoint, reason: &Text, saved: &SavePoint) {
        let mut replaced = std::mem::take(&mut self.replaced);
        let before = replaced.iter().rfind(|(files, _)| files == to).map(|(_, run)| run.clone());
        replaced.push((saved.clone(), self.clone()));
        match before {
            Some(before) => self.become_again(before, reason),
            None => self.forget_workspace(),
        }
        self.replaced = replaced;
    }

    fn become_again(&mut self, mut before: Self, reason: &Text) {
        let now = self.graph.now;
        let (at, sequence) = (now.at, now.sequence);
        before.graph.transitions = std::mem::take(&mut self.graph.transitions);
        for (node, (rewound, was)) in self.nodes().iter().zip(&before.graph.nodes).enumerate() {
            let (from, to) = (rewound.status, was.status);
            if from != to {
                let reason = Some(format!("rewind --undo: {reason}").into());
                before.graph.transitions.push(Transition { node, from, to, at, sequence, reason });
            }
        }
        before.graph.now = now;
        before.answered = std::mem::take(&mut self.answered);
        before.steering = std::mem::take(&mut self.steering);
        *self = before;
    }

    /// No verdict outlives a restored workspace.
    fn forget_workspace(&mut self) {
        self.affect(self.sequence(), "the workspace was restored", |_| true);
        (self.last_seen, self.verified) = (None, false);
    }
}
