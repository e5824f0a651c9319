//! The one place where an event is put into words.

use indexmap::IndexMap;
use jiff::Timestamp;
use serde::Serialize;
use serde_json::Map;

use super::units::{Words, clock, count, dotted, duration, elapsed, seconds_between};
use super::{
    Mark, Moment, Outcome, Phases, Proof, Weight, check_output, progress, some_names, staffing,
};
use crate::program::Id;
use crate::run::{
    Attempt, AttemptEnd, Decision, DecisionKind, Event, FailureKind, Node, Record,
    RequirementStatus, Revision, Role, Run, RunStatus, Status, StepEnd, Text, Verdict,
};

const MAX_LINE_CHARS: usize = 1000;
const STILL_RUNNING: &str = "still running, not auto-killed";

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

    fn note(self, note: impl Words) -> Self {
        Self { note: Text::line(note.words(), MAX_LINE_CHARS), ..self }
    }

    fn about(self, id: &Id) -> Self {
        Self { action_id: Some(id.clone()), ..self }
    }

    fn detail(self) -> Self {
        Self { weight: Weight::Detail, ..self }
    }

    fn trouble(self) -> Self {
        Self { weight: Weight::Trouble, ..self }
    }

    /// In place of its event's name.
    fn called(self, kind: &'static str) -> Self {
        Self { kind, ..self }
    }

    fn fact(mut self, name: &str, value: impl Serialize) -> Self {
        self.facts.insert(name.to_owned(), serde_json::to_value(value).unwrap_or_default());
        self
    }

    fn staffed(self, attempt: &Attempt) -> Self {
        let known = self.about(&attempt.start.action_id).fact("attemptId", attempt.id());
        known.fact("pool", attempt.pool()).fact("model", attempt.model())
    }

    /// A watcher has its own limit on silence, so this and the next are no events of the journal.
    pub fn stalled(run: &Run, attempt: &Attempt, heard: Timestamp, now: Timestamp) -> Self {
        let headline = format!("{} silent for {}", attempt.start.action_id, elapsed(heard, now));
        let moment = Self::new("agent.stalled", run.sequence(), now, Mark::Warning, &headline);
        moment.note(dotted!(staffing(attempt), STILL_RUNNING)).staffed(attempt)
    }

    pub fn recovered(run: &Run, attempt: &Attempt, from: Timestamp, to: Timestamp) -> Self {
        let headline =
            format!("{} active again after {}", attempt.start.action_id, elapsed(from, to));
        Self::new("agent.recovered", run.sequence(), to, Mark::Again, &headline).staffed(attempt)
    }
}

struct Teller<'a> {
    run: &'a Run,
    record: &'a Record,
}

impl Teller<'_> {
    fn say(&self, mark: Mark, headline: impl Words) -> Moment {
        let Record { sequence, committed_at, event, .. } = self.record;
        Moment::new(event.into(), *sequence, *committed_at, mark, headline.words())
    }

    /// A line that starts with a step's name. The kernel's own go by what they are.
    fn of_step(&self, id: &Id, mark: Mark, words: impl Words) -> Moment {
        let step = self.run.node(id).and_then(Node::step);
        let name = match step.map(|step| (step.role, &step.def.run)) {
            Some((Role::Planner, _)) => "planner",
            Some((Role::Check, Some(line))) => &format!("`{}`", Text::line(line, 80)),
            _ => id,
        };
        self.say(mark, format!("{name} {}", words.words())).about(id)
    }

    fn of_gate(&self, id: &Id, mark: Mark, word: &str) -> Moment {
        self.say(mark, format!("gate {id} {word}")).about(id)
    }

    /// A `#` in `words` stands for its round.
    fn of_loop(&self, id: &Id, mark: Mark, words: &str) -> Option<Moment> {
        let looping = self.run.node(id)?.looping()?;
        let (round, most) = (looping.round(), looping.max_rounds());
        let words = words.replace('#', &format!("{round} of {most}"));
        let moment = self.say(mark, format!("loop {id} {words}")).about(id);
        Some(moment.fact("round", round).fact("maxRounds", most))
    }

    fn event(&self) -> Option<Moment> {
        use {Event::*, Mark::*};
        Some(match &self.record.event {
            KernelAttached { pools, .. } if self.run.transitions().is_empty() => {
                let ready = format!("{} ready", count(pools.len(), "pool"));
                self.say(Done, "Preflight").note(dotted!(ready, some_names(pools))).detail()
            }
            ProgramRevised(revision) if revision.role == Role::Work => self.revised(revision),
            PlannerFinished(decision) => self.decided(decision),
            PlanRejected { message, .. } => self.say(Again, "Plan turned down").note(message),

            AttemptStarted(start) => self.attempt_started(&start.action_id)?,
            AttemptFinished(end) => self.attempt_finished(end)?,
            AttemptStalled { action_id: id, restart } => {
                let fate = if *restart { "restarting it" } else { STILL_RUNNING };
                let silence = duration(self.run.settings().stall_after_sec);
                let stale = self.of_step(id, Warning, "looks stale").called("attempt.stale");
                stale.note(format!("silent for {silence} · {fate}")).trouble()
            }
            AttemptRecovered { action_id: id } => self.of_step(id, Again, "active again").detail(),

            StepExpanded { action_id: id, children } => {
                self.of_step(id, Note, "fans out").note(count(children.len(), "step")).detail()
            }
            StepWaiting { action_id: id, until, why } => {
                let waits = format!("waits until {}", clock(*until, self.record.committed_at));
                self.of_step(id, Waiting, waits).note(why).fact("until", until)
            }
            StepFinished(end) => self.step_finished(end)?,
            StepsReset(reset) => {
                let note = dotted!(some_names(&reset.ids), reset.reason);
                self.say(Again, reset.cause.to_string()).note(note).fact("ids", &reset.ids)
            }
            StepAccepted { action_id: id, reason, .. } => {
                let accepted = self.of_step(id, Done, "accepted by choice");
                accepted.note(format!("\"{reason}\"")).fact("reason", reason)
            }
            StepRestarted { action_id: id, .. } => self.of_step(id, Again, "restarted"),
            EvidenceRecorded { action_id: id, verdicts } => self.judged(id, verdicts),

            GateWaiting { id } => {
                let note = Outcome::of(self.run, self.run.node(id)?).note;
                self.of_gate(id, Waiting, "waiting").note(note).trouble()
            }
            GatePassed { id, why } => self.of_gate(id, Done, "passed").note(why),
            GateBlocked { id, why } => self.of_gate(id, Blocked, "blocked").note(why),
            LoopRound { id, .. } => self.of_loop(id, Again, "round #")?,
            LoopPassed { id, why } => self.of_loop(id, Done, "passed in round #")?.note(why),
            LoopOutOfRounds { id } => self.of_loop(id, Waiting, "out of rounds (#)")?.trouble(),
            LoopContinued { id, rounds } => {
                self.of_loop(id, Again, "continued")?.note(count(*rounds as usize, "more round"))
            }
            LoopReleased { id, .. } => {
                self.of_loop(id, Partial, "released after round #")?.note("condition not met")
            }
            LoopBlocked { id, why } => self.of_loop(id, Blocked, "blocked")?.note(why),

            SteeringReceived { message, .. } => {
                self.say(Waiting, "steering received").note(message).trouble()
            }
            SteeringDelivered { .. } => self.say(Note, "steering delivered").detail(),
            RequestRejected { why, .. } => self.say(Warning, "request refused").note(why).detail(),
            PauseRequested { .. } => {
                self.say(Waiting, "pause requested").called("pause.requested").trouble()
            }
            CancelRequested {} => {
                self.say(Waiting, "cancellation requested").called("cancellation.requested")
            }
            Rewound { action_id: id, reason, .. } => {
                self.say(Again, format!("rewound to before {id}")).note(reason).about(id)
            }
            RewindUndone { reason, .. } => self.say(Again, "rewind undone").note(reason),
            RunPaused {} => self.say(Waiting, "Run paused").detail(),
            RunInterrupted { why } => self.say(Failed, "Run interrupted").note(why).detail(),
            RunFinished { status, verified, reason } => {
                let mark = match status {
                    RunStatus::Completed => Done,
                    RunStatus::Partial => Partial,
                    _ => Blocked,
                };
                let verified = if *verified { " and verified" } else { "" };
                self.say(mark, format!("Run {status}{verified}")).note(reason).detail()
            }
            _ => return None,
        })
    }

    fn revised(&self, revision: &Revision) -> Moment {
        let size = |number: usize, what: &str| (number > 0).then(|| format!("{number} {what}"));
        let sizes = dotted!(
            size(revision.part.ids().count(), "added or amended"),
            size(revision.removed.len(), "removed"),
            size(revision.rerun.len(), "to run again"),
        );
        let revised = self.say(Mark::Note, format!("plan revised #{}", self.run.revision));
        revised.note(revision.summary.as_deref().unwrap_or(&sizes))
    }

    fn decided(&self, decision: &Decision) -> Moment {
        let turn = self.run.decisions.len();
        let said = match decision.kind {
            DecisionKind::Program if turn == 1 => self.say(Mark::Note, "plan created (turn 1)"),
            DecisionKind::Program => self.say(Mark::Note, format!("plan updated #{turn}")),
            DecisionKind::Complete => self.say(Mark::Note, "planner finds the goal met"),
            DecisionKind::Exhausted => self.say(Mark::Warning, "planner sees no way on"),
        };
        let said = said.note(&decision.summary).about(&decision.action_id);
        said.fact("turn", turn).fact("kind", decision.kind)
    }

    fn attempt_started(&self, id: &Id) -> Option<Moment> {
        let (attempt, earlier) = self.run.node(id)?.step()?.current().split_last()?;
        let left_limit = earlier.last().is_some_and(|before| {
            before.failure().is_some_and(|it| it.kind == FailureKind::Quota)
                && before.pool() != attempt.pool()
        });
        let moment = if let Some(pool) = attempt.pool().filter(|_| left_limit) {
            let moved = self.of_step(id, Mark::Moved, format!("now on {pool}"));
            moved.called("attempt.moved").note(attempt.model())
        } else {
            let note = format!("{} · attempt {}", staffing(attempt), attempt.start.attempt);
            self.of_step(id, Mark::Active, "started").called("action.started").note(note).detail()
        };
        Some(moment.staffed(attempt))
    }

    fn attempt_finished(&self, end: &AttemptEnd) -> Option<Moment> {
        let (id, failure) = (&end.action_id, end.judgement.failure.as_ref()?);
        let step = self.run.node(id)?.step()?;
        let attempt = step.attempts.last()?;
        let moment = if failure.kind == FailureKind::Quota {
            let pool = attempt.pool().map_or("its pool", |pool| pool);
            let until = failure.retry_after.map(|at| clock(at, self.record.committed_at));
            let next = match end.retry {
                Some(retry) if retry.not_before.is_some() => "waiting for it",
                Some(_) => "retrying on another pool",
                None => "back to you",
            };
            let note = dotted!(until.map(|until| format!("paused until {until}")), next);
            let limit = self.of_step(id, Mark::Warning, format!("usage limit on {pool}"));
            limit.called("attempt.quota").note(note).fact("retryAfter", failure.retry_after)
        } else if step.role == Role::Planner && failure.kind.blames_work() {
            let rejected = self.say(Mark::Failed, "planning attempt rejected");
            rejected.called("planner.finished").note(&failure.message).trouble()
        } else {
            let retrying = end.retry.map(|_| self.of_step(id, Mark::Moved, "retrying"))?;
            retrying.called("attempt.retrying").note(failure.to_string()).detail()
        };
        Some(moment.staffed(attempt).fact("failureKind", failure.kind))
    }

    fn step_finished(&self, end: &StepEnd) -> Option<Moment> {
        let node = self.run.node(&end.action_id)?;
        let (step, outcome) = (node.step()?, Outcome::of(self.run, node));
        let mut moment = self.of_step(&node.id, outcome.mark, outcome.verb).note(outcome.note);
        moment = moment.fact("status", end.status).fact("proof", Proof::of(self.run, node));
        if let Some(failure) = &end.failure {
            moment = moment.fact("failureKind", failure.kind).fact("why", &failure.message);
        }
        if let Some((first, attempt)) = step.current().first().zip(step.latest()) {
            moment.duration_sec = Some(seconds_between(first.started_at, moment.at));
            if let Some(early) = attempt.judgement().and_then(|it| it.returned_early.as_ref()) {
                moment
                    .details
                    .extend(early.items.iter().map(|it| format!("not done: {it}").into()));
                moment = moment.fact("returnedEarly", end.returned_early);
            }
            if let Some(answer) = attempt.answer().filter(|_| step.def.answer.is_some()) {
                moment.details.push(Text::line(&format!("answer {answer}"), MAX_LINE_CHARS));
            }
            moment.details.extend(check_output(attempt));
        }
        let is_trouble = end.status == Status::Failed && !step.is_group();
        Some(if is_trouble { moment.trouble() } else { moment })
    }

    fn judged(&self, id: &Id, verdicts: &[Verdict]) -> Moment {
        let passed = verdicts.iter().all(|it| it.status == RequirementStatus::Passed);
        let each = verdicts.iter().map(|it| format!("{} {}", it.requirement, it.status));
        let statuses: IndexMap<_, _> =
            verdicts.iter().map(|it| (&it.requirement, it.status)).collect();
        let moment =
            self.say(if passed { Mark::Done } else { Mark::Failed }, format!("{id} evidence"));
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
        let ended = match ok == total && nodes().all(went_well) {
            true => self.say(Mark::Done, format!("{name} completed")),
            false => self.say(Mark::Failed, format!("{name} ended")),
        };
        let ended = ended.called("stage.completed").note(format!("{ok}/{total}"));
        Some(ended.fact("phase", name).fact("stepsTotal", total))
    }
}
