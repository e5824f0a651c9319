//! One agent: what it does, what came of it, what it was asked, and every attempt.

use super::Page;
use crate::program::Id;
use crate::run::Status;
use crate::tui::data::{Extra, Papers, Shown, Wanted};
use crate::tui::keys::Action::*;
use crate::tui::panes::step::byline;
use crate::tui::panes::transcript::Transcript;
use crate::tui::text::{Ink, Line, accent, blank, dim, heading, mark, markdown};
use crate::tui::ui::{Memo, Reader, Rect, Same, Sheet, Ui, padded, take_top};
use crate::view::units::{bytes, dotted, elapsed};
use crate::view::{AttemptView, StepView};

#[derive(Clone, Copy, PartialEq, strum::Display)]
enum Tab {
    Activity,
    Outcome,
    Task,
    Attempts,
}

const TABS: [Tab; 4] = [Tab::Activity, Tab::Outcome, Tab::Task, Tab::Attempts];

#[derive(Default)]
struct Agent {
    /// `None` keeps to the latest.
    attempt: Option<u32>,
    /// `None` until the step has been seen.
    tab: Option<Tab>,
    readers: [Reader; TABS.len()],
    is_unfolded: bool,
    transcript: Transcript,
    document: Memo<(Tab, usize, u64, u32, Same), Vec<Line>>,
}

pub fn page(run: &Id, step: &Id) -> Page {
    let (mut agent, id) = (Agent::default(), step.clone());
    agent.readers[Tab::Activity as usize] = Reader::log();
    Page::of_run(run, step, move |ui, area, shown| match shown.step(&id) {
        Some(step) => agent.show(ui, area, shown, &step),
        None => ui.lines(padded(area), [dim("This step isn't in the program at this point.")]),
    })
}

impl Agent {
    fn show(&mut self, ui: &mut Ui, area: Rect, shown: &Shown, step: &StepView) {
        let chosen = step.attempts.iter().find(|attempt| Some(attempt.number) == self.attempt);
        let attempt = chosen.or(step.attempts.last());
        let first_tab = if step.status == Status::Running { Tab::Activity } else { Tab::Outcome };
        let tab = self.tab.unwrap_or(first_tab);
        let turn = ui.stepped(NextTab, PreviousTab);
        self.tab = Some(TABS[(tab as isize + turn).rem_euclid(TABS.len() as isize) as usize]);
        if ui.pressed(Open) {
            self.is_unfolded ^= tab == Tab::Activity;
            self.tab = Some(Tab::Activity);
        }
        if ui.pressed(OtherAttempt) {
            self.attempt = attempt.map(|it| it.number.saturating_sub(1)).filter(|&it| it > 0);
        }

        ui.hint(if attempt.is_some() { &[NextTab, Back] } else { &[Back] });
        if tab == Tab::Activity {
            ui.hint_as(Open, if self.is_unfolded { "fold output" } else { "all output" });
        }
        if step.attempts.len() > 1 {
            ui.hint(&[OtherAttempt]);
        }
        ui.hint(&[Continue, Rerun, Accept, Find, Changes, Edit, Copy]);
        (ui.focus.step, ui.focus.attempt) = (Some(step.id.clone()), attempt.map(|it| it.number));

        let (top, rest) = take_top(area, 2);
        let pane = ui.pane(rest, "", true);
        let head = ui.scene.sheet(padded(top).width.into(), |it| head(it, shown, step, attempt));
        ui.lines(padded(top), head);
        let reader = &mut self.readers[tab as usize];
        let Some(attempt) = attempt else {
            return reader.write(ui, pane, |it| it.step(shown, step));
        };
        let mut row = padded(rest);
        for each in TABS {
            let label = match each == tab {
                true => accent(format!("[{each}]")).bold(),
                false => dim(format!(" {each} ")),
            };
            if ui.label(&mut row, label) {
                self.tab = Some(each);
            }
        }
        ui.focus.file = Some(match tab {
            Tab::Activity => attempt.stream_file.clone(),
            Tab::Task => attempt.task_file.clone(),
            Tab::Outcome | Tab::Attempts => attempt.output_file.clone(),
        });

        let papers = ui.fetch(Wanted::Papers(step.id.clone(), attempt.number));
        let (scene, width) = (ui.scene, pane.width());
        let lines = match (tab, papers) {
            (Tab::Attempts, _) => &scene.sheet(width, |sheet| {
                sheet.step(shown, step);
                step.attempts.iter().rev().for_each(|attempt| sheet.attempt(attempt));
            }),
            (Tab::Activity, Some(Extra::Papers(papers))) => {
                self.transcript.lines(scene, papers, width, self.is_unfolded)
            }
            (_, Some(Extra::Papers(papers))) => {
                let key = (tab, width, shown.view.sequence, attempt.number, Same::of(papers));
                self.document.get(key, || match tab {
                    Tab::Task => markdown(&papers.task, width),
                    _ => scene.sheet(width, |sheet| outcome(sheet, step, attempt, papers)),
                })
            }
            _ => return,
        };
        if lines.is_empty() {
            let why = attempt.finished_at.map_or("Nothing yet.", |_| "Nothing was recorded.");
            ui.write(pane, |sheet| sheet.text(Ink::Dim, why));
        }
        reader.show(ui, pane, lines);
    }
}

fn head(sheet: &mut Sheet, shown: &Shown, step: &StepView, attempt: Option<&AttemptView>) {
    let (now, outcome, tries) = (sheet.scene.now, &step.outcome, step.attempts.len());
    let summary = Ink::of(outcome.mark).on(outcome.summary());
    sheet.row(mark(outcome.mark) + heading(&step.id) + dim(" · ") + summary);

    let live = shown.view.live.iter().find(|agent| agent.action_id == step.id);
    let heard = live.and_then(|agent| {
        let ago = elapsed(agent.activity.heard_at?, now);
        Some(format!("heard {ago} ago · {}", bytes(agent.activity.bytes)))
    });
    let which = attempt.filter(|_| tries > 1).map(|it| format!("attempt {} of {tries}", it.number));
    let about = dotted!(which, attempt.map(|it| byline(it, now)), step.money);
    sheet.spread(blank(2) + dim(about), dim(heard));
}

fn outcome(sheet: &mut Sheet, step: &StepView, attempt: &AttemptView, papers: &Papers) {
    sheet.findings(step, attempt);
    if attempt.finished_at.is_none() || papers.reply.trim().is_empty() {
        return;
    }
    if !sheet.lines.is_empty() {
        sheet.heading(if step.run.is_some() { "Output" } else { "Reply" });
    }
    match step.run {
        Some(_) => sheet.say(&papers.reply),
        None => sheet.lines.extend(markdown(&papers.reply, sheet.width)),
    }
}
