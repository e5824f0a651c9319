//! Whether a worker failed, and how. Only the provider's own channels are read, never a reply or a
//! tool's output, so an agent that quotes a limit message is not taken to have hit one.

mod reset;
mod signature;

use std::time::Duration;

use jiff::{Timestamp, ZonedDateTime};

use super::decode::Decoded;
use super::process::Exit;
use crate::config::Connector;
use crate::run::{Failure, FailureKind, Text};
pub use signature::is_limit_notice;

const MESSAGE_CHARS: usize = 400;

/// One event on the provider's error channel.
#[derive(Clone, Debug, Default)]
pub struct Complaint {
    pub message: Text,
    pub detail: Text,
    pub kind: Option<FailureKind>,
    pub resets_at: Option<Timestamp>,
}

/// What ended the worker.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum End {
    Exited,
    Stopped,
    TimedOut(Duration),
    /// It stayed on after its result.
    Lingered,
    /// It fell silent after reporting a usage limit.
    Limited,
}

pub fn failure(
    connector: &Connector,
    seen: &Decoded,
    end: End,
    exit: &Exit,
    now: &ZonedDateTime,
) -> Option<Failure> {
    let fail = |kind, message: &str| Some(Failure::new(kind, Text::line(message, MESSAGE_CHARS)));
    let bin = &connector.name;
    match end {
        End::Stopped => return fail(FailureKind::Cancelled, "stopped on request"),
        _ if !seen.complaints.is_empty() => return from_complaints(connector, seen, now),
        End::TimedOut(limit) => {
            return fail(FailureKind::Interrupted, &format!("timed out after {limit:?}"));
        }
        End::Exited | End::Lingered | End::Limited => {}
    }
    // A CLI may exit 1 for an error that it overcame, and one that we ended has no say.
    let clean = match end {
        End::Exited => exit.code == Some(0) || (seen.recovered && exit.code == Some(1)),
        _ => end == End::Lingered,
    };
    let replied = !seen.reply.trim().is_empty();
    if clean && replied && seen.succeeded != Some(false) {
        return None;
    }

    let mut lines = seen.diagnostics.iter().rev().map(String::as_str);
    let notice = |line| Some((signature::of_diagnostic(connector, line)?, line));
    // A worker that did its turn had no limit, whatever a tool server said on stderr.
    let notices = lines.clone().filter_map(notice).filter(|_| seen.succeeded != Some(true));
    if let Some((kind, line)) = notices.min_by_key(|(kind, _)| *kind != FailureKind::Quota) {
        return fail(kind, gist(line))
            .map(|failure| with_reach(connector, failure, None, line, now));
    }
    let error = lines.clone().find(|line| signature::looks_like_error(line));
    let cause = error.or(lines.next().filter(|_| !clean));
    let cause = cause.map_or_else(String::new, |line| format!(": {}", gist(line)));
    match (&exit.signal, exit.code) {
        (Some(signal), _) if !clean => {
            fail(FailureKind::Interrupted, &format!("{bin} was ended by {signal}"))
        }
        (_, Some(code)) if !clean => {
            fail(FailureKind::Process, &format!("{bin} exited {code}{cause}"))
        }
        _ if !clean => fail(FailureKind::Process, &format!("{bin} ended{cause}")),
        _ if seen.succeeded == Some(false) => {
            fail(FailureKind::Provider, &format!("{bin} ended without finishing its turn{cause}"))
        }
        _ if error.is_some() && seen.tool_calls == 0 => {
            fail(FailureKind::Provider, &format!("{bin} gave no reply{cause}"))
        }
        // Whether work without a reply is enough is for the step's checks to say.
        _ => None,
    }
}

/// Of a `key=value` log line, the error alone.
fn gist(line: &str) -> &str {
    line.rsplit_once("error=\"").map_or(line, |(_, error)| error.trim_end_matches('"'))
}

fn from_complaints(connector: &Connector, seen: &Decoded, now: &ZonedDateTime) -> Option<Failure> {
    let words = |complaint: &Complaint| format!("{} {}", complaint.message, complaint.detail);
    let latest = || seen.complaints.iter().rev();
    let kinds =
        || latest().filter_map(|one| one.kind.or_else(|| signature::of(connector, &words(one))));
    let kind = kinds().find(|&kind| kind == FailureKind::Quota).or(kinds().next());
    let kind = kind.unwrap_or(FailureKind::Provider);
    let message = match latest().find(|complaint| !complaint.message.is_empty()) {
        Some(complaint) => Text::line(&complaint.message, MESSAGE_CHARS),
        None => format!("{} reported a failure ({kind})", connector.name).into(),
    };
    let stated = latest().find_map(|complaint| complaint.resets_at);
    let all: Vec<String> = latest().map(words).collect();
    Some(with_reach(connector, Failure::new(kind, message), stated, &all.join("\n"), now))
}

/// Adds how far a limit reaches: until when, and whether to every model.
fn with_reach(
    connector: &Connector,
    failure: Failure,
    stated: Option<Timestamp>,
    words: &str,
    now: &ZonedDateTime,
) -> Failure {
    let is_quota = failure.kind == FailureKind::Quota;
    if !is_quota && failure.kind != FailureKind::Throttle {
        return failure;
    }
    Failure {
        retry_after: stated.or_else(|| reset::parse(words, now, connector.resets_today)),
        one_model: is_quota && signature::has_any(&connector.one_model_signatures, words),
        ..failure
    }
}
