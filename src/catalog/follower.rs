//! Keeps every run's row current, with one file watcher and a slow sweep behind it.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use jiff::Timestamp;
use notify::{Config, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};

use super::index::scan;
use super::stamp::Stamp;
use super::{Loaded, Scope, run_names};
use crate::program::Id;
use crate::store::{Home, RunDir};
use crate::view::Row;

/// How many finished runs one sweep looks at, in case one was reopened without a file event.
const SWEEP_SLICE: usize = 50;

/// A file event. It only says where to look.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Hint {
    /// A run's directory came, went, or its journal grew.
    Run(Id),
    /// One of a run's other files changed.
    Files(Id),
    /// Events were lost.
    Everything,
}

impl Hint {
    fn of(path: &Path, workflows: &Path) -> Option<Self> {
        let mut names = path.strip_prefix(workflows).ok()?.iter().filter_map(|name| name.to_str());
        let id = names.next().filter(|name| !name.starts_with('.'))?.into();
        Some(match names.next() {
            None | Some("events.jsonl" | "state.json" | "cancellation.json") => Self::Run(id),
            Some(_) => Self::Files(id),
        })
    }
}

struct Followed {
    dir: RunDir,
    stamp: Stamp,
    row: Arc<Row>,
    /// Kept while it is live or in focus.
    loaded: Option<Box<Loaded>>,
}

impl Followed {
    fn unread(dir: RunDir) -> Self {
        Self { dir, stamp: Stamp::default(), row: Arc::default(), loaded: None }
    }
}

pub struct Follower {
    home: Home,
    runs: BTreeMap<Id, Followed>,
    focus: Option<Id>,
    /// `None` when the system has no watcher to spare. The sweep then does it all.
    watcher: Option<RecommendedWatcher>,
    watched: HashSet<PathBuf>,
    listed_at: Option<std::time::SystemTime>,
    swept: usize,
    /// Counts the changes to any row, and to the run in focus.
    pub versions: (u64, u64),
}

impl Follower {
    pub fn new(home: &Home, scope: Scope) -> Self {
        let mut follower = Self {
            home: home.clone(),
            runs: BTreeMap::new(),
            focus: None,
            watcher: None,
            watched: HashSet::new(),
            listed_at: None,
            swept: 0,
            versions: (0, 0),
        };
        follower.reload(scope);
        follower
    }

    /// Starts watching. Hints go to `hint` on another thread, and come back through [`Self::take`].
    pub fn watch(&mut self, hint: impl Fn(Hint) + Send + 'static) {
        let workflows = self.home.workflows();
        let on_event = move |event: notify::Result<notify::Event>| match event {
            Ok(event) if !event.need_rescan() => {
                event.paths.iter().filter_map(|path| Hint::of(path, &workflows)).for_each(&hint);
            }
            _ => hint(Hint::Everything),
        };
        // Without the mask, our own reading would count as a change.
        let config = Config::default().with_event_kinds(EventKindMask::CORE);
        self.watcher = RecommendedWatcher::new(on_event, config).ok();
        self.sweep();
    }

    /// Newest first.
    pub fn rows(&self) -> Vec<Arc<Row>> {
        let mut rows: Vec<_> = self.runs.values().rev().map(|run| run.row.clone()).collect();
        rows.sort_by_key(|row| Reverse(row.started_at));
        rows
    }

    /// Keeps this run loaded, whatever the scope, and follows its streams too.
    pub fn focus_on(&mut self, id: Option<Id>) {
        if id != self.focus {
            if let Some(id) = id.as_ref().filter(|id| !self.runs.contains_key(*id)) {
                self.runs.insert(id.clone(), Followed::unread(self.home.run_dir(id)));
            }
            let left = std::mem::replace(&mut self.focus, id);
            left.into_iter().chain(self.focus.clone()).for_each(|id| self.look(&id));
            self.versions.1 += 1;
        }
    }

    pub fn in_focus(&self) -> Option<&Loaded> {
        self.runs.get(self.focus.as_ref()?)?.loaded.as_deref()
    }

    pub fn take(&mut self, hint: &Hint) {
        match hint {
            Hint::Run(id) if self.runs.contains_key(id) => self.look(id),
            Hint::Run(_) => self.list(),
            Hint::Files(id) if self.focus.as_ref() == Some(id) => self.look(id),
            Hint::Files(_) => {}
            Hint::Everything => {
                self.reload(Scope::All);
                self.sweep();
            }
        }
    }

    /// Finds what no file event reports: dead kernels, and anything on a silent file system.
    pub fn sweep(&mut self) {
        self.set_watched(self.home.workflows(), true);
        if self.home.workflows().metadata().and_then(|it| it.modified()).ok() != self.listed_at {
            self.list();
        }
        let now = Timestamp::now();
        self.swept = if self.swept >= self.runs.len() { 0 } else { self.swept };
        let slice = self.swept..self.swept + SWEEP_SLICE;
        self.swept = slice.end;
        let is_due = |(place, (id, run)): &(usize, (&Id, &Followed))| {
            is_current(&run.row, now) || slice.contains(place) || self.focus.as_ref() == Some(id)
        };
        let due: Vec<_> =
            self.runs.iter().enumerate().filter(is_due).map(|it| it.1.0.clone()).collect();
        due.iter().for_each(|id| self.look(id));
    }

    fn reload(&mut self, scope: Scope) {
        self.runs.clear();
        self.widen(scope);
        self.versions.1 += 1;
    }

    /// Adds the runs in `scope` that it doesn't follow yet.
    pub fn widen(&mut self, scope: Scope) {
        scan(&self.home, scope, |dir, stamp, row| {
            let followed = Followed { dir, stamp, row: row.into(), loaded: None };
            self.runs.entry(followed.dir.id.clone()).or_insert(followed);
            true
        });
        self.versions.0 += 1;
    }

    /// Notices the runs that came and went.
    fn list(&mut self) {
        self.listed_at = self.home.workflows().metadata().and_then(|it| it.modified()).ok();
        let mut differing: HashSet<_> = self.runs.keys().cloned().collect();
        for dir in run_names(&self.home).map(|name| self.home.run_dir(&name)) {
            let id = dir.id.clone();
            if !differing.remove(&id) {
                self.runs.insert(id.clone(), Followed::unread(dir));
                differing.insert(id);
            }
        }
        differing.iter().for_each(|id| self.look(id));
    }

    fn look(&mut self, id: &Id) {
        let is_in_focus = self.focus.as_ref() == Some(id);
        let Some(run) = self.runs.get_mut(id) else { return };
        let (path, stamp) = (run.dir.path.clone(), Stamp::of(&run.dir));
        if stamp == Stamp::default() && path.symlink_metadata().is_err() {
            self.runs.remove(id);
            self.versions = (self.versions.0 + 1, self.versions.1 + 1);
            self.set_watched(path, false);
            return;
        }
        let must_load =
            stamp != run.stamp || run.row.run_id != *id || is_in_focus || run.row.status.is_live();
        let has_changed = match &mut run.loaded {
            Some(loaded) => loaded.refresh(),
            None => {
                run.loaded = must_load.then(|| Loaded::brief(run.dir.clone()).into());
                must_load
            }
        };
        run.stamp = stamp;
        if let Some(row) = run.loaded.as_ref().filter(|_| has_changed).map(|loaded| loaded.row()) {
            self.versions.0 += u64::from(row != *run.row);
            self.versions.1 += u64::from(is_in_focus);
            run.row = row.into();
        }
        run.loaded.take_if(|_| !is_in_focus && !run.row.status.is_live());
        let deserves_watch = is_in_focus || is_current(&run.row, Timestamp::now());
        if self.set_watched(path, deserves_watch) {
            // Whatever was written before the watch began raised no event.
            self.look(id);
        }
    }

    /// True when a watch began.
    fn set_watched(&mut self, dir: PathBuf, wanted: bool) -> bool {
        let Some(watcher) = &mut self.watcher else { return false };
        if !wanted && self.watched.remove(&dir) {
            let _ = watcher.unwatch(&dir);
        }
        wanted
            && !self.watched.contains(&dir)
            && watcher.watch(&dir, RecursiveMode::NonRecursive).is_ok()
            && self.watched.insert(dir)
    }
}

fn is_current(row: &Row, now: Timestamp) -> bool {
    row.is_open() || !row.pressing_needs(now).is_empty()
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::sync::mpsc;
    use std::time::Duration;

    use super::*;
    use crate::run::{Event, RunStatus, Start};
    use crate::store::{self, Journal, Lease};
    use crate::view::Standing;

    fn start(home: &Home) -> (RunDir, Journal) {
        let start = Start { run_id: home.new_run_id(store::now()), ..Start::default() };
        let (dir, lease) = home.create_run(start, store::now()).unwrap();
        (dir.clone(), Journal::open(&dir, lease).unwrap())
    }

    fn finish(journal: &mut Journal) {
        let end =
            Event::RunFinished { status: RunStatus::Completed, verified: false, reason: "".into() };
        journal.append(end, None).unwrap();
    }

    fn statuses(follower: &Follower) -> Vec<Standing> {
        follower.rows().iter().map(|row| row.status).collect()
    }

    #[test]
    fn the_sweep_alone_finds_new_runs_dead_kernels_and_replaced_journals() {
        let scratch = tempfile::tempdir().unwrap();
        let home = Home::at(scratch.path());
        let mut follower = Follower::new(&home, Scope::All);
        let mut swept = || {
            follower.sweep();
            statuses(&follower)
        };
        let (dir, journal) = start(&home);
        assert_eq!(swept(), [Standing::Queued]);
        drop(journal);
        assert_eq!(swept(), [Standing::Interrupted]);

        finish(&mut Journal::open(&dir, Lease::take(&dir).unwrap().unwrap()).unwrap());
        let whole = fs::read(dir.journal()).unwrap();
        for (length, expected) in
            [(whole.len() - 9, Standing::Interrupted), (whole.len(), Standing::Completed)]
        {
            fs::write(dir.path.join("draft"), &whole[..length]).unwrap();
            fs::rename(dir.path.join("draft"), dir.journal()).unwrap();
            assert_eq!(swept(), [expected]);
        }
    }

    #[test]
    fn only_open_runs_are_watched_and_reading_raises_no_event() {
        let scratch = tempfile::tempdir().unwrap();
        let home = Home::at(scratch.path());
        let (finished, mut journal) = start(&home);
        finish(&mut journal);
        drop(journal);
        let ((read, _kernel), (written, mut journal)) = (start(&home), start(&home));
        let (mut follower, (sender, hints)) = (Follower::new(&home, Scope::All), mpsc::channel());
        follower.watch(move |hint| drop(sender.send(hint)));
        assert_eq!(follower.watched, HashSet::from([home.workflows(), read.path, written.path]));

        follower.focus_on(Some(read.id));
        finish(&mut journal);
        let next = || hints.recv_timeout(Duration::from_secs(60)).unwrap();
        assert_eq!(next(), Hint::Run(written.id));

        drop(Journal::open(&finished, Lease::take(&finished).unwrap().unwrap()));
        while next() != Hint::Run(finished.id.clone()) {}
    }
}
