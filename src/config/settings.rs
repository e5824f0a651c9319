//! config.toml.

use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde::de::Error;
use serde::{Deserialize, Deserializer};

use super::file::read_text_if_any;
use super::{ConfigError, Price, is_name};
use crate::program::{Allow, Effort, Lane, Reasoning};
use crate::route::Window;

pub fn settings_file(home: &Path) -> PathBuf {
    home.join("config.toml")
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    pub theme: Option<String>,
    /// For each action's name, the keys that replace its usual ones.
    #[serde(deserialize_with = "keys")]
    pub keys: BTreeMap<String, Vec<String>>,
    pub mouse: Option<bool>,
    /// A shell line to run when a run ends or needs the user.
    pub notify: Option<String>,
    pub(super) depth_limit: Option<u32>,
    pub(super) discover_accounts: Option<bool>,
    /// The level for each effort, on every pool.
    pub reasoning: BTreeMap<Effort, Reasoning>,
    pub pools: BTreeMap<String, PoolSettings>,
    /// By model id or pattern, or by pool for a CLI that doesn't name its model.
    pub prices: BTreeMap<String, Price>,
    pub projects: BTreeMap<String, Project>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct PoolSettings {
    pub enabled: Option<bool>,
    pub lanes: Option<Vec<Lane>>,
    /// Where the CLI keeps this account's sign-in.
    pub dir: Option<String>,
    pub env: BTreeMap<String, String>,
    /// Whether the CLI may see an API key from our environment.
    pub api_key: Option<bool>,
    pub free: bool,
    pub max_concurrent: Option<NonZeroUsize>,
    pub rungs: BTreeMap<Effort, RungSettings>,
    pub hold: bool,
    #[serde(deserialize_with = "moment")]
    pub hold_until: Option<Timestamp>,
    #[serde(deserialize_with = "percent")]
    pub reserve_pct: Option<f64>,
    pub plan: Option<String>,
    #[serde(deserialize_with = "amount")]
    pub monthly_usd: Option<f64>,
    pub window: Option<Window>,
    /// Any one reset of the window; the others follow from it.
    #[serde(deserialize_with = "moment")]
    pub resets_at: Option<Timestamp>,
    /// What was used of the window that ends at `resets_at`, outside Bullswarm.
    #[serde(deserialize_with = "percent")]
    pub used_pct: Option<f64>,
    /// What one window is worth at API rates.
    #[serde(deserialize_with = "amount")]
    pub included_usd: Option<f64>,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct RungSettings {
    pub model: Option<String>,
    pub reasoning: Option<Reasoning>,
}

/// What config.toml says about one workspace.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Project {
    paths: Vec<String>,
    commands: Vec<String>,
    network: bool,
    /// Each `name@digest` of a workspace file that a CLI may run unconfined.
    pub trust: Vec<String>,
    /// A shell line that prepares a new worktree.
    pub setup: Option<String>,
    /// Ignored files that a new worktree needs.
    pub copy: Vec<String>,
}

impl Project {
    pub fn allow(&self) -> Allow {
        Allow { paths: self.paths.clone(), commands: self.commands.clone(), network: self.network }
    }
}

impl Settings {
    /// A missing file means the defaults. This reads no connector and searches no PATH.
    pub fn load(home: &Path) -> Result<Self, ConfigError> {
        let file = settings_file(home);
        Self::parse(&read_text_if_any(&file)?, &file)
    }

    pub(super) fn parse(text: &str, file: &Path) -> Result<Self, ConfigError> {
        let settings: Self = toml::from_str(text).map_err(|error| {
            let before = text.get(..error.span().map_or(0, |span| span.start)).unwrap_or_default();
            ConfigError::Syntax {
                file: file.into(),
                line: before.split('\n').count(),
                column: before.rsplit('\n').next().unwrap_or_default().chars().count() + 1,
                message: error.message().into(),
            }
        })?;
        settings.check().map(|()| settings).map_err(|why| ConfigError::invalid(file, why))
    }

    fn check(&self) -> Result<(), String> {
        for (name, pool) in &self.pools {
            let refuse = |why| Err(format!("[pools.\"{name}\"]: {why}"));
            if !name.split(':').all(is_name) {
                return refuse(
                    "a name has letters, digits, `-`, `_` and `.`, with `:` before an account",
                );
            }
            if pool.used_pct.or(pool.included_usd).is_some() && pool.resets_at.is_none() {
                return refuse("`used_pct` and `included_usd` need `resets_at`");
            }
        }
        // A relative path would grant its permissions wherever Bullswarm is started.
        match self.projects.keys().find(|root| !root.starts_with(['/', '~'])) {
            Some(root) => Err(format!("[projects.\"{root}\"]: the path must start with / or ~")),
            None => Ok(()),
        }
    }
}

/// A date and time, in the local zone unless it has an offset.
pub fn parse_moment(text: &str) -> Result<Timestamp, String> {
    let local = |_| TimeZone::system().to_zoned_datetime(text.parse()?).map(|it| it.timestamp());
    text.parse().or_else(local).map_err(|_: jiff::Error| {
        format!("`{text}` is not a time such as 2027-01-09T07:00 or 2027-01-09T07:00Z")
    })
}

fn keys<'de, D: Deserializer<'de>>(input: D) -> Result<BTreeMap<String, Vec<String>>, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged, expecting = "expected a key or a list of keys")]
    enum Keys {
        One(String),
        Many(Vec<String>),
    }
    let listed = |(action, keys)| match keys {
        Keys::One(key) => (action, vec![key]),
        Keys::Many(keys) => (action, keys),
    };
    Ok(BTreeMap::<String, Keys>::deserialize(input)?.into_iter().map(listed).collect())
}

fn moment<'de, D: Deserializer<'de>>(input: D) -> Result<Option<Timestamp>, D::Error> {
    let value = toml::Value::deserialize(input)?;
    let text = value.as_str().map_or_else(|| value.to_string(), String::from);
    parse_moment(&text).map(Some).map_err(D::Error::custom)
}

fn percent<'de, D: Deserializer<'de>>(input: D) -> Result<Option<f64>, D::Error> {
    match f64::deserialize(input)? {
        pct @ 0.0..=100.0 => Ok(Some(pct)),
        other => Err(D::Error::custom(format!("{other} is not a percentage from 0 to 100"))),
    }
}

pub(super) fn amount<'de, D: Deserializer<'de>>(input: D) -> Result<Option<f64>, D::Error> {
    match f64::deserialize(input)? {
        usd @ 0.0..=f64::MAX => Ok(Some(usd)),
        other => Err(D::Error::custom(format!("{other} is not an amount of dollars"))),
    }
}
