//! What a step must leave behind, and the checks that it must pass.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{Display, EnumString, VariantNames};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(from = "DeliverableForm")]
pub struct Deliverable {
    #[serde(rename = "type")]
    pub kind: DeliverableKind,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub paths: Vec<String>,
}

/// What the step must leave behind: a type, or a type with the paths that must be written.
#[derive(Deserialize, JsonSchema)]
#[serde(untagged)]
enum DeliverableForm {
    Short(DeliverableKind),
    Full {
        r#type: DeliverableKind,
        #[serde(default)]
        paths: Vec<String>,
    },
}

impl From<DeliverableForm> for Deliverable {
    fn from(form: DeliverableForm) -> Self {
        match form {
            DeliverableForm::Short(kind) => Self { kind, paths: Vec::new() },
            DeliverableForm::Full { r#type, paths } => Self { kind: r#type, paths },
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[derive(Serialize, Deserialize, JsonSchema, Display, EnumString, VariantNames)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum DeliverableKind {
    Files,
    Data,
    Media,
    Report,
    /// Acts outside the workspace, so it is never repeated unasked.
    Outward,
}

/// A check that the kernel runs after the worker.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "lowercase", rename_all_fields = "camelCase")]
pub enum Evidence {
    Command {
        #[schemars(length(min = 1, max = 2000))]
        cmd: String,
        #[serde(default = "default_timeout_sec")]
        #[schemars(range(min = 1))]
        timeout_sec: u64,
    },
    Schema {
        /// A path in the workspace, or `$output` for the reply.
        file: String,
        schema: String,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        format: Option<DataFormat>,
        #[serde(default = "default_timeout_sec")]
        #[schemars(range(min = 1))]
        timeout_sec: u64,
    },
}

impl Evidence {
    pub fn command(&self) -> Option<&str> {
        match self {
            Self::Command { cmd, .. } => Some(cmd),
            Self::Schema { .. } => None,
        }
    }
}

/// As the `file` of a schema check: the worker's reply.
pub const REPLY_FILE: &str = "$output";

pub fn default_timeout_sec() -> u64 {
    30 * 60
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum DataFormat {
    Json,
    Jsonl,
}
