use std::fmt;
use std::ops::Deref;

use serde::{Deserialize, Serialize};
use unicode_segmentation::UnicodeSegmentation;

const TAB_WIDTH: usize = 4;

/// Text from a user or an agent that is safe to show on a terminal.
///
/// Its only control character is the line feed. Every way to make one cleans it, reading included.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(from = "String")]
pub struct Text(String);

impl Text {
    /// The text on one line of at most `max` characters, ending in `...` when it was cut.
    pub fn line(raw: &str, max: usize) -> Self {
        let is_one_line = raw.len() <= max && raw.bytes().all(is_printable_ascii);
        if is_one_line && raw.trim_ascii() == raw && !raw.contains("  ") {
            return Self(raw.to_owned());
        }
        // Cleaning only shortens, so a bounded prefix is enough for any reasonable input.
        let head = &raw[..raw.floor_char_boundary(max.saturating_mul(16).saturating_add(256))];
        let joined = Self::from(head).split_whitespace().collect::<Vec<_>>().join(" ");
        if head.len() == raw.len() && joined.chars().count() <= max {
            return Self(joined);
        }
        let mut room = max.saturating_sub(3);
        let fits = |grapheme: &&str| {
            room.checked_sub(grapheme.chars().count()).map(|left| room = left).is_some()
        };
        let kept: String = joined.graphemes(true).take_while(fits).collect();
        Self(kept + &"..."[..max.min(3)])
    }

    /// The first line that isn't blank, cut like [`Text::line`].
    pub fn first_line(raw: &str, max: usize) -> Self {
        Self::line(raw.lines().find(|line| !line.trim().is_empty()).unwrap_or_default(), max)
    }
}

/// `1 step`, `2 steps`.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// The first few of a list, for a one-line message.
pub fn some_of(items: &[impl ToString]) -> String {
    const SHOWN: usize = 5;
    let shown: Vec<_> = items.iter().take(SHOWN).map(ToString::to_string).collect();
    match items.len() - shown.len() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

/// Characters that reorder their neighbours, or whose width terminals disagree on.
fn misleads(c: char) -> bool {
    let marks_direction = matches!(c, '\u{061c}' | '\u{200e}' | '\u{200f}');
    let overrides_direction = matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    marks_direction || overrides_direction || matches!(c, '\u{fe0f}' | '\u{feff}')
}

fn is_printable_ascii(byte: u8) -> bool {
    matches!(byte, b' '..=b'~')
}

fn is_clean(raw: &str) -> bool {
    let plain = raw.bytes().take_while(|&byte| is_printable_ascii(byte) || byte == b'\n').count();
    raw[plain..].chars().all(|c| c == '\n' || !(c.is_control() || misleads(c)))
}

fn clean(raw: &str) -> String {
    let lines = raw.split('\n').map(|line| {
        // Each line is stripped alone, so an unfinished sequence can't swallow the ones below.
        let plain = anstream::adapter::strip_str(line).to_string();
        // A carriage return redraws the line, as progress bars do: the last drawing counts.
        let shown = plain.rsplit('\r').find(|part| !part.is_empty()).unwrap_or_default();
        let spaced = shown.replace('\t', &" ".repeat(TAB_WIDTH));
        spaced.replace(|c: char| c.is_control() || misleads(c), "")
    });
    lines.collect::<Vec<_>>().join("\n")
}

impl From<String> for Text {
    fn from(raw: String) -> Self {
        Self(if is_clean(&raw) { raw } else { clean(&raw) })
    }
}

impl From<&str> for Text {
    fn from(raw: &str) -> Self {
        raw.to_owned().into()
    }
}

impl Deref for Text {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

impl fmt::Debug for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn removes_whole_sequences() {
        let raw = "\x1b[0;36mcyan\x1b[0m \x1b]0;title\x07a\u{202e}b\u{9b}\tc\r\n10%\r99%\r\n\x1b]open\nnext";
        assert_eq!(&*Text::from(raw), "cyan ab    c\n99%\n\nnext");
    }

    #[test]
    fn cuts_between_graphemes() {
        assert_eq!(&*Text::line("ae\u{301}e\u{301}e\u{301}e\u{301}", 7), "ae\u{301}...");
        assert_eq!(&*Text::line(" two\n lines ", 20), "two lines");
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn any_input_comes_out_clean_and_in_bounds(raw in "(\\PC|[\\x00-\\x20\\x7f-\\x9f\\[\\];]){0,80}", max in 0usize..40) {
            prop_assert!(is_clean(&Text::from(raw.as_str())));
            let line = Text::line(&raw, max);
            prop_assert!(is_clean(&line) && !line.contains('\n') && line.chars().count() <= max);
        }
    }
}
