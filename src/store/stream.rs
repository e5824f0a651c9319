//! An attempt's stream file: one line per action record, then a last line with the [`Activity`].
//!
//! The last line is rewritten in place. So heartbeats don't grow the file, the live view stays
//! current after the records reach their cap, and a reader needs only the end.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use jiff::Timestamp;

use super::file::read_end;
use crate::run::{Action, Activity, Silence};

const RECORD_BYTES: u64 = 16 << 20;
const LIVE_ACTIONS: usize = 3;
const KEPT_SILENCES: usize = 6;
/// More than the longest last line: its actions have short ids and summaries, and no detail.
const TAIL_BYTES: u64 = 8 << 10;
const ACTION_DELAY: Duration = Duration::from_millis(15);
const HEARTBEAT_DELAY: Duration = Duration::from_secs(1);

/// Gathers actions and heartbeats, and writes them when [`Writer::due`] says so.
pub struct Writer {
    path: PathBuf,
    file: Option<File>,
    cap: u64,
    /// Where the records end and the last line begins.
    written: u64,
    length: u64,
    pending: Vec<u8>,
    activity: Activity,
    due: Option<Instant>,
}

impl Writer {
    pub fn new(path: PathBuf) -> Self {
        Self {
            path,
            file: None,
            cap: RECORD_BYTES,
            written: 0,
            length: 0,
            pending: Vec::new(),
            activity: Activity::default(),
            due: None,
        }
    }

    /// Past the cap only the live view is kept, so nobody need prepare an action's detail.
    pub fn is_full(&self) -> bool {
        self.written + self.pending.len() as u64 >= self.cap
    }

    pub fn record(&mut self, mut action: Action) {
        if !self.is_full() && serde_json::to_writer(&mut self.pending, &action).is_ok() {
            self.pending.push(b'\n');
        }
        action.detail = None;
        let live = &mut self.activity.actions;
        if action.number > self.activity.total {
            self.activity.total = action.number;
            live.push(action);
            live.drain(..live.len().saturating_sub(LIVE_ACTIONS));
        } else if let Some(shown) = live.iter_mut().find(|shown| shown.number == action.number) {
            *shown = action;
        }
        self.write_within(ACTION_DELAY);
    }

    /// The worker wrote `bytes` more to stdout or stderr.
    pub fn heard(&mut self, bytes: usize, at: Timestamp) {
        self.activity.bytes += bytes as u64;
        let ended = Silence { from: self.activity.heard_at.replace(at), to: at };
        let length = |it: &Silence| it.from.map(|from| it.to.duration_since(from));
        let silences = &mut self.activity.silences;
        silences.retain(|it| it.from.is_none() || length(it) > length(&ended));
        silences.push(ended);
        silences.truncate(KEPT_SILENCES);
        self.write_within(HEARTBEAT_DELAY);
    }

    fn write_within(&mut self, delay: Duration) {
        let latest = Instant::now() + delay;
        self.due = Some(self.due.map_or(latest, |due| due.min(latest)));
    }

    /// When to call [`Writer::flush`], if there is anything to write.
    pub fn due(&self) -> Option<Instant> {
        self.due
    }

    pub fn flush(&mut self) -> io::Result<()> {
        self.due = None;
        let mut bytes = std::mem::take(&mut self.pending);
        let records = bytes.len() as u64;
        serde_json::to_writer(&mut bytes, &self.activity)?;
        // Padding covers a longer last line, so that one write does it all.
        bytes
            .resize(bytes.len().max((self.length - self.written).saturating_sub(1) as usize), b' ');
        bytes.push(b'\n');
        let file = match &self.file {
            Some(file) => file,
            None => self.file.insert(File::create(&self.path)?),
        };
        file.write_all_at(&bytes, self.written)?;
        self.length = self.written + bytes.len() as u64;
        self.written += records;
        Ok(())
    }

    /// Writes what is left. A quick worker that showed no action leaves no file.
    pub fn finish(mut self) -> io::Result<()> {
        let worth_keeping = self.file.is_some() || self.activity.total > 0;
        if worth_keeping && self.due.is_some() { self.flush() } else { Ok(()) }
    }
}

/// The latest actions and heartbeat. A missing file has none.
pub fn tail(path: &Path) -> Activity {
    // A read can cross the write that replaces the last line.
    let mut reads = (0..3).map_while(|_| read_end(path, TAIL_BYTES).ok());
    reads
        .find_map(|end| serde_json::from_str(end.trim_end().lines().last()?).ok())
        .unwrap_or_default()
}

/// Every kept action in its latest state, in order. Numbers skip where the cap was reached.
pub fn transcript(path: &Path) -> Vec<Action> {
    let Ok(file) = File::open(path) else { return Vec::new() };
    let mut actions = BTreeMap::new();
    for line in BufReader::new(file).split(b'\n').map_while(Result::ok) {
        if let Ok(action) = serde_json::from_slice::<Action>(&line) {
            actions.insert(action.number, action);
        } else if let Ok(activity) = serde_json::from_slice::<Activity>(&line) {
            for live in activity.actions {
                let detail = actions.remove(&live.number).and_then(|kept| kept.detail);
                actions.insert(live.number, Action { detail, ..live });
            }
        }
    }
    actions.into_values().collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::run::{ActionKind, ActionStatus};

    fn action(number: u64, status: ActionStatus, summary: &str) -> Action {
        Action {
            number,
            id: format!("call-{number}").into(),
            at: Timestamp::UNIX_EPOCH,
            kind: ActionKind::ShellCommand,
            status,
            summary: summary.into(),
            detail: Some("x".repeat(10_000).into()),
        }
    }

    fn numbers(actions: &[Action]) -> Vec<u64> {
        actions.iter().map(|action| action.number).collect()
    }

    #[test]
    fn a_later_record_replaces_an_action() {
        let dir = tempfile::tempdir().unwrap();
        let path = dir.path().join("stream.jsonl");
        let mut writer = Writer::new(path.clone());
        writer.record(action(1, ActionStatus::Running, "cargo test"));
        writer.flush().unwrap();
        assert_eq!(tail(&path).actions[0].status, ActionStatus::Running);
        writer.record(action(1, ActionStatus::Failed, "cargo test"));
        writer.finish().unwrap();
        assert_eq!(transcript(&path), [action(1, ActionStatus::Failed, "cargo test")]);
    }

    #[test]
    fn the_tail_stays_current_past_the_cap() {
        let dir = tempfile::tempdir().unwrap();
        let path = dir.path().join("stream.jsonl");
        let mut writer = Writer { cap: 15_000, ..Writer::new(path.clone()) };
        for number in 1..=100 {
            writer.record(action(
                number,
                ActionStatus::Completed,
                &"y".repeat(number as usize % 7),
            ));
            writer.heard(10, Timestamp::UNIX_EPOCH);
            writer.flush().unwrap();
            assert_eq!((tail(&path).total, tail(&path).bytes), (number, number * 10));
        }
        assert_eq!(numbers(&tail(&path).actions), [98, 99, 100]);
        assert_eq!(numbers(&transcript(&path)), [1, 2, 98, 99, 100]);
        assert!(path.metadata().unwrap().len() < 22_000);
    }

    #[test]
    fn chatter_never_displaces_the_latest_long_silence() {
        let mut writer = Writer::new(PathBuf::new());
        for second in [5, 605, 606, 1006].into_iter().chain(1007..2000) {
            writer.heard(1, Timestamp::from_second(second).unwrap());
        }
        let ends: Vec<_> = writer.activity.silences.iter().map(|it| it.to.as_second()).collect();
        assert_eq!(ends, [5, 605, 1006, 1999]);
    }

    #[test]
    fn a_quick_worker_without_actions_leaves_no_file() {
        let dir = tempfile::tempdir().unwrap();
        let path = dir.path().join("stream.jsonl");
        let mut writer = Writer::new(path.clone());
        writer.heard(3, Timestamp::UNIX_EPOCH);
        writer.finish().unwrap();
        assert!(!path.exists());
        assert_eq!(tail(&path), Activity::default());
    }
}
