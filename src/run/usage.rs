//! Tokens and money. Unknown is `None`, never zero.

use serde::{Deserialize, Serialize};
use strum::Display;

/// Exclusive classes: no token is counted in two of them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Tokens {
    pub standard_read: Option<u64>,
    pub cache_read: Option<u64>,
    pub cache_write: Option<u64>,
    pub output: Option<u64>,
    pub reasoning: Option<u64>,
}

impl Tokens {
    /// What was added to each class after `earlier`.
    pub fn since(&self, earlier: &Self) -> Self {
        let added =
            |now: Option<u64>, then: Option<u64>| Some(now?.saturating_sub(then.unwrap_or(0)));
        Self {
            standard_read: added(self.standard_read, earlier.standard_read),
            cache_read: added(self.cache_read, earlier.cache_read),
            cache_write: added(self.cache_write, earlier.cache_write),
            output: added(self.output, earlier.output),
            reasoning: added(self.reasoning, earlier.reasoning),
        }
    }

    pub fn total(&self) -> Option<u64> {
        let classes =
            [self.standard_read, self.cache_read, self.cache_write, self.output, self.reasoning];
        classes.into_iter().flatten().reduce(u64::saturating_add)
    }
}

/// Where a token count came from, worst first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
#[derive(Serialize, Deserialize, Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum TokenSource {
    #[default]
    Unknown,
    #[serde(rename = "estimated:utf8-bytes/4")]
    #[strum(serialize = "estimated:utf8-bytes/4")]
    Estimated,
    TranscriptSummed,
    ProviderReported,
}

/// Where a subscription figure came from, worst first.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum SubscriptionBasis {
    #[default]
    #[serde(rename = "unknown:no-price")]
    NoPrice,
    #[serde(rename = "unknown:no-meter")]
    NoMeter,
    #[serde(rename = "unknown:no-cost")]
    NoCost,
    #[serde(rename = "calibrated:usd-per-pct")]
    Calibrated,
    #[serde(rename = "observed:meter-delta")]
    Observed,
}

/// The share of a subscription that an attempt used.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct SubscriptionUse {
    pub window: Option<String>,
    pub delta_pct: Option<f64>,
    pub usd: Option<f64>,
    pub basis: SubscriptionBasis,
}

/// What one attempt used.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Usage {
    pub tokens: Tokens,
    pub token_source: TokenSource,
    pub api_usd: Option<f64>,
    /// `provider-reported`, or the dated rate card that priced it.
    pub api_basis: Option<String>,
    pub subscription: SubscriptionUse,
}

/// The sum over some attempts. A total is `None` unless every attempt contributed to it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Rollup {
    pub attempts: u32,
    pub minutes: Option<f64>,
    pub tokens: Option<u64>,
    pub cache_read: Option<u64>,
    pub cache_write: Option<u64>,
    pub api_usd: Option<f64>,
    pub api_known_subtotal_usd: Option<f64>,
    pub subscription_usd: Option<f64>,
    pub subscription_known_subtotal_usd: Option<f64>,
    pub measured_attempts: u32,
    pub priced_attempts: u32,
    pub subscription_priced_attempts: u32,
    pub token_source: TokenSource,
    pub subscription_basis: SubscriptionBasis,
}

/// Adds two figures of which either may be unknown.
pub fn known_sum<T: std::ops::Add<Output = T>>(a: Option<T>, b: Option<T>) -> Option<T> {
    a.into_iter().chain(b).reduce(T::add)
}

impl Rollup {
    pub fn add(&mut self, usage: &Usage, wall_sec: f64) {
        let first = self.attempts == 0;
        self.attempts += 1;
        self.minutes = known_sum(self.minutes, Some(wall_sec / 60.0));
        self.tokens = known_sum(self.tokens, usage.tokens.total());
        self.cache_read = known_sum(self.cache_read, usage.tokens.cache_read);
        self.cache_write = known_sum(self.cache_write, usage.tokens.cache_write);
        self.measured_attempts += u32::from(usage.token_source >= TokenSource::TranscriptSummed);

        self.priced_attempts += u32::from(usage.api_usd.is_some());
        self.api_known_subtotal_usd = known_sum(self.api_known_subtotal_usd, usage.api_usd);
        self.api_usd =
            self.api_known_subtotal_usd.filter(|_| self.priced_attempts == self.attempts);

        let subscription = &usage.subscription;
        self.subscription_priced_attempts += u32::from(subscription.usd.is_some());
        self.subscription_known_subtotal_usd =
            known_sum(self.subscription_known_subtotal_usd, subscription.usd);
        self.subscription_usd = self
            .subscription_known_subtotal_usd
            .filter(|_| self.subscription_priced_attempts == self.attempts);

        self.token_source =
            if first { usage.token_source } else { self.token_source.min(usage.token_source) };
        self.subscription_basis = if first {
            subscription.basis
        } else {
            self.subscription_basis.min(subscription.basis)
        };
    }

    /// The API-rate amount in words, or `None` when nothing was priced.
    pub fn money(&self) -> Option<String> {
        let known = self.api_known_subtotal_usd?;
        let mark = match self.api_usd {
            None => "at least ",
            Some(_) if self.token_source == TokenSource::Estimated => "~",
            Some(_) => "",
        };
        let digits = if known > 0.0 && known < 0.01 { 4 } else { 2 };
        Some(format!("{mark}${known:.digits$}"))
    }
}
