//! `workflow goal` and `workflow resume`: the two ways to set a kernel going.

use std::path::PathBuf;
use std::time::Duration;

use serde_json::json;

use super::request::PATIENCE;
use crate::catalog;
use crate::cli::flags::{self, CapFlags, GoalFlags};
use crate::cli::{Context, Error, Exit, Outcome, block_on, kernel};
use crate::control::{self, Answer, ControlError, Following, Launch};
use crate::program;
use crate::run::{Request, Run, RunStatus};
use crate::store::{Lease, RunDir};
use crate::view::{self, receipt};

#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  bullswarm workflow goal \"fix the failing tests\" --cwd . --check \"cargo test\"
  bullswarm workflow goal \"ship the parser\" --program plan.json --branch parser --unattended")]
pub struct Args {
    /// What should be done. Numbered items become separate requirements
    goal: String,
    /// The directory to work in
    #[arg(long, value_name = "DIR", default_value = ".")]
    cwd: PathBuf,
    /// The steps to run, or - for stdin. Without it, the Workflow Planner writes them
    #[arg(long, value_name = "FILE", conflicts_with_all = PLANNER_FLAGS)]
    program: Option<PathBuf>,
    /// Start even if an ongoing run has the same goal and directory
    #[arg(long)]
    again: bool,
    #[command(flatten)]
    mode: Mode,
    #[command(flatten)]
    settings: GoalFlags,
}

const PLANNER_FLAGS: [&str; 5] =
    ["orchestrator", "orchestrator_model", "planner_reasoning", "scout", "approve_plan"];

// Where the kernel runs, and what this terminal does meanwhile.
#[derive(Debug, clap::Args)]
#[group(multiple = false)]
struct Mode {
    /// Return at once; the run outlives this terminal (the default)
    #[arg(long)]
    detach: bool,
    /// Stay until the run stops. Ctrl-C interrupts it
    #[arg(long)]
    foreground: bool,
    /// Detach, then print the run's events until it stops. Ctrl-C leaves it running
    #[arg(long, conflicts_with = "json")]
    watch: bool,
}

impl Args {
    pub fn run(self, cx: &Context) -> Outcome {
        let Self { goal, cwd, program, again, mode, settings } = self;
        let program = program.as_deref().map(flags::read_json).transpose()?;
        let launch = Launch { goal, cwd, program, settings: settings.into(), again };
        let mut prepared = launch.prepare(&cx.home)?.needing_agents()?;
        prepared.warnings.iter().for_each(|warning| cx.out.note(format_args!("⚠ {warning}")));
        if !cx.out.json {
            for advisory in program::advisories(&prepared.start.program) {
                cx.out.note(format_args!("⚠ {}", advisory.message));
            }
        }
        let (dir, lease) = prepared.create(&cx.home)?;
        mode.start(cx, "goal-launched", &dir, &prepared.imagine(), Some(lease))
    }
}

#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  bullswarm workflow resume k6zkba
  bullswarm workflow resume k6zkba --max-usd 20
  bullswarm workflow resume --all")]
pub struct Resume {
    #[arg(required_unless_present = "all")]
    run: Option<String>,
    /// Every interrupted run, as after a reboot
    #[arg(long, conflicts_with_all = ["run", "foreground", "watch"])]
    all: bool,
    #[command(flatten)]
    mode: Mode,
    #[command(flatten)]
    caps: CapFlags,
}

impl Resume {
    pub fn run(self, cx: &Context) -> Outcome {
        let request = Request::Resume { caps: self.caps.into() };
        let Some(name) = self.run else { return resume_all(cx, &request) };
        let dir = catalog::find(&cx.home, &name)?;
        let mut answer = match block_on(async { Ok(Answer::ask(&dir, &request, PATIENCE).await) })?
        {
            Err(ControlError::Refused(refusal)) => {
                return Err(nothing_to_retry(cx, &dir, &refusal.why)?);
            }
            answer => answer?,
        };
        let lease = answer.take_lease();
        self.mode.start(cx, "goal-resumed", &dir, answer.run(), lease)
    }
}

fn nothing_to_retry(cx: &Context, dir: &RunDir, why: &str) -> Result<Error, Error> {
    let run = Following::open(dir)?.run;
    let failed = run.nodes().iter().filter(|node| node.status == crate::run::Status::Failed);
    let needs_caller: Vec<_> = failed.chain(run.waiting_for()).map(|node| &node.id).collect();
    let next = receipt::next_command(&run, &cx.commands());
    let keys = json!({
        "status": "nothing-to-retry",
        "runStatus": run.status,
        "needsCaller": needs_caller,
        "next": next,
    });
    Ok(Error::failed("refused", why).with_all(receipt::document("resume", &run, keys)))
}

fn resume_all(cx: &Context, request: &Request) -> Outcome {
    let rows = catalog::rows(&cx.home, catalog::Scope::Current);
    let (mut runs, mut lines) = (Vec::new(), Vec::new());
    for row in rows.iter().filter(|row| row.is_open() && !row.ongoing) {
        let dir = cx.home.run_dir(&row.run_id);
        let resumed =
            block_on(async { Ok(control::submit(&dir, request, PATIENCE).await?.relaunched) });
        let error = resumed.as_ref().err().map(|error| &error.message);
        lines.push(error.map_or_else(
            || format!("▶ resumed {} · {}", row.short_id, row.title()),
            |why| format!("✗ {} · {why}", row.short_id),
        ));
        runs.push(json!({
            "runId": row.run_id,
            "shortId": row.short_id,
            "pid": resumed.as_ref().ok(),
            "error": error,
        }));
    }
    let document = json!({ "action": "resume-all", "count": runs.len(), "runs": runs });
    cx.out.either(&document, || {
        if lines.is_empty() { "no run is interrupted".into() } else { lines.join("\n") }
    })?;
    Ok(Exit::success_if(runs.iter().all(|run| run["error"].is_null())))
}

impl Mode {
    /// Without a lease, the run already has a kernel.
    fn start(
        &self,
        cx: &Context,
        action: &str,
        dir: &RunDir,
        run: &Run,
        lease: Option<Lease>,
    ) -> Outcome {
        if self.foreground {
            let stopped = block_on(async {
                let Some(lease) = lease else {
                    let mut following = Following::open(dir)?;
                    following.until(Duration::MAX, |_| false).await?;
                    return Ok(following.run);
                };
                kernel::in_foreground(cx, dir, lease).await
            })?;
            return report(cx, dir, &stopped);
        }
        let pid = lease.map(|lease| control::detach(dir, lease)).transpose()?;
        if self.watch {
            return super::watch::follow(cx, dir, run.sequence());
        }
        let pid = pid.or(run.kernel.as_ref().map(|kernel| kernel.pid));
        let document = receipt::launched(action, run, dir, pid, &cx.commands());
        let command = |key: &str| document["observe"][key].as_str().unwrap_or_default();
        cx.out.either(&document, || {
            format!(
                "▶ run {} is {}\n  dashboard: {}\n  watch:     {}\n  result:    {}\n  cancel:    {}",
                run.start.short_id,
                if action == "goal-resumed" { "resumed" } else { "started" },
                command("dashboard"),
                command("watch"),
                command("summary"),
                command("cancel"),
            )
        })?;
        Ok(Exit::Success)
    }
}

/// Says how a foreground run stopped.
pub fn report(cx: &Context, dir: &RunDir, run: &Run) -> Outcome {
    if run.status.is_finished() {
        match cx.out.json {
            true => cx.out.document(&view::report::result(run, dir, &cx.commands()))?,
            false => {
                cx.out.text(super::result::text(cx, &catalog::Loaded::open(dir.clone()).seen))?
            }
        }
        return Ok(Exit::success_if(run.status == RunStatus::Completed));
    }
    let commands = cx.commands();
    let next = receipt::next_command(run, &commands);
    let waiting: Vec<_> =
        run.waiting_for().map(|node| receipt::waited(run, dir, node, &commands)).collect();
    let keys =
        json!({ "status": run.status, "reason": run.reason, "waitingFor": waiting, "next": next });
    let document = receipt::document(&format!("workflow-{}", run.status), run, keys);
    cx.out.either(&document, || format!("outcome: {}\nnext: {next}", run.status))?;
    Ok(match run.status {
        RunStatus::Waiting | RunStatus::Paused => Exit::Success,
        RunStatus::Interrupted => Exit::Interrupted,
        _ => Exit::Failed,
    })
}
