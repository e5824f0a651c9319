//! What each action does where the page has no use of its own for it.

use super::palette::Palette;
use super::{App, Deed, Effect, Overlay};
use crate::run::Text;
use crate::tui::keys::Action;
use crate::tui::pages::{self, Page};
use crate::tui::ui::{Field, Focus, Scene};
use crate::view::{Mark, Need};

/// Why an action would do nothing here.
pub fn why_not(action: Action, scene: &Scene, focus: &Focus) -> Option<Text> {
    use Action::*;
    if let Some(deed) = Deed::of(action, scene, focus) {
        return deed.err();
    }
    let takes_run = matches!(action, Planner | Technical | Changes | Schedule | Copy)
        || matches!(action, Earlier | Later | MuchEarlier | MuchLater);
    let why = match action {
        _ if focus.keys.contains(&action) => return None,
        _ if takes_run && focus.run.is_none() => "select a run first",
        Toggle => "it works on a run's own screen",
        OtherAttempt => "open a step first",
        Edit if scene.look.read_only => "the dashboard is read-only",
        Edit if focus.file.is_none() => "open a step or a diff first",
        NeedsYou if needs(scene, focus).next().is_none() => "nothing needs you",
        _ => return None,
    };
    Some(why.into())
}

/// The queue, and the needs of an older run that is open on screen.
fn needs<'a>(scene: &'a Scene, focus: &Focus) -> impl Iterator<Item = &'a Need> + Clone + use<'a> {
    let (data, queue) = (&scene.data, scene.data.listing.queue());
    let shown = data.shown(focus.run.as_ref()).filter(|_| data.want.at.is_none());
    let own = shown.map_or(&[][..], |shown| &shown.view.row.needs_you).iter();
    queue.clone().chain(own.filter(move |need| !queue.clone().any(|it| it.run_id == need.run_id)))
}

impl App {
    pub(super) fn command(&mut self, action: Action) {
        if let Some(deed) = Deed::of(action, &self.scene, &self.focus) {
            let draft = self.draft.take_if(|_| action == Action::NewGoal);
            return self.propose(deed.map(|deed| draft.unwrap_or(deed)));
        }
        if let Some(why) = why_not(action, &self.scene, &self.focus) {
            return self.tell(Mark::Blocked, format!("Not now: {why}"));
        }
        let (is_open, depth) = (self.top().opened_by == Some(action), self.pages.len());
        match action {
            Action::NeedsYou => self.next_need(is_open),
            Action::Back if depth <= 2 && self.replay.is_some() => self.replay = None,
            _ if is_open || action == Action::Back => self.keep(depth - 1),
            Action::Find => {
                self.overlay = Some(Overlay::Find(Field(self.top().query.clone().into())))
            }
            Action::Palette => {
                self.overlay = Some(Overlay::Palette(Palette::new(&self.scene, &self.focus)));
            }
            Action::Earlier => self.replay_by(-1),
            Action::Later => self.replay_by(1),
            Action::MuchEarlier => self.replay_by(-10),
            Action::MuchLater => self.replay_by(10),
            Action::Edit => self.effects.extend(self.focus.file.clone().map(Effect::Edit)),
            Action::Copy => self.effects.extend(self.copyable().map(Effect::Copy)),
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
            Action::Help => self.pages.push(pages::help::page()),
            _ => self.open_aside(action),
        }
    }

    fn next_need(&mut self, is_on_one: bool) {
        let (focus, needs) = (&self.focus, needs(&self.scene, &self.focus));
        let in_run = |need: &Need| Some(&need.run_id) == focus.run.as_ref();
        let place = match needs.clone().position(|it| in_run(it) && it.action_id == focus.step) {
            Some(place) => place + usize::from(is_on_one),
            None => needs.clone().position(in_run).unwrap_or(0),
        };
        let Some(page) = needs.cycle().nth(place).map(pages::decision::page) else { return };
        self.pages.retain(|open| open.need.is_none());
        // The breadcrumb never leads through one run to another.
        if self.pages.get(1).is_some_and(|first| first.run != page.run) {
            self.keep(1);
        }
        self.replay = None;
        self.pages.push(page);
    }

    /// Stepping past the latest event returns to the present.
    fn replay_by(&mut self, events: i64) {
        let Some(shown) = self.scene.data.shown(self.focus.run.as_ref()).cloned() else { return };
        let last = shown.last_sequence;
        let at = match self.replay {
            Some(at) => at.min(last).saturating_add_signed(events),
            None if events < 0 => last.saturating_add_signed(events),
            None => 1,
        };
        // A decision is about the present, and so are quota and spend.
        let is_timeless = |page: &mut Page| page.need.is_some() || page.run.is_none();
        self.pages.extract_if(1.., is_timeless).for_each(drop);
        if self.pages.len() == 1 {
            self.open_run(&shown.view.row.run_id);
        }
        self.replay = (at <= last).then_some(at.max(1));
    }

    fn copyable(&self) -> Option<String> {
        let Focus { run, file, text, .. } = &self.focus;
        let id = || Some(self.scene.data.listing.row(run.as_ref()?)?.short_id.to_string());
        text.clone().or(file.as_ref().map(|path| path.display().to_string())).or_else(id)
    }

    /// These pages take each other's place, so that one step back always returns to the work.
    fn open_aside(&mut self, action: Action) {
        let Focus { run, step, attempt, .. } = &self.focus;
        let step = || self.scene.data.shown(run.as_ref())?.step(step.as_ref()?);
        let page = match (action, run) {
            (Action::Quota, _) => pages::quota::page(),
            (Action::Spend, _) => pages::spend::page(),
            (Action::Planner, Some(run)) => pages::planner::page(run, false),
            (Action::Technical, Some(run)) => pages::technical::page(run),
            (Action::Schedule, Some(run)) => pages::schedule::page(run),
            (Action::Changes, Some(run)) => pages::changes::page(run, step(), *attempt),
            _ => return,
        };
        while self.pages.pop_if(|it| it.opened_by.is_some() && it.need.is_none()).is_some() {}
        if let Some(run) = page.run.as_ref().filter(|_| self.pages.len() == 1) {
            self.open_run(run);
        }
        self.pages.push(page);
    }
}
