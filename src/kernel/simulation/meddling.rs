//! An operator who makes any request at any moment.

use serde_json::json;

use super::Simulation;
use crate::kernel::request::{exportable, plan_rewind};
use crate::program::{Id, SCHEMA_VERSION, parse};
use crate::run::{Event, Request, ResetCause, RunStatus, Start, Status, Text};
use crate::store::Home;
use crate::view::{Commands, Observed, RunDocument, report};

impl Simulation {
    fn any_node(&mut self) -> Id {
        self.rng.choice(self.run.nodes()).map(|node| node.id.clone()).unwrap_or_default()
    }

    /// Rewords one step, drops one, or reruns one.
    fn any_revision(&mut self) -> Request {
        let (mut program, mut rerun) = (exportable(&self.run), Vec::new());
        let Some(at) = self.rng.choice(0..program.steps.len()) else { return self.any_part() };
        match self.rng.u8(..3) {
            0 => program.steps[at].label = Some(format!("take {}", self.run.sequence())),
            1 => drop(program.steps.remove(at)),
            _ => rerun.push(self.any_node()),
        }
        let (program, revision) = (json!(program), self.run.revision);
        Request::Revise { program, revision, steering: Vec::new(), rerun, summary: None }
    }

    fn any_part(&mut self) -> Request {
        let id = format!("added-{}", self.run.sequence());
        let step = json!({ "id": id, "prompt": "More.", "dependsOn": [self.any_node()] });
        let blocked = Vec::from_iter(self.rng.bool().then(|| self.any_node()));
        Request::Add { part: json!({ "steps": [step], "blocks": { id: blocked } }), summary: None }
    }

    fn any_request(&mut self) -> Request {
        let (step, reason) = (self.any_node(), Text::from("why not"));
        match self.rng.u8(..14) {
            0 => Request::Cancel,
            1 => Request::Pause { now: self.rng.bool() },
            2 => Request::Resume { caps: Default::default() },
            3 => Request::Continue { node: step, rounds: self.rng.bool().then_some(1) },
            4 => Request::Rerun { step, avoid: Vec::new() },
            5 => Request::Accept { step, reason, requirements: Vec::new() },
            6 => Request::Restart { step, pool: None },
            7 => Request::Revalidate { step, reason },
            8 => Request::Redrive { reason },
            9 => self.any_part(),
            10 => Request::Steer { message: reason },
            11 => Request::Replan { message: reason },
            _ => self.any_revision(),
        }
    }

    fn rewind_anywhere(&mut self) {
        let (step, reason, saved) = (self.any_node(), Text::from("why not"), Id::from("saved"));
        let Ok(plan) = plan_rewind(&self.run, &step, &reason) else { return };
        self.commit(plan.event(saved.clone()));
        if self.rng.u8(..4) == 0 {
            self.commit(Event::RewindUndone { to: saved.clone(), reason, saved });
        }
    }

    pub(super) fn meddle(&mut self) {
        match self.rng.u8(..4) {
            0 if !self.run.status.needs_kernel() => self.rewind_anywhere(),
            1 if self.run.status.needs_kernel() && self.rng.u8(..4) == 0 => self.attach(),
            _ => {
                let request = self.any_request();
                self.ask(&request);
            }
        }
    }

    fn assert_true_status(&self) {
        for node in self.run.nodes().iter().filter(|_| self.run.status.is_finished()) {
            let is_done = matches!(node.status, Status::Succeeded | Status::Removed);
            let fits = if self.run.status == RunStatus::Completed {
                is_done
            } else {
                !node.status.is_open()
            };
            assert!(
                fits,
                "seed {}: {} is {} in a {} run",
                self.seed, node.id, node.status, self.run.status
            );
        }
    }

    /// Between two starts of an outward step, somebody has named it or its parent.
    fn assert_outward_only_when_asked(&self) {
        for (node, step) in self.run.steps().filter(|(_, step)| step.def.is_outward()) {
            let acts = step
                .attempts
                .iter()
                .filter(|it| it.before.is_some() && it.start.rechecks.is_none());
            let starts: Vec<_> = acts.map(|attempt| attempt.sequence as usize).collect();
            for pair in starts.windows(2) {
                let is_it = |id: &Id| *id == node.id || *id == self.run.declared(node).id;
                let names_it = |event: &Event| match event {
                    Event::StepRestarted { action_id, .. } => is_it(action_id),
                    Event::StepsReset(reset) if reset.cause == ResetCause::Rerun => {
                        reset.ids.iter().any(is_it)
                    }
                    Event::ProgramRevised(revision) => revision.rerun.iter().any(is_it),
                    _ => false,
                };
                let was_asked = self.journal[pair[0]..pair[1]].iter().any(|it| names_it(&it.event));
                assert!(was_asked, "seed {}: {} acted twice", self.seed, node.id);
            }
        }
    }

    pub(super) fn assert_readable(&self) {
        let story = self.journal.iter().cloned().collect();
        let seen = Observed { story, ..Observed::new(Home::at("/home").run_dir("run")) };
        let shown = json!(RunDocument::new(&seen, &Commands::default()));
        assert_eq!(shown["status"], report::summary(&seen, None, &Commands::default())["status"]);
    }
}

#[test]
fn whatever_is_asked_the_run_ends_and_its_status_is_true() {
    for seed in 0..300 {
        let mut simulation = Simulation::new(seed);
        simulation.attach();
        for _ in 0..200 {
            if simulation.run.status.is_finished() || simulation.rng.u8(..4) == 0 {
                simulation.meddle();
            } else {
                simulation.tick();
                simulation.assert_true_status();
            }
        }
        simulation.assert_outward_only_when_asked();
        if seed % 10 == 0 {
            simulation.finish().assert_readable();
        }
    }
}

#[test]
fn an_outward_step_is_not_repeated_after_its_recheck_was_cancelled() {
    let step = json!({ "id": "post", "prompt": "Post it.", "deliverable": "outward" });
    let program = parse(&json!({ "schemaVersion": SCHEMA_VERSION, "steps": [step] }).to_string());
    let mut simulation = Simulation::over(0, &[]);
    simulation.commit(Event::RunStarted(Box::new(Start {
        program: program.unwrap(),
        ..Start::default()
    })));
    let mut simulation = simulation.finish();
    assert!(simulation.ask(&Request::Revalidate { step: "post".into(), reason: "look".into() }));
    assert!(simulation.ask(&Request::Cancel));
    assert!(!simulation.finish().ask(&Request::Resume { caps: Default::default() }));
}
