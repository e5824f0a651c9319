//! What a caller is told after launching a run, making a request, or waiting.

use serde_json::{Value, json};

use super::units::dotted;
use super::{Commands, Outcome};
use crate::program::{self, Id};
use crate::run::{Body, Event, Node, Request, Reset, Revision, Run, RunStatus, Start, Status};
use crate::store::RunDir;

/// `{action, runId, shortId}` and more keys.
pub fn document(action: &str, run: &Run, more: Value) -> Value {
    let Start { run_id, short_id, .. } = &run.start;
    merged(json!({ "action": action, "runId": run_id, "shortId": short_id }), more)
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

/// What a request's event does: in a sentence, and as keys of its document.
pub fn effect(run: &Run, event: &Event) -> (String, Value) {
    let continued = |id: &Id, rounds: Option<u32>| json!({ "node": id, "rounds": rounds });
    match event {
        Event::ProgramRevised(revision) => {
            let Revision { part, removed, rerun, .. } = &**revision;
            let ids: Vec<_> = part.ids().map(|it| it.0.clone()).collect();
            let (steps, control) = ids.split_at(part.steps.len());
            let did = |verb, ids: &[Id]| ids.first().map(|_| format!("{verb}: {}", ids.join(", ")));
            let title = format!("plan revision {}", run.revision);
            let keys = json!({
                "steps": steps, "control": control, "waits": part.blocks,
                "removed": removed, "rerun": rerun,
            });
            (dotted!(title, did("set", &ids), did("removed", removed), did("rerun", rerun)), keys)
        }
        Event::StepsReset(reset) => {
            let Reset { cause, ids, avoid, reason, .. } = &**reset;
            let what =
                if ids.is_empty() { "the steps that have not started" } else { &ids.join(", ") };
            let keys =
                json!({ "step": ids.first(), "steps": ids, "avoid": avoid, "reason": reason });
            (format!("{cause}: {what}"), keys)
        }
        Event::StepAccepted { action_id: id, reason, requirements } => {
            let dependents = run.node(id).into_iter().flat_map(|node| &node.dependents);
            let dependents: Vec<_> = dependents.map(|&index| &run.nodes()[index].id).collect();
            let keys = json!({
                "step": id, "reason": reason,
                "requirements": requirements, "dependents": dependents,
            });
            (format!("{id} accepted by choice, which is not proof"), keys)
        }
        Event::StepRestarted { action_id: id, pool } => {
            let attempts = run.node(id).and_then(Node::step).map_or(&[][..], |it| &it.attempts);
            let stopped = attempts.iter().rfind(|it| it.stop.is_some()).map(|it| it.id());
            let keys = json!({ "step": id, "pool": pool, "stoppedAttemptId": stopped });
            (format!("{id} restarts"), keys)
        }
        Event::GatePassed { id, .. } => (format!("gate {id} passed"), continued(id, None)),
        Event::LoopContinued { id, rounds } => {
            (format!("loop {id} goes on for {rounds} more"), continued(id, Some(*rounds)))
        }
        Event::LoopReleased { id, .. } => {
            (format!("loop {id} released, with its condition unmet"), continued(id, None))
        }
        Event::PauseRequested { now } => {
            let running: Vec<_> = run.active().map(|(node, ..)| &*node.id).collect();
            let (status, words) = match run.status {
                RunStatus::Paused => ("paused", "paused".into()),
                _ => ("pausing", format!("pausing after {}", running.join(", "))),
            };
            let mode = if *now { "now" } else { "drain" };
            (words, json!({ "status": status, "mode": mode, "running": running }))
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
        other => (<&str>::from(other).to_owned(), json!({})),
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
