//! Turns an operator's request into its one event, or says why not. Pure.

mod revise;
mod rewind;
mod steps;

pub use revise::{EXPORT_VERSION, exportable};
pub use rewind::{RewindPlan, plan_rewind};
pub use steps::checked_reason;

use crate::program::{self, Author, Id, Invalid, Program};
use crate::run::{
    Body, Caps, Event, Node, Request, Reset, ResetCause, Revision, Role, Run, RunStatus, Status,
    Text,
};

const MAX_GRANTED_ROUNDS: u32 = 5;
const MAX_STEERING_CHARS: usize = 4000;

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{why}{}", issues.iter().map(|issue| format!("\n  {issue}")).collect::<String>())]
pub struct Refusal {
    pub why: Text,
    pub issues: Vec<Text>,
}

impl From<Invalid> for Refusal {
    fn from(invalid: Invalid) -> Self {
        let issues = invalid.issues.iter().map(|it| it.to_string().into());
        Self { why: "the program is invalid".into(), issues: issues.collect() }
    }
}

fn refuse<T>(why: impl Into<Text>) -> Result<T, Refusal> {
    Err(Refusal { why: why.into(), issues: Vec::new() })
}

/// `id` names the request; steering is known by it afterwards.
pub fn handle(run: &Run, id: &Id, request: &Request) -> Result<Event, Refusal> {
    let needs_open_run =
        matches!(request, Request::Cancel | Request::Pause { .. } | Request::Steer { .. });
    if needs_open_run && run.status.is_finished() {
        return refuse(format!("the run has already finished as {}", run.status));
    }
    if run.cancelling && *request != Request::Cancel {
        return refuse("the run is being cancelled");
    }
    match request {
        Request::Cancel => Ok(Event::CancelRequested {}),
        Request::Pause { now } => Ok(Event::PauseRequested { now: *now }),
        Request::Resume { caps } => resume(run, *caps),
        Request::Continue { node, rounds } => go_on(find(run, node)?, *rounds),
        Request::Add { part, summary } => add(run, part, Author::Caller, summary),
        Request::AddFromAnswer { step, summary } => match run.answer(find(run, step)?) {
            Some(part) => add(run, &part, Author::Agent, summary),
            None => refuse(format!("{step} has no checked answer")),
        },
        Request::Revise { program, revision, steering, rerun, summary } => {
            let (steering, rerun, summary) = (steering.clone(), rerun.clone(), summary.clone());
            let asked = Revision { steering, rerun, summary, ..Revision::default() };
            revise::revise(run, program, *revision, asked)
        }
        Request::Rerun { step, avoid } => steps::rerun(run, step, avoid),
        Request::Accept { step, reason, requirements } => {
            steps::accept(run, step, reason, requirements)
        }
        Request::Restart { step, pool } => steps::restart(run, step, pool),
        Request::Revalidate { step, reason } => steps::revalidate(run, step, reason),
        Request::Redrive { reason } => steps::redrive(run, reason),
        Request::Steer { message } => {
            Ok(Event::SteeringReceived { id: id.clone(), message: guidance(message)? })
        }
        Request::Replan { message } => replan(run, id, message),
    }
}

fn replan(run: &Run, id: &Id, message: &str) -> Result<Event, Refusal> {
    let Some(last) = run.pending_approval().and(run.decisions.last()) else {
        return refuse(
            "no plan waits for approval; without --replan, the planner's next turn reads it",
        );
    };
    let plan = run.planned_by(|turn| *turn == last.decision.action_id);
    let needs_it = |node: &&Node| node.needs.iter().any(|&it| plan.contains(&run.nodes()[it].id));
    match run.nodes().iter().filter(needs_it).find(|node| !plan.contains(&node.id)) {
        Some(Node { id, .. }) => {
            refuse(format!("{id} depends on the plan; use `workflow plan revise`"))
        }
        None => Ok(Event::PlanRejected { id: id.clone(), message: guidance(message)? }),
    }
}

fn guidance(message: &str) -> Result<Text, Refusal> {
    match message.trim().chars().count() {
        1..=MAX_STEERING_CHARS => Ok(message.trim().into()),
        _ => refuse(format!("a steering message has 1 to {MAX_STEERING_CHARS} characters")),
    }
}

pub fn find<'a>(run: &'a Run, id: &str) -> Result<&'a Node, Refusal> {
    if let Some(node) = run.present(id) {
        return Ok(node);
    }
    let present = run.nodes().iter().filter(|node| node.status != Status::Removed);
    let near = program::nearest(id, present.map(|node| &*node.id));
    let hint = near.map(|near| format!("; did you mean {near}?")).unwrap_or_default();
    refuse(format!("the run has no step, gate or loop named {id}{hint}"))
}

/// The nodes of the program itself, without the kernel's own steps.
fn work(run: &Run) -> impl Iterator<Item = &Node> {
    run.nodes().iter().filter(|node| node.step().is_none_or(|step| step.role == Role::Work))
}

/// An id keeps its attempts and its history, even once it has been removed.
fn keeps_kinds(run: &Run, part: &Program) -> Result<(), Refusal> {
    part.ids().try_for_each(|(id, kind)| match run.node(id).map(Node::kind) {
        Some(was) if was != kind => {
            refuse(format!("{id} names a {was} of this run; give the {kind} a new id"))
        }
        _ => Ok(()),
    })
}

fn resume(run: &Run, caps: Caps) -> Result<Event, Refusal> {
    // Reviving a kernel or lifting a pause goes on from where the run was, and retries nothing.
    let retries = run.status.is_finished() || run.status == RunStatus::Waiting;
    let is_rewound = |node: &Node| node.status == Status::AbortedForRewind;
    let was_rewound = work(run).any(is_rewound);
    // A plan that was made after the rewound step is void: the planner makes a new one.
    let void = run.planned_by(|turn| run.node(turn).is_some_and(is_rewound));
    let again = |node: &&Node| {
        node.is_retryable() && !run.was_replanned(node) && !void.contains(&run.declared(node).id)
    };
    let ids = work(run).filter(again).filter(|_| retries || run.pausing && was_rewound);
    let ids: Vec<_> = ids.map(|node| node.id.clone()).collect();

    let last_own = run.steps().rfind(|(_, step)| step.role != Role::Work);
    let own_stopped = last_own.is_some_and(|(node, _)| node.is_retryable());
    let raises_caps = caps != Caps::default() && run.status == RunStatus::Partial;
    if retries && ids.is_empty() && !own_stopped && !raises_caps {
        let hint = match run.waiting_for().next() {
            Some(node) => format!(": it waits at {}, which `workflow continue` passes", node.id),
            None if run.nodes().iter().any(|node| node.status.is_open()) => {
                ": its budget is spent; raise it with resume's --max-* or --stop-at".into()
            }
            None => String::new(),
        };
        return refuse(format!("nothing to retry{hint}"));
    }
    // The kernel's own steps come back as new ones, unless they were cut off while waiting to start.
    let held = run
        .steps()
        .filter(|(node, step)| step.role == Role::Check && node.status == Status::Cancelled);
    let ids = ids.into_iter().chain(held.map(|(node, _)| node.id.clone())).collect();
    Ok(Reset { cause: ResetCause::Resume, ids, caps, ..Reset::default() }.into())
}

fn go_on(node: &Node, rounds: Option<u32>) -> Result<Event, Refusal> {
    let id = node.id.clone();
    match (&node.body, rounds) {
        (Body::Step(_), _) => {
            refuse(format!("{id} is a step; only a gate or a loop can be continued"))
        }
        _ if node.status != Status::Waiting => refuse(format!(
            "{} {id} is not waiting: it is {}",
            node.kind(),
            node.word_for(node.status)
        )),
        (Body::Gate(_), Some(_)) => refuse(format!("{id} is a gate; --rounds is for loops")),
        (Body::Gate(_), None) => {
            Ok(Event::GatePassed { id, why: "continued by the caller".into() })
        }
        (Body::Loop(_), None) => Ok(Event::LoopReleased { id, by_caller: true }),
        (Body::Loop(_), Some(rounds @ 1..=MAX_GRANTED_ROUNDS)) => {
            Ok(Event::LoopContinued { id, rounds })
        }
        (Body::Loop(_), Some(_)) => refuse(format!("--rounds takes 1 to {MAX_GRANTED_ROUNDS}")),
    }
}

fn add(
    run: &Run,
    part: &serde_json::Value,
    author: Author,
    summary: &Option<Text>,
) -> Result<Event, Refusal> {
    let part: Program = program::parse_part(part, &run.program(), author)?;
    keeps_kinds(run, &part)?;
    for id in part.blocks.values().flatten() {
        let node = find(run, id)?;
        if node.step().is_some_and(|step| step.role != Role::Work) {
            return refuse(format!("blocks: {id} is the kernel's own step"));
        }
        let unstarted = matches!(node.status, Status::Pending | Status::Blocked);
        if !unstarted || node.step().is_some_and(|step| !step.current().is_empty()) {
            return refuse(format!("blocks: {id} has already started"));
        }
    }
    Ok(Revision { part, summary: summary.clone(), ..Revision::default() }.into())
}
