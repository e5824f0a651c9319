//! The command line, environment and permissions that a connector gives a job.

mod project;
mod scratch;
mod template;
mod territory;
mod trust;

use std::collections::BTreeMap;
use std::env::consts::OS;
use std::io;
use std::path::Path;
use std::process::Stdio;

use tokio::process::Command;

use super::{Job, process};
use crate::config::{Account, Condition, Config, Grant};
use crate::program::Lane;
pub use scratch::Scratch;
use template::Template;
pub use territory::Strays;
pub use trust::in_workspace;

/// What would be run for the job. Nothing is written, and no agent is started.
pub fn argv(config: &Config, job: &Job) -> io::Result<Vec<String>> {
    Ok(Launch::plan(config, job.account(config)?, job)?.argv)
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
    let main_sign_in = connector.accounts.iter().flat_map(|dirs| &dirs.unset_env);
    let main_sign_in = main_sign_in.filter(|_| !account.is_main());
    for name in connector.unset_env.iter().chain(keys).chain(main_sign_in) {
        command.env_remove(name);
    }
    command.args(args).envs(&account.env).stdout(Stdio::piped()).stderr(Stdio::piped());
    Ok(command)
}

pub struct Launch<'a> {
    pub argv: Vec<String>,
    pub env: BTreeMap<String, String>,
    pub confinement: String,
    grants: Vec<&'a Grant>,
    /// Knows which placeholders the command line uses, and so what must exist for it.
    template: Template<'a>,
}

impl<'a> Launch<'a> {
    pub fn plan(config: &'a Config, account: &'a Account, job: &'a Job) -> io::Result<Self> {
        // The pick has asked too, but a worktree or a step beside this one may hold more.
        if let Some(why) = trust::objection(config, account, job) {
            return Err(io::Error::other(format!("{} {why}", account.name)));
        }
        let (connector, grants) = (&account.connector, grants(config, account, job));
        let template = Template::new(config, job, &grants)?;
        let mut argv = template.words(&connector.spawn.cmd);
        if let (Some(flag), Some(model)) = (&connector.model_selection.flag, &job.pick.model) {
            set_flag(&mut argv, flag, model);
        }
        match (job.pick.reasoning.applied, &connector.reasoning.flag) {
            (Some(level), Some(flag)) => set_flag(&mut argv, flag, &level.to_string()),
            (Some(_), None) => argv.extend(template.words(&connector.reasoning.args)),
            (None, _) => {}
        }
        argv.extend(connector.event_stream.iter().flat_map(|stream| template.words(&stream.args)));
        argv.extend(grants.iter().flat_map(|grant| template.words(&grant.args)));
        let variables = grants.iter().flat_map(|grant| &grant.env);
        let env = variables.map(|(name, value)| (name.clone(), template.expand(value).join(" ")));
        Ok(Self { argv, env: env.collect(), confinement: describe(&grants), grants, template })
    }

    /// Set when the sandbox protects only the top-level entries that exist now.
    pub fn strays(&self, job: &Job) -> Option<Strays> {
        let open = || [self.template.allowed(), self.template.territory().outputs.clone()].concat();
        self.template.used("source").then(|| Strays::new(&job.cwd, open()))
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
    match parts.as_slice() {
        [] => "nothing: its connector sets no permissions".into(),
        parts => parts.join("; "),
    }
}

/// A flag that the command already has gets the new value.
fn set_flag(argv: &mut Vec<String>, flag: &str, value: &str) {
    match argv.iter().position(|word| word == flag).and_then(|at| argv.get_mut(at + 1)) {
        Some(old) => *old = value.into(),
        None => argv.extend([flag.into(), value.into()]),
    }
}
