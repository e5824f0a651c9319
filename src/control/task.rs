//! One task for one agent: a run of a single step.

use std::path::PathBuf;

use serde_json::{Value, json};

use super::launch::with_line_feeds;
use super::{Launch, Prepared, commands};
use crate::agent::{self, Job};
use crate::catalog::Loaded;
use crate::config::Config;
use crate::kernel::Outside;
use crate::program::{SCHEMA_VERSION, Step};
use crate::run::{Candidate, Permissions, Settings, Text};
use crate::store::{Home, RunDir};
use crate::view::report;

const STEP_ID: &str = "task";
const MAX_GOAL_CHARS: usize = 2000;

impl Launch {
    /// The step's id is set here. Its prompt is also the run's goal.
    pub fn of_task(step: Step, cwd: PathBuf, settings: Settings) -> Self {
        let prompt = with_line_feeds(step.prompt.as_deref().unwrap_or_default());
        let goal = prompt.trim().chars().take(MAX_GOAL_CHARS).collect();
        let step = Step { id: STEP_ID.into(), prompt: Some(prompt), ..step };
        let program = json!({ "schemaVersion": SCHEMA_VERSION, "steps": [step] });
        Self { goal, cwd, program: Some(program), settings, again: true }
    }
}

/// What came of a task.
pub fn verdict(dir: &RunDir, config: &Config) -> Value {
    let seen = Loaded::open(dir.clone()).seen;
    let last = seen.run().steps().find_map(|(_, step)| step.attempts.last()?.pool());
    let template =
        last.and_then(|pool| config.account(pool)).map(|account| &account.connector.spawn.cmd[..]);
    report::verdict(&seen, commands(), template.unwrap_or_default())
}

impl Prepared {
    /// Where a task would go, and with what command. Nothing is started or recorded.
    pub fn dry_run(&self, home: &Home) -> Value {
        let run = self.imagine();
        let Some((node, step)) = run.steps().next() else { return Value::Null };
        let refusal = |why: Text, candidates: &[Candidate]| {
            let nobody = json!({ "pool": null, "model": null, "command": null });
            json!({
                "ok": false, "dryRun": true, "why": why, "forecast": null,
                "candidates": candidates, "pick": nobody, "reasoning": null,
            })
        };
        let pick = match Outside::new(self.config.clone()).dry_run(&run, step) {
            Ok(pick) => pick,
            Err(none) => return refusal(none.failure.message, &none.candidates),
        };
        let dir = home.run_dir("RUN");
        let files = dir.attempt(&node.id, 1);
        let job = Job {
            pick: pick.clone(),
            lane: step.def.lane,
            cwd: run.start.cwd.clone(),
            task_file: files.task(),
            out_file: files.out(),
            readable: dir.path.clone(),
            answer_schema: step.def.answer.clone(),
            allow: self.config.project(&run.start.cwd).allow(),
            project: run.start.cwd.clone(),
            bypass: run.settings().permissions == Permissions::Bypass,
            ..Job::default()
        };
        let command: Vec<_> = match agent::argv(&self.config, &job) {
            Ok(argv) => argv.into_iter().map(Text::from).collect(),
            Err(error) => return refusal(error.to_string().into(), &pick.candidates),
        };
        json!({
            "ok": true, "dryRun": true, "why": pick.why, "forecast": pick.forecast,
            "candidates": pick.candidates,
            "pick": { "pool": pick.pool, "model": pick.model, "command": command },
            "reasoning": pick.reasoning,
        })
    }
}
