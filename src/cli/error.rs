//! How a command fails: a message for people, a document for programs, and an exit code.

use std::fmt::Display;
use std::io;

use clap::Subcommand;
use clap::error::{ContextKind, ErrorKind};
use serde::Serialize;
use serde_json::{Value, json};

use super::{Output, commands, workflow};
use crate::catalog::FindError;
use crate::config::{ConfigError, ReadError};
use crate::control::ControlError;
use crate::program::Invalid;
use crate::store::StoreError;
use crate::view::Observed;
use crate::view::receipt::merged;

/// How a command ends, when it has said all there is to say.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Success = 0,
    /// The work failed, or the run's state doesn't allow it.
    Failed = 1,
    /// The command line or the program is wrong, or the run can only be viewed.
    Usage = 2,
    Interrupted = 130,
}

impl Exit {
    pub fn success_if(ok: bool) -> Self {
        if ok { Self::Success } else { Self::Failed }
    }
}

pub type Outcome = Result<Exit, Error>;

/// With `--json` it prints as `{error, message, ...}`.
#[derive(Debug, Serialize)]
pub struct Error {
    #[serde(skip)]
    pub exit: Exit,
    /// A stable name for the kind of error.
    pub error: &'static str,
    pub message: String,
    #[serde(flatten)]
    pub details: Box<Value>,
}

impl Error {
    pub fn new(exit: Exit, error: &'static str, message: impl Display) -> Self {
        Self { exit, error, message: message.to_string(), details: json!({}).into() }
    }

    pub fn failed(error: &'static str, message: impl Display) -> Self {
        Self::new(Exit::Failed, error, message)
    }

    pub fn usage(message: impl Display) -> Self {
        Self::new(Exit::Usage, "usage", message)
    }

    pub fn if_damaged(seen: &Observed) -> Result<(), Self> {
        seen.damage.as_ref().map_or(Ok(()), |damage| Err(Self::failed("store", damage)))
    }

    /// Adds the keys of an object to the JSON form.
    pub fn with(self, keys: Value) -> Self {
        Self { details: merged(*self.details, keys).into(), ..self }
    }

    pub fn report(self, out: Output) -> Exit {
        match self.exit {
            // The reader has closed the pipe.
            Exit::Success => {}
            _ if out.is_json() => drop(out.document(&self)),
            _ => out.note(format_args!("✗ {}", self.message)),
        }
        self.exit
    }
}

impl From<clap::Error> for Error {
    fn from(error: clap::Error) -> Self {
        let rendered = error.render().to_string().replace("\n\nUsage: ", "\nusage: ");
        let (first, rest) = rendered.split_once('\n').unwrap_or((&rendered, ""));
        let context = |kind| error.get(kind).map(ToString::to_string).unwrap_or_default();
        let (flag, verb) =
            (context(ContextKind::InvalidArg), context(ContextKind::InvalidSubcommand));
        let usage = context(ContextKind::Usage).replacen("Usage: ", "", 1);
        let first = match error.kind() {
            ErrorKind::UnknownArgument if flag.starts_with('-') => format!("unknown flag {flag}"),
            ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand => {
                "name one of these commands".into()
            }
            ErrorKind::InvalidSubcommand if workflow::Verb::has_subcommand(&verb) => {
                format!("unknown command {verb}; there is `{}`", commands().workflow(&[&verb]))
            }
            _ => first.trim_start_matches("error: ").into(),
        };
        let usage = Some(usage).filter(|usage| !usage.is_empty());
        Self::usage(format!("{first}\n{}", rest.trim_matches('\n'))).with(json!({ "usage": usage }))
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        Self::new(Exit::success_if(error.kind() == io::ErrorKind::BrokenPipe), "io", error)
    }
}

impl From<StoreError> for Error {
    fn from(error: StoreError) -> Self {
        Self::failed("store", error)
    }
}

impl From<ReadError> for Error {
    fn from(error: ReadError) -> Self {
        Self::new(Exit::Usage, "unreadable-file", error)
    }
}

impl From<FindError> for Error {
    fn from(error: FindError) -> Self {
        let list = commands().line(&["runs", "--all"]);
        Self::failed("unknown-run", format!("{error}; `{list}` lists them"))
    }
}

impl From<Invalid> for Error {
    fn from(invalid: Invalid) -> Self {
        Self::new(Exit::Usage, "program-invalid", &invalid)
            .with(json!({ "issues": invalid.issues }))
    }
}

impl From<ConfigError> for Error {
    fn from(error: ConfigError) -> Self {
        Self::new(Exit::Usage, "config-invalid", error)
    }
}

impl From<ControlError> for Error {
    fn from(error: ControlError) -> Self {
        match error {
            ControlError::Invalid(invalid) => invalid.into(),
            ControlError::Config(error) => error.into(),
            ControlError::Store(error) => error.into(),
            ControlError::Io(error) => error.into(),
            ControlError::Refused(_) => Self::failed("refused", error),
            ControlError::BadLaunch(_) => Self::usage(error),
            ControlError::NoAgent(_) => Self::failed("no-agent", error),
            ControlError::ViewOnly(_) => Self::new(Exit::Usage, "view-only", error),
            ControlError::Workspace(_) => Self::failed("workspace", error),
            ControlError::Spawn { .. } | ControlError::Kernel(_) => Self::failed("kernel", error),
            ControlError::Duplicate { ref run_id, ref short_id, started_at } => {
                let watch = commands().workflow(&["watch", short_id]);
                Self::new(Exit::Usage, "duplicate-goal", &error).with(json!({
                    "runId": run_id,
                    "shortId": short_id,
                    "startedAt": started_at,
                    "next": { "watch": watch, "again": "repeat the command with --again" },
                }))
            }
        }
    }
}
