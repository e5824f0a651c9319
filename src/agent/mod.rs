//! From "run this step" to "the worker ended": launch, supervision and stream decoding.

mod ask;
mod cost;
mod decode;
mod json;
mod launch;
mod pipes;
pub mod process;
mod shell;
mod stop;
mod supervise;
#[cfg(test)]
mod tests;
mod verdict;
mod work;

pub use ask::{SignIn, due_meters, refresh_meters, sign_in, version};
pub use launch::{argv, confinement, in_workspace, is_sandboxed};
pub use shell::{Shell, ShellEnd, shell};
pub use stop::Stop;
pub use work::{Job, Outcome, work};
