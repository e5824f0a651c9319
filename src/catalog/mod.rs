//! All runs in the home: finding one, loading it, listing them, and following their changes.

mod follower;
mod index;
mod loaded;
pub mod node;
mod sizes;
mod stamp;

use std::fs;

pub use follower::{Follower, Hint};
pub use index::{Scope, expect_change, newest, rows};
pub use loaded::Loaded;
pub use sizes::sizes;

use crate::run::Text;
use crate::store::{Home, RunDir, short_id};

#[derive(Debug, thiserror::Error)]
pub enum FindError {
    #[error("no run is named {0:?}")]
    Unknown(Text),
    #[error("{name:?} is the short id of both {first} and {second}, so name one in full")]
    Ambiguous { name: Text, first: String, second: String },
}

/// The run with this id or short id, in any letter case.
pub fn find(home: &Home, name: &str) -> Result<RunDir, FindError> {
    let is_wanted = |id: &str| id.eq_ignore_ascii_case(name.trim());
    let is_named = |id: &String| is_wanted(id) || short_id(id).is_some_and(|it| is_wanted(&it));
    let mut found: Vec<_> = run_names(home).filter(is_named).collect();
    if found.is_empty() {
        // The Node tool's short ids don't follow from its run ids.
        let named = newest(home, Scope::All, 2, |row| is_wanted(&row.short_id));
        found.extend(named.iter().map(|row| row.run_id.to_string()));
    }
    match &found[..] {
        [] => Err(FindError::Unknown(Text::line(name, 80))),
        [id] => Ok(home.run_dir(id)),
        [first, second, ..] => Err(FindError::Ambiguous {
            name: name.trim().into(),
            first: first.clone(),
            second: second.clone(),
        }),
    }
}

/// Names that start with a dot are drafts.
fn run_names(home: &Home) -> impl Iterator<Item = String> {
    let entries = fs::read_dir(home.workflows()).into_iter().flatten().flatten();
    let dirs = entries.filter(|entry| entry.file_type().is_ok_and(|kind| !kind.is_file()));
    let names = dirs.filter_map(|entry| entry.file_name().into_string().ok());
    names.filter(|name| !name.starts_with('.'))
}
