//! Their program, in either of its versions, as ours.

use std::collections::HashMap;

use serde_json::Value;

use super::{field, lenient, list};
use crate::program::{Program, Requirement, SCHEMA_VERSION, Step};
use crate::run::{Settings, Start};

pub(super) fn start(state: &Value) -> Start {
    let settings = &state["config"]["settings"];
    let defaults = Settings::default();
    Start {
        run_id: field(&state["runId"]).unwrap_or_default(),
        short_id: field(&state["shortId"]).unwrap_or_default(),
        goal: field(&state["intent"]["goal"]).unwrap_or_default(),
        cwd: field(&state["intent"]["cwd"]).unwrap_or_default(),
        settings: Settings {
            concurrency: field(&settings["concurrency"]).unwrap_or(defaults.concurrency),
            isolation: settings["workspaceMode"] == "isolated",
            ..defaults
        },
        program: program(state),
        ..Start::default()
    }
}

fn program(state: &Value) -> Program {
    let program = &state["program"];
    let is_v3 = program["schemaVersion"] == SCHEMA_VERSION;
    // A v3 run holds its goal as a requirement that nothing ever judges.
    let requirements =
        list(&state["intent"]["requirements"]).iter().filter_map(field::<Requirement>);
    let requirements = requirements.filter(|it| !(is_v3 && &*it.id == "goal"));
    let stages = list(&state["presentation"]["stages"]).iter().filter(|_| !is_v3);
    let stage_of: HashMap<_, _> = stages
        .flat_map(|stage| {
            list(&stage["actionIds"]).iter().map(|id| (id.as_str(), stage["label"].as_str()))
        })
        .collect();
    let step = |action: &Value| {
        let step: Step = lenient(action);
        let stage = stage_of.get(&action["id"].as_str()).copied().flatten();
        Step {
            label: step.label.or(field(&action["purpose"])).filter(|label| *label != *step.id),
            phase: step.phase.or(stage.map(Into::into)),
            files: field(&action["ownedFiles"]).unwrap_or(step.files),
            affects: if is_v3 { Vec::new() } else { step.affects },
            // Each area's reviewer is already a step of its own.
            areas: Vec::new(),
            ..step
        }
    };
    Program {
        steps: list(&program["actions"]).iter().map(step).collect(),
        gates: list(&program["control"]["gates"]).iter().map(lenient).collect(),
        loops: list(&program["control"]["loops"]).iter().filter_map(field).collect(),
        requirements: requirements.collect(),
        ..Program::default()
    }
}
