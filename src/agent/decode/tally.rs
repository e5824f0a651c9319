//! Adds up the counters in a stream, into classes that don't overlap.

use std::collections::BTreeMap;

use crate::agent::json::Json;
use crate::config::{UsageField, UsageMode, UsageRule};
use crate::run::{Text, Tokens, known_sum};

const NAME_CHARS: usize = 200;

#[derive(Debug, Default, PartialEq)]
pub struct Counted {
    pub tokens: Tokens,
    pub cost_usd: Option<f64>,
    pub session: Option<Text>,
    pub model: Option<Text>,
}

#[derive(Default)]
pub struct Tally {
    by_rule: Vec<Counters>,
    session: Option<Text>,
    model: Option<Text>,
}

#[derive(Default)]
struct Counters {
    /// For each field: the sum of the earlier events, and the latest event's figure.
    fields: BTreeMap<UsageField, (f64, f64)>,
    latest_id: Option<String>,
}

impl Tally {
    pub fn read(&mut self, rules: &[UsageRule], event: &Json) {
        self.by_rule.resize_with(rules.len(), Counters::default);
        for (rule, counters) in rules.iter().zip(&mut self.by_rule) {
            if !event.matches(&rule.r#match) {
                continue;
            }
            let id = rule.id_path.as_ref().and_then(|path| event.text(path));
            if rule.mode == UsageMode::Sum
                && (id.is_none() || id.as_deref() != counters.latest_id.as_deref())
            {
                for (earlier, latest) in counters.fields.values_mut() {
                    *earlier += std::mem::take(latest);
                }
                counters.latest_id = id.map(String::from);
            }
            for (&field, path) in &rule.fields {
                let name = || event.text(path).map(|name| Text::line(&name, NAME_CHARS));
                match field {
                    UsageField::SessionId => self.session = name().or(self.session.take()),
                    UsageField::Model => self.model = name().or(self.model.take()),
                    _ => {
                        let Some(figure) = event.number(&path.0).filter(|&n| n >= 0.0) else {
                            continue;
                        };
                        let (_, latest) = counters.fields.entry(field).or_default();
                        *latest =
                            if rule.mode == UsageMode::Max { latest.max(figure) } else { figure };
                    }
                }
            }
        }
    }

    pub fn finish(self, rules: &[UsageRule]) -> Counted {
        let mut totals = BTreeMap::new();
        let mut inclusive = BTreeMap::new();
        for (rule, counters) in rules.iter().zip(&self.by_rule) {
            for (&field, (earlier, latest)) in &counters.fields {
                totals.insert(field, earlier + latest);
                inclusive.insert(field, rule.inclusive.get(&field));
            }
        }
        let count = |field| {
            let parts = inclusive.get(&field).copied().flatten().into_iter().flatten();
            let included: f64 = parts.filter_map(|part| totals.get(part)).sum();
            Some((totals.get(&field)? - included).max(0.0) as u64)
        };
        let by_lifetime =
            known_sum(count(UsageField::CacheWrite5m), count(UsageField::CacheWrite1h));
        let tokens = Tokens {
            standard_read: count(UsageField::StandardRead),
            cache_read: count(UsageField::CacheRead),
            cache_write: count(UsageField::CacheWrite).or(by_lifetime),
            output: count(UsageField::Output),
            reasoning: count(UsageField::Reasoning),
        };
        let cost_usd = totals.get(&UsageField::CostUsd).copied();
        Counted { tokens, cost_usd, session: self.session, model: self.model }
    }
}
