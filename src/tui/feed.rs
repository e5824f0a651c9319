//! Reads the home, away from the thread that draws.

use std::collections::HashSet;
use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::time::{Duration, Instant};

use jiff::Timestamp;

use super::scene::{Data, Extra, Papers, SPIN_MILLIS, Shown, Want};
use crate::catalog::{Follower, Hint, Loaded, Scope};
use crate::config::Config;
use crate::program::Id;
use crate::run::Text;
use crate::store::Home;
use crate::store::quota::Quota;
use crate::view::{Commands, FileDiff, Need, QuotaView, RunView};
use crate::workspace::{Credit, SavePoints};

/// Finds dead kernels, and covers file systems that report nothing.
const SWEEP_EVERY: Duration = Duration::from_secs(2);
/// A task, a reply or a diff is shown up to here.
const MAX_FILE_BYTES: u64 = 4 << 20;

pub enum Order {
    Want(Want),
    Hint(Hint),
}

pub struct Feed {
    home: Home,
    commands: Commands,
    follower: Follower,
    /// The follower's versions when `data` was made.
    versions: (u64, u64),
    data: Data,
    /// Kept a turn longer, so that a large run isn't freed on the thread that draws.
    retired: Option<Arc<Shown>>,
    is_quota_due: bool,
}

impl Feed {
    pub fn new(home: &Home, commands: Commands, scope: Scope) -> Self {
        let follower = Follower::new(home, scope);
        Self {
            home: home.clone(),
            commands,
            follower,
            versions: (0, 0),
            data: Data::default(),
            retired: None,
            is_quota_due: false,
        }
    }

    /// Starts a thread that answers each [`Want`], and again whenever the answer changes.
    pub fn spawn(
        home: Home,
        commands: Commands,
        want: Want,
        send: impl Fn(Data) + Send + 'static,
    ) -> Sender<Order> {
        let (orders, inbox) = mpsc::channel();
        let hints = orders.clone();
        std::thread::spawn(move || {
            // The first frame doesn't wait for the history that lies below its edge.
            let mut feed = Self::new(&home, commands, Scope::Recent);
            let first = feed.answer(&want).filter(|it| it.shown.is_some() == want.run.is_some());
            first.into_iter().for_each(|data| send(Data { is_partial: true, ..data }));
            feed.follower.reload(Scope::All);
            feed.follower.watch(move |hint| drop(hints.send(Order::Hint(hint))));
            feed.serve(want, &inbox, send);
        });
        orders
    }

    fn serve(&mut self, mut want: Want, inbox: &Receiver<Order>, send: impl Fn(Data)) {
        let mut hints = HashSet::new();
        let (mut sweep_at, mut read_at, mut cost) =
            (Instant::now() + SWEEP_EVERY, Instant::now(), Duration::ZERO);
        loop {
            let started = Instant::now();
            if started >= sweep_at {
                self.follower.sweep();
                (sweep_at, self.is_quota_due) = (started + SWEEP_EVERY, true);
            }
            if !hints.is_empty() && started >= read_at + patience(&hints, cost) {
                hints.drain().for_each(|hint| self.take(&hint));
                read_at = started;
            }
            if let Some(data) = self.answer(&want) {
                cost = started.elapsed();
                send(data);
            }
            let due = if hints.is_empty() { sweep_at } else { read_at + patience(&hints, cost) };
            let first = match inbox.recv_timeout(due.saturating_duration_since(Instant::now())) {
                Err(RecvTimeoutError::Disconnected) => return,
                first => first.ok(),
            };
            for order in first.into_iter().chain(inbox.try_iter()) {
                match order {
                    Order::Want(wanted) => want = wanted,
                    Order::Hint(hint) => drop(hints.insert(hint)),
                }
            }
        }
    }

    pub fn take(&mut self, hint: &Hint) {
        self.is_quota_due |= *hint == Hint::Everything;
        self.follower.take(hint);
    }

    /// `None` when the last answer still holds.
    pub fn answer(&mut self, want: &Want) -> Option<Data> {
        self.follower.focus_on(want.run.clone());
        let versions = std::mem::replace(&mut self.versions, self.follower.versions);
        let rows_changed = versions.0 != self.versions.0;
        let run_changed = versions.1 != self.versions.1 || want.at != self.data.want.at;
        let is_new = *want != self.data.want;
        if rows_changed {
            let (rows, now) = (self.follower.rows(), Timestamp::now());
            self.data.queue =
                Need::queue(rows.iter().map(|row| &**row), now, &self.commands).into();
            self.data.rows = rows.into();
        }
        let sequence = |data: &Data| data.shown.as_ref().map(|shown| shown.view.sequence);
        let was_at = sequence(&self.data);
        let loaded = self.follower.in_focus();
        if run_changed {
            let shown = loaded.map(|loaded| self.show(loaded, want.at).into());
            self.retired = std::mem::replace(&mut self.data.shown, shown);
        }
        if is_new || run_changed {
            let papers = match (&want.extra, loaded) {
                (Extra::Papers(step, attempt), Some(loaded)) => {
                    Some(self.papers(loaded, step, *attempt))
                }
                _ => None,
            };
            if papers.as_ref() != self.data.papers.as_deref() {
                self.data.papers = papers.map(Arc::new);
            }
        }
        if is_new || was_at != sequence(&self.data) {
            self.data.diff = match (&want.extra, loaded) {
                (Extra::Diff(attempt), Some(loaded)) => Some(self.diff(loaded, attempt).into()),
                _ => None,
            };
        }
        let quota_changed = (is_new || rows_changed || self.is_quota_due) && self.read_quota(want);
        self.data.want.clone_from(want);
        (rows_changed || run_changed || is_new || quota_changed).then(|| self.data.clone())
    }

    /// True when it is different.
    fn read_quota(&mut self, want: &Want) -> bool {
        self.is_quota_due = false;
        let read = || {
            let config = Config::load(self.home.path()).map_err(|error| error.to_string())?;
            let (quota, now) = (Quota::new(self.home.path(), config.into()), Timestamp::now());
            Ok(QuotaView::new(&quota.pools(now), now))
        };
        let quota = (want.extra == Extra::Quota).then(read).map(Arc::new);
        std::mem::replace(&mut self.data.quota, quota) != self.data.quota
    }

    fn show(&self, loaded: &Loaded, at: Option<u64>) -> Shown {
        let replayed = at.map(|sequence| loaded.seen.at(sequence));
        let seen = replayed.as_ref().unwrap_or(&loaded.seen);
        let view = RunView::new(seen, &self.commands);
        Shown { view, run: seen.run().clone(), last_sequence: loaded.seen.run().sequence() }
    }

    fn papers(&self, loaded: &Loaded, step: &Id, attempt: u32) -> Papers {
        let files = loaded.seen.dir.attempt(step, attempt);
        let (task, reply) = (head(&files.task()).into(), head(&files.out()).into());
        Papers { task, reply, transcript: loaded.transcript(step, attempt) }
    }

    fn diff(&self, loaded: &Loaded, attempt: &Option<(Id, u32)>) -> Result<Vec<FileDiff>, Text> {
        let whole = self.data.shown.as_ref().and_then(|shown| shown.view.save_points.as_ref());
        let text = match (attempt, whole) {
            (Some((step, number)), _) => head(&loaded.seen.dir.attempt(step, *number).diff()),
            (None, Some((before, after))) => SavePoints::at(&self.home.savepoints())
                .diff(before, after, Credit::All)
                .map_err(|error| error.to_string())?,
            (None, None) => String::new(),
        };
        Ok(FileDiff::parse(&text))
    }
}

/// How long hints gather. A journal is read at once and a stream at the spinner's pace,
/// but never so often that reading takes more than a fifth of the time.
fn patience(hints: &HashSet<Hint>, cost: Duration) -> Duration {
    let only_streams = hints.iter().all(|hint| matches!(hint, Hint::Files(_)));
    Duration::from_millis(if only_streams { SPIN_MILLIS as u64 } else { 10 }).max(cost * 5)
}

/// Empty when there is no such file.
fn head(path: &Path) -> String {
    let mut bytes = Vec::new();
    let _ = File::open(path).and_then(|file| file.take(MAX_FILE_BYTES).read_to_end(&mut bytes));
    let mut text = String::from_utf8_lossy(&bytes).into_owned();
    if bytes.len() as u64 == MAX_FILE_BYTES {
        text += &format!("\n\nThe rest is in {}", path.display());
    }
    text
}
