//! `completions` and `man`, both generated from the command line's definition.

use std::io::{self, Write};

use clap::{Command, CommandFactory};
use clap_mangen::Man;

use super::{Cli, Exit, Outcome};

pub fn script(shell: clap_complete::Shell) -> Outcome {
    // The generator panics when a write fails, so it writes to memory.
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "bullswarm", &mut script);
    io::stdout().write_all(&script)?;
    Ok(Exit::Success)
}

/// One page, with a section for every verb.
pub fn man_page() -> Outcome {
    let mut root = Cli::command().disable_help_subcommand(true);
    root.build();
    Man::new(root.clone()).render(&mut io::stdout())?;
    write_sections(&root)?;
    Ok(Exit::Success)
}

fn write_sections(parent: &Command) -> io::Result<()> {
    for verb in parent.get_subcommands().filter(|verb| !verb.is_hide_set()) {
        let (man, mut section) = (Man::new(verb.clone()), Vec::new());
        man.render_synopsis_section(&mut section)?;
        man.render_description_section(&mut section)?;
        man.render_options_section(&mut section)?;
        let title = verb.get_bin_name().unwrap_or_default().to_uppercase();
        let section = String::from_utf8_lossy(&section).replace(".SH ", ".SS ");
        write!(io::stdout(), ".SH \"{title}\"\n{section}")?;
        write_sections(verb)?;
    }
    Ok(())
}
