//! The dispatcher. It alone writes the journal; workers and checks only report back to it.

mod attempt;
mod awake;
mod measure;
mod notifier;
mod offline;
mod outside;
mod signals;
mod site;
mod stages;
mod stalls;
mod work;

use std::collections::HashMap;
use std::io;
use std::sync::Arc;
use std::time::Duration;

use tokio::task::JoinSet;

use self::notifier::Notifier;
pub use self::offline::{serve_inbox, wind_down};
pub use self::outside::Outside;
pub use self::signals::Signals;
use self::site::Site;
use self::stages::Stage;
use self::stalls::Silence;
use crate::agent::{Stop, process};
use crate::config::{Config, ConfigError};
use crate::program::Id;
use crate::run::{Event, Record, Reset, ResetCause, Role, Run, RunStatus, Status, some_of};
use crate::store::quota::Claim;
use crate::store::{self, Journal, Presence, RunDir, StoreError, Watch};
use crate::workspace::WorkspaceError;

#[derive(Debug, thiserror::Error)]
pub enum KernelError {
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error(transparent)]
    Config(#[from] ConfigError),
    #[error(transparent)]
    Workspace(#[from] WorkspaceError),
    #[error("cannot listen for signals: {0}")]
    Signals(io::Error),
    #[error("a task of the kernel panicked: {0}")]
    Panic(#[from] tokio::task::JoinError),
}

/// Runs the journal's run until it ends, waits for its caller, or is stopped by a signal.
///
/// On an error, the workers are stopped and the run is left for `workflow resume`.
pub async fn drive(
    dir: &RunDir,
    journal: &mut Journal,
    observer: &mut dyn FnMut(&Run, &Record),
) -> Result<(), KernelError> {
    let driven = async { Kernel::new(dir, journal, observer)?.run().await }.await;
    if let Err(error) = &driven
        && journal.run().status.needs_kernel()
    {
        // If the journal is what failed, readers see a dead kernel, which resumes the same way.
        let _ = journal.append(Event::RunInterrupted { why: error.to_string().into() }, None);
    }
    driven.and(journal.sync().map_err(KernelError::from))
}

/// What the kernel holds for an attempt that is under way.
#[derive(Default)]
struct Underway {
    stop: Stop,
    /// Counts as work in flight on its pool, for every run in the home.
    claim: Option<Claim>,
    /// Held by a writer in the shared workspace, until its changes are measured.
    presence: Option<Presence>,
    silence: Silence,
}

struct Kernel<'a> {
    journal: &'a mut Journal,
    observer: &'a mut dyn FnMut(&Run, &Record),
    site: Arc<Site>,
    outside: Outside,
    notifier: Notifier,
    underway: HashMap<Id, Underway>,
    stages: JoinSet<(Id, Stage)>,
    /// The signal that is ending this kernel.
    halting: Option<&'static str>,
}

impl<'a> Kernel<'a> {
    fn new(
        dir: &RunDir,
        journal: &'a mut Journal,
        observer: &'a mut dyn FnMut(&Run, &Record),
    ) -> Result<Self, KernelError> {
        let config = Arc::new(Config::load(dir.home.path())?);
        journal.sync_in_background()?;
        Ok(Self {
            outside: Outside::new(Arc::clone(&config)),
            notifier: Notifier::new(config.settings.notify.clone()),
            site: Arc::new(Site::open(dir, journal.run(), &config)?),
            underway: HashMap::new(),
            stages: JoinSet::new(),
            halting: None,
            journal,
            observer,
        })
    }

    async fn run(mut self) -> Result<(), KernelError> {
        let ran = self.dispatch().await;
        // After an error, nothing may go on working with nobody to record it.
        self.underway.values().for_each(|underway| underway.stop.request());
        while self.stages.join_next().await.is_some() {}
        self.notifier.finish().await;
        ran
    }

    async fn dispatch(&mut self) -> Result<(), KernelError> {
        let mut signals = Signals::start().map_err(KernelError::Signals)?;
        let inbox = Watch::new(&[&self.site.dir.inbox()]);
        let _awake = self.journal.run().settings().unattended.then(awake::keep_awake);
        self.attach().await?;
        let _meters = self.outside.follow_meters().await;
        let mut slow_timer = tokio::time::interval(Duration::from_secs(1));
        slow_timer.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Skip);
        loop {
            self.advance()?;
            if self.stages.is_empty() && self.journal.run().status != RunStatus::Running {
                return Ok(());
            }
            tokio::select! {
                biased;
                name = signals.next() => self.halting = Some(name),
                () = inbox.notified() => self.serve_inbox()?,
                _ = slow_timer.tick() => {
                    self.serve_inbox()?;
                    self.watch_for_stalls()?;
                }
                Some(done) = self.stages.join_next() => {
                    let (id, stage) = done?;
                    self.absorb(&id, stage)?;
                }
            }
        }
    }

    /// Takes over from whatever kernel came before.
    async fn attach(&mut self) -> Result<(), KernelError> {
        let run = self.journal.run();
        if run.active().next().is_some() {
            process::end_tagged(&run.start.run_id).await;
        }
        let lost = self.lost_outputs();
        let pools = self.outside.quota.pools(store::now());
        let pools = pools.into_iter().map(|pool| pool.name.into()).collect();
        self.commit(Event::KernelAttached { pid: std::process::id(), pools })?;
        if !lost.is_empty() {
            let reset = Reset { cause: ResetCause::LostOutput, ids: lost, ..Reset::default() };
            self.commit(reset.into())?;
        }
        self.serve_inbox()?;
        let open: Vec<_> = self.journal.run().active().map(|(node, ..)| node.id.clone()).collect();
        open.iter().try_for_each(|id| self.take_over(id))
    }

    /// The steps of the last kernel whose outputs a power cut kept from the disk.
    fn lost_outputs(&self) -> Vec<Id> {
        let run = self.journal.run();
        let Some(last) = run.kernel.as_ref().filter(|kernel| !kernel.finished_run) else {
            return Vec::new();
        };
        let done = run
            .steps()
            .filter(|(node, step)| node.status == Status::Succeeded && !step.def.is_outward());
        let lost = done.filter(|(_, step)| {
            let attempt =
                step.latest().filter(|it| it.sequence > last.sequence && step.acceptance.is_none());
            step.role == Role::Work && attempt.is_some_and(|it| self.site.has_lost_output(it))
        });
        lost.map(|(node, _)| node.id.clone()).collect()
    }

    /// Commits every decision that can be made now, and stops the attempts that should stop.
    fn advance(&mut self) -> Result<(), KernelError> {
        self.outside.follow_config();
        while self.halting.is_none()
            && let Some((mut event, claim)) = self.outside.next(self.journal.run())
        {
            if let Event::RunFinished { status: RunStatus::Completed, reason, .. } = &mut event {
                let left = self.site.commit_the_rest(self.journal.run())?;
                if !left.is_empty() {
                    let (left, tree) = (some_of(&left), self.site.workdir.display());
                    *reason = format!("{reason} · not on the branch: {left} (see {tree})").into();
                }
            }
            if let Event::AttemptStarted(start) = self.commit(event)?.event {
                self.begin(&start.action_id, claim)?;
            }
        }
        for (node, _, attempt) in self.journal.run().active() {
            let should_stop = attempt.stop.is_some() || self.halting.is_some();
            if should_stop && let Some(underway) = self.underway.get(&node.id) {
                underway.stop.request();
            }
        }
        let is_running = self.journal.run().status == RunStatus::Running;
        if let Some(signal) = self.halting.filter(|_| self.stages.is_empty() && is_running) {
            let why = format!("its kernel was stopped by {signal}").into();
            self.commit(Event::RunInterrupted { why })?;
        }
        Ok(())
    }

    fn commit(&mut self, event: Event) -> Result<Record, KernelError> {
        let record = self.journal.append(event, None)?;
        self.announce(&record);
        Ok(record)
    }

    fn announce(&mut self, record: &Record) {
        (self.observer)(self.journal.run(), record);
        self.notifier.consider(self.journal.run(), record);
    }

    fn serve_inbox(&mut self) -> Result<(), KernelError> {
        for record in serve_inbox(&self.site.dir, self.journal)? {
            self.announce(&record);
        }
        Ok(())
    }
}
