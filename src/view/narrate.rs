//! The one place where an event is put into words.

use jiff::Timestamp;
use serde::Serialize;
use serde_json::Map;

use super::outcome::some_names;
use super::phase::progress;
use super::units::{clock, count, dotted, duration, elapsed, seconds_between};
use super::{Mark, Moment, Outcome, Phases, Proof, Weight, check_output, staffing};
use crate::program::Id;
use crate::run::{
    Attempt, AttemptEnd, AttemptStart, Decision, DecisionKind, Event, FailureKind, Record,
    RequirementStatus, Revision, Role, Run, RunStatus, Status, StepEnd, Text, Verdict,
};

const MAX_LINE_CHARS: usize = 1000;

/// `run` has already applied `record`.
pub fn narrate(run: &Run, phases: &Phases, record: &Record) -> impl Iterator<Item = Moment> {
    let teller = Teller { run, record };
    let ended = match &record.event {
        Event::StepFinished(end) => Some(&end.action_id),
        Event::LoopPassed { id, .. } | Event::LoopReleased { id, .. } => Some(id),
        _ => None,
    };
    teller.event().into_iter().chain(ended.and_then(|id| teller.phase_ended(phases, id)))
}

impl Moment {
    fn new(kind: &'static str, sequence: u64, at: Timestamp, mark: Mark, headline: &str) -> Self {
        Self {
            kind,
            sequence,
            at,
            mark,
            weight: Weight::Notable,
            action_id: None,
            headline: Text::line(headline, MAX_LINE_CHARS),
            note: Text::default(),
            duration_sec: None,
            details: Vec::new(),
            facts: Map::new(),
        }
    }

    fn note(self, note: impl AsRef<str>) -> Self {
        Self { note: Text::line(note.as_ref(), MAX_LINE_CHARS), ..self }
    }

    fn about(self, id: &Id) -> Self {
        Self { action_id: Some(id.clone()), ..self }
    }

    fn weight(self, weight: Weight) -> Self {
        Self { weight, ..self }
    }

    fn fact(mut self, name: &str, value: impl Serialize) -> Self {
        self.facts.insert(name.to_owned(), serde_json::to_value(value).unwrap_or_default());
        self
    }
}

struct Teller<'a> {
    run: &'a Run,
    record: &'a Record,
}

impl Teller<'_> {
    fn say(&self, kind: &'static str, mark: Mark, headline: impl AsRef<str>) -> Moment {
        Moment::new(kind, self.record.sequence, self.record.committed_at, mark, headline.as_ref())
    }

    /// Under the event's own name.
    fn echo(&self, mark: Mark, headline: impl AsRef<str>) -> Moment {
        self.say((&self.record.event).into(), mark, headline)
    }

    fn event(&self) -> Option<Moment> {
        use {Mark::*, Weight::*};
        Some(match &self.record.event {
            Event::KernelAttached { pools, .. } if self.run.transitions().is_empty() => {
                let ready = format!("{} ready", count(pools.len(), "pool"));
                let note = dotted([ready, some_names(pools.iter().map(|it| &**it))]);
                self.echo(Done, "Preflight").note(note).weight(Detail)
            }
            Event::ProgramRevised(revision) => self.revised(revision)?,
            Event::PlannerFinished(decision) => self.decided(decision),
            Event::PlanRejected { message, .. } => {
                self.echo(Again, "Plan turned down").note(&**message)
            }
            Event::AttemptStarted(start) => self.attempt_started(start)?,
            Event::AttemptFinished(end) => self.attempt_finished(end)?,
            Event::AttemptStalled { action_id: id, restart } => {
                let fate =
                    if *restart { "restarting it" } else { "still running, not auto-killed" };
                let silence =
                    format!("silent for {}", duration(self.run.settings().stall_after_sec));
                let stale = self.say("attempt.stale", Warning, format!("{id} looks stale"));
                stale.note(dotted([&silence, fate])).about(id).weight(Trouble)
            }
            Event::AttemptRecovered { action_id: id } => {
                self.echo(Again, format!("{id} active again")).about(id).weight(Detail)
            }
            Event::StepExpanded { action_id: id, children } => {
                let note = count(children.len(), "step");
                self.echo(Note, format!("{id} fans out")).note(note).about(id).weight(Detail)
            }
            Event::StepWaiting { action_id: id, until, why } => {
                let waits = self.echo(
                    Waiting,
                    format!("{id} waits until {}", clock(*until, self.record.committed_at)),
                );
                waits.note(&**why).about(id).fact("until", until)
            }
            Event::StepFinished(end) => self.step_finished(end)?,
            Event::StepsReset(reset) => {
                let names = some_names(reset.ids.iter().map(|id| &**id));
                let note = dotted([&*names, reset.reason.as_deref().unwrap_or_default()]);
                self.echo(Again, reset.cause.to_string()).note(note).fact("ids", &reset.ids)
            }
            Event::StepAccepted { action_id: id, reason, .. } => {
                let accepted = self.echo(Done, format!("{id} accepted by choice"));
                accepted.note(format!("\"{reason}\"")).about(id).fact("reason", reason)
            }
            Event::StepRestarted { action_id: id, .. } => {
                self.echo(Again, format!("{id} restarted")).about(id)
            }
            Event::EvidenceRecorded { action_id: id, verdicts } => self.judged(id, verdicts),
            Event::SteeringReceived { message, .. } => {
                self.echo(Waiting, "steering received").note(&**message).weight(Trouble)
            }
            Event::SteeringDelivered { .. } => self.echo(Note, "steering delivered").weight(Detail),
            Event::RequestRejected { why, .. } => {
                self.echo(Warning, "request refused").note(&**why).weight(Detail)
            }
            Event::PauseRequested { .. } => {
                self.say("pause.requested", Waiting, "pause requested").weight(Trouble)
            }
            Event::CancelRequested {} => {
                self.say("cancellation.requested", Waiting, "cancellation requested")
            }
            Event::Rewound { action_id: id, reason, .. } => {
                self.echo(Again, format!("rewound to before {id}")).note(&**reason).about(id)
            }
            Event::RunPaused {} => self.echo(Waiting, "Run paused").weight(Detail),
            Event::RunInterrupted { why } => {
                self.echo(Failed, "Run interrupted").note(&**why).weight(Detail)
            }
            Event::RunFinished { status, verified, reason } => {
                let mark = match status {
                    RunStatus::Completed => Done,
                    RunStatus::Partial => Partial,
                    _ => Blocked,
                };
                let verified = if *verified { " and verified" } else { "" };
                self.echo(mark, format!("Run {status}{verified}")).note(&**reason).weight(Detail)
            }
            _ => self.gate_or_loop()?,
        })
    }

    fn gate_or_loop(&self) -> Option<Moment> {
        use {Mark::*, Weight::*};
        let of_loop = |id: &Id, mark, words: &str| {
            let looping = self.run.node(id)?.looping()?;
            let (round, most) = (looping.round(), looping.max_rounds());
            let words = words.replace("#", &format!("{round} of {most}"));
            let moment = self.echo(mark, format!("loop {id} {words}"));
            Some(moment.about(id).fact("round", round).fact("maxRounds", most))
        };
        let of_gate = |id: &Id, mark, word| self.echo(mark, format!("gate {id} {word}")).about(id);
        Some(match &self.record.event {
            Event::GateWaiting { id } => {
                let note = Outcome::of(self.run, self.run.node(id)?).note;
                of_gate(id, Waiting, "waiting").note(note).weight(Trouble)
            }
            Event::GatePassed { id, why } => of_gate(id, Done, "passed").note(&**why),
            Event::GateBlocked { id, why } => of_gate(id, Blocked, "blocked").note(&**why),
            Event::LoopRound { id, .. } => of_loop(id, Again, "round #")?,
            Event::LoopPassed { id, why } => of_loop(id, Done, "passed in round #")?.note(&**why),
            Event::LoopOutOfRounds { id } => {
                of_loop(id, Waiting, "out of rounds (#)")?.weight(Trouble)
            }
            Event::LoopContinued { id, rounds } => {
                of_loop(id, Again, "continued")?.note(count(*rounds as usize, "more round"))
            }
            Event::LoopReleased { id, .. } => {
                of_loop(id, Partial, "released after round #")?.note("condition not met")
            }
            Event::LoopBlocked { id, why } => of_loop(id, Blocked, "blocked")?.note(&**why),
            _ => return None,
        })
    }

    fn revised(&self, revision: &Revision) -> Option<Moment> {
        let part = &revision.part;
        let sizes = [
            (part.steps.len() + part.gates.len() + part.loops.len(), "added or amended"),
            (revision.removed.len(), "removed"),
            (revision.rerun.len(), "to run again"),
        ];
        let sizes = sizes.iter().filter(|it| it.0 > 0).map(|(size, what)| format!("{size} {what}"));
        let note = revision.summary.as_ref().map_or_else(|| dotted(sizes), Text::to_string);
        let headline = format!("plan revised #{}", self.run.revision);
        (revision.role == Role::Work).then(|| self.echo(Mark::Note, headline).note(note))
    }

    fn decided(&self, decision: &Decision) -> Moment {
        let turn = self.run.decisions.len();
        let (mark, headline) = match decision.kind {
            DecisionKind::Program if turn == 1 => (Mark::Note, "plan created (turn 1)".into()),
            DecisionKind::Program => (Mark::Note, format!("plan updated #{turn}")),
            DecisionKind::Complete => (Mark::Note, "planner finds the goal met".into()),
            DecisionKind::Exhausted => (Mark::Warning, "planner sees no way on".into()),
        };
        let said = self.echo(mark, headline).note(&*decision.summary).about(&decision.action_id);
        said.fact("turn", turn).fact("kind", decision.kind)
    }

    /// The kernel's own steps go by what they are, and not by their ids.
    fn name(&self, id: &Id) -> String {
        match self.run.node(id).and_then(|node| node.step()).map(|it| (it.role, &it.def.run)) {
            Some((Role::Planner, _)) => "planner".into(),
            Some((Role::Check, Some(line))) => format!("`{}`", Text::line(line, 80)),
            _ => id.to_string(),
        }
    }

    fn attempt_started(&self, start: &AttemptStart) -> Option<Moment> {
        let (id, name) = (&start.action_id, self.name(&start.action_id));
        let mut attempts = self.run.node(id)?.step()?.current().iter().rev();
        let attempt = attempts.next()?;
        let left_limit = attempts.next().is_some_and(|before| {
            before.failure().is_some_and(|it| it.kind == FailureKind::Quota)
                && before.pool() != attempt.pool()
        });
        let moment = match attempt.pool().filter(|_| left_limit) {
            Some(pool) => {
                let moved = self.say("attempt.moved", Mark::Moved, format!("{name} now on {pool}"));
                moved.note(attempt.model().map_or("", |model| model))
            }
            None => {
                let note = dotted([staffing(attempt), format!("attempt {}", start.attempt)]);
                let started = self.say("action.started", Mark::Active, format!("{name} started"));
                started.note(note).weight(Weight::Detail)
            }
        };
        Some(moment.about(id).staffed(attempt))
    }

    fn attempt_finished(&self, end: &AttemptEnd) -> Option<Moment> {
        let (id, name) = (&end.action_id, self.name(&end.action_id));
        let (failure, step) = (end.judgement.failure.as_ref()?, self.run.node(id)?.step()?);
        let attempt = step.attempts.last()?;
        let moment = if failure.kind == FailureKind::Quota {
            let pool = attempt.pool().map_or("its pool", |pool| pool);
            let rest = failure
                .retry_after
                .map(|at| format!("paused until {}", clock(at, self.record.committed_at)));
            let next = match end.retry {
                Some(retry) if retry.not_before.is_some() => "waiting for it",
                Some(_) => "retrying on another pool",
                None => "back to you",
            };
            let limit =
                self.say("attempt.quota", Mark::Warning, format!("{name} usage limit on {pool}"));
            limit
                .note(dotted([&rest.unwrap_or_default(), next]))
                .fact("retryAfter", failure.retry_after)
        } else if step.role == Role::Planner && failure.kind.blames_work() {
            let rejected = self.say("planner.finished", Mark::Failed, "planning attempt rejected");
            rejected.note(&*failure.message).weight(Weight::Trouble)
        } else {
            end.retry?;
            let retrying = self.say("attempt.retrying", Mark::Moved, format!("{name} retrying"));
            retrying.note(format!("{}: {}", failure.kind, failure.message)).weight(Weight::Detail)
        };
        Some(moment.about(id).staffed(attempt).fact("failureKind", failure.kind))
    }

    fn step_finished(&self, end: &StepEnd) -> Option<Moment> {
        let (id, node) = (&end.action_id, self.run.node(&end.action_id)?);
        let (step, outcome) = (node.step()?, Outcome::of(self.run, node));
        let attempt = step.latest();
        let headline = format!("{} {}", self.name(id), outcome.verb);
        let mut moment = self.echo(outcome.mark, headline).about(id).fact("status", end.status);
        let began = step.current().first().map(|attempt| attempt.started_at);
        moment.duration_sec = began.map(|at| seconds_between(at, self.record.committed_at));
        moment = moment.note(outcome.note).fact("proof", Proof::of(self.run, node));
        if let Some(failure) = &end.failure {
            moment = moment.fact("failureKind", failure.kind).fact("why", &failure.message);
        }
        if let Some(early) = attempt.and_then(|it| it.judgement()?.returned_early.as_ref()) {
            moment
                .details
                .extend(early.items.iter().map(|item| format!("not done: {item}").into()));
            moment = moment.fact("returnedEarly", end.returned_early);
        }
        if let Some(answer) =
            attempt.and_then(Attempt::answer).filter(|_| step.def.answer.is_some())
        {
            moment.details.push(Text::line(&format!("answer {answer}"), MAX_LINE_CHARS));
        }
        moment.details.extend(attempt.into_iter().flat_map(check_output));
        let is_trouble = end.status == Status::Failed && !step.is_group();
        Some(if is_trouble { moment.weight(Weight::Trouble) } else { moment })
    }

    fn judged(&self, id: &Id, verdicts: &[Verdict]) -> Moment {
        let passed = verdicts.iter().all(|it| it.status == RequirementStatus::Passed);
        let each = verdicts.iter().map(|it| format!("{} {}", it.requirement, it.status));
        let statuses: Map<_, _> = verdicts
            .iter()
            .map(|it| (it.requirement.to_string(), it.status.to_string().into()))
            .collect();
        let moment =
            self.echo(if passed { Mark::Done } else { Mark::Failed }, format!("{id} evidence"));
        moment.note(dotted(each)).about(id).fact("requirements", statuses)
    }

    fn phase_ended(&self, phases: &Phases, id: &Id) -> Option<Moment> {
        let (name, members) = phases.holding(self.run.index_of(id)?)?;
        let nodes = || members.iter().map(|&index| &self.run.nodes()[index]);
        let is_kernels_own = self.run.node(id)?.step().is_some_and(|step| step.role != Role::Work);
        if is_kernels_own || self.run.cancelling || nodes().rev().any(|it| it.status.is_open()) {
            return None;
        }
        let (ok, total) = progress(nodes());
        let went_well = |node| Outcome::of(self.run, node).mark != Mark::Failed;
        let (mark, word) = if ok == total && nodes().all(went_well) {
            (Mark::Done, "completed")
        } else {
            (Mark::Failed, "ended")
        };
        let ended = self.say("stage.completed", mark, format!("{name} {word}"));
        Some(ended.note(format!("{ok}/{total}")).fact("phase", name).fact("stepsTotal", total))
    }
}

/// A watcher has its own limit on silence, so these two are no events of the journal.
impl Moment {
    pub fn stalled(run: &Run, attempt: &Attempt, heard: Timestamp, now: Timestamp) -> Self {
        let id = &attempt.start.action_id;
        let headline = format!("{id} silent for {}", elapsed(heard, now));
        let moment = Self::new("agent.stalled", run.sequence(), now, Mark::Warning, &headline);
        moment
            .note(dotted([&staffing(attempt), "still running, not auto-killed"]))
            .about(id)
            .staffed(attempt)
    }

    pub fn recovered(
        run: &Run,
        attempt: &Attempt,
        silent_from: Timestamp,
        heard: Timestamp,
    ) -> Self {
        let id = &attempt.start.action_id;
        let headline = format!("{id} active again after {}", elapsed(silent_from, heard));
        Self::new("agent.recovered", run.sequence(), heard, Mark::Again, &headline)
            .about(id)
            .staffed(attempt)
    }

    fn staffed(self, attempt: &Attempt) -> Self {
        let with_id = self.fact("attemptId", attempt.id());
        with_id.fact("pool", attempt.pool()).fact("model", attempt.model())
    }
}
