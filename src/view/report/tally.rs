//! How many finished steps are proven, and by what.

use indexmap::IndexMap;
use serde::Serialize;

use crate::program::{Id, is_default};
use crate::run::{Node, Role, Run, Status};
use crate::view::units::dotted;
use crate::view::{Proof, some_names};

const UNPROVEN_NAMED: usize = 4;

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Tally {
    proven: usize,
    unproven: usize,
    accepted: usize,
    by_type: IndexMap<String, usize>,
    #[serde(skip_serializing_if = "is_default")]
    answer_checked: usize,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    answer_checked_steps: Vec<Id>,
    accepted_steps: Vec<Id>,
    unproven_steps: Vec<Id>,
}

/// Whether it did work that could be proven. A review is the proof of other steps, and a group's
/// children count in its place.
pub(super) fn is_eligible(node: &Node) -> bool {
    node.step().filter(|_| node.status == Status::Succeeded).is_some_and(|step| {
        let is_review = !step.def.evidence_for.is_empty() && step.def.run.is_none();
        let did_work = step.role == Role::Work && step.skipped().is_none() && !step.is_group();
        step.acceptance.is_some() || (did_work && !is_review)
    })
}

impl Tally {
    pub fn of(run: &Run) -> Self {
        let kinds = [Proof::Command, Proof::Schema, Proof::Review, Proof::Choice];
        let by_type = kinds.map(|kind| (kind.to_string(), 0)).into();
        let mut tally = Self { by_type, ..Self::default() };
        for node in run.nodes().iter().filter(|node| is_eligible(node)) {
            let backing = Proof::of(run, node);
            for proof in &backing {
                tally.by_type.entry(proof.to_string()).and_modify(|count| *count += 1);
            }
            let (count, names) = match backing[..] {
                [] => (&mut tally.unproven, &mut tally.unproven_steps),
                [Proof::Choice] => (&mut tally.accepted, &mut tally.accepted_steps),
                [Proof::Answer] => (&mut tally.answer_checked, &mut tally.answer_checked_steps),
                _ => {
                    tally.proven += 1;
                    continue;
                }
            };
            *count += 1;
            names.push(node.id.clone());
        }
        tally.unproven_steps.truncate(UNPROVEN_NAMED);
        tally
    }

    /// `2 proven (2 by command) · 1 unproven (docs)`.
    pub fn line(&self) -> String {
        let kinds = self.by_type.iter().filter(|(kind, count)| **count > 0 && *kind != "choice");
        let kinds: Vec<_> = kinds.map(|(kind, count)| format!("{count} by {kind}")).collect();
        let named = |count: usize, what: &str, ids: &[Id]| {
            let names = ids.iter().map(|id| &**id).chain(std::iter::repeat("")).take(count);
            part(count, what, &some_names(names))
        };
        dotted([
            part(self.proven, "proven", &kinds.join(", ")),
            named(self.answer_checked, "answer checked", &self.answer_checked_steps),
            named(self.accepted, "accepted by choice", &self.accepted_steps),
            named(self.unproven, "unproven", &self.unproven_steps),
        ])
    }
}

fn part(count: usize, what: &str, which: &str) -> String {
    if count == 0 { String::new() } else { format!("{count} {what} ({which})") }
}
