//! The command line: one file for each verb.

mod agents;
mod completions;
mod demo;
mod error;
mod flags;
mod home;
mod integrate;
mod kernel;
mod mcp;
mod output;
mod run;
mod time;
mod tui;
mod workflow;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

use self::error::{Error, Exit, Outcome};
use self::output::{Form, Output};
use crate::catalog::{self, Loaded};
use crate::config::Config;
use crate::control::{self, commands};
use crate::store::{Home, RunDir};
use crate::view::{Glyphs, Observed, Origin};

/// Run coding-agent CLIs as workflows: routed by quota, judged by facts, watched live.
///
/// Without a command, it opens the dashboard.
#[derive(Parser)]
#[command(name = "bullswarm", version, max_term_width = 100)]
#[command(after_help = "Examples:
  bullswarm demo
  bullswarm doctor
  bullswarm workflow goal \"fix the failing tests\" --check \"cargo test\"")]
pub struct Cli {
    /// Print only JSON on stdout, errors too
    #[arg(long, global = true, display_order = 900)]
    json: bool,
    #[command(subcommand)]
    verb: Option<Verb>,
}

// Deferred, so that a command pays only for building its own arguments.
#[derive(Subcommand)]
#[command(defer = true)]
enum Verb {
    /// Open the dashboard
    Tui(tui::Args),
    /// Give one task to the agent with quota to spare, and judge what it did
    Run(Box<run::Args>),
    /// Start, follow and steer runs of many steps
    Workflow {
        #[command(subcommand)]
        verb: Option<workflow::Verb>,
    },
    /// List runs, or look at one
    Runs(workflow::runs::Args),
    /// Show each pool's quota, its work in flight and who is next in line
    Pools(agents::pools::Args),
    /// Choose models, reserves and holds for each pool
    #[command(subcommand)]
    Strategy(agents::strategy::Verb),
    /// List, check, write and try connectors
    #[command(subcommand)]
    Provider(agents::provider::Verb),
    /// Check the agent CLIs, their sign-ins and sandboxes, git, the home and the terminal
    #[command(after_help = "It calls no model, and exits 1 when a check fails.

Example:\n  bullswarm doctor")]
    Doctor,
    /// Write a commented config.toml, unless there is one. Bullswarm also works without it
    #[command(after_help = "Example:\n  bullswarm setup")]
    Setup {
        /// Accepted for scripts; setup never asks
        #[arg(long, short)]
        yes: bool,
    },
    /// See what the home holds, and free its space
    #[command(subcommand)]
    Home(home::Verb),
    /// Tour the product on a live run. It needs no agent CLI, and touches nothing of yours
    Demo(demo::Args),
    /// Serve runs as tools to an agent, over stdio
    #[command(after_help = "Example:\n  claude mcp add bullswarm -- bullswarm mcp")]
    Mcp,
    /// Teach your agent CLIs to call Bullswarm, with a short skill
    Integrate(integrate::Args),
    /// Print a shell's completion script
    #[command(after_help = "Example:\n  bullswarm completions zsh > ~/.zfunc/_bullswarm")]
    Completions { shell: clap_complete::Shell },
    /// Print the manual page
    #[command(after_help = "Example:\n  bullswarm man | man -l -")]
    Man,
    #[command(hide = true)]
    Kernel { run_id: String },
    #[command(hide = true)]
    DemoAgent(demo::Agent),
}

impl Verb {
    fn run(self, cx: &mut Context) -> Outcome {
        match self {
            Self::Tui(args) => args.run(cx),
            Self::Run(args) => args.run(cx),
            Self::Workflow { verb: None } => tui::Args::default().run(cx),
            Self::Workflow { verb: Some(verb) } => verb.run(cx),
            Self::Runs(args) => args.run(cx),
            Self::Pools(args) => args.run(cx),
            Self::Strategy(verb) => verb.run(cx),
            Self::Provider(verb) => verb.run(cx),
            Self::Doctor => agents::doctor::run(cx),
            Self::Setup { .. } => agents::setup::run(cx),
            Self::Home(verb) => verb.run(cx),
            Self::Demo(args) => args.run(cx),
            Self::Mcp => mcp::serve(cx),
            Self::Integrate(args) => args.run(cx),
            Self::Completions { shell } => completions::script(shell),
            Self::Man => completions::man_page(),
            Self::Kernel { run_id } => kernel::detached(&cx.home.run_dir(&run_id)),
            Self::DemoAgent(agent) => agent.run(),
        }
    }
}

/// What every verb is given.
#[derive(Clone)]
struct Context {
    home: Home,
    out: Output,
}

impl Context {
    fn config(&self) -> Result<Config, Error> {
        Ok(Config::load(self.home.path())?)
    }

    fn find(&self, run: &str) -> Result<RunDir, Error> {
        Ok(catalog::find(&self.home, run)?)
    }

    /// Reads a run as far as it can be read.
    fn load(&self, run: &str) -> Result<Loaded, Error> {
        self.find(run).map(Loaded::open)
    }

    /// Reads a run that has more to show than its row.
    fn load_sound(&self, run: &str, read: fn(RunDir) -> Loaded) -> Result<Observed, Error> {
        let loaded = read(self.find(run)?);
        Error::if_damaged(&loaded.seen)?;
        if loaded.seen.origin == Origin::Legacy {
            control::refuse_view_only(&loaded)?;
        }
        Ok(loaded.seen)
    }
}

pub fn main() -> ExitCode {
    let mut out = Output { form: Form::Words, glyphs: Glyphs::from_env() };
    let exit = dispatch(&mut out).unwrap_or_else(|error| error.report(out));
    ExitCode::from(exit as u8)
}

/// Leaves `out` in the form that was asked for, even when the command fails.
fn dispatch(out: &mut Output) -> Outcome {
    let cli = match Cli::try_parse() {
        Ok(cli) => cli,
        Err(help) if !help.use_stderr() => return Ok(help.print().map(|()| Exit::Success)?),
        Err(error) => {
            let mut flags = std::env::args_os().take_while(|arg| arg != "--");
            if flags.any(|arg| arg == "--json" || arg == "--jsonl") {
                out.form = Form::Json;
            }
            return Err(error.into());
        }
    };
    out.form = if cli.json { Form::Json } else { Form::Words };
    let mut cx = Context { home: Home::from_env()?, out: *out };
    if cx.home.path().to_str().is_none() {
        return Err(Error::usage("the home's path is not UTF-8; set BULLSWARM_HOME to another"));
    }
    let outcome = cli.verb.unwrap_or(Verb::Tui(tui::Args::default())).run(&mut cx);
    *out = cx.out;
    outcome
}
