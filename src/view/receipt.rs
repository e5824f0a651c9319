//! What a caller is told after launching a run, making a request, or waiting.

use serde_json::{Map, Value, json};

use super::{Commands, Outcome};
use crate::program::{self, Id};
use crate::run::{Body, Event, Node, Request, Run, RunStatus, Status};
use crate::store::RunDir;

/// `{action, runId, shortId}` and more keys.
pub fn document(action: &str, run: &Run, more: Value) -> Value {
    merged(
        json!({ "action": action, "runId": run.start.run_id, "shortId": run.start.short_id }),
        more,
    )
}

pub fn merged(mut document: Value, more: Value) -> Value {
    if let (Value::Object(document), Value::Object(more)) = (&mut document, more) {
        document.extend(more);
    }
    document
}

/// The handoff after a detached kernel has started: how to follow the run, and how to stop it.
pub fn launched(
    action: &str,
    run: &Run,
    dir: &RunDir,
    pid: Option<u32>,
    commands: &Commands,
) -> Value {
    let (id, settings) = (&*run.start.short_id, run.settings());
    let observe = json!({
        "watch": commands.workflow(&["watch", id]),
        "summary": commands.workflow(&["runs", "result", id, "--json", "--summary"]),
        "result": commands.workflow(&["runs", "result", id, "--json"]),
        "dashboard": commands.workflow(&["tui", id]),
        "inspect": commands.workflow(&["tui", "--json", id]),
        "events": commands.workflow(&["events", id, "--json", "--after", "0"]),
        "steer": commands.workflow(&["steer", id, "--message", "<guidance>"]),
        "cancel": commands.workflow(&["cancel", id]),
        "add": commands.workflow(&["add", id, "--steps", "part.json"]),
    });
    let instruction =
        |purpose: &str, key: &str| json!({ "purpose": purpose, "command": observe[key] });
    let planner = settings.planning.as_ref().map(|planning| &planning.planner);
    let more = json!({
        "schemaVersion": "bullswarm.goal.launcher.v2",
        "status": if run.status.needs_kernel() { RunStatus::Running } else { run.status },
        "pid": pid,
        "goal": run.start.goal,
        "cwd": run.start.cwd,
        "branch": settings.branch,
        "runDir": dir.path,
        "plannerMode": if planner.is_some() { "dispatched" } else { "caller" },
        "requestedOrchestrator": planner.map(|planner| planner.pool.as_deref().unwrap_or("auto")),
        "reasoning": {
            "worker": settings.worker.reasoning, "planner": planner.and_then(|it| it.reasoning),
        },
        "observe": observe,
        "logs": { "stderr": dir.stderr_log() },
        "advisories": program::advisories(&run.program()),
        "instructions": {
            "agentInspect": instruction("Read the run's present state as JSON", "inspect"),
            "watch": instruction("Follow it: one line for each notable event, until it stops", "watch"),
            "humanTui": instruction("Open the dashboard on it", "dashboard"),
            "result": instruction("Read the outcome once it has finished", "result"),
            "cancel": instruction("Stop it and its workers", "cancel"),
        },
    });
    document(action, run, more)
}

/// The command that follows the run on from here.
pub fn next_command(run: &Run, commands: &Commands) -> String {
    let id = &*run.start.short_id;
    match (run.status, run.waiting_for().next()) {
        (status, _) if status.is_finished() => {
            commands.workflow(&["runs", "result", id, "--json", "--summary"])
        }
        (RunStatus::Waiting, Some(node)) => commands.workflow(&["continue", id, &node.id]),
        (RunStatus::Paused | RunStatus::Interrupted, _) => commands.workflow(&["resume", id]),
        _ => commands.workflow(&["watch", id]),
    }
}

/// The name of a request in JSON.
pub fn action_of(request: &Request) -> &'static str {
    match request {
        Request::Cancel => "cancel",
        Request::Pause { .. } => "pause",
        Request::Resume { .. } => "resume",
        Request::Continue { .. } => "workflow-continue",
        Request::Add { .. } | Request::AddFromAnswer { .. } => "workflow-add",
        Request::Revise { .. } => "plan-revise",
        Request::Rerun { .. } => "step-rerun",
        Request::Accept { .. } => "step-accept",
        Request::Restart { .. } => "step-restart",
        Request::Revalidate { .. } => "step-revalidate",
        Request::Redrive { .. } => "redrive",
        Request::Steer { .. } | Request::Replan { .. } => "steer",
    }
}

fn listed<'a>(ids: impl IntoIterator<Item = &'a Id>) -> String {
    ids.into_iter().map(|id| &**id).collect::<Vec<_>>().join(", ")
}

/// What a request's event does: in a sentence, and as keys of its document.
pub fn effect(run: &Run, event: &Event) -> (String, Value) {
    match event {
        Event::ProgramRevised(revision) => {
            let part = &revision.part;
            let steps: Vec<_> = part.steps.iter().map(|step| &step.id).collect();
            let control: Vec<_> = part
                .gates
                .iter()
                .map(|it| &it.id)
                .chain(part.loops.iter().map(|it| &it.id))
                .collect();
            let changes = [
                ("set", listed(steps.iter().chain(&control).copied())),
                ("removed", listed(&revision.removed)),
                ("rerun", listed(&revision.rerun)),
            ];
            let words = changes
                .iter()
                .filter(|(_, ids)| !ids.is_empty())
                .map(|(verb, ids)| format!(" · {verb}: {ids}"));
            let keys = json!({
                "steps": steps,
                "control": control,
                "waits": part.blocks,
                "removed": revision.removed,
                "rerun": revision.rerun,
            });
            (format!("plan revision {}{}", run.revision, words.collect::<String>()), keys)
        }
        Event::StepsReset(reset) => {
            let keys = json!({
                "step": reset.ids.first(),
                "steps": reset.ids,
                "avoid": reset.avoid,
                "reason": reset.reason,
            });
            let what = if reset.ids.is_empty() {
                "the steps that have not started".into()
            } else {
                listed(&reset.ids)
            };
            (format!("{}: {what}", reset.cause), keys)
        }
        Event::StepAccepted { action_id, reason, requirements } => {
            let dependents = run.node(action_id).into_iter().flat_map(|node| &node.dependents);
            let dependents: Vec<_> = dependents.map(|&index| &run.nodes()[index].id).collect();
            let keys = json!({
                "step": action_id,
                "reason": reason,
                "requirements": requirements,
                "dependents": dependents,
            });
            (format!("{action_id} accepted by choice, which is not proof"), keys)
        }
        Event::StepRestarted { action_id, pool } => {
            let attempts = run
                .node(action_id)
                .and_then(Node::step)
                .into_iter()
                .flat_map(|step| &step.attempts);
            let stopped =
                attempts.rev().find(|attempt| attempt.stop.is_some()).map(|attempt| attempt.id());
            (
                format!("{action_id} restarts"),
                json!({ "step": action_id, "pool": pool, "stoppedAttemptId": stopped }),
            )
        }
        Event::GatePassed { id, .. } => {
            (format!("gate {id} passed"), json!({ "node": id, "rounds": null }))
        }
        Event::LoopContinued { id, rounds } => (
            format!("loop {id} goes on for {rounds} more"),
            json!({ "node": id, "rounds": rounds }),
        ),
        Event::LoopReleased { id, .. } => (
            format!("loop {id} released, with its condition unmet"),
            json!({ "node": id, "rounds": null }),
        ),
        Event::PauseRequested { now } => {
            let running: Vec<_> = run.active().map(|(node, ..)| &node.id).collect();
            let status = if run.status == RunStatus::Paused { "paused" } else { "pausing" };
            let words = if run.status == RunStatus::Paused {
                status.into()
            } else {
                format!("pausing after {}", listed(running.iter().copied()))
            };
            (
                words,
                json!({
                    "status": status,
                    "mode": if *now { "now" } else { "drain" },
                    "running": running,
                }),
            )
        }
        Event::SteeringReceived { id, message } => {
            let note = match run.settings().planning {
                Some(_) => "the planner reads it at its next turn; no worker is interrupted",
                None => {
                    "this run has no planner: act on it with `workflow plan revise`, or it is handed back"
                }
            };
            let current = run.active().next().map(|(node, ..)| &node.id);
            let keys = json!({
                "steering": { "id": id, "message": message }, "currentStep": current, "note": note,
            });
            (format!("steering queued · {note}"), keys)
        }
        Event::PlanRejected { id, message } => (
            "plan turned down · the planner makes another".into(),
            json!({ "steering": { "id": id, "message": message }, "replan": true }),
        ),
        other => (<&str>::from(other).to_owned(), Value::Object(Map::new())),
    }
}

/// A node has an outcome, or waits for the very caller who is waiting for it.
pub fn is_settled(node: &Node) -> bool {
    !node.status.is_open() || node.status == Status::Waiting && node.step().is_none()
}

/// A step, gate or loop as `workflow wait` reports it.
pub fn waited(run: &Run, dir: &RunDir, node: &Node, commands: &Commands) -> Value {
    let common = json!({
        "id": node.id,
        "type": node.kind(),
        "status": node.word_for(node.status),
        "failure": node.failure,
    });
    let next = (node.status == Status::Waiting)
        .then(|| commands.workflow(&["continue", &run.start.short_id, &node.id]));
    let more = match &node.body {
        Body::Step(step) => {
            let attempt = step.latest();
            let worked = attempt.filter(|it| it.receipt.is_some());
            json!({
                "pool": attempt.and_then(|it| it.pool()),
                "model": attempt.and_then(|it| it.model()),
                "durationSec": attempt.and_then(|it| it.worked()).map(|worked| worked.wall_sec),
                "attempts": step.attempts.len(),
                "evidence": attempt.map(|it| it.evidence()),
                "deliverable": step.def.deliverable(),
                "outputFile": worked.map(|it| dir.attempt(&node.id, it.start.attempt).out()),
                "answer": run.answer(node),
            })
        }
        Body::Gate(gate) => json!({ "since": node.since, "note": gate.note, "next": next }),
        Body::Loop(looping) => json!({
            "since": node.since,
            "round": looping.round(),
            "maxRounds": looping.max_rounds(),
            "reason": Outcome::of(run, node).note,
            "next": next,
        }),
    };
    merged(common, more)
}
