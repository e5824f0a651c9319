//! `workflow goal` and `workflow resume`: the two ways to set a kernel going.

use std::path::PathBuf;
use std::time::Duration;

use serde_json::json;

use super::{result, watch};
use crate::catalog::{self, Loaded, Scope};
use crate::cli::flags::{self, CapFlags, GoalFlags};
use crate::cli::{Context, Error, Exit, Outcome, commands, kernel};
use crate::control::{self, ControlError, Following, Launch};
use crate::program;
use crate::run::{Request, Run, RunStatus, Status};
use crate::store::{Lease, RunDir};
use crate::view::{self, Row, receipt};

/// How long a resume waits for a live kernel's answer.
const PATIENCE: Duration = Duration::from_secs(120);

#[derive(clap::Args)]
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
#[derive(clap::Args)]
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
        cx.out.warn(&prepared.warnings);
        if !cx.out.is_json() {
            cx.out.warn(program::advisories(&prepared.start.program).iter().map(|it| &it.message));
        }
        let (dir, lease) = prepared.create(&cx.home)?;
        mode.start(cx, "launched", &dir, &prepared.imagine(), Some(lease))
    }
}

#[derive(clap::Args)]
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
        let Some(run) = self.run else { return resume_all(cx, &request) };
        let dir = cx.find(&run)?;
        let mut following = Following::open(&dir)?;
        match following.submit(&request, PATIENCE) {
            Err(ControlError::Refused(refusal)) => Err(nothing_to_retry(&following, &refusal.why)),
            answer => self.mode.start(cx, "resumed", &dir, &following.run, answer?.lease),
        }
    }
}

fn nothing_to_retry(following: &Following, why: &str) -> Error {
    let (run, next) = (&following.run, following.next_command());
    let failed = run.nodes().iter().filter(|node| node.status == Status::Failed);
    let keys = json!({
        "status": "nothing-to-retry",
        "runStatus": run.status,
        "needsCaller": Vec::from_iter(failed.chain(run.waiting_for()).map(|node| &node.id)),
        "next": next,
    });
    Error::failed("refused", format!("{why}\nnext: {next}"))
        .with(receipt::document("resume", run, keys))
}

fn resume_all(cx: &Context, request: &Request) -> Outcome {
    // After a power cut the index may have missed a reopening, so every run is looked at.
    let is_interrupted = |row: &Row| row.is_open() && !row.ongoing;
    let (mut runs, mut words) = (Vec::new(), String::new());
    for row in catalog::newest(&cx.home, Scope::All, usize::MAX, is_interrupted) {
        let (id, dir) = (&row.short_id, cx.home.run_dir(&row.run_id));
        // A kernel that died while cancelling is only owed the end of that.
        let (request, did) = match Following::open(&dir).is_ok_and(|it| it.run.cancelling) {
            true => (&Request::Cancel, "⊘ cancelled"),
            false => (request, "▶ resumed"),
        };
        let (pid, error) = match control::request(&dir, request, PATIENCE) {
            Ok(receipt) => (receipt.document["relaunch"]["pid"].as_u64(), None),
            Err(error) => (None, Some(error.to_string())),
        };
        words += &match &error {
            None => format!("{did} {id} · {}\n", row.title()),
            Some(why) => format!("✗ {id} · {why}\n"),
        };
        runs.push(json!({ "runId": row.run_id, "shortId": id, "pid": pid, "error": error }));
    }
    let document = json!({ "action": "resume-all", "count": runs.len(), "runs": runs });
    cx.out.reply(&document, || if runs.is_empty() { "no run is interrupted" } else { &words })?;
    Ok(Exit::success_if(runs.iter().all(|run| run["error"].is_null())))
}

impl Mode {
    /// The run has just been `launched` or `resumed`. Without a lease, it already has a kernel.
    fn start(
        &self,
        cx: &Context,
        how: &str,
        dir: &RunDir,
        run: &Run,
        lease: Option<Lease>,
    ) -> Outcome {
        if self.foreground {
            let stopped = match lease {
                Some(lease) => kernel::in_foreground(cx, dir, lease)?,
                None => control::wait(dir, &[], Duration::MAX)?.run,
            };
            return report(cx, dir, &stopped, true);
        }
        let pid = lease.map(|lease| control::detach(dir, lease)).transpose()?;
        if self.watch {
            return watch::follow(cx, dir, run.sequence());
        }
        let pid = pid.or(run.kernel.as_ref().map(|kernel| kernel.pid));
        let document = receipt::launched(&format!("goal-{how}"), run, dir, pid, commands());
        cx.out.reply(&document, || {
            let id = &run.start.short_id;
            let ways = [
                ("dashboard:", &["tui", id][..]),
                ("watch:", &["watch", id]),
                ("result:", &["runs", "result", id]),
                ("cancel:", &["cancel", id]),
            ];
            let ways =
                ways.map(|(way, args)| format!("  {way:<11}{}\n", commands().workflow(args)));
            format!("▶ run {id} is {how}\n{}", ways.concat())
        })
    }
}

/// Says how a foreground run stopped and, if it is kept, what comes next.
pub fn report(cx: &Context, dir: &RunDir, run: &Run, is_kept: bool) -> Outcome {
    if !cx.out.is_json() {
        let words = if is_kept { result::words } else { result::outcome };
        cx.out.words(words(cx, &Loaded::brief(dir.clone()).seen))?;
    } else if run.status.is_finished() {
        cx.out.document(&view::report::result(run, dir, commands()))?;
    } else {
        let waiting = run.waiting_for().map(|node| receipt::waited(run, dir, node, commands()));
        let keys = json!({
            "status": run.status,
            "reason": run.reason,
            "waitingFor": Vec::from_iter(waiting),
            "next": receipt::next_command(run, commands()),
        });
        cx.out.document(&receipt::document(&format!("workflow-{}", run.status), run, keys))?;
    }
    Ok(match run.status {
        RunStatus::Completed | RunStatus::Waiting | RunStatus::Paused => Exit::Success,
        RunStatus::Interrupted => Exit::Interrupted,
        _ => Exit::Failed,
    })
}
