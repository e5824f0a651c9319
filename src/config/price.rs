//! What a model's tokens cost at API rates.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde::Deserialize;

use super::Config;
use super::settings::amount;
use crate::route::glob_matches;
use crate::run::Tokens;

/// Dollars per million tokens. Reasoning is billed as output.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Price {
    #[serde(deserialize_with = "amount")]
    pub input: Option<f64>,
    #[serde(deserialize_with = "amount")]
    pub cache_read: Option<f64>,
    #[serde(deserialize_with = "amount")]
    pub cache_write: Option<f64>,
    #[serde(deserialize_with = "amount")]
    pub output: Option<f64>,
}

impl Price {
    /// `None` when a class was used that has no rate.
    pub fn of(&self, tokens: &Tokens) -> Option<f64> {
        tokens.total()?;
        let classes = [
            (tokens.standard_read, self.input),
            (tokens.cache_read, self.cache_read),
            (tokens.cache_write, self.cache_write),
            (tokens.output, self.output),
            (tokens.reasoning, self.output),
        ];
        let cost = |(count, rate): (Option<u64>, Option<f64>)| match count {
            None | Some(0) => Some(0.0),
            Some(count) => Some(count as f64 * rate? / 1e6),
        };
        classes.into_iter().map(cost).sum()
    }
}

#[derive(Default, Deserialize)]
struct RateCard {
    date: String,
    models: BTreeMap<String, Price>,
}

static RATE_CARD: LazyLock<RateCard> = LazyLock::new(|| {
    serde_json::from_str(include_str!("../../connectors/shared/prices.json")).unwrap_or_default()
});

impl Config {
    /// The price of a model on a pool, and where the price comes from.
    pub fn price(&self, model: Option<&str>, pool: &str) -> Option<(Price, String)> {
        // The longest pattern is the most specific.
        let own = |name: &str| {
            let prices = self.settings.prices.iter();
            let matching = prices.filter(|(pattern, _)| glob_matches(pattern, name));
            let (_, price) = matching.max_by_key(|(pattern, _)| pattern.len())?;
            Some((*price, "config.toml".to_owned()))
        };
        let built_in = |model: &str| {
            let price = RATE_CARD.models.get(model.rsplit('/').next()?)?;
            Some((*price, format!("rate-card:{}", RATE_CARD.date)))
        };
        model.and_then(own).or_else(|| own(pool)).or_else(|| model.and_then(built_in))
    }
}
