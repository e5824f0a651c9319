//! The real binary on an emulated terminal.

use std::io::{Read, Write};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use portable_pty::{Child, CommandBuilder, MasterPty, PtySize, native_pty_system};
use rustix::process::{Pid, Signal, kill_process};

use super::{BINARY, Sandbox, wait_for};

pub const ENTER: &str = "\r";
pub const ESC: &str = "\x1b";

pub struct Pty {
    child: Box<dyn Child + Send + Sync>,
    line: Option<(Box<dyn MasterPty + Send>, Box<dyn Write + Send>)>,
    /// The screen, and every byte that drew it.
    shown: Arc<Mutex<(vt100::Parser, Vec<u8>)>>,
    is_hung_up: Arc<AtomicBool>,
    first_modes: String,
}

fn cells(count: u16) -> std::num::NonZeroU16 {
    count.try_into().unwrap()
}

impl Sandbox {
    pub fn pty(&self, columns: u16, args: &[&str]) -> Pty {
        self.pty_with(columns, args, |_| {})
    }

    pub fn pty_with(
        &self,
        columns: u16,
        args: &[&str],
        adjust: impl FnOnce(&mut CommandBuilder),
    ) -> Pty {
        let mut command = CommandBuilder::new(BINARY);
        command.env_clear();
        self.env().into_iter().for_each(|(name, value)| command.env(name, value));
        command.cwd(&self.project);
        command.args(args);
        adjust(&mut command);

        let pair = native_pty_system()
            .openpty(PtySize { cols: columns, rows: 32, ..PtySize::default() })
            .unwrap();
        let first_modes = format!("{:?}", pair.master.get_termios());
        let child = pair.slave.spawn_command(command).unwrap();
        let shown =
            Arc::new(Mutex::new((vt100::Parser::new(cells(32), cells(columns), 0), Vec::new())));
        let is_hung_up = Arc::new(AtomicBool::new(false));
        let (mut reader, screen, stop) =
            (pair.master.try_clone_reader().unwrap(), shown.clone(), is_hung_up.clone());
        std::thread::spawn(move || {
            let mut buffer = [0; 1 << 16];
            while let Some(count) =
                reader.read(&mut buffer).ok().filter(|&it| it > 0 && !stop.load(Ordering::SeqCst))
            {
                let mut screen = screen.lock().unwrap();
                screen.0.process(&buffer[..count]);
                screen.1.extend(&buffer[..count]);
            }
        });
        let writer = pair.master.take_writer().unwrap();
        Pty { child, line: Some((pair.master, writer)), shown, is_hung_up, first_modes }
    }
}

impl Pty {
    pub fn press(&mut self, keys: &str) -> &mut Self {
        self.line.as_mut().unwrap().1.write_all(keys.as_bytes()).unwrap();
        self
    }

    pub fn text(&self) -> String {
        self.shown.lock().unwrap().0.screen().contents()
    }

    /// Everything that was written to the terminal.
    pub fn bytes(&self) -> String {
        String::from_utf8_lossy(&self.shown.lock().unwrap().1).into_owned()
    }

    #[track_caller]
    pub fn until(&mut self, what: &str, holds: impl Fn(&Self) -> bool) -> &mut Self {
        let deadline = Instant::now() + Duration::from_secs(60);
        while !holds(self) {
            assert!(Instant::now() < deadline, "gave up waiting for {what:?} on\n{}", self.text());
            std::thread::sleep(Duration::from_millis(5));
        }
        self
    }

    #[track_caller]
    pub fn sees(&mut self, wanted: &str) -> &mut Self {
        self.until(wanted, |pty| pty.text().contains(wanted))
    }

    pub fn resize(&mut self, cols: u16, rows: u16) -> &mut Self {
        self.shown.lock().unwrap().0.screen_mut().set_size(cells(rows), cells(cols));
        self.line.as_ref().unwrap().0.resize(PtySize { cols, rows, ..PtySize::default() }).unwrap();
        self
    }

    pub fn pid(&self) -> u32 {
        self.child.process_id().unwrap()
    }

    pub fn signal(&mut self, signal: Signal) -> &mut Self {
        kill_process(Pid::from_raw(self.pid() as i32).unwrap(), signal).unwrap();
        self
    }

    /// Every mode is as the program found it.
    pub fn is_restored(&self) -> bool {
        let shown = self.shown.lock().unwrap();
        let screen = shown.0.screen();
        !(screen.alternate_screen() || screen.hide_cursor() || screen.bracketed_paste())
            && screen.mouse_protocol_mode() == vt100::MouseProtocolMode::None
            && format!("{:?}", self.line.as_ref().unwrap().0.get_termios()) == self.first_modes
    }

    /// Closes our end, as a dropped SSH link does.
    pub fn hang_up(&mut self) -> &mut Self {
        self.is_hung_up.store(true, Ordering::SeqCst);
        // The repaint wakes our reader, which then lets go of its copy of the line.
        self.press("\x0c").line = None;
        self
    }

    #[track_caller]
    pub fn exit_code(&mut self) -> u32 {
        wait_for("the program to exit", || self.child.try_wait().unwrap().is_some());
        self.child.wait().unwrap().exit_code()
    }
}

impl Drop for Pty {
    fn drop(&mut self) {
        if let Ok(None) = self.child.try_wait() {
            let _ = self.signal(Signal::KILL).child.wait();
        }
    }
}
