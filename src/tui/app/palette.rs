//! `:` finds any command or run by a few of its letters.

use std::cmp::Reverse;
use std::sync::Arc;

use crossterm::event::Event;
use nucleo_matcher::pattern::{CaseMatching, Normalization, Pattern};
use nucleo_matcher::{Config, Matcher, Utf32Str};

use super::commands::why_not;
use crate::run::Text;
use crate::tui::keys::{Action, Binding, bindings};
use crate::tui::text::{Ink, accent, blank, dim, mark};
use crate::tui::ui::{Field, Focus, Gesture, Intent, List, Rect, Scene, Sheet, Typed, Ui};
use crate::view::Row;

const KEY_WIDTH: usize = 7;

#[derive(Clone)]
enum Entry {
    /// With why it can't be used now.
    Command(&'static Binding, Option<Text>),
    Run(Arc<Row>),
}

pub struct Palette {
    field: Field,
    /// As they were when it opened, so that none moves under the user's hand.
    entries: Vec<Entry>,
    /// `None` until something is typed.
    matching: Option<Vec<Entry>>,
    list: List<Entry>,
}

impl Palette {
    pub fn new(scene: &Scene, focus: &Focus) -> Self {
        let commands = bindings().filter(|it| !it.action.moves() && it.action != Action::Palette);
        let mut entries: Vec<_> =
            commands.map(|it| Entry::Command(it, why_not(it.action, scene, focus))).collect();
        entries.sort_by_key(|entry| matches!(entry, Entry::Command(_, Some(_))));
        entries.extend(scene.data.listing.rows().cloned().map(Entry::Run));
        Self { field: Field::default(), entries, matching: None, list: List::new(Entry::words) }
    }

    pub fn handle(&mut self, event: &Event, is_last: bool) -> Typed {
        let typed = self.field.handle(event, is_last);
        if typed == Typed::Edited {
            self.search();
        }
        typed
    }

    fn search(&mut self) {
        let pattern =
            Pattern::parse(self.field.0.value(), CaseMatching::Ignore, Normalization::Smart);
        let (mut matcher, mut buffer) = (Matcher::new(Config::DEFAULT), Vec::new());
        let mut score =
            |words: &str| pattern.score(Utf32Str::new(words, &mut buffer), &mut matcher);
        let mut rank = |entry: &Entry| match entry {
            // A command's own name counts for more than the words that describe it.
            Entry::Command(it, _) => {
                score(&it.action.to_string()).map(|it| it * 2).max(score(it.help))
            }
            Entry::Run(_) => score(&entry.words()),
        };
        let mut ranked: Vec<_> =
            self.entries.iter().filter_map(|it| Some((rank(it)?, it))).collect();
        ranked.sort_by_key(|it| Reverse(it.0));
        self.matching = Some(ranked.into_iter().map(|it| it.1.clone()).collect());
        self.list.release();
    }

    pub fn show(&mut self, ui: &mut Ui, over: Rect) {
        let entries = self.matching.as_ref().unwrap_or(&self.entries);
        let (width, most) = (over.width.min(84), over.height.min(18));
        let height = most.min(entries.len().min(18) as u16 + 6);
        let area = Rect::new((over.width - width) / 2, (over.height - most) / 4, width, height);
        let mut pane = ui.float(area, "Commands and runs", Ink::Accent);
        ui.write(pane.cut_top(2), |it| it.row(self.field.line(accent(": "), it.width, true)));
        if entries.is_empty() {
            ui.write(pane, |sheet| sheet.row(dim("No match.")));
        }
        let was_click = matches!(ui.gesture, Some(Gesture::Click(_)));
        let selected = self.list.show(ui, pane, entries, write);
        if was_click && ui.gesture.is_none() || ui.pressed(Action::Open) {
            ui.intent = Some(match selected {
                Some(Entry::Command(binding, _)) => Intent::Act(binding.action),
                Some(Entry::Run(row)) => Intent::GoTo(row.run_id.clone()),
                None => Intent::Answer(false),
            });
        }
    }
}

impl Entry {
    fn words(&self) -> String {
        match self {
            Self::Command(binding, _) => binding.help.into(),
            Self::Run(row) => format!("{} {}", row.short_id, row.title()),
        }
    }
}

fn write(sheet: &mut Sheet, entry: &Entry, is_selected: bool) {
    let key = |binding: &Binding| sheet.scene.look.keymap.hint(binding.action);
    match entry {
        Entry::Run(row) => sheet.row(mark(row.status.mark()).pad(KEY_WIDTH) + entry.words()),
        Entry::Command(it, None) => sheet.row(accent(key(it)).pad(KEY_WIDTH) + it.help),
        Entry::Command(it, Some(why)) => {
            let line = dim(key(it)).pad(KEY_WIDTH) + dim(it.help);
            if line.width() + why.len() < sheet.width {
                return sheet.spread(line, dim(why));
            }
            sheet.row(line);
            if is_selected {
                sheet.hang(blank(KEY_WIDTH), Ink::Waiting.on(why));
            }
        }
    }
}
