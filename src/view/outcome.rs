//! How one node stands, in a mark and a few words.

use serde::Serialize;

use super::units::{Words, clock, count, dotted};
use super::{Mark, Observed, Proof};
use crate::run::{
    Attempt, Body, Changes, EvidenceStatus, Node, Release, RequirementStatus, Role, Run, Status,
    StepRun, Text, Verdict,
};

/// Names beyond these are only counted.
const NAMES_SHOWN: usize = 3;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Outcome {
    pub mark: Mark,
    /// What happened to it: `finished`, `failed`, `returned early`.
    pub verb: String,
    /// Its proof, its failure, or what it waits for.
    pub note: String,
}

impl Outcome {
    fn new(mark: Mark, verb: &str, note: impl Into<String>) -> Self {
        Self { mark, verb: verb.to_owned(), note: note.into() }
    }

    pub fn of(run: &Run, node: &Node) -> Self {
        let said = |note: String| Self::new(node.status.into(), &node.word_for(node.status), note);
        match (node.status, &node.body) {
            (Status::Succeeded, Body::Step(step)) => Self::of_success(run, node, step),
            (Status::Pending | Status::Interrupted, _) => said(waits_for(run, node)),
            (Status::Waiting, Body::Step(step)) => said(match &step.asleep {
                Some((until, why)) => dotted!(format!("until {}", clock(*until, node.since)), why),
                None => String::new(),
            }),
            (Status::Waiting, Body::Gate(gate)) => {
                said(Text::line(gate.note.as_deref().unwrap_or("waits for you"), 500).to_string())
            }
            (status, Body::Loop(looping)) if !status.is_broken() => {
                let round = format!("round {} of {}", looping.round(), looping.max_rounds());
                match (&looping.release, status) {
                    (Some(Release::Unmet { .. }), _) => {
                        Self::new(Mark::Partial, "released", dotted([&round, "condition not met"]))
                    }
                    (_, Status::Waiting) => said(dotted(["out of rounds", &round])),
                    _ => said(round),
                }
            }
            (status, _) => said(match &node.failure {
                Some(it) if status == Status::Failed => {
                    format!("{}: {}", it.kind, Text::line(&it.message, 500))
                }
                Some(it) => Text::line(&it.message, 500).to_string(),
                None => String::new(),
            }),
        }
    }

    /// Like [`Outcome::of`], but it also knows of a dead kernel.
    pub fn observed(seen: &Observed, node: &Node) -> Self {
        let recorded = Self::of(seen.run(), node);
        match seen.status_of(node) {
            status if status == node.status => recorded,
            status => Self::new(status.into(), &status.to_string(), recorded.note),
        }
    }

    /// The verb and the note, without a verb that the mark already says.
    pub fn summary(&self) -> String {
        match &*self.verb {
            "finished" | "pending" | "failed" if !self.note.is_empty() => self.note.clone(),
            verb => dotted!(verb, self.note),
        }
    }

    /// With its subject in front: `✓ build finished · proven by command`.
    pub fn line(&self, subject: &str) -> String {
        format!("{} {subject} {}", self.mark.symbol(), dotted([&self.verb, &self.note]))
    }

    /// A step can run well and still bring bad news, so the two are said apart.
    fn of_success(run: &Run, node: &Node, step: &StepRun) -> Self {
        if let Some(acceptance) = &step.acceptance {
            let reason = format!("\"{}\"", acceptance.reason);
            return Self::new(Mark::Done, "accepted by choice", reason);
        }
        if let Some(why) = step.skipped() {
            return Self::new(Mark::Skipped, "skipped", &**why);
        }
        let attempt = step.latest();
        if step.role == Role::Check {
            // Failing before any work is what a check is for.
            return match (attempt.is_some_and(Attempt::checks_passed), node.id.ends_with(".0")) {
                (true, true) => Self::new(Mark::Note, "passes before any work", ""),
                (false, true) => Self::new(Mark::Note, "fails before any work", ""),
                (true, false) => Self::new(Mark::Done, "passes", ""),
                (false, false) => Self::new(Mark::Failed, "fails", ""),
            };
        }
        let changed = attempt.and_then(Attempt::changes).map(diff_stat).unwrap_or_default();
        if let Some(early) = attempt.and_then(|it| it.judgement()?.returned_early.as_ref()) {
            let note = dotted([format!("{} not done", early.count), changed]);
            return Self::new(Mark::Partial, "returned early", note);
        }
        let verdicts = verdicts(run, node);
        if let Some(against) = verdicts.iter().find(|it| it.status != RequirementStatus::Passed) {
            let why = against.concerns.iter().chain(&against.evidence).next();
            let why = why.map(|why| Text::first_line(why, 300));
            let word = match against.status {
                RequirementStatus::Failed => "verdict produced: rejected",
                _ => "verdict produced: undecided",
            };
            return Self::new(Mark::Failed, "finished", dotted!(word, why));
        }
        if let Some(attempt) = attempt.filter(|it| !it.checks_passed()) {
            let failed = attempt.evidence().iter().find(|it| it.status == EvidenceStatus::Failed);
            let exit = || Some(format!("exit {}", attempt.worked()?.exit_code?));
            let why = failed.and_then(|it| Some(it.why.as_ref()?.to_string())).or_else(exit);
            return Self::new(Mark::Failed, "finished", dotted!("its check failed", why, changed));
        }
        let backing = match verdicts.iter().any(|it| it.reviewer.is_some()) {
            true => "verdict produced: passed".to_owned(),
            false => Proof::label(&Proof::of(run, node)),
        };
        Self::new(Mark::Done, "finished", dotted([backing, changed]))
    }
}

/// What the step's latest attempt said of the requirements that it judges.
pub fn verdicts<'a>(run: &'a Run, node: &Node) -> Vec<&'a Verdict> {
    let Some(attempt) = node.step().and_then(StepRun::latest) else { return Vec::new() };
    let recorded = run.ledger.iter().flat_map(|entry| &entry.recorded);
    let own = recorded.filter(|it| it.source == node.id && it.as_of == attempt.sequence);
    own.map(|it| &it.verdict).collect()
}

/// `2 files +31 -4`, or nothing.
pub fn diff_stat(changes: &Changes) -> String {
    let files = &changes.files;
    let (added, removed) =
        files.iter().fold((0, 0), |sum, it| (sum.0 + it.added, sum.1 + it.removed));
    match files.len() {
        0 => String::new(),
        number if added + removed == 0 => count(number, "file"),
        number => format!("{} +{added} -{removed}", count(number, "file")),
    }
}

/// `a, b, c and 4 more`.
pub fn some_names(names: impl IntoIterator<Item: Words>) -> String {
    let mut names = names.into_iter();
    let shown: Vec<_> = names.by_ref().take(NAMES_SHOWN).map(|it| it.words().to_owned()).collect();
    match names.count() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

fn waits_for(run: &Run, node: &Node) -> String {
    let needs = node.needs.iter().map(|&index| &run.nodes()[index]);
    let unmet = needs.filter(|need| need.status.is_open() || need.status.is_broken());
    let names = some_names(unmet.map(|need| &*need.id));
    let container = node.container.map(|index| &run.nodes()[index]);
    match container.filter(|it| it.status == Status::Pending) {
        _ if !names.is_empty() => format!("after {names}"),
        Some(container) => waits_for(run, container),
        None if run.pausing || !run.status.needs_kernel() => "when the run resumes".into(),
        None if node.step().is_some_and(|step| !step.current().is_empty()) => {
            "to be retried".into()
        }
        None => "when a worker is free".into(),
    }
}
