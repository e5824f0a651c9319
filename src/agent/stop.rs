use std::time::Duration;

use tokio::sync::watch;

/// Asks a worker to stop. Clones share one signal: the kernel keeps one and hands out the others.
#[derive(Clone, Debug, Default)]
pub struct Stop(watch::Sender<bool>);

/// Why a process is ended before its time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Cut {
    Stopped,
    TimedOut,
}

impl Stop {
    pub fn request(&self) {
        self.0.send_replace(true);
    }

    pub fn is_requested(&self) -> bool {
        *self.0.borrow()
    }

    pub async fn requested(&self) {
        // `self` is a sender, so the channel can't close under this wait.
        let _ = self.0.subscribe().wait_for(|&stop| stop).await;
    }

    /// The timeout runs on the monotonic clock, which stands still while the machine sleeps.
    pub(super) async fn or_timeout(&self, timeout: Option<Duration>) -> Cut {
        let waited = tokio::time::timeout(timeout.unwrap_or(Duration::MAX), self.requested()).await;
        waited.map_or(Cut::TimedOut, |()| Cut::Stopped)
    }
}
