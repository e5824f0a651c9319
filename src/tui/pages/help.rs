//! Every key, and every mark.

use super::Page;
use crate::tui::keys::Action::*;
use crate::tui::keys::{Binding, TABLE};
use crate::tui::text::{Line, accent, mark};
use crate::tui::ui::{Reader, Sheet};
use crate::view::Mark;

const MARKS: [[(Mark, &str); 3]; 3] = [
    [(Mark::Pending, "not started"), (Mark::Active, "active"), (Mark::Waiting, "waiting")],
    [(Mark::Done, "finished"), (Mark::Partial, "partly done"), (Mark::Failed, "failed")],
    [(Mark::Blocked, "blocked"), (Mark::Warning, "warning"), (Mark::Again, "again")],
];

pub fn page() -> Page {
    let mut reader = Reader::default();
    let page = Page::new("Help", move |ui, area| {
        ui.hint(&[Back, Down, Find, Palette]);
        let (pane, (first, rest)) = (ui.pane(area, "Keys", true), TABLE.split_at(TABLE.len() / 2));
        let right = |sheet: &mut Sheet| {
            keys(sheet, rest);
            sheet.list("Marks", &MARKS, |sheet, row| {
                let each = row.map(|(it, meaning)| (mark(it) + meaning).pad(14));
                sheet.row(each.into_iter().fold(Line::default(), |line, it| line + it));
            });
        };
        reader.write(ui, pane, |sheet| sheet.columns(|sheet| keys(sheet, first), right));
    });
    page.opened_by(Help)
}

fn keys(sheet: &mut Sheet, groups: &[(&str, &[Binding])]) {
    for (group, bindings) in groups {
        sheet.list(group, bindings, |sheet, binding| {
            let keys: Vec<_> = sheet.scene.look.keymap.keys(binding.action).take(2).collect();
            sheet.hang(accent(keys.join(" ")).pad(12) + " ", binding.help);
        });
    }
}
