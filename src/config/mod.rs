//! Settings and connector files, loaded into typed values.

mod account;
mod connector;
pub mod edit;
mod events;
pub mod executable;
mod file;
mod matcher;
mod phrase;
mod price;
mod settings;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use account::Account;
pub use connector::*;
pub use events::*;
pub use file::{ReadError, read_text, read_text_from};
pub use matcher::{Expect, JsonPath, Matcher};
pub use phrase::{Phrase, fold};
pub use price::Price;
pub use settings::*;

use crate::route::provider_of;
use crate::run::Text;

#[derive(Debug, thiserror::Error)]
pub enum ConfigError {
    #[error(transparent)]
    Read(#[from] ReadError),
    #[error("{}:{line}:{column}: {message}", file.display())]
    Syntax { file: PathBuf, line: usize, column: usize, message: Text },
    #[error("{}: {message}", file.display())]
    Invalid { file: PathBuf, message: Text },
}

impl ConfigError {
    fn invalid(file: &Path, message: impl Into<Text>) -> Self {
        Self::Invalid { file: file.into(), message: message.into() }
    }
}

/// Where agent CLIs and their accounts are looked for.
#[derive(Clone, Debug, Default)]
pub struct Machine {
    pub path: OsString,
    pub user_home: Option<PathBuf>,
    /// Whether the built-in connectors are loaded.
    pub built_ins: bool,
}

impl Machine {
    pub fn from_env() -> Self {
        Self {
            path: env::var_os("PATH").unwrap_or_default(),
            user_home: env::home_dir(),
            built_ins: env::var_os("BULLSWARM_NO_PACKAGED_PROVIDERS").is_none_or(|on| on != "1"),
        }
    }

    /// The full path of a program. Relative entries of PATH don't count: they would name a file in
    /// whichever workspace we happen to be in.
    pub fn find(&self, program: &str) -> Option<PathBuf> {
        let found = which::which_in_all(self.expand(program), Some(&self.path), "/").ok()?;
        found.into_iter().find(|path| path.is_absolute())
    }

    /// Replaces a leading `~`.
    pub fn expand(&self, path: &str) -> PathBuf {
        match (Path::new(path).strip_prefix("~"), &self.user_home) {
            (Ok(rest), Some(home)) => home.join(rest),
            _ => path.into(),
        }
    }
}

/// Everything that the user and the built-in connectors say.
#[derive(Debug, Default)]
pub struct Config {
    pub home: PathBuf,
    pub machine: Machine,
    pub settings: Settings,
    pub depth_limit: u32,
    pub connectors: Vec<Arc<Connector>>,
    /// One for each pool: a connector whose program is installed, and one of its sign-ins.
    pub accounts: Vec<Account>,
    /// Connectors and pools that were left out, and why.
    pub problems: Vec<ConfigError>,
}

impl Config {
    pub fn load(home: &Path) -> Result<Self, ConfigError> {
        Self::load_on(home, Machine::from_env())
    }

    pub fn load_on(home: &Path, machine: Machine) -> Result<Self, ConfigError> {
        let settings = Settings::load(home)?;
        let depth_limit = settings.depth_limit.unwrap_or(2);
        let mut config =
            Self { home: home.into(), machine, settings, depth_limit, ..Self::default() };
        config.load_connectors();
        config.accounts =
            config.connectors.iter().flat_map(|one| config.accounts_of(one)).collect();
        config.problems.extend(config.orphan_pools());
        Ok(config)
    }

    /// The built-in ones first, each replaced by the user's of its name.
    fn load_connectors(&mut self) {
        let (mut own, mut built_in) = (BTreeMap::new(), BUILT_IN.to_vec());
        for file in Connector::files_in(&self.home) {
            match Connector::load(&file) {
                Ok(connector) if own.contains_key(&connector.name) => {
                    let why = format!("another file already defines {}", connector.name);
                    self.problems.push(ConfigError::invalid(&file, why));
                }
                Ok(connector) => drop(own.insert(connector.name.clone(), connector)),
                Err(problem) => {
                    // A built-in never stands in for a broken replacement, which may be stricter.
                    built_in.retain(|(name, _)| file.file_stem() != Some(name.as_ref()));
                    self.problems.push(problem);
                }
            }
        }
        for (name, text) in built_in.into_iter().filter(|_| self.machine.built_ins) {
            match own.remove(name).map_or_else(|| Connector::parse(text, Path::new(name)), Ok) {
                Ok(connector) => self.connectors.push(Arc::new(connector)),
                Err(problem) => self.problems.push(problem),
            }
        }
        self.connectors.extend(own.into_values().map(Arc::new));
    }

    pub fn account(&self, pool: &str) -> Option<&Account> {
        self.accounts.iter().find(|account| account.name == pool)
    }

    pub fn connector(&self, name: &str) -> Option<&Arc<Connector>> {
        self.connectors.iter().find(|connector| connector.name == name)
    }

    /// The settings of the innermost `[projects]` entry that contains `cwd`.
    pub fn project(&self, cwd: &Path) -> Project {
        let real = |path: PathBuf| path.canonicalize().unwrap_or(path);
        let projects = self.settings.projects.iter();
        projects
            .map(|(root, project)| (real(self.machine.expand(root)), project))
            .filter(|(root, _)| real(cwd.into()).starts_with(root))
            .max_by_key(|(root, _)| root.as_os_str().len())
            .map_or_else(Project::default, |(_, project)| project.clone())
    }

    /// Placeholders that an installed CLI's sandbox leaves in the workspace while a command runs.
    pub fn transient_files(&self) -> Vec<String> {
        let all = self.accounts.iter().flat_map(|one| one.connector.transient_files.clone());
        Vec::from_iter(BTreeSet::from_iter(all))
    }

    /// What to tell a user who has no pool.
    pub fn no_agent_advice(&self) -> String {
        let supported: Vec<&str> = self.connectors.iter().map(|one| one.bin()).collect();
        let mut advice = match supported.as_slice() {
            [] => format!("add a connector to {}", self.home.join("connectors").display()),
            names => format!("install one of {} and sign in", names.join(", ")),
        };
        let demo = shlex::try_join([&executable::launcher(), "demo"]).unwrap_or_default();
        advice += &format!(", or try `{demo}`, which needs none");
        self.problems.iter().fold(advice, |advice, problem| format!("{advice}; {problem}"))
    }

    /// A misspelt pool would otherwise lose its reserve or its hold in silence.
    pub fn orphan_pools(&self) -> Vec<ConfigError> {
        let problem = |(name, pool): (&String, &PoolSettings)| {
            let provider = provider_of(name);
            let why = match self.connector(provider) {
                None if self.machine.built_ins => format!("no connector is named {provider}"),
                _ if self.account(provider).is_none() || self.account(name).is_some() => {
                    return None;
                }
                _ if pool.dir.is_some() => {
                    format!("{provider} has no account directory; set `env`")
                }
                _ => "set `dir` or `env` to say which account it is".into(),
            };
            Some(ConfigError::invalid(
                &settings_file(&self.home),
                format!("[pools.\"{name}\"]: {why}"),
            ))
        };
        self.settings.pools.iter().filter_map(problem).collect()
    }
}
