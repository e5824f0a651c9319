//! From a document to a valid [`Program`].

use serde_json::{Value, json};

use super::issue::{Issues, Place};
use super::{
    Defaults, Invalid, Lane, MAX_STEPS, Program, Requirement, SCHEMA_VERSION, Step, links,
    parse_json, rules, shape,
};

const PLANNER_ENVELOPE: &str = "bullswarm.workflow.planner-response.v2";

/// Who wrote a part, and so what it may ask for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Author {
    Caller,
    /// A worker, in its answer: no shell lines, `outward` steps or wider permissions.
    Agent,
    /// Like a worker, and it also leaves routing and the requirements alone.
    Planner,
}

/// Reads a whole program that stands without a goal.
pub fn parse(text: &str) -> Result<Program, Invalid> {
    from_value(&parse_json(text)?, &[])
}

/// Reads a whole program, whose steps may also name the goal's requirements.
pub fn from_value(value: &Value, known_requirements: &[Requirement]) -> Result<Program, Invalid> {
    let mut issues = Issues::default();
    let program = read(unwrap_envelope(value).clone(), &Defaults::default(), &mut issues)?;
    if program.steps.is_empty() {
        issues.add(Place::Top.key("steps"), "must not be empty");
    }
    if !program.blocks.is_empty() {
        issues.add(Place::Top.key("blocks"), "belongs only in a part; use dependsOn");
    }
    let mut requirements = known_requirements.to_vec();
    requirements.retain(|known| program.requirements.iter().all(|own| own.id != known.id));
    validate(program, &Program { requirements, ..Program::default() }, Author::Caller, issues)
}

/// Reads a part to append to `base`, and returns the part alone.
///
/// Whether the steps under `blocks` have already started is for the kernel to say.
pub fn parse_part(value: &Value, base: &Program, author: Author) -> Result<Program, Invalid> {
    let mut document = unwrap_envelope(value).clone();
    if let Some(object) = document.as_object_mut() {
        object.entry("schemaVersion").or_insert(SCHEMA_VERSION.into());
        object.entry("steps").or_insert(json!([]));
    }
    let mut issues = Issues::default();
    let part = read(document, &base.defaults, &mut issues)?;
    if part.steps.is_empty() && part.gates.is_empty() {
        issues.add(Place::Top.key("steps"), "must not be empty");
    }
    validate(Program { defaults: Defaults::default(), ..part }, base, author, issues)
}

fn unwrap_envelope(value: &Value) -> &Value {
    value.get("program").filter(|_| value["schemaVersion"] == PLANNER_ENVELOPE).unwrap_or(value)
}

fn read(
    mut document: Value,
    inherited: &Defaults,
    issues: &mut Issues,
) -> Result<Program, Invalid> {
    if !document.is_object() {
        return Err(Invalid::at("top level", "must be an object with a \"steps\" array"));
    }
    if document["schemaVersion"] == "bullswarm.workflow.program.v2" {
        let message = format!("v2 programs don't run; write \"{SCHEMA_VERSION}\", with steps");
        return Err(Invalid::at("schemaVersion", message));
    }
    shape::mend(&mut document, issues);
    // A step's lane has a default of its own, so the program's must be applied before reading.
    let lane = document["defaults"].get("lane").filter(|lane| !lane.is_null()).cloned();
    if let Some(lane) = lane.or(inherited.lane.map(|lane| json!(lane))) {
        let steps = document["steps"].as_array_mut().into_iter().flatten();
        for step in steps.filter_map(Value::as_object_mut) {
            step.entry("lane").or_insert_with(|| lane.clone());
        }
    }
    let mut program: Program = serde_json::from_value(document)
        .map_err(|error| Invalid::at("top level", error.to_string()))?;
    for step in &mut program.steps {
        fill(step, &program.defaults);
        fill(step, inherited);
    }
    Ok(program)
}

fn fill(step: &mut Step, defaults: &Defaults) {
    step.retry = step.retry.or(defaults.retry);
    if step.run.is_none() {
        step.effort = step.effort.or(defaults.effort.filter(|_| step.lane != Lane::Chore));
        step.reasoning = step.reasoning.or(defaults.reasoning);
        step.time_box = step.time_box.or(defaults.time_box);
    }
}

fn validate(
    mut part: Program,
    base: &Program,
    author: Author,
    mut issues: Issues,
) -> Result<Program, Invalid> {
    if base.ids().chain(part.ids()).count() > MAX_STEPS {
        let message = format!("a run has at most {MAX_STEPS} steps, gates and loops");
        return Err(Invalid::at("steps", message));
    }
    rules::check(&mut part, author, &mut issues);
    links::check(&part, base, &mut issues);
    issues.finish().map(|()| part)
}
