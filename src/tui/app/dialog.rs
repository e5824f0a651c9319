//! Asks before acting. A dialog holds its own target, so nothing that moves behind it matters.

use crossterm::event::{Event, KeyCode};

use super::deed::Deed;
use crate::run::{APPROVAL_PREFIX, Request, Text};
use crate::tui::text::{Ink, accent};
use crate::tui::ui::{Field, Intent, Rect, Scene, Sheet, Typed, Ui, padded, take_bottom};
use crate::view::{BLANK, Row};

const WIDTH: u16 = 76;
/// The borders and the buttons.
const FRAME_ROWS: u16 = 3;

pub struct Dialog {
    deed: Deed,
    /// What a preview found. It comes first, so that a short screen shows it.
    findings: Vec<Text>,
    run_name: String,
    goal: Option<Text>,
    /// With no field, only `y` goes ahead.
    fields: Vec<(&'static str, Field)>,
    at: usize,
}

impl Dialog {
    pub fn new(mut deed: Deed, findings: Vec<Text>, scene: &Scene) -> Self {
        let fields = match &mut deed {
            Deed::Launch { goal, cwd } => {
                let cwd = cwd.display().to_string();
                vec![("Goal", Field(goal.as_str().into())), ("In", Field(cwd.into()))]
            }
            Deed::Ask { request: Request::Continue { rounds: Some(_), .. }, .. } => {
                vec![("Rounds", Field::default())]
            }
            deed => Vec::from_iter(blank(deed).map(|(label, _)| (label, Field::default()))),
        };
        let row = deed.run().and_then(|run| scene.data.listing.row(run));
        let run_name = row.map(|row| row.short_id.to_string()).unwrap_or_default();
        Self { deed, findings, run_name, goal: row.map(Row::title), fields, at: 0 }
    }

    /// The deed with the user's words in it. `None` while a field needs more.
    fn filled(&self, stand_in: Option<&str>) -> Option<Deed> {
        let typed = |place: usize| self.fields.get(place).map(|field| field.1.0.value().trim());
        let words = |place| typed(place).filter(|it| !it.is_empty()).or(stand_in);
        let mut deed = self.deed.clone();
        match &mut deed {
            Deed::Launch { goal, cwd } => (*goal, *cwd) = (words(0)?.into(), words(1)?.into()),
            Deed::Ask { request: Request::Continue { rounds: Some(rounds), .. }, .. } => {
                let number = typed(0).filter(|it| !it.is_empty()).map_or(Ok(1), str::parse);
                *rounds = number.ok().or(stand_in.map(|_| 1))?;
            }
            deed => {
                if let Some((_, text)) = blank(deed) {
                    *text = words(0)?.into();
                }
            }
        }
        Some(deed)
    }

    /// What a yes agrees to. While that is incomplete, the cursor goes to the gap.
    pub fn confirmed(&mut self) -> Option<Deed> {
        let is_blank = |field: &(_, Field)| field.1.0.value().trim().is_empty();
        self.at = self.fields.iter().position(is_blank).unwrap_or(self.at);
        self.filled(None)
    }

    /// Returns the user's yes or no.
    /// A burst of keys may be a paste that the terminal didn't announce, so `y` counts only alone.
    pub fn handle(&mut self, event: &Event, is_alone: bool, is_last: bool) -> Option<bool> {
        let Some((_, field)) = self.fields.get_mut(self.at) else {
            return match event.as_key_press_event()?.code {
                KeyCode::Char('y' | 'Y') if is_alone => Some(true),
                KeyCode::Char(_) | KeyCode::Esc => Some(false),
                _ => None,
            };
        };
        match field.handle(event, is_last) {
            Typed::Submitted => return Some(true),
            Typed::Abandoned => return Some(false),
            Typed::Moved(_) => self.at = (self.at + 1) % self.fields.len(),
            Typed::Edited => {}
        }
        None
    }

    pub fn show(&self, ui: &mut Ui, over: Rect) {
        let (width, room) = (over.width.min(WIDTH), over.height.saturating_sub(FRAME_ROWS).into());
        // Gaps give way before words do, and words that are cut say so.
        let lines = ui.scene.sheet(usize::from(width).saturating_sub(4), |sheet| {
            sheet.at_most(room, |sheet| {
                self.write(sheet);
                let is_tight = sheet.lines.len() > room;
                sheet.lines.retain(|line| !is_tight || line.width() > 0);
            });
        });
        let height = over.height.min(lines.len() as u16 + FRAME_ROWS);
        let area = Rect::new((over.width - width) / 2, (over.height - height) / 3, width, height);
        let is_destructive =
            matches!(self.deed, Deed::Rewind { .. } | Deed::Ask { request: Request::Cancel, .. });
        let pane = ui.float(area, "", if is_destructive { Ink::Failed } else { Ink::Accent });
        let (body, mut buttons) = take_bottom(padded(pane.area), 1);
        ui.lines(body, lines);
        let (yes, no) = if self.fields.is_empty() { ("y", "n") } else { ("enter", "esc") };
        for (key, word, answer) in [(yes, " yes    ", true), (no, " no", false)] {
            if ui.link(&mut buttons, accent(key).bold() + word) {
                ui.intent = Some(Intent::Answer(answer));
            }
        }
    }

    fn write(&self, sheet: &mut Sheet) {
        let run = &self.run_name;
        let (question, about) = match &self.deed {
            Deed::Ask { request, .. } => wording(request, run),
            Deed::Launch { .. } => (
                "Start a new goal".into(),
                "The Workflow Planner plans it, and agents work in that directory.",
            ),
            Deed::Rewind { step, apply: false, .. } => (
                format!("Rewind {run} to before {step}"),
                "Next you will see which files would change.",
            ),
            Deed::Rewind { step, .. } => (
                format!("Rewind {run} to before {step}?"),
                "The present is saved first, so this can be undone.",
            ),
        };
        sheet.heading(question);
        self.goal.iter().for_each(|goal| sheet.row(Ink::Dim.on(goal)));
        sheet.gap();
        for (place, (label, field)) in self.fields.iter().enumerate() {
            sheet.row(field.line(accent(format!("{label:<8}")), sheet.width, place == self.at));
        }
        sheet.gap();
        self.findings.iter().for_each(|line| sheet.say(line));
        sheet.say(about);
        sheet.gap();
        let command =
            self.filled(Some(BLANK)).map(|it| it.command(&sheet.scene.look.commands, run));
        sheet.text(Ink::Dim, command.map(Text::from));
        sheet.gap();
    }
}

/// The words that a deed needs from the user, and their label.
fn blank(deed: &mut Deed) -> Option<(&'static str, &mut Text)> {
    use Request::*;
    match deed {
        Deed::Ask { request: Steer { message } | Replan { message }, .. } => {
            Some(("Message", message))
        }
        Deed::Ask {
            request: Accept { reason, .. } | Revalidate { reason, .. } | Redrive { reason },
            ..
        }
        | Deed::Rewind { reason, apply: false, .. } => Some(("Reason", reason)),
        _ => None,
    }
}

fn wording(request: &Request, run: &str) -> (String, &'static str) {
    match request {
        Request::Cancel => {
            (format!("Cancel run {run}?"), "Its agents stop now. What they changed stays.")
        }
        Request::Pause { .. } => {
            (format!("Pause run {run}?"), "Running agents finish, and nothing new starts.")
        }
        Request::Continue { node, .. } if node.starts_with(APPROVAL_PREFIX) => {
            (format!("Approve the plan of {run}?"), "Its steps start now.")
        }
        Request::Continue { node, rounds: None } => {
            (format!("Continue past {node} in {run}?"), "The steps behind it go ahead.")
        }
        Request::Continue { node, .. } => {
            (format!("Grant {node} in {run} more rounds?"), "From 1 to 5. Leave it empty for one.")
        }
        Request::Rerun { step, avoid } if avoid.is_empty() => {
            (format!("Rerun {step} in {run}?"), "It is told what its last attempt left behind.")
        }
        Request::Rerun { step, avoid } => (
            format!("Rerun {step} in {run}, away from {}?", avoid.join(", ")),
            "It avoids that pool from now on.",
        ),
        Request::Restart { step, .. } => {
            (format!("Restart {step} in {run}?"), "Its agent stops now, and it starts again.")
        }
        Request::Accept { step, .. } => (
            format!("Accept {step} in {run}?"),
            "Its dependents go ahead. This is recorded as your choice, never as proof.",
        ),
        Request::Revalidate { step, .. } => (
            format!("Check {step} in {run} again?"),
            "Its checks run on the files as they are now. No agent runs.",
        ),
        Request::Redrive { .. } => (
            format!("Redrive run {run}?"),
            "The failed and unstarted steps run. Finished ones don't.",
        ),
        Request::Steer { .. } => (
            format!("Steer run {run}"),
            "It is read at the next checkpoint, and interrupts no agent.",
        ),
        Request::Replan { .. } => (
            format!("Turn down the plan of {run}"),
            "None of it runs. The planner reads why, and plans again.",
        ),
        Request::Resume { .. } => {
            (format!("Resume run {run}?"), "It goes on from where it stopped.")
        }
        Request::Add { .. } | Request::AddFromAnswer { .. } | Request::Revise { .. } => {
            (format!("Change the program of {run}?"), "The run goes on with the new steps.")
        }
    }
}
