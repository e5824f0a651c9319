//! `workflow plan`: what a program may say, and whether one is valid.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::revise;
use crate::agent::Stop;
use crate::check::{Site, run_check};
use crate::cli::flags::{self, GoalFlags};
use crate::cli::{Context, Error, Exit, Outcome, commands};
use crate::control::{self, Launch};
use crate::program::{self, Evidence, Id, Program, Step, contract};
use crate::run::{EvidenceResult, EvidenceStatus, Settings};
use crate::view::BLANK;
use crate::view::receipt::merged;
use crate::view::units::{count, dotted};

#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum Verb {
    /// Print, as JSON, all that an agent needs to write a program
    #[command(after_help = "Example:
  bullswarm workflow plan contract \"1. fix the parser 2. document it\"")]
    Contract(Box<Intent>),
    /// Check a program without running it
    #[command(after_help = "Example:
  bullswarm workflow plan validate --program plan.json --try-checks")]
    Validate {
        /// The program, or - for stdin
        #[arg(long, value_name = "FILE")]
        program: PathBuf,
        /// Also run each command check once, on the tree as it is. They may well fail before the work
        #[arg(long)]
        try_checks: bool,
        #[command(flatten)]
        intent: Box<Intent>,
    },
    /// Print the JSON Schema of a program
    #[command(after_help = "Example:\n  bullswarm workflow plan schema > program.schema.json")]
    Schema,
    /// Print a run's program as it stands, to edit for `plan revise`
    #[command(after_help = "Example:\n  bullswarm workflow plan export k6zkba --out revision.json")]
    Export {
        run: String,
        /// Write it to this file
        #[arg(long, value_name = "FILE")]
        out: Option<PathBuf>,
    },
    /// Amend, add, remove or rerun the steps of a live or finished run
    Revise(revise::Revise),
}

impl Verb {
    pub fn run(self, cx: &Context) -> Outcome {
        match self {
            Self::Contract(intent) => intent.contract(cx),
            Self::Validate { intent, program, try_checks } => {
                intent.validate(cx, &program, try_checks)
            }
            Self::Schema => cx.out.document(program::json_schema()),
            Self::Export { run, out } => revise::export(cx, &run, out),
            Self::Revise(args) => args.run(cx),
        }
    }
}

// The goal that a program is for, as `workflow goal` would be given it.
#[derive(clap::Args)]
pub struct Intent {
    /// Its numbered items are requirements that steps can name
    goal: Option<String>,
    /// The directory that the run would work in
    #[arg(long, value_name = "DIR", default_value = ".")]
    cwd: PathBuf,
    #[command(flatten)]
    settings: GoalFlags,
}

impl Intent {
    fn goal(&self) -> &str {
        self.goal.as_deref().unwrap_or(BLANK)
    }

    fn cwd(&self) -> Result<PathBuf, Error> {
        control::workdir(&self.cwd).map_err(|why| Error::failed("bad-cwd", why))
    }

    /// `verb` for this goal and `program`.
    fn command(&self, verb: &[&str], program: &Path) -> Result<String, Error> {
        let (cwd, program) = (self.cwd()?, program.to_string_lossy());
        let rest = [self.goal(), "--cwd", &cwd.to_string_lossy(), "--program", &program];
        let settings = GoalFlags::as_typed();
        let settings: Vec<_> = settings.iter().map(String::as_str).collect();
        Ok(commands().workflow(&[verb, &rest, &settings].concat()))
    }

    fn contract(self, cx: &Context) -> Outcome {
        let (cwd, file) = (self.cwd()?, Path::new("plan.json"));
        let next = json!({
            "schema": commands().workflow(&["plan", "schema"]),
            "validate": self.command(&["plan", "validate"], file)?,
            "launch": self.command(&["goal"], file)?,
        });
        cx.out.document(&json!({
            "action": "plan-contract",
            "schemaVersion": "bullswarm.workflow.contract.v3",
            "goal": self.goal,
            "cwd": cwd,
            "requirements": self.goal.as_deref().map(program::goal_requirements).unwrap_or_default(),
            "program": contract::keys(),
            "rules": contract::rules(),
            "reasoning": { "worker": Settings::from(self.settings).worker.reasoning },
            "example": contract::example(),
            "dryLoopExample": contract::dry_loop_example(),
            "next": next,
        }))
    }

    fn validate(self, cx: &Context, file: &Path, try_checks: bool) -> Outcome {
        let (goal, cwd, next) = (self.goal().into(), self.cwd()?, self.command(&["goal"], file)?);
        let prepared = flags::read_json(file).and_then(|program| {
            let (program, settings) = (Some(program), self.settings.into());
            Ok(Launch { goal, cwd, program, settings, again: true }.prepare(&cx.home)?)
        });
        let contract = json!({ "next": commands().workflow(&["plan", "contract"]) });
        let start = prepared.map_err(|error| error.with(contract))?.start;
        let (program, advisories) = (&start.program, program::advisories(&start.program));
        let checks = match try_checks {
            true => control::until_signal(async |stop| try_each(program, &start.cwd, stop).await)??,
            false => Vec::new(),
        };

        let row = |(step, result): &(&Id, _)| merged(json!({ "actionId": step }), json!(result));
        let document = json!({
            "action": "plan-valid",
            "requirements": program.requirements,
            "program": program,
            "advisories": advisories,
            "checks": Value::from_iter(checks.iter().map(row)),
            "next": next,
        });
        cx.out.reply(&document, || {
            let Program { steps, gates, loops, .. } = program;
            let sizes = [(steps.len(), "step"), (gates.len(), "gate"), (loops.len(), "loop")];
            let sizes = sizes.iter().filter(|it| it.0 > 0).map(|&(size, noun)| count(size, noun));
            let mut words = format!("✓ the program is valid · {}\n", dotted(sizes));
            for advisory in &advisories {
                let step = advisory.action_id.as_deref().unwrap_or_default();
                words += &format!("⚠ {}\n", dotted([step, &advisory.message]));
            }
            for (step, result) in &checks {
                let mark = if result.status == EvidenceStatus::Passed { "✓" } else { "✗" };
                let why = result.why.as_deref().unwrap_or("passes now");
                words += &format!("{mark} {step} · {} · {why}\n", result.subject());
            }
            format!("{words}next: {next}")
        })
    }
}

/// Runs each distinct command check, under the first step that has it.
async fn try_each<'a>(
    program: &'a Program,
    cwd: &Path,
    stop: Stop,
) -> Result<Vec<(&'a Id, EvidenceResult)>, Error> {
    let (scratch, tag) = (tempfile::tempdir()?, &format!("try-checks/{}", std::process::id()));
    let (run_dir, out_file) = (scratch.path(), &scratch.path().join("out.md"));
    std::fs::write(out_file, "")?;
    let (mut tried, mut results) = (HashSet::new(), Vec::new());
    for Step { id: step_id, evidence, .. } in &program.steps {
        let is_new =
            |it: &&'a Evidence| matches!(it, Evidence::Command { cmd, .. } if tried.insert(cmd));
        for check in evidence.iter().filter(is_new) {
            let log = run_dir.join("check.log");
            let site = Site { step_id, cwd, run_dir, out_file, log, tag, env: &[] };
            let result = run_check(check, site, &stop).await;
            if stop.is_requested() {
                let why = "stopped during the checks";
                return Err(Error::new(Exit::Interrupted, "interrupted", why));
            }
            results.push((step_id, EvidenceResult { log: None, ..result }));
        }
    }
    Ok(results)
}
