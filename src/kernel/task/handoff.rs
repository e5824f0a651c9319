//! What earlier work hands to this attempt.

use std::collections::HashSet;

use serde_json::Value;

use super::{Task, bullets, quoted, section};
use crate::program::Evidence;
use crate::run::{Attempt, Body, EvidenceStatus, FileChange, Node, Run, Text};

const MAX_LISTED_FILES: usize = 50;

/// The steps behind these ids: a loop stands for its members, and a gate for what it waited for.
fn sources<'a>(run: &'a Run, task: &Task<'a>) -> Vec<&'a Node> {
    let mut ids: Vec<_> = task.step.def.depends_on.iter().rev().collect();
    let (mut seen, mut steps) = (HashSet::new(), Vec::new());
    while let Some(id) = ids.pop() {
        match run.node(id).filter(|_| seen.insert(id)) {
            Some(Node { body: Body::Gate(gate), .. }) => ids.extend(gate.depends_on.iter().rev()),
            Some(node) => steps.extend(run.leaves(node).into_iter().map(|(leaf, _)| leaf)),
            None => {}
        }
    }
    steps
}

impl Task<'_> {
    pub fn artifacts(&self) -> Vec<Value> {
        let last =
            |node: &'_ Node| self.artifact(node, node.step().and_then(|step| step.attempts.last()));
        sources(self.run, self).into_iter().map(last).collect()
    }
}

pub fn dependencies(task: &Task) -> Option<String> {
    let artifacts = Some(task.artifacts()).filter(|artifacts| !artifacts.is_empty())?;
    let list = Value::from(artifacts);
    Some(section(
        "Dependencies",
        &format!("Read these outputs of earlier steps first.\n\nDependency artifacts:\n{list}"),
    ))
}

/// What failed last time, and what that attempt left behind.
pub fn prior_attempt(task: &Task) -> Option<String> {
    let prior = task.step.attempts[task.step.first_standing..].iter().rev().nth(1)?;
    let round_of =
        |attempt| task.run.loop_of(task.node).map(|(_, looping)| looping.round_of(attempt));
    if round_of(prior) != round_of(task.attempt) || prior.item != task.attempt.item {
        return None;
    }
    let place = prior.pool().map(|pool| format!(" on {pool}")).unwrap_or_default();
    let outcome = match prior.failure() {
        Some(failure) => format!("It ran{place} and ended as {failure}"),
        None => format!("It ran{place} and succeeded, and the caller asked for the step again."),
    };
    let errors =
        prior.judgement().and_then(|it| it.answer.as_ref()).into_iter().flat_map(|it| &it.errors);
    let facts =
        [outcome].into_iter().chain(errors.map(|error| format!("Its answer was refused: {error}")));
    let facts = facts.chain(failed_checks(prior)).chain(left_behind(task, prior));
    Some(section("Prior attempt on this step", &bullets(facts)))
}

pub fn failed_checks(attempt: &Attempt) -> impl Iterator<Item = String> {
    let failed = attempt.evidence().iter().filter(|result| result.status == EvidenceStatus::Failed);
    failed.map(|result| {
        let (Evidence::Command { cmd: what, .. } | Evidence::Schema { file: what, .. }) =
            &result.declared;
        let why = result.why.as_deref().unwrap_or_default();
        format!("The check of `{what}` failed ({why}):\n{}", quoted(&result.tail))
    })
}

fn left_behind(task: &Task, prior: &Attempt) -> Vec<String> {
    let files = task.files_of(prior);
    let mut facts = Vec::new();
    if let Some(changed) = prior.changes().map(|it| &it.files).filter(|files| !files.is_empty()) {
        let stat = |it: &FileChange| {
            format!("{} (+{} -{})", Text::line(&it.path, 200), it.added, it.removed)
        };
        let mut listed: Vec<_> = changed.iter().take(MAX_LISTED_FILES).map(stat).collect();
        if changed.len() > listed.len() {
            listed.push(format!("and {} more", changed.len() - listed.len()));
        }
        facts.push(format!("It changed: {}", listed.join(", ")));
        facts.push(format!("Its diff: {}", files.diff().display()));
    }
    if prior.worked().is_some_and(|worked| worked.out_bytes > 0) {
        facts.push(format!("Its reply: {}", files.out().display()));
    }
    facts
}
