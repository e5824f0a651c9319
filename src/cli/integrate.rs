//! `bullswarm integrate`: the skill that teaches an agent CLI to call Bullswarm.

use std::collections::BTreeMap;
use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use serde_json::json;
use strum::Display;

use super::output::columns;
use super::{Context, Error, Exit, Outcome, commands};
use crate::config::{Account, Config};
use crate::store::cannot;

const SKILL: &str = include_str!("../../skill/SKILL.md");
/// Begins the file's last line. The checksum after it tells our file from one that was edited.
const SEAL: &str = "<!-- Installed by `bullswarm integrate`, which leaves it alone once edited: ";

#[derive(clap::Args)]
#[command(after_help = "A file that Bullswarm didn't write, or that you edited, is never changed.

Examples:
  bullswarm integrate status
  bullswarm integrate install --yes --agents claude-code,codex")]
pub struct Args {
    #[arg(default_value = "status")]
    action: Action,
    /// Only these CLIs [default: all that are installed]
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    agents: Vec<String>,
    /// Really install or remove
    #[arg(long, short)]
    yes: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum, Display)]
#[strum(serialize_all = "lowercase")]
enum Action {
    Install,
    Status,
    Remove,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Display)]
#[strum(serialize_all = "lowercase")]
enum State {
    Missing,
    Installed,
    /// Ours, from another version or another place.
    Outdated,
    /// Not ours, or edited since.
    Foreign,
}

fn sealed(body: &str) -> String {
    format!("{body}{SEAL}{} -->\n", &blake3::hash(body.as_bytes()).to_hex()[..16])
}

/// The skill, with commands that name the running executable.
fn skill() -> String {
    let launcher = commands().line(&[]);
    let inline = SKILL.replace("`bullswarm ", &format!("`{launcher} "));
    sealed(&(inline.replace("\nbullswarm ", &format!("\n{launcher} ")) + "\n"))
}

fn state_of(file: &Path, current: &str) -> State {
    let is_ours = |text: &str| text.rsplit_once(SEAL).is_some_and(|(body, _)| sealed(body) == text);
    match fs::read_to_string(file) {
        // A link leads into somebody else's files.
        _ if file.ancestors().take(2).any(Path::is_symlink) => State::Foreign,
        Ok(text) if text == current => State::Installed,
        Ok(text) if is_ours(&text) => State::Outdated,
        Err(error) if error.kind() == io::ErrorKind::NotFound => State::Missing,
        _ => State::Foreign,
    }
}

/// Where this account's CLI looks for our skill.
fn skill_file(config: &Config, account: &Account) -> Option<PathBuf> {
    let skills = account.connector.skills.as_ref()?;
    let variable = account.connector.accounts.as_ref().map(|accounts| &accounts.env);
    let moved = variable
        .and_then(|name| account.env.get(name).cloned().or_else(|| std::env::var(name).ok()));
    let dir = match moved.zip(skills.in_account.as_ref()) {
        Some((account_dir, inside)) => config.machine.expand(&account_dir).join(inside),
        None => config.machine.expand(&skills.dir),
    };
    dir.is_absolute().then(|| dir.join("bullswarm/SKILL.md"))
}

fn apply(action: Action, file: &Path, skill: &str) -> io::Result<State> {
    let (folder, state) = (file.parent().unwrap_or(file), state_of(file, skill));
    match (action, state) {
        (Action::Install, State::Missing | State::Outdated) => {
            fs::create_dir_all(folder)?;
            let mut draft = tempfile::NamedTempFile::new_in(folder)?;
            draft.write_all(skill.as_bytes())?;
            match state {
                State::Missing => draft.persist_noclobber(file)?,
                _ => draft.persist(file)?,
            };
            Ok(State::Installed)
        }
        (Action::Remove, State::Installed | State::Outdated) => {
            fs::remove_file(file)?;
            // It stays if the user keeps anything else in it.
            let _ = fs::remove_dir(folder);
            Ok(State::Missing)
        }
        _ => Ok(state),
    }
}

impl Args {
    pub fn run(self, cx: &Context) -> Outcome {
        let (action, config, skill) = (self.action, cx.config()?, skill());
        let files = self.files(&config)?;
        if action != Action::Status && !self.yes && !files.is_empty() {
            let listed: String = files.keys().map(|it| format!("\n  {}", it.display())).collect();
            return Err(Error::usage(format!("add --yes to {action} these:{listed}")));
        }
        let (mut agents, mut rows, mut ok) = (Vec::new(), Vec::new(), true);
        for (file, pool) in &files {
            let state = apply(action, file, &skill).map_err(cannot("change", file))?;
            let is_foreign = state == State::Foreign;
            ok &= !(action == Action::Install && is_foreign);
            let note = if is_foreign { " (not ours, or edited: left alone)" } else { "" };
            rows.push([pool.to_string(), state.to_string(), format!("{}{note}", file.display())]);
            agents.push(json!({ "agent": pool, "state": state.to_string(), "file": file }));
        }
        let document =
            json!({ "action": format!("integrate-{action}"), "ok": ok, "agents": agents });
        cx.out.reply(&document, || match rows.is_empty() {
            true => "no installed agent CLI takes a skill".into(),
            false => columns(rows),
        })?;
        Ok(Exit::success_if(ok))
    }

    /// Each skill file that is meant, with the pool that reads it.
    fn files<'a>(&self, config: &'a Config) -> Result<BTreeMap<PathBuf, &'a str>, Error> {
        let is_named = |account: &Account, name: &str| {
            [&account.name, &account.connector.name, account.connector.bin()].contains(&name)
        };
        let takers = config.accounts.iter().filter_map(|it| Some((skill_file(config, it)?, it)));
        let is_unknown = |name: &&String| !takers.clone().any(|(_, it)| is_named(it, name));
        if let Some(name) = self.agents.iter().find(is_unknown) {
            let known = Vec::from_iter(takers.map(|(_, account)| account.name.as_str())).join(", ");
            let why =
                format!("{name} is not an installed CLI that takes a skill; these are: {known}");
            return Err(Error::usage(why));
        }
        let wanted = takers.filter(|(_, it)| {
            self.agents.is_empty() || self.agents.iter().any(|name| is_named(it, name))
        });
        Ok(wanted.map(|(file, account)| (file, account.name.as_str())).collect())
    }
}
