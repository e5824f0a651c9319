//! The verbs that make one request of a run, and the way that they all answer.

use std::path::PathBuf;
use std::time::Duration;

use serde_json::json;

use crate::cli::{Context, Error, Exit, Outcome, commands, flags, time};
use crate::control::{self, ControlError, Following, Receipt, Refusal};
use crate::program::Id;
use crate::run::{Request, Text};
use crate::store::{RunDir, short_id};
use crate::view::receipt;

#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum Verb {
    /// Pass a gate, or decide about a loop that is out of rounds
    #[command(after_help = "Examples:
  bullswarm workflow continue k6zkba approve
  bullswarm workflow continue k6zkba polish --rounds 2")]
    Continue {
        #[command(flatten)]
        target: Target,
        /// The gate or the loop
        node: Id,
        /// Give the loop more rounds. Without this, its dependents go ahead
        #[arg(long, value_name = "1-5", value_parser = clap::value_parser!(u32).range(1..=5))]
        rounds: Option<u32>,
    },
    /// Append steps, gates or loops to a run, and reopen it if it has finished
    #[command(after_help = "Examples:
  bullswarm workflow add k6zkba --steps part.json
  bullswarm workflow add k6zkba --from-answer split-work")]
    Add {
        #[command(flatten)]
        target: Target,
        /// A file with the part, or - for stdin
        #[arg(long, value_name = "FILE", required_unless_present = "from_answer")]
        steps: Option<PathBuf>,
        /// Take the part from this step's answer. It may hold no shell line and no outward step
        #[arg(long, value_name = "STEP", conflicts_with = "steps")]
        from_answer: Option<Id>,
        /// What the part is for
        #[arg(long, value_name = "TEXT", value_parser = flags::summary)]
        summary: Option<Text>,
    },
    /// Leave guidance for the planner's next turn. No worker is interrupted
    #[command(after_help = "Example:
  bullswarm workflow steer k6zkba --message \"Prefer focused tests\"")]
    Steer {
        #[command(flatten)]
        target: Target,
        /// The guidance
        #[arg(required_unless_present = "message")]
        words: Vec<String>,
        /// The guidance, as one argument
        #[arg(long, value_name = "TEXT", conflicts_with = "words", allow_hyphen_values = true)]
        message: Option<Text>,
        /// Also turn down the plan that waits for your approval, so that the planner makes another
        #[arg(long)]
        replan: bool,
    },
    /// Rerun, accept, restart or revalidate one step
    #[command(subcommand)]
    Step(StepVerb),
    /// Run the failed and unstarted steps again, and nothing that succeeded
    #[command(after_help = "Examples:
  bullswarm workflow redrive k6zkba
  bullswarm workflow redrive k6zkba --apply --reason \"the database is back\"")]
    Redrive {
        #[command(flatten)]
        target: Target,
        #[command(flatten)]
        recovery: Recovery,
    },
    /// Stop a run and its workers
    #[command(after_help = "Example:\n  bullswarm workflow cancel k6zkba")]
    Cancel(Target),
    /// Start nothing more, and stop once the running steps have ended
    #[command(after_help = "Example:\n  bullswarm workflow pause k6zkba --now")]
    Pause {
        #[command(flatten)]
        target: Target,
        /// Stop the workers too. They start again at `resume`
        #[arg(long)]
        now: bool,
    },
}

#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum StepVerb {
    /// Run a step that has ended again, telling its worker what the last attempt left
    #[command(after_help = "Example:\n  bullswarm workflow step rerun k6zkba fix --avoid codex")]
    Rerun {
        #[command(flatten)]
        target: Target,
        step: Id,
        /// Pools that the step avoids from now on
        #[arg(long, value_name = "POOLS", value_delimiter = ',')]
        avoid: Vec<String>,
    },
    /// Let a failed step's dependents go ahead. It is recorded as your choice, never as proof
    #[command(after_help = "Example:
  bullswarm workflow step accept k6zkba lint --reason \"known false alarm\"")]
    Accept {
        #[command(flatten)]
        target: Target,
        step: Id,
        /// Why, on one line
        #[arg(long, value_name = "TEXT")]
        reason: Text,
        /// Accept only this requirement of those that the step judged (repeatable)
        #[arg(long = "requirement", value_name = "ID")]
        requirements: Vec<Id>,
    },
    /// Stop a step's worker and start the step again
    #[command(after_help = "Example:\n  bullswarm workflow step restart k6zkba fix --pool codex")]
    Restart {
        #[command(flatten)]
        target: Target,
        step: Id,
        /// The pool to start it on
        #[arg(long)]
        pool: Option<String>,
    },
    /// Check a step's work again, without an agent, after you fixed the work or its check
    #[command(after_help = "Example:
  bullswarm workflow step revalidate k6zkba fix --apply --reason \"fixed a typo\"")]
    Revalidate {
        #[command(flatten)]
        target: Target,
        step: Id,
        #[command(flatten)]
        recovery: Recovery,
    },
}

impl Verb {
    pub fn run(self, cx: &Context) -> Outcome {
        let (target, request) = match self {
            Self::Continue { target, node, rounds } => (target, Request::Continue { node, rounds }),
            Self::Add { target, steps: Some(file), summary, .. } => {
                (target, Request::Add { part: flags::read_json(&file)?, summary })
            }
            Self::Add { target, from_answer, summary, .. } => {
                (target, Request::AddFromAnswer { step: from_answer.unwrap_or_default(), summary })
            }
            Self::Steer { target, words, message, replan } => {
                let message = message.unwrap_or(words.join(" ").into());
                match replan {
                    true => (target, Request::Replan { message }),
                    false => (target, Request::Steer { message }),
                }
            }
            Self::Cancel(target) => (target, Request::Cancel),
            Self::Pause { target, now } => (target, Request::Pause { now }),
            Self::Step(StepVerb::Rerun { target, step, avoid }) => {
                known_pools(cx, &avoid)?;
                (target, Request::Rerun { step, avoid })
            }
            Self::Step(StepVerb::Accept { target, step, reason, requirements }) => {
                (target, Request::Accept { step, reason, requirements })
            }
            Self::Step(StepVerb::Restart { target, step, pool }) => {
                known_pools(cx, pool.as_slice())?;
                (target, Request::Restart { step, pool })
            }
            Self::Step(StepVerb::Revalidate { target, step, recovery }) => {
                let request = Request::Revalidate { step, reason: recovery.reason() };
                return recovery.ask(cx, &target, &request);
            }
            Self::Redrive { target, recovery } => {
                return recovery.ask(cx, &target, &Request::Redrive { reason: recovery.reason() });
            }
        };
        ask_and_reply(cx, &cx.find(&target.run)?, &request, target.wait)
    }
}

fn known_pools(cx: &Context, pools: &[String]) -> Result<(), Error> {
    pools.iter().try_for_each(|pool| Ok(control::account(&cx.config()?, pool).map(drop)?))
}

// The run that a request is for.
#[derive(clap::Args)]
pub struct Target {
    /// The run's id or short id
    pub run: String,
    /// Seconds to wait for the kernel's answer
    #[arg(long, value_name = "SECONDS", value_parser = time::seconds, default_value = "120", display_order = 800)]
    pub wait: Duration,
}

// The flags of a recovery verb, which previews until it is told to apply.
#[derive(clap::Args)]
pub struct Recovery {
    /// Do it, instead of showing what would be done
    #[arg(long, requires = "reason")]
    pub apply: bool,
    /// Why, for the run's history
    #[arg(long, value_name = "TEXT")]
    reason: Option<Text>,
}

impl Recovery {
    pub fn reason(&self) -> Text {
        self.reason.clone().unwrap_or("<why>".into())
    }

    fn ask(&self, cx: &Context, target: &Target, request: &Request) -> Outcome {
        let dir = cx.find(&target.run)?;
        if self.apply {
            return ask_and_reply(cx, &dir, request, target.wait);
        }
        let run = Following::open(&dir)?.run;
        let event = control::preview(&run, request).map_err(|it| refused(&dir, request, it))?;
        let (words, keys) = receipt::effect(&run, &event);
        let apply = commands().request(&run.start.short_id, request);
        let keys = receipt::merged(keys, json!({ "status": "preview", "next": apply }));
        let document = receipt::document(receipt::action_of(request), &run, keys);
        cx.out.reply(&document, || format!("would {words}\nNothing has changed. To do it: {apply}"))
    }
}

pub fn ask(dir: &RunDir, request: &Request, patience: Duration) -> Result<Receipt, Error> {
    control::request(dir, request, patience).map_err(|error| match error {
        ControlError::Refused(refusal) => refused(dir, request, refusal),
        error => error.into(),
    })
}

pub fn ask_and_reply(cx: &Context, dir: &RunDir, request: &Request, patience: Duration) -> Outcome {
    let Receipt { mark, words, document, .. } = ask(dir, request, patience)?;
    let next = document["next"].as_str().unwrap_or_default();
    cx.out.reply(&document, || format!("{} {words}\nnext: {next}", mark.symbol()))
}

fn refused(dir: &RunDir, request: &Request, refusal: Refusal) -> Error {
    use Request::{Accept, Add, AddFromAnswer, Rerun, Revise};
    let (exit, status) = match request {
        Add { .. } | AddFromAnswer { .. } | Revise { .. } | Rerun { .. } | Accept { .. } => {
            (Exit::Usage, "rejected")
        }
        _ => (Exit::Failed, "refused"),
    };
    let Refusal { why, issues } = &refusal;
    Error::new(exit, status, &refusal).with(json!({
        "action": receipt::action_of(request),
        "status": status,
        "runId": dir.id,
        "shortId": short_id(&dir.id),
        "why": why,
        "issues": if issues.is_empty() { std::slice::from_ref(why) } else { issues },
    }))
}
