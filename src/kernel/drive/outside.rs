//! Supplies the pure decisions with their [`World`]: the clock, the pools and past durations.

use std::cell::Cell;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use jiff::Timestamp;
use jiff::tz::TimeZone;
use tokio::task::JoinSet;

use crate::agent::{in_workspace, process, refresh_meters};
use crate::config::{Config, settings_file};
use crate::kernel::decide::{self, Router, World};
use crate::program::Id;
use crate::route::{Demand, NoPool};
use crate::run::{Event, Failure, FailureKind, Pick, Run, StepRun};
use crate::store::quota::{Claim, Quota};
use crate::store::{self, Durations, Home};

const METER_AGE: Duration = Duration::from_secs(5 * 60);

pub struct Outside {
    pub(super) quota: Quota,
    pub(super) durations: Durations,
    zone: TimeZone,
    depth: u32,
    /// When config.toml last changed, as of its last reading.
    configured_at: Option<SystemTime>,
}

impl Outside {
    pub fn new(config: Arc<Config>) -> Self {
        Self {
            configured_at: None,
            durations: Durations::load(&Home::at(&config.home)),
            quota: Quota::new(&config.home.clone(), config),
            zone: TimeZone::system(),
            depth: process::depth(),
        }
    }

    /// Takes up an edit of config.toml, so that a new hold or reserve counts from the next launch.
    pub(super) fn follow_config(&mut self) {
        let home = &self.quota.config().home;
        let changed_at = settings_file(home).metadata().and_then(|file| file.modified()).ok();
        if std::mem::replace(&mut self.configured_at, changed_at) != changed_at {
            match Config::load(home) {
                Ok(config) => self.quota.reconfigure(Arc::new(config)),
                Err(error) => eprintln!("the run keeps its earlier settings: {error}"),
            }
        }
    }

    /// Reads the stale meters now, and then keeps them fresh until the returned set is dropped.
    pub(super) async fn follow_meters(&self) -> JoinSet<()> {
        refresh_meters(&self.quota, METER_AGE).await;
        let quota = self.quota.clone();
        JoinSet::from_iter([async move {
            loop {
                tokio::time::sleep(METER_AGE).await;
                refresh_meters(&quota, METER_AGE).await;
            }
        }])
    }

    /// The next event, and the claim on a pool that comes with starting an agent.
    pub(super) fn next(&self, run: &Run) -> Option<(Event, Option<Claim>)> {
        let (now, claimed) = (store::now(), Cell::new(None));
        let take = |id: &Id, demand: &Demand| {
            self.guard_depth()?;
            let demand = in_workspace(self.quota.config(), run, demand);
            let (pick, claim) = self.quota.take(&demand, &run.start.run_id, id, now)?;
            claimed.set(Some(claim));
            Ok(pick)
        };
        let event = decide::next(run, &self.world(now, &take))?;
        Some((event, claimed.take()))
    }

    /// The world of a decision that starts nothing, and so claims no pool.
    pub(super) fn consult<T>(&self, run: &Run, decide: impl FnOnce(&World) -> T) -> T {
        let now = store::now();
        decide(&self.world(now, &|_, demand| {
            self.quota.pick(&in_workspace(self.quota.config(), run, demand), now)
        }))
    }

    fn world<'a>(&'a self, now: Timestamp, pick: &'a Router<'a>) -> World<'a> {
        World { now, zone: &self.zone, pick, durations: &self.durations }
    }

    /// The pool that a step would get now. Nothing is claimed or recorded.
    pub fn dry_run(&self, run: &Run, step: &StepRun) -> Result<Pick, NoPool> {
        self.guard_depth()?;
        let demand = decide::demand(run, step, &self.durations);
        self.quota.pick(&in_workspace(self.quota.config(), run, &demand), store::now())
    }

    /// Workers can launch runs of their own, which must not go on without end.
    fn guard_depth(&self) -> Result<(), NoPool> {
        let (depth, limit) = (self.depth, self.quota.config().depth_limit);
        if depth < limit {
            return Ok(());
        }
        let why =
            format!("recursion guard: this is already {depth} runs deep, and the limit is {limit}");
        let failure = Failure::new(FailureKind::Depth, why);
        Err(NoPool { failure, candidates: Vec::new(), impossible: false, probing: false })
    }
}
