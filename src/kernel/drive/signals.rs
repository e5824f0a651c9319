use std::io;

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::{self, Handle};
use signal_hook::low_level::signal_name;
use tokio::sync::mpsc::{self, UnboundedReceiver};

/// Turns the signals that would kill a kernel into a request to stop in good order.
pub struct Signals {
    names: UnboundedReceiver<&'static str>,
    handle: Handle,
}

impl Signals {
    pub fn start() -> io::Result<Self> {
        let mut signals = iterator::Signals::new([SIGHUP, SIGINT, SIGTERM])?;
        let handle = signals.handle();
        let (sender, names) = mpsc::unbounded_channel();
        std::thread::spawn(move || {
            signals.forever().filter_map(signal_name).try_for_each(|name| sender.send(name))
        });
        Ok(Self { names, handle })
    }

    pub async fn next(&mut self) -> &'static str {
        match self.names.recv().await {
            Some(name) => name,
            None => std::future::pending().await,
        }
    }
}

impl Drop for Signals {
    fn drop(&mut self) {
        self.handle.close();
    }
}
