//! Pools: each sign-in of each installed CLI.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::{env, fs};

use super::{AccountDirs, Config, Connector, PoolSettings, is_name};
use crate::program::Effort;
use crate::route::{Hold, Pool, Rung, provider_of};

#[derive(Debug)]
pub struct Account {
    /// `provider`, or `provider:account`.
    pub name: String,
    pub connector: Arc<Connector>,
    /// What selects the account, over the connector's own variables.
    pub env: BTreeMap<String, String>,
    pub settings: PoolSettings,
    /// The pool before any meter, rest or running work is known.
    pub pool: Pool,
    /// Whether its CLI's sandbox works here. Asked once, when first needed.
    pub sandboxed: OnceLock<bool>,
    /// Whether an inherited API key is its only sign-in. Asked once, when first needed.
    pub key_only: tokio::sync::OnceCell<bool>,
}

impl Account {
    /// Whether it is the CLI's usual sign-in, and not a further account.
    pub fn is_main(&self) -> bool {
        self.name == self.connector.name
    }
}

impl Config {
    pub(super) fn accounts_of(&self, connector: &Arc<Connector>) -> Vec<Account> {
        if self.machine.find(connector.bin()).is_none() {
            return Vec::new();
        }
        let provider = &connector.name;
        let mut dirs = BTreeMap::from([(provider.clone(), None)]);
        let discover = self.settings.discover_accounts != Some(false);
        if let Some(spec) = connector.accounts.as_ref().filter(|_| discover) {
            let found = self.account_dirs(spec);
            dirs.extend(found.map(|(slug, dir)| (format!("{provider}:{slug}"), Some(dir))));
        }
        for (name, pool) in self.settings.pools.iter().filter(|(it, _)| provider_of(it) == provider)
        {
            if let Some(dir) = pool.dir.as_ref().filter(|_| connector.accounts.is_some()) {
                let dir = Some(self.machine.expand(dir));
                dirs.retain(|_, other| *other != dir);
                dirs.insert(name.clone(), dir);
            } else if !pool.env.is_empty() {
                dirs.entry(name.clone()).or_default();
            }
        }
        dirs.into_iter().map(|(name, dir)| self.sign_in_at(name, dir, connector.clone())).collect()
    }

    /// Directories of the user's that hold a further account. No file in them is read.
    fn account_dirs(&self, spec: &AccountDirs) -> impl Iterator<Item = (String, PathBuf)> {
        let home = self.machine.user_home.iter().filter(|_| spec.prefix.is_some());
        let entries = home.flat_map(fs::read_dir).flatten().flatten();
        entries.filter_map(|entry| {
            let name = entry.file_name();
            let slug = name.to_str()?.strip_prefix(spec.prefix.as_ref()?).filter(|s| is_name(s))?;
            let dir = entry.path();
            let is_default = env::var_os(&spec.env).is_some_and(|current| dir == current);
            let is_account = spec.markers.iter().any(|marker| dir.join(marker).exists());
            (is_account && !is_default).then(|| (slug.to_owned(), dir))
        })
    }

    fn sign_in_at(&self, name: String, dir: Option<PathBuf>, connector: Arc<Connector>) -> Account {
        let settings = self.settings.pools.get(&name).cloned().unwrap_or_default();
        let selects = connector.accounts.as_ref().map(|spec| &spec.env).zip(dir);
        let own = settings.env.iter().map(|(key, value)| (key, self.machine.expand(value)));
        let mut env = connector.env.clone();
        for (key, value) in selects.into_iter().chain(own) {
            env.insert(key.clone(), value.to_string_lossy().into_owned());
        }

        let rung = |effort| {
            let own = settings.rungs.get(&effort).cloned().unwrap_or_default();
            let layers = [
                (own.reasoning, "strategy-pool"),
                (self.settings.reasoning.get(&effort).copied(), "strategy-tier"),
                (connector.reasoning.defaults.get(&effort).copied(), "connector"),
            ];
            let reasoning = layers.into_iter().find_map(|(level, source)| Some((level?, source)));
            (effort, Rung { model: own.model.or_else(|| connector.model.clone()), reasoning })
        };
        let held = settings.hold || settings.hold_until.is_some();
        let pool = Pool {
            disabled: settings.enabled == Some(false),
            lanes: settings.lanes.clone().unwrap_or_else(|| connector.lanes.clone()),
            rungs: [Effort::Low, Effort::Medium, Effort::High].map(rung).into(),
            models: connector.known_models.clone(),
            takes_model: connector.model_selection.flag.is_some(),
            reasoning_levels: connector.reasoning.supported(),
            plain_models: connector.reasoning.skip_models.clone(),
            free: settings.free,
            paced_by: settings.window,
            hold: held.then_some(Hold { until: settings.hold_until }),
            reserve_pct: settings.reserve_pct,
            max_concurrent: settings.max_concurrent.map(usize::from),
            ..Pool::new(&name)
        };
        let (sandboxed, key_only) = Default::default();
        Account { name, connector, env, settings, pool, sandboxed, key_only }
    }
}
