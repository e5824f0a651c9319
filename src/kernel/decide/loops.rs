//! When a loop goes round again.

use super::{dry, nodes};
use crate::program::Condition;
use crate::run::{Event, LoopRun, Node, OutOfRounds, Run, Text};

/// Begins a loop, or ends the round whose members have all settled.
pub fn advance(run: &Run, node: &Node, looping: &LoopRun) -> Event {
    let (id, round) = (node.id.clone(), looping.round());
    if round == 0 {
        return Event::LoopRound { id, round: 1 };
    }
    let mut members = node.members.iter().map(|&index| &run.nodes()[index]);
    if let Some(broken) = members.find(|member| member.status.is_broken()) {
        return Event::LoopBlocked { id, why: nodes::blocked_by(broken) };
    }
    match passes(run, node, &looping.def.until) {
        Some(why) => Event::LoopPassed { id, why },
        None if round < looping.max_rounds() => Event::LoopRound { id, round: round + 1 },
        None if run.settings().out_of_rounds == OutOfRounds::End => {
            Event::LoopReleased { id, by_caller: false }
        }
        None => Event::LoopOutOfRounds { id },
    }
}

fn passes(run: &Run, node: &Node, until: &Condition) -> Option<Text> {
    let why = match until {
        Condition::Dry(dry) => return dry::passes(run, node, dry),
        Condition::Field { step, field, equals } => format!("{step} answered {field}: {equals}"),
        Condition::Evidence { step, .. } => format!("{step} passed its checks"),
    };
    nodes::holds(run, until)?.then(|| why.into())
}
