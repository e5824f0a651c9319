//! How a run was asked to behave. Stored in its first event, so it holds across resumes.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use strum::{Display, EnumString, VariantNames};

use crate::program::Reasoning;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Settings {
    pub concurrency: usize,
    /// Automatic retries for each step that doesn't turn them off.
    pub retry_attempts: u32,
    pub out_of_rounds: OutOfRounds,
    pub on_quota: OnQuota,
    pub permissions: Permissions,
    pub worker: Staffing,
    /// Ends a worker after this long. Nothing else about time does.
    pub timeout_sec: Option<f64>,
    /// Silence this long is reported as a suspected stall.
    pub stall_after_sec: f64,
    /// Restarts a stalled step once, and keeps the machine awake.
    pub unattended: bool,
    /// Gives each writer a worktree of its own.
    pub isolation: bool,
    /// The new branch that the whole run works on.
    pub branch: Option<String>,
    pub caps: Caps,
    /// The user's own commands, each a requirement.
    pub checks: Vec<String>,
    /// Present when the run plans for itself.
    pub planning: Option<Planning>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            concurrency: 4,
            retry_attempts: 1,
            out_of_rounds: OutOfRounds::default(),
            on_quota: OnQuota::default(),
            permissions: Permissions::default(),
            worker: Staffing::default(),
            timeout_sec: None,
            stall_after_sec: 600.0,
            unattended: false,
            isolation: false,
            branch: None,
            caps: Caps::default(),
            checks: Vec::new(),
            planning: None,
        }
    }
}

/// The caller's say in who does the work. What is left out goes to the router.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Staffing {
    pub pool: Option<String>,
    pub model: Option<String>,
    pub reasoning: Option<Reasoning>,
}

/// Opens the reason of a run whose cap kept a step from starting. The cap's flag follows.
pub const BUDGET_STOP: &str = "stopped by its budget: ";

/// Hard limits, checked before every launch.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Caps {
    pub max_usd: Option<f64>,
    pub max_tokens: Option<u64>,
    pub max_dispatches: Option<u32>,
    pub stop_at: Option<Timestamp>,
    /// Steps that a planner may add in all.
    pub max_actions: Option<usize>,
    /// Plans after the first.
    pub max_expansion_rounds: Option<usize>,
}

impl Caps {
    /// These caps, with `earlier` filling those that aren't set.
    pub fn or(self, earlier: Self) -> Self {
        Self {
            max_usd: self.max_usd.or(earlier.max_usd),
            max_tokens: self.max_tokens.or(earlier.max_tokens),
            max_dispatches: self.max_dispatches.or(earlier.max_dispatches),
            stop_at: self.stop_at.or(earlier.stop_at),
            max_actions: self.max_actions.or(earlier.max_actions),
            max_expansion_rounds: self.max_expansion_rounds.or(earlier.max_expansion_rounds),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Planning {
    pub planner: Staffing,
    /// A read-only survey comes before the first plan.
    pub scout: bool,
    /// A gate stands before each plan.
    pub approve_plan: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[derive(Serialize, Deserialize, Display, EnumString, VariantNames)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum OutOfRounds {
    #[default]
    Wait,
    End,
}

/// What becomes of a step whose pool hits a usage limit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[derive(Serialize, Deserialize, Display, EnumString, VariantNames)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum OnQuota {
    /// To another pool, or else back to the caller.
    #[default]
    Move,
    /// To another pool, or else it sleeps until the earliest reset.
    Wait,
    /// Back to the caller at once.
    Stop,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[derive(Serialize, Deserialize, Display, EnumString, VariantNames)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Permissions {
    /// The least that lets each lane work.
    #[default]
    Lane,
    Bypass,
}
