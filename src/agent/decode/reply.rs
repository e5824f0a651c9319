//! Finds the agent's reply in its output.

use crate::agent::json::{Json, with_object};
use crate::agent::pipes::MAX_LINE_MIB;
use crate::config::{Connector, OutputMode, OutputRule, Strategy};

const MAX_BYTES: usize = MAX_LINE_MIB << 20;
const TAIL_LINES: usize = 80;

pub struct Reply {
    strategy: Strategy,
    /// What each output rule has found, or the one text of another strategy.
    found: Vec<Found>,
}

#[derive(Clone, Default)]
struct Found {
    bytes: Vec<u8>,
    /// How many tools had been called when it last grew.
    tool_calls: u64,
}

impl Found {
    /// The end is what is kept: conclusions and answers come last.
    fn push(&mut self, bytes: &[u8]) {
        if self.bytes.len() > 2 * MAX_BYTES {
            self.bytes.drain(..self.bytes.len() - MAX_BYTES);
        }
        self.bytes.extend_from_slice(bytes);
    }
}

impl Reply {
    pub fn new(connector: &Connector) -> Self {
        let rules = connector.event_stream.as_ref().map_or(0, |stream| stream.output.len());
        Self { strategy: connector.strategy(), found: vec![Found::default(); rules.max(1)] }
    }

    pub fn raw(&mut self, stdout: &[u8]) {
        if !matches!(self.strategy, Strategy::EventStream | Strategy::File) {
            self.found[0].push(stdout);
        }
    }

    pub fn report(&mut self, file: &str) {
        if self.strategy == Strategy::File {
            self.found[0].push(file.as_bytes());
        }
    }

    pub fn read(&mut self, rules: &[OutputRule], event: &Json, tool_calls: u64) {
        if self.strategy != Strategy::EventStream {
            return;
        }
        for (rule, found) in rules.iter().zip(&mut self.found) {
            let items =
                if event.matches(&rule.r#match) { event.each(rule.for_each.as_ref()) } else { &[] };
            let wanted = items.iter().filter(|item| item.matches(&rule.item_match));
            for text in wanted.filter_map(|item| item.text(&rule.path)) {
                if rule.mode == OutputMode::Last {
                    found.bytes.clear();
                } else if !found.bytes.is_empty() {
                    // Words before and after a tool call are separate paragraphs.
                    let same = found.tool_calls == tool_calls;
                    found.push(if same { rule.separator.as_bytes() } else { b"\n\n" });
                }
                found.push(text.as_bytes());
                found.tool_calls = tool_calls;
            }
        }
    }

    pub fn was_cut(&self) -> bool {
        self.found.iter().any(|found| found.bytes.len() > MAX_BYTES)
    }

    pub fn finish(self, connector: &Connector) -> String {
        let found = self.found.into_iter().find(|found| !found.bytes.is_empty());
        let bytes = found.unwrap_or_default().bytes;
        let text = String::from_utf8_lossy(&bytes[bytes.len().saturating_sub(MAX_BYTES)..]);
        match (self.strategy, &connector.output_extraction.field) {
            (Strategy::StdoutTail, _) => {
                let start = text.trim_end().rmatch_indices('\n').nth(TAIL_LINES - 1);
                text[start.map_or(0, |(at, _)| at + 1)..].to_owned()
            }
            (Strategy::JsonField, Some(field)) => {
                let read = |text| with_object(text, |json| json.text(field).map(String::from))?;
                read(&text).or_else(|| text.lines().rev().find_map(read)).unwrap_or_default()
            }
            _ => text.into_owned(),
        }
    }
}
