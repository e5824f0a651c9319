//! A user's shell line, run to its end with its output in a log file.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::{Duration, Instant};

use super::process::{self, Exit, Tree};
use super::stop::{Cut, Stop};
use crate::run::Text;
use crate::store::file::read_end;

const TAIL_BYTES: u64 = 4 << 10;

#[derive(Clone, Debug, Default)]
pub struct Shell {
    pub line: String,
    pub cwd: PathBuf,
    pub env: Vec<(String, String)>,
    /// Gets stdout and stderr, in the order they were written.
    pub log_file: PathBuf,
    pub timeout: Option<Duration>,
    /// Marks the processes: see [`process`].
    pub tag: String,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct ShellEnd {
    pub exit_code: Option<i32>,
    pub signal: Option<Text>,
    pub timed_out: bool,
    pub stopped: bool,
    pub start_error: Option<Text>,
    pub duration: Duration,
    /// The last 4 KiB of the log.
    pub tail: Text,
}

/// Runs the line with `/bin/sh`. Whatever it leaves running is ended with it.
pub async fn shell(shell: Shell, stop: Stop) -> ShellEnd {
    let started = Instant::now();
    let mut tree = match start(&shell).map_err(|error| Some(error.to_string().into())) {
        Ok(tree) => tree,
        Err(start_error) => return ShellEnd { start_error, ..ShellEnd::default() },
    };
    let cut = tokio::select! {
        biased;
        () = tree.exited() => None,
        cut = stop.or_timeout(shell.timeout) => Some(cut),
    };
    let Exit { code, signal } = tree.end().await;
    let tail = read_end(&shell.log_file, TAIL_BYTES).unwrap_or_default();
    ShellEnd {
        exit_code: code,
        signal,
        timed_out: cut == Some(Cut::TimedOut),
        stopped: cut == Some(Cut::Stopped),
        start_error: None,
        duration: started.elapsed(),
        tail: tail.trim_start_matches(char::REPLACEMENT_CHARACTER).trim_end().into(),
    }
}

fn start(shell: &Shell) -> io::Result<Tree> {
    let log = File::create(&shell.log_file).map_err(process::cannot("write", &shell.log_file))?;
    let mut command = process::command(Path::new("/bin/sh"), &shell.cwd);
    command.arg("-c").arg(&shell.line).envs(shell.env.iter().cloned());
    command.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log);
    Tree::start(command, &shell.tag)
}
