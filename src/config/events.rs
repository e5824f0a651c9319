//! A connector's `eventStream`: how to read the JSON lines that its CLI prints.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::{JsonPath, Matcher};
use crate::route::Window;
use crate::run::FailureKind;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct EventStream {
    pub args: Vec<String>,
    pub model_paths: Vec<JsonPath>,
    /// For each tool's name: `command`, `read`, `edit` or `search`.
    pub tool_kinds: BTreeMap<String, String>,
    pub rules: Vec<ActionRule>,
    pub output: Vec<OutputRule>,
    pub usage: Vec<UsageRule>,
    /// The provider's own error channel. `None` takes the shared rules.
    pub errors: Option<Vec<ErrorRule>>,
    pub turn: Turn,
    pub meters: Vec<MeterRule>,
    pub notes: Vec<NoteRule>,
}

/// Turns an event, or each item of an array in it, into an action.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ActionRule {
    pub root_match: Matcher,
    pub for_each: Option<JsonPath>,
    pub r#match: Matcher,
    pub id_paths: Vec<JsonPath>,
    pub kind: Option<String>,
    pub kind_paths: Vec<JsonPath>,
    pub kind_map: BTreeMap<String, String>,
    pub summary_paths: Vec<JsonPath>,
    pub result_paths: Vec<JsonPath>,
    pub status: Option<String>,
    pub status_path: Option<JsonPath>,
    pub status_map: BTreeMap<String, String>,
    pub default_status: Option<String>,
    /// Any one of these marks the action as failed, whatever its status says.
    pub failed_when: Vec<Matcher>,
    /// Any one of these means that the CLI refused the action.
    pub denied_when: Vec<Matcher>,
    pub aggregate: Option<Aggregate>,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Aggregate {
    /// The events are chunks of one response.
    Consecutive,
}

/// Finds the reply. The first rule that found any text wins.
#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct OutputRule {
    #[serde(default)]
    pub r#match: Matcher,
    pub for_each: Option<JsonPath>,
    #[serde(default)]
    pub item_match: Matcher,
    pub path: JsonPath,
    #[serde(default)]
    pub mode: OutputMode,
    #[serde(default)]
    pub separator: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum OutputMode {
    #[default]
    Last,
    Concat,
}

/// Reads counters. For each field, the last rule that found it wins.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct UsageRule {
    pub r#match: Matcher,
    pub mode: UsageMode,
    /// In a sum, consecutive events with the same id repeat one figure, and the last counts.
    pub id_path: Option<JsonPath>,
    pub fields: BTreeMap<UsageField, JsonPath>,
    /// For a counter, the others that it includes.
    pub inclusive: BTreeMap<UsageField, Vec<UsageField>>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum UsageMode {
    #[default]
    Last,
    Sum,
    Max,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum UsageField {
    StandardRead,
    CacheRead,
    CacheWrite,
    CacheWrite5m,
    CacheWrite1h,
    Output,
    Reasoning,
    CostUsd,
    SessionId,
    Model,
    #[serde(other)]
    Other,
}

/// The first rule that matches an event decides.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct ErrorRule {
    pub r#match: Matcher,
    pub message_paths: Vec<JsonPath>,
    /// More text to classify by, which is not shown.
    pub detail_paths: Vec<JsonPath>,
    /// `None` classifies by the words.
    pub kind: Option<FailureKind>,
    pub reset_path: Option<JsonPath>,
    /// The CLI is still trying, so this is only a note.
    pub passing: bool,
}

/// The events that say where the agent is in its turn.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
pub struct Turn {
    /// The turn went well, and any earlier error was overcome.
    pub success: Option<Matcher>,
    /// The turn is over, so the process should exit soon.
    pub done: Option<Matcher>,
    /// Another turn begins.
    pub again: Option<Matcher>,
    pub task_started: Option<Matcher>,
    pub task_ended: Option<Matcher>,
    pub task_id_path: Option<JsonPath>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct MeterRule {
    pub used_path: JsonPath,
    /// What the figure reads when the window is spent. 100 unless set.
    pub full: Option<f64>,
    pub reset_path: Option<JsonPath>,
    pub window: Option<Window>,
    /// The window's length, which names it before `window` does.
    pub minutes_path: Option<JsonPath>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NoteRule {
    pub r#match: Matcher,
    pub text: String,
}
