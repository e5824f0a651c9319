//! `completions` and `man`, both generated from the command line's definition.

use std::io::{self, Write};

use clap::CommandFactory;

use super::{Cli, Exit, Outcome};

#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  bullswarm completions zsh > ~/.zfunc/_bullswarm")]
pub struct Args {
    shell: clap_complete::Shell,
}

impl Args {
    pub fn run(self) -> Outcome {
        // The generator panics when a write fails, so it writes to memory.
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Cli::command(), "bullswarm", &mut script);
        io::stdout().write_all(&script)?;
        Ok(Exit::Success)
    }
}

/// One page, with a section for every verb.
pub fn man_page() -> Outcome {
    let mut root = Cli::command().disable_help_subcommand(true);
    root.build();
    let mut page = Vec::new();
    clap_mangen::Man::new(root.clone()).render(&mut page)?;
    let mut verbs: Vec<_> = root.get_subcommands().collect();
    verbs.reverse();
    while let Some(verb) = verbs.pop() {
        if verb.is_hide_set() {
            continue;
        }
        verbs.extend(verb.get_subcommands().collect::<Vec<_>>().into_iter().rev());
        let mut section = Vec::new();
        let man = clap_mangen::Man::new(verb.clone());
        man.render_synopsis_section(&mut section)?;
        man.render_description_section(&mut section)?;
        man.render_options_section(&mut section)?;
        writeln!(page, ".SH \"{}\"", verb.get_bin_name().unwrap_or_default().to_uppercase())?;
        page.extend(String::from_utf8_lossy(&section).replace(".SH ", ".SS ").bytes());
    }
    io::stdout().write_all(&page)?;
    Ok(Exit::Success)
}
