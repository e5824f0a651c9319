//! Asks before acting. A dialog holds its own target, so nothing that moves behind it matters.

use crossterm::event::{Event, KeyCode};
use ratatui::layout::Rect;
use tui_input::Input;

use super::deed::Deed;
use super::field::{Typed, field_line, type_into};
use crate::run::{Request, Text};
use crate::tui::canvas::{Canvas, Target, padded, take_bottom};
use crate::tui::panes::sheet::Sheet;
use crate::tui::scene::Scene;
use crate::tui::text::{Compose, at_most, plain, styled};
use crate::view::BLANK;

const WIDTH: u16 = 76;
/// The borders and the buttons.
const FRAME_ROWS: usize = 3;

pub struct Dialog {
    deed: Deed,
    question: String,
    /// What will happen.
    about: Vec<Text>,
    run_name: String,
    goal: Text,
    /// With no field, only `y` goes ahead.
    fields: Vec<(&'static str, Input)>,
    at: usize,
}

pub enum Verdict {
    Undecided,
    No,
    Yes(Deed),
}

impl Dialog {
    pub fn new(deed: Deed, scene: &Scene) -> Self {
        let row = deed.run().and_then(|run| scene.data.row(run));
        let run = row.map(|row| row.short_id.to_string()).unwrap_or_default();
        let blank = |label| vec![(label, Input::default())];
        let (question, about, fields) = match &deed {
            Deed::Launch { cwd, .. } => {
                let cwd = std::path::absolute(cwd).unwrap_or_default().display().to_string();
                let fields = [blank("Goal"), vec![("In", Input::new(cwd))]].concat();
                (
                    "Start a new goal".into(),
                    "The Workflow Planner plans it, and agents work in that directory.",
                    fields,
                )
            }
            Deed::Rewind { step, apply: false, .. } => (
                format!("Rewind {run} to before {step}"),
                "Next you will see which files would change.",
                blank("Reason"),
            ),
            Deed::Rewind { step, .. } => (
                format!("Rewind {run} to before {step}?"),
                "The present is saved first, so this can be undone.",
                Vec::new(),
            ),
            Deed::Ask { request, .. } => {
                let (question, about) = wording(request, &run);
                let fields = match request {
                    Request::Steer { .. } | Request::Replan { .. } => blank("Message"),
                    Request::Continue { rounds: Some(_), .. } => blank("Rounds"),
                    Request::Accept { .. }
                    | Request::Revalidate { .. }
                    | Request::Redrive { .. } => blank("Reason"),
                    _ => Vec::new(),
                };
                (question, about, fields)
            }
        };
        let goal = row.map(|row| row.title()).unwrap_or_default();
        Self { deed, question, about: vec![about.into()], run_name: run, goal, fields, at: 0 }
    }

    /// These come first, so that a short screen shows them.
    pub fn explained(mut self, lines: Vec<Text>) -> Self {
        self.about.splice(..0, lines);
        self
    }

    /// The deed with the user's words in it. `None` while a field needs more.
    fn filled(&self, stand_in: Option<&str>) -> Option<Deed> {
        let typed = |place: usize| self.fields.get(place).map(|field| field.1.value().trim());
        let words = |place| typed(place).filter(|it| !it.is_empty()).or(stand_in);
        let mut deed = self.deed.clone();
        match &mut deed {
            _ if self.fields.is_empty() => {}
            Deed::Launch { goal, cwd } => (*goal, *cwd) = (words(0)?.into(), words(1)?.into()),
            Deed::Rewind { reason, .. } => *reason = words(0)?.into(),
            Deed::Ask { request, .. } => match request {
                Request::Continue { rounds, .. } if typed(0) != Some("") => {
                    *rounds = Some(typed(0)?.parse().ok().or(stand_in.map(|_| 1))?);
                }
                Request::Steer { message: text }
                | Request::Replan { message: text }
                | Request::Accept { reason: text, .. }
                | Request::Revalidate { reason: text, .. }
                | Request::Redrive { reason: text } => *text = words(0)?.into(),
                _ => {}
            },
        }
        Some(deed)
    }

    pub fn answer(&mut self, yes: bool) -> Verdict {
        let is_blank = |field: &(_, Input)| field.1.value().trim().is_empty();
        match self.filled(None) {
            _ if !yes => Verdict::No,
            Some(deed) => Verdict::Yes(deed),
            None => {
                self.at = self.fields.iter().position(is_blank).unwrap_or(self.at);
                Verdict::Undecided
            }
        }
    }

    /// A burst of keys may be a paste that the terminal didn't announce. So `y` counts only alone.
    pub fn handle(&mut self, event: &Event, is_alone: bool, is_last: bool) -> Verdict {
        let key = event.as_key_press_event().map(|key| key.code);
        let count = self.fields.len();
        let Some((_, input)) = self.fields.get_mut(self.at) else {
            return match key {
                Some(KeyCode::Char('y' | 'Y')) if is_alone => self.answer(true),
                Some(KeyCode::Char(_) | KeyCode::Esc) => Verdict::No,
                _ => Verdict::Undecided,
            };
        };
        match type_into(input, event, is_last) {
            Typed::Submitted => return self.answer(true),
            Typed::Abandoned => return Verdict::No,
            Typed::Moved(_) => self.at = (self.at + 1) % count,
            Typed::Edited => {}
        }
        Verdict::Undecided
    }

    pub fn draw(&self, scene: &Scene, canvas: &mut Canvas, over: Rect) {
        let (theme, width) = (scene.theme, over.width.min(WIDTH));
        let mut sheet = Sheet::new(scene, usize::from(width).saturating_sub(4));
        sheet.text(&self.question, theme.heading);
        sheet.text(&Text::line(&self.goal, sheet.width), theme.dim);
        for (place, (label, input)) in self.fields.iter().enumerate() {
            if place == 0 {
                sheet.gap();
            }
            let label = styled(format!("{label:<8}"), theme.accent);
            let room = sheet.width.saturating_sub(label.width());
            sheet.lines.push(label.then(field_line(input, room, place == self.at)));
        }
        sheet.gap();
        self.about.iter().for_each(|line| sheet.say(line));
        sheet.gap();
        let command =
            self.filled(Some(BLANK)).map(|it| it.command(&scene.look.commands, &self.run_name));
        sheet.text(&Text::from(command.unwrap_or_default()), theme.dim);
        sheet.gap();

        // Gaps give way before words do, and words that are cut say so.
        let room = usize::from(over.height).saturating_sub(FRAME_ROWS);
        if sheet.lines.len() > room {
            sheet.lines.retain(|line| line.width() > 0);
        }
        let lines = at_most(room, sheet.lines, sheet.width);
        let height = over.height.min((lines.len() + FRAME_ROWS) as u16);
        let area = Rect::new(
            over.x + (over.width - width) / 2,
            over.y + (over.height - height) / 3,
            width,
            height,
        );
        canvas.bring_forward(scene, area);
        let is_destructive =
            matches!(self.deed, Deed::Rewind { .. } | Deed::Ask { request: Request::Cancel, .. });
        let border = if is_destructive { theme.failed } else { theme.accent };
        let (body, buttons) = take_bottom(padded(canvas.boxed(scene, area, plain(""), border)), 1);
        canvas.lines(body, &lines);
        let (yes, no) = if self.fields.is_empty() { ("y", "n") } else { ("enter", "esc") };
        let button = |key, word| styled(key, theme.accent.bold()).plain(word);
        let rest = canvas.button(buttons, &button(yes, " yes    "), Target::Answer(true));
        canvas.button(rest, &button(no, " no"), Target::Answer(false));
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
