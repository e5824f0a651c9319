use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use notify::{Config, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};
use tokio::sync::Notify;

/// Covers file systems that report nothing, exhausted watch limits, and dead kernels.
const SLOW_TIMER: Duration = Duration::from_secs(1);

/// Wakes its owner when something in a few directories may have changed.
pub struct Watch {
    changed: Arc<Notify>,
    _watcher: Option<RecommendedWatcher>,
}

impl Watch {
    pub fn new(dirs: &[&Path]) -> Self {
        let changed = Arc::new(Notify::new());
        let bell = Arc::clone(&changed);
        // Without the mask, reading a file would count as a change to it.
        let config = Config::default().with_event_kinds(EventKindMask::CORE);
        let mut watcher = RecommendedWatcher::new(move |_| bell.notify_one(), config).ok();
        if let Some(watcher) = &mut watcher {
            dirs.iter().for_each(|dir| drop(watcher.watch(dir, RecursiveMode::NonRecursive)));
        }
        Self { changed, _watcher: watcher }
    }

    /// Returns at the next file event. For an owner with a slow timer of its own.
    pub async fn notified(&self) {
        self.changed.notified().await;
    }

    /// Returns at the next file event, or when the slow timer fires.
    pub async fn changed(&self) {
        let _ = tokio::time::timeout(SLOW_TIMER, self.notified()).await;
    }
}
