//! Their per-attempt stream, as actions.

use std::path::Path;

use serde_json::Value;

use super::{field, read_lines, text};
use crate::run::{Action, ActionKind, ActionStatus, Text};

pub fn transcript(file: &Path) -> Vec<Action> {
    // While a long attempt runs, its newest lines are in a second file.
    let lines = [read_lines(file), read_lines(&file.with_added_extension("tail"))];
    let mut actions: Vec<Action> = Vec::new();
    for action in lines.iter().flatten().filter_map(action) {
        // A call's start and end share its id or, where there is none, its words.
        let began_it = |earlier: &&mut Action| {
            earlier.status == ActionStatus::Running
                && earlier.id == action.id
                && (!action.id.is_empty() || earlier.summary == action.summary)
        };
        match actions.iter_mut().rev().take(50).find(began_it) {
            Some(earlier) => (earlier.status, earlier.detail) = (action.status, action.detail),
            None if action.summary.is_empty() => {}
            None => actions.push(Action { number: actions.len() as u64 + 1, ..action }),
        }
    }
    actions
}

fn action(line: &Value) -> Option<Action> {
    let name = format!("{} {}", line["kind"].as_str()?, text(&line["toolName"])).to_lowercase();
    let kinds = [
        (ActionKind::Response, &["response"][..]),
        (ActionKind::ShellCommand, &["command", "bash", "shell"]),
        (ActionKind::Edit, &["edit", "write", "file_change", "patch"]),
        (ActionKind::ReadFile, &["read"]),
        (ActionKind::Search, &["search", "grep", "glob"]),
    ];
    let named = kinds.iter().find(|(_, words)| words.iter().any(|word| name.contains(word)));
    let kind = named.map_or(ActionKind::Tool, |(kind, _)| *kind);
    Some(Action {
        number: 0,
        id: text(&line["toolCallId"]),
        at: field(&line["at"])?,
        kind,
        status: field(&line["status"]).unwrap_or(ActionStatus::Completed),
        summary: Text::line(line["summary"].as_str().unwrap_or_default(), 200),
        detail: field(&line[if kind == ActionKind::Response { "summary" } else { "result" }]),
    })
}
