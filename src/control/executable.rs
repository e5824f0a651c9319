use std::sync::LazyLock;

use crate::config::executable::launcher;
use crate::view::Commands;

/// Set where the user's shell doesn't know the home, as in the demo, so commands must name it.
pub const NAME_HOME: &str = "BULLSWARM_NAME_HOME";

/// Command lines that name the running executable.
pub fn commands() -> &'static Commands {
    static COMMANDS: LazyLock<Commands> = LazyLock::new(|| {
        let commands = Commands::new(&launcher());
        match std::env::var_os(NAME_HOME).and(std::env::var("BULLSWARM_HOME").ok()) {
            Some(home) => commands.in_home(&home),
            None => commands,
        }
    });
    &COMMANDS
}
