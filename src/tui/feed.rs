//! Reads the home, away from the thread that draws.

use std::collections::HashSet;
use std::error::Error;
use std::fs::File;
use std::io::Read;
use std::mem::{replace, take};
use std::path::Path;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::time::{Duration, Instant};

use jiff::Timestamp;
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;

use super::app::App;
use super::data::{Data, Extra, Listing, Papers, Shown, Want, Wanted};
use super::ui::SPIN_MILLIS;
use crate::catalog::{Follower, Hint, Loaded, Scope};
use crate::config::Config;
use crate::control;
use crate::run::{Caps, Request};
use crate::store::Home;
use crate::store::quota::Quota;
use crate::view::{Commands, FileDiff, QuotaView, RunView};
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
    /// Kept until the next turn, so that a large run isn't freed on the thread that draws.
    retired: Option<Arc<Shown>>,
    /// The run being replayed, with all its events. The follower keeps only the latest.
    replayed: Option<Loaded>,
    /// The follower knows every run.
    is_whole: bool,
    /// What changes with time alone is looked at again.
    is_due: bool,
}

impl Feed {
    pub fn new(home: &Home, commands: Commands, scope: Scope) -> Self {
        Self {
            home: home.clone(),
            commands,
            follower: Follower::new(home, scope),
            versions: (0, 0),
            data: Data::default(),
            retired: None,
            replayed: None,
            is_whole: scope == Scope::All,
            is_due: false,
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
            first.into_iter().for_each(&send);
            feed.follower.widen(Scope::All);
            feed.is_whole = true;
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
                (sweep_at, self.is_due, self.retired) = (started + SWEEP_EVERY, true, None);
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
        self.is_due |= *hint == Hint::Everything;
        self.follower.take(hint);
    }

    /// Draws `app`, once it has all that it asks for.
    pub fn settle(&mut self, app: &mut App, area: Rect) -> Buffer {
        loop {
            let frame = app.draw(area);
            match self.answer(&app.want()) {
                Some(data) => app.receive(data),
                None => return frame,
            }
        }
    }

    /// `None` when the last answer still holds.
    pub fn answer(&mut self, want: &Want) -> Option<Data> {
        self.follower.focus_on(want.run.clone());
        let versions = replace(&mut self.versions, self.follower.versions);
        let (is_due, was) = (take(&mut self.is_due), replace(&mut self.data.want, want.clone()));

        let has_expired = is_due && self.data.listing.has_expired();
        let rows_changed = versions.0 != self.versions.0 || has_expired;
        if rows_changed {
            let listing = Listing::new(self.follower.rows(), self.is_whole, &self.commands);
            self.data.listing = listing.into();
        }
        let run_changed = versions.1 != self.versions.1 || want.at != was.at;
        if run_changed {
            let shown = self.show().map(Arc::new);
            self.retired = replace(&mut self.data.shown, shown);
        }
        let views =
            self.retired.as_ref().zip(self.data.shown.as_ref()).map(|it| (&it.0.view, &it.1.view));
        let is_stale = match (&want.extra, views) {
            _ if *want != was => true,
            (Some(Wanted::Quota), _) => rows_changed || is_due,
            (Some(Wanted::Diff(None)), Some((old, new))) => {
                run_changed && old.save_points != new.save_points
            }
            (Some(Wanted::Diff(_)), Some((old, new))) => {
                run_changed && old.sequence != new.sequence
            }
            _ => run_changed,
        };
        let extra_changed = is_stale && self.read_extra();
        (rows_changed || run_changed || extra_changed || *want != was).then(|| self.data.clone())
    }

    /// True when it is different. Otherwise it keeps its identity.
    fn read_extra(&mut self) -> bool {
        let extra = self.extra().unwrap_or_else(|why| Some(Extra::Failed(why.to_string().into())));
        let is_different = extra != self.data.extra;
        if is_different {
            self.data.extra = extra;
        }
        is_different
    }

    fn show(&mut self) -> Option<Shown> {
        let (kept, present) = (self.replayed.take(), &self.follower.in_focus()?.seen);
        let past = self.data.want.at.map(|sequence| {
            let kept = kept.filter(|it| it.seen.dir == present.dir);
            let whole = kept.unwrap_or_else(|| Loaded::open(present.dir.clone()));
            let whole = self.replayed.insert(whole);
            whole.refresh();
            whole.seen.at(sequence)
        });
        let seen = past.as_ref().unwrap_or(present);
        let resume = control::preview(seen.run(), &Request::Resume { caps: Caps::default() });
        Some(Shown {
            seen: seen.latest(),
            view: RunView::new(seen, &self.commands),
            last_sequence: present.run().sequence(),
            why_not_resume: resume.err().map(|refusal| refusal.why),
        })
    }

    fn extra(&self) -> Result<Option<Extra>, Box<dyn Error>> {
        let whole = self.data.shown.as_ref().and_then(|shown| shown.view.save_points.as_ref());
        let diff = |text: &str| Extra::Diff(FileDiff::parse(text).into());
        Ok(Some(match (&self.data.want.extra, self.follower.in_focus(), whole) {
            (Some(Wanted::Quota), ..) => {
                let (config, now) = (Config::load(self.home.path())?, Timestamp::now());
                let pools = Quota::new(self.home.path(), config.into()).pools(now);
                Extra::Quota(QuotaView::new(&pools, now).into())
            }
            (Some(Wanted::Papers(step, attempt)), Some(loaded), _) => {
                let files = loaded.seen.dir.attempt(step, *attempt);
                let (task, reply) = (head(&files.task()).into(), head(&files.out()).into());
                let transcript = loaded.transcript(step, *attempt);
                Extra::Papers(Papers { task, reply, transcript }.into())
            }
            (Some(Wanted::Diff(Some((step, attempt)))), Some(loaded), _) => {
                diff(&head(&loaded.seen.dir.attempt(step, *attempt).diff()))
            }
            (Some(Wanted::Diff(None)), _, Some((before, after))) => {
                diff(&SavePoints::at(&self.home.savepoints()).diff(before, after, Credit::All)?)
            }
            (Some(Wanted::Diff(None)), _, None) => diff(""),
            _ => return Ok(None),
        }))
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
