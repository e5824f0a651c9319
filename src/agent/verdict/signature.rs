//! Tells kinds of failure apart by their words.

use crate::config::Connector;
use crate::run::FailureKind;

/// The most that a `*` in a phrase stands for.
const GAP_BYTES: usize = 80;
/// On a line that isn't shaped like an error, the phrase must begin this early.
const OPENING_BYTES: usize = 40;
const ERROR_WORDS: [&str; 5] = ["error", "fatal", "failed", "exception", "panic"];

fn fold(text: &str) -> String {
    text.to_lowercase().replace('\u{2019}', "'")
}

/// Where `phrase` begins in `text`, as whole words. Both are folded.
fn find(phrase: &str, text: &str) -> Option<usize> {
    let (head, tail) = phrase.split_once('*').unwrap_or((phrase, ""));
    let mut starts = text.match_indices(head).map(|(at, _)| at);
    starts.find(|&at| {
        let (before, after) = (&text[..at], &text[at + head.len()..]);
        // "429" is not in "14290".
        let in_number = head.starts_with(|c: char| c.is_ascii_digit())
            && (before.ends_with(|c: char| c.is_ascii_digit())
                || after.starts_with(|c: char| c.is_ascii_digit()));
        !in_number && (tail.is_empty() || find(tail, after).is_some_and(|gap| gap <= GAP_BYTES))
    })
}

pub fn has_any<'a>(phrases: impl IntoIterator<Item = &'a String>, text: &str) -> bool {
    let text = fold(text);
    phrases.into_iter().any(|phrase| find(&fold(phrase), &text).is_some())
}

/// The kind that the words name, and where they do.
fn locate(connector: &Connector, text: &str) -> Option<(FailureKind, usize)> {
    let phrases = connector.signatures().filter(|(_, phrase)| !phrase.is_empty());
    let found: Vec<(FailureKind, String, usize)> = phrases
        .filter_map(|(kind, phrase)| {
            let phrase = if phrase.chars().any(char::is_uppercase) {
                fold(phrase).into()
            } else {
                std::borrow::Cow::from(phrase)
            };
            find(&phrase, text).map(|at| (kind, phrase.into_owned(), at))
        })
        .collect();
    // A phrase that contains another is the more exact: "not your usage limit" is no usage limit.
    let refined = |phrase: &String| {
        found.iter().any(|(_, other, _)| other != phrase && find(phrase, other).is_some())
    };
    found.iter().find(|(_, phrase, _)| !refined(phrase)).map(|&(kind, _, at)| (kind, at))
}

/// For text from an error event.
pub fn of(connector: &Connector, text: &str) -> Option<FailureKind> {
    locate(connector, &fold(text)).map(|(kind, _)| kind)
}

/// For a line of stderr, which may be a log, a quotation or a notice that the CLI will try again.
pub fn of_diagnostic(connector: &Connector, line: &str) -> Option<FailureKind> {
    let line = fold(line.trim());
    let (kind, at) = locate(connector, &line)?;
    let quoted = line.starts_with(['-', '*', '>', '#', '+', '"', '`', '/']);
    let passing = has_any(connector.passing(), &line);
    (!quoted && !passing && (at < OPENING_BYTES || looks_like_error(&line))).then_some(kind)
}

pub fn is_limit_notice(connector: &Connector, line: &str) -> bool {
    of_diagnostic(connector, line) == Some(FailureKind::Quota)
}

pub fn looks_like_error(line: &str) -> bool {
    let opening = line[..line.floor_char_boundary(2 * OPENING_BYTES)].to_lowercase();
    !opening.trim_start().starts_with("at ")
        && ERROR_WORDS.iter().any(|word| opening.contains(word))
}
