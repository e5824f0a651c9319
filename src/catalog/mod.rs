//! All runs in the home: finding one, loading it, listing them, and following their changes.

mod follower;
mod index;
mod loaded;
pub mod node;

use std::fs;

pub use follower::{Follower, Hint};
pub use index::{Scope, rows};
pub use loaded::Loaded;

use crate::run::Text;
use crate::store::{Home, RunDir, short_id};

#[derive(Debug, thiserror::Error)]
pub enum FindError {
    #[error("no run is named {0:?}; `workflow runs --all` lists them")]
    Unknown(Text),
    #[error("{name:?} is the short id of both {first} and {second}; name one in full")]
    Ambiguous { name: Text, first: String, second: String },
}

/// The run with this id or short id, in any letter case.
pub fn find(home: &Home, name: &str) -> Result<RunDir, FindError> {
    let wanted = name.trim();
    let is_named = |dir: &RunDir| {
        let is_short_for = |short: &str| short.eq_ignore_ascii_case(wanted);
        dir.id.eq_ignore_ascii_case(wanted) || short_id(&dir.id).is_some_and(|it| is_short_for(&it))
    };
    let mut found: Vec<_> = run_dirs(home).filter(is_named).collect();
    if found.is_empty() {
        // The Node tool's short ids don't follow from its run ids.
        let rows = rows(home, Scope::All).into_iter();
        let named = rows.filter(|row| row.short_id.eq_ignore_ascii_case(wanted));
        found.extend(named.map(|row| home.run_dir(&row.run_id)));
    }
    match &found[..] {
        [] => Err(FindError::Unknown(Text::line(name, 80))),
        [dir] => Ok(dir.clone()),
        [first, second, ..] => Err(FindError::Ambiguous {
            name: wanted.into(),
            first: first.id.to_string(),
            second: second.id.to_string(),
        }),
    }
}

fn run_dirs(home: &Home) -> impl Iterator<Item = RunDir> {
    run_names(home).map(|name| home.run_dir(&name))
}

/// Names that start with a dot are drafts.
fn run_names(home: &Home) -> impl Iterator<Item = String> {
    let entries = fs::read_dir(home.workflows()).into_iter().flatten().flatten();
    let dirs = entries.filter(|entry| entry.file_type().is_ok_and(|kind| !kind.is_file()));
    let names = dirs.filter_map(|entry| entry.file_name().into_string().ok());
    names.filter(|name| !name.starts_with('.'))
}
