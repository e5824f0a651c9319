//! Reads what an agent prints, by its connector's rules. No IO, and flat in the stream's length.

mod actions;
mod reply;
mod tally;

use std::collections::{BTreeSet, VecDeque};
use std::path::Path;

use jiff::Timestamp;

use super::json::{Json, with_object};
use super::pipes::{Channel, Lines, MAX_LINE_MIB};
use super::verdict::{self, Complaint};
use crate::config::{Connector, ErrorRule, EventStream, Matcher, MeterRule};
use crate::route::{Meter, Window};
use crate::run::{Action, ActionKind, FailureKind, Text};
use actions::Actions;
use reply::Reply;
pub use tally::Counted;
use tally::Tally;

const KEPT_NOTES: usize = 8;
const KEPT_DIAGNOSTICS: usize = 200;
const DIAGNOSTIC_BYTES: usize = 2000;
const NOTE_CHARS: usize = 300;

/// Where the agent is, as far as ending it goes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Phase {
    #[default]
    Working,
    /// It gave its result, and should exit.
    Done,
    /// It gave a result, and its last background task has ended since. It may have more to say.
    Settled,
    /// It reported a usage limit on stderr, and has said nothing since.
    Limited,
}

/// All that the output said.
#[derive(Debug, Default)]
pub struct Decoded {
    pub reply: String,
    pub counted: Counted,
    pub meters: Vec<Meter>,
    pub tool_calls: u64,
    pub denied: Vec<(ActionKind, Text)>,
    pub notes: Vec<Text>,
    /// What the provider's error channel said, and no later success took back.
    pub complaints: Vec<Complaint>,
    /// The latest lines of stderr, and of stdout where events were expected.
    pub diagnostics: VecDeque<String>,
    /// Whether the last turn went well. `None` when the connector can't tell.
    pub succeeded: Option<bool>,
    /// It succeeded after an error.
    pub recovered: bool,
}

pub struct Decoder<'a> {
    out: Lines,
    err: Lines,
    events: Events<'a>,
}

struct Events<'a> {
    connector: &'a Connector,
    actions: Actions,
    reply: Reply,
    tally: Tally,
    seen: Decoded,
    phase: Phase,
    tasks: BTreeSet<String>,
    sealed: bool,
    now: Timestamp,
}

impl<'a> Decoder<'a> {
    pub fn new(connector: &'a Connector, cwd: &Path) -> Self {
        let success = connector.event_stream.as_ref().and_then(|s| s.turn.success.as_ref());
        let events = Events {
            connector,
            actions: Actions::new(cwd),
            reply: Reply::new(connector),
            tally: Tally::default(),
            seen: Decoded { succeeded: success.map(|_| false), ..Decoded::default() },
            phase: Phase::Working,
            tasks: BTreeSet::new(),
            sealed: false,
            now: Timestamp::UNIX_EPOCH,
        };
        Self { out: Lines::default(), err: Lines::default(), events }
    }

    pub fn feed(&mut self, channel: Channel, chunk: &[u8], now: Timestamp) {
        let events = &mut self.events;
        events.now = now;
        if channel == Channel::Err {
            return self.err.push(chunk, |line| events.diagnostic(line));
        }
        if events.phase == Phase::Limited {
            events.phase = Phase::Working;
        }
        events.reply.raw(chunk);
        if events.connector.event_stream.is_some() {
            self.out.push(chunk, |line| events.line(line));
        }
    }

    /// The actions that began or changed since the last call.
    pub fn actions(&mut self) -> impl Iterator<Item = Action> {
        self.events.actions.changed.drain(..)
    }

    /// Nobody will keep further details, so they need not be cleaned.
    pub fn skip_details(&mut self) {
        self.events.actions.with_details = false;
    }

    pub fn phase(&self) -> Phase {
        if self.events.tasks.is_empty() { self.events.phase } else { Phase::Working }
    }

    /// We are ending the worker, so what it complains of from here on is our doing.
    pub fn seal(&mut self) {
        self.events.sealed = true;
    }

    /// Ends the output. `report` is what the CLI wrote to its report file.
    pub fn close(&mut self, report: Option<&str>) {
        let events = &mut self.events;
        self.out.finish(|line| events.line(line));
        self.err.finish(|line| events.diagnostic(line));
        if let Some(report) = report {
            events.reply.report(report);
            with_object(report, |event| events.event(event));
        }
        events.actions.close();
    }

    pub fn finish(self) -> Decoded {
        let mut events = self.events;
        if self.out.skipped > 0 {
            events.note(&format!("skipped {} line(s) over {MAX_LINE_MIB} MiB", self.out.skipped));
        }
        if events.reply.was_cut() {
            events.note(&format!("kept only the last {MAX_LINE_MIB} MiB of the reply"));
        }
        let Events { connector, actions, reply, tally, seen, .. } = events;
        let rules = connector.event_stream.as_ref().map_or(&[][..], |stream| &stream.usage);
        let Actions { tool_calls, denied, .. } = actions;
        let (reply, counted) = (reply.finish(connector), tally.finish(rules));
        Decoded { reply, counted, tool_calls, denied, ..seen }
    }
}

impl Events<'_> {
    fn line(&mut self, line: &str) {
        if with_object(line, |event| self.event(event)).is_none() && !line.starts_with('{') {
            self.diagnostic(line);
        }
    }

    fn event(&mut self, event: &Json) {
        let Some(stream) = &self.connector.event_stream else { return };
        let acted = self.actions.read(stream, event, self.now);
        self.reply.read(&stream.output, event, self.actions.tool_calls);
        self.tally.read(stream, event);
        read_meters(&stream.meters, event, self.now, &mut self.seen.meters);
        for note in stream.notes.iter().filter(|note| event.matches(&note.r#match)) {
            self.note(&note.text);
        }
        if !self.sealed {
            self.follow_turn(stream, event, acted);
        }
    }

    fn follow_turn(&mut self, stream: &EventStream, event: &Json, acted: bool) {
        let turn = &stream.turn;
        let is = |matcher: &Option<Matcher>| matcher.as_ref().is_some_and(|m| event.matches(m));
        if let Some(rule) =
            self.connector.error_rules().iter().find(|rule| event.matches(&rule.r#match))
        {
            self.complain(rule, event);
        } else if is(&turn.success) {
            self.seen.succeeded = Some(true);
            self.recover();
        } else if acted && turn.success.is_none() {
            self.recover();
        }
        if is(&turn.done) {
            self.phase = Phase::Done;
        } else if acted || is(&turn.again) {
            self.phase = Phase::Working;
        }
        let task = || turn.task_id_path.as_ref().and_then(|id| event.text(id)).unwrap_or_default();
        if is(&turn.task_started) {
            self.tasks.insert(task().into());
        } else if is(&turn.task_ended) && self.tasks.remove(&*task()) && self.phase == Phase::Done {
            self.phase = Phase::Settled;
        }
    }

    fn complain(&mut self, rule: &ErrorRule, event: &Json) {
        let message = event.first_text(&rule.message_paths).unwrap_or_default();
        if rule.passing {
            return self.note(&message);
        }
        let bounded = |text: &str| Text::line(text, DIAGNOSTIC_BYTES);
        let details = rule.detail_paths.iter().filter_map(|path| event.text(path));
        let complaints = &mut self.seen.complaints;
        complaints.drain(..complaints.len().saturating_sub(KEPT_NOTES));
        complaints.push(Complaint {
            message: bounded(&message),
            detail: bounded(&details.collect::<Vec<_>>().join(" ")),
            kind: rule.kind,
            resets_at: rule.reset_path.as_ref().and_then(|path| event.time(path)),
        });
    }

    fn recover(&mut self) {
        for complaint in std::mem::take(&mut self.seen.complaints) {
            self.seen.recovered = true;
            if !complaint.message.is_empty() {
                self.note(&format!("recovered from: {}", complaint.message));
            }
        }
    }

    fn note(&mut self, note: &str) {
        let (notes, note) = (&mut self.seen.notes, Text::line(note, NOTE_CHARS));
        if notes.len() < KEPT_NOTES && !note.is_empty() && !notes.contains(&note) {
            notes.push(note);
        }
    }

    fn diagnostic(&mut self, line: &str) {
        if self.sealed {
            return;
        }
        let line = Text::from(&line[..line.floor_char_boundary(DIAGNOSTIC_BYTES)]).to_string();
        let watched = self.connector.watch_stderr != Some(false) && self.phase == Phase::Working;
        if watched && verdict::notice(self.connector, &line) == Some(FailureKind::Quota) {
            self.phase = Phase::Limited;
        }
        if self.seen.diagnostics.len() == KEPT_DIAGNOSTICS {
            self.seen.diagnostics.pop_front();
        }
        self.seen.diagnostics.push_back(line);
    }
}

/// Puts the readings in `event` into `meters`, in place of earlier ones of the same window.
pub fn read_meters(rules: &[MeterRule], event: &Json, now: Timestamp, meters: &mut Vec<Meter>) {
    let read = |rule: &MeterRule| {
        let used_pct = event.number(&rule.used_path.0)? * 100.0 / rule.full.unwrap_or(100.0);
        let minutes = rule.minutes_path.as_ref().and_then(|path| event.number(&path.0));
        Some(Meter {
            window: minutes.map(Window::of_minutes).or(rule.window)?,
            used_pct: Some((used_pct * 1e3).round() / 1e3).filter(|pct| pct.is_finite())?,
            resets_at: rule.reset_path.as_ref().and_then(|path| event.time(path)),
            read_at: now,
            rate: None,
        })
    };
    for meter in rules.iter().filter_map(read) {
        meters.retain(|earlier| earlier.window != meter.window);
        meters.push(meter);
    }
}
