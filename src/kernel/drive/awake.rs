use std::process::Stdio;

use tokio::process::{Child, Command};

/// Each runs `cat`, and keeps the machine awake for as long as that lives.
const INHIBITORS: [&[&str]; 2] = [
    &["caffeinate", "-is", "cat"],
    &["systemd-inhibit", "--what=sleep:idle", "--who=bullswarm", "--why=An unattended run", "cat"],
];

/// Holds off sleep until the child is dropped, where the system has a command for that.
///
/// The `cat` reads a pipe of ours, so it ends even when this process is killed.
pub fn keep_awake() -> Option<Child> {
    INHIBITORS.iter().find_map(|words| {
        let mut command = Command::new(words[0]);
        command.args(&words[1..]).stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        command.spawn().ok()
    })
}
