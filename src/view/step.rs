//! One step, gate or loop, with its attempts.

use std::path::PathBuf;

use jiff::Timestamp;
use serde::Serialize;

use super::outcome::verdicts;
use super::units::last;
use super::{Observed, Outcome, Proof};
use crate::program::{Effort, Id, Lane};
use crate::run::{
    Attempt, Changes, EvidenceStatus, Failure, Judgement, Node, Pick, SavePoint, Status, Text,
    TimeBox, Verdict, Worked,
};

/// How much of a failed check's output stands in for all of it.
const OUTPUT_LINES: usize = 6;

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct StepView {
    pub id: Id,
    /// `step`, `gate` or `loop`.
    #[serde(rename = "type")]
    pub kind: &'static str,
    pub label: Option<Text>,
    pub status: Status,
    #[serde(flatten)]
    pub outcome: Outcome,
    pub since: Timestamp,
    pub lane: Option<Lane>,
    pub effort: Option<Effort>,
    /// The shell line that it runs instead of an agent.
    pub run: Option<Text>,
    pub depends_on: Vec<Id>,
    /// The loop that it is in, or the step that it was expanded from.
    pub within: Option<Id>,
    pub proof: Vec<Proof>,
    pub failure: Option<Failure>,
    pub verdicts: Vec<Verdict>,
    pub money: Option<String>,
    pub attempts: Vec<AttemptView>,
}

impl StepView {
    pub fn new(seen: &Observed, node: &Node) -> Self {
        let (run, step) = (seen.run(), node.step());
        let attempts = step.map_or(&[][..], |step| &step.attempts);
        let id_of = |index: &usize| run.nodes()[*index].id.clone();
        Self {
            id: node.id.clone(),
            kind: node.kind(),
            label: step.and_then(|step| step.def.label.as_deref()).map(|it| Text::line(it, 200)),
            status: seen.status_of(node),
            outcome: Outcome::observed(seen, node),
            since: node.since,
            lane: step.map(|step| step.def.lane),
            effort: step.map(|step| step.def.effort()),
            run: step.and_then(|step| step.def.run.as_deref()).map(Text::from),
            depends_on: node.needs.iter().map(id_of).collect(),
            within: node.container.as_ref().map(id_of),
            proof: Proof::of(run, node),
            failure: node.failure.clone(),
            verdicts: verdicts(run, node).into_iter().cloned().collect(),
            money: step.and_then(|step| step.usage().money()),
            attempts: attempts.iter().map(|it| AttemptView::new(seen, node, it)).collect(),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct AttemptView {
    pub id: String,
    pub number: u32,
    pub status: Status,
    /// The loop round that it belongs to.
    pub round: Option<u32>,
    pub pool: Option<Text>,
    pub model: Option<Text>,
    pub started_at: Timestamp,
    pub finished_at: Option<Timestamp>,
    /// `None` when no agent ran.
    pub routing: Option<Pick>,
    pub time_box: Option<TimeBox>,
    pub worker: Option<Worked>,
    pub judgement: Option<Judgement>,
    pub changes: Changes,
    pub before: Option<SavePoint>,
    pub after: Option<SavePoint>,
    pub task_file: PathBuf,
    pub output_file: PathBuf,
    pub stream_file: PathBuf,
    pub diff_file: PathBuf,
}

impl AttemptView {
    fn new(seen: &Observed, node: &Node, attempt: &Attempt) -> Self {
        let files = seen.dir.attempt(&node.id, attempt.start.attempt);
        let was_cut_off = attempt.end.is_none() && !seen.has_kernel();
        Self {
            id: attempt.id(),
            number: attempt.start.attempt,
            status: if was_cut_off { Status::Interrupted } else { attempt.status() },
            round: seen.run().loop_of(node).map(|(_, looping)| looping.round_of(attempt)),
            pool: attempt.pool().cloned(),
            model: attempt.model().cloned(),
            started_at: attempt.started_at,
            finished_at: attempt.finished_at.or(was_cut_off.then(|| seen.run().updated_at())),
            routing: attempt.start.pick.clone(),
            time_box: attempt.start.time_box.clone(),
            worker: attempt.worked().cloned(),
            judgement: attempt.judgement().cloned(),
            changes: attempt.changes().cloned().unwrap_or_default(),
            before: attempt.before.clone(),
            after: attempt.receipt.as_ref().and_then(|receipt| receipt.after.clone()),
            task_file: files.task(),
            output_file: files.out(),
            stream_file: files.stream(),
            diff_file: files.diff(),
        }
    }
}

/// `pool/model`, or what stood in for an agent.
pub fn staffing(attempt: &Attempt) -> String {
    match (attempt.pool(), attempt.model()) {
        (Some(pool), Some(model)) => format!("{pool}/{model}"),
        (Some(pool), None) => pool.to_string(),
        _ if attempt.start.rechecks.is_some() => "recheck".into(),
        _ => "shell".into(),
    }
}

/// The last lines that a failed shell line printed, or else the attempt's first failed check.
pub fn check_output(attempt: &Attempt) -> Vec<Text> {
    let failed = attempt.evidence().iter().find(|it| it.status == EvidenceStatus::Failed);
    // A shell line's one note is the end of its output.
    let shell =
        attempt.worked().filter(|_| attempt.pool().is_none()).and_then(|it| it.notes.first());
    let lines = shell.or(failed.map(|it| &it.tail)).into_iter().flat_map(|tail| tail.lines());
    let lines: Vec<_> = lines.filter(|line| !line.trim().is_empty()).collect();
    last(&lines, OUTPUT_LINES).iter().map(|it| Text::line(it, 300)).collect()
}
