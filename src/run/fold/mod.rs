//! How each event changes a run. It records and never decides, so an old journal keeps its meaning.

mod attempt;
mod ledger;
mod planner;
mod program;
mod rewind;

use std::sync::Arc;

use super::graph::Moment;
use super::{
    Body, Event, Failure, FailureKind, Index, Kernel, LoopRun, Node, Record, Release, Reset,
    ResetCause, Role, Run, RunStatus, Status, StepRun, Text,
};
use crate::program::Program;

impl Run {
    pub fn fold<'a>(records: impl IntoIterator<Item = &'a Record>) -> Self {
        let mut run = Self::default();
        records.into_iter().for_each(|record| run.apply(record));
        run
    }

    /// An event about a node that the run doesn't have changes nothing.
    pub fn apply(&mut self, record: &Record) {
        self.graph.now = Moment { sequence: record.sequence, at: record.committed_at };
        if let Some(id) = &record.request_id {
            self.answered.insert(id.clone(), record.sequence);
        }
        self.apply_event(&record.event);
    }

    fn apply_event(&mut self, event: &Event) -> Option<()> {
        let Moment { sequence, at } = self.graph.now;
        match event {
            Event::RunStarted(start) => {
                self.start = (**start).clone();
                self.started_at = at;
                let defaults = start.program.defaults.clone();
                self.start.program = Program { defaults, ..Program::default() };
                self.define(&start.program, Role::Work);
            }
            Event::KernelAttached { pid, pools } => {
                self.kernel =
                    Some(Kernel { pid: *pid, sequence, pools: pools.clone(), finished_run: false });
                self.status = RunStatus::Running;
                self.reason = None;
            }
            Event::ProgramRevised(revision) => self.revise(revision),
            Event::PlannerFinished(decision) => self.decide(decision),
            Event::PlanRejected { id, message } => self.reject_plan(id, message)?,

            Event::AttemptStarted(start) => self.start_attempt(start)?,
            Event::AttemptSaved { action_id, before, isolated } => {
                self.save_attempt(action_id, before, isolated.as_ref())?
            }
            Event::AttemptMeasured { action_id, after, changes } => {
                self.measure(action_id, after, changes)?
            }
            Event::AttemptWorked(receipt) => self.receive(receipt)?,
            Event::AttemptFinished(end) => self.finish_attempt(end)?,
            Event::AttemptStalled { action_id, restart } => {
                let attempt = self.live_mut(action_id)?;
                attempt.stalled = Some(at);
                attempt.stop = attempt.stop.or(restart.then_some(FailureKind::Stalled));
            }
            Event::AttemptRecovered { action_id } => self.live_mut(action_id)?.stalled = None,

            Event::StepExpanded { action_id, children } => self.expand(action_id, children)?,
            Event::StepWaiting { action_id, until, why } => {
                let step = self.step_mut(action_id)?;
                (step.asleep, step.wakes_early) = (Some((*until, why.clone())), true);
                self.set(action_id, Status::Waiting, Some(why.clone()));
            }
            Event::StepFinished(end) => {
                let step = self.step_mut(&end.action_id)?;
                (step.end, step.asleep) = (Some((**end).clone()), None);
                step.acceptance.take_if(|_| end.failure.is_some());
                match &end.failure {
                    Some(failure) => self.fail(&end.action_id, end.status, failure.clone()),
                    None => self.set(&end.action_id, end.status, end.skipped.clone()),
                }
            }
            Event::StepsReset(reset) => self.reset(reset),
            Event::StepAccepted { action_id, reason, requirements } => {
                self.accept(action_id, reason, requirements)?;
            }
            Event::StepRestarted { action_id, pool } => {
                self.live_mut(action_id)?.stop.get_or_insert(FailureKind::Restarted);
                self.step_mut(action_id)?.pin.clone_from(pool);
            }
            Event::EvidenceRecorded { action_id, verdicts } => self.record(action_id, verdicts)?,

            Event::GateWaiting { id } => self.set(id, Status::Waiting, None),
            Event::GatePassed { id, why } => {
                self.set(id, Status::Succeeded, Some(why.clone()));
                self.wake();
            }
            Event::GateBlocked { id, why } | Event::LoopBlocked { id, why } => {
                self.fail(id, Status::Blocked, Failure::new(FailureKind::Dependency, why.clone()));
            }
            Event::LoopRound { id, round } => self.begin_round(id, *round)?,
            Event::LoopPassed { id, why } => {
                self.loop_mut(id)?.release = Some(Release::Passed(why.clone()));
                self.set(id, Status::Succeeded, Some(why.clone()));
            }
            Event::LoopOutOfRounds { id } => {
                self.set(id, Status::Waiting, Some("out of rounds".into()))
            }
            Event::LoopContinued { id, rounds } => {
                self.loop_mut(id)?.granted += rounds;
                self.set(id, Status::Running, Some(format!("continue: {rounds} more").into()));
                self.wake();
            }
            Event::LoopReleased { id, by_caller } => {
                self.loop_mut(id)?.release = Some(Release::Unmet { by_caller: *by_caller });
                self.set(id, Status::Succeeded, Some("released with its condition unmet".into()));
                self.wake();
            }

            Event::SteeringReceived { id, message } => self.steer(id, message),
            Event::SteeringDelivered { ids } => self.deliver(ids),

            Event::PauseRequested { now } => {
                self.pausing = true;
                if *now {
                    self.stop_all(FailureKind::Paused);
                }
            }
            Event::CancelRequested {} => {
                self.cancelling = true;
                self.stop_all(FailureKind::Cancelled);
            }
            Event::Rewound { aborted, reason, saved, .. } => self.rewind(aborted, reason, saved),
            Event::RewindUndone { to, reason, saved } => self.undo_rewind(to, reason, saved),
            Event::RunWaiting {} => self.status = RunStatus::Waiting,
            Event::RunPaused {} => self.status = RunStatus::Paused,
            Event::RunInterrupted { why } => {
                (self.status, self.reason) = (RunStatus::Interrupted, Some(why.clone()));
            }
            Event::RunFinished { status, verified, reason } => {
                self.finish(*status, *verified, reason)
            }
            Event::RequestRejected { .. } | Event::WorkspaceSaved { .. } | Event::Unknown {} => {}
        }
        Some(())
    }

    fn step_mut(&mut self, id: &str) -> Option<&mut StepRun> {
        let index = self.index_of(id)?;
        self.graph.nodes[index].step_mut()
    }

    fn loop_mut(&mut self, id: &str) -> Option<&mut LoopRun> {
        let index = self.index_of(id)?;
        match &mut self.graph.nodes[index].body {
            Body::Loop(looping) => Some(looping),
            _ => None,
        }
    }

    fn set(&mut self, id: &str, status: Status, reason: Option<Text>) {
        if let Some(index) = self.index_of(id) {
            self.graph.set(index, status, reason);
        }
    }

    fn fail(&mut self, id: &str, status: Status, failure: Failure) {
        let Some(index) = self.index_of(id) else { return };
        let reason = failure.to_string();
        self.graph.nodes[index].failure = Some(failure);
        self.graph.set(index, status, Some(reason.into()));
    }

    /// A stopped run has work again. A paused one stays paused.
    fn wake(&mut self) {
        (self.woken_at, self.replaced) = (self.sequence(), Vec::new());
        if !matches!(self.status, RunStatus::Running | RunStatus::Paused) {
            self.status = RunStatus::Queued;
        }
        (self.reason, self.finished_at, self.verified) = (None, None, false);
    }

    /// The caller gave the run more to do.
    fn reopen(&mut self) {
        self.reopened_at = self.sequence();
        self.wake();
    }

    fn stop_all(&mut self, why: FailureKind) {
        for &index in &self.active {
            if let Some(attempt) =
                self.graph.nodes[index].step_mut().and_then(|it| it.attempts.last_mut())
            {
                // Pausing lets checks finish, so that the worker need not run again.
                if why != FailureKind::Paused || attempt.receipt.is_none() {
                    attempt.stop = Some(why);
                }
            }
        }
    }

    /// Queues a node from its beginning.
    fn rearm(&mut self, index: Index, reason: &Text) {
        let gates = self.gates_opened_by(&self.nodes()[index]);
        let node = &mut self.graph.nodes[index];
        let id = node.id.clone();
        match &mut node.body {
            Body::Step(step) => Arc::make_mut(step).rearm(),
            Body::Gate(_) => {}
            Body::Loop(looping) => **looping = LoopRun::new(looping.def.clone()),
        }
        for entry in &mut self.ledger {
            entry.accepted.take_if(|accepted| accepted.step == id);
        }
        for index in [index].into_iter().chain(gates) {
            self.graph.set(index, Status::Pending, Some(reason.clone()));
        }
    }

    /// The passed gates whose condition read this step's result, and that still guard something.
    fn gates_opened_by(&self, step: &Node) -> Vec<Index> {
        if step.status != Status::Succeeded {
            return Vec::new();
        }
        let source = &self.declared(step).id;
        let has_passed = |index: &Index| self.nodes()[*index].status == Status::Succeeded;
        let reads_it = |&index: &Index| {
            let Node { body: Body::Gate(gate), dependents, .. } = &self.nodes()[index] else {
                return false;
            };
            gate.when.as_ref().is_some_and(|when| when.step() == source)
                && !dependents.iter().all(has_passed)
        };
        self.graph.gates.iter().copied().filter(has_passed).filter(reads_it).collect()
    }

    fn reset(&mut self, reset: &Reset) {
        let reason: Text = match &reset.reason {
            Some(reason) => format!("{}: {reason}", reset.cause).into(),
            None => reset.cause.to_string().into(),
        };
        for index in reset.ids.iter().filter_map(|id| self.index_of(id)).collect::<Vec<_>>() {
            let node = &self.nodes()[index];
            if node.has_begun() && reset.cause != ResetCause::Rerun {
                // Its members carry on from where they were.
                self.graph.set(index, Status::Running, Some(reason.clone()));
                continue;
            }
            let had_no_pool = node.step().is_some_and(StepRun::has_no_pool);
            self.rearm(index, &reason);
            if let Some(step) = self.graph.nodes[index].step_mut() {
                // A caller that has avoided every pool must be able to come back to one.
                step.avoid.retain(|_| !had_no_pool);
                if reset.cause == ResetCause::Revalidate {
                    step.await_recheck();
                }
                step.avoid.extend(reset.avoid.iter().cloned());
            }
        }
        self.start.settings.caps = reset.caps.or(self.settings().caps);
        if matches!(reset.cause, ResetCause::Resume | ResetCause::Redrive) {
            self.pausing = false;
            if self.status == RunStatus::Paused {
                self.status = RunStatus::Queued;
            }
        }
        if reset.cause != ResetCause::Stale {
            self.reopen();
        }
    }

    fn begin_round(&mut self, id: &str, round: u32) -> Option<()> {
        let (index, sequence) = (self.index_of(id)?, self.sequence());
        self.loop_mut(id)?.round_starts.push(sequence);
        let reason = Text::from(format!("round {round}"));
        for member in self.nodes()[index].members.clone() {
            if self.nodes()[member].status == Status::Succeeded {
                self.rearm(member, &reason);
            }
        }
        self.graph.set(index, Status::Running, Some(reason));
        Some(())
    }

    fn finish(&mut self, status: RunStatus, verified: bool, reason: &Text) {
        if status == RunStatus::Cancelled {
            // Members go first, so that none reopens a container that is already cancelled.
            let open = self.nodes().iter().filter(|node| node.status.is_open());
            let mut open: Vec<_> = open.map(|node| (self.depth(node), node.id.clone())).collect();
            open.sort_by_key(|(depth, _)| std::cmp::Reverse(*depth));
            for (_, id) in open {
                let failure = Failure::new(FailureKind::Cancelled, "the run was cancelled");
                self.fail(&id, Status::Cancelled, failure);
            }
        }
        (self.status, self.verified, self.reason) = (status, verified, Some(reason.clone()));
        (self.cancelling, self.pausing) = (false, false);
        if let Some(kernel) = &mut self.kernel {
            kernel.finished_run = true;
        }
        self.finished_at = Some(self.updated_at());
    }

    fn depth(&self, node: &Node) -> usize {
        std::iter::successors(node.container, |&index| self.nodes()[index].container).count()
    }
}
