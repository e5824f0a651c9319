//! The result envelope: everything a caller needs to know of a finished run.

use std::collections::BTreeMap;

use indexmap::IndexMap;
use jiff::Timestamp;
use serde::Serialize;
use serde_json::{Value, json};

use super::handback::Handback;
use super::row::{ActionRow, Bytes, Heading};
use super::workspace::workspace;
use super::{actions, sparse};
use crate::program::Id;
use crate::run::{Entry, LoopRun, Node, Release, Rollup, Run, RunStatus, Status, Text, count};
use crate::store::RunDir;
use crate::view::{Commands, Origin};

/// Whatever grows with the number of steps borrows from the run.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Envelope<'a> {
    schema_version: &'static str,
    run_id: &'a Id,
    short_id: &'a Id,
    intent_id: String,
    goal: &'a str,
    status: RunStatus,
    verified: bool,
    reason: &'a Option<Text>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    loops: Vec<Value>,
    execution_mode: &'static str,
    workspace: Value,
    requirements: Vec<Value>,
    pub(super) actions: Vec<ActionRow<'a>>,
    pub(super) gaps: Option<Gaps<'a>>,
    pub(super) usage: Usage<'a>,
    finished_at: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    handback: Option<Handback>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Gaps<'a> {
    schema_version: &'static str,
    intent_id: String,
    program_revision: u32,
    summary: String,
    requirements: Vec<Value>,
    actions: Vec<Heading<'a>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Usage<'a> {
    total: Option<u64>,
    by_pool: BTreeMap<&'a Text, u64>,
    bytes: Value,
    pub steps: IndexMap<&'a Id, Rollup>,
    totals: &'a Rollup,
}

pub fn result<'a>(run: &'a Run, dir: &RunDir, commands: &Commands) -> Envelope<'a> {
    let rows = actions(run).map(|(node, step)| ActionRow::new(run, dir, node, step));
    let rows: Vec<_> = rows.collect();
    let is_settled = run.verified && run.unread_steering().next().is_none();
    Envelope {
        schema_version: "bullswarm.workflow.result.v2",
        run_id: &run.start.run_id,
        short_id: &run.start.short_id,
        intent_id: intent_id(run),
        goal: &run.start.goal,
        status: run.status,
        verified: run.verified,
        reason: &run.reason,
        loops: run.nodes().iter().filter_map(|node| loop_row(run, node)).collect(),
        execution_mode: "program",
        workspace: workspace(run),
        requirements: run.ledger.iter().map(requirement_row).collect(),
        gaps: (!run.verified).then(|| gaps(run)),
        usage: usage(run, &rows),
        actions: rows,
        finished_at: run.finished_at,
        handback: (!is_settled).then(|| Handback::new(run, Origin::Native, commands)),
    }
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

fn gaps(run: &Run) -> Gaps<'_> {
    let open = run.ledger.iter().filter(|entry| !entry.has_passed());
    let requirements: Vec<_> = open.map(requirement_row).collect();
    let is_unfinished = |node: &Node| node.status.is_broken() || node.status == Status::Interrupted;
    let unfinished = actions(run).filter(|(node, _)| is_unfinished(node));
    let actions: Vec<_> = unfinished.map(|(node, step)| Heading::new(node, step)).collect();
    let (open, broken) = (count(requirements.len(), "requirement"), count(actions.len(), "step"));
    Gaps {
        schema_version: "bullswarm.workflow.gaps.v2",
        intent_id: intent_id(run),
        program_revision: run.revision,
        summary: format!("{open} open, {broken} unfinished"),
        requirements,
        actions,
    }
}

fn usage<'a>(run: &'a Run, rows: &[ActionRow]) -> Usage<'a> {
    let mut by_pool: BTreeMap<&Text, u64> = BTreeMap::new();
    for attempt in run.attempts() {
        let tokens = attempt.usage().and_then(|usage| usage.tokens.total());
        if let Some((pool, tokens)) = attempt.pool().zip(tokens) {
            *by_pool.entry(pool).or_default() += tokens;
        }
    }
    let sum = |bytes: fn(&Bytes) -> Option<u64>| -> u64 {
        rows.iter().filter_map(|row| bytes(&row.bytes)).sum()
    };
    let steps = run.steps().filter(|(_, step)| !step.attempts.is_empty());
    Usage {
        total: run.usage.tokens,
        by_pool,
        bytes: json!({
            "taskFiles": sum(|it| it.task_file),
            "dependencyInputs": sum(|it| it.dependency_inputs),
            "outputs": sum(|it| it.output),
        }),
        steps: steps.map(|(node, step)| (&node.id, step.usage())).collect(),
        totals: &run.usage,
    }
}
