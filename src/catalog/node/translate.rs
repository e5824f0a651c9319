//! Retells one of their runs as a journal.
//!
//! Their state file is the truth, and their event log only tells the order. So attempts come from
//! the state, are placed among the events by time, and at the end whatever the state says otherwise
//! is put right.

use std::collections::{BTreeSet, HashMap, HashSet};

use jiff::Timestamp;
use serde_json::{Value, json};

use super::{attempt, field, lenient, list, program, text};
use crate::program::{Id, Step};
use crate::run::{
    Decision, Event, Failure, Record, Reset, ResetCause, Revision, Role, Run, RunStatus, StepEnd,
    Text, Verdict,
};

/// The start or the end of an attempt.
struct Edge<'a> {
    at: Timestamp,
    is_end: bool,
    role: Role,
    record: &'a Value,
}

struct Retelling<'a> {
    state: &'a Value,
    run: Run,
    records: Vec<Record>,
    now: Timestamp,
    /// Those still to be told, latest first.
    edges: Vec<Edge<'a>>,
    /// The attempts after which the step went on.
    retried: HashSet<&'a str>,
    /// By review: the verdicts that are still to be told, each with its sequence.
    verdicts: HashMap<&'a str, Vec<(u64, Verdict)>>,
}

pub(super) fn run(
    state: &Value,
    events: &[Value],
    cancellation: &Value,
    result: &Value,
) -> Vec<Record> {
    // What came after the state was written would speak of attempts that it doesn't have.
    let last = state["events"]["sequence"].as_u64().unwrap_or(u64::MAX);
    let events: Vec<_> =
        events.iter().filter(|it| it["sequence"].as_u64().is_some_and(|n| n <= last)).collect();
    let retries = events.iter().map(|it| &it["payload"]).filter(|it| it["willRetry"] == true);
    let mut told = Retelling {
        state,
        run: Run::default(),
        records: Vec::new(),
        now: field(&state["lifecycle"]["startedAt"]).unwrap_or_default(),
        edges: edges(state),
        retried: retries.filter_map(|it| it["attemptId"].as_str()).collect(),
        verdicts: verdicts(&state["ledger"]),
    };
    told.tell(Event::RunStarted(Box::new(program::start(state))));
    told.attach();
    for event in events {
        told.advance(field(&event["committedAt"]).unwrap_or(told.now));
        told.retell(event["type"].as_str().unwrap_or_default(), event);
    }
    let last_edge = told.edges.first().map(|edge| edge.at);
    told.advance(last_edge.unwrap_or(told.now));
    told.settle_nodes();
    told.settle_run(result);
    if cancellation["requested"] == true && !told.run.status.is_finished() {
        told.advance(field(&cancellation["requestedAt"]).unwrap_or(told.now));
        told.cancel();
    }
    told.records
}

fn edges(state: &Value) -> Vec<Edge<'_>> {
    let lists = [
        (Role::Scout, &state["preflight"]["scout"]["attempts"]),
        (Role::Planner, &state["planner"]["attempts"]),
        (Role::Work, &state["attempts"]),
    ];
    let mut edges = Vec::new();
    for (role, record) in
        lists.into_iter().flat_map(|(role, all)| list(all).iter().map(move |it| (role, it)))
    {
        let Some(start) = field::<Timestamp>(&record["startedAt"]) else { continue };
        edges.push(Edge { at: start, is_end: false, role, record });
        if record["status"] != "running" && record["status"] != "pending" {
            let at = field(&record["finishedAt"]).unwrap_or(start).max(start);
            edges.push(Edge { at, is_end: true, role, record });
        }
    }
    edges.sort_by_key(|edge| edge.at);
    edges.reverse();
    edges
}

fn verdicts(ledger: &Value) -> HashMap<&str, Vec<(u64, Verdict)>> {
    let mut by_review: HashMap<_, Vec<_>> = HashMap::new();
    for (id, entry) in ledger["requirements"].as_object().into_iter().flatten() {
        for record in list(&entry["evidence"]) {
            let review = by_review.entry(record["sourceAction"].as_str().unwrap_or_default());
            let verdict = Verdict { requirement: id.as_str().into(), ..lenient(record) };
            review
                .or_default()
                .push((record["eventSequence"].as_u64().unwrap_or_default(), verdict));
        }
    }
    by_review
}

impl<'a> Retelling<'a> {
    fn tell(&mut self, event: Event) {
        let record = Record::new(self.run.sequence() + 1, self.now, event);
        self.run.apply(&record);
        self.records.push(record);
    }

    fn attach(&mut self) {
        if self.run.status != RunStatus::Running {
            let attempts = list(&self.state["attempts"]).iter();
            let pools: BTreeSet<Text> = attempts.filter_map(|it| field(&it["pool"])).collect();
            let pid = field(&self.state["runner"]["pid"]).unwrap_or_default();
            self.tell(Event::KernelAttached { pid, pools: pools.into_iter().collect() });
        }
    }

    /// Tells of the attempts that started or ended up to `time`.
    fn advance(&mut self, time: Timestamp) {
        while let Some(edge) = self.edges.pop_if(|edge| edge.at <= time) {
            self.now = self.now.max(edge.at);
            self.tell_edge(&edge);
        }
        self.now = self.now.max(time);
    }

    fn tell_edge(&mut self, edge: &Edge) -> Option<()> {
        let Edge { record, role, .. } = *edge;
        let id: Id =
            if role == Role::Work { field(&record["actionId"])? } else { self.own_step(role) };
        let node = self.run.node(&id)?;
        let made = node.step()?.attempts.len() as u32;
        if edge.is_end {
            let number = node.step()?.live()?.start.attempt;
            let will_retry = record["id"].as_str().is_some_and(|id| self.retried.contains(id));
            attempt::finished(record, &id, number, will_retry)
                .into_iter()
                .for_each(|event| self.tell(event));
            if role == Role::Scout {
                self.finish_step(&id, record);
            }
            return Some(());
        }
        let unbegun =
            self.run.loop_of(node).filter(|(_, it)| it.round() == 0).map(|(it, _)| it.id.clone());
        if !node.status.is_open() {
            self.rerun(vec![id.clone()]);
        }
        self.attach();
        if let Some(id) = unbegun {
            self.tell(Event::LoopRound { id, round: 1 });
        }
        let number = field(&record["ordinal"]).filter(|_| role == Role::Work).unwrap_or(made + 1);
        self.tell(attempt::started(record, &id, number));
        Some(())
    }

    /// The step that stands for the scout or for the planner's present turn.
    fn own_step(&mut self, role: Role) -> Id {
        let turn = if role == Role::Planner { self.run.decisions.len() + 1 } else { 1 };
        let id = Id::from(format!("{role}.{turn}"));
        if self.run.node(&id).is_none() {
            let step = Step { id: id.clone(), ..Step::default() };
            self.tell(Revision::adding(role, vec![step]).into());
        }
        id
    }

    fn rerun(&mut self, ids: Vec<Id>) {
        self.tell(Reset { cause: ResetCause::Rerun, ids, ..Reset::default() }.into());
    }

    fn retell(&mut self, name: &str, event: &Value) -> Option<()> {
        let payload = &event["payload"];
        let id =
            || ["actionId", "gateId", "loopId"].iter().find_map(|key| field::<Id>(&payload[key]));
        let why = || {
            ["why", "reason", "condition", "summary"]
                .iter()
                .find_map(|key| field::<Text>(&payload[key]))
                .unwrap_or_default()
        };
        let is_dispatched = self.state["config"]["settings"]["plannerMode"] != "caller";
        let event = match name {
            "action.finished" => {
                self.tell_verdicts(&id()?, event["sequence"].as_u64()?);
                self.finish_step(&id()?, payload);
                return Some(());
            }
            "workflow.resumed" | "workflow.unpaused" | "workflow.reopened" => {
                self.tell(Reset::default().into());
                self.attach();
                return Some(());
            }
            "planner.finished"
                if is_dispatched && payload["ok"] != false && payload["source"] != "caller" =>
            {
                let action_id = self.own_step(Role::Planner);
                Event::PlannerFinished(Box::new(Decision {
                    action_id,
                    part: None,
                    ..lenient(payload)
                }))
            }
            "step.accepted" => {
                let requirements = field(&payload["requirements"]).unwrap_or_default();
                Event::StepAccepted { action_id: id()?, reason: why(), requirements }
            }
            "gate.waiting" => Event::GateWaiting { id: id()? },
            "gate.passed" => Event::GatePassed { id: id()?, why: why() },
            "gate.blocked" => Event::GateBlocked { id: id()?, why: why() },
            "loop.round" => Event::LoopRound { id: id()?, round: field(&payload["round"])? },
            "loop.passed" => Event::LoopPassed { id: id()?, why: why() },
            "loop.blocked" => Event::LoopBlocked { id: id()?, why: why() },
            "loop.out-of-rounds" => Event::LoopOutOfRounds { id: id()? },
            "loop.continued" => match field(&payload["rounds"]).filter(|rounds| *rounds > 0) {
                Some(rounds) => Event::LoopContinued { id: id()?, rounds },
                None => Event::LoopReleased { id: id()?, by_caller: true },
            },
            "steering.received" => {
                let id = field(&payload["steeringId"]).or(field(&payload["id"]))?;
                Event::SteeringReceived { id, message: text(&payload["message"]) }
            }
            "workflow.pause_requested" => Event::PauseRequested { now: false },
            "workflow.cancellation_requested" => Event::CancelRequested {},
            "workflow.waiting" => Event::RunWaiting {},
            "workflow.paused" => Event::RunPaused {},
            "workflow.interrupted" => Event::RunInterrupted { why: why() },
            "workflow.finished" => {
                // A correction after the end would reopen the run.
                if event["sequence"] == self.state["events"]["sequence"] {
                    self.settle_nodes();
                }
                Event::RunFinished {
                    status: field(&payload["status"])?,
                    verified: payload["verified"] == true,
                    reason: why(),
                }
            }
            _ => return None,
        };
        self.tell(event);
        Some(())
    }

    fn finish_step(&mut self, id: &Id, end: &Value) {
        let is_it = |it: &&Value| it["id"] == **id;
        let failure = attempt::failure(end).map(|failure| {
            let stored = list(&self.state["actions"]).iter().find(is_it);
            Failure {
                retry_after: stored.and_then(|it| field(&it["lastFailure"]["retryAfter"])),
                ..failure
            }
        });
        if let Some(status) = field(&end["status"]) {
            let end = StepEnd { action_id: id.clone(), status, failure, ..StepEnd::default() };
            self.tell(end.into());
        }
    }

    /// Tells what a review had recorded by their event `sequence`.
    fn tell_verdicts(&mut self, review: &Id, sequence: u64) {
        let Some(pending) = self.verdicts.get_mut(&**review) else { return };
        let due = pending.extract_if(.., |(recorded, _)| *recorded <= sequence);
        let verdicts: Vec<_> = due.map(|(_, verdict)| verdict).collect();
        if !verdicts.is_empty() {
            self.tell(Event::EvidenceRecorded { action_id: review.clone(), verdicts });
        }
    }

    fn settle_nodes(&mut self) {
        let state = self.state;
        for stored in list(&state["actions"]).iter().chain(list(&state["controlNodes"])) {
            let Some(node) = stored["id"].as_str().and_then(|id| self.run.node(id)) else {
                continue;
            };
            let (id, kind, has) = (node.id.clone(), node.kind(), node.word_for(node.status));
            let is_open = node.status.is_open();
            self.tell_verdicts(&id, u64::MAX);
            let (failure, why) = (&stored["lastFailure"], Text::default());
            match (kind, stored["status"].as_str().unwrap_or_default()) {
                (_, wanted) if wanted == has => {}
                ("step", "pending" | "ready" | "running" | "waiting") if is_open => {}
                ("step", "pending" | "ready" | "running" | "waiting") => self.rerun(vec![id]),
                ("step", status) => {
                    let (kind, why) = (&failure["kind"], &failure["message"]);
                    let end = json!({ "status": status, "failureKind": kind, "why": why });
                    self.finish_step(&id, &end);
                }
                ("gate", "waiting") => self.tell(Event::GateWaiting { id }),
                ("gate", "passed") => self.tell(Event::GatePassed { id, why }),
                (_, "waiting") => self.tell(Event::LoopOutOfRounds { id }),
                (_, "passed") if stored["reason"].is_null() => {
                    self.tell(Event::LoopPassed { id, why })
                }
                (_, "passed") => self.tell(Event::LoopReleased {
                    id,
                    by_caller: stored["reason"] != "rounds-spent",
                }),
                (_, "blocked") => self.tell(Event::GateBlocked { id, why }),
                _ => {}
            }
        }
        let read: HashSet<_> =
            list(&state["steering"]).iter().filter_map(|it| it["id"].as_str()).collect();
        let ids: Vec<_> = self
            .run
            .unread_steering()
            .filter(|it| read.contains(&*it.id))
            .map(|it| it.id.clone())
            .collect();
        if !ids.is_empty() {
            self.tell(Event::SteeringDelivered { ids });
        }
    }

    fn cancel(&mut self) {
        let had_stopped = !self.run.status.needs_kernel();
        if !self.run.cancelling {
            self.tell(Event::CancelRequested {});
        }
        // No kernel is there to record the end, and any that starts will do only that.
        if had_stopped {
            let reason = "cancelled while stopped; the Node tool has yet to record it".into();
            self.tell(Event::RunFinished { status: RunStatus::Cancelled, verified: false, reason });
        }
    }

    fn settle_run(&mut self, result: &Value) {
        let lifecycle = &self.state["lifecycle"];
        // `planning` and `ready-to-finalize` are kinds of running.
        let status = field(&lifecycle["status"]).unwrap_or(RunStatus::Running);
        self.now = self.now.max(field(&lifecycle["finishedAt"]).unwrap_or(self.now));
        match status {
            _ if status == self.run.status => {}
            RunStatus::Queued | RunStatus::Running => self.attach(),
            RunStatus::Waiting => self.tell(Event::RunWaiting {}),
            RunStatus::Paused => self.tell(Event::RunPaused {}),
            RunStatus::Interrupted => {
                self.tell(Event::RunInterrupted { why: "its kernel was stopped".into() })
            }
            status => self.tell(Event::RunFinished {
                status,
                verified: result["verified"] == true,
                reason: text(&result["reason"]),
            }),
        }
    }
}
