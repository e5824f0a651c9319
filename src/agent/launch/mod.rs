//! The command line, environment and permissions that a connector gives a job.

mod project;
mod scratch;
mod template;
mod territory;
mod trust;

use std::collections::BTreeMap;
use std::env::consts::OS;
use std::io;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use serde_json::Value;
use tokio::process::Command;

use super::{Job, process};
use crate::config::{Account, Condition, Config, Grant};
use crate::program::Lane;
use scratch::Scratch;
use template::Template;
pub use territory::Strays;
pub use trust::in_workspace;

/// What would be run for the job. Nothing is written, and no agent is started.
pub fn argv(config: &Config, job: &Job) -> Vec<String> {
    let account = config.account(&job.pick.pool);
    let launch = account.and_then(|account| Launch::plan(config, account, job).ok());
    launch.map(|launch| launch.argv).unwrap_or_default()
}

/// What confines the pool's workers in a lane, in words.
pub fn confinement(config: &Config, account: &Account, lane: Lane) -> String {
    describe(&grants(config, account, &Job { lane, ..Job::default() }))
}

/// Whether the CLI has a sandbox that works on this machine.
pub fn is_sandboxed(config: &Config, account: &Account) -> bool {
    let passes = |check: &Vec<String>| {
        let program = check.first().and_then(|program| config.machine.find(program));
        program.is_some_and(|program| process::succeeds(&program, &check[1..]))
    };
    let checks = account.connector.sandbox.as_ref().and_then(|sandbox| sandbox.checks.get(OS));
    *account.sandboxed.get_or_init(|| checks.is_some_and(|checks| checks.iter().all(passes)))
}

/// A command in the account's environment, with its output piped.
pub fn command(
    config: &Config,
    account: &Account,
    argv: &[String],
    cwd: &Path,
    with_key: bool,
) -> io::Result<Command> {
    let (name, args) = argv.split_first().ok_or_else(|| io::Error::other("no program to run"))?;
    let program = config.machine.find(name);
    let program =
        program.ok_or_else(|| io::Error::other(format!("cannot find the program {name}")))?;
    let mut command = process::command(&program, cwd);
    let connector = &account.connector;
    let keys = connector.api_key_env.iter().filter(|_| !with_key);
    let further = connector.accounts.iter().filter(|_| account.name != connector.name);
    for name in connector.unset_env.iter().chain(keys).chain(further.flat_map(|one| &one.unset_env))
    {
        command.env_remove(name);
    }
    command.args(args).envs(&account.env).stdout(Stdio::piped()).stderr(Stdio::piped());
    Ok(command)
}

pub struct Launch {
    pub argv: Vec<String>,
    pub env: BTreeMap<String, String>,
    pub confinement: String,
    by_stdin: bool,
    /// Goes before the task.
    instructions: String,
    /// Set when the connector names a file of ours outside the run's directory.
    scratch: Option<PathBuf>,
    copies_inputs: bool,
    /// Build directories that a sandbox can only open once they exist.
    outputs: Vec<PathBuf>,
    /// Set when the sandbox protects only the top-level entries that exist now.
    pub strays: Option<Strays>,
}

impl Launch {
    pub fn plan(config: &Config, account: &Account, job: &Job) -> io::Result<Self> {
        let connector = &account.connector;
        // The pick has asked too, but a worktree or a step beside this one may hold more.
        if let Some(why) = trust::objection(config, account, job) {
            return Err(io::Error::other(format!("{} {why}", account.name)));
        }
        let grants = grants(config, account, job);
        let mut template = Template::new(config, job);
        let unconfined = grants.iter().flat_map(|grant| grant.unconfined.keys().cloned());
        template.carried.insert("unconfined".into(), unconfined.collect());
        for (name, carry) in grants.iter().flat_map(|grant| &grant.carry) {
            template
                .carried
                .insert(name.clone(), project::rules(&config.machine, &job.cwd, carry)?);
        }
        let mut settings = Value::Null;
        for grant in &grants {
            merge(&mut settings, template.json(&grant.settings));
        }
        template.settings = settings;

        let mut argv = template.words(&connector.spawn.cmd);
        if let Some((flag, model)) =
            connector.model_selection.flag.as_ref().zip(job.pick.model.as_ref())
        {
            set_flag(&mut argv, flag, model);
        }
        if let Some(level) = job.pick.reasoning.applied {
            match &connector.reasoning.flag {
                Some(flag) => set_flag(&mut argv, flag, &level.to_string()),
                None => argv.extend(template.words(&connector.reasoning.args)),
            }
        }
        argv.extend(connector.event_stream.iter().flat_map(|stream| template.words(&stream.args)));
        argv.extend(grants.iter().flat_map(|grant| template.words(&grant.args)));
        let variables = grants.iter().flat_map(|grant| &grant.env);
        let env = variables.map(|(name, value)| (name.clone(), template.expand(value).join(" ")));
        let unread: Vec<_> = grants.iter().flat_map(|grant| &grant.instructions).collect();
        Ok(Self {
            argv,
            instructions: project::instructions(&job.cwd, &unread),
            env: env.collect(),
            confinement: describe(&grants),
            by_stdin: !template.used("taskFile"),
            copies_inputs: template.used("inputs"),
            outputs: template.outputs(),
            strays: template.used("source").then(|| Strays::new(&job.cwd, template.open())),
            scratch: template.scratch.take(),
        })
    }

    /// Creates what the command line names. It is removed again when the result is dropped.
    pub fn prepare(&self, job: &Job) -> io::Result<Scratch> {
        Scratch::create(self, job)
    }

    /// What the CLI wrote to `{reportFile}`.
    pub fn report(&self) -> Option<String> {
        crate::config::read_text(&self.scratch.as_ref()?.join(scratch::REPORT_FILE)).ok()
    }
}

fn grants<'a>(config: &Config, account: &'a Account, job: &Job) -> Vec<&'a Grant> {
    let all = account.connector.permissions.iter();
    all.filter(|grant| applies(grant, config, account, job)).collect()
}

fn applies(grant: &Grant, config: &Config, account: &Account, job: &Job) -> bool {
    grant.when.iter().all(|condition| match condition {
        Condition::Bypass => job.bypass,
        Condition::Answer => job.answer_schema.is_some(),
        _ if job.bypass => false,
        Condition::Confined => true,
        Condition::Read => !job.lane.writes(),
        Condition::Write => job.lane.writes(),
        Condition::Sandbox => is_sandboxed(config, account),
        Condition::NoSandbox => !is_sandboxed(config, account),
        Condition::Network => job.allow.network,
    })
}

fn describe(grants: &[&Grant]) -> String {
    let parts: Vec<&str> = grants.iter().filter_map(|grant| grant.says.as_deref()).collect();
    if parts.is_empty() {
        "nothing: its connector sets no permissions".into()
    } else {
        parts.join("; ")
    }
}

/// A flag that the command already has gets the new value.
fn set_flag(argv: &mut Vec<String>, flag: &str, value: &str) {
    match argv.iter().position(|word| word == flag).and_then(|at| argv.get_mut(at + 1)) {
        Some(old) => *old = value.into(),
        None => argv.extend([flag.into(), value.into()]),
    }
}

/// Objects merge and arrays join. Otherwise the later value wins.
fn merge(into: &mut Value, more: Value) {
    match (into, more) {
        (_, Value::Null) => {}
        (Value::Object(fields), Value::Object(more)) => {
            for (key, value) in more {
                merge(fields.entry(key).or_insert(Value::Null), value);
            }
        }
        (Value::Array(items), Value::Array(more)) => items.extend(more),
        (into, more) => *into = more,
    }
}
