//! The loop that joins the dashboard's state to the terminal, the feed and `control`.

use std::io;
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use jiff::Timestamp;

use super::app::{App, Effect, Report};
use super::feed::{Feed, Order};
use super::input::{self, Input};
use super::perform::perform;
use super::scene::{Data, Want};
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
    asked: Want,
    answered: Option<Want>,
    deeds: Vec<JoinHandle<()>>,
    is_over: bool,
}

pub fn run(dashboard: Dashboard) -> io::Result<()> {
    let (outbox, inbox) = mpsc::channel();
    let [to_data, to_input, to_panic] = [(); 3].map(|()| outbox.clone());
    let (home, commands, mouse) =
        (dashboard.home.clone(), dashboard.look.commands.clone(), dashboard.mouse);
    let app = dashboard.app();
    let feed = Feed::spawn(home.clone(), commands, app.want(), move |it| {
        drop(to_data.send(Message::Data(it)))
    });
    let send_input = move |input| drop(to_input.send(Message::Input(input)));
    input::listen_for_signals(send_input.clone())?;
    terminal::restore_on_panic(move || drop(to_panic.send(Message::Panicked)));
    let terminal = Terminal::open(mouse)?;

    let asked = app.want();
    let mut runtime = Runtime {
        app,
        home,
        terminal,
        feed,
        outbox,
        asked,
        answered: None,
        deeds: Vec::new(),
        is_over: false,
    };
    input::listen_for_keys(send_input);
    let outcome = runtime.serve(&inbox);
    drop(runtime.terminal);
    // A request that the user confirmed is seen through, even when the terminal is gone.
    runtime.deeds.into_iter().for_each(|deed| drop(deed.join()));
    outcome.or_else(|error| if input::is_line_dead() { Ok(()) } else { Err(error) })
}

impl Runtime {
    fn serve(&mut self, inbox: &Receiver<Message>) -> io::Result<()> {
        let mut wait = Duration::MAX;
        let mut draw_by = None;
        loop {
            for message in inbox.recv_timeout(wait).into_iter().chain(inbox.try_iter().take(64)) {
                self.take(message)?;
                if self.is_over {
                    return Ok(());
                }
            }
            let want = self.app.want();
            if want != self.asked {
                let _ = self.feed.send(Order::Want(want.clone()));
                self.asked = want;
                draw_by.get_or_insert(Instant::now() + FEED_PATIENCE);
            }
            let left = draw_by.map(|by: Instant| by.saturating_duration_since(Instant::now()));
            wait = match &self.answered {
                None => Duration::MAX,
                Some(answered) if *answered != self.asked && left > Some(Duration::ZERO) => {
                    left.unwrap_or_default()
                }
                Some(_) => {
                    draw_by = None;
                    self.draw()?
                }
            };
        }
    }

    /// Returns how long the frame stays right.
    fn draw(&mut self) -> io::Result<Duration> {
        let now = Timestamp::now();
        self.app.set_time(now);
        let canvas = self.app.draw(self.terminal.area()?);
        self.terminal.show(canvas.cells, self.app.title())?;
        // Drawing can settle a selection, and so change what is wanted.
        Ok(if self.app.want() == self.asked { self.app.shelf_life(now) } else { Duration::ZERO })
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
        let outcome = self.app.take_effects().into_iter().try_for_each(|effect| self.apply(effect));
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
                let (home, outbox) = (self.home.clone(), self.outbox.clone());
                self.deeds.retain(|deed| !deed.is_finished());
                self.deeds.push(thread::spawn(move || {
                    drop(outbox.send(Message::Report(perform(&home, deed))))
                }));
            }
        }
        Ok(())
    }
}
