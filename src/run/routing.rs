//! Who ran an attempt, and why.

use serde::{Deserialize, Serialize};

use super::Text;
use crate::program::Reasoning;

/// The router's choice for one attempt.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Pick {
    pub pool: Text,
    pub provider: Text,
    /// `None` leaves the model to the CLI.
    pub model: Option<Text>,
    pub reasoning: AppliedReasoning,
    /// One plain sentence.
    pub why: Text,
    pub candidates: Vec<Candidate>,
    pub forecast: Forecast,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct AppliedReasoning {
    pub requested: Option<Reasoning>,
    pub applied: Option<Reasoning>,
    /// The layer that set it.
    pub source: Text,
    pub clamped: bool,
}

/// The numbers that routing compared for one pool.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Forecast {
    pub inflight: u32,
    pub projected_five_hour_pct: Option<f64>,
    pub forecast_five_hour_pct: Option<f64>,
    pub expected_minutes: Option<f64>,
    pub rate_per_minute: Option<f64>,
    pub estimate_source: Option<Text>,
}

/// One pool as the router saw it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Candidate {
    pub pool: Text,
    pub model: Option<Text>,
    pub pace: Option<f64>,
    pub effective_surplus: Option<f64>,
    /// Why it could not take the step.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub excluded: Option<Text>,
}
