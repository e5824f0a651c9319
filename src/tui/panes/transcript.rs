//! An agent's actions: one line each when live, and in full as a transcript.

use std::sync::Arc;

use super::activity::ROOMY;
use crate::run::{Action, ActionKind, ActionStatus};
use crate::tui::data::Papers;
use crate::tui::text::{Ink, Line, blank, dim, markdown, still};
use crate::tui::ui::{Scene, Sheet};
use crate::view::Mark;

/// How much of a tool's output shows until the user asks for all of it.
const FOLDED_LINES: usize = 4;

fn lead(action: &Action) -> Line {
    let mark = match action.status {
        ActionStatus::Running => Mark::Active,
        ActionStatus::Completed => Mark::Done,
        ActionStatus::Failed => Mark::Failed,
    };
    let kind = match action.kind {
        ActionKind::ShellCommand => "shell",
        ActionKind::ReadFile => "read",
        ActionKind::Edit => "edit",
        ActionKind::Search => "search",
        ActionKind::Response => "says",
        ActionKind::Tool => "tool",
    };
    dim(format!("{:>3} ", action.number)) + still(mark) + dim(format!("{kind:<7}"))
}

fn summary(action: &Action) -> Line {
    if action.kind == ActionKind::ShellCommand { Ink::Code } else { Ink::Text }.on(&action.summary)
}

pub fn action_line(action: &Action) -> Line {
    lead(action) + summary(action)
}

/// The rendered transcript. As it grows, only the actions that changed are rendered again.
#[derive(Default)]
pub struct Transcript {
    papers: Arc<Papers>,
    /// Its width, and whether tool output is unfolded.
    form: (usize, bool),
    lines: Vec<Line>,
    /// Where each action's lines begin.
    starts: Vec<usize>,
}

impl Transcript {
    pub fn lines(
        &mut self,
        scene: &Scene,
        papers: &Arc<Papers>,
        width: usize,
        is_unfolded: bool,
    ) -> &Vec<Line> {
        let form = (width, is_unfolded);
        if !Arc::ptr_eq(papers, &self.papers) || form != self.form {
            let pairs = papers.transcript.iter().zip(&self.papers.transcript);
            let same = pairs.take_while(|(new, old)| form == self.form && new == old).count();
            self.lines.truncate(self.starts.get(same).copied().unwrap_or(self.lines.len()));
            self.starts.truncate(same);
            for action in &papers.transcript[same..] {
                self.starts.push(self.lines.len());
                self.lines.extend(scene.sheet(width, |sheet| match action.kind {
                    ActionKind::Response => response(sheet, action),
                    _ => tool_call(sheet, action, is_unfolded),
                }));
            }
            (self.papers, self.form) = (papers.clone(), form);
        }
        &self.lines
    }
}

fn response(sheet: &mut Sheet, action: &Action) {
    let mut lead = Some(lead(action));
    sheet.lines.extend(lead.take_if(|_| sheet.width < ROOMY));
    let indent = lead.as_ref().map_or(6, Line::width);
    let text = action.detail.as_ref().unwrap_or(&action.summary);
    for line in markdown(text, sheet.width.saturating_sub(indent)) {
        sheet.hang(lead.take().unwrap_or(blank(indent)), line);
    }
}

fn tool_call(sheet: &mut Sheet, action: &Action, is_unfolded: bool) {
    let mut output: Vec<_> = action.detail.iter().flat_map(|it| it.trim_end().lines()).collect();
    let hidden = if is_unfolded { 0 } else { output.len().saturating_sub(FOLDED_LINES) };
    let more = format!("… {hidden} more");
    if hidden > 0 {
        // A command's last lines say how it went; a file's first say what it is.
        let from = if action.kind == ActionKind::ShellCommand { 0 } else { FOLDED_LINES };
        output.splice(from..from + hidden, [&*more]);
    }
    sheet.hang(lead(action), summary(action));
    let quoted = sheet.scene.sheet(sheet.width.saturating_sub(2), |sheet| sheet.quote(output));
    sheet.lines.extend(quoted.into_iter().map(|line| blank(2) + line));
}
