use std::borrow::Borrow;
use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The name of a step, gate, loop or requirement.
///
/// Authors may use `a-z`, `0-9` and `-`. The kernel's own ids have a `.`, so they never collide.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(from = "String")]
pub struct Id(Arc<str>);

impl From<&str> for Id {
    /// Ids end up in file names, terminals and shell lines, so any other character becomes `_`.
    fn from(name: &str) -> Self {
        let plain = |c: char| c.is_ascii_alphanumeric() || matches!(c, '-' | '.' | '_');
        Self(if name.chars().all(plain) {
            name.into()
        } else {
            name.replace(|c| !plain(c), "_").into()
        })
    }
}

impl From<String> for Id {
    fn from(name: String) -> Self {
        name.as_str().into()
    }
}

impl Deref for Id {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl Borrow<str> for Id {
    fn borrow(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

impl fmt::Debug for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
