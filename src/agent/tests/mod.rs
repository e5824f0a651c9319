//! The built-in connectors, the decoder and the verdict, together and without a process.

mod recordings;
mod streams;
mod wordings;

use std::path::Path;

use jiff::ZonedDateTime;

use super::decode::{Decoded, Decoder};
use super::pipes::Channel;
use super::process::Exit;
use super::verdict::{self, End};
use crate::config::{BUILT_IN, Connector};
use crate::run::{Action, Failure};

fn connector(name: &str) -> Connector {
    let (_, text) = BUILT_IN.iter().find(|(built_in, _)| built_in.starts_with(name)).unwrap();
    Connector::parse(text, Path::new(name)).unwrap()
}

fn at(time: &str) -> ZonedDateTime {
    time.parse().unwrap()
}

struct Replay {
    seen: Decoded,
    /// Each in its last state.
    actions: Vec<Action>,
    failure: Option<Failure>,
}

struct Output<'a> {
    stdout: &'a [u8],
    stderr: &'a str,
    code: i32,
    now: ZonedDateTime,
    chunk: usize,
}

impl<'a> Output<'a> {
    fn of(stdout: &'a str, code: i32) -> Self {
        let now = at("2027-01-02T15:18:45[UTC]");
        Self { stdout: stdout.as_bytes(), stderr: "", code, now, chunk: 4096 }
    }

    fn replay(&self, connector: &Connector) -> Replay {
        let mut decoder = Decoder::new(connector, Path::new("/home/user/project"));
        decoder.feed(Channel::Err, self.stderr.as_bytes(), self.now.timestamp());
        for chunk in self.stdout.chunks(self.chunk) {
            decoder.feed(Channel::Out, chunk, self.now.timestamp());
        }
        decoder.close(None);
        let latest: std::collections::BTreeMap<_, _> =
            decoder.actions().map(|a| (a.number, a)).collect();
        let (seen, exit) = (decoder.finish(), Exit { code: Some(self.code), signal: None });
        let failure = verdict::failure(connector, &seen, End::Exited, &exit, &self.now);
        Replay { seen, actions: latest.into_values().collect(), failure }
    }
}
