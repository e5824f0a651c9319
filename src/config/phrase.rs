//! The words by which a connector tells one failure from another.

use serde::Deserialize;

/// The most that a `*` stands for.
const GAP_BYTES: usize = 80;

/// Words to find in any case, where `*` stands for a few more.
#[derive(Debug, PartialEq, Deserialize)]
#[serde(from = "String")]
pub struct Phrase(String);

impl From<String> for Phrase {
    fn from(words: String) -> Self {
        Self(fold(&words))
    }
}

impl Phrase {
    /// Where it begins in a text that was [`fold`]ed.
    pub fn find(&self, text: &str) -> Option<usize> {
        find(&self.0, text).filter(|_| !self.0.is_empty())
    }

    /// Whether it contains the other, and so is more exact: "not your usage limit" is no limit.
    pub fn refines(&self, other: &Self) -> bool {
        self != other && other.find(&self.0).is_some()
    }
}

pub fn fold(text: &str) -> String {
    text.to_lowercase().replace('\u{2019}', "'")
}

fn find(phrase: &str, text: &str) -> Option<usize> {
    let (head, tail) = phrase.split_once('*').unwrap_or((phrase, ""));
    let is_digit = |c: char| c.is_ascii_digit();
    text.match_indices(head).map(|(at, _)| at).find(|&at| {
        let (before, after) = (&text[..at], &text[at + head.len()..]);
        // "429" is not in "14290".
        let in_number = head.starts_with(is_digit)
            && (before.ends_with(is_digit) || after.starts_with(is_digit));
        !in_number && (tail.is_empty() || find(tail, after).is_some_and(|gap| gap <= GAP_BYTES))
    })
}
