//! One thing that needs the user: its cause, its evidence and the choices.

use ratatui::layout::Rect;

use super::{AgentPage, Focus, Gesture, Page, Reaction, RunPage, labelled, open};
use crate::tui::canvas::{Canvas, Pane, take_bottom};
use crate::tui::keys::Action;
use crate::tui::list::List;
use crate::tui::panes::need::card;
use crate::tui::reader::Reader;
use crate::tui::scene::Scene;
use crate::tui::text::{Compose, pad, plain};
use crate::view::{Choice, Need};

pub struct DecisionPage {
    /// As it was when the page opened, so the choices never change under the user's hand.
    need: Need,
    choices: List<usize>,
    reader: Reader,
    scrolls_text: bool,
}

impl DecisionPage {
    pub fn new(need: &Need) -> Self {
        Self {
            need: need.clone(),
            choices: List::new(Pane::List),
            reader: Reader::default(),
            scrolls_text: false,
        }
    }

    /// One for each choice, and a last one for looking closer.
    fn keys(&self) -> Vec<usize> {
        (0..=self.need.choices.len()).collect()
    }

    fn chosen(&self) -> Option<&Choice> {
        self.need.choices.get(self.choices.place(&self.keys())?)
    }
}

impl Page for DecisionPage {
    fn crumb(&self, _: &Scene) -> String {
        self.need.headline.to_string()
    }

    fn opened_by(&self) -> Option<Action> {
        Some(Action::NeedsYou)
    }

    fn is_over(&self, scene: &Scene) -> bool {
        let needs = scene.data.row(&self.need.run_id).map_or(&[][..], |row| &row.needs_you);
        !needs.iter().any(|need| need.key() == self.need.key())
    }

    fn focus(&self, _: &Scene) -> Focus {
        let text = self.chosen().map(|choice| choice.command.clone());
        Focus { text, ..Focus::on(&self.need.run_id, self.need.action_id.as_ref()) }
    }

    fn hints(&self, scene: &Scene) -> Vec<(Action, &'static str)> {
        let mut hints = vec![(Action::Open, "choose")];
        hints.extend((scene.data.queue.len() > 1).then_some((Action::NeedsYou, "next")));
        [hints, labelled([Action::Back, Action::Down, Action::Changes, Action::Copy])].concat()
    }

    fn react(&mut self, gesture: Gesture, _: &Scene) -> Reaction {
        let (run, step) = (self.need.run_id.clone(), self.need.action_id.clone());
        match gesture {
            Gesture::Key(Action::Open) => match (self.chosen(), step) {
                (Some(choice), _) => Reaction::Propose(choice.request.clone()),
                (None, Some(step)) => open(AgentPage::new(run, step)),
                (None, None) => open(RunPage::new(run)),
            },
            Gesture::Point(pane, None) => {
                self.scrolls_text = pane == Pane::Text;
                Reaction::Done
            }
            Gesture::Key(Action::Up | Action::Down) if std::mem::take(&mut self.scrolls_text) => {
                self.reader.react(gesture).into()
            }
            Gesture::Key(Action::Up | Action::Down) | Gesture::Point(..) => {
                self.choices.react(gesture, &self.keys()).into()
            }
            _ => self.reader.react(gesture).into(),
        }
    }

    fn draw(&mut self, scene: &Scene, canvas: &mut Canvas, area: Rect) {
        let inside = canvas.pane(scene, area, plain("Needs you"), true);
        let keys = self.keys();
        let lines = card(scene, &self.need, Reader::width(inside));
        let spare = usize::from(inside.height).saturating_sub(lines.len() + 1);
        let (top, bottom) = take_bottom(
            inside,
            spare.max((keys.len() + 1).min(usize::from(inside.height / 2 + 1))),
        );
        self.reader.draw(scene, canvas, top, &lines);
        let inside = canvas.section(scene, bottom, plain("Your call"), true);
        let item = |place: usize, width: usize, _| match self.need.choices.get(place) {
            Some(choice) if scene.is_wide => {
                vec![pad(plain(&*choice.label), 30.min(width)).then(scene.dim(&choice.command))]
                    .into()
            }
            Some(choice) => vec![plain(&*choice.label)].into(),
            None => vec![scene.dim("look closer")].into(),
        };
        self.choices.draw(scene, canvas, (inside, true), &keys, item);
    }
}
