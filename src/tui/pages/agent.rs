//! One agent: what it does, what came of it, what it was asked, and every attempt.

use ratatui::layout::Rect;

use super::{Focus, Gesture, Page, Reaction, labelled};
use crate::program::Id;
use crate::run::Status;
use crate::tui::canvas::{Canvas, Pane, Target, padded, take_top};
use crate::tui::keys::Action;
use crate::tui::panes::sheet::Sheet;
use crate::tui::panes::transcript::Transcript;
use crate::tui::reader::{Memo, Reader, Same};
use crate::tui::scene::{Extra, Papers, Scene};
use crate::tui::text::{Compose, Styled, markdown, plain, spread, styled};
use crate::view::units::{bytes, dotted, elapsed};
use crate::view::{AttemptView, StepView};

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
enum Tab {
    Activity,
    Outcome,
    Task,
    Attempts,
}

const TABS: [Tab; 4] = [Tab::Activity, Tab::Outcome, Tab::Task, Tab::Attempts];

pub struct AgentPage {
    run: Id,
    step: Id,
    /// `None` keeps to the latest.
    attempt: Option<u32>,
    /// `None` until the step has been seen.
    tab: Option<Tab>,
    readers: [Reader; 4],
    is_unfolded: bool,
    transcript: Transcript,
    document: Memo<(Tab, usize, u64, u32, Same<Papers>)>,
}

impl AgentPage {
    pub fn new(run: Id, step: Id) -> Self {
        Self {
            run,
            step,
            attempt: None,
            tab: None,
            readers: TABS
                .map(|tab| if tab == Tab::Activity { Reader::log() } else { Reader::default() }),
            is_unfolded: false,
            transcript: Transcript::default(),
            document: Memo::default(),
        }
    }

    fn shown<'a>(&self, scene: &Scene<'a>) -> Option<(&'a StepView, Option<&'a AttemptView>)> {
        let step = scene.data.view(&self.run)?.step(&self.step)?;
        let chosen = step.attempts.iter().find(|attempt| Some(attempt.number) == self.attempt);
        Some((step, chosen.or(step.attempts.last())))
    }

    fn tab(&self, scene: &Scene) -> Tab {
        let is_running = self.shown(scene).is_some_and(|(step, _)| step.status == Status::Running);
        self.tab.unwrap_or(if is_running { Tab::Activity } else { Tab::Outcome })
    }

    fn head(
        &self,
        scene: &Scene,
        step: &StepView,
        attempt: Option<&AttemptView>,
        width: usize,
    ) -> [Styled; 2] {
        let name =
            scene.mark(step.mark).add(&*step.id, scene.theme.heading).add(" · ", scene.theme.dim);
        let live = scene.data.view(&self.run).into_iter().flat_map(|view| &view.live);
        let live = live.filter(|agent| agent.action_id == step.id).find_map(|agent| {
            let heard = elapsed(agent.activity.heard_at?, scene.now);
            Some(format!("heard {heard} ago · {}", bytes(agent.activity.bytes)))
        });
        let which = attempt.filter(|_| step.attempts.len() > 1);
        let which = which.map(|it| format!("attempt {} of {}", it.number, step.attempts.len()));
        let byline = attempt.map(|it| Sheet::new(scene, width).byline(it));
        let about = dotted([which, byline, step.money.clone()].into_iter().flatten());
        let second =
            spread(scene.dim(format!("  {about}")), scene.dim(live.unwrap_or_default()), width);
        [name.add(step.summary(), scene.theme.of(step.mark)), second]
    }
}

impl Page for AgentPage {
    fn crumb(&self, _: &Scene) -> String {
        self.step.to_string()
    }

    fn own_key(&self) -> Option<Action> {
        Some(Action::OtherAttempt)
    }

    fn focus(&self, scene: &Scene) -> Focus {
        let attempt = self.shown(scene).and_then(|(_, attempt)| attempt);
        let file = attempt.map(|attempt| match self.tab(scene) {
            Tab::Activity => attempt.stream_file.clone(),
            Tab::Task => attempt.task_file.clone(),
            Tab::Outcome | Tab::Attempts => attempt.output_file.clone(),
        });
        Focus {
            attempt: attempt.map(|it| it.number),
            extra: attempt.map_or(Extra::Nothing, |it| Extra::Papers(self.step.clone(), it.number)),
            file,
            ..Focus::on(&self.run, Some(&self.step))
        }
    }

    fn hints(&self, scene: &Scene) -> Vec<(Action, &'static str)> {
        use Action::*;
        let mut hints =
            labelled([NextTab, Back, Continue, Rerun, Accept, Find, Changes, Edit, Copy]);
        if self.shown(scene).is_some_and(|(step, _)| step.attempts.len() > 1) {
            hints.insert(2, (OtherAttempt, OtherAttempt.label()));
        }
        if self.tab(scene) == Tab::Activity {
            hints.insert(2, (Open, if self.is_unfolded { "fold output" } else { "all output" }));
        }
        hints
    }

    fn react(&mut self, gesture: Gesture, scene: &Scene) -> Reaction {
        let tab = self.tab(scene) as usize;
        match gesture {
            Gesture::Key(Action::NextTab) => self.tab = Some(TABS[(tab + 1) % TABS.len()]),
            Gesture::Key(Action::PreviousTab) => {
                self.tab = Some(TABS[(tab + TABS.len() - 1) % TABS.len()])
            }
            Gesture::Point(Pane::Tabs, Some(place)) => self.tab = TABS.get(place).copied(),
            Gesture::Key(Action::Open) if TABS[tab] == Tab::Activity => self.is_unfolded ^= true,
            Gesture::Key(Action::Open) => self.tab = Some(Tab::Activity),
            Gesture::Key(Action::OtherAttempt) => {
                let shown = self.shown(scene).and_then(|(_, attempt)| attempt);
                self.attempt =
                    shown.map(|it| it.number.saturating_sub(1)).filter(|&number| number > 0);
            }
            _ => return self.readers[tab].react(gesture).into(),
        }
        Reaction::Done
    }

    fn draw(&mut self, scene: &Scene, canvas: &mut Canvas, area: Rect) {
        let Some((step, attempt)) = self.shown(scene) else {
            canvas.line(padded(area), &scene.dim("This step isn't in the program at this point."));
            return;
        };
        let tab = *self.tab.insert(self.tab(scene));
        let (top, rest) = take_top(area, 2);
        canvas.lines(padded(top), &self.head(scene, step, attempt, padded(top).width.into()));
        let inside = canvas.pane(scene, rest, Styled::default(), true);
        let mut row = padded(take_top(rest, 1).0);
        for (place, each) in TABS.into_iter().enumerate().filter(|_| attempt.is_some()) {
            let label = match each == tab {
                true => styled(format!("[{each}]"), scene.theme.accent.bold()),
                false => scene.dim(format!(" {each} ")),
            };
            canvas.erase(scene, Rect { width: row.width.min(label.width() as u16), ..row });
            row = canvas.button(row, &label, Target::Row(Pane::Tabs, place));
        }

        let width = Reader::width(inside);
        let is_loaded = scene.data.want.extra == self.focus(scene).extra;
        let papers = scene.data.papers.as_ref().filter(|_| is_loaded);
        let mut sheet = Sheet::new(scene, width);
        let lines = match (tab, attempt.zip(papers)) {
            (Tab::Attempts, _) | (_, None) => {
                sheet.step(step);
                step.attempts.iter().rev().for_each(|attempt| sheet.attempt(attempt));
                &sheet.lines[..]
            }
            (Tab::Activity, Some((_, papers))) => {
                self.transcript.lines(scene, papers, (width, self.is_unfolded))
            }
            (_, Some((attempt, papers))) => {
                let sequence = scene.data.view(&self.run).map_or(0, |view| view.sequence);
                let key = (tab, width, sequence, attempt.number, Same(papers.clone()));
                self.document.get(key, || match tab {
                    Tab::Task => markdown(&papers.task, width, scene.theme),
                    _ => outcome(Sheet::new(scene, width), step, attempt, papers),
                })
            }
        };
        if lines.is_empty() {
            let why = if attempt.is_some_and(|it| it.finished_at.is_none()) {
                "Nothing yet."
            } else {
                "Nothing was recorded."
            };
            canvas.line(padded(inside), &plain("").add(why, scene.theme.dim));
        }
        self.readers[tab as usize].draw(scene, canvas, inside, lines);
    }
}

fn outcome(
    mut sheet: Sheet,
    step: &StepView,
    attempt: &AttemptView,
    papers: &Papers,
) -> Vec<Styled> {
    sheet.findings(step, attempt);
    if attempt.finished_at.is_some() && !papers.reply.trim().is_empty() {
        if !sheet.lines.is_empty() {
            sheet.heading(if step.run.is_some() { "Output" } else { "Reply" });
        }
        match step.run {
            Some(_) => sheet.say(&papers.reply),
            None => sheet.lines.extend(markdown(&papers.reply, sheet.width, sheet.scene.theme)),
        }
    }
    sheet.lines
}
