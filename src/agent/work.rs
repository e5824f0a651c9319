//! One attempt by one agent.

use std::fs;
use std::io;
use std::path::PathBuf;
use std::process::Stdio;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde_json::Value;

use super::decode::Decoder;
use super::launch::{self, Launch, Scratch};
use super::process::{self, Tree};
use super::supervise::{Listener, supervise};
use super::verdict::{self, End};
use super::{Stop, ask, cost};
use crate::config::{Account, Config};
use crate::program::{Allow, Lane};
use crate::route::Meter;
use crate::run::{ActionKind, Denial, Failure, FailureKind, Pick, Text, Worked};
use crate::store::stream::Writer;

#[derive(Clone, Debug, Default)]
pub struct Job {
    pub pick: Pick,
    pub lane: Lane,
    pub cwd: PathBuf,
    /// The directory that the user named. `cwd` may be a worktree of it.
    pub project: PathBuf,
    pub task: String,
    /// Already holds `task`.
    pub task_file: PathBuf,
    pub out_file: PathBuf,
    pub stream_file: PathBuf,
    /// A directory that the worker may read and never write: the run's.
    pub readable: PathBuf,
    pub answer_schema: Option<Value>,
    pub allow: Allow,
    pub bypass: bool,
    pub timeout: Option<Duration>,
    /// Marks the processes: see [`process`].
    pub tag: String,
    pub env: Vec<(String, String)>,
}

impl Job {
    pub(super) fn account<'a>(&self, config: &'a Config) -> io::Result<&'a Account> {
        let pool = &self.pick.pool;
        config.account(pool).ok_or_else(|| io::Error::other(format!("no pool is named {pool}")))
    }
}

#[derive(Clone, Debug, Default)]
pub struct Outcome {
    pub worked: Worked,
    /// Also in the job's `out_file`, even after a failure.
    pub reply: String,
    pub meters: Vec<Meter>,
}

/// Runs the job to its end. Whatever goes wrong is a failure in the outcome.
pub async fn work(config: &Config, job: Job, stop: Stop) -> Outcome {
    let started = Instant::now();
    let mut outcome = attempt(config, &job, &stop).await.unwrap_or_else(|error| {
        let failure = Some(Failure::new(FailureKind::Process, error.to_string()));
        Outcome { worked: Worked { failure, ..Worked::default() }, ..Outcome::default() }
    });
    if let Err(error) = fs::write(&job.out_file, &outcome.reply) {
        let message = process::cannot("write", &job.out_file)(error).to_string();
        outcome.worked.failure.get_or_insert(Failure::new(FailureKind::Runtime, message));
    }
    outcome.worked.wall_sec = (started.elapsed().as_secs_f64() * 1e3).round() / 1e3;
    outcome
}

async fn attempt(config: &Config, job: &Job, stop: &Stop) -> io::Result<Outcome> {
    let account = job.account(config)?;
    let connector = &*account.connector;
    let with_key = tokio::select! {
        biased;
        with_key = ask::may_use_key(config, account) => with_key,
        () = stop.requested() => false,
    };
    let launch = Launch::plan(config, account, job)?;
    let (scratch, strays) = (Scratch::create(&launch, job)?, launch.strays(job));
    let mut command = launch::command(config, account, &launch.argv, &job.cwd, with_key)?;
    command.envs(&launch.env).envs(job.env.iter().cloned());
    command.stdin(if scratch.input.is_empty() { Stdio::null() } else { Stdio::piped() });
    let tree = Tree::start(command, &job.tag)?;

    let decoder = Decoder::new(connector, &job.cwd);
    let stream = Writer::new(job.stream_file.clone());
    let mut listener = Listener { decoder, stream, strays };
    let input = scratch.input.as_bytes();
    let (end, exit) = supervise(tree, input, &mut listener, job.timeout, stop).await;
    listener.decoder.close(scratch.report().as_deref());
    listener.pass_actions();
    let _ = listener.stream.finish();
    let mut seen = listener.decoder.finish();

    // The CLI words a reset in its own zone.
    let zone = account.env.get("TZ").and_then(|name| TimeZone::get(name).ok());
    let now = Timestamp::now().to_zoned_datetime(zone.unwrap_or_else(TimeZone::system));
    let mut failure = verdict::failure(connector, &seen, end, &exit, &now);
    if let Some(failure) = failure.as_mut().filter(|failure| failure.kind == FailureKind::Auth)
        && let Some(fix) = ask::sign_in_command(account)
    {
        failure.message = format!("{} (to sign in: {fix})", failure.message).into();
    }
    if end == End::Lingered {
        seen.notes.push("it stayed on after its result, and was ended".into());
    }
    let billed = Text::from("it billed an API key, not a subscription");
    // A CLI that can't be asked for its sign-in may have preferred that to the key.
    if with_key && connector.sign_in.is_some() && !seen.notes.contains(&billed) {
        seen.notes.push(billed);
    }
    let model = seen.counted.model.as_deref().or(job.pick.model.as_deref());
    let price = || config.price(model, &account.name);
    let worked = Worked {
        failure,
        exit_code: exit.code,
        signal: exit.signal,
        timed_out: matches!(end, End::TimedOut(_)),
        wall_sec: 0.0,
        out_bytes: seen.reply.len() as u64,
        tool_calls: seen.tool_calls,
        usage: Some(cost::usage(&seen.counted, (job.task.len(), seen.reply.len()), price)),
        model: seen.counted.model,
        session: seen.counted.session,
        confinement: launch.confinement.as_str().into(),
        denials: seen.denied.into_iter().map(|denied| denial(denied, job.lane)).collect(),
        strays: listener.strays.map(|strays| strays.names).unwrap_or_default(),
        notes: seen.notes,
    };
    Ok(Outcome { worked, reply: seen.reply, meters: seen.meters })
}

fn denial((kind, what): (ActionKind, Text), lane: Lane) -> Denial {
    let setting =
        |key| format!("`{key}` in the step's `allow`, or in config.toml under [projects]");
    let lifted_by = match kind {
        ActionKind::ShellCommand => setting("commands"),
        ActionKind::Edit if !lane.writes() => "the build or chore lane".into(),
        ActionKind::Edit | ActionKind::ReadFile | ActionKind::Search => setting("paths"),
        ActionKind::Tool | ActionKind::Response => {
            format!("{} for a web tool, else --permissions bypass", setting("network"))
        }
    };
    Denial { what, lifted_by: lifted_by.into() }
}
