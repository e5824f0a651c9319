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
mod tui;
mod workflow;

use std::process::ExitCode;

use clap::error::{ContextKind, ErrorKind};
use clap::{Parser, Subcommand};

pub use error::{Error, Exit, Outcome};
pub use output::Output;

use crate::control;
use crate::store::Home;
use crate::view::{Commands, Glyphs};

/// Run coding-agent CLIs as workflows: routed by quota, judged by facts, watched live.
///
/// Without a command, it opens the dashboard.
#[derive(Debug, Parser)]
#[command(name = "bullswarm", version, max_term_width = 100)]
pub struct Cli {
    /// Print only JSON on stdout, errors too
    #[arg(long, global = true, display_order = 900)]
    json: bool,
    #[command(subcommand)]
    verb: Option<Verb>,
}

// Deferred, so that a command pays only for building its own arguments.
#[derive(Debug, Subcommand)]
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
    Strategy(agents::strategy::Args),
    /// List, check, write and try connectors
    Provider(agents::provider::Args),
    /// Check the agent CLIs, their sign-ins and sandboxes, git, the home and the terminal
    Doctor(agents::doctor::Args),
    /// Write a commented config.toml, unless there is one. Bullswarm also works without it
    Setup(agents::setup::Args),
    /// See what the home holds, and free its space
    #[command(subcommand)]
    Home(home::Verb),
    /// Tour the product on a live run. It needs no agent CLI, and touches nothing of yours
    Demo(demo::Args),
    /// Serve runs as tools to an agent, over stdio
    Mcp(mcp::Args),
    /// Teach your agent CLIs to call Bullswarm, with a short skill
    Integrate(integrate::Args),
    /// Print a shell's completion script
    Completions(completions::Args),
    /// Print the manual page
    #[command(after_help = "Example:\n  bullswarm man | man -l -")]
    Man,
    #[command(hide = true)]
    Kernel(kernel::Args),
    #[command(hide = true)]
    DemoAgent(demo::Agent),
}

/// What every verb is given.
pub struct Context {
    pub home: Home,
    pub out: Output,
}

impl Context {
    pub fn commands(&self) -> Commands {
        control::commands()
    }
}

impl Verb {
    fn run(self, cx: &Context) -> Outcome {
        match self {
            Self::Tui(args) => args.run(cx),
            Self::Workflow { verb: None } => tui::Args::default().run(cx),
            Self::Workflow { verb: Some(verb) } => verb.run(cx),
            Self::Runs(args) => args.run(cx),
            Self::Pools(args) => args.run(cx),
            Self::Strategy(args) => args.run(cx),
            Self::Provider(args) => args.run(cx),
            Self::Doctor(args) => args.run(cx),
            Self::Setup(args) => args.run(cx),
            Self::Home(verb) => verb.run(cx),
            Self::Run(args) => args.run(cx),
            Self::Mcp(args) => args.run(cx),
            Self::Integrate(args) => args.run(cx),
            Self::Demo(args) => args.run(cx),
            Self::DemoAgent(agent) => agent.run(),
            Self::Kernel(args) => args.run(cx),
            Self::Completions(args) => args.run(),
            Self::Man => completions::man_page(),
        }
    }
}

pub fn main() -> ExitCode {
    let mut out = Output { json: false, glyphs: Glyphs::from_env() };
    let outcome = match Cli::try_parse() {
        Ok(Cli { json, verb }) => {
            out.json = json;
            let verb = verb.unwrap_or(Verb::Tui(tui::Args::default()));
            Home::from_env().map_err(Error::from).and_then(|home| verb.run(&Context { home, out }))
        }
        Err(help) if !help.use_stderr() => {
            help.print().map(|()| Exit::Success).map_err(Error::from)
        }
        Err(error) => {
            let mut flags = std::env::args_os().take_while(|arg| arg != "--");
            out.json = flags.any(|arg| arg == "--json" || arg == "--jsonl");
            Err(usage_error(&error))
        }
    };
    let exit = outcome.unwrap_or_else(|error| {
        if out.json {
            let _ = out.document(&error);
        } else if error.error != Error::CLOSED_PIPE {
            out.note(format_args!("✗ {}", error.message));
        }
        error.exit
    });
    ExitCode::from(exit as u8)
}

fn usage_error(error: &clap::Error) -> Error {
    let rendered = error.render().to_string();
    let mut message = rendered.trim_start_matches("error: ").replace("\n\nUsage: ", "\nusage: ");
    let unknown = error.get(ContextKind::InvalidArg).map(ToString::to_string).unwrap_or_default();
    if error.kind() == ErrorKind::UnknownArgument && unknown.starts_with('-') {
        let rest = message.split_once('\n').map_or("", |(_, rest)| rest);
        message = format!("unknown flag {unknown}\n{}", rest.trim_start_matches('\n'));
    }
    let usage = error.get(ContextKind::Usage).map(ToString::to_string);
    let usage = usage.as_deref().map(|usage| usage.trim_start_matches("Usage: "));
    Error::usage(message.trim_end()).with("usage", usage)
}

/// Runs an async verb on this thread.
pub fn block_on<T>(future: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let outcome = runtime.block_on(future);
    runtime.shutdown_background();
    outcome
}
