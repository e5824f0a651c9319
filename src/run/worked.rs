//! How a worker's process went, before its work is judged.

use serde::{Deserialize, Serialize};

use super::{Failure, Text, Usage};
use crate::program::is_default;

#[serde_with::skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Worked {
    /// `None` when the worker ended cleanly.
    pub failure: Option<Failure>,
    #[serialize_always]
    pub exit_code: Option<i32>,
    pub signal: Option<Text>,
    #[serde(skip_serializing_if = "is_default")]
    pub timed_out: bool,
    pub wall_sec: f64,
    /// The size of the reply, which is in the attempt's `out-` file.
    pub out_bytes: u64,
    /// How many tools it called. Without any, a failed attempt has left nothing behind.
    pub tool_calls: u64,
    /// The model that the stream named.
    pub model: Option<Text>,
    pub session: Option<Text>,
    /// `None` for a shell step, which spends nothing.
    pub usage: Option<Usage>,
    /// What confined the worker, in words.
    #[serde(skip_serializing_if = "is_default")]
    pub confinement: Text,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub denials: Vec<Denial>,
    /// Top-level entries that appeared while a command of a read-only worker ran.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub strays: Vec<Text>,
    /// Things worth knowing that failed nothing, such as a recovered error.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<Text>,
}

/// Something that the CLI reported refusing.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Denial {
    pub what: Text,
    /// The setting that would allow it.
    pub lifted_by: Text,
}
