//! What all runs in a home know about each pool: its meters, its rest, and its work in flight.
//!
//! All of it is advice that can be learned again, so a file that can't be read or written never
//! fails a step.

mod inflight;
mod record;
#[cfg(test)]
mod tests;

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};

use super::file;
use crate::config::{Account, Config};
use crate::route::{self, Demand, Flight, Meter, NoPool, Pool};
use crate::run::{FailureKind, Pick, Worked};
pub use inflight::Claim;
use inflight::Ledger;
use record::Record;

#[derive(Clone)]
pub struct Quota {
    dir: PathBuf,
    config: Arc<Config>,
    ledger: Arc<Ledger>,
    opened_at: Timestamp,
}

impl Quota {
    pub fn new(home: &Path, config: Arc<Config>) -> Self {
        let ledger = Arc::new(Ledger::new(home.join("inflight")));
        Self { dir: home.join("quota"), config, ledger, opened_at: Timestamp::now() }
    }

    /// Goes on under new settings, with the same work in flight.
    pub fn reconfigure(&mut self, config: Arc<Config>) {
        self.config = config;
    }

    pub fn config(&self) -> &Arc<Config> {
        &self.config
    }

    /// Every pool as it stands. Writes nothing and starts nothing.
    pub fn pools(&self, now: Timestamp) -> Vec<Pool> {
        let flights = self.ledger.flights();
        let pool = |account: &Account| {
            let mut pool = self.read(&account.name).describe(account, now);
            pool.inflight = flights.iter().filter(|one| *one.pool == pool.name).cloned().collect();
            // Whoever starts a run after a failed sign-in has probably signed in first.
            if let Some(rest) = pool.rest.as_mut().filter(|rest| rest.kind == FailureKind::Auth)
                && rest.since < self.opened_at
            {
                pool.doubted = rest.until > now;
                rest.until = rest.since;
            }
            pool
        };
        self.config.accounts.iter().map(pool).collect()
    }

    /// The pick that a step would get now, for a dry run.
    pub fn pick(&self, demand: &Demand, now: Timestamp) -> Result<Pick, NoPool> {
        route::pick(&self.pools(now), demand, now).map_err(|mut none| {
            if self.config.accounts.is_empty() {
                let advice = self.config.no_agent_advice();
                none.failure.message = format!("{}: {advice}", none.failure.message).into();
            }
            none
        })
    }

    /// Picks and claims as one act, so that two runs never both send the step that probes a pool.
    pub fn take(
        &self,
        demand: &Demand,
        run_id: &str,
        step: &str,
        now: Timestamp,
    ) -> Result<(Pick, Claim), NoPool> {
        let _turn = self.lock();
        let pick = self.pick(demand, now)?;
        let claim = self.claim(&pick, run_id, step, now);
        Ok((pick, claim))
    }

    /// Counts as work in flight until it is dropped or this process dies.
    pub fn claim(&self, pick: &Pick, run_id: &str, step: &str, now: Timestamp) -> Claim {
        self.ledger.claim(Flight {
            pool: pick.pool.clone(),
            run_id: run_id.into(),
            step: step.into(),
            started_at: now,
            expected_minutes: pick.forecast.expected_minutes.unwrap_or_default(),
        })
    }

    /// Learns from an attempt that ended, before its claim is dropped. Fills in its share of the
    /// subscription, and the reset of a limit when only the meter knows it.
    pub fn report(&self, pick: &Pick, worked: &mut Worked, meters: &[Meter], now: Timestamp) {
        let Some(account) = self.config.account(&pick.pool) else { return };
        let mut rest = None;
        let _ = self.update(&account.name, |record| {
            let alone = || self.ledger.flights().iter().filter(|f| f.pool == pick.pool).count() < 2;
            record.account_for(account, worked, meters, alone, now);
            record.judge(pick, worked, now);
            rest = record.rest.clone().filter(|rest| rest.kind == FailureKind::Auth);
        });
        let group = &account.connector.credential_group;
        for other in self.config.accounts.iter().filter(|_| group.is_some() && rest.is_some()) {
            // Further accounts of a CLI have sign-ins of their own.

            if other.connector.credential_group == *group && other.is_main() && account.is_main() {
                let _ = self.update(&other.name, |record| record.rest = rest.clone());
            }
        }
    }

    /// Forgets a pool's rest, spent windows and refused models, for a user who knows better.
    pub fn wake(&self, pool: &str) -> io::Result<()> {
        self.update(pool, Record::wake)
    }

    /// Whether the pool's meters were read, or asked for, at or after `since`.
    pub fn asked_since(&self, pool: &str, since: Timestamp) -> bool {
        self.read(pool).asked_at.is_some_and(|asked| asked >= since)
    }

    /// The file whose lock is held by whoever is asking the pool's CLI for its meters.
    pub fn refresh_lock(&self, pool: &str) -> io::Result<File> {
        self.open(&format!("{pool}.refresh"))
    }

    /// Records the answer to a refresh. An empty one still counts, so it isn't asked again at once.
    pub fn refreshed(&self, pool: &str, meters: &[Meter], now: Timestamp) -> io::Result<()> {
        self.update(pool, |record| {
            record.observe(meters);
            record.asked_at = Some(now);
        })
    }

    fn file(&self, pool: &str) -> PathBuf {
        self.dir.join(format!("{pool}.json"))
    }

    fn read(&self, pool: &str) -> Record {
        let bytes = fs::read(self.file(pool)).ok();
        bytes.and_then(|bytes| serde_json::from_slice(&bytes).ok()).unwrap_or_default()
    }

    fn update(&self, pool: &str, change: impl FnOnce(&mut Record)) -> io::Result<()> {
        let _turn = self.lock();
        let before = self.read(pool);
        let mut record = before.clone();
        change(&mut record);
        if record == before { Ok(()) } else { file::write_json(&self.file(pool), &record) }
    }

    fn open(&self, name: &str) -> io::Result<File> {
        let open = || File::options().create(true).append(true).open(self.dir.join(name));
        open().or_else(|_| file::create_private_dir(&self.dir).and_then(|()| open()))
    }

    fn lock(&self) -> Option<file::Locked> {
        self.open("lock").ok().filter(|file| file.lock().is_ok()).map(file::Locked)
    }
}

fn later(at: Timestamp, minutes: f64) -> Timestamp {
    let span = SignedDuration::try_from_secs_f64(minutes * 60.0).unwrap_or_default();
    at.checked_add(span).unwrap_or(at)
}
