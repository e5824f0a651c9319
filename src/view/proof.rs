//! What backs a finished step.

use serde::Serialize;
use strum::Display;

use crate::program::Evidence;
use crate::run::{EvidenceStatus, Node, RequirementStatus, Run, Status, StepRun};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Proof {
    Command,
    Schema,
    Answer,
    Review,
    Choice,
}

impl Proof {
    /// Empty for a step that is unproven, skipped or didn't succeed.
    pub fn of(run: &Run, node: &Node) -> Vec<Self> {
        let Some(step) = node.step().filter(|_| node.status == Status::Succeeded) else {
            return Vec::new();
        };
        if step.acceptance.is_some() {
            return vec![Self::Choice];
        }
        if step.is_group() {
            let each = run.leaves(node).into_iter().map(|(child, _)| Self::of(run, child));
            let shared = |mut all: Vec<Self>, next: Vec<Self>| {
                all.retain(|proof| next.contains(proof));
                all
            };
            return each.reduce(shared).unwrap_or_default();
        }
        let Some(attempt) = step.latest().filter(|_| step.skipped().is_none()) else {
            return Vec::new();
        };
        let has = |is_command: bool| {
            let passed = attempt.evidence().iter().filter(|it| it.status == EvidenceStatus::Passed);
            passed
                .map(|it| matches!(it.declared, Evidence::Command { .. }))
                .any(|it| it == is_command)
        };
        let checked = attempt.checks_passed();
        let backing = [
            (Self::Command, checked && (has(true) || step.def.run.is_some())),
            (Self::Schema, checked && has(false)),
            (Self::Answer, step.def.answer.is_some() && attempt.answer().is_some()),
            (Self::Review, passed_review(run, step)),
        ];
        backing.into_iter().filter_map(|(proof, holds)| holds.then_some(proof)).collect()
    }

    /// A choice and a checked answer are never proof.
    pub fn proves(self) -> bool {
        matches!(self, Self::Command | Self::Schema | Self::Review)
    }

    pub fn label(backing: &[Self]) -> String {
        let proofs: Vec<_> = backing.iter().filter(|it| it.proves()).map(Self::to_string).collect();
        match backing {
            _ if !proofs.is_empty() => format!("proven by {}", proofs.join(" and ")),
            [Self::Choice] => "accepted by choice".into(),
            [Self::Answer] => "answer checked".into(),
            _ => "unproven".into(),
        }
    }
}

/// Every requirement that the step affects has passed since.
fn passed_review(run: &Run, step: &StepRun) -> bool {
    let passed =
        |id| run.requirement(id).is_some_and(|it| it.status() == RequirementStatus::Passed);
    !step.def.affects.is_empty() && step.def.affects.iter().all(|id| passed(id))
}
