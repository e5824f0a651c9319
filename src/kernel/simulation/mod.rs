//! Runs generated programs on imaginary workers, and kills the kernel at every event boundary.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::decide::{self, World};
use super::request;
use crate::program::{self, Id, Lane};
use crate::route::{self, Pool};
use crate::run::{
    Answer, Event, Failure, FailureKind, Judgement, Node, Receipt, Record, Request, Run, RunStatus,
    Settings, Start, Status, Worked,
};
use crate::store::Durations;

/// A random program with every kind of node: loops, gates, fan-outs, shell and outward steps.
fn generate(seed: u64) -> Start {
    let mut rng = fastrand::Rng::with_seed(seed);
    let answer = json!({ "type": "object", "required": ["ok", "items"], "properties": {
        "ok": { "type": "boolean" }, "items": { "type": "array" } } });
    let (mut steps, mut gates, mut loops) = (Vec::new(), Vec::new(), Vec::new());
    let (mut earlier, mut answering) = (Vec::<String>::new(), Vec::<String>::new());
    for number in 0..rng.usize(2..8) {
        let id = format!("n{number}");
        let needs: Vec<_> = earlier.iter().filter(|_| rng.u8(..3) == 0).cloned().collect();
        let source = needs.iter().find(|need| answering.contains(need));
        let mut step = json!({ "id": id, "prompt": "Work.", "dependsOn": needs });
        match (rng.u8(..9), source) {
            (0, None) => gates.push(json!({ "id": id, "dependsOn": needs })),
            (0, Some(source)) => gates.push(
                json!({ "id": id, "dependsOn": needs, "when": { "step": source, "field": "ok" } }),
            ),
            (1, _) => {
                let (fix, test) = (format!("{id}-fix"), format!("{id}-test"));
                steps.push(
                    json!({ "id": fix, "prompt": "Fix.", "lane": "build", "dependsOn": needs }),
                );
                steps.push(
                    json!({ "id": test, "prompt": "Test.", "dependsOn": [fix], "answer": answer }),
                );
                loops.push(json!({
                    "id": id,
                    "steps": [fix, test],
                    "until": { "step": test, "field": "ok" },
                    "maxRounds": 2,
                }));
            }
            (2, _) => steps.push(json!({ "id": id, "run": "true", "dependsOn": needs })),
            (kind, source) => {
                match (kind, source) {
                    (3, _) => step["deliverable"] = json!("outward"),
                    (4, _) => {
                        (step["lane"], step["files"]) =
                            (json!("build"), json!([format!("f{}", rng.u8(..2))]))
                    }
                    (5 | 6, Some(source)) => {
                        step["forEach"] = json!({ "step": source, "field": "items" })
                    }
                    _ => {
                        step["answer"] = answer.clone();
                        answering.push(id.clone());
                    }
                }
                steps.push(step);
            }
        }
        earlier.push(id);
    }
    steps.push(json!({ "id": "last", "prompt": "End.", "dependsOn": [earlier.last()] }));
    let document = json!({
        "schemaVersion": program::SCHEMA_VERSION, "steps": steps, "gates": gates, "loops": loops,
    });
    let settings = Settings { concurrency: rng.usize(1..4), ..Settings::default() };
    Start { program: program::from_value(&document, &[]).unwrap(), settings, ..Start::default() }
}

struct Simulation {
    seed: u64,
    run: Run,
    journal: Vec<Record>,
    now: Timestamp,
    /// Decides which of the running attempts moves next.
    rng: fastrand::Rng,
}

impl Simulation {
    fn over(seed: u64, journal: &[Record]) -> Self {
        // A new kernel knows only what it reads back.
        let line = |record| serde_json::to_vec(record).unwrap();
        let journal: Vec<_> =
            journal.iter().map(|record| Record::parse(&line(record)).unwrap()).collect();
        let run = Run::fold(&journal);
        let rng = fastrand::Rng::with_seed(seed + journal.len() as u64);
        Self { seed, now: run.updated_at(), run, journal, rng }
    }

    fn commit(&mut self, event: Event) {
        let record = Record {
            sequence: self.run.sequence() + 1,
            committed_at: self.now,
            request_id: None,
            event,
        };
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
        let failed = |attempt: &&crate::run::Attempt| attempt.status() == Status::Failed;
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
        let Some(worked) = attempt.worked() else {
            let failures = [FailureKind::Process, FailureKind::Throttle];
            return self.receive(id, failures.get(fate as usize % 14).copied());
        };
        let value = json!({ "ok": fate & 256 == 0, "items": vec![0; (fate >> 10) as usize % 3] });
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

    fn running(&self) -> Vec<Id> {
        self.run.active().map(|(node, ..)| node.id.clone()).collect()
    }

    fn attach(&mut self) {
        self.commit(Event::KernelAttached { pid: 1, pools: Vec::new() });
        for id in self.running() {
            if self.run.node(&id).unwrap().step().unwrap().live().unwrap().receipt.is_none() {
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
            assert!(self.journal.len() < 2000, "seed {} does not end", self.seed);
            let running = self.running();
            if let Some(event) = self.with_world(|world| decide::next(&self.run, world)) {
                self.commit(event);
                self.assert_territories();
            } else if let Some(id) = self.rng.choice(&running) {
                self.now += SignedDuration::from_secs(1);
                self.work(id);
            } else if self.run.status == RunStatus::Waiting {
                let node = self.run.waiting_for().next().unwrap().id.clone();
                let go_on = Request::Continue { node, rounds: None };
                self.commit(request::handle(&self.run, &Id::default(), &go_on).unwrap());
                self.attach();
            } else {
                self.now = self.run.asleep().next().expect("the run is stuck").0;
            }
        }
        self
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

    /// How everything ended, and how often each step's work was really done.
    fn outcome(&self) -> (RunStatus, BTreeMap<Id, Value>) {
        let of = |node: &Node| {
            let attempts = node.step().into_iter().flat_map(|step| &step.attempts);
            let done = attempts.filter(|attempt| attempt.status() != Status::Interrupted).count();
            let round = node.looping().map(|looping| looping.round());
            (node.id.clone(), json!([node.status, done, round, self.run.answer(node)]))
        };
        (self.run.status, self.run.nodes().iter().map(of).collect())
    }
}

#[test]
fn a_crash_at_any_event_resumes_to_the_outcome_of_an_unbroken_run() {
    let (mut crashes, mut outward_crashes, mut endings) = (0, 0, Vec::new());
    for seed in 0..60 {
        let mut unbroken = Simulation::over(seed, &[]);
        unbroken.commit(Event::RunStarted(Box::new(generate(seed))));
        let unbroken = unbroken.finish();
        endings.push(unbroken.run.status);
        for length in 1..unbroken.journal.len() {
            let crashed = Simulation::over(seed, &unbroken.journal[..length]);
            let acting = crashed
                .run
                .active()
                .filter(|(_, step, attempt)| step.def.is_outward() && attempt.receipt.is_none());
            let acting: Vec<_> = acting.map(|(node, ..)| node.id.clone()).collect();
            let resumed = crashed.finish();
            for id in &acting {
                let node = resumed.run.node(id).unwrap();
                assert_eq!((node.status, node.step().unwrap().attempts.len()), (Status::Failed, 1));
                outward_crashes += 1;
            }
            if acting.is_empty() {
                assert_eq!(
                    resumed.outcome(),
                    unbroken.outcome(),
                    "seed {seed}, crash after event {length}"
                );
                crashes += 1;
            }
        }
    }
    assert!(crashes > 1000 && outward_crashes > 10, "{crashes} and {outward_crashes}");
    assert!(endings.contains(&RunStatus::Completed) && endings.contains(&RunStatus::Partial));
}

#[test]
fn a_cancellation_at_any_event_ends_the_run_and_a_resume_finishes_it() {
    for seed in 100..120 {
        let mut unbroken = Simulation::over(seed, &[]);
        unbroken.commit(Event::RunStarted(Box::new(generate(seed))));
        let unbroken = unbroken.finish();
        for length in 1..unbroken.journal.len() {
            let mut cancelled = Simulation::over(seed, &unbroken.journal[..length]);
            cancelled.commit(Event::CancelRequested {});
            let mut cancelled = cancelled.finish();
            assert_eq!(cancelled.run.status, RunStatus::Cancelled);
            assert!(cancelled.run.nodes().iter().all(|node| !node.status.is_open()));
            let is_start = |record: &Record| matches!(record.event, Event::AttemptStarted(_));
            assert!(!cancelled.journal[length..].iter().any(is_start));

            let resume = Request::Resume { caps: Default::default() };
            let Ok(event) = request::handle(&cancelled.run, &Id::default(), &resume) else {
                continue;
            };
            cancelled.commit(event);
            let resumed = cancelled.finish();
            let left = resumed.run.steps().filter(|(node, _)| node.status == Status::Cancelled);
            assert!(
                left.into_iter().all(|(_, step)| step.def.is_outward()),
                "seed {seed}, event {length}"
            );
        }
    }
}
