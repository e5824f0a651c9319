//! One step in the result.

use std::path::PathBuf;

use serde::Serialize;
use serde_json::{Value, json};

use super::sparse;
use crate::program::Id;
use crate::run::{
    AppliedReasoning, Attempt, Candidate, EvidenceResult, Failure, Node, NotDone, Role, Rollup,
    Run, Status, StepRun, Text,
};
use crate::store::RunDir;

#[derive(Serialize)]
pub(super) struct Heading<'a> {
    id: &'a Id,
    purpose: &'a str,
    pub status: Status,
    failure: &'a Option<Failure>,
}

impl<'a> Heading<'a> {
    pub fn new(node: &'a Node, step: &'a StepRun) -> Self {
        let Node { id, status, failure, .. } = node;
        Self { id, purpose: step.def.purpose(), status: *status, failure }
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct ActionRow<'a> {
    #[serde(flatten)]
    pub heading: Heading<'a>,
    pub output_file: Option<PathBuf>,
    /// This and `kind` are filled only in the Node tool's results.
    artifact_ids: [Id; 0],
    kind: (),
    reasoning: Option<&'a AppliedReasoning>,
    pub bytes: Bytes,
    usage: Rollup,
    route_why: Option<&'a Text>,
    route_candidates: Option<&'a Vec<Candidate>>,
    #[serde(flatten)]
    particulars: Particulars<'a>,
}

/// Keys that only some steps have. A declared check or answer that never came is `Some(None)`.
#[serde_with::skip_serializing_none]
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Particulars<'a> {
    role: Option<Role>,
    parent: Option<&'a Id>,
    item: Option<&'a Value>,
    skipped: Option<&'a Text>,
    acceptance: Option<Value>,
    returned_early: Option<&'a NotDone>,
    commit: Option<&'a Text>,
    evidence_results: Option<Option<&'a Vec<EvidenceResult>>>,
    answer: Option<Option<Value>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Bytes {
    pub task_file: Option<u64>,
    author_prompt: Option<u64>,
    kernel: Option<u64>,
    pub dependency_inputs: Option<u64>,
    pub output: Option<u64>,
}

impl<'a> ActionRow<'a> {
    pub fn new(run: &'a Run, dir: &RunDir, node: &'a Node, step: &'a StepRun) -> Self {
        let pick = step.latest().and_then(|attempt| attempt.start.pick.as_ref());
        let refused = step.end.as_ref().filter(|end| !end.route_candidates.is_empty());
        let refused =
            refused.and_then(|end| Some((&end.failure.as_ref()?.message, &end.route_candidates)));
        let (route_why, route_candidates) =
            refused.or(pick.map(|pick| (&pick.why, &pick.candidates))).unzip();
        let worked = step.latest().filter(|attempt| attempt.receipt.is_some());
        Self {
            heading: Heading::new(node, step),
            output_file: worked.map(|attempt| dir.attempt(&node.id, attempt.start.attempt).out()),
            artifact_ids: [],
            kind: (),
            reasoning: pick.map(|pick| &pick.reasoning),
            bytes: Bytes::new(run, step),
            usage: step.usage(),
            route_why,
            route_candidates,
            particulars: Particulars::new(run, node, step),
        }
    }
}

impl<'a> Particulars<'a> {
    fn new(run: &'a Run, node: &'a Node, step: &'a StepRun) -> Self {
        let latest = step.latest();
        let judged = latest.and_then(Attempt::judgement);
        let acceptance = step.acceptance.as_ref().map(|it| {
            let choice = json!({
                "evidence": "choice",
                "reason": it.reason,
                "at": it.at,
                "attemptId": latest.map(Attempt::id),
                "failureKind": it.failure_kind,
                "requirements": (!it.requirements.is_empty()).then_some(&it.requirements),
            });
            sparse(choice, &["requirements"])
        });
        let answer = |value| json!({ "attemptId": latest.map(Attempt::id), "value": value });
        let has_checks = !step.def.evidence.is_empty() && !step.is_group();
        Self {
            role: (step.role != Role::Work).then_some(step.role),
            parent: step.item.as_ref().map(|_| &run.declared(node).id),
            item: step.item.as_ref(),
            skipped: step.skipped(),
            acceptance,
            returned_early: judged.and_then(|it| it.returned_early.as_ref()),
            commit: latest.and_then(|it| it.end.as_ref()?.commit.as_ref()),
            evidence_results: has_checks.then(|| judged?.evidence_results.as_ref()),
            answer: step.def.answer.as_ref().map(|_| run.answer(node).map(answer)),
        }
    }
}

impl Bytes {
    fn new(run: &Run, step: &StepRun) -> Self {
        let output = |step: &StepRun| Some(step.latest()?.worked()?.out_bytes);
        let task_file = step.latest().and_then(|attempt| attempt.receipt.as_ref()?.task_bytes);
        let author_prompt = step.def.prompt.as_ref().map(|prompt| prompt.len() as u64);
        let dependencies = step.def.depends_on.iter().filter_map(|id| run.node(id));
        let inputs = dependencies.flat_map(|it| run.leaves(it)).filter_map(|(_, it)| output(it));
        Self {
            task_file,
            author_prompt,
            kernel: task_file.zip(author_prompt).map(|(task, prompt)| task.saturating_sub(prompt)),
            dependency_inputs: step.latest().map(|_| inputs.sum()),
            output: output(step),
        }
    }
}
