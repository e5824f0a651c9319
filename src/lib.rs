//! Runs coding-agent CLIs as workflows. `docs/architecture.md` is the map.

pub mod program;

pub mod run;
