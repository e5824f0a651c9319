//! Turns tool calls and replies into numbered actions.

use std::collections::VecDeque;
use std::path::Path;

use jiff::Timestamp;

use crate::agent::json::Json;
use crate::config::{ActionRule, EventStream, Matcher};
use crate::run::{Action, ActionKind, ActionStatus, Text};

const SUMMARY_CHARS: usize = 180;
const ID_CHARS: usize = 100;
const TOOL_DETAIL_BYTES: usize = 8 << 10;
const RESPONSE_DETAIL_BYTES: usize = 64 << 10;
/// Calls that never report an end are forgotten, oldest first.
const MAX_RUNNING: usize = 256;
const KEPT_DENIALS: usize = 20;

#[derive(Default)]
pub struct Actions {
    pub changed: Vec<Action>,
    pub tool_calls: u64,
    pub denied: Vec<(ActionKind, Text)>,
    pub with_details: bool,
    /// With its last slash. Paths below it are shown without it.
    cwd: String,
    count: u64,
    running: VecDeque<Action>,
    /// The response whose chunks are arriving, and its text so far.
    streaming: Option<(Action, String)>,
}

impl Actions {
    pub fn new(cwd: &Path) -> Self {
        Self { with_details: true, cwd: format!("{}/", cwd.display()), ..Self::default() }
    }

    /// Says whether any rule matched.
    pub fn read(&mut self, stream: &EventStream, event: &Json, now: Timestamp) -> bool {
        let mut matched = false;
        for rule in stream.rules.iter().filter(|rule| event.matches(&rule.root_match)) {
            for item in event.each(rule.for_each.as_ref()) {
                if item.matches(&rule.r#match) {
                    matched = true;
                    match rule.aggregate {
                        Some(_) => self.chunk(rule, item, now),
                        None => self.record(stream, rule, item, now),
                    }
                }
            }
        }
        matched
    }

    fn begin(&mut self, id: Text, kind: ActionKind, now: Timestamp) -> Action {
        self.end_response();
        self.count += 1;
        self.tool_calls += u64::from(kind != ActionKind::Response);
        let id = if id.is_empty() { self.count.to_string().into() } else { id };
        let (status, summary) = (ActionStatus::Running, Text::default());
        Action { number: self.count, id, at: now, kind, status, summary, detail: None }
    }

    fn record(&mut self, stream: &EventStream, rule: &ActionRule, item: &Json, now: Timestamp) {
        let id = Text::line(&item.first_text(&rule.id_paths).unwrap_or_default(), ID_CHARS);
        let name = item.first_text(&rule.kind_paths);
        let said = item.first_text(&rule.summary_paths);
        let known = self.running.iter().position(|running| running.id == id);
        let mut action = match known.and_then(|at| self.running.remove(at)) {
            Some(action) => action,
            None => match kind(stream, rule, name.as_deref()) {
                // An update says nothing by itself, and neither does an empty response.
                None => return,
                Some(ActionKind::Response) if said.is_none() => return,
                Some(kind) => self.begin(id, kind, now),
            },
        };
        let before = action.status;
        let is_new = action.summary.is_empty();
        if is_new {
            action.summary = self.summary(action.kind, name.as_deref(), said.as_deref());
        }

        let any = |matchers: &[Matcher]| matchers.iter().any(|matcher| item.matches(matcher));
        let denied = any(&rule.denied_when);
        if denied && self.denied.len() < KEPT_DENIALS {
            self.denied.push((action.kind, action.summary.clone()));
        }
        action.status = match status(rule, item) {
            _ if denied || any(&rule.failed_when) => ActionStatus::Failed,
            Some(status) => status,
            None if action.kind == ActionKind::Response => ActionStatus::Completed,
            None => before,
        };
        if action.status == ActionStatus::Running {
            self.running.drain(..self.running.len().saturating_sub(MAX_RUNNING));
            self.running.push_back(action.clone());
        } else if action.kind == ActionKind::Response {
            action.detail = self.detail(said.as_deref(), RESPONSE_DETAIL_BYTES);
        } else {
            let printed = item.first_text(&rule.result_paths);
            action.detail = self.detail(printed.as_deref(), TOOL_DETAIL_BYTES);
        }
        if is_new || action.status != before {
            self.changed.push(action);
        }
    }

    fn chunk(&mut self, rule: &ActionRule, item: &Json, now: Timestamp) {
        let Some(chunk) = item.first_text(&rule.summary_paths) else { return };
        let (mut action, mut text) = self.streaming.take().unwrap_or_else(|| {
            (self.begin(Text::default(), ActionKind::Response, now), String::new())
        });
        let summary_grows = text.len() < 2 * SUMMARY_CHARS;
        if text.len() <= RESPONSE_DETAIL_BYTES {
            text.push_str(&chunk);
        }
        if summary_grows {
            action.summary = Text::line(&text, SUMMARY_CHARS);
            self.changed.pop_if(|last| last.number == action.number);
            self.changed.push(action.clone());
        }
        self.streaming = Some((action, text));
    }

    /// The output has ended, so a call that is still open never will.
    pub fn close(&mut self) {
        self.end_response();
        let cut_off = |action| Action { status: ActionStatus::Failed, ..action };
        self.changed.extend(self.running.drain(..).map(cut_off));
    }

    fn end_response(&mut self) {
        if let Some((action, text)) = self.streaming.take() {
            let detail = self.detail(Some(&text), RESPONSE_DETAIL_BYTES);
            self.changed.push(Action { status: ActionStatus::Completed, detail, ..action });
        }
    }

    fn summary(&self, kind: ActionKind, name: Option<&str>, said: Option<&str>) -> Text {
        let line = |text: &str| Text::line(text, SUMMARY_CHARS);
        match (kind, name, said) {
            (ActionKind::Tool, Some(name), Some(said)) => line(&format!("{name} {}", line(said))),
            (ActionKind::ShellCommand, _, Some(said)) => {
                line(&unwrapped(said).unwrap_or(said.into()))
            }
            (_, _, Some(said)) => line(said.strip_prefix(&self.cwd).unwrap_or(said)),
            (_, name, None) => line(name.unwrap_or("tool")),
        }
    }

    fn detail(&self, text: Option<&str>, max: usize) -> Option<Text> {
        let text = text.filter(|_| self.with_details)?;
        let (kept, rest) = text.split_at(text.floor_char_boundary(max));
        Some(if rest.is_empty() { kept.into() } else { format!("{kept}\n...").into() })
    }
}

/// The line inside `bash -lc '…'`.
fn unwrapped(command: &str) -> Option<String> {
    let (shell, quoted) = command.split_once(" -lc ")?;
    let mut words =
        shlex::split(quoted).filter(|_| shell.ends_with("sh") && !shell.contains(' '))?;
    words.pop().filter(|_| words.is_empty())
}

fn kind(stream: &EventStream, rule: &ActionRule, name: Option<&str>) -> Option<ActionKind> {
    let mapped = name.and_then(|name| rule.kind_map.get(name).or(stream.tool_kinds.get(name)));
    Some(match mapped.or(rule.kind.as_ref()).map(String::as_str).or(name)? {
        "command" | "shell_command" => ActionKind::ShellCommand,
        "read" | "read_file" => ActionKind::ReadFile,
        "edit" => ActionKind::Edit,
        "search" => ActionKind::Search,
        "response" => ActionKind::Response,
        _ => ActionKind::Tool,
    })
}

fn status(rule: &ActionRule, item: &Json) -> Option<ActionStatus> {
    let parse = |word: &str| match word {
        "running" => Some(ActionStatus::Running),
        "completed" => Some(ActionStatus::Completed),
        "failed" => Some(ActionStatus::Failed),
        _ => None,
    };
    let stated = rule.status_path.as_ref().and_then(|path| match item.get(path)? {
        Json::Bool(yes) => Some(if *yes { "true" } else { "false" }),
        other => other.as_str(),
    });
    let mapped = stated.map(|word| rule.status_map.get(word).map_or(word, String::as_str));
    [rule.status.as_deref(), mapped, rule.default_status.as_deref()]
        .into_iter()
        .flatten()
        .find_map(parse)
}
