//! `events.jsonl`: appended to by the holder of the lease, followed by anyone.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Seek, SeekFrom, Write};
use std::path::PathBuf;
use std::sync::mpsc::{self, SyncSender};
use std::time::Duration;

use jiff::Timestamp;

use super::{Lease, RunDir, StoreError, cannot};
use crate::program::Id;
use crate::run::{Event, JOURNAL_VERSION, Record, Run};

/// Events that are written within this time share one sync.
const SYNC_GROUP: Duration = Duration::from_millis(100);

/// Reads a journal from where it last stopped.
#[derive(Clone, Debug)]
pub struct Reader {
    dir: RunDir,
    /// The end of the last whole record.
    offset: u64,
    /// The end of the file as last seen, which lies further when the last line is torn.
    seen: u64,
    sequence: u64,
}

impl Reader {
    pub fn new(dir: &RunDir) -> Self {
        Self { dir: dir.clone(), offset: 0, seen: 0, sequence: 0 }
    }

    /// The records added since the last call. An unfinished last line is held back.
    pub fn read(&mut self) -> Result<Vec<Record>, StoreError> {
        let mut records = Vec::new();
        self.read_each(|record| records.push(record))?;
        Ok(records)
    }

    /// Like [`Reader::read`], without keeping the records.
    pub fn read_each(&mut self, mut each: impl FnMut(Record)) -> Result<(), StoreError> {
        let path = self.dir.journal();
        let mut file = File::open(&path).map_err(cannot("read", &path))?;
        self.seen = file.seek(SeekFrom::Start(self.offset)).map_err(cannot("read", &path))?;
        let (mut file, mut line) = (BufReader::with_capacity(64 << 10, file), Vec::new());
        loop {
            line.clear();
            self.seen += file.read_until(b'\n', &mut line).map_err(cannot("read", &path))? as u64;
            if !line.ends_with(b"\n") {
                break;
            }
            let expected = self.sequence + 1;
            match Record::parse(&line) {
                Ok(record) if record.sequence == expected => {
                    if expected == 1 && !matches!(record.event, Event::RunStarted(_)) {
                        return Err(self.damaged("it is not the start of a run".into()));
                    }
                    (self.offset, self.sequence) = (self.seen, expected);
                    each(record);
                }
                Ok(Record { sequence, .. }) => {
                    return Err(
                        self.damaged(format!("event {sequence} stands where {expected} belongs"))
                    );
                }
                // A power cut can keep the end of the last line and lose its middle.
                Err(error) if !error.is_data() && file.fill_buf().is_ok_and(<[u8]>::is_empty) => {
                    break;
                }
                Err(error) => return Err(self.damaged(error.to_string())),
            }
        }
        if self.sequence == 0 { Err(self.damaged("it holds no event".into())) } else { Ok(()) }
    }

    fn damaged(&self, why: String) -> StoreError {
        StoreError::Damaged { path: self.dir.journal(), line: self.sequence + 1, why }
    }

    /// The bytes of whole records read so far.
    pub fn offset(&self) -> u64 {
        self.offset
    }

    /// No writer has the lease, and none wrote anything that this reader hasn't seen.
    ///
    /// If the run needs a kernel by the records read so far, its kernel is dead.
    pub fn writer_is_gone(&self) -> bool {
        let unchanged = || self.dir.journal().metadata().is_ok_and(|it| it.len() == self.seen);
        Lease::while_free(&self.dir, unchanged) == Some(true)
    }
}

/// The writing end, and the run that it holds.
#[derive(Debug)]
pub struct Journal {
    run: Run,
    file: File,
    path: PathBuf,
    length: u64,
    sync_soon: Option<SyncSender<()>>,
    lease: Lease,
}

impl Journal {
    pub(super) fn create(dir: &RunDir, first: &Record) -> Result<(), StoreError> {
        let path = dir.journal();
        let write = || {
            let mut file = File::create_new(&path)?;
            file.write_all(&line_of(first)?)?;
            file.sync_all()
        };
        write().map_err(cannot("write", &path))
    }

    /// Folds the journal and drops a torn last line. Any other damage changes nothing.
    pub fn open(dir: &RunDir, lease: Lease) -> Result<Self, StoreError> {
        Self::resume(Reader::new(dir), Run::default(), lease)
    }

    /// Like [`Journal::open`], when `run` is the fold of what `reader` has read already.
    pub fn resume(mut reader: Reader, mut run: Run, lease: Lease) -> Result<Self, StoreError> {
        let path = reader.dir.journal();
        let read = reader.read_each(|record| run.apply(&record));
        if run.start.version > JOURNAL_VERSION {
            return Err(StoreError::NewerVersion { path, version: run.start.version });
        }
        read?;
        let file = File::options().append(true).open(&path).map_err(cannot("open", &path))?;
        if reader.seen > reader.offset {
            file.set_len(reader.offset).map_err(cannot("repair", &path))?;
        }
        if run.status.is_finished() {
            // Dashboards don't watch inside finished runs, but they see the directory's date change.
            let _ = File::open(&reader.dir.path)
                .and_then(|it| it.set_modified(std::time::SystemTime::now()));
        }
        Ok(Self { run, file, path, length: reader.offset, sync_soon: None, lease })
    }

    pub fn run(&self) -> &Run {
        &self.run
    }

    /// Writes an event, then applies it. A write that fails leaves the journal as it was.
    pub fn append(&mut self, event: Event, request_id: Option<Id>) -> Result<Record, StoreError> {
        let sequence = self.run.sequence() + 1;
        let record = Record { sequence, committed_at: now(), request_id, event };
        let written =
            line_of(&record).and_then(|line| self.file.write_all(&line).map(|()| line.len()));
        let written = written.inspect_err(|_| drop(self.file.set_len(self.length)));
        self.length += written.map_err(cannot("write", &self.path))? as u64;
        self.run.apply(&record);
        if let Some(syncer) = &self.sync_soon {
            let _ = syncer.try_send(());
        }
        Ok(record)
    }

    /// From now on, a thread syncs what is appended, in groups.
    pub fn sync_in_background(&mut self) -> Result<(), StoreError> {
        // A failed write-back is reported once to each open file. With a copy of ours, the thread
        // would swallow it.
        let file = File::open(&self.path).map_err(cannot("open", &self.path))?;
        let (sender, appended) = mpsc::sync_channel(1);
        self.sync_soon = Some(sender);
        std::thread::spawn(move || {
            while appended.recv().is_ok() {
                std::thread::sleep(SYNC_GROUP);
                // Whatever depends on the sync calls `sync`, and gets the error there.
                let _ = file.sync_data();
            }
        });
        Ok(())
    }

    /// Waits until everything appended is on the disk.
    pub fn sync(&self) -> Result<(), StoreError> {
        self.file.sync_data().map_err(cannot("sync", &self.path))
    }

    pub fn into_parts(self) -> (Run, Lease) {
        (self.run, self.lease)
    }
}

/// The time in whole milliseconds, which is what the journal keeps.
pub fn now() -> Timestamp {
    let now = Timestamp::now();
    Timestamp::from_millisecond(now.as_millisecond()).unwrap_or(now)
}

fn line_of(record: &Record) -> io::Result<Vec<u8>> {
    let mut line = serde_json::to_vec(record)?;
    line.push(b'\n');
    Ok(line)
}
