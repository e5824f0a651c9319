//! Adds up the counters in a stream, into classes that don't overlap.

use std::collections::BTreeMap;

use crate::agent::json::Json;
use crate::config::{EventStream, UsageField, UsageMode, UsageRule};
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
    /// From `modelPaths`, which count only when no usage rule names the model.
    stream_model: Option<Text>,
}

#[derive(Default)]
struct Counters {
    /// For each field: the sum of the earlier events, and the latest event's figure.
    fields: BTreeMap<UsageField, (f64, f64)>,
    latest_id: Option<String>,
}

impl Counters {
    fn read(&mut self, rule: &UsageRule, event: &Json) {
        let id = rule.id_path.as_ref().and_then(|path| event.text(path));
        let repeats = id.is_some() && id.as_deref() == self.latest_id.as_deref();
        if rule.mode == UsageMode::Sum && !repeats {
            for (earlier, latest) in self.fields.values_mut() {
                *earlier += std::mem::take(latest);
            }
            self.latest_id = id.map(String::from);
        }
        for (&field, path) in &rule.fields {
            if let Some(figure) = event.number(&path.0).filter(|&figure| figure >= 0.0) {
                let (_, latest) = self.fields.entry(field).or_default();
                *latest = if rule.mode == UsageMode::Max { latest.max(figure) } else { figure };
            }
        }
    }
}

impl Tally {
    pub fn read(&mut self, stream: &EventStream, event: &Json) {
        if let Some(model) = event.first_text(&stream.model_paths)
            && self.stream_model.as_deref() != Some(&model)
        {
            self.stream_model = Some(Text::line(&model, NAME_CHARS));
        }
        self.by_rule.resize_with(stream.usage.len(), Counters::default);
        for (rule, counters) in stream.usage.iter().zip(&mut self.by_rule) {
            if event.matches(&rule.r#match) {
                let name =
                    |field| Some(Text::line(&event.text(rule.fields.get(&field)?)?, NAME_CHARS));
                self.session = name(UsageField::SessionId).or(self.session.take());
                self.model = name(UsageField::Model).or(self.model.take());
                counters.read(rule, event);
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
        Counted { tokens, cost_usd, session: self.session, model: self.model.or(self.stream_model) }
    }
}
