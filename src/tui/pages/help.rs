//! Every key, and every mark.

use ratatui::layout::Rect;

use super::{Focus, Gesture, Page, Reaction, labelled};
use crate::tui::canvas::Canvas;
use crate::tui::keys::{Action, TABLE};
use crate::tui::panes::sheet::{Sheet, side_by_side};
use crate::tui::reader::Reader;
use crate::tui::scene::Scene;
use crate::tui::text::{Compose, hang, pad, plain, styled};
use crate::view::Mark;

#[derive(Default)]
pub struct HelpPage {
    reader: Reader,
}

impl Page for HelpPage {
    fn crumb(&self, _: &Scene) -> String {
        "Help".into()
    }

    fn opened_by(&self) -> Option<Action> {
        Some(Action::Help)
    }

    fn focus(&self, _: &Scene) -> Focus {
        Focus::default()
    }

    fn hints(&self, _: &Scene) -> Vec<(Action, &'static str)> {
        labelled([Action::Back, Action::Down, Action::Find, Action::Palette])
    }

    fn react(&mut self, gesture: Gesture, _: &Scene) -> Reaction {
        self.reader.react(gesture).into()
    }

    fn draw(&mut self, scene: &Scene, canvas: &mut Canvas, area: Rect) {
        let inside = canvas.pane(scene, area, plain("Keys"), true);
        let width = Reader::width(inside) / if scene.is_wide { 2 } else { 1 };
        let mut columns = [Sheet::new(scene, width), Sheet::new(scene, width)];
        for (place, (group, bindings)) in TABLE.iter().enumerate() {
            let sheet = &mut columns[usize::from(scene.is_wide && place >= TABLE.len() / 2)];
            sheet.heading(group);
            for binding in *bindings {
                let keys: Vec<_> = scene.look.keymap.keys(binding.action).take(2).collect();
                let keys = pad(styled(keys.join(" "), scene.theme.accent), 12).plain(" ");
                sheet.lines.extend(hang(keys, plain(binding.help), width));
            }
        }
        let sheet = &mut columns[usize::from(scene.is_wide)];
        sheet.heading("Marks");
        let marks = [
            [(Mark::Pending, "not started"), (Mark::Active, "active"), (Mark::Waiting, "waiting")],
            [(Mark::Done, "finished"), (Mark::Partial, "partly done"), (Mark::Failed, "failed")],
            [(Mark::Blocked, "blocked"), (Mark::Warning, "warning"), (Mark::Again, "again")],
        ];
        for row in marks {
            let each = row.map(|(mark, meaning)| pad(scene.mark(mark).plain(meaning), 14));
            sheet.lines.extend(each.into_iter().reduce(Compose::then));
        }
        let [left, right] = columns;
        self.reader.draw(scene, canvas, inside, &side_by_side(left.lines, right.lines, width));
    }
}
