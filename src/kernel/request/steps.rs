//! Requests about steps that have started.

use super::{Refusal, find, refuse, work};
use crate::program::Id;
use crate::run::{Event, Node, Reset, ResetCause, Role, Run, Status, StepRun, Text};

const MAX_REASON_CHARS: usize = 500;

pub fn step_named<'a>(run: &'a Run, id: &str) -> Result<(&'a Node, &'a StepRun), Refusal> {
    let node = find(run, id)?;
    match node.step() {
        Some(step) => Ok((node, step)),
        None => refuse(format!("{id} is a {}, not a step", node.kind())),
    }
}

/// A step of the program that has had its outcome.
fn ended_step<'a>(run: &'a Run, id: &str) -> Result<(&'a Node, &'a StepRun), Refusal> {
    let (node, step) = step_named(run, id)?;
    match (node.status, &node.failure) {
        _ if matches!(step.role, Role::Planner | Role::Scout) => {
            refuse(format!("{id} is the kernel's own step; `workflow resume` takes another turn"))
        }
        (Status::Running, _) => {
            refuse(format!("{id} is running; `workflow step restart` starts it again"))
        }
        (Status::Blocked, Some(why)) => {
            refuse(format!("{id} is blocked, because {}; deal with that first", why.message))
        }
        (status, _) if status.is_open() => refuse(format!("{id} has not ended: it is {status}")),
        _ => Ok((node, step)),
    }
}

pub fn checked_reason(reason: &Text) -> Result<Text, Refusal> {
    match reason.trim() {
        "" => refuse("a reason is required"),
        long if long.contains('\n') || long.chars().count() > MAX_REASON_CHARS => {
            refuse(format!("a reason is one line of at most {MAX_REASON_CHARS} characters"))
        }
        reason => Ok(reason.into()),
    }
}

/// The step itself, or those of its children that fell short.
fn targets<'a>(run: &'a Run, node: &'a Node, step: &'a StepRun) -> Vec<(&'a Node, &'a StepRun)> {
    let children =
        run.leaves(node).into_iter().filter(|(child, _)| step.expanded && child.status.is_broken());
    Some(children.collect::<Vec<_>>()).filter(|it| !it.is_empty()).unwrap_or(vec![(node, step)])
}

pub fn rerun(run: &Run, id: &Id, avoid: &[String]) -> Result<Event, Refusal> {
    let (node, step) = ended_step(run, id)?;
    let ids = targets(run, node, step).iter().map(|(node, _)| node.id.clone()).collect();
    Ok(Reset { cause: ResetCause::Rerun, ids, avoid: avoid.to_vec(), ..Reset::default() }.into())
}

pub fn accept(run: &Run, id: &Id, reason: &Text, requirements: &[Id]) -> Result<Event, Refusal> {
    let (node, step) = ended_step(run, id)?;
    let reason = checked_reason(reason)?;
    let is_open = |id: &&Id| run.requirement(id).is_some_and(|it| !it.has_passed());
    let open: Vec<_> = step.def.evidence_for.iter().filter(is_open).cloned().collect();
    if let Some(stray) = requirements.iter().find(|requirement| !open.contains(requirement)) {
        return refuse(format!("{stray} is not an open requirement that {id} judges"));
    }
    let requirements = if requirements.is_empty() { open } else { requirements.to_vec() };
    let is_news = |id: &Id| run.requirement(id).is_some_and(|entry| entry.accepted.is_none());
    if node.status == Status::Succeeded && !requirements.iter().any(is_news) {
        return refuse(format!("{id} has succeeded, so there is nothing to accept"));
    }
    Ok(Event::StepAccepted { action_id: id.clone(), reason, requirements })
}

pub fn restart(run: &Run, id: &Id, pool: &Option<String>) -> Result<Event, Refusal> {
    let (node, step) = step_named(run, id)?;
    match step.live() {
        Some(_) => Ok(Event::StepRestarted { action_id: id.clone(), pool: pool.clone() }),
        None if step.is_group() => refuse(format!("{id} runs as its children; name one of them")),
        None => refuse(format!("{id} is not running: it is {}", node.status)),
    }
}

pub fn revalidate(run: &Run, id: &Id, reason: &Text) -> Result<Event, Refusal> {
    let (node, step) = ended_step(run, id)?;
    let reason = Some(checked_reason(reason)?);
    let targets = if step.expanded && !node.status.is_broken() {
        run.leaves(node)
    } else {
        targets(run, node, step)
    };
    for (node, step) in &targets {
        let id = &node.id;
        let has_facts =
            step.def.lane.writes() || step.def.answer.is_some() || !step.def.evidence.is_empty();
        match step.latest().and_then(|attempt| attempt.worked()) {
            _ if step.def.run.is_some() => {
                return refuse(format!(
                    "{id} is a shell line; `workflow step rerun` runs it again"
                ));
            }
            _ if node.status == Status::AbortedForRewind => {
                return refuse(format!("{id} was rewound, so its work is gone"));
            }
            None => return refuse(format!("{id} has no attempt whose work could be checked")),
            Some(worked) if worked.failure.is_some() && !has_facts => {
                return refuse(format!(
                    "{id} has no check that could stand in for its failed worker; rerun or accept it"
                ));
            }
            Some(_) => {}
        }
    }
    let ids = targets.iter().map(|(node, _)| node.id.clone()).collect();
    Ok(Reset { cause: ResetCause::Revalidate, ids, reason, ..Reset::default() }.into())
}

pub fn redrive(run: &Run, reason: &Text) -> Result<Event, Refusal> {
    let reason = Some(checked_reason(reason)?);
    let failed_itself = |node: &Node| {
        let step = node.step().filter(|step| !step.expanded && !step.has_acted_outward());
        step.is_some() && node.status == Status::Failed
    };
    let tail = work(run).filter(|node| node.is_retryable() || failed_itself(node));
    let ids: Vec<_> =
        tail.filter(|node| !run.was_replanned(node)).map(|node| node.id.clone()).collect();
    if ids.is_empty() && run.ready().next().is_none() {
        return refuse(
            "nothing to redrive: no step has failed, or only an outward one, \
             which takes `workflow step rerun`",
        );
    }
    Ok(Reset { cause: ResetCause::Redrive, ids, reason, ..Reset::default() }.into())
}
