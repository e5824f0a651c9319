//! Judges an attempt by facts: its exit, its answer, its deliverable and its evidence.

mod answer;
mod data;
mod deliverable;
mod evidence;
mod reply;
mod single;
#[cfg(test)]
mod tests;

use std::path::Path;
use std::sync::Arc;

use serde_json::Value;

pub use data::schema_files;
pub use single::{Site, run_check};

use crate::agent::Stop;
use crate::program::{DeliverableKind, Step};
use crate::run::{Answer, Changes, Denial, Failure, FailureKind, Judgement, Text, Worked};
use crate::workspace::Workspace;

/// An attempt whose worker has ended.
#[derive(Clone, Copy)]
pub struct Subject<'a> {
    pub step: &'a Step,
    pub worked: &'a Worked,
    pub reply: &'a str,
    /// The step's own, or the kernel's for a review or a planner's turn.
    pub answer_schema: Option<&'a Value>,
    pub answer_file: &'a Path,
    pub out_file: &'a Path,
    pub run_dir: &'a Path,
    pub cwd: &'a Path,
    /// Check `k` logs to `<log_stem>-<k>.log` in `run_dir`.
    pub log_stem: &'a str,
    /// The work of this attempt and of the earlier ones in its round.
    pub produced: &'a Changes,
    pub workspace: &'a Arc<Workspace>,
    /// A failed check then means another round, not a failed step.
    pub evidence_decides_loop: bool,
    /// Marks the checks' processes.
    pub tag: &'a str,
    /// What the worker was told through its environment.
    pub env: &'a [(String, String)],
}

pub async fn judge(subject: Subject<'_>, stop: Stop) -> Judgement {
    let Subject { step, worked, reply, .. } = subject;
    let is_agent = step.run.is_none();
    let answer = subject.answer_schema.map(|it| answer::read(it, subject.answer_file, reply));
    let mut judgement = Judgement {
        headline: if is_agent { reply::headline(reply) } else { reply::last_line(reply) },
        returned_early: is_agent.then(|| reply::not_done(reply)).flatten(),
        ..Judgement::default()
    };

    if worked.failure.is_some() {
        let usable = match &answer {
            Some(answer) => answer.errors.is_empty(),
            None => reply::has_substance(reply),
        };
        let exited_badly = worked.exit_code.is_some_and(|code| code != 0);
        judgement.content_usable_despite_exit = is_agent && exited_badly && usable;
        judgement.failure.clone_from(&worked.failure);
    } else {
        judgement.failure = shortfall(&subject, answer.as_ref(), &judgement.headline);
        if judgement.failure.is_none() && !step.evidence.is_empty() {
            let (results, failure) = evidence::run_all(&subject, &stop).await;
            (judgement.evidence_results, judgement.failure) = (Some(results), failure);
        }
        if let Some(failure) = judgement.failure.as_mut().filter(|it| it.kind.blames_work())
            && let Some(denial) = worked.denials.first()
        {
            let (why, Denial { what, lifted_by }) = (&failure.message, denial);
            failure.message =
                format!("{why} · it was denied {what}; to allow that: {lifted_by}").into();
        }
    }
    Judgement { answer, ..judgement }
}

/// What is missing from the work, short of running its checks.
fn shortfall(subject: &Subject, answer: Option<&Answer>, headline: &Text) -> Option<Failure> {
    let Subject { step, reply, .. } = *subject;
    let failure = |kind, why: &str| {
        // A worker that asked a question instead of working has put it here.
        let said = if headline.is_empty() { "".into() } else { format!(" · it said: {headline}") };
        Some(Failure::new(kind, format!("{why}{said}")))
    };
    if let Some(why) = deliverable::unwanted(subject) {
        return Some(Failure::new(FailureKind::Ownership, why));
    }
    if let Some([first, rest @ ..]) = answer.map(|answer| &answer.errors[..]) {
        let more = if rest.is_empty() { "".into() } else { format!(" (and {} more)", rest.len()) };
        return Some(Failure::new(FailureKind::Schema, format!("answer not valid: {first}{more}")));
    }
    if let Some(why) = deliverable::missing(subject) {
        return failure(FailureKind::NotProduced, &why);
    }
    let rests_on_reply = step.run.is_none()
        && answer.is_none()
        && step.evidence.is_empty()
        && matches!(step.deliverable(), Some(DeliverableKind::Report | DeliverableKind::Outward));
    if rests_on_reply && reply::only_announces(reply) {
        return failure(FailureKind::Semantic, "the reply only announces work");
    }
    None
}
