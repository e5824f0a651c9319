//! The loop that joins the dashboard's state to the terminal, the feed and `control`.

use std::io;
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use jiff::Timestamp;

use super::app::{App, Effect, Report};
use super::data::{Data, Want};
use super::feed::{Feed, Order};
use super::input::{self, Input};
use super::perform::perform;
use super::terminal::{self, Terminal};
use super::{Dashboard, desktop};
use crate::catalog::Hint;
use crate::store::Home;

/// A frame waits this long for what it asked of the feed, so that panes don't flash empty.
const FEED_PATIENCE: Duration = Duration::from_millis(10);

enum Message {
    Input(Input),
    Data(Data),
    Report(Report),
    Panicked,
}

struct Runtime {
    app: App,
    home: Home,
    terminal: Terminal,
    feed: Sender<Order>,
    outbox: Sender<Message>,
    /// What the latest data answers.
    answered: Option<Want>,
    deeds: Vec<JoinHandle<()>>,
    is_over: bool,
}

pub fn run(Dashboard { home, commands, app }: Dashboard) -> io::Result<()> {
    let (outbox, inbox) = mpsc::channel();
    let feed = Feed::spawn(home.clone(), commands, app.want(), sender(&outbox, Message::Data));
    let send_input = sender(&outbox, Message::Input);
    let on_panic = sender(&outbox, |()| Message::Panicked);
    input::listen_for_signals(send_input.clone())?;
    terminal::restore_on_panic(move || on_panic(()));
    let terminal = Terminal::open(app.captures_mouse)?;

    let (deeds, is_over) = (Vec::new(), false);
    let mut runtime = Runtime { app, home, terminal, feed, outbox, answered: None, deeds, is_over };
    input::listen_for_keys(send_input);
    let outcome = runtime.serve(&inbox);
    drop(runtime.terminal);
    // A request that the user confirmed is seen through, even when the terminal is gone.
    runtime.deeds.into_iter().for_each(|deed| drop(deed.join()));
    outcome.or_else(|error| if input::is_line_dead() { Ok(()) } else { Err(error) })
}

/// Once the dashboard has ended, what is sent is dropped.
fn sender<T>(outbox: &Sender<Message>, wrap: fn(T) -> Message) -> impl Fn(T) + Clone + use<T> {
    let outbox = outbox.clone();
    move |it| drop(outbox.send(wrap(it)))
}

impl Runtime {
    fn serve(&mut self, inbox: &Receiver<Message>) -> io::Result<()> {
        let (mut asked, mut wait, mut held_since) = (self.app.want(), Duration::MAX, None);
        loop {
            for message in inbox.recv_timeout(wait).into_iter().chain(inbox.try_iter().take(64)) {
                self.take(message)?;
                if self.is_over {
                    return Ok(());
                }
            }
            let Some(answered) = &self.answered else { continue };
            let now = Timestamp::now();
            self.app.set_time(now);
            // Only drawing a page shows what it wants.
            let frame = self.app.draw(self.terminal.area()?);
            if self.app.want() != asked {
                asked = self.app.want();
                let _ = self.feed.send(Order::Want(asked.clone()));
                held_since.get_or_insert_with(Instant::now);
            }
            let held = held_since.map_or(FEED_PATIENCE, |since: Instant| since.elapsed());
            wait = FEED_PATIENCE.saturating_sub(held);
            if *answered == asked || wait.is_zero() {
                self.terminal.show(frame, self.app.title())?;
                (wait, held_since) = (self.app.shelf_life(now), None);
            }
        }
    }

    fn take(&mut self, message: Message) -> io::Result<()> {
        self.app.set_time(Timestamp::now());
        let mut turn = None;
        match message {
            Message::Input(Input::Events(events, parked)) => {
                self.app.handle(&events);
                turn = Some(parked);
            }
            Message::Input(Input::Repaint) => self.apply(Effect::Repaint)?,
            Message::Input(Input::Suspend) => self.apply(Effect::Suspend)?,
            Message::Input(Input::End) => self.apply(Effect::Quit)?,
            Message::Data(data) => {
                self.answered = Some(data.want.clone());
                self.app.receive(data);
            }
            Message::Report(report) => self.app.report(report),
            Message::Panicked => {
                return Err(io::Error::other("the dashboard failed; no run was affected"));
            }
        }
        let effects = std::mem::take(&mut self.app.effects);
        let outcome = effects.into_iter().try_for_each(|effect| self.apply(effect));
        drop(turn);
        outcome
    }

    fn apply(&mut self, effect: Effect) -> io::Result<()> {
        match effect {
            Effect::Quit => self.is_over = true,
            Effect::Suspend => self.terminal.lend(input::stop_until_continued)?,
            Effect::Repaint => self.terminal.forget(),
            Effect::Refresh => drop(self.feed.send(Order::Hint(Hint::Everything))),
            Effect::CaptureMouse(on) => self.terminal.capture_mouse(on)?,
            Effect::Alert(message) => self.terminal.send(desktop::alert(&message).as_bytes())?,
            Effect::Copy(text) => {
                self.terminal.send(&desktop::copy(&text)?)?;
                // No terminal says whether it took it.
                self.app.report(Report::Done(format!("Sent to the clipboard: {text}").into()));
            }
            Effect::Edit(path) => {
                let outcome = match path.exists() {
                    true => {
                        self.terminal.lend(|| input::deferring_to_guest(|| desktop::edit(&path)))?
                    }
                    false => Err(format!("{} does not exist", path.display())),
                };
                self.app.set_time(Timestamp::now());
                outcome.unwrap_or_else(|why| self.app.report(Report::Failed(why.into())));
            }
            Effect::Perform(deed) => {
                let (home, report) = (self.home.clone(), sender(&self.outbox, Message::Report));
                self.deeds.retain(|deed| !deed.is_finished());
                self.deeds.push(thread::spawn(move || report(perform(&home, deed))));
            }
        }
        Ok(())
    }
}
