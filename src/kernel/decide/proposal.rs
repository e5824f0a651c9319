//! A planner's reply is untrusted until it has passed through here.

use serde_json::{Value, json};

use super::planning;
use crate::program::{self, Author, Gate, Id, Program};
use crate::run::{
    APPROVAL_PREFIX, CHECK_PREFIX, Decision, DecisionKind, Failure, FailureKind, Role, Run, Status,
    Text,
};

const RESPONSE_VERSION: &str = "bullswarm.workflow.planner-response.v2";

pub fn schema() -> Value {
    json!({
        "type": "object",
        "required": ["schemaVersion", "kind", "summary"],
        "properties": {
            "schemaVersion": { "const": RESPONSE_VERSION },
            "kind": { "enum": ["program", "complete", "exhausted"] },
            "summary": { "type": "string", "minLength": 1 },
            "program": { "type": "object" },
            "reason": { "type": "string" },
        },
    })
}

pub fn rejection(problems: &[Text]) -> Failure {
    let listed = problems.iter().map(|problem| &**problem).collect::<Vec<_>>().join("; ");
    Failure::new(
        FailureKind::Schema,
        Text::line(&format!("the proposal was refused: {listed}"), 600),
    )
}

/// The decision in an answer that has passed [`schema`], or every reason to refuse it.
pub fn read(run: &Run, turn: &Id, answer: Option<&Value>) -> Result<Decision, Vec<Text>> {
    let answer = answer.unwrap_or(&Value::Null);
    let text = |key: &str| {
        answer[key].as_str().map(|text| Text::line(text, 1000)).filter(|it| !it.is_empty())
    };
    let kind = serde_json::from_value(answer["kind"].clone())
        .map_err(|_| vec!["it has no kind".into()])?;
    let summary = text("summary").unwrap_or_default();
    let mut decision =
        Decision { action_id: turn.clone(), kind, summary, reason: text("reason"), part: None };
    let mut problems = Vec::new();
    match kind {
        DecisionKind::Exhausted if decision.reason.is_none() => {
            problems.push("exhausted needs a reason".into())
        }
        DecisionKind::Exhausted => {}
        DecisionKind::Complete => problems = against_completion(run),
        DecisionKind::Program => {
            match program::parse_part(&answer["program"], &run.program(), Author::Planner) {
                Ok(part) => {
                    problems = against_part(run, &part);
                    decision.part = Some(gated(run, part, &decision.summary));
                }
                Err(invalid) => problems.extend(invalid.issues.iter().map(ToString::to_string)),
            }
        }
    }
    if problems.is_empty() {
        Ok(decision)
    } else {
        Err(problems.into_iter().map(Text::from).collect())
    }
}

fn against_completion(run: &Run) -> Vec<String> {
    // A check that has merely gone stale is run again by the kernel before the run can end.
    let gaps = run.gaps().filter(|gap| !gap.is_check() || !gap.current().is_empty());
    let gaps = gaps.map(|gap| {
        format!("complete is refused: {} is {} ({})", gap.requirement.id, gap.status(), gap.why())
    });
    let no_work = (!planning::has_work(run))
        .then(|| "complete is refused: no step has done work yet".to_owned());
    no_work.into_iter().chain(gaps).collect()
}

fn against_part(run: &Run, part: &Program) -> Vec<String> {
    let mut problems = Vec::from_iter(planning::out_of_rounds(run));
    let total = run.planned_steps() + part.steps.len();
    if let Some(max) = run.settings().caps.max_actions.filter(|&max| total > max) {
        problems.push(format!("it would make {total} steps, and --max-actions is {max}"));
    }
    if !part.blocks.is_empty() {
        problems.push("blocks: every earlier step has already ended".into());
    }
    for step in &part.steps {
        let earlier = step.depends_on.iter().filter_map(|id| run.present(id));
        for broken in earlier.filter(|node| node.status != Status::Succeeded) {
            problems.push(format!(
                "{} depends on {}, which is {}, so it would never start",
                step.id, broken.id, broken.status
            ));
        }
        for id in step.evidence_for.iter().filter(|id| id.starts_with(CHECK_PREFIX)) {
            problems
                .push(format!("{} can't judge {id}: the kernel runs that command itself", step.id));
        }
    }
    problems
}

/// With `--approve-plan`, nothing in the part starts until the user has passed a gate.
fn gated(run: &Run, mut part: Program, summary: &Text) -> Program {
    if !run.settings().planning.as_ref().is_some_and(|planning| planning.approve_plan) {
        return part;
    }
    let id = Id::from(format!("{APPROVAL_PREFIX}{}", run.steps_in(Role::Planner).count()));
    let needs = part.steps.iter_mut().map(|step| &mut step.depends_on);
    for needs in needs.chain(part.gates.iter_mut().map(|gate| &mut gate.depends_on)) {
        if needs.iter().all(|need| run.present(need).is_some()) {
            needs.push(id.clone());
        }
    }
    let note = Some(format!("Approve the plan: {summary}"));
    part.gates.insert(0, Gate { id, note, ..Gate::default() });
    part
}
