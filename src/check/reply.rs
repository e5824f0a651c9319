//! The little that is read from a reply's wording.

use pulldown_cmark::{Event, Parser, Tag};

use crate::run::{NotDone, Text};

const HEADLINE_CHARS: usize = 200;
/// No announcement is this long, so a longer reply isn't examined.
const MAX_ANNOUNCEMENT_BYTES: usize = 2_000;

/// Words that can open a sentence, or be one, and say nothing.
const FILLER: &[&str] = &[
    "absolutely",
    "after that",
    "alright",
    "and",
    "certainly",
    "finally",
    "first",
    "got it",
    "great",
    "next",
    "now",
    "of course",
    "ok",
    "okay",
    "on it",
    "one moment",
    "please wait",
    "so",
    "stand by",
    "starting now",
    "sure",
    "then",
    "understood",
];
const ANNOUNCEMENTS: &[&str] = &[
    "i am about to",
    "i am going to",
    "i intend to",
    "i plan to",
    "i will",
    "i'll",
    "i'm about to",
    "i'm going to",
    "let me",
    "let's",
    "this may take",
    "this will take",
];
const NOT_ANNOUNCEMENTS: &[&str] = &["i will not", "i will never", "i'll not", "let me know"];
/// How a CLI's own complaint starts.
const COMPLAINTS: &[&str] = &[
    "api error",
    "api key expired",
    "authentication failed",
    "error",
    "exception",
    "fatal",
    "invalid api key",
    "not logged in",
    "permission denied",
    "rate limit",
    "unauthorized",
    "you've hit your",
];
const COMPLAINT_PHRASES: &[&str] = &[
    "bad gateway",
    "command not found",
    "econnrefused",
    "etimedout",
    "service unavailable",
    "socket hang up",
    "too many requests",
];
const NOTHING: &[&str] = &["", "n/a", "none", "nothing", "nothing left", "nothing remains"];

/// The first line that says something.
pub(super) fn headline(reply: &str) -> Text {
    let mut lines = reply.lines().map(str::trim);
    let says_something =
        |line: &&str| !line.starts_with(['#', '`']) && line.contains(char::is_alphanumeric);
    match lines.find(says_something) {
        Some(line) if !reply.trim_start().starts_with(['{', '[']) => {
            Text::line(line.trim_start_matches("- "), HEADLINE_CHARS)
        }
        _ => Text::line(reply, HEADLINE_CHARS),
    }
}

/// A command sums up at its end.
pub(super) fn last_line(output: &str) -> Text {
    Text::line(output.trim_end().lines().last().unwrap_or_default(), HEADLINE_CHARS)
}

/// What follows the phrase of `phrases` that `text` starts with.
fn after<'a>(text: &'a str, phrases: &[&str]) -> Option<&'a str> {
    let mut rests = phrases.iter().filter_map(|phrase| text.strip_prefix(phrase));
    rests.find(|rest| !rest.starts_with(char::is_alphanumeric))
}

fn plain(text: &str) -> String {
    text.to_lowercase().replace('’', "'")
}

/// Whether the reply says what the worker is going to do, and nothing else.
pub(super) fn only_announces(reply: &str) -> bool {
    if reply.len() > MAX_ANNOUNCEMENT_BYTES {
        return false;
    }
    let text = plain(reply).replace(['!', '?', ':', ';'], ".");
    let sentences = text.lines().flat_map(|line| line.split(". "));
    let is_mark = |c: char| !c.is_alphanumeric();
    let mut said = sentences
        .map(|sentence| {
            let mut rest = sentence.trim_start_matches(is_mark);
            while let Some(shorter) = after(rest, FILLER) {
                rest = shorter.trim_start_matches(is_mark);
            }
            rest
        })
        .filter(|rest| !rest.is_empty())
        .peekable();
    said.peek().is_some()
        && said
            .all(|it| after(it, ANNOUNCEMENTS).is_some() && after(it, NOT_ANNOUNCEMENTS).is_none())
}

/// Whether the reply of a worker that exited badly is still worth reading.
pub(super) fn has_substance(reply: &str) -> bool {
    let head = plain(&Text::line(reply, 400));
    let complains = after(&head, COMPLAINTS).is_some()
        || COMPLAINT_PHRASES.iter().any(|phrase| head.contains(phrase));
    !head.is_empty() && !complains && !only_announces(reply)
}

/// The items under the reply's last `## Not done`.
pub(super) fn not_done(reply: &str) -> Option<NotDone> {
    let mut items = Vec::new();
    let (mut in_section, mut taken_to) = (false, 0);
    for (event, range) in Parser::new(reply).into_offset_iter() {
        let source = reply[range.clone()].trim();
        match event {
            Event::Start(Tag::Heading { .. }) => {
                let title = source.trim_matches(|c: char| !c.is_alphanumeric());
                in_section = title.eq_ignore_ascii_case("not done");
                if in_section {
                    items.clear();
                }
            }
            // Whatever is nested in an item is part of it.
            Event::Start(tag @ (Tag::Item | Tag::Paragraph))
                if in_section && range.start >= taken_to =>
            {
                taken_to = range.end;
                let item = match tag {
                    Tag::Item => {
                        source.split_once(char::is_whitespace).map_or("", |(_mark, item)| item)
                    }
                    // The answer that ends the reply, or the words that lead in to a list.
                    _ if source.starts_with(['{', '[']) || source.ends_with(':') => "",
                    _ => source,
                };
                if !means_nothing(item) {
                    items.push(item);
                }
            }
            _ => {}
        }
    }
    let kept = items.iter().take(20).map(|item| Text::line(item, 300)).collect();
    (!items.is_empty()).then_some(NotDone { count: items.len(), items: kept })
}

/// "None." and "Nothing; all done" do, but not "None of the tests pass".
fn means_nothing(item: &str) -> bool {
    let item = item.trim_start_matches(|c: char| !c.is_alphanumeric()).to_lowercase();
    let clause =
        item.split(['.', ',', ';', '!', '-', '–', '—', '(', ')', '\n']).next().unwrap_or_default();
    NOTHING.contains(&clause.trim_end_matches(['*', '_', ' ', '\r']))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_bare_announcement_fails() {
        for reply in [
            "I'll start by reading src/main.rs.",
            "Sure! Let me look at the tests first. Then I’ll fix them. This may take a while.",
            "OK, I am going to check:\n",
        ] {
            assert!(only_announces(reply), "{reply}");
        }
        for reply in [
            "OK",
            "4",
            "Let me check. There are 3 TODOs.",
            "I'll be brief: no.",
            "Error handling is missing; let me know if I should add it.",
            "I will not delete the database.",
        ] {
            assert!(!only_announces(reply), "{reply}");
        }
    }

    #[test]
    fn a_complaint_is_no_substance() {
        assert!(has_substance("Errors are handled in src/error.rs."));
        assert!(!has_substance("Error: Model not found: x") && !has_substance(" \n"));
    }

    #[test]
    fn lists_what_was_not_done() {
        let reply = "## Done\r\n- a\r\n\r\n## Not done\r\n\
                     - None of the docs\r\n  - nested\r\n2. b\r\n\r\n## Next\r\n- c";
        assert_eq!(
            not_done(reply).unwrap().items,
            ["None of the docs - nested".into(), "b".into()]
        );
        assert_eq!(not_done("## Not done\n- **None** — all finished\n\n{\"ok\": true}"), None);
        assert_eq!(not_done("```\n## Not done\n- quoted\n```"), None);
        assert_eq!(not_done(&format!("## Not Done:\n{}", "- x\n".repeat(30))).unwrap().count, 30);
    }
}
