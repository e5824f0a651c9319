//! What each action does where the page has no use of its own for it.

use tui_input::Input;

use super::palette::Palette;
use super::{App, Deed, Effect, Overlay};
use crate::run::Text;
use crate::tui::keys::Action;
use crate::tui::pages::{
    ChangesPage, DecisionPage, Focus, Gesture, HelpPage, Page, PlannerPage, QuotaPage,
    SchedulePage, SpendPage, TechnicalPage,
};
use crate::view::{Mark, Need};

impl App {
    pub(super) fn act(&mut self, action: Action) {
        if action == Action::Back && !self.top().query.is_empty() {
            return self.top_mut().query.clear();
        }
        if self.offer(Gesture::Key(action)) {
            return;
        }
        let focus = self.focus();
        if let Some(deed) = Deed::of(action, &self.scene(), &focus) {
            return self.propose(deed);
        }
        if let Some(why) = self.why_not(action, &focus) {
            return self.tell(Mark::Blocked, format!("Not now: {why}"));
        }
        let is_open = self.top().page.opened_by() == Some(action);
        match action {
            Action::NeedsYou => self.next_need(&focus, is_open),
            _ if is_open => drop(self.above.pop()),
            // Help, quota and spend belong to no run, so the one beneath them is meant.
            Action::Planner | Action::Technical | Action::Changes | Action::Schedule
                if focus.run.is_none() =>
            {
                self.above.pop();
                if self.top().page.opened_by() != Some(action) {
                    self.act(action);
                }
            }
            Action::Back => self.go_back(),
            Action::Find => {
                self.overlay = Some(Overlay::Find(Input::new(self.top().query.clone())))
            }
            Action::Palette => {
                let palette = Palette::new(&self.scene(), |action| self.why_not(action, &focus));
                self.overlay = Some(Overlay::Palette(palette));
            }
            Action::Earlier => self.replay_by(-1, focus),
            Action::Later => self.replay_by(1, focus),
            Action::MuchEarlier => self.replay_by(-10, focus),
            Action::MuchLater => self.replay_by(10, focus),
            Action::Edit => self.effects.extend(focus.file.map(Effect::Edit)),
            Action::Copy => self.effects.extend(self.copyable(&focus).map(Effect::Copy)),
            Action::Mouse => {
                self.captures_mouse ^= true;
                self.effects.push(Effect::CaptureMouse(self.captures_mouse));
                let state = if self.captures_mouse { "clicks and scrolls" } else { "selects text" };
                self.tell(Mark::Note, format!("The mouse now {state}."));
            }
            Action::Refresh => self.effects.extend([Effect::Refresh, Effect::Repaint]),
            Action::Repaint => self.effects.push(Effect::Repaint),
            Action::Suspend => self.effects.push(Effect::Suspend),
            Action::Quit => self.effects.push(Effect::Quit),
            _ => self.open_page(action, focus),
        }
    }

    /// Why an action would do nothing here.
    pub(super) fn why_not(&self, action: Action, focus: &Focus) -> Option<Text> {
        use Action::*;
        if let Some(deed) = Deed::of(action, &self.scene(), focus) {
            return deed.err();
        }
        let why = match action {
            Planner | Technical | Changes | Schedule if !self.above.is_empty() => return None,
            Toggle | OtherAttempt if self.top().page.own_key() == Some(action) => return None,
            Toggle => "it works on a run's own screen",
            OtherAttempt => "open a step first",
            Planner | Technical | Changes | Schedule | Earlier | Later | MuchEarlier
            | MuchLater | Copy
                if focus.run.is_none() =>
            {
                "select a run first"
            }
            Edit if self.stage.look.read_only => "the dashboard is read-only",
            Edit if focus.file.is_none() => "open a step or a diff first",
            NeedsYou if self.needs(focus).is_empty() => "nothing needs you",
            _ => return None,
        };
        Some(why.into())
    }

    /// The queue, and the needs of an older run that is open on screen.
    fn needs(&self, focus: &Focus) -> Vec<&Need> {
        let data = &self.stage.data;
        let view =
            focus.run.as_ref().and_then(|run| data.view(run)).filter(|_| data.want.at.is_none());
        let is_queued = |need: &Need| data.queue.iter().any(|it| it.run_id == need.run_id);
        let older =
            view.into_iter().flat_map(|view| &view.row.needs_you).filter(|it| !is_queued(it));
        data.queue.iter().chain(older).collect()
    }

    fn next_need(&mut self, focus: &Focus, is_on_one: bool) {
        let needs = self.needs(focus);
        let in_run = |need: &&Need| Some(&need.run_id) == focus.run.as_ref();
        let this = needs.iter().position(|need| in_run(need) && need.action_id == focus.step);
        let place = match this {
            Some(place) => place + usize::from(is_on_one),
            None => needs.iter().position(in_run).unwrap_or(0),
        };
        let Some(page) = needs.iter().cycle().nth(place).map(|need| DecisionPage::new(need)) else {
            return;
        };
        self.close_decisions();
        self.replay = None;
        // The breadcrumb never leads through one run to another.
        let run = page.focus(&self.scene()).run;
        if self
            .above
            .first()
            .is_some_and(|level| level.page.focus(&self.stage.scene("")).run != run)
        {
            self.above.clear();
        }
        self.open(Box::new(page));
    }

    fn close_decisions(&mut self) {
        self.above.retain(|level| level.page.opened_by() != Some(Action::NeedsYou));
    }

    fn go_back(&mut self) {
        if self.above.len() > 1 || self.replay.take().is_none() {
            self.above.pop();
        }
    }

    /// Stepping past the latest event returns to the present.
    fn replay_by(&mut self, events: i64, focus: Focus) {
        let Some((run, shown)) = focus.run.zip(self.stage.data.shown.clone()) else { return };
        let last = shown.last_sequence;
        let at = match self.replay.take().filter(|replay| replay.0 == run) {
            Some((_, at)) => at.min(last).saturating_add_signed(events),
            None if events < 0 => last.saturating_add_signed(events),
            None => 1,
        };
        // A decision is about the present.
        self.close_decisions();
        if self.above.is_empty() {
            self.open_run(run.clone());
        }
        self.replay = (at <= last).then_some((run, at.max(1)));
    }

    fn copyable(&self, focus: &Focus) -> Option<String> {
        let path = focus.file.as_ref().map(|path| path.display().to_string());
        let run = || Some(self.stage.data.row(focus.run.as_ref()?)?.short_id.to_string());
        focus.text.clone().or(path).or_else(run)
    }

    fn open_page(&mut self, action: Action, focus: Focus) {
        let on_planner = self.top().page.is_on_planner(&self.scene());
        let page: Box<dyn Page> = match (action, focus.run.clone()) {
            (Action::Help, _) => Box::new(HelpPage::default()),
            (Action::Quota, _) => Box::new(QuotaPage::default()),
            (Action::Spend, _) => Box::new(SpendPage::default()),
            (Action::Planner, Some(run)) => Box::new(PlannerPage::new(run)),
            (Action::Technical, Some(run)) if on_planner => Box::new(PlannerPage::technical(run)),
            (Action::Technical, Some(run)) => Box::new(TechnicalPage::new(run)),
            (Action::Schedule, Some(run)) => Box::new(SchedulePage::new(run)),
            (Action::Changes, Some(run)) => {
                Box::new(ChangesPage::new(run, focus.step.zip(focus.attempt)))
            }
            _ => return,
        };
        // These pages take each other's place, so that one step back always returns to the work.
        let is_aside = |opener| !matches!(opener, None | Some(Action::NeedsYou));
        if action != Action::Help && is_aside(self.top().page.opened_by()) {
            self.above.pop();
        }
        if let Some(run) =
            focus.run.filter(|_| self.above.is_empty() && page.focus(&self.scene()).run.is_some())
        {
            self.open_run(run);
        }
        self.open(page);
    }
}
