//! What a dry loop's reviews have found, round by round.

use std::collections::HashSet;

use indexmap::IndexMap;
use serde_json::Value;
use unicode_normalization::UnicodeNormalization;

use super::{Attempt, Node, Run, Text};
use crate::program::{Condition, Dry, Severity};

const MAX_TITLES: usize = 500;
const MAX_TITLE_CHARS: usize = 160;

/// Titles by their identity, in the order found.
pub type Titles = IndexMap<String, Text>;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Findings {
    /// In scope and worth fixing.
    pub known: Titles,
    pub below_floor: Titles,
    pub out_of_scope: Titles,
    /// One for each round whose review has ended.
    pub rounds: Vec<RoundFindings>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct RoundFindings {
    pub areas: Vec<String>,
    pub new: Vec<Value>,
    /// Known findings that the reviewer says are not fixed.
    pub still_open: Vec<Value>,
    pub below_floor: Vec<Value>,
    /// A reviewer gave no answer, and was accepted all the same.
    pub incomplete: bool,
}

impl RoundFindings {
    pub fn has_work(&self) -> bool {
        !(self.new.is_empty() && self.still_open.is_empty())
    }

    /// Every reviewer answered, and found nothing worth fixing.
    pub fn is_clean(&self) -> bool {
        !self.has_work() && !self.incomplete
    }
}

/// Two titles name the same finding when they agree in this form.
fn identity(title: &str) -> String {
    let folded = title.nfkc().collect::<String>().to_lowercase();
    let joined = folded.split_whitespace().collect::<Vec<_>>().join(" ");
    joined.strip_suffix('.').unwrap_or(&joined).to_owned()
}

fn remember(titles: &mut Titles, key: String, title: &str) {
    if titles.len() < MAX_TITLES {
        titles.entry(key).or_insert_with(|| Text::line(title, MAX_TITLE_CHARS));
    }
}

impl Findings {
    fn add_round(&mut self, reviews: &[&Attempt], dry: &Dry, has_fixer: bool) {
        let areas = reviews.iter().filter_map(|it| Some(it.item.as_ref()?.as_str()?.to_owned()));
        let mut round = RoundFindings { areas: areas.collect(), ..RoundFindings::default() };
        round.incomplete = reviews.is_empty() || reviews.iter().any(|it| it.answer().is_none());
        let mut counted = HashSet::new();
        let lists = reviews.iter().filter_map(|review| review.answer()?["findings"].as_array());
        for finding in lists.flatten() {
            let title = finding["title"].as_str().unwrap_or_default();
            let key = identity(title);
            let severity = finding["severity"].as_str().and_then(|it| it.parse::<Severity>().ok());
            if key.is_empty() {
                continue;
            } else if finding["inScope"] != true {
                remember(&mut self.out_of_scope, key, title);
            } else if severity.is_some_and(|severity| severity < dry.floor) {
                round.below_floor.push(finding.clone());
                remember(&mut self.below_floor, key, title);
            } else if !self.known.contains_key(&key) && counted.insert(key.clone()) {
                round.new.push(finding.clone());
                remember(&mut self.known, key, title);
            } else if has_fixer && finding["stillOpen"] == true && counted.insert(key) {
                round.still_open.push(finding.clone());
            }
        }
        self.rounds.push(round);
    }
}

impl Run {
    /// `None` unless `node` is a dry loop.
    pub fn findings(&self, node: &Node) -> Option<Findings> {
        let looping = node.looping()?;
        let Condition::Dry(dry) = &looping.def.until else { return None };
        let review = self.node(&dry.step)?;
        let has_fixer = self.leaves(node).iter().any(|(_, step)| step.def.lane.writes());
        let reviewers = self.leaves(review);
        let ended = looping.round().saturating_sub(u32::from(review.status.is_open()));
        let mut findings = Findings::default();
        for round in 1..=ended {
            let in_round = |attempt: &&Attempt| looping.round_of(attempt) == round;
            let latest =
                reviewers.iter().filter_map(|(_, step)| step.attempts.iter().rfind(in_round));
            findings.add_round(&latest.collect::<Vec<_>>(), dry, has_fixer);
        }
        Some(findings)
    }
}
