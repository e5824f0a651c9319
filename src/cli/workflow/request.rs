//! The verbs that make one request of a run, and the way that they all answer.

use std::path::PathBuf;
use std::time::Duration;

use serde_json::json;

use crate::catalog;
use crate::cli::flags::{self, seconds};
use crate::cli::{Context, Error, Exit, Outcome, block_on};
use crate::control::{self, ControlError, Following, Refusal};
use crate::run::{Request, RunStatus, Text};
use crate::store::{RunDir, short_id};
use crate::view::receipt;

/// How long a request waits for a kernel's answer before it is reported as queued.
pub const PATIENCE: Duration = Duration::from_secs(120);

// The run that a request is for.
#[derive(Debug, clap::Args)]
pub struct Target {
    /// The run's id or short id
    pub run: String,
    /// Seconds to wait for the kernel's answer
    #[arg(long, value_name = "SECONDS", value_parser = seconds, default_value = "120", display_order = 800)]
    wait: Duration,
}

impl Target {
    pub fn ask(&self, cx: &Context, request: &Request) -> Outcome {
        let dir = catalog::find(&cx.home, &self.run)?;
        let answer = block_on(async {
            let mut answer = control::submit(&dir, request, self.wait)
                .await
                .map_err(|it| refused(&dir, request, it))?;
            if *request == (Request::Pause { now: true }) {
                answer.following.until(self.wait, |run| run.status == RunStatus::Paused).await?;
            }
            Ok(answer)
        })?;
        let (words, document) = answer.describe(request);
        let next = document["next"].as_str().unwrap_or_default();
        cx.out.either(&document, || format!("✓ {words}\nnext: {next}"))?;
        Ok(Exit::Success)
    }

    /// Shows what the request would do, and changes nothing.
    pub fn preview(&self, cx: &Context, request: &Request) -> Outcome {
        let dir = catalog::find(&cx.home, &self.run)?;
        let run = Following::drivable(&dir)?.run;
        let event =
            control::preview(&run, request).map_err(|it| refused(&dir, request, it.into()))?;
        let (words, keys) = receipt::effect(&run, &event);
        let apply = cx.commands().request(&run.start.short_id, request);
        let keys = receipt::merged(keys, json!({ "status": "preview", "next": apply }));
        let document = receipt::document(receipt::action_of(request), &run, keys);
        cx.out.either(&document, || {
            format!("would {words}\nNothing has changed. To do it: {apply}")
        })?;
        Ok(Exit::Success)
    }
}

fn refused(dir: &RunDir, request: &Request, error: ControlError) -> Error {
    let ControlError::Refused(refusal) = error else { return error.into() };
    let (exit, status) = match request {
        Request::Add { .. } | Request::AddFromAnswer { .. } | Request::Revise { .. } => {
            (Exit::Usage, "rejected")
        }
        Request::Rerun { .. } | Request::Accept { .. } => (Exit::Usage, "rejected"),
        _ => (Exit::Failed, "refused"),
    };
    let Refusal { why, issues } = &refusal;
    Error::new(exit, status, &refusal).with_all(json!({
        "action": receipt::action_of(request),
        "status": status,
        "runId": dir.id,
        "shortId": short_id(&dir.id),
        "why": why,
        "issues": if issues.is_empty() { std::slice::from_ref(why) } else { issues },
    }))
}

// The flags of a recovery verb, which previews until it is told to apply.
#[derive(Debug, clap::Args)]
pub struct Recovery {
    /// Do it, instead of showing what would be done
    #[arg(long, requires = "reason")]
    pub apply: bool,
    /// Why, for the run's history
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
}

impl Recovery {
    pub fn reason(&self) -> Text {
        self.reason.as_deref().unwrap_or("<why>").into()
    }

    pub fn ask(&self, cx: &Context, target: &Target, request: &Request) -> Outcome {
        if self.apply { target.ask(cx, request) } else { target.preview(cx, request) }
    }
}

#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  bullswarm workflow cancel k6zkba")]
pub struct Cancel {
    #[command(flatten)]
    target: Target,
}

impl Cancel {
    pub fn run(self, cx: &Context) -> Outcome {
        cancel(cx, &catalog::find(&cx.home, &self.target.run)?, self.target.wait)
    }
}

pub fn cancel(cx: &Context, dir: &RunDir, patience: Duration) -> Outcome {
    let (run, already_finished) = block_on(async { Ok(control::cancel(dir, patience).await?) })?;
    let id = &run.start.short_id;
    cx.out.either(&control::cancelled(&run, already_finished), || match already_finished {
        true => format!("run {id} had already finished as {}", run.status),
        false if run.status.is_finished() => format!("⊘ run {id} is cancelled"),
        false => format!("⧖ run {id} is stopping"),
    })?;
    Ok(Exit::Success)
}

#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  bullswarm workflow pause k6zkba --now")]
pub struct Pause {
    #[command(flatten)]
    target: Target,
    /// Stop the workers too. They start again at `resume`
    #[arg(long)]
    now: bool,
}

impl Pause {
    pub fn run(self, cx: &Context) -> Outcome {
        self.target.ask(cx, &Request::Pause { now: self.now })
    }
}

#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  bullswarm workflow continue k6zkba approve
  bullswarm workflow continue k6zkba polish --rounds 2")]
pub struct Continue {
    #[command(flatten)]
    target: Target,
    /// The gate or the loop
    node: String,
    /// Give the loop more rounds. Without this, its dependents go ahead
    #[arg(long, value_name = "1-5", value_parser = clap::value_parser!(u32).range(1..=5))]
    rounds: Option<u32>,
}

impl Continue {
    pub fn run(self, cx: &Context) -> Outcome {
        self.target.ask(cx, &Request::Continue { node: self.node.into(), rounds: self.rounds })
    }
}

#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  bullswarm workflow add k6zkba --steps part.json
  bullswarm workflow add k6zkba --from-answer split-work")]
pub struct Add {
    #[command(flatten)]
    target: Target,
    /// A file with the part, or - for stdin
    #[arg(long, value_name = "FILE", required_unless_present = "from_answer")]
    steps: Option<PathBuf>,
    /// Take the part from this step's answer. It may hold no shell line and no outward step
    #[arg(long, value_name = "STEP", conflicts_with = "steps")]
    from_answer: Option<String>,
    /// What the part is for
    #[arg(long, value_name = "TEXT")]
    summary: Option<String>,
}

impl Add {
    pub fn run(self, cx: &Context) -> Outcome {
        let summary = self.summary.map(|summary| Text::line(&summary, 500));
        let request = match &self.steps {
            Some(path) => Request::Add { part: flags::read_json(path)?, summary },
            None => Request::AddFromAnswer {
                step: self.from_answer.unwrap_or_default().into(),
                summary,
            },
        };
        self.target.ask(cx, &request)
    }
}

#[derive(Debug, clap::Args)]
#[command(
    after_help = "Example:\n  bullswarm workflow steer k6zkba --message \"Prefer focused tests\""
)]
pub struct Steer {
    #[command(flatten)]
    target: Target,
    /// The guidance
    #[arg(required_unless_present = "message")]
    words: Vec<String>,
    /// The guidance, as one argument
    #[arg(long, value_name = "TEXT", conflicts_with = "words", allow_hyphen_values = true)]
    message: Option<String>,
}

impl Steer {
    pub fn run(self, cx: &Context) -> Outcome {
        let message = self.message.unwrap_or_else(|| self.words.join(" ")).into();
        self.target.ask(cx, &Request::Steer { message })
    }
}

#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  bullswarm workflow redrive k6zkba
  bullswarm workflow redrive k6zkba --apply --reason \"the database is back\"")]
pub struct Redrive {
    #[command(flatten)]
    target: Target,
    #[command(flatten)]
    recovery: Recovery,
}

impl Redrive {
    pub fn run(self, cx: &Context) -> Outcome {
        self.recovery.ask(cx, &self.target, &Request::Redrive { reason: self.recovery.reason() })
    }
}
