//! The user's other programs: the editor, the clipboard and notifications.

use std::io::{self, Write};
use std::path::Path;
use std::process::{Command, Stdio};

use crossterm::clipboard::CopyToClipboard;
use crossterm::queue;

use crate::run::Text;

fn var(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.trim().is_empty())
}

/// Runs the user's editor, which may be a command with flags, until it exits.
pub fn edit(path: &Path) -> Result<(), String> {
    let editor = var("VISUAL").or_else(|| var("EDITOR")).unwrap_or_else(|| "vi".into());
    let words = shlex::split(&editor).unwrap_or_default();
    let (program, flags) = words.split_first().ok_or("$EDITOR is not a command")?;
    match Command::new(program).args(flags).arg(path).status() {
        Ok(status) if status.success() => Ok(()),
        Ok(status) => Err(format!("{program} ended with {status}")),
        Err(error) => Err(format!("cannot start {program}: {error}; set $EDITOR")),
    }
}

/// What to send the terminal so that it copies `text`. This works over SSH.
pub fn copy(text: &str) -> io::Result<Vec<u8>> {
    // tmux ignores the sequence unless told otherwise, and Apple Terminal always does.
    let helper: &[&str] = match var("TMUX") {
        Some(_) => &["tmux", "load-buffer", "-w", "-"],
        None if cfg!(target_os = "macos") && var("SSH_TTY").is_none() => &["pbcopy"],
        None => &[],
    };
    if let Some((program, args)) = helper.split_first() {
        let mut command = Command::new(program);
        command.args(args).stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        let text = text.to_owned();
        std::thread::spawn(move || {
            let mut child = command.spawn()?;
            child.stdin.take().map(|mut stdin| stdin.write_all(text.as_bytes()));
            child.wait()
        });
    }
    let mut bytes = Vec::new();
    queue!(bytes, CopyToClipboard::to_clipboard_from(text))?;
    Ok(bytes)
}

/// A terminal notification, and the bell, which also flags a tmux window.
pub fn alert(message: &str) -> String {
    notification(message, var("TMUX").is_some())
}

fn notification(message: &str, in_tmux: bool) -> String {
    let sequence = format!("\x1b]9;Bullswarm: {}\x07", Text::line(message, 200));
    match in_tmux {
        true => format!("\x1bPtmux;\x1b{sequence}\x1b\\\x07"),
        false => sequence + "\x07",
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_notification_is_wrapped_for_tmux_and_holds_only_text() {
        assert_eq!(notification("a\x07\x1b[2Jb\nc", false), "\x1b]9;Bullswarm: ab c\x07\x07");
        assert_eq!(notification("a", true), "\x1bPtmux;\x1b\x1b]9;Bullswarm: a\x07\x1b\\\x07");
    }
}
