//! A run's time as columns. A long lull is shortened, so that a night's wait can't hide the work.

use jiff::Timestamp;

use crate::tui::text::{Ink, Line, dim};
use crate::view::units::{duration, seconds_between};
use crate::view::{Bar, Mark, RunView, Track};

/// A stretch in which nothing ran is drawn at most this long, as a share of all the work.
const LONGEST_LULL: f64 = 0.5;

pub struct Axis {
    start: Timestamp,
    end: Timestamp,
    /// Where each lull begins and ends, in seconds, and how much of it is left out.
    lulls: Vec<(f64, f64, f64)>,
}

impl Axis {
    pub fn new(view: &RunView, now: Timestamp) -> Self {
        let bars = || view.schedule.iter().flat_map(|track| &track.bars);
        let end = if bars().any(|bar| bar.to.is_none()) { now } else { view.row.updated_at };
        let mut axis = Self { start: view.row.started_at, end, lulls: Vec::new() };
        let mut work: Vec<_> = bars().filter(|bar| bar.mark != Mark::Waiting).collect();
        work.sort_by_key(|bar| bar.from);
        let spans = work.iter().map(|bar| (bar.from, bar.to.unwrap_or(end))).chain([(end, end)]);
        let (mut lulls, mut busy_until) = (Vec::new(), axis.start);
        for (from, to) in spans {
            lulls.extend((from > busy_until).then(|| (axis.second(busy_until), axis.second(from))));
            busy_until = busy_until.max(to);
        }
        let idle: f64 = lulls.iter().map(|(from, to)| to - from).sum();
        let longest = (axis.second(end) - idle).max(1.0) * LONGEST_LULL;
        let cuts = lulls.into_iter().map(|(from, to)| (from, to, to - from - longest));
        axis.lulls = cuts.filter(|lull| lull.2 > 0.0).collect();
        axis
    }

    fn second(&self, at: Timestamp) -> f64 {
        seconds_between(self.start, at)
    }

    pub fn seconds(&self, bar: &Bar) -> f64 {
        seconds_between(bar.from, bar.to.unwrap_or(self.end))
    }

    fn column(&self, at: Timestamp, width: usize) -> usize {
        let drawn = |second: f64| {
            let cut = |&(from, to, cut): &(f64, f64, f64)| {
                cut * ((second - from) / (to - from)).clamp(0.0, 1.0)
            };
            second - self.lulls.iter().map(cut).sum::<f64>()
        };
        let share = drawn(self.second(at)) / drawn(self.second(self.end)).max(0.001);
        ((share * width as f64) as usize).min(width)
    }

    pub fn ruler(&self, width: usize) -> Line {
        let start = if self.lulls.is_empty() { "0s" } else { "0s (waits shortened)" };
        dim(start).spread(dim(duration(self.second(self.end))), width)
    }

    pub fn bars(&self, track: &Track, width: usize) -> Line {
        let mut cells = vec![(" ", Ink::Text); width];
        for bar in &track.bars {
            let from = self.column(bar.from, width).min(width.saturating_sub(1));
            let to = self.column(bar.to.unwrap_or(self.end), width).max(from + 1).min(width);
            let symbol = match bar {
                Bar { mark: Mark::Waiting, .. } => "╌",
                Bar { critical: true, .. } => "▆",
                _ => "━",
            };
            cells[from..to].fill((symbol, Ink::of(bar.mark)));
            if let Some(end) = cells[from..to].last_mut().filter(|_| bar.mark == Mark::Failed) {
                end.0 = Mark::Failed.symbol();
            }
        }
        cells.into_iter().fold(Line::default(), |line, (symbol, ink)| line + ink.on(symbol))
    }
}

pub fn legend() -> Line {
    let work =
        Ink::Done.on("▆") + dim(" critical path  ") + Ink::Done.on("━") + dim(" other work  ");
    work + Ink::Waiting.on("╌") + dim(" waiting")
}
