//! Questions that a CLI answers without calling a model: its meters, its sign-in and its version.

use std::env;
use std::io;
use std::process::Stdio;
use std::time::Duration;

use jiff::Timestamp;
use tokio::task::JoinSet;

use super::decode::read_meters;
use super::json::with_object;
use super::launch;
use super::pipes::{Channel, Lines, Pipes};
use super::process::{Exit, Tree};
use crate::config::{Account, Config};
use crate::route::Meter;
use crate::run::Text;
use crate::store::quota::Quota;

/// A run waits for the meters before its first step, so they get less time than the rest.
const METER_PATIENCE: Duration = Duration::from_secs(15);
const PATIENCE: Duration = Duration::from_secs(90);

/// Runs `argv` and gives each line of its stdout to `heard`, until that returns true.
async fn ask(
    config: &Config,
    account: &Account,
    argv: &[String],
    input: &str,
    patience: Duration,
    mut heard: impl FnMut(&str) -> bool,
) -> io::Result<Exit> {
    // Away from any workspace, whose settings could start hooks.
    let cwd = if config.home.is_dir() { &config.home } else { std::path::Path::new("/") };
    let mut command = launch::command(config, account, argv, cwd, false)?;
    command.stdin(if input.is_empty() { Stdio::null() } else { Stdio::piped() });
    let mut tree = Tree::start(command, &format!("ask-{:016x}", fastrand::u64(..)))?;
    let mut pipes = Pipes::of(&mut tree.child, input.as_bytes(), true);
    let (mut lines, mut answered) = (Lines::default(), false);
    let mut hear = |channel, chunk: &[u8]| {
        if channel == Channel::Out {
            lines.push(chunk, |line| answered = answered || heard(line));
        }
        answered
    };
    let listen = async {
        loop {
            tokio::select! {
                () = tree.exited() => break,
                (channel, chunk) = pipes.next() => if hear(channel, chunk) { break },
            }
        }
    };
    let in_time = tokio::time::timeout(patience, listen).await;
    pipes.drain(|channel, chunk| _ = hear(channel, chunk));
    hear(Channel::Out, b"\n");
    drop(pipes);
    let exit = tree.end().await;
    in_time.map(|()| exit).map_err(io::Error::from)
}

/// The first line that the CLI prints for `--version`.
pub async fn version(config: &Config, account: &Account) -> io::Result<Text> {
    let argv = [account.connector.bin().to_owned(), "--version".to_owned()];
    let mut first = None;
    let heard = |line: &str| {
        first.get_or_insert_with(|| Text::line(line, 80));
        false
    };
    match ask(config, account, &argv, "", PATIENCE, heard).await?.code {
        Some(0) => Ok(first.unwrap_or_default()),
        _ => Err(io::Error::other("`--version` failed")),
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum SignIn {
    SignedIn,
    /// It will use the API key in this variable.
    Key(String),
    /// With the command that signs it in.
    SignedOut(String),
    /// The CLI can't be asked, or didn't answer.
    Unknown,
}

pub async fn sign_in(config: &Config, account: &Account) -> SignIn {
    if account.connector.sign_in.is_some()
        && let Some(key) = inherited_key(account)
        && may_use_key(config, account).await
    {
        return SignIn::Key(key.clone());
    }
    match is_signed_in(config, account).await {
        Some(true) => SignIn::SignedIn,
        Some(false) => SignIn::SignedOut(sign_in_command(account).unwrap_or_default()),
        None => SignIn::Unknown,
    }
}

pub(super) fn sign_in_command(account: &Account) -> Option<String> {
    let fix = &account.connector.sign_in.as_ref()?.fix;
    let variable = account.connector.accounts.as_ref().map(|dirs| &dirs.env);
    Some(match variable.and_then(|variable| account.env.get_key_value(variable)) {
        Some((variable, dir)) => format!("{variable}={} {fix}", shlex::try_quote(dir).ok()?),
        None => fix.clone(),
    })
}

/// Asked without any API key, which would answer for the subscription.
async fn is_signed_in(config: &Config, account: &Account) -> Option<bool> {
    let argv = &account.connector.sign_in.as_ref()?.cmd;
    Some(ask(config, account, argv, "", PATIENCE, |_| false).await.ok()?.code? == 0)
}

fn inherited_key(account: &Account) -> Option<&String> {
    let is_set = |name: &&String| env::var_os(name).is_some_and(|value| !value.is_empty());
    account.connector.api_key_env.iter().find(is_set)
}

/// An inherited key is passed on only when the user says so, or no other sign-in is known.
pub(super) async fn may_use_key(config: &Config, account: &Account) -> bool {
    let settings = &account.settings;
    let subscribed =
        !account.is_main() || settings.monthly_usd.is_some() || settings.plan.is_some();
    match settings.api_key {
        _ if inherited_key(account).is_none() => false,
        Some(allowed) => allowed,
        None if subscribed => false,
        None if account.connector.sign_in.is_none() => true,
        None => {
            let key_only = async || is_signed_in(config, account).await == Some(false);
            *account.key_only.get_or_init(key_only).await
        }
    }
}

/// The pools whose CLI has meters to tell, and was last asked over `max_age` ago.
pub fn due_meters(quota: &Quota, max_age: Duration) -> impl Iterator<Item = &Account> {
    let accounts = quota.config().accounts.iter();
    let metered = accounts.filter(|it| !it.connector.meter.cmd.is_empty() && !it.pool.disabled);
    metered.filter(move |account| !quota.asked_since(&account.name, ago(max_age)))
}

/// Asks each of those. Of several callers, in any processes, one asks and the others wait for its
/// answer.
pub async fn refresh_meters(quota: &Quota, max_age: Duration) {
    let since = ago(max_age);
    let ask = |account: &Account| refresh(quota.clone(), account.name.clone(), since);
    JoinSet::from_iter(due_meters(quota, max_age).map(ask)).join_all().await;
}

fn ago(age: Duration) -> Timestamp {
    Timestamp::now().checked_sub(age).unwrap_or(Timestamp::MIN)
}

async fn refresh(quota: Quota, pool: String, since: Timestamp) -> Option<()> {
    let lock = quota.refresh_lock(&pool).ok()?;
    let _lock = tokio::task::spawn_blocking(|| lock.lock().map(|()| lock)).await.ok()?.ok()?;
    if quota.asked_since(&pool, since) {
        return None;
    }
    let meters = read(quota.config(), quota.config().account(&pool)?).await;
    quota.refreshed(&pool, &meters, Timestamp::now()).ok()
}

async fn read(config: &Config, account: &Account) -> Vec<Meter> {
    let spec = &account.connector.meter;
    let input: String = spec.send.iter().map(|line| format!("{line}\n")).collect();
    let mut meters = Vec::new();
    let heard = |line: &str| {
        let answer = with_object(line, |event| {
            read_meters(&spec.windows, event, Timestamp::now(), &mut meters);
            event.matches(&spec.reply)
        });
        answer.unwrap_or(false)
    };
    let _ = ask(config, account, &spec.cmd, &input, METER_PATIENCE, heard).await;
    meters
}
