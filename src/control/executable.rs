use std::path::PathBuf;
use std::sync::LazyLock;

use crate::view::Commands;

/// Set where the user's shell doesn't know the home, as in the demo, so commands must name it.
pub const NAME_HOME: &str = "BULLSWARM_NAME_HOME";

/// The running executable, found once: after an upgrade, asking again names a deleted file.
pub(super) static EXECUTABLE: LazyLock<PathBuf> = LazyLock::new(|| {
    std::env::current_exe().and_then(std::fs::canonicalize).unwrap_or_else(|_| "bullswarm".into())
});

/// Command lines that name the running executable: bare only when PATH resolves to it.
pub fn commands() -> &'static Commands {
    static COMMANDS: LazyLock<Commands> = LazyLock::new(|| {
        let on_path = which::which("bullswarm").ok().and_then(|path| path.canonicalize().ok());
        let commands = if on_path.as_ref() == Some(&*EXECUTABLE) {
            Commands::default()
        } else {
            Commands::new(&EXECUTABLE.to_string_lossy())
        };
        match std::env::var_os(NAME_HOME).and(std::env::var("BULLSWARM_HOME").ok()) {
            Some(home) => commands.in_home(&home),
            None => commands,
        }
    });
    &COMMANDS
}
