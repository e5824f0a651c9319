//! Owns the terminal's modes, and writes to it only the cells that changed.

use std::io::{self, Write};
use std::sync::atomic::{AtomicBool, Ordering};

use crossterm::event::{
    DisableBracketedPaste, DisableFocusChange, DisableMouseCapture, EnableBracketedPaste,
    EnableFocusChange,
};
use crossterm::style::Print;
use crossterm::terminal::{
    self, BeginSynchronizedUpdate, Clear, ClearType, DisableLineWrap, EnableLineWrap,
    EndSynchronizedUpdate, EnterAlternateScreen, LeaveAlternateScreen, SetTitle,
};
use crossterm::{cursor, execute, queue};
use ratatui::backend::{Backend, CrosstermBackend};
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;

/// Clicks and the wheel only. Crossterm's own command also asks for every movement.
const REPORT_CLICKS: &str = "\x1b[?1000h\x1b[?1006h";
const PUSH_TITLE: &str = "\x1b[22;2t";
const POP_TITLE: &str = "\x1b[23;2t";
/// A smaller frame arrives at once, and so can't be seen half drawn.
const ONE_PACKET: usize = 1000;

static IS_TAKEN: AtomicBool = AtomicBool::new(false);

/// Undoes every mode, once. It ignores errors, because the terminal may be gone.
pub fn restore() {
    if IS_TAKEN.swap(false, Ordering::SeqCst) {
        let _ = execute!(
            io::stdout(),
            DisableMouseCapture,
            DisableBracketedPaste,
            DisableFocusChange,
            EnableLineWrap,
            LeaveAlternateScreen,
            cursor::Show,
            Print(POP_TITLE),
        );
        let _ = terminal::disable_raw_mode();
    }
}

/// Restores the terminal before a panic on any thread is reported, then calls `then`.
pub fn restore_on_panic(then: impl Fn() + Send + Sync + 'static) {
    let report = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        restore();
        report(panic);
        then();
    }));
}

pub struct Terminal {
    /// What the terminal shows now. Empty when that is unknown.
    shown: Buffer,
    title: String,
    mouse: bool,
}

impl Terminal {
    pub fn open(mouse: bool) -> io::Result<Self> {
        let mut terminal = Self { shown: Buffer::default(), title: String::new(), mouse };
        terminal.take()?;
        Ok(terminal)
    }

    fn take(&mut self) -> io::Result<()> {
        terminal::enable_raw_mode()?;
        IS_TAKEN.store(true, Ordering::SeqCst);
        execute!(
            io::stdout(),
            Print(PUSH_TITLE),
            EnterAlternateScreen,
            cursor::Hide,
            DisableLineWrap,
            EnableBracketedPaste,
            EnableFocusChange,
        )?;
        self.forget();
        self.capture_mouse(self.mouse)
    }

    /// Gives the terminal back while `guest` runs: an editor, or the shell after Ctrl-Z.
    pub fn lend<T>(&mut self, guest: impl FnOnce() -> T) -> io::Result<T> {
        restore();
        let outcome = guest();
        self.take()?;
        Ok(outcome)
    }

    pub fn capture_mouse(&mut self, on: bool) -> io::Result<()> {
        self.mouse = on;
        match on {
            true => execute!(io::stdout(), Print(REPORT_CLICKS)),
            false => execute!(io::stdout(), DisableMouseCapture),
        }
    }

    /// The next frame is painted in full.
    pub fn forget(&mut self) {
        self.shown = Buffer::default();
        self.title.clear();
    }

    pub fn area(&self) -> io::Result<Rect> {
        let size = rustix::termios::tcgetwinsize(io::stdout())?;
        // A serial line, or a pty whose size was never set, reports nothing.
        let (width, height) = match (size.ws_col, size.ws_row) {
            (0, 0) => (80, 24),
            size => size,
        };
        Ok(Rect::new(0, 0, width, height))
    }

    pub fn show(&mut self, frame: Buffer, title: String) -> io::Result<()> {
        let is_fresh = self.shown.area != frame.area;
        // After a panic on another thread, a frame would bury the message.
        if !IS_TAKEN.load(Ordering::SeqCst) || (frame == self.shown && title == self.title) {
            return Ok(());
        }
        let mut bytes = Vec::new();
        if is_fresh {
            queue!(bytes, Clear(ClearType::All))?;
            self.shown = Buffer::empty(frame.area);
        }
        if title != self.title {
            queue!(bytes, SetTitle(&title))?;
        }
        CrosstermBackend::new(&mut bytes).draw(self.shown.diff(&frame).into_iter())?;
        (self.shown, self.title) = (frame, title);
        if bytes.len() > ONE_PACKET {
            let changes = std::mem::take(&mut bytes);
            queue!(bytes, BeginSynchronizedUpdate)?;
            bytes.extend(changes);
            queue!(bytes, EndSynchronizedUpdate)?;
        }
        self.send(&bytes)
    }

    pub fn send(&mut self, bytes: &[u8]) -> io::Result<()> {
        let mut out = io::stdout().lock();
        out.write_all(bytes)?;
        out.flush()
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        restore();
    }
}

#[cfg(test)]
mod tests {
    use std::io::Read;

    use portable_pty::{CommandBuilder, PtySize, native_pty_system};

    use super::*;

    /// Runs itself again on a terminal, and panics there on another thread.
    #[test]
    fn a_panic_restores_the_terminal_once_and_before_its_message() {
        if std::env::var_os("PANIC_ON_A_TERMINAL").is_some() {
            restore_on_panic(|| {});
            let mut terminal = Terminal::open(true).unwrap();
            std::thread::spawn(|| panic!("the reason")).join().unwrap_err();
            return terminal.show(Buffer::with_lines(["buried"]), String::new()).unwrap();
        }
        let mut command = CommandBuilder::new(std::env::current_exe().unwrap());
        command.args(["a_panic_restores_the_terminal", "--nocapture"]);
        command.env("PANIC_ON_A_TERMINAL", "1");
        let pty = native_pty_system().openpty(PtySize::default()).unwrap();
        let mut child = pty.slave.spawn_command(command).unwrap();
        drop(pty.slave);
        let mut shown = String::new();
        let _ = pty.master.try_clone_reader().unwrap().read_to_string(&mut shown);
        assert!(child.wait().unwrap().success(), "{shown}");

        let (before, after) = shown.split_once("the reason").unwrap();
        for undone in ["?1000l", "?2004l", "?1049l", "?25h"] {
            assert!(before.contains(undone) && !after.contains(undone), "{undone} in {shown:?}");
        }
        assert!(!after.contains("buried"));
    }
}
