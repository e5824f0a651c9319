//! One run, read from its directory and kept current.

use std::collections::HashMap;
use std::io;
use std::path::Path;

use super::node;
use super::stamp::modified;
use crate::run::{Action, RunStatus, Text};
use crate::store::{Reader, RunDir, file, stream};
use crate::view::{Observed, Origin, Row, Story};

const STDERR_LINES: usize = 20;
const STDERR_BYTES: u64 = 16 << 10;

#[derive(Debug)]
pub struct Loaded {
    pub seen: Observed,
    source: Source,
}

#[derive(Debug)]
enum Source {
    Journal(Reader),
    Node(node::Reader),
}

impl Loaded {
    /// Never fails: a run that can't be read has `seen.damage`.
    pub fn open(dir: RunDir) -> Self {
        Self::read(dir, Story::default())
    }

    /// Like [`Loaded::open`], in less memory: see [`Story::brief`].
    pub fn brief(dir: RunDir) -> Self {
        Self::read(dir, Story::brief())
    }

    fn read(dir: RunDir, story: Story) -> Self {
        let source = match node::wrote(&dir) {
            true => Source::Node(node::Reader::default()),
            false => Source::Journal(Reader::new(&dir)),
        };
        let mut loaded = Self { source, seen: Observed { story, ..Observed::new(dir) } };
        loaded.refresh();
        loaded
    }

    /// Reads what was written since. True when anything is different.
    pub fn refresh(&mut self) -> bool {
        let Self { seen, source } = self;
        let before = (seen.run().sequence(), seen.kernel_died, seen.damage.take());
        // One of their runs can be seen before it has a state.
        if before.2.is_some() && matches!(source, Source::Journal(_)) && node::wrote(&seen.dir) {
            *source = Source::Node(node::Reader::default());
        }
        let was_rewritten = match source {
            Source::Node(reader) => reader.refresh(seen),
            Source::Journal(reader) => {
                let read = reader.read_each(|record| seen.story.push(record));
                seen.damage = read.err().map(|error| error.to_string().into());
                seen.kernel_died = seen.run().status.needs_kernel() && reader.writer_is_gone();
                false
            }
        };

        let has_stopped = seen.kernel_died || seen.run().status == RunStatus::Interrupted;
        let stderr = has_stopped.then(|| last_lines(&seen.dir.stderr_log()).ok());
        seen.kernel_stderr = stderr.flatten().unwrap_or_default();

        let tails = seen.run().active().map(|(node, _, attempt)| {
            let (id, number) = (&node.id, attempt.start.attempt);
            let activity = match source {
                Source::Journal(_) => stream::tail(&seen.dir.attempt(id, number).stream()),
                Source::Node(reader) => reader.activity(&seen.dir, id, number),
            };
            (id.clone(), activity)
        });
        let activity: HashMap<_, _> = tails.collect();
        let was_heard = activity != seen.activity;
        seen.activity = activity;
        was_rewritten
            || was_heard
            || before != (seen.run().sequence(), seen.kernel_died, seen.damage.clone())
    }

    /// Its row can't change unless someone takes it up again.
    pub(super) fn is_at_rest(&self) -> bool {
        let status = self.seen.run().status;
        match &self.source {
            _ if self.seen.damage.is_some() => false,
            Source::Journal(reader) => !status.needs_kernel() && reader.writer_is_gone(),
            Source::Node(_) => status.is_finished() || self.seen.origin == Origin::Legacy,
        }
    }

    /// Every action that is kept of one attempt.
    pub fn transcript(&self, step: &str, attempt: u32) -> Vec<Action> {
        let file = self.seen.dir.attempt(step, attempt).stream();
        match self.source {
            Source::Journal(_) => stream::transcript(&file),
            Source::Node(_) => node::transcript(&file),
        }
    }

    pub fn row(&self) -> Row {
        let mut row = Row::new(&self.seen);
        if self.seen.story.records().is_empty() {
            // With no event to go by, the directory's own date places it in the list.
            row.started_at = modified(&self.seen.dir.path).unwrap_or_default();
            row.updated_at = row.started_at;
        }
        row
    }
}

fn last_lines(path: &Path) -> io::Result<Vec<Text>> {
    let end = file::read_end(path, STDERR_BYTES)?;
    let lines: Vec<_> = end.lines().collect();
    Ok(lines[lines.len().saturating_sub(STDERR_LINES)..].iter().map(|&line| line.into()).collect())
}
