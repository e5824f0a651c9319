//! What is wrong with a program, and where.

use std::fmt;

use serde::{Deserialize, Serialize};

/// Past this many problems the rest are only counted, which also bounds the search for names.
const MAX_LISTED: usize = 200;

/// Every problem found in a program, a part or a JSON file.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, thiserror::Error)]
pub struct Invalid {
    pub issues: Vec<Issue>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Issue {
    /// A path such as `steps[2].dependsOn[0]`, or a line and column.
    pub place: String,
    pub message: String,
}

impl Invalid {
    pub fn at(place: impl Into<String>, message: impl Into<String>) -> Self {
        Self { issues: vec![Issue { place: place.into(), message: message.into() }] }
    }
}

impl fmt::Display for Issue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.place, self.message)
    }
}

impl fmt::Display for Invalid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let lines: Vec<_> = self.issues.iter().map(Issue::to_string).collect();
        f.write_str(&lines.join("\n"))
    }
}

/// A path into a document. It is built on the stack, and spelt out only for a problem.
#[derive(Clone, Copy)]
pub(super) enum Place<'a> {
    Top,
    Key(&'a Place<'a>, &'a str),
    Index(&'a Place<'a>, usize),
    /// An entry of a top-level list.
    Entry(&'static str, usize),
}

impl<'a> Place<'a> {
    pub fn key(&'a self, key: &'a str) -> Self {
        Self::Key(self, key)
    }

    pub fn index(&'a self, index: usize) -> Self {
        Self::Index(self, index)
    }
}

impl fmt::Display for Place<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Top => f.write_str("top level"),
            Self::Key(Self::Top, key) => f.write_str(&excerpt(key)),
            Self::Key(parent, key) => write!(f, "{parent}.{}", excerpt(key)),
            Self::Index(parent, index) => write!(f, "{parent}[{index}]"),
            Self::Entry(list, index) => write!(f, "{list}[{index}]"),
        }
    }
}

#[derive(Default)]
pub(super) struct Issues {
    listed: Vec<Issue>,
    unlisted: usize,
    /// How many of `listed` are about values that were then replaced by stand-ins.
    misshapen: usize,
}

impl Issues {
    pub fn add(&mut self, place: Place, message: impl Into<String>) {
        if self.listed.len() == MAX_LISTED {
            self.unlisted += 1;
        } else if !self.is_misshapen(place) {
            self.listed.push(Issue { place: place.to_string(), message: message.into() });
        }
    }

    /// From here on, the places already reported hold stand-ins, and get no second complaint.
    pub fn close_shape(&mut self) {
        self.misshapen = self.listed.len();
    }

    pub fn is_misshapen(&self, place: Place) -> bool {
        self.misshapen > 0 && {
            let place = place.to_string();
            self.listed[..self.misshapen].iter().any(|issue| {
                let inside = place.strip_prefix(&issue.place);
                inside.is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '[']))
            })
        }
    }

    /// Reports a name that isn't among `known`, with the nearest one that is.
    pub fn unknown<'a>(
        &mut self,
        place: Place,
        what: &str,
        name: &str,
        known: impl IntoIterator<Item = &'a str>,
    ) {
        let guess = (self.listed.len() < MAX_LISTED).then(|| nearest(name, known)).flatten();
        let hint = guess.map(|guess| format!("; did you mean \"{guess}\"?")).unwrap_or_default();
        self.add(place, format!("no {what} is named \"{}\"{hint}", excerpt(name)));
    }

    pub fn finish(mut self) -> Result<(), Invalid> {
        if self.unlisted > 0 {
            let message = format!("{} more problems are not listed", self.unlisted);
            self.listed.push(Issue { place: "elsewhere".into(), message });
        }
        if self.listed.is_empty() { Ok(()) } else { Err(Invalid { issues: self.listed }) }
    }
}

/// The start of an author's text, with anything unprintable escaped.
pub(super) fn excerpt(text: &str) -> String {
    let head = &text[..text.floor_char_boundary(80)];
    format!("{}{}", head.escape_debug(), if head.len() < text.len() { "..." } else { "" })
}

/// The name in `known` that `name` is most likely a misspelling of.
pub fn nearest<'a>(name: &str, known: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let fold = |name: &str| name.to_lowercase().replace(['_', '-'], "");
    let name = fold(&name[..name.floor_char_boundary(100)]);
    let close = known.into_iter().filter_map(|candidate| {
        let folded = fold(candidate);
        let distance = strsim::osa_distance(&name, &folded);
        let shared = name.len().min(folded.len());
        let shortened = shared >= 3 && (name.starts_with(&folded) || folded.starts_with(&name));
        (shortened || distance <= (name.len().max(folded.len()) + 1) / 3)
            .then_some((distance, candidate))
    });
    close.min().map(|(_, candidate)| candidate)
}
