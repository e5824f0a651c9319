//! How a command fails: a message for people, a document for programs, and an exit code.

use std::fmt::Display;
use std::io;

use serde::Serialize;
use serde_json::{Map, Value, json};

use crate::catalog::FindError;
use crate::config::{ConfigError, ReadError};
use crate::control::{self, ControlError};
use crate::program::Invalid;
use crate::store::StoreError;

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
    pub details: Box<Map<String, Value>>,
}

impl Error {
    pub const CLOSED_PIPE: &str = "closed-pipe";

    pub fn new(exit: Exit, error: &'static str, message: impl Display) -> Self {
        Self { exit, error, message: message.to_string(), details: Box::default() }
    }

    pub fn failed(error: &'static str, message: impl Display) -> Self {
        Self::new(Exit::Failed, error, message)
    }

    pub fn usage(message: impl Display) -> Self {
        Self::new(Exit::Usage, "usage", message)
    }

    /// Adds a key to the JSON form.
    pub fn with(mut self, key: &str, value: impl Serialize) -> Self {
        self.details.insert(key.into(), serde_json::to_value(value).unwrap_or_default());
        self
    }

    /// Adds every key of an object to the JSON form.
    pub fn with_all(mut self, keys: Value) -> Self {
        if let Value::Object(keys) = keys {
            self.details.extend(keys);
        }
        self
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::BrokenPipe => Self::new(Exit::Success, Self::CLOSED_PIPE, error),
            _ => Self::failed("io", error),
        }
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
        Self::failed("unknown-run", error)
    }
}

impl From<Invalid> for Error {
    fn from(invalid: Invalid) -> Self {
        Self::new(Exit::Usage, "program-invalid", &invalid).with("issues", &invalid.issues)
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
            ControlError::Refused(_) => Self::failed("refused", error),
            ControlError::BadLaunch(_) => Self::usage(error),
            ControlError::NoAgent(_) => Self::failed("no-agent", error),
            ControlError::ViewOnly(_) => Self::new(Exit::Usage, "view-only", error),
            ControlError::Workspace(_) => Self::failed("workspace", error),
            ControlError::Spawn { .. } | ControlError::Kernel(_) => Self::failed("kernel", error),
            ControlError::Duplicate { ref run_id, ref short_id, started_at } => {
                let watch = control::commands().workflow(&["watch", short_id]);
                Self::new(Exit::Usage, "duplicate-goal", &error).with_all(json!({
                    "runId": run_id,
                    "shortId": short_id,
                    "startedAt": started_at,
                    "next": { "watch": watch, "again": "repeat the command with --again" },
                }))
            }
        }
    }
}
