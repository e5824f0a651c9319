//! Each operator request, once, for every front end. Every call blocks until it has its answer.

mod delete;
mod executable;
mod follow;
mod host;
mod launch;
mod neighbours;
mod prune;
mod request;
mod rewind;
mod runtime;
mod submit;
mod task;
mod wait;

use std::io;
use std::path::PathBuf;

pub use delete::delete;
pub use executable::{NAME_HOME, commands};
pub use follow::{Following, next_command, refuse_view_only};
pub use host::{detach, host};
pub use launch::{Launch, Prepared, account, workdir};
pub use prune::{Inventory, Pruned, inventory, prune};
pub use request::{Receipt, request};
pub use rewind::{Rewind, Rewound, rewind};
pub use runtime::{Waiter, block_on, until_signal};
pub use submit::preview;
pub use task::verdict;
pub use wait::{WaitStatus, Waited, wait};

use crate::config::ConfigError;
use crate::kernel::KernelError;
pub use crate::kernel::request::Refusal;
use crate::program::{Id, Invalid};
use crate::run::Text;
use crate::store::StoreError;
use crate::workspace::WorkspaceError;

#[derive(Debug, thiserror::Error)]
pub enum ControlError {
    /// The run's state doesn't allow the request. Nothing has changed.
    #[error(transparent)]
    Refused(#[from] Refusal),
    #[error(transparent)]
    Invalid(#[from] Invalid),
    #[error("{0}")]
    BadLaunch(Text),
    #[error("{0}")]
    NoAgent(Text),
    #[error(
        "run {short_id} is already working on this goal in this directory; add --again to start another"
    )]
    Duplicate { run_id: Id, short_id: Id, started_at: jiff::Timestamp },
    /// It was written by the Node tool.
    #[error("{0}")]
    ViewOnly(Text),
    #[error("cannot start a kernel from {}: {cause}. `workflow resume` tries again", executable.display())]
    Spawn { executable: PathBuf, cause: io::Error },
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error(transparent)]
    Config(#[from] ConfigError),
    #[error(transparent)]
    Workspace(#[from] WorkspaceError),
    #[error("{0}. The run is interrupted: mend that, and `workflow resume` goes on")]
    Kernel(#[from] KernelError),
}

fn refuse<T>(why: impl Into<Text>) -> Result<T, ControlError> {
    Err(Refusal { why: why.into(), issues: Vec::new() }.into())
}
