//! Turns what a judging step found into verdicts for the ledger.

use std::collections::BTreeSet;

use serde_json::{Map, Value, json};

use crate::program::{Id, Step};
use crate::run::{
    Attempt, Node, Recorded, RequirementStatus, Reviewer, Role, Run, StepRun, Text, Verdict,
};

/// A verdict on exactly the requirements that the step judges, each with evidence.
pub fn schema(step: &Step) -> Value {
    let verdict = json!({
        "type": "object",
        "required": ["status", "evidence", "concerns"],
        "properties": {
            "status": { "enum": ["passed", "failed", "blocked"] },
            "evidence": {
                "type": "array", "minItems": 1, "items": { "type": "string", "pattern": "\\S" },
            },
            "concerns": { "type": "array", "items": { "type": "string" } },
        },
    });
    let each: Map<_, _> =
        step.evidence_for.iter().map(|id| (id.to_string(), verdict.clone())).collect();
    json!({
        "type": "object",
        "required": ["requirements"],
        "properties": {
            "requirements": {
                "type": "object",
                "required": step.evidence_for,
                "properties": each,
                "additionalProperties": false,
            },
        },
    })
}

/// The steps whose work these requirements are about: those that say so, or else every writer.
pub fn writers<'a>(run: &'a Run, requirements: &[Id]) -> Vec<&'a StepRun> {
    if requirements.is_empty() {
        return Vec::new();
    }
    let work = run.steps_in(Role::Work).map(|(_, step)| step);
    let declares = |step: &StepRun| step.def.affects.iter().any(|id| requirements.contains(id));
    let trusts_affects = run.settings().planning.is_none() && work.clone().any(declares);
    work.filter(|step| declares(step) || !trusts_affects && step.def.lane.writes()).collect()
}

/// The providers that did work on these steps.
pub fn providers<'a>(steps: impl IntoIterator<Item = &'a StepRun>) -> Vec<String> {
    let did_work = |attempt: &&Attempt| {
        let changed = attempt.changes().is_some_and(|changes| !changes.files.is_empty());
        changed || attempt.failure().is_none()
    };
    let attempts = steps.into_iter().flat_map(|step| &step.attempts).filter(did_work);
    let names: BTreeSet<_> = attempts.filter_map(Attempt::provider).collect();
    names.into_iter().map(Text::to_string).collect()
}

/// The verdicts of a successful attempt that the ledger doesn't have yet.
pub fn unrecorded(run: &Run, node: &Node, step: &StepRun, attempt: &Attempt) -> Vec<Verdict> {
    let is_new = |id: &&Id| {
        let is_this = |it: &Recorded| it.source == node.id && it.sequence > attempt.sequence;
        run.requirement(id).is_some_and(|entry| !entry.recorded.iter().any(is_this))
    };
    let verdict = |id: &Id| match &step.def.run {
        Some(line) => by_command(id, line, attempt),
        None => by_reviewer(run, id, step, attempt),
    };
    step.def.evidence_for.iter().filter(is_new).map(verdict).collect()
}

fn by_command(requirement: &Id, line: &str, attempt: &Attempt) -> Verdict {
    let passed = attempt.checks_passed();
    let exit = attempt.worked().and_then(|worked| worked.exit_code).unwrap_or(-1);
    let output = attempt.worked().into_iter().flat_map(|worked| worked.notes.iter().cloned());
    Verdict {
        requirement: requirement.clone(),
        status: if passed { RequirementStatus::Passed } else { RequirementStatus::Failed },
        evidence: [format!("`{line}` exited {exit}").into()].into_iter().chain(output).collect(),
        ..Verdict::default()
    }
}

fn by_reviewer(run: &Run, requirement: &Id, step: &StepRun, attempt: &Attempt) -> Verdict {
    let answer =
        attempt.answer().map_or(&Value::Null, |answer| &answer["requirements"][&**requirement]);
    let texts = |key| serde_json::from_value::<Vec<Text>>(answer[key].clone()).unwrap_or_default();
    // A recheck has no agent of its own: the verdict is still its reviewer's.
    let reviewer = step.attempts.iter().rev().find_map(|attempt| {
        let pick = attempt.start.pick.as_ref()?;
        Some(Reviewer {
            pool: pick.pool.clone(),
            model: attempt.model().cloned(),
            provider: pick.provider.clone(),
        })
    });
    let wrote = providers(writers(run, std::slice::from_ref(requirement)));
    let known = reviewer.as_ref().filter(|_| !wrote.is_empty());
    Verdict {
        requirement: requirement.clone(),
        status: serde_json::from_value(answer["status"].clone())
            .unwrap_or(RequirementStatus::Blocked),
        evidence: texts("evidence"),
        concerns: texts("concerns"),
        independent: known.map(|reviewer| !wrote.iter().any(|name| name == &*reviewer.provider)),
        reviewer,
    }
}
