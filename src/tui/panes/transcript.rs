//! An agent's actions: one line each when live, and in full as a transcript.

use std::sync::Arc;

use super::sheet::Sheet;
use crate::run::{Action, ActionKind, ActionStatus};
use crate::tui::scene::{Papers, Scene};
use crate::tui::text::{Compose, Styled, hang, markdown, plain, styled, wrap};
use crate::view::Mark;

/// How much of a tool's output shows until the user asks for all of it.
const FOLDED_LINES: usize = 4;

fn lead(scene: &Scene, action: &Action) -> Styled {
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
    let number = scene.dim(format!("{:>3} ", action.number));
    number.add(mark.symbol(), scene.theme.of(mark)).add(format!(" {kind:<7}"), scene.theme.dim)
}

pub fn action_line(scene: &Scene, action: &Action) -> Styled {
    lead(scene, action).then(summary(scene, action))
}

fn summary(scene: &Scene, action: &Action) -> Styled {
    match action.kind {
        ActionKind::ShellCommand => styled(&*action.summary, scene.theme.code),
        _ => plain(&*action.summary),
    }
}

/// The rendered transcript. As it grows, only the actions that changed are rendered again.
#[derive(Default)]
pub struct Transcript {
    papers: Arc<Papers>,
    /// Its width, and whether tool output is unfolded.
    form: (usize, bool),
    lines: Vec<Styled>,
    /// Where each action's lines begin.
    starts: Vec<usize>,
}

impl Transcript {
    pub fn lines(&mut self, scene: &Scene, papers: &Arc<Papers>, form: (usize, bool)) -> &[Styled] {
        if !Arc::ptr_eq(papers, &self.papers) || form != self.form {
            let pairs = papers.transcript.iter().zip(&self.papers.transcript);
            let same = pairs.take_while(|(new, old)| form == self.form && new == old).count();
            self.lines.truncate(self.starts.get(same).copied().unwrap_or(self.lines.len()));
            self.starts.truncate(same);
            for action in &papers.transcript[same..] {
                self.starts.push(self.lines.len());
                self.lines.extend(in_full(scene, action, form));
            }
            (self.papers, self.form) = (papers.clone(), form);
        }
        &self.lines
    }
}

fn in_full(scene: &Scene, action: &Action, (width, is_unfolded): (usize, bool)) -> Vec<Styled> {
    let (lead, detail) = (lead(scene, action), action.detail.as_deref());
    if action.kind == ActionKind::Response {
        let margin = plain(" ".repeat(if width >= 70 { lead.width() } else { 6 }));
        let text = markdown(
            detail.unwrap_or(&action.summary),
            width.saturating_sub(margin.width()),
            scene.theme,
        );
        let mut lines: Vec<_> = (width < 70).then(|| lead.clone()).into_iter().collect();
        for line in text {
            let first = if lines.is_empty() { &lead } else { &margin };
            lines.extend(wrap(line, width, first, &margin));
        }
        return lines;
    }
    let mut sheet = Sheet::new(scene, width.saturating_sub(2));
    let output: Vec<_> = detail.unwrap_or_default().trim_end().lines().collect();
    let hidden = if is_unfolded { 0 } else { output.len().saturating_sub(FOLDED_LINES) };
    // A command's last lines say how it went; a file's first say what it is.
    let more = (hidden > 0).then(|| format!("… {hidden} more"));
    match action.kind {
        ActionKind::ShellCommand => {
            sheet.quote(more.as_deref().into_iter().chain(output[hidden..].iter().copied()))
        }
        _ => sheet.quote(output[..output.len() - hidden].iter().copied().chain(more.as_deref())),
    }
    let mut lines = hang(lead, summary(scene, action), width);
    lines.extend(sheet.lines.into_iter().map(|line| plain("  ").then(line)));
    lines
}
