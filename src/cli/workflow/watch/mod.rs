//! `workflow watch`: one line for each notable event, and silence while work goes on.

mod lines;
mod silence;

use std::time::{Duration, Instant};

use jiff::Timestamp;

use self::lines::Printer;
use self::silence::Silences;
use crate::cli::time::{period, seconds};
use crate::cli::tui::known_event;
use crate::cli::{Context, Error, Exit, Form, Outcome};
use crate::control::{self, Waiter};
use crate::store::{self, RunDir};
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

#[derive(clap::Parser)]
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

/// Watches a run that was just launched or resumed, from the event `after`.
pub fn follow(cx: &Context, dir: &RunDir, after: u64) -> Outcome {
    let args = <Args as clap::Parser>::try_parse_from(["watch", &dir.id])?;
    Args { after: Some(after), ..args }.run(&mut cx.clone())
}

impl Args {
    pub fn run(self, cx: &mut Context) -> Outcome {
        if self.jsonl || cx.out.is_json() {
            cx.out.form = Form::JsonLines;
        }
        let mut loaded = cx.load(&self.run)?;
        if loaded.seen.origin == Origin::Legacy {
            control::refuse_view_only(&loaded)?;
        }
        known_event("--after", self.after, &loaded.seen)?;
        let (started, mut beat_at) = (Instant::now(), Instant::now());
        let heartbeat = self.heartbeat.or(self.classic.then_some(CLASSIC_HEARTBEAT));
        let mut cursor = self.after.unwrap_or(loaded.seen.run().sequence());
        let mut silences = Silences::new(self.stall_after, self.since);
        let (mut waiter, mut shown) = (Waiter::default(), None);
        if !(self.next || self.once || loaded.seen.damage.is_some()) {
            Printer { cx, seen: &loaded.seen }.attach(cursor, self.until)?;
        }
        loop {
            let (seen, now) = (&loaded.seen, store::now());
            let (print, standing) = (Printer { cx, seen }, seen.standing());
            Error::if_damaged(seen)?;
            let mut wakes = false;
            if self.once || self.classic {
                let state = (standing, seen.run().transitions().len());
                if shown.replace(state) != Some(state) {
                    print.snapshot()?;
                }
            } else {
                let stalls = silences.changes(seen, now);
                let events = seen.story.moments_after(cursor).iter().map(|moment| &**moment);
                for moment in events.chain(&stalls).filter(|moment| self.prints(moment)) {
                    print.moment(moment)?;
                    let is_trouble = moment.weight == Weight::Trouble;
                    wakes |= self.next || (is_trouble && self.until == Some(Until::Trouble));
                }
            }
            cursor = cursor.max(seen.run().sequence());

            let time_left = self.timeout.map(|limit| limit.saturating_sub(started.elapsed()));
            if !standing.is_live() {
                print.outcome()?;
                let is_well = standing.is_ongoing() || standing == Standing::Completed;
                return Ok(Exit::success_if(is_well));
            } else if self.once {
                return Ok(Exit::Success);
            } else if wakes || time_left == Some(Duration::ZERO) {
                print.relaunch(&self.relaunch(cursor, now), !wakes)?;
                return Ok(Exit::Success);
            }
            if heartbeat.is_some_and(|period| beat_at.elapsed() >= period) {
                print.heartbeat()?;
                beat_at = Instant::now();
            }
            let next_beat = heartbeat.map(|period| period.saturating_sub(beat_at.elapsed()));
            let limit = time_left.into_iter().chain(next_beat).fold(self.interval, Duration::min);
            waiter.sleep(&seen.dir, limit)?;
            std::thread::sleep(LEAST_PAUSE);
            loaded.refresh();
        }
    }

    fn prints(&self, moment: &Moment) -> bool {
        match (moment.kind, moment.weight) {
            // The outcome says these in full.
            ("workflow.finished" | "workflow.paused" | "workflow.interrupted", _) => false,
            (_, Weight::Trouble) => true,
            (_, Weight::Detail) => self.verbose,
            ("loop.passed" | "loop.released" | "loop.blocked", _) => true,
            _ => self.until.is_none() || self.verbose,
        }
    }

    /// The flags with which the next watcher takes over from this one. None needs quoting.
    fn relaunch(&self, cursor: u64, now: Timestamp) -> String {
        let switch = |name, is_on: bool| is_on.then(|| format!(" --{name}"));
        let period =
            |name, it: Option<Duration>| it.map(|it| format!(" --{name} {}", it.as_secs_f64()));
        let flags = [
            switch("next", self.next),
            switch("classic", self.classic),
            self.until.map(|until| format!(" --until {until}")),
            Some(format!(" --after {cursor} --since {now:.3}")),
            switch("verbose", self.verbose),
            period("stall-after", Some(self.stall_after).filter(|it| it.as_secs_f64() != 300.0)),
            period("heartbeat", self.heartbeat),
            period("timeout", self.timeout),
        ];
        flags.into_iter().flatten().collect()
    }
}
