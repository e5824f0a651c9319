//! Watches one worker from its start until nothing of it is left.

use std::future::pending;
use std::pin::pin;
use std::time::{Duration, Instant};

use jiff::Timestamp;

use super::decode::{Decoder, Phase};
use super::launch::Strays;
use super::pipes::{Channel, Pipes};
use super::process::{Exit, Tree};
use super::stop::{Cut, Stop};
use super::verdict::End;
use crate::run::{ActionKind, ActionStatus};
use crate::store::stream::Writer;

/// How long a worker may stay in a phase before it is ended, and what that end is called.
/// Silence alone never ends one.
fn patience(phase: Phase) -> Option<(Duration, End)> {
    match phase {
        Phase::Working => None,
        Phase::Done => Some((Duration::from_secs(2), End::Lingered)),
        Phase::Settled => Some((Duration::from_secs(60), End::Lingered)),
        Phase::Limited => Some((Duration::from_secs(3), End::Limited)),
    }
}

/// Where a worker's output goes.
pub struct Listener<'a> {
    pub decoder: Decoder<'a>,
    pub stream: Writer,
    pub strays: Option<Strays>,
}

impl Listener<'_> {
    fn hear(&mut self, channel: Channel, chunk: &[u8]) {
        let now = Timestamp::now();
        self.decoder.feed(channel, chunk, now);
        self.stream.heard(chunk.len(), now);
        self.pass_actions();
    }

    pub fn pass_actions(&mut self) {
        for action in self.decoder.actions() {
            if let Some(strays) = &mut self.strays
                && action.kind == ActionKind::ShellCommand
                && action.status != ActionStatus::Running
            {
                strays.look(action.at);
            }
            self.stream.record(action);
        }
        if self.stream.is_full() {
            self.decoder.skip_details();
        }
    }
}

async fn at(moment: Option<Instant>) {
    match moment {
        Some(moment) => tokio::time::sleep_until(moment.into()).await,
        None => pending().await,
    }
}

pub async fn supervise(
    mut tree: Tree,
    input: &[u8],
    listener: &mut Listener<'_>,
    timeout: Option<Duration>,
    stop: &Stop,
) -> (End, Exit) {
    let mut pipes = Pipes::of(&mut tree.child, input, false);
    let mut cut = pin!(stop.or_timeout(timeout));
    let (mut phase, mut since) = (Phase::Working, Instant::now());
    let end = loop {
        let patience = patience(phase);
        tokio::select! {
            biased;
            () = tree.exited() => break End::Exited,
            cut = &mut cut => break match cut {
                Cut::Stopped => End::Stopped,
                Cut::TimedOut if phase == Phase::Done => End::Lingered,
                Cut::TimedOut => End::TimedOut(timeout.unwrap_or_default()),
            },
            // The live view is a convenience: a full disk shows when the reply is written.
            () = at(listener.stream.due()) => drop(listener.stream.flush()),
            () = at(patience.map(|(wait, _)| since + wait)) => {
                break patience.map_or(End::Exited, |(_, end)| end);
            }
            (channel, chunk) = pipes.next() => listener.hear(channel, chunk),
        }
        if listener.decoder.phase() != phase {
            (phase, since) = (listener.decoder.phase(), Instant::now());
        }
    };
    if end != End::Exited {
        listener.decoder.seal();
    }
    // Reading goes on, or a process that says goodbye at length would block on its pipe.
    let mut ending = pin!(tree.end());
    let exit = loop {
        tokio::select! {
            biased;
            exit = &mut ending => break exit,
            (channel, chunk) = pipes.next() => listener.hear(channel, chunk),
        }
    };
    pipes.drain(|channel, chunk| listener.hear(channel, chunk));
    (end, exit)
}
