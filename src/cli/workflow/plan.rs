//! `workflow plan`: what a program may say, and whether one is valid.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::agent::Stop;
use crate::check::{Site, run_check};
use crate::cli::flags::{self, GoalFlags};
use crate::cli::{Context, Error, Exit, Outcome, block_on};
use crate::control::{ControlError, Launch};
use crate::kernel::Signals;
use crate::program::{self, Evidence, Id, Program, contract};
use crate::run::{EvidenceResult, EvidenceStatus, Settings};
use crate::view::receipt::merged;
use crate::view::units::{count, dotted};
use crate::view::{BLANK, Mark};

#[derive(Debug, clap::Subcommand)]
pub enum Verb {
    Contract(Box<Contract>),
    Validate(Box<Validate>),
    /// Print the JSON Schema of a program
    #[command(after_help = "Example:\n  bullswarm workflow plan schema > program.schema.json")]
    Schema,
    Export(super::revise::Export),
    Revise(super::revise::Revise),
}

impl Verb {
    pub fn run(self, cx: &Context) -> Outcome {
        match self {
            Self::Contract(args) => args.run(cx),
            Self::Validate(args) => args.run(cx),
            Self::Export(args) => args.run(cx),
            Self::Revise(args) => args.run(cx),
            Self::Schema => Ok(cx.out.document(program::json_schema()).map(|()| Exit::Success)?),
        }
    }
}

// The goal that a program is for, as `workflow goal` would be given it.
#[derive(Debug, clap::Args)]
struct Intent {
    /// Its numbered items are requirements that steps can name
    goal: Option<String>,
    /// The directory that the run would work in
    #[arg(long, value_name = "DIR", default_value = ".")]
    cwd: PathBuf,
}

impl Intent {
    fn goal(&self) -> &str {
        self.goal.as_deref().unwrap_or(BLANK)
    }

    fn cwd(&self) -> Result<PathBuf, Error> {
        let found = self.cwd.canonicalize().ok().filter(|path| path.is_dir());
        found.ok_or_else(|| {
            Error::failed("bad-cwd", format!("{} is not a directory", self.cwd.display()))
        })
    }

    /// `verb` for this goal and `program`.
    fn command(&self, cx: &Context, verb: &[&str], program: &Path) -> Result<String, Error> {
        let (cwd, program) = (self.cwd()?, program.to_string_lossy());
        let rest = [self.goal(), "--cwd", &cwd.to_string_lossy(), "--program", &program];
        Ok(cx.commands().workflow(&[verb, &rest].concat()))
    }
}

/// Print, as JSON, all that an agent needs to write a program
#[derive(Debug, clap::Args)]
#[command(
    after_help = "Example:\n  bullswarm workflow plan contract \"1. fix the parser 2. document it\""
)]
pub struct Contract {
    #[command(flatten)]
    intent: Intent,
    #[command(flatten)]
    settings: GoalFlags,
}

impl Contract {
    fn run(self, cx: &Context) -> Outcome {
        let (intent, settings, file) =
            (self.intent, Settings::from(self.settings), Path::new("plan.json"));
        let requirements = intent.goal.as_deref().map(program::goal_requirements);
        cx.out.document(&json!({
            "action": "plan-contract",
            "schemaVersion": "bullswarm.workflow.contract.v3",
            "goal": intent.goal,
            "cwd": intent.cwd()?.to_string_lossy(),
            "requirements": requirements.unwrap_or_default(),
            "program": contract::keys(),
            "rules": contract::rules(),
            "reasoning": { "worker": settings.worker.reasoning },
            "example": contract::example(),
            "dryLoopExample": contract::dry_loop_example(),
            "next": {
                "schema": cx.commands().workflow(&["plan", "schema"]),
                "validate": intent.command(cx, &["plan", "validate"], file)?,
                "launch": intent.command(cx, &["goal"], file)?,
            },
        }))?;
        Ok(Exit::Success)
    }
}

/// Check a program without running it
#[derive(Debug, clap::Args)]
#[command(
    after_help = "Example:\n  bullswarm workflow plan validate --program plan.json --try-checks"
)]
pub struct Validate {
    #[command(flatten)]
    intent: Intent,
    /// The program, or - for stdin
    #[arg(long, value_name = "FILE")]
    program: PathBuf,
    /// Also run each command check once, on the tree as it is. They may well fail before the work
    #[arg(long)]
    try_checks: bool,
    #[command(flatten)]
    settings: GoalFlags,
}

impl Validate {
    fn run(self, cx: &Context) -> Outcome {
        let Self { intent, program: file, try_checks, settings } = self;
        let (goal, cwd) = (intent.goal().to_owned(), intent.cwd()?);
        let contract = cx.commands().workflow(&["plan", "contract"]);
        let with_next = |error: Error| error.with("next", &contract);
        let program = Some(flags::read_json(&file).map_err(with_next)?);
        let launch = Launch { goal, cwd, program, settings: settings.into(), again: true };
        let start =
            launch.prepare(&cx.home).map_err(|error: ControlError| with_next(error.into()))?.start;
        let program = &start.program;

        let checks = if try_checks { block_on(try_each(program, &start.cwd))? } else { Vec::new() };
        let advisories = program::advisories(program);
        let next = intent.command(cx, &["goal"], &file)?;
        let row = |(step, result): &(&Id, _)| merged(json!({ "actionId": step }), json!(result));
        let document = json!({
            "action": "plan-valid",
            "requirements": program.requirements,
            "program": program,
            "advisories": advisories,
            "checks": checks.iter().map(row).collect::<Vec<Value>>(),
            "next": next,
        });
        cx.out.either(&document, || {
            let sizes = [
                (program.steps.len(), "step"),
                (program.gates.len(), "gate"),
                (program.loops.len(), "loop"),
            ];
            let sizes = sizes
                .into_iter()
                .filter(|size| size.0 > 0)
                .map(|(number, noun)| count(number, noun));
            let mut lines = vec![format!("✓ the program is valid · {}", dotted(sizes))];
            let advice = advisories
                .iter()
                .map(|it| dotted([it.action_id.as_deref().unwrap_or_default(), &it.message]));
            lines.extend(advice.map(|advice| format!("⚠ {advice}")));
            lines.extend(checks.iter().map(|(step, result)| {
                let mark =
                    if result.status == EvidenceStatus::Passed { Mark::Done } else { Mark::Failed };
                format!(
                    "{} {step} · {} · {}",
                    mark.symbol(),
                    result.subject(),
                    result.why.as_deref().unwrap_or("passes now")
                )
            }));
            lines.push(format!("next: {next}"));
            lines.join("\n")
        })?;
        Ok(Exit::Success)
    }
}

/// Runs each distinct command check, under the first step that has it.
async fn try_each<'a>(
    program: &'a Program,
    cwd: &Path,
) -> Result<Vec<(&'a Id, EvidenceResult)>, Error> {
    let (scratch, stop) = (tempfile::tempdir()?, Stop::default());
    // A check has a process group of its own, which Ctrl-C doesn't reach.
    let (mut signals, stopper) = (Signals::start()?, stop.clone());
    tokio::spawn(async move {
        signals.next().await;
        stopper.request();
    });
    let (run_dir, tag) = (scratch.path(), format!("try-checks/{}", std::process::id()));
    let out_file = run_dir.join("out.md");
    std::fs::write(&out_file, "")?;
    let (mut tried, mut results) = (HashSet::new(), Vec::new());
    for step in &program.steps {
        let is_new = |check: &&'a Evidence| match *check {
            Evidence::Command { cmd, .. } => tried.insert(cmd),
            Evidence::Schema { .. } => false,
        };
        for check in step.evidence.iter().filter(is_new) {
            let log = run_dir.join("check.log");
            let site = Site {
                step_id: &step.id,
                cwd,
                run_dir,
                out_file: &out_file,
                log,
                tag: &tag,
                env: &[],
            };
            results.push((
                &step.id,
                EvidenceResult { log: None, ..run_check(check, site, &stop).await },
            ));
            if stop.is_requested() {
                return Err(Error::new(
                    Exit::Interrupted,
                    "interrupted",
                    "stopped during the checks",
                ));
            }
        }
    }
    Ok(results)
}
