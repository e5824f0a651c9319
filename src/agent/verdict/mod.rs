//! Whether a worker failed, and how. Only the provider's own channels are read, never a reply or a
//! tool's output, so an agent that quotes a limit message is not taken to have hit one.

mod reset;

use std::time::Duration;

use jiff::{Timestamp, ZonedDateTime};

use super::decode::Decoded;
use super::process::Exit;
use crate::config::{Connector, fold};
use crate::run::{Failure, FailureKind, Text};

const MESSAGE_CHARS: usize = 400;
/// On a line that isn't shaped like an error, a failure's phrase must begin this early.
const OPENING_BYTES: usize = 40;
const ERROR_WORDS: [&str; 5] = ["error", "fatal", "failed", "exception", "panic"];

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

/// `now` is in the zone in which the CLI words its resets.
pub fn failure(
    connector: &Connector,
    seen: &Decoded,
    end: End,
    exit: &Exit,
    now: &ZonedDateTime,
) -> Option<Failure> {
    let complaint = match end {
        End::Stopped => return Some(Failure::new(FailureKind::Cancelled, "stopped on request")),
        _ if !seen.complaints.is_empty() => sum_up(connector, &seen.complaints),
        End::TimedOut(limit) => {
            return Some(Failure::new(
                FailureKind::Interrupted,
                format!("timed out after {limit:?}"),
            ));
        }
        End::Exited | End::Lingered | End::Limited => from_exit(connector, seen, end, exit)?,
    };
    let Complaint { message, detail, kind, resets_at } = complaint;
    let kind = kind.unwrap_or(FailureKind::Provider);
    let is_limit = matches!(kind, FailureKind::Quota | FailureKind::Throttle);
    let reset = || resets_at.or_else(|| reset::parse(&detail, now, connector.resets_today));
    Some(Failure {
        retry_after: is_limit.then(reset).flatten(),
        one_model: kind == FailureKind::Quota && connector.names_one_model(&fold(&detail)),
        ..Failure::new(kind, Text::line(&message, MESSAGE_CHARS))
    })
}

/// The complaints as one, with all their words as its detail. A usage limit outranks the rest.
fn sum_up(connector: &Connector, complaints: &[Complaint]) -> Complaint {
    let words = |it: &Complaint| format!("{} {}", it.message, it.detail);
    let latest = || complaints.iter().rev();
    let kinds = latest()
        .filter_map(|it| it.kind.or_else(|| Some(connector.classify(&fold(&words(it)))?.0)));
    let kind =
        kinds.min_by_key(|&kind| kind != FailureKind::Quota).unwrap_or(FailureKind::Provider);
    let said = latest().map(|it| it.message.clone()).find(|message| !message.is_empty());
    Complaint {
        message: said
            .unwrap_or_else(|| format!("{} reported a failure ({kind})", connector.name).into()),
        detail: latest().map(words).collect::<Vec<_>>().join("\n").into(),
        kind: Some(kind),
        resets_at: latest().find_map(|it| it.resets_at),
    }
}

/// What went wrong for a worker whose error channel was silent, from its exit and its stderr.
fn from_exit(connector: &Connector, seen: &Decoded, end: End, exit: &Exit) -> Option<Complaint> {
    // A CLI may exit 1 for an error that it overcame, and one that we ended has no say.
    let clean = match end {
        End::Exited => exit.code == Some(0) || (seen.recovered && exit.code == Some(1)),
        _ => end == End::Lingered,
    };
    if clean && !seen.reply.trim().is_empty() && seen.succeeded != Some(false) {
        return None;
    }
    let mut lines = seen.diagnostics.iter().rev().map(String::as_str);
    // A worker that did its turn had no limit, whatever a tool server said on stderr.
    let notices = lines.clone().filter(|_| seen.succeeded != Some(true));
    let notices = notices.filter_map(|line| Some((notice(connector, line)?, line)));
    if let Some((kind, line)) = notices.min_by_key(|&(kind, _)| kind != FailureKind::Quota) {
        let (message, detail) = (gist(line).into(), line.into());
        return Some(Complaint { message, detail, kind: Some(kind), resets_at: None });
    }
    let error = lines.clone().find(|line| looks_like_error(line));
    let cause = error.or(lines.next().filter(|_| !clean));
    let cause = cause.map_or_else(String::new, |line| format!(": {}", gist(line)));
    let (kind, how) = match (&exit.signal, exit.code) {
        (Some(signal), _) if !clean => (FailureKind::Interrupted, format!("was ended by {signal}")),
        (_, Some(code)) if !clean => (FailureKind::Process, format!("exited {code}{cause}")),
        _ if !clean => (FailureKind::Process, format!("ended{cause}")),
        _ if seen.succeeded == Some(false) => {
            (FailureKind::Provider, format!("ended without finishing its turn{cause}"))
        }
        _ if error.is_some() && seen.tool_calls == 0 => {
            (FailureKind::Provider, format!("gave no reply{cause}"))
        }
        // Whether work without a reply is enough is for the step's checks to say.
        _ => return None,
    };
    let message = format!("{} {how}", connector.name).into();
    Some(Complaint { message, kind: Some(kind), ..Complaint::default() })
}

/// The failure that a line of stderr names, unless it quotes one or the CLI will try again.
pub fn notice(connector: &Connector, line: &str) -> Option<FailureKind> {
    let line = fold(line.trim());
    let (kind, at) = connector.classify(&line)?;
    let quoted = line.starts_with(['-', '*', '>', '#', '+', '"', '`', '/']);
    let stands_out = at < OPENING_BYTES || looks_like_error(&line);
    (stands_out && !quoted && !connector.is_passing(&line)).then_some(kind)
}

fn looks_like_error(line: &str) -> bool {
    let opening = line[..line.floor_char_boundary(2 * OPENING_BYTES)].to_lowercase();
    !opening.trim_start().starts_with("at ") && ERROR_WORDS.iter().any(|it| opening.contains(it))
}

/// Of a `key=value` log line, the error alone.
fn gist(line: &str) -> &str {
    line.rsplit_once("error=\"").map_or(line, |(_, error)| error.trim_end_matches('"'))
}
