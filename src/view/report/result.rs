//! The result envelope: everything a caller needs to know of a finished run.

use std::collections::BTreeMap;
use std::path::Path;

use indexmap::IndexMap;
use serde_json::{Value, json};

use super::handback::Handback;
use super::{actions, sparse};
use crate::run::{
    Attempt, Changes, Entry, LoopRun, Node, Release, RequirementStatus, Role, Rollup, Run, Status,
    StepRun, Text,
};
use crate::store::RunDir;
use crate::view::units::count;
use crate::view::{Commands, Origin};

pub fn result(run: &Run, dir: &RunDir, commands: &Commands) -> Value {
    let rows: Vec<_> = actions(run).map(|(node, step)| action_row(run, dir, node, step)).collect();
    let loops: Vec<_> = run.nodes().iter().filter_map(|node| loop_row(run, node)).collect();
    let is_settled = run.verified && run.unread_steering().next().is_none();
    let envelope = json!({
        "schemaVersion": "bullswarm.workflow.result.v2",
        "runId": run.start.run_id,
        "shortId": run.start.short_id,
        "intentId": intent_id(run),
        "goal": run.start.goal,
        "status": run.status,
        "verified": run.verified,
        "reason": run.reason,
        "loops": (!loops.is_empty()).then_some(loops),
        "executionMode": "program",
        "workspace": workspace(run),
        "requirements": run.ledger.iter().map(requirement_row).collect::<Vec<_>>(),
        "actions": null,
        "gaps": (!run.verified).then(|| gaps(run)),
        "usage": usage(run, &rows),
        "finishedAt": run.finished_at,
        "handback": (!is_settled).then(|| Handback::new(run, Origin::Native, commands)),
    });
    let mut envelope = sparse(envelope, &["loops", "handback"]);
    envelope["actions"] = rows.into();
    envelope
}

/// The same for every run of one goal in one directory.
fn intent_id(run: &Run) -> String {
    let hash = blake3::hash(format!("{}\0{}", run.start.cwd.display(), run.start.goal).as_bytes());
    format!("intent-{}", &hash.to_hex()[..16])
}

pub(super) fn loop_outcome(node: &Node, looping: &LoopRun) -> &'static str {
    match (&looping.release, node.status) {
        (Some(Release::Passed(_)), _) => "passed",
        (Some(Release::Unmet { .. }), _) => "continued-unmet",
        (None, Status::Blocked | Status::Failed) => "blocked",
        (None, Status::Waiting) => "out-of-rounds",
        (None, _) => "pending",
    }
}

fn loop_row(run: &Run, node: &Node) -> Option<Value> {
    let looping = node.looping().filter(|_| node.status != Status::Removed)?;
    let findings = run.findings(node).map(|found| {
        let each_round =
            |count: fn(&_) -> usize| found.rounds.iter().map(count).collect::<Vec<_>>();
        let mut findings = json!({
            "known": Vec::from_iter(found.known.values()),
            "belowFloor": Vec::from_iter(found.below_floor.values()),
            "outOfScope": Vec::from_iter(found.out_of_scope.values()),
            "rounds": each_round(|round| round.new.len()),
            "stillOpen": each_round(|round| round.still_open.len()),
        });
        let (key, value) = match &looping.release {
            Some(Release::Passed(why)) if why.starts_with("yield") => {
                ("yieldIn", json!(looping.round()))
            }
            Some(Release::Passed(_)) => ("dryIn", json!(looping.round())),
            // What the last review found was fixed, if at all, without another look.
            _ => (
                "unreviewed",
                json!(found.rounds.last().map_or(0, |it| it.new.len() + it.still_open.len())),
            ),
        };
        findings[key] = value;
        findings
    });
    let row = json!({
        "id": node.id,
        "outcome": loop_outcome(node, looping),
        "rounds": looping.round(),
        "maxRounds": looping.max_rounds(),
        "findings": findings,
    });
    Some(sparse(row, &["findings"]))
}

fn attempts(run: &Run) -> impl Iterator<Item = &Attempt> {
    run.steps().flat_map(|(_, step)| &step.attempts)
}

/// What the run left in its workspace. Work in a tree that was never merged isn't there.
pub(super) fn changes(run: &Run) -> Changes {
    let standing = run.steps().flat_map(|(_, step)| &step.attempts[step.first_standing..]);
    let mut landed: Vec<_> =
        standing.filter(|it| it.tree.is_none() || it.status() == Status::Succeeded).collect();
    landed.sort_by_key(|attempt| attempt.sequence);
    landed.into_iter().filter_map(Attempt::changes).collect()
}

/// The worktrees that hold unmerged work, with their steps.
pub(super) fn kept_trees(run: &Run) -> BTreeMap<&Path, &str> {
    let mut ended: Vec<_> = attempts(run)
        .filter_map(|it| Some((it.sequence, it.tree.as_deref()?, it.end.as_ref()?)))
        .collect();
    ended.sort_by_key(|(sequence, ..)| *sequence);
    let latest: BTreeMap<_, _> = ended.into_iter().map(|(_, tree, end)| (tree, end)).collect();
    latest
        .into_iter()
        .filter(|(_, end)| end.kept_tree.is_some())
        .map(|(tree, end)| (tree, &*end.action_id))
        .collect()
}

fn workspace(run: &Run) -> Value {
    let Changes { files, unattributed, skipped, .. } = changes(run);
    let mut changed: Vec<&Text> =
        files.iter().chain(&unattributed).map(|file| &file.path).collect();
    changed.sort();
    changed.dedup();
    let kept: Vec<_> = kept_trees(run)
        .into_iter()
        .map(|(path, step)| json!({ "actionId": step, "path": path }))
        .collect();
    let workspace = json!({
        "cwd": run.start.cwd,
        "changedFiles": changed,
        "baselineChangedFiles": run.start.uncommitted,
        "warnings": skipped,
        "branch": run.settings().branch,
        "worktree": run.start.worktree,
        "keptTrees": (!kept.is_empty()).then_some(kept),
    });
    sparse(workspace, &["branch", "worktree", "keptTrees"])
}

fn requirement_row(entry: &Entry) -> Value {
    let evidence = entry.current().into_iter().map(|recorded| {
        let verdict = &recorded.verdict;
        let row = json!({
            "sourceAction": recorded.source,
            "status": verdict.status,
            "evidence": verdict.evidence,
            "concerns": verdict.concerns,
            "eventSequence": recorded.sequence,
            "reviewer": verdict.reviewer,
            "independent": verdict.independent,
        });
        if verdict.reviewer.is_some() { row } else { sparse(row, &["reviewer", "independent"]) }
    });
    let row = json!({
        "id": entry.requirement.id,
        "text": entry.requirement.text,
        "mandatory": entry.requirement.mandatory,
        "status": entry.status(),
        "workRevision": entry.work_revision,
        "evidence": evidence.collect::<Vec<_>>(),
        "accepted": entry.accepted.as_ref().map(|it| json!({
            "step": it.step, "reason": it.reason, "at": it.at,
        })),
    });
    sparse(row, &["accepted"])
}

fn rollup(step: &StepRun) -> Rollup {
    let mut rollup = Rollup::default();
    for worked in step.attempts.iter().filter_map(Attempt::worked) {
        if let Some(usage) = &worked.usage {
            rollup.add(usage, worked.wall_sec);
        }
    }
    rollup
}

pub(super) fn action_row(run: &Run, dir: &RunDir, node: &Node, step: &StepRun) -> Value {
    let latest = step.latest();
    let pick = latest.and_then(|attempt| attempt.start.pick.as_ref());
    let refused = step.end.as_ref().filter(|end| !end.route_candidates.is_empty());
    let refused =
        refused.and_then(|end| Some((&end.failure.as_ref()?.message, &end.route_candidates)));
    let (route_why, candidates) = refused.or(pick.map(|it| (&it.why, &it.candidates))).unzip();
    let worked = latest.filter(|attempt| attempt.receipt.is_some());
    let acceptance = step.acceptance.as_ref().map(|it| {
        let requirements = (!it.requirements.is_empty()).then_some(&it.requirements);
        let choice = json!({
            "evidence": "choice", "reason": it.reason, "at": it.at,
            "attemptId": latest.map(Attempt::id), "failureKind": it.failure_kind,
            "requirements": requirements,
        });
        sparse(choice, &["requirements"])
    });
    let row = json!({
        "id": node.id,
        "purpose": step.def.purpose(),
        "status": node.status,
        "outputFile": worked.map(|attempt| dir.attempt(&node.id, attempt.start.attempt).out()),
        "artifactIds": [],
        "reasoning": pick.map(|pick| &pick.reasoning),
        "kind": null,
        "role": (step.role != Role::Work).then_some(step.role),
        "parent": step.item.as_ref().map(|_| &run.declared(node).id),
        "item": step.item,
        "skipped": step.skipped(),
        "acceptance": acceptance,
        "returnedEarly": latest.and_then(|it| it.judgement()?.returned_early.as_ref()),
        "commit": latest.and_then(|it| it.end.as_ref()?.commit.as_ref()),
        "bytes": bytes(run, step),
        "usage": rollup(step),
        "routeWhy": route_why,
        "routeCandidates": candidates,
        "failure": node.failure,
    });
    let optional = ["role", "parent", "item", "skipped", "acceptance", "returnedEarly", "commit"];
    let mut row = sparse(row, &optional);
    if !step.def.evidence.is_empty() && !step.is_group() {
        row["evidenceResults"] =
            json!(latest.and_then(|it| it.judgement()?.evidence_results.as_ref()));
    }
    if step.def.answer.is_some() {
        let attempt_id = latest.map(Attempt::id);
        row["answer"] =
            json!(run.answer(node).map(|value| json!({ "attemptId": attempt_id, "value": value })));
    }
    row
}

fn bytes(run: &Run, step: &StepRun) -> Value {
    let output = |step: &StepRun| Some(step.latest()?.worked()?.out_bytes);
    let task = step.latest().and_then(|attempt| attempt.receipt.as_ref()?.task_bytes);
    let prompt = step.def.prompt.as_ref().map(|prompt| prompt.len() as u64);
    let dependencies = step.def.depends_on.iter().filter_map(|id| run.node(id));
    let inputs = dependencies.flat_map(|it| run.leaves(it)).filter_map(|(_, step)| output(step));
    json!({
        "taskFile": task,
        "authorPrompt": prompt,
        "kernel": task.zip(prompt).map(|(task, prompt)| task.saturating_sub(prompt)),
        "dependencyInputs": step.latest().map(|_| inputs.sum::<u64>()),
        "output": output(step),
    })
}

fn gaps(run: &Run) -> Value {
    let open = run.ledger.iter().filter(|entry| entry.status() != RequirementStatus::Passed);
    let open: Vec<_> = open.map(requirement_row).collect();
    let broken = actions(run)
        .filter(|(node, _)| node.status.is_broken() || node.status == Status::Interrupted);
    let broken: Vec<_> = broken
        .map(|(node, step)| {
            let (purpose, Node { id, status, failure, .. }) = (step.def.purpose(), node);
            json!({ "id": id, "purpose": purpose, "status": status, "failure": failure })
        })
        .collect();
    let (requirements, steps) = (count(open.len(), "requirement"), count(broken.len(), "step"));
    json!({
        "schemaVersion": "bullswarm.workflow.gaps.v2",
        "intentId": intent_id(run),
        "programRevision": run.revision,
        "summary": format!("{requirements} open, {steps} unfinished"),
        "requirements": open,
        "actions": broken,
    })
}

fn usage(run: &Run, rows: &[Value]) -> Value {
    let mut by_pool: BTreeMap<&Text, u64> = BTreeMap::new();
    for attempt in attempts(run) {
        if let Some((pool, tokens)) =
            attempt.pool().zip(attempt.usage().and_then(|it| it.tokens.total()))
        {
            *by_pool.entry(pool).or_default() += tokens;
        }
    }
    let sum = |key: &str| rows.iter().filter_map(|row| row["bytes"][key].as_u64()).sum::<u64>();
    let steps = run.steps().filter(|(_, step)| !step.attempts.is_empty());
    let steps: IndexMap<_, _> = steps.map(|(node, step)| (&node.id, rollup(step))).collect();
    json!({
        "total": run.usage.tokens,
        "byPool": by_pool,
        "bytes": {
            "taskFiles": sum("taskFile"),
            "dependencyInputs": sum("dependencyInputs"),
            "outputs": sum("output"),
        },
        "steps": steps,
        "totals": run.usage,
    })
}
