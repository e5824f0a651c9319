//! What was spent, by day, pool, model and project. Unknown is counted, never added as zero.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};

use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde::{Deserialize, Serialize};

use super::Row;
use crate::run::{Run, Text, known_sum};

/// Every time zone's day begins on a quarter of an hour.
const BUCKET_SECONDS: i64 = 15 * 60;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Amount {
    /// At API rates, for the attempts that have a price.
    pub known_usd: Option<f64>,
    pub tokens: Option<u64>,
    pub attempts: u32,
    pub unpriced: u32,
}

impl Amount {
    fn add(&mut self, other: &Self) {
        self.known_usd = known_sum(self.known_usd, other.known_usd);
        self.tokens = known_sum(self.tokens, other.tokens);
        self.attempts += other.attempts;
        self.unpriced += other.unpriced;
    }
}

/// What one run spent on one model in a quarter of an hour.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Spent {
    pub at: Timestamp,
    pub pool: Text,
    pub model: Option<Text>,
    pub amount: Amount,
}

impl Spent {
    pub fn all(run: &Run) -> Vec<Self> {
        let mut buckets: BTreeMap<_, Amount> = BTreeMap::new();
        for attempt in run.attempts() {
            let Some((pool, usage)) = attempt.pool().zip(attempt.usage()) else { continue };
            let second = attempt.started_at.as_second() / BUCKET_SECONDS * BUCKET_SECONDS;
            buckets.entry((second, pool, attempt.model())).or_default().add(&Amount {
                known_usd: usage.api_usd,
                tokens: usage.tokens.total(),
                attempts: 1,
                unpriced: u32::from(usage.api_usd.is_none()),
            });
        }
        let spent = |((second, pool, model), amount): ((_, &Text, Option<&Text>), _)| Self {
            at: Timestamp::from_second(second).unwrap_or_default(),
            pool: pool.clone(),
            model: model.cloned(),
            amount,
        };
        buckets.into_iter().map(spent).collect()
    }
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Share {
    pub name: String,
    #[serde(flatten)]
    pub amount: Amount,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Spend {
    pub total: Amount,
    /// Newest first. The others have the largest first.
    pub by_day: Vec<Share>,
    pub by_pool: Vec<Share>,
    pub by_model: Vec<Share>,
    pub by_project: Vec<Share>,
}

impl Spend {
    pub fn new<'a>(rows: impl Iterator<Item = &'a Row> + Clone, zone: &TimeZone) -> Self {
        let all = rows.flat_map(|row| row.spent.iter().map(move |spent| (row, spent)));
        let by = |name: &dyn Fn(&Row, &Spent) -> String| {
            let mut sums: BTreeMap<String, Amount> = BTreeMap::new();
            all.clone()
                .for_each(|(row, it)| sums.entry(name(row, it)).or_default().add(&it.amount));
            sums.into_iter().rev().map(|(name, amount)| Share { name, amount }).collect::<Vec<_>>()
        };
        let largest_first = |mut shares: Vec<Share>| {
            shares.sort_by_key(|it| Reverse(it.amount.known_usd.map(|usd| (usd * 1e6) as u64)));
            shares
        };
        let mut total = Amount::default();
        all.clone().for_each(|(_, spent)| total.add(&spent.amount));
        Self {
            total,
            by_day: by(&|_, it| zone.to_datetime(it.at).date().to_string()),
            by_pool: largest_first(by(&|_, it| it.pool.to_string())),
            by_model: largest_first(by(&|_, it| model(it).into())),
            by_project: largest_first(shortened(by(&|row, _| row.cwd.to_string()))),
        }
    }
}

fn model(spent: &Spent) -> &str {
    spent.model.as_deref().unwrap_or("unknown model")
}

/// Names each project by as little of its path as tells it from the others.
fn shortened(mut projects: Vec<Share>) -> Vec<Share> {
    let tails = |path: &str| -> Vec<String> {
        path.rmatch_indices('/').map(|(at, _)| path[at + 1..].to_owned()).collect()
    };
    let mut uses: HashMap<String, usize> = HashMap::new();
    for tail in projects.iter().flat_map(|project| tails(&project.name)) {
        *uses.entry(tail).or_default() += 1;
    }
    for Share { name, .. } in &mut projects {
        if let Some(tail) = tails(name).into_iter().find(|it| uses[it] == 1 && !it.is_empty()) {
            *name = tail;
        }
    }
    projects
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn projects_that_share_a_directory_name_stay_apart() {
        let amount = Amount { known_usd: Some(1.0), attempts: 1, ..Amount::default() };
        let spent = Spent { at: Timestamp::default(), pool: "north".into(), model: None, amount };
        let rows = ["/work/api", "/home/me/api", "/api", "/work/site", "/work/api"]
            .map(|cwd| Row { cwd: cwd.into(), spent: vec![spent.clone()], ..Row::default() });
        let projects = Spend::new(rows.iter(), &TimeZone::UTC).by_project;
        let shown: Vec<_> = projects.iter().map(|it| (&*it.name, it.amount.attempts)).collect();
        assert_eq!(shown, [("work/api", 2), ("site", 1), ("me/api", 1), ("/api", 1)]);
    }
}
