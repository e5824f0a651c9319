//! Whether a step can say what a gate, a loop or a `forEach` asks of it.

use serde_json::Value;

use super::answer::{required_field, resolve};
use super::areas::{all_areas, rounds_to_cover};
use super::issue::{Issues, Place, excerpt};
use super::{Condition, Dry, Loop, Step};

pub fn check_condition(condition: &Condition, step: &Step, at: Place, issues: &mut Issues) {
    let id = &step.id;
    match condition {
        Condition::Field { field, .. } => check_field(step, field, "boolean", at, issues),
        Condition::Evidence { .. } if step.evidence.is_empty() && step.run.is_none() => {
            issues.add(at.key("evidence"), format!("\"{id}\" has no evidence"));
        }
        Condition::Dry(_) if finding_schema(step).is_none() => {
            let message = format!(
                "the answer of \"{id}\" must require findings: an array of objects that \
                 require title (a string) and inScope (a boolean)"
            );
            issues.add(at.key("step"), message);
        }
        Condition::Evidence { .. } | Condition::Dry(_) => {}
    }
}

pub fn check_field(step: &Step, field: &str, kind: &str, at: Place, issues: &mut Issues) {
    let (id, at) = (&step.id, at.key("field"));
    let Some(schema) = &step.answer else {
        return issues.add(at, format!("\"{id}\" declares no answer"));
    };
    let known = resolve(schema, schema)["properties"].as_object();
    if step.for_each.is_some() {
        issues.add(at, format!("\"{id}\" has forEach, so its answer has only the array \"items\""));
    } else if known.is_none_or(|known| !known.contains_key(field)) {
        let names = known.into_iter().flat_map(|known| known.keys().map(String::as_str));
        issues.unknown(at, &format!("field in the answer of \"{id}\""), field, names);
    } else if required_field(schema, schema, field, kind).is_none() {
        let field = excerpt(field);
        issues.add(at, format!("the answer of \"{id}\" must require \"{field}\", of type {kind}"));
    }
}

/// The schema of one finding, when the step's answer is fit to end a dry loop.
pub fn finding_schema(step: &Step) -> Option<&Value> {
    let root = step.answer.as_ref().filter(|_| step.for_each.is_none())?;
    let finding = resolve(root, &required_field(root, root, "findings", "array")?["items"]);
    required_field(root, finding, "title", "string")?;
    required_field(root, finding, "inScope", "boolean").and(Some(finding))
}

pub fn check_rounds(repeat: &Loop, review: &Step, dry: &Dry, at: Place, issues: &mut Issues) {
    let (areas, cover) = (all_areas(review, dry).len(), rounds_to_cover(review, dry));
    if review.areas_per_round.is_some_and(|reviewers| areas > 0 && reviewers > areas) {
        let message = format!("\"{}\" has more areasPerRound than its {areas} areas", review.id);
        issues.add(at.key("until"), message);
    }
    let why = if dry.dry >= cover {
        format!("{} dry rounds", dry.dry)
    } else {
        format!("a review of each of its {areas} areas; raise it or areasPerRound")
    };
    let least = dry.dry.max(cover);
    if repeat.max_rounds < least {
        issues.add(at.key("maxRounds"), format!("must be at least {least} to allow {why}"));
    }
}
