//! Where blocking callers meet the async parts. A command that needs neither starts no runtime.

use std::io;
use std::time::Duration;

use tokio::runtime::Builder;

use crate::agent::Stop;
use crate::kernel::Signals;
use crate::store::{RunDir, Watch};

pub fn block_on<T>(future: impl Future<Output = T>) -> io::Result<T> {
    let runtime = Builder::new_current_thread().enable_all().build()?;
    let output = runtime.block_on(future);
    runtime.shutdown_background();
    Ok(output)
}

/// Runs `work`, and asks it to stop on Ctrl-C, which doesn't reach the process groups that it starts.
pub fn until_signal<T>(work: impl AsyncFnOnce(Stop) -> T) -> io::Result<T> {
    let (mut signals, stop) = (Signals::start()?, Stop::default());
    let on_signal = stop.clone();
    block_on(async {
        tokio::spawn(async move {
            signals.next().await;
            on_signal.request();
        });
        work(stop).await
    })
}

/// Sleeps between looks at a run.
#[derive(Default)]
pub struct Waiter {
    /// Made at the first sleep: most commands need none, and closing one takes milliseconds.
    watch: Option<Watch>,
}

impl Waiter {
    /// Returns when the run's files may have changed, and at the latest after `limit`.
    pub fn sleep(&mut self, dir: &RunDir, limit: Duration) -> io::Result<()> {
        match &self.watch {
            Some(watch) => {
                let changed = async { tokio::time::timeout(limit, watch.changed()).await };
                let _ = Builder::new_current_thread().enable_time().build()?.block_on(changed);
            }
            // What happened before the watch began still has to be looked for.
            None => self.watch = Some(Watch::new(&[&dir.path, &dir.inbox()])),
        }
        Ok(())
    }
}
