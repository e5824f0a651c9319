//! How long successful attempts have taken in this home, for time boxes and forecasts.

use std::fs::File;
use std::io::Write;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::{Home, file};
use crate::program::{Effort, Lane, Step};

/// Only the end of the file is read: about the latest 500 attempts.
const RECENT_BYTES: u64 = 32 << 10;
/// No model answers faster, so a shorter attempt says nothing about the next.
const SHORTEST_SEC: f64 = 1.0;

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Sample {
    pool: String,
    lane: Lane,
    effort: Effort,
    seconds: f64,
}

#[derive(Clone, Debug, Default)]
pub struct Durations {
    samples: Vec<Sample>,
    path: Option<PathBuf>,
}

impl Durations {
    /// The figures are only advice, so a file that can't be read counts as empty.
    pub fn load(home: &Home) -> Self {
        let path = home.index().join("durations.jsonl");
        let recent = file::read_end(&path, RECENT_BYTES).unwrap_or_default();
        let samples = recent.lines().filter_map(|line| serde_json::from_str(line).ok());
        Self { samples: samples.collect(), path: Some(path) }
    }

    pub fn record(&mut self, pool: &str, step: &Step, seconds: f64) {
        if seconds < SHORTEST_SEC {
            return;
        }
        let sample = Sample { pool: pool.into(), lane: step.lane, effort: step.effort(), seconds };
        let append = |path: &PathBuf| {
            path.parent().map(Home::create_dir);
            let line = serde_json::to_string(&sample)? + "\n";
            File::options().append(true).create(true).open(path)?.write_all(line.as_bytes())
        };
        let _ = self.path.as_ref().map(append);
        self.samples.push(sample);
    }

    /// The median minutes for steps like this one, and how many samples it rests on.
    pub fn median(&self, pool: Option<&str>, step: &Step, at_least: usize) -> Option<(f64, usize)> {
        let is_alike = |it: &&Sample| {
            (it.lane, it.effort) == (step.lane, step.effort())
                && pool.is_none_or(|pool| it.pool == pool)
        };
        let recent = self.samples.iter().rev().take(500);
        let mut seconds: Vec<_> = recent.filter(is_alike).map(|sample| sample.seconds).collect();
        seconds.sort_by(f64::total_cmp);
        let count = Some(seconds.len()).filter(|&count| count >= at_least.max(1))?;
        Some(((seconds[(count - 1) / 2] + seconds[count / 2]) / 120.0, count))
    }
}
