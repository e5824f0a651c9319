//! The facts by which an attempt is judged.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Failure, Text};
use crate::program::{Evidence, is_default};

/// What the checks made of an attempt.
#[serde_with::apply(_ => #[serde(skip_serializing_if = "is_default")])]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Judgement {
    /// `None` when the attempt passed.
    pub failure: Option<Failure>,
    pub answer: Option<Answer>,
    /// `None` when the attempt failed before any check ran.
    pub evidence_results: Option<Vec<EvidenceResult>>,
    pub returned_early: Option<NotDone>,
    pub content_usable_despite_exit: bool,
    /// The reply's first words, for one-line views.
    pub headline: Text,
}

/// A worker's answer, kept even when it breaks its schema.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Answer {
    pub value: Option<Value>,
    /// Empty when the answer passed.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub errors: Vec<Text>,
}

/// The items under a reply's `## Not done`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct NotDone {
    pub count: usize,
    /// The first 20, each at most 300 characters.
    pub items: Vec<Text>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct EvidenceResult {
    #[serde(flatten)]
    pub declared: Evidence,
    pub status: EvidenceStatus,
    pub exit: Option<i32>,
    pub duration_ms: u64,
    pub tail: Text,
    pub log: Option<PathBuf>,
    pub why: Option<Text>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub timed_out: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub signal: Option<Text>,
    /// Set when the check could not judge the work at all.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fault: Option<Fault>,
    /// Files of the work itself that the check changed, which fails it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub changed: Vec<Text>,
    /// Other files that changed while it ran.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub touched: Vec<Text>,
    /// For a schema check: how many errors there were, and the first of them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error_count: Option<usize>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub errors: Option<Vec<Text>>,
}

impl EvidenceResult {
    pub fn not_run(declared: Evidence) -> Self {
        Self {
            declared,
            status: EvidenceStatus::NotRun,
            exit: None,
            duration_ms: 0,
            tail: Text::default(),
            log: None,
            why: None,
            timed_out: false,
            signal: None,
            fault: None,
            changed: Vec::new(),
            touched: Vec::new(),
            error_count: None,
            errors: None,
        }
    }

    /// What it checks, on one line.
    pub fn subject(&self) -> Text {
        match &self.declared {
            Evidence::Command { cmd, .. } => Text::line(cmd, 120),
            Evidence::Schema { file, schema, .. } => {
                Text::line(&format!("{file} against {schema}"), 120)
            }
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Fault {
    Check,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum EvidenceStatus {
    Passed,
    Failed,
    NotRun,
}
