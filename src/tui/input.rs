//! Everything that reaches the dashboard from its terminal: keys, signals and a lost line.
//!
//! Nothing ever joins these threads: crossterm's reader never returns from a dead terminal.

use std::io;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Sender};
use std::thread;
use std::time::Duration;

use crossterm::event::{self, Event};
use rustix::event::{PollFd, PollFlags, poll};
use signal_hook::consts::{SIGCONT, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP, SIGWINCH};
use signal_hook::iterator::Signals;

/// An editor has the terminal, so the signals that its keys raise are its own.
static HAS_GUEST: AtomicBool = AtomicBool::new(false);

pub enum Input {
    /// Events that arrived together. No more are read until the `Turn` is dropped.
    Events(Vec<Event>, Turn),
    Repaint,
    Suspend,
    End,
}

/// Parks the reader while it lives, so that an editor gets every key.
pub struct Turn {
    _until_dropped: Sender<()>,
}

/// Call this before the terminal is taken, so that no signal finds it unguarded.
pub fn listen_for_signals(send: impl Fn(Input) + Send + 'static) -> io::Result<()> {
    let mut signals = Signals::new([SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP, SIGCONT, SIGWINCH])?;
    thread::spawn(move || {
        for signal in &mut signals {
            match (signal, HAS_GUEST.load(Ordering::SeqCst)) {
                (SIGINT | SIGQUIT, true) => {}
                (SIGTSTP, true) => stop_until_continued(),
                (SIGTSTP, false) => send(Input::Suspend),
                (SIGCONT | SIGWINCH, _) => send(Input::Repaint),
                _ => send(Input::End),
            }
        }
    });
    Ok(())
}

pub fn listen_for_keys(send: impl Fn(Input) + Clone + Send + 'static) {
    let hang_up = send.clone();
    thread::spawn(move || {
        if line_drops() {
            hang_up(Input::End);
        }
    });
    thread::spawn(move || {
        while let Ok(events) = read_batch() {
            let (turn, handled) = mpsc::channel();
            send(Input::Events(events, Turn { _until_dropped: turn }));
            let _ = handled.recv();
        }
        send(Input::End);
    });
}

fn read_batch() -> io::Result<Vec<Event>> {
    let mut events = vec![event::read()?];
    while event::poll(Duration::ZERO)? {
        events.push(event::read()?);
    }
    Ok(events)
}

/// Waits for a hang-up, which sends no SIGHUP to a process outside the terminal's session.
/// False where `poll` can't watch a terminal.
fn line_drops() -> bool {
    let stdin = io::stdin();
    let mut watched = [PollFd::new(&stdin, PollFlags::empty())];
    let _ = rustix::io::retry_on_intr(|| poll(&mut watched, None));
    watched[0].revents().intersects(PollFlags::HUP | PollFlags::ERR)
}

pub fn is_line_dead() -> bool {
    rustix::termios::tcgetattr(io::stdout()).is_err()
}

pub fn deferring_to_guest<T>(guest: impl FnOnce() -> T) -> T {
    HAS_GUEST.store(true, Ordering::SeqCst);
    let outcome = guest();
    HAS_GUEST.store(false, Ordering::SeqCst);
    outcome
}

/// Stops this process as Ctrl-Z would, and returns when it is continued.
pub fn stop_until_continued() {
    let _ = signal_hook::low_level::emulate_default_handler(SIGTSTP);
}
