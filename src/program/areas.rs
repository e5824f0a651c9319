//! Which reviewer of a dry loop looks at what.

use super::{Dry, Step};

const EXTRA_AREA: &str = "non-functional: performance, code structure and test quality";
const NON_FUNCTIONAL: &[&str] = &[
    "architecture",
    "coverage",
    "efficiency",
    "functional",
    "latency",
    "maintainability",
    "perf",
    "performance",
    "readability",
    "speed",
    "structure",
    "test",
    "testing",
    "tests",
];
const FILLER: &[&str] = &["and", "code", "non", "of", "quality", "suite", "the"];

fn is_non_functional(area: &str) -> bool {
    let area = area.to_lowercase();
    let words = area.split(|c: char| !c.is_alphanumeric());
    let mut words = words.filter(|word| !word.is_empty() && !FILLER.contains(word)).peekable();
    words.peek().is_some() && words.all(|word| NON_FUNCTIONAL.contains(&word))
}

pub(super) fn has_extra_area(step: &Step, dry: &Dry) -> bool {
    dry.non_functional
        && !step.areas.is_empty()
        && !step.areas.iter().any(|area| is_non_functional(area))
}

/// Every area that must be reviewed before the loop can end. Empty for a review without areas.
pub fn all_areas(step: &Step, dry: &Dry) -> Vec<String> {
    let extra = has_extra_area(step, dry).then(|| EXTRA_AREA.to_owned());
    step.areas.iter().cloned().chain(extra).collect()
}

/// The area of each reviewer in a round, counted from 1. Every round has as many reviewers.
pub fn round_areas(step: &Step, dry: &Dry, round: u32) -> Vec<String> {
    let Rota { rotating, seats, standing } = Rota::of(step, dry);
    let first = round.saturating_sub(1) as usize * seats;
    rotating.iter().cycle().skip(first).take(seats).cloned().chain(standing).collect()
}

/// How many rounds it takes to review every area once.
pub(super) fn rounds_to_cover(step: &Step, dry: &Dry) -> u32 {
    let Rota { rotating, seats, .. } = Rota::of(step, dry);
    rotating.len().div_ceil(seats.max(1)).max(1) as u32
}

struct Rota {
    rotating: Vec<String>,
    seats: usize,
    /// An area that keeps a reviewer of its own in every round.
    standing: Option<String>,
}

impl Rota {
    fn of(step: &Step, dry: &Dry) -> Self {
        let mut rotating = all_areas(step, dry);
        let reviewers = step.areas_per_round.unwrap_or(3).min(rotating.len());
        let stands = has_extra_area(step, dry) && (2..rotating.len()).contains(&reviewers);
        let standing = rotating.pop_if(|_| stands);
        Self { rotating, seats: reviewers - usize::from(stands), standing }
    }
}
