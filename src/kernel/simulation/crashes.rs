//! Kills the kernel, or cancels the run, at every event boundary.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::Simulation;
use crate::kernel::request;
use crate::program::Id;
use crate::run::{Event, Node, Record, Request, RunStatus, Status};

impl Simulation {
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
        let unbroken = Simulation::new(seed).finish();
        endings.push(unbroken.run.status);
        for length in 1..unbroken.journal.len() {
            let crashed = Simulation::over(seed, &unbroken.journal[..length]);
            let acting = crashed.run.active().filter(|(_, step, attempt)| {
                step.def.is_outward() && attempt.before.is_some() && attempt.receipt.is_none()
            });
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
        let unbroken = Simulation::new(seed).finish();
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
