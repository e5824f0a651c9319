//! `workflow watch`: one line for each notable event, and silence while work goes on.

mod lines;
mod silence;

use std::time::{Duration, Instant};

use jiff::Timestamp;

use self::lines::Printer;
use self::silence::Silences;
use crate::catalog::{self, Loaded};
use crate::cli::flags::seconds;
use crate::cli::tui::known_event;
use crate::cli::{Context, Error, Exit, Outcome, block_on};
use crate::control::Following;
use crate::store::{self, RunDir, Watch};
use crate::view::{Moment, Origin, Standing, Weight};

const CLASSIC_HEARTBEAT: Duration = Duration::from_secs(60);
/// Busy agents write many times a second, and none of that is printed.
const LEAST_PAUSE: Duration = Duration::from_millis(10);

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum, strum::Display)]
#[strum(serialize_all = "lowercase")]
enum Until {
    /// Something needs you, or the run stops
    Trouble,
    /// The run stops
    Outcome,
}

#[derive(Debug, clap::Parser)]
#[command(after_help = "Examples:
  bullswarm workflow watch k6zkba
  bullswarm workflow watch k6zkba --until trouble --timeout 540
  bullswarm workflow watch k6zkba --next --after 42 --since 2030-01-31T10:15:00.000Z")]
pub struct Args {
    run: String,
    /// Print only trouble and loop verdicts, and exit at this
    #[arg(long, conflicts_with_all = ["next", "once", "classic", "heartbeat"])]
    until: Option<Until>,
    /// Exit after the first notable event
    #[arg(long, conflicts_with_all = ["once", "classic"])]
    next: bool,
    /// Start after this event, instead of at the journal's end
    #[arg(long, value_name = "SEQ")]
    after: Option<u64>,
    /// When the last watcher left, so that a silence it reported isn't reported again
    #[arg(long, value_name = "TIME")]
    since: Option<Timestamp>,
    /// Exit after this many seconds, with the line that carries on
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    timeout: Option<Duration>,
    /// Print one JSON object for each event
    #[arg(long)]
    jsonl: bool,
    /// Print one snapshot and exit
    #[arg(long)]
    once: bool,
    /// Also print starts, retries and steering delivery
    #[arg(long)]
    verbose: bool,
    /// Report an agent that has been silent for this many seconds
    #[arg(long, value_name = "SECONDS", value_parser = seconds, default_value = "300")]
    stall_after: Duration,
    /// Print a line of progress this often
    #[arg(long, value_name = "SECONDS", value_parser = period)]
    heartbeat: Option<Duration>,
    /// Print a snapshot at each change and a heartbeat each minute, instead of events
    #[arg(long)]
    classic: bool,
    /// Look this often even without a file event
    #[arg(long, value_name = "SECONDS", value_parser = period, default_value = "1")]
    interval: Duration,
}

fn period(text: &str) -> Result<Duration, String> {
    let period = seconds(text)?;
    if period < Duration::from_millis(100) {
        Err("expected at least 0.1".into())
    } else {
        Ok(period)
    }
}

/// Watches a run that was just launched or resumed, from the event `after`.
pub fn follow(cx: &Context, dir: &RunDir, after: u64) -> Outcome {
    let args = <Args as clap::Parser>::try_parse_from(["watch", &dir.id]).map_err(Error::usage)?;
    Args { after: Some(after), ..args }.run(cx)
}

impl Args {
    pub fn run(self, cx: &Context) -> Outcome {
        let dir = catalog::find(&cx.home, &self.run)?;
        let loaded = Loaded::open(dir.clone());
        if loaded.seen.origin == Origin::Legacy {
            Following::drivable(&dir)?;
        }
        known_event("--after", self.after.unwrap_or(0), &loaded.seen)?;
        block_on(self.watch(Printer::new(cx, self.jsonl), loaded))
    }

    async fn watch(&self, print: Printer, mut loaded: Loaded) -> Outcome {
        let watch = Watch::new(&[&loaded.seen.dir.path]);
        let (started, mut beat_at) = (Instant::now(), Instant::now());
        let heartbeat = self.heartbeat.or(self.classic.then_some(CLASSIC_HEARTBEAT));
        let mut cursor = self.after.unwrap_or(loaded.seen.run().sequence());
        let mut silences = Silences::new(self.stall_after, self.since);
        let mut shown = None;
        match self.until {
            _ if self.next || self.once || loaded.seen.damage.is_some() => {}
            until => print.attach(&loaded.seen, cursor, until.map(|it| it.to_string()))?,
        }
        loop {
            loaded.refresh();
            let (seen, now) = (&loaded.seen, store::now());
            if let Some(damage) = &seen.damage {
                return Err(Error::failed("store", damage));
            }
            let mut wakes = false;
            if self.once || self.classic {
                let state = Some((seen.standing(), seen.run().transitions().len()));
                if state != shown {
                    print.snapshot(seen)?;
                }
                shown = state;
            } else {
                let stalls = silences.changes(seen, now);
                let events = seen.story.moments_after(cursor).iter().map(|moment| &**moment);
                for moment in events.chain(&stalls).filter(|moment| self.prints(moment)) {
                    print.moment(seen, moment)?;
                    wakes |= self.next
                        || (self.until == Some(Until::Trouble) && moment.weight == Weight::Trouble);
                }
            }
            cursor = cursor.max(seen.run().sequence());

            let standing = seen.standing();
            if !standing.is_live() {
                print.outcome(seen)?;
                return Ok(Exit::success_if(
                    standing.is_ongoing() || standing == Standing::Completed,
                ));
            }
            let time_left = self.timeout.map(|limit| limit.saturating_sub(started.elapsed()));
            if self.once {
                return Ok(Exit::Success);
            } else if wakes || time_left == Some(Duration::ZERO) {
                print.relaunch(seen, &self.relaunch(cursor, now), !wakes)?;
                return Ok(Exit::Success);
            }
            if heartbeat.is_some_and(|period| beat_at.elapsed() >= period) {
                print.heartbeat(seen)?;
                beat_at = Instant::now();
            }
            let next_beat = heartbeat.map(|period| period.saturating_sub(beat_at.elapsed()));
            let wait = time_left.into_iter().chain(next_beat).fold(self.interval, Duration::min);
            let _ = tokio::time::timeout(wait, watch.changed()).await;
            tokio::time::sleep(LEAST_PAUSE).await;
        }
    }

    fn prints(&self, moment: &Moment) -> bool {
        let is_loop_verdict =
            matches!(moment.kind, "loop.passed" | "loop.released" | "loop.blocked");
        match moment.weight {
            // The outcome says these in full.
            _ if matches!(
                moment.kind,
                "workflow.finished" | "workflow.paused" | "workflow.interrupted"
            ) =>
            {
                false
            }
            Weight::Trouble => true,
            Weight::Notable => self.until.is_none() || is_loop_verdict || self.verbose,
            Weight::Detail => self.verbose,
        }
    }

    /// The flags with which the next watcher takes over from this one.
    fn relaunch(&self, cursor: u64, now: Timestamp) -> Vec<String> {
        let mut flags = String::new();
        let mut add = |is_on: bool, words: &str| flags.extend(is_on.then(|| format!(" {words}")));
        add(self.next, "--next");
        add(self.classic, "--classic");
        self.until.iter().for_each(|until| add(true, &format!("--until {until}")));
        add(true, &format!("--after {cursor} --since {now:.3}"));
        add(self.verbose, "--verbose");
        add(
            self.stall_after.as_secs_f64() != 300.0,
            &format!("--stall-after {}", self.stall_after.as_secs_f64()),
        );
        for (name, period) in [("heartbeat", self.heartbeat), ("timeout", self.timeout)] {
            period.iter().for_each(|it| add(true, &format!("--{name} {}", it.as_secs_f64())));
        }
        flags.split_whitespace().map(str::to_owned).collect()
    }
}
