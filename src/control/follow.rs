use std::time::Duration;

use crate::run::Run;
use crate::store::{Reader, RunDir, StoreError, Watch};

/// A run that is kept up to date for as long as someone waits on it.
pub struct Following {
    pub run: Run,
    dir: RunDir,
    reader: Reader,
    /// Made at the first wait: most requests are answered without one.
    watch: Option<Watch>,
}

impl Following {
    pub fn open(dir: &RunDir) -> Result<Self, StoreError> {
        let mut following =
            Self { run: Run::default(), dir: dir.clone(), reader: Reader::new(dir), watch: None };
        following.catch_up(|_| ())?;
        Ok(following)
    }

    pub(super) fn catch_up(
        &mut self,
        mut each: impl FnMut(crate::run::Record),
    ) -> Result<(), StoreError> {
        self.reader.read_each(|record| {
            self.run.apply(&record);
            each(record);
        })
    }

    /// Returns when the run's files may have changed.
    pub(super) async fn changed(&mut self) {
        match &self.watch {
            Some(watch) => watch.changed().await,
            // What happened before the watch began still has to be looked for.
            None => self.watch = Some(Watch::new(&[&self.dir.path, &self.dir.inbox()])),
        }
    }

    /// Nothing more will happen without a request: the run has stopped, or its kernel is dead.
    pub fn is_at_rest(&self) -> bool {
        !self.run.status.needs_kernel() || self.reader.writer_is_gone()
    }

    /// Waits until `done` holds or the run is at rest. `false` when the time ran out first.
    pub async fn until(
        &mut self,
        limit: Duration,
        done: impl Fn(&Run) -> bool,
    ) -> Result<bool, StoreError> {
        let wait = async {
            while !done(&self.run) && !self.is_at_rest() {
                self.changed().await;
                self.catch_up(|_| ())?;
            }
            Ok(true)
        };
        tokio::time::timeout(limit, wait).await.unwrap_or(Ok(false))
    }
}
