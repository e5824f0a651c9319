//! Which nodes a rewind takes back. `control` restores the files.

use super::steps::{checked_reason, step_named};
use super::{Refusal, refuse};
use crate::program::Id;
use crate::run::{Body, Event, Index, Node, Run, SavePoint, Status, Text};

#[derive(Clone, Debug, PartialEq)]
pub struct RewindPlan {
    pub step: Id,
    /// The workspace before the step.
    pub to: SavePoint,
    /// The sequence at which the step started.
    pub from_sequence: u64,
    pub reason: Text,
    /// The step and everything that ended after it started.
    pub aborted: Vec<Id>,
    /// Those of them that have acted outside the workspace, and won't run again unasked.
    pub outward: Vec<Id>,
}

impl RewindPlan {
    /// `saved` is the workspace as it was just before the rewind.
    pub fn event(&self, saved: SavePoint) -> Event {
        let (action_id, aborted) = (self.step.clone(), self.aborted.clone());
        Event::Rewound { action_id, aborted, reason: self.reason.clone(), saved }
    }
}

pub fn plan_rewind(run: &Run, id: &str, reason: &Text) -> Result<RewindPlan, Refusal> {
    let (node, _) = step_named(run, id)?;
    let leaves = run.leaves(node);
    let first = leaves
        .iter()
        .filter_map(|(_, step)| step.attempts.get(step.first_standing))
        .min_by_key(|it| it.sequence);
    let Some(first) = first else {
        return refuse(format!("{id} has not run, or was already rewound"));
    };
    let Some(to) = first.origin.clone() else {
        return refuse(format!("{id} has no save point to go back to"));
    };
    let began = first.sequence;
    let is_later = |index: Index, other: &Node| match &other.body {
        // A parent that had expanded by then keeps its children, and only they are taken back.
        Body::Step(step) if step.is_group() => {
            other.id == node.id || expanded_at(run, index) > began
        }
        Body::Step(step) if step.attempts.is_empty() => {
            other.status == Status::Succeeded && other.since_sequence > began
        }
        Body::Step(step) => other.since_sequence >= began || step.live().is_some(),
        _ => {
            other.since_sequence > began
                || other.members.iter().any(|&it| run.nodes()[it].since_sequence >= began)
        }
    };
    let taken = run
        .nodes()
        .iter()
        .enumerate()
        .filter(|&(index, it)| it.status != Status::Removed && is_later(index, it));
    let taken: Vec<_> = taken.map(|(_, node)| node).collect();
    let acted =
        taken.iter().filter(|node| node.step().is_some_and(|step| step.has_acted_outward()));
    Ok(RewindPlan {
        step: node.id.clone(),
        to,
        from_sequence: began,
        reason: checked_reason(reason)?,
        outward: acted.map(|node| node.id.clone()).collect(),
        aborted: taken.iter().map(|node| node.id.clone()).collect(),
    })
}

fn expanded_at(run: &Run, index: Index) -> u64 {
    let transition =
        run.transitions().iter().rfind(|it| it.node == index && it.from == Status::Pending);
    transition.filter(|it| it.to == Status::Running).map_or(0, |transition| transition.sequence)
}
