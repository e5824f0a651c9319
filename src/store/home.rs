//! Where everything lives.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use jiff::Timestamp;

use super::{Journal, Lease, StoreError, cannot, file};
use crate::program::Id;
use crate::run::{Event, JOURNAL_VERSION, Record, Start};

/// No `0`, `1`, `l` or `o`, which are misread. Nor is an id with an `i` ever given out.
const SHORT_ID_ALPHABET: &[u8; 32] = b"23456789abcdefghijkmnpqrstuvwxyz";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Home(PathBuf);

impl Home {
    /// `$BULLSWARM_HOME`, else `~/.bullswarm`. Nothing is created.
    pub fn from_env() -> Result<Self, StoreError> {
        let chosen = std::env::var_os("BULLSWARM_HOME");
        let chosen = chosen.filter(|path| !path.as_encoded_bytes().trim_ascii().is_empty());
        let path = chosen.map(PathBuf::from).or_else(|| Some(dirs::home_dir()?.join(".bullswarm")));
        let path = path.ok_or(StoreError::NoHome)?;
        Ok(Self(std::path::absolute(&path).map_err(cannot("resolve", &path))?))
    }

    pub fn at(path: impl Into<PathBuf>) -> Self {
        Self(path.into())
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    pub fn workflows(&self) -> PathBuf {
        self.0.join("workflows")
    }

    pub fn index(&self) -> PathBuf {
        self.0.join("index")
    }

    pub fn savepoints(&self) -> PathBuf {
        self.0.join("savepoints")
    }

    pub fn worktrees(&self) -> PathBuf {
        self.0.join("worktrees")
    }

    pub fn run_dir(&self, run_id: &str) -> RunDir {
        RunDir { home: self.clone(), id: run_id.into(), path: self.workflows().join(run_id) }
    }

    /// Creates a directory in the home, and the home, for this user's eyes only.
    pub fn create_dir(path: &Path) -> Result<(), StoreError> {
        file::create_private_dir(path).map_err(cannot("create", path))
    }

    /// A run id whose short id no run in the home has.
    pub fn new_run_id(&self, now: Timestamp) -> Id {
        let names = fs::read_dir(self.workflows()).into_iter().flatten().flatten();
        let taken: Vec<_> = names.filter_map(|it| short_bits(it.file_name().to_str()?)).collect();
        let is_free = |id: &str| short_bits(id).is_some_and(|bits| !taken.contains(&bits));
        // The last letter follows from the time alone, so each try takes the next millisecond.
        let mut millisecond = now.as_millisecond();
        loop {
            let id = format!("wf-{}-{:06x}", base36(millisecond), fastrand::u32(..1 << 24));
            if is_free(&id) && short_id(&id).is_some_and(|short| !short.contains('i')) {
                return id.into();
            }
            millisecond += 1;
        }
    }

    /// Records a new run. It appears in the home whole, synced, and with its lease taken.
    pub fn create_run(
        &self,
        mut start: Start,
        now: Timestamp,
    ) -> Result<(RunDir, Lease), StoreError> {
        let dir = self.run_dir(&start.run_id);
        let draft = RunDir { path: self.workflows().join(format!(".{}", dir.id)), ..dir.clone() };
        start.version = JOURNAL_VERSION;
        let event = Event::RunStarted(Box::new(start));
        let record = Record::new(1, now, event);
        let write = || {
            Self::create_dir(&draft.inbox())?;
            let lease = Lease::create(&draft)?;
            Journal::create(&draft, &record)?;
            fs::rename(&draft.path, &dir.path).map_err(cannot("create", &dir.path))?;
            let workflows = self.workflows();
            File::open(&workflows)
                .and_then(|it| it.sync_all())
                .map_err(cannot("sync", &workflows))?;
            Ok(lease)
        };
        let lease = write().inspect_err(|_| drop(fs::remove_dir_all(&draft.path)))?;
        Ok((dir, lease))
    }
}

fn base36(mut number: i64) -> String {
    let mut digits = Vec::new();
    while number > 0 {
        digits.extend(char::from_digit((number % 36) as u32, 36));
        number /= 36;
    }
    digits.into_iter().rev().collect()
}

fn short_bits(run_id: &str) -> Option<u64> {
    let (time, random) = run_id.strip_prefix("wf-")?.split_once('-')?;
    Some(u64::from_str_radix(random, 16).ok()? << 6 | u64::from_str_radix(time, 36).ok()? & 63)
}

/// The short id of one of our runs. It follows from the run id, so a name alone finds a run.
pub fn short_id(run_id: &str) -> Option<Id> {
    let bits = short_bits(run_id)?;
    let letter = |place: u64| char::from(SHORT_ID_ALPHABET[(bits >> (5 * place) & 31) as usize]);
    Some((0..6).rev().map(letter).collect::<String>().into())
}

/// One run's directory.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RunDir {
    pub home: Home,
    pub id: Id,
    pub path: PathBuf,
}

impl RunDir {
    pub fn journal(&self) -> PathBuf {
        self.path.join("events.jsonl")
    }

    pub fn result(&self) -> PathBuf {
        self.path.join("result.json")
    }

    pub(super) fn lease(&self) -> PathBuf {
        self.path.join("lease")
    }

    pub fn inbox(&self) -> PathBuf {
        self.path.join("inbox")
    }

    /// A detached kernel's own errors.
    pub fn stderr_log(&self) -> PathBuf {
        self.home.path().join("goals").join(&*self.id).join("stderr.log")
    }

    pub fn attempt(&self, step: &str, attempt: u32) -> AttemptFiles {
        AttemptFiles::new(&self.path, step, attempt)
    }
}

/// The names of one attempt's files. Any of them may be absent.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AttemptFiles {
    dir: PathBuf,
    stem: String,
}

impl AttemptFiles {
    pub fn new(run_dir: &Path, step: &str, attempt: u32) -> Self {
        Self { dir: run_dir.to_owned(), stem: format!("{step}-attempt-{attempt}") }
    }

    fn named(&self, kind: &str, extension: &str) -> PathBuf {
        self.dir.join(format!("{kind}-{}.{extension}", self.stem))
    }

    pub fn task(&self) -> PathBuf {
        self.named("task", "md")
    }

    pub fn out(&self) -> PathBuf {
        self.named("out", "md")
    }

    pub fn stream(&self) -> PathBuf {
        self.named("stream", "jsonl")
    }

    pub fn diff(&self) -> PathBuf {
        self.named("diff", "txt")
    }

    pub fn answer(&self) -> PathBuf {
        self.named("answer", "json")
    }

    /// The output of the command that prepared its worktree.
    pub fn setup(&self) -> PathBuf {
        self.named("setup", "log")
    }

    /// For a shell step: where its dependencies' outputs are.
    pub fn inputs(&self) -> PathBuf {
        self.named("inputs", "json")
    }

    /// Each check's log is this name, `-<k>` and `.log`.
    pub fn evidence_stem(&self) -> String {
        format!("evidence-{}", self.stem)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_short_id_has_no_letter_that_is_misread() {
        for millisecond in 1..500 {
            let id =
                Home::at("/nowhere").new_run_id(Timestamp::from_millisecond(millisecond).unwrap());
            let short = short_id(&id).unwrap();
            assert!(short.len() == 6 && !short.contains(['0', '1', 'i', 'l', 'o']), "{short}");
        }
    }
}
