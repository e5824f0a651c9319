//! Each operator request, once, for every front end.

mod documents;
mod executable;
mod follow;
mod host;
mod launch;
mod prune;
mod rewind;
mod submit;
mod task;

use std::io;
use std::path::PathBuf;

pub use documents::{WaitStatus, Waited, cancelled, wait};
pub use executable::{NAME_HOME, commands};
pub use follow::Following;
pub use host::{detach, host};
pub use launch::{Launch, Prepared, known_pool, program_for};
pub use prune::{Inventory, Pruned, inventory, prune};
pub use rewind::{Rewind, Rewound, rewind};
pub use submit::{Answer, AppliedBy, cancel, delete, preview, submit, view_only};
pub use task::verdict;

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
    Store(#[from] StoreError),
    #[error(transparent)]
    Config(#[from] ConfigError),
    #[error(transparent)]
    Workspace(#[from] WorkspaceError),
    #[error("{0}. The run is interrupted: mend that, and `workflow resume` goes on")]
    Kernel(#[from] KernelError),
}
