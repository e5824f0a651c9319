//! Runs coding-agent CLIs as workflows. `docs/architecture.md` is the map.

pub mod agent;
pub mod catalog;
pub mod check;
pub mod cli;
pub mod config;
pub mod control;
pub mod kernel;
pub mod program;
pub mod route;
pub mod run;
pub mod store;
pub mod tui;
pub mod view;
pub mod workspace;
