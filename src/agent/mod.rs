//! From "run this step" to "the worker ended": supervision and stream decoding.

pub mod process;
mod shell;
mod stop;

pub use shell::{Shell, ShellEnd, shell};
pub use stop::Stop;
