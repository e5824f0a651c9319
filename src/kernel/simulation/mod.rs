//! Runs generated programs on imaginary workers.

mod crashes;
mod meddling;
mod planned;
mod programs;

use std::hash::{DefaultHasher, Hash, Hasher};

use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use serde_json::json;

use super::decide::{self, World};
use super::request;
use crate::program::{Id, Lane};
use crate::route::{self, Pool};
use crate::run::{
    Answer, Attempt, ChangeKind, Changes, Event, Failure, FailureKind, FileChange, Judgement, Node,
    Receipt, Record, Request, Run, RunStatus, SavePoint, Status, Worked,
};
use crate::store::Durations;

struct Simulation {
    seed: u64,
    run: Run,
    journal: Vec<Record>,
    now: Timestamp,
    /// The workspace, as the number of edits that it has had.
    tree: u64,
    /// Decides which of the running attempts moves next.
    rng: fastrand::Rng,
}

impl Simulation {
    fn new(seed: u64) -> Self {
        let mut new = Self::over(seed, &[]);
        new.commit(Event::RunStarted(Box::new(programs::generate(seed))));
        new
    }

    fn over(seed: u64, journal: &[Record]) -> Self {
        // A new kernel knows only what it reads back.
        let line = |record| serde_json::to_vec(record).unwrap();
        let journal: Vec<_> =
            journal.iter().map(|record| Record::parse(&line(record)).unwrap()).collect();
        let run = Run::fold(&journal);
        let rng = fastrand::Rng::with_seed(seed + journal.len() as u64);
        Self { seed, now: run.updated_at(), tree: 0, run, journal, rng }
    }

    fn commit(&mut self, event: Event) {
        let record = Record::new(self.run.sequence() + 1, self.now, event);
        self.run.apply(&record);
        self.journal.push(record);
    }

    fn with_world<T>(&self, decide: impl FnOnce(&World) -> T) -> T {
        let pool = |name: &str| Pool {
            name: name.into(),
            provider: name.into(),
            lanes: vec![Lane::Analyze, Lane::Build],
            ..Pool::default()
        };
        let pick = &|_: &Id, demand: &_| route::pick(&[pool("a"), pool("b")], demand, self.now);
        decide(&World {
            now: self.now,
            zone: &TimeZone::UTC,
            pick,
            durations: &Durations::default(),
        })
    }

    /// A number that depends only on the step, its round, and how often it has really failed.
    fn fate(&self, node: &Node) -> u64 {
        let failed = |attempt: &&Attempt| attempt.status() == Status::Failed;
        let failures = node.step().unwrap().current().iter().filter(failed).count();
        let round = self.run.loop_of(node).map(|(_, looping)| looping.round());
        let mut hasher = DefaultHasher::new();
        (self.seed, &node.id, round, failures).hash(&mut hasher);
        hasher.finish()
    }

    fn receive(&mut self, id: &Id, failure: Option<FailureKind>) {
        let failure = failure.map(|kind| Failure::new(kind, "simulated"));
        let worked = Worked { failure, exit_code: Some(0), ..Worked::default() };
        self.commit(Event::AttemptWorked(Box::new(Receipt {
            action_id: id.clone(),
            worked,
            ..Receipt::default()
        })));
    }

    /// Takes one running attempt a stage further.
    fn work(&mut self, id: &Id) {
        let node = self.run.node(id).unwrap();
        let (fate, attempt) = (self.fate(node), node.step().unwrap().live().unwrap());
        if attempt.before.is_none() {
            let (action_id, before) = (id.clone(), self.save_point());
            return self.commit(Event::AttemptSaved { action_id, before, isolated: None });
        }
        let Some(worked) = attempt.worked() else {
            if attempt.stop.is_some() {
                return self.receive(id, Some(FailureKind::Cancelled));
            }
            self.tree += u64::from(node.step().unwrap().def.lane.writes());
            let failures = [FailureKind::Process, FailureKind::Throttle];
            return self.receive(id, failures.get(fate as usize % 14).copied());
        };
        if attempt.receipt.as_ref().unwrap().after.is_none() {
            return self.commit(self.measure(attempt));
        }
        let value = json!({ "ok": fate & 256 == 0, "items": vec![0; (fate >> 10) as usize % 3] });
        let value = self.planned_answer(node, fate).unwrap_or(value);
        let fell_short =
            (fate % 14 == 2).then(|| Failure::new(FailureKind::FailedEvidence, "simulated"));
        let judgement = Judgement {
            failure: worked.failure.clone().or(fell_short),
            answer: Some(Answer { value: Some(value), errors: Vec::new() }),
            ..Judgement::default()
        };
        let end = self.with_world(|world| decide::end_attempt(&self.run, id, judgement, world));
        self.commit(Event::AttemptFinished(Box::new(end.unwrap())));
    }

    fn save_point(&self) -> SavePoint {
        self.tree.to_string().into()
    }

    fn measure(&self, attempt: &Attempt) -> Event {
        let (action_id, after) = (attempt.start.action_id.clone(), self.save_point());
        let (path, kind) = ("source".into(), ChangeKind::Modified);
        let edit = FileChange { path, kind, added: 1, removed: 1, unsaved: false };
        let edits = Vec::from_iter((attempt.before != Some(after.clone())).then_some(edit));
        let changes = match attempt.overlapped {
            true => Changes { unattributed: edits, ..Changes::default() },
            false => Changes { files: edits, ..Changes::default() },
        };
        Event::AttemptMeasured { action_id, after, changes: Box::new(changes) }
    }

    fn running(&self) -> Vec<Id> {
        self.run.active().map(|(node, ..)| node.id.clone()).collect()
    }

    fn attach(&mut self) {
        self.commit(Event::KernelAttached { pid: 1, pools: Vec::new() });
        for id in self.running() {
            let attempt = self.run.node(&id).unwrap().step().unwrap().live().unwrap();
            if attempt.before.is_some() && attempt.receipt.is_none() {
                self.receive(&id, Some(FailureKind::Cancelled));
            }
        }
    }

    /// Plays kernel and caller until the run has finished. The caller passes whatever waits.
    fn finish(mut self) -> Self {
        if self.run.status.needs_kernel() {
            self.attach();
        }
        while !self.run.status.is_finished() {
            self.tick();
        }
        self
    }

    fn tick(&mut self) {
        assert!(self.journal.len() < 3000, "seed {} does not end", self.seed);
        let running = self.running();
        if let Some(event) = self.with_world(|world| decide::next(&self.run, world)) {
            if let Event::AttemptStarted(start) = &event {
                self.assert_may_start(&start.action_id);
            }
            self.commit(event);
            self.assert_territories();
        } else if let Some(id) = self.rng.choice(&running) {
            self.now += SignedDuration::from_secs(1);
            self.work(id);
        } else if self.run.status == RunStatus::Running {
            let wake = self.run.asleep().next();
            self.now = wake.unwrap_or_else(|| panic!("seed {} is stuck", self.seed)).0;
        } else {
            let go_on = match self.run.waiting_for().next() {
                Some(node) if !self.run.pausing => {
                    Request::Continue { node: node.id.clone(), rounds: None }
                }
                _ => Request::Resume { caps: Default::default() },
            };
            assert!(self.ask(&go_on), "seed {} can't go on", self.seed);
        }
    }

    /// Whether the request was granted.
    fn ask(&mut self, request: &Request) -> bool {
        let Ok(event) = request::handle(&self.run, &Id::default(), request) else { return false };
        self.commit(event);
        match self.run.status {
            RunStatus::Waiting | RunStatus::Queued if self.run.pausing => {
                self.commit(Event::RunPaused {})
            }
            RunStatus::Queued => self.attach(),
            _ => {}
        }
        true
    }

    fn assert_may_start(&self, id: &Id) {
        let node = self.run.node(id).unwrap();
        let is_first = node.step().unwrap().item.is_none() && node.container.is_none();
        for need in node.step().unwrap().def.depends_on.iter().filter(|_| is_first) {
            let status = self.run.node(need).unwrap().status;
            assert_eq!(status, Status::Succeeded, "seed {}: {id} starts before {need}", self.seed);
        }
    }

    fn assert_territories(&self) {
        let active: Vec<_> = self.run.active().map(|(_, step, _)| &step.def).collect();
        assert!(active.len() <= self.run.settings().concurrency);
        for (index, def) in active.iter().enumerate() {
            assert!(!def.lane.writes() || !def.files.is_empty() || active.len() == 1);
            assert!(
                active[..index]
                    .iter()
                    .all(|other| def.files.is_empty() || other.files != def.files)
            );
        }
    }
}
