//! Decisions that take no worker: blocking, expanding, gates, and concluding a step.

use serde_json::Value;

use super::{dry, loops, proposal, review};
use crate::program::{self, Condition, Gate, MAX_FOR_EACH};
use crate::run::{
    Body, Child, EarlyReturn, Event, Failure, FailureKind, Index, Node, Role, Run, Status, StepEnd,
    StepRun, Text,
};

pub fn settle(run: &Run, index: Index) -> Event {
    let node = &run.nodes()[index];
    let blocker = run.blocker(index).filter(|_| node.status != Status::Running);
    let blocked = blocker.map(blocked_by);
    let id = node.id.clone();
    match (&node.body, blocked) {
        (Body::Gate(_), Some(why)) => Event::GateBlocked { id, why },
        (Body::Gate(gate), None) => reach_gate(run, gate),
        (Body::Loop(_), Some(why)) => Event::LoopBlocked { id, why },
        (Body::Loop(looping), None) => loops::advance(run, node, looping),
        (Body::Step(_), Some(why)) => {
            let failure = Failure::new(FailureKind::Dependency, why);
            StepEnd::new(node, Status::Blocked, Some(failure)).into()
        }
        (Body::Step(_), None) if node.status != Status::Running && run.is_left_over(index) => {
            skipped(node, "its parent went on without it".into())
        }
        (Body::Step(step), None) if !step.is_group() => conclude(run, node, step),
        (Body::Step(step), None) if step.expanded => conclude_group(run, node),
        (Body::Step(step), None) => expand(run, node, step),
    }
}

/// The node's last attempt has ended, so it has an outcome even if the run is being cancelled.
pub fn has_outcome(run: &Run, index: Index) -> bool {
    let node = &run.nodes()[index];
    node.status == Status::Running && node.step().is_some_and(|step| !step.is_group())
}

/// Names the failure at the root, however long the chain of blocked nodes.
pub fn blocked_by(blocker: &Node) -> Text {
    match (&blocker.failure, blocker.status) {
        (Some(failure), Status::Blocked) => failure.message.clone(),
        (_, Status::Cancelled) => format!("{} was cancelled", blocker.id).into(),
        (_, Status::AbortedForRewind) => format!("{} was rewound", blocker.id).into(),
        _ => format!("{} failed", blocker.id).into(),
    }
}

fn failed(node: &Node, failure: Failure) -> Event {
    let was_cancelled = failure.kind == FailureKind::Cancelled;
    let status = if was_cancelled { Status::Cancelled } else { Status::Failed };
    StepEnd::new(node, status, Some(failure)).into()
}

pub fn skipped(node: &Node, why: Text) -> Event {
    StepEnd { skipped: Some(why), ..StepEnd::new(node, Status::Succeeded, None) }.into()
}

/// Whether a condition on an answer or on checks holds. `None` when the step left that unsaid.
pub fn holds(run: &Run, condition: &Condition) -> Option<bool> {
    let node = run.node(condition.step())?;
    let leaves = run.leaves(node);
    let attempts = leaves.iter().map(|(_, step)| step.latest());
    let each = attempts.map(|attempt| match condition {
        Condition::Field { field, equals, .. } => {
            Some(attempt?.answer()?[field].as_bool()? == *equals)
        }
        Condition::Evidence { .. } => Some(attempt?.checks_passed()),
        Condition::Dry(_) => None,
    });
    Some(each.collect::<Option<Vec<_>>>()?.into_iter().all(|holds| holds))
}

fn reach_gate(run: &Run, gate: &Gate) -> Event {
    let id = gate.id.clone();
    // When in doubt the gate waits: that is what it is for.
    match gate.when.as_ref().and_then(|when| holds(run, when)) {
        Some(false) => Event::GatePassed { id, why: "its condition did not hold".into() },
        _ => Event::GateWaiting { id },
    }
}

fn conclude(run: &Run, node: &Node, step: &StepRun) -> Event {
    let Some(attempt) = step.attempts.last() else {
        return failed(node, Failure::new(FailureKind::Runtime, "it has no attempt"));
    };
    if let Some(failure) = attempt.failure() {
        return failed(node, failure.clone());
    }
    if step.role == Role::Planner {
        return match proposal::read(run, &node.id, attempt.answer()) {
            Ok(decision) => Event::PlannerFinished(Box::new(decision)),
            Err(problems) => failed(node, proposal::rejection(&problems)),
        };
    }
    let verdicts = review::unrecorded(run, node, step, attempt);
    if !verdicts.is_empty() {
        return Event::EvidenceRecorded { action_id: node.id.clone(), verdicts };
    }
    let not_done = attempt.judgement().and_then(|judged| judged.returned_early.as_ref());
    let returned_early = not_done.map(|items| EarlyReturn { count: items.count });
    StepEnd { returned_early, ..StepEnd::new(node, Status::Succeeded, None) }.into()
}

fn conclude_group(run: &Run, node: &Node) -> Event {
    let children = run.leaves(node);
    let broken: Vec<_> = children.iter().filter(|(child, _)| child.status.is_broken()).collect();
    let Some((first, _)) = broken.first() else {
        return StepEnd::new(node, Status::Succeeded, None).into();
    };
    let (broken, all) = (broken.len(), children.len());
    let why = format!("{broken} of its {all} children did not succeed, first {}", first.id);
    failed(node, Failure::new(FailureKind::Dependency, why))
}

fn expand(run: &Run, node: &Node, step: &StepRun) -> Event {
    if let Some(why) = dry::skip(run, node) {
        return skipped(node, why);
    }
    let (infix, items) = match &step.def.for_each {
        Some(each) => match items_of(run, each) {
            Ok(items) => (".", items),
            Err(failure) => return failed(node, failure),
        },
        None => ("-area-", areas_of(run, node, step)),
    };
    let child = |(k, item)| Child { id: format!("{}{infix}{k}", node.id).into(), item };
    Event::StepExpanded {
        action_id: node.id.clone(),
        children: (1..).zip(items).map(child).collect(),
    }
}

fn items_of(run: &Run, each: &program::ForEach) -> Result<Vec<Value>, Failure> {
    let program::ForEach { step, field } = each;
    let mut answer = run.node(step).and_then(|source| run.answer(source)).unwrap_or_default();
    let refuse = |why: String| Err(Failure::new(FailureKind::NotProduced, why));
    match answer.get_mut(field).map(Value::take) {
        Some(Value::Array(items)) if items.len() <= MAX_FOR_EACH => Ok(items),
        Some(Value::Array(items)) => refuse(format!(
            "{step} answered with {} {field}, and forEach takes at most {MAX_FOR_EACH}",
            items.len()
        )),
        _ => refuse(format!("{step} gave no answer with an array named {field}")),
    }
}

fn areas_of(run: &Run, node: &Node, step: &StepRun) -> Vec<Value> {
    let areas = match run.dry_loop_of(node) {
        Some((_, looping, dry)) => program::round_areas(&step.def, dry, looping.round()),
        None => step.def.areas.clone(),
    };
    areas.into_iter().map(Value::from).collect()
}
