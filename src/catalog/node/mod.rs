//! Runs that the Node tool wrote in the same home, translated into our own records.
//!
//! Nothing outside this module knows their format, and only [`cancel`] writes among their files.
//! Their keys vary between releases, so each is read by itself, and a missing one is left unknown.

mod attempt;
mod legacy;
mod program;
mod stream;
mod translate;

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use jiff::{SignedDuration, Timestamp};
use rustix::process::{Pid, test_kill_process};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

pub(super) use stream::transcript;

use super::stamp::{Stamp, modified};
use crate::run::{Activity, Text};
use crate::store::{RunDir, file};
use crate::view::{Observed, Origin};

const STATE_VERSION: &str = "bullswarm.workflow.state.v2";
/// Its kernel rewrites the state every ten seconds.
const HEARTBEAT_LIMIT: SignedDuration = SignedDuration::from_secs(120);
/// For a state that names no kernel.
const SILENCE_LIMIT: SignedDuration = SignedDuration::from_secs(600);

pub(super) fn state_file(dir: &RunDir) -> PathBuf {
    dir.path.join("state.json")
}

pub(super) fn cancellation_file(dir: &RunDir) -> PathBuf {
    dir.path.join("cancellation.json")
}

/// Our own runs have neither file.
pub fn wrote(dir: &RunDir) -> bool {
    state_file(dir).exists() || dir.path.join("report.json").exists()
}

fn read_json(path: &Path) -> io::Result<Value> {
    Ok(serde_json::from_slice(&fs::read(path)?)?)
}

/// Like their own readers, it skips broken lines.
fn read_lines(path: &Path) -> Vec<Value> {
    let bytes = fs::read(path).unwrap_or_default();
    bytes.split(|&byte| byte == b'\n').filter_map(|it| serde_json::from_slice(it).ok()).collect()
}

fn field<T: DeserializeOwned>(value: &Value) -> Option<T> {
    T::deserialize(value).ok()
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn text(value: &Value) -> Text {
    value.as_str().unwrap_or_default().into()
}

/// Reads a type whose fields all have defaults, leaving out the keys that don't fit it.
fn lenient<T: DeserializeOwned + Default>(value: &Value) -> T {
    field(value).unwrap_or_else(|| {
        let mut object = value.as_object().cloned().unwrap_or_default();
        object.retain(|key, value| field::<T>(&json!({ key: value })).is_some());
        field(&object.into()).unwrap_or_default()
    })
}

/// Keeps one of their runs current.
#[derive(Debug, Default)]
pub(super) struct Reader {
    stamp: Option<Stamp>,
    state: Value,
    damage: Option<Text>,
}

impl Reader {
    /// Returns whether it read the run anew.
    pub fn refresh(&mut self, seen: &mut Observed) -> bool {
        let stamp = Stamp::of(&seen.dir);
        let is_stale = self.stamp.replace(stamp) != Some(stamp);
        if is_stale {
            self.load(seen);
        }
        seen.damage.clone_from(&self.damage);
        seen.kernel_died = seen.run().status.needs_kernel() && !self.has_kernel(&seen.dir);
        is_stale
    }

    fn load(&mut self, seen: &mut Observed) {
        let (dir, file) = (&seen.dir, state_file(&seen.dir));
        (self.state, self.damage) = match read_json(&file) {
            Ok(state) => (state, None),
            Err(error) if error.kind() == io::ErrorKind::NotFound => (Value::Null, None),
            Err(error) => {
                seen.origin = Origin::Node;
                self.damage = Some(format!("cannot read {}: {error}", file.display()).into());
                return;
            }
        };
        let optional = |path: PathBuf| read_json(&path).unwrap_or_default();
        let (origin, records) = if self.state["schemaVersion"] == STATE_VERSION {
            let (cancellation, result) = (optional(cancellation_file(dir)), optional(dir.result()));
            let events = read_lines(&dir.journal());
            (Origin::Node, translate::run(&self.state, &events, &cancellation, &result))
        } else {
            let report = optional(dir.path.join("report.json"));
            (Origin::Legacy, legacy::records(dir, &self.state, &report))
        };
        (seen.origin, seen.story) = (origin, records.into_iter().collect());
    }

    fn has_kernel(&self, dir: &RunDir) -> bool {
        let age = |at: Timestamp| Timestamp::now().duration_since(at);
        let runner = &self.state["runner"];
        let pid = field::<u32>(&runner["pid"]).and_then(|pid| Pid::from_raw(pid.try_into().ok()?));
        match pid.zip(field(&runner["lastHeartbeatAt"])) {
            Some((pid, beat)) => {
                test_kill_process(pid) != Err(rustix::io::Errno::SRCH)
                    && age(beat) < HEARTBEAT_LIMIT
            }
            None => modified(&state_file(dir)).is_some_and(|at| age(at) < SILENCE_LIMIT),
        }
    }

    /// What the attempt of `step` that is under way is doing.
    pub fn activity(&self, dir: &RunDir, step: &str, attempt: u32) -> Activity {
        let is_it = |it: &&Value| it["actionId"] == step && it["ordinal"] == attempt;
        let recorded = list(&self.state["attempts"]).iter().rfind(is_it).unwrap_or(&Value::Null);
        let mut actions = transcript(&dir.attempt(step, attempt).stream());
        let total = actions.len();
        Activity {
            actions: actions.split_off(total.saturating_sub(3)),
            total: total as u64,
            heard_at: field(&recorded["lastActivityAt"]),
            bytes: recorded["outputBytesObserved"].as_u64().unwrap_or_default(),
            ..Activity::default()
        }
    }
}

/// The result as the Node tool stored it, which is already in the envelope's format.
pub fn stored_result(dir: &RunDir) -> Option<Value> {
    read_json(&dir.result()).ok().filter(Value::is_object)
}

/// Asks their kernel to stop. It fails on any other key, and on a half-written file.
pub fn cancel(dir: &RunDir) -> io::Result<()> {
    let request = json!({
        "requested": true,
        "requestedAt": format!("{:.3}", Timestamp::now()),
        "reason": "operator requested stop",
        "source": "cli",
        "requesterPid": std::process::id(),
    });
    file::replace(&cancellation_file(dir), |draft| {
        writeln!(draft, "{request:#}")?;
        draft.sync_all()
    })
}
