//! Runs with an erratic planner, fickle reviewers, and a user who edits the files meanwhile.

use serde_json::{Value, json};

use super::Simulation;
use crate::program::{Program, goal_requirements};
use crate::run::{Caps, Event, Node, Planning, RequirementStatus, Role, Settings, Start};

impl Simulation {
    fn planned(seed: u64) -> Self {
        let mut new = Self::over(seed, &[]);
        let planning =
            Planning { scout: new.rng.bool(), approve_plan: new.rng.bool(), ..Planning::default() };
        let caps = Caps { max_dispatches: Some(60), ..Caps::default() };
        let settings = Settings { planning: Some(planning), caps, ..Settings::default() };
        let program =
            Program { requirements: goal_requirements("1. parse 2. print"), ..Program::default() };
        new.commit(Event::RunStarted(Box::new(Start { settings, program, ..Start::default() })));
        new.attach();
        new
    }

    /// What a planner or a reviewer answers.
    pub(super) fn planned_answer(&self, node: &Node, fate: u64) -> Option<Value> {
        let (step, mut rng) = (node.step()?, fastrand::Rng::with_seed(fate));
        if step.role == Role::Planner {
            return Some(self.proposal(&mut rng));
        }
        let mut verdict =
            || json!({ "status": if rng.u8(..6) == 0 { "failed" } else { "passed" } });
        let verdicts = step.def.evidence_for.iter().map(|id| (&**id, verdict()));
        (!step.def.evidence_for.is_empty())
            .then(|| json!({ "requirements": Value::from_iter(verdicts) }))
    }

    /// It may review before or beside the work, or not at all, and claims completion too early.
    fn proposal(&self, rng: &mut fastrand::Rng) -> Value {
        if rng.u8(..8) == 0 || self.run.gaps().next().is_none() && rng.u8(..4) > 0 {
            return json!({ "kind": "complete" });
        }
        let mut steps: Vec<Value> = Vec::new();
        for number in 0..rng.usize(1..4) {
            let earlier = steps.iter().filter(|_| rng.bool()).map(|step| step["id"].clone());
            let (id, needs) =
                (format!("s{}-{number}", self.run.decisions.len()), Value::from_iter(earlier));
            let mut step = json!({ "id": id, "prompt": "Work.", "dependsOn": needs });
            match rng.usize(..4) {
                0 => (step["lane"], step["files"]) = (json!("build"), json!(["source"])),
                first => {
                    step["evidenceFor"] = json!(["requirement-1", "requirement-2"][first / 3..])
                }
            }
            steps.push(step);
        }
        json!({ "kind": "program", "program": { "steps": steps } })
    }

    /// Each requirement was passed by a review that began on the tree that was seen last.
    fn assert_verified_on_the_final_tree(&self) {
        for entry in &self.run.ledger {
            let holds = entry.recorded.iter().any(|recorded| {
                let review = self.run.attempts().find(|attempt| attempt.sequence == recorded.as_of);
                recorded.verdict.status == RequirementStatus::Passed
                    && review.unwrap().before == self.run.last_seen
            });
            assert!(holds, "seed {}: {} passed on an older tree", self.seed, entry.requirement.id);
        }
    }
}

#[test]
fn a_run_is_verified_only_by_reviews_of_its_final_tree() {
    let mut verified = 0;
    for seed in 0..200 {
        let mut simulation = Simulation::planned(seed);
        for _ in 0..300 {
            simulation.tree += u64::from(simulation.rng.u8(..60) == 0);
            if simulation.run.status.is_finished() || simulation.rng.u8(..12) == 0 {
                simulation.meddle();
                continue;
            }
            simulation.tick();
            if simulation.run.verified {
                simulation.assert_verified_on_the_final_tree();
                verified += 1;
            }
        }
        if seed % 20 == 0 {
            simulation.finish().assert_readable();
        }
    }
    assert!(verified > 50, "{verified}");
}
