//! `:` finds any command or run by a few of its letters.

use std::cmp::Reverse;

use crossterm::event::Event;
use nucleo_matcher::pattern::{CaseMatching, Normalization, Pattern};
use nucleo_matcher::{Config, Matcher, Utf32Str};
use ratatui::layout::Rect;
use tui_input::Input;

use super::field::{Typed, field_line, type_into};
use crate::program::Id;
use crate::run::Text;
use crate::tui::canvas::{Canvas, Pane, padded, take_top};
use crate::tui::keys::{Action, bindings};
use crate::tui::list::List;
use crate::tui::pages::Gesture;
use crate::tui::scene::Scene;
use crate::tui::text::{Compose, Styled, pad, paragraph, plain, spread, styled};
use crate::view::Mark;

#[derive(Clone, Debug, PartialEq)]
pub enum Pick {
    Action(Action),
    Run(Id),
}

struct Entry {
    pick: Pick,
    words: String,
    /// A run's mark.
    mark: Option<Mark>,
    /// Why it can't be used now.
    unavailable: Option<Text>,
}

pub struct Palette {
    input: Input,
    /// As they were when it opened, so that none moves under the user's hand.
    entries: Vec<Entry>,
    matching: Vec<usize>,
    list: List<usize>,
}

impl Palette {
    pub fn new(scene: &Scene, why_not: impl Fn(Action) -> Option<Text>) -> Self {
        let commands = bindings().filter(|it| !it.action.moves() && it.action != Action::Palette);
        let mut entries: Vec<_> = commands
            .map(|it| Entry {
                pick: Pick::Action(it.action),
                words: it.help.into(),
                mark: None,
                unavailable: why_not(it.action),
            })
            .collect();
        entries.sort_by_key(|entry| entry.unavailable.is_some());
        entries.extend(scene.data.rows.iter().map(|row| Entry {
            pick: Pick::Run(row.run_id.clone()),
            words: format!("{} {}", row.short_id, row.title()),
            mark: Some(row.status.mark()),
            unavailable: None,
        }));
        let matching = (0..entries.len()).collect();
        Self { input: Input::default(), entries, matching, list: List::new(Pane::List) }
    }

    pub fn selected(&self) -> Option<Pick> {
        Some(self.entries[self.matching[self.list.place(&self.matching)?]].pick.clone())
    }

    pub fn point(&mut self, gesture: Gesture) {
        self.list.react(gesture, &self.matching);
    }

    pub fn handle(&mut self, event: &Event, is_last: bool) -> Typed {
        let typed = type_into(&mut self.input, event, is_last);
        match typed {
            Typed::Moved(forward) => {
                self.point(Gesture::Key(if forward { Action::Down } else { Action::Up }))
            }
            Typed::Edited => self.search(),
            Typed::Submitted | Typed::Abandoned => {}
        }
        typed
    }

    fn search(&mut self) {
        let pattern =
            Pattern::parse(self.input.value(), CaseMatching::Ignore, Normalization::Smart);
        let (mut matcher, mut buffer) = (Matcher::new(Config::DEFAULT), Vec::new());
        let mut score =
            |words: &str| pattern.score(Utf32Str::new(words, &mut buffer), &mut matcher);
        let mut rank = |entry: &Entry| match entry.pick {
            // A command's own name counts for more than the words that describe it.
            Pick::Action(action) => {
                score(&action.to_string()).map(|it| it * 2).max(score(&entry.words))
            }
            Pick::Run(_) => score(&entry.words),
        };
        let ranked = self
            .entries
            .iter()
            .enumerate()
            .filter_map(|(place, it)| Some((Reverse(rank(it)?), place)));
        let mut ranked: Vec<_> = ranked.collect();
        ranked.sort();
        self.matching = ranked.into_iter().map(|it| it.1).collect();
        self.list.release();
    }

    pub fn draw(&mut self, scene: &Scene, canvas: &mut Canvas, over: Rect) {
        let (width, most) = (over.width.min(84), over.height.min(18));
        let height = most.min(self.matching.len().min(18) as u16 + 6);
        let area = Rect::new(
            over.x + (over.width - width) / 2,
            over.y + (over.height - most) / 4,
            width,
            height,
        );
        canvas.bring_forward(scene, area);
        let inside = canvas.boxed(scene, area, plain("Commands and runs"), scene.theme.accent);
        let (top, rest) = take_top(inside, 2);
        let typed = field_line(&self.input, usize::from(top.width).saturating_sub(4), true);
        canvas.line(padded(top), &styled(": ", scene.theme.accent).then(typed));
        let item = |place: usize, width, is_selected| {
            self.entries[self.matching[place]].lines(scene, width, is_selected).into()
        };
        self.list.draw(scene, canvas, (rest, true), &self.matching, item);
        if self.matching.is_empty() {
            canvas.line(padded(rest), &scene.dim("No match."));
        }
    }
}

impl Entry {
    fn lines(&self, scene: &Scene, width: usize, is_selected: bool) -> Vec<Styled> {
        let lead = match self.pick {
            Pick::Action(action) => styled(scene.look.keymap.hint(action), scene.theme.accent),
            Pick::Run(_) => scene.mark(self.mark.unwrap_or_default()),
        };
        let Some(why) = &self.unavailable else { return vec![pad(lead, 7).plain(&self.words)] };
        let line = pad(lead.patch_style(scene.theme.dim), 7).then(scene.dim(&self.words));
        if line.width() + why.len() < width {
            return vec![spread(line, scene.dim(&**why), width)];
        }
        let mut lines = vec![line];
        if is_selected {
            lines.extend(paragraph(why, scene.theme.waiting, width, 7));
        }
        lines
    }
}
