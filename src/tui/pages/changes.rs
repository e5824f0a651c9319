//! The real diff of one attempt or of the whole run, by file.

use std::path::Path;

use super::Page;
use crate::program::Id;
use crate::run::ChangeKind;
use crate::tui::data::{Extra, Shown, Wanted};
use crate::tui::keys::Action::*;
use crate::tui::text::{Ink, Line, dim};
use crate::tui::ui::{List, Memo, Reader, Rect, Same, Sheet, Ui};
use crate::view::units::count;
use crate::view::{DiffLine, FileDiff, StepView};

struct Diff {
    step: Option<StepView>,
    /// Of that step. 0 is the whole run.
    attempt: u32,
    files: List<FileDiff>,
    /// The diff has the keys, not the list.
    is_reading: bool,
    reader: Reader,
    lines: Memo<(usize, usize, Same), Vec<Line>>,
}

/// Without an `attempt`, it opens on the step's latest that changed anything.
pub fn page(run: &Id, step: Option<StepView>, attempt: Option<u32>) -> Page {
    let attempts = step.as_ref().map_or(&[][..], |step| &step.attempts);
    let telling = attempts.iter().rfind(|it| !it.changes.files.is_empty()).or(attempts.last());
    let mut diff = Diff {
        attempt: attempt.or(telling.map(|it| it.number)).unwrap_or(0),
        step,
        files: List::new(|file| file.path.to_string()),
        is_reading: false,
        reader: Reader::default(),
        lines: Memo::default(),
    };
    Page::of_run(run, "Changes", move |ui, area, shown| diff.show(ui, area, shown))
        .opened_by(Changes)
}

impl Diff {
    fn show(&mut self, ui: &mut Ui, area: Rect, shown: &Shown) {
        let latest = self.step.as_ref().and_then(|it| it.attempts.last()).map(|it| it.number);
        if let Some(latest) = latest.filter(|_| ui.pressed(OtherAttempt)) {
            self.attempt = self.attempt.checked_sub(1).unwrap_or(latest);
        }
        ui.focus.step = self.step.as_ref().map(|step| step.id.clone());
        let attempt = ui.focus.step.clone().zip(Some(self.attempt).filter(|&it| it > 0));
        let whose = attempt.as_ref().map(|(step, number)| format!("{step}, attempt {number}"));
        let whose = whose.as_deref().unwrap_or("Whole run");

        let is_reading = self.is_reading;
        let (action, label) = if is_reading { (Find, "find") } else { (Open, "read") };
        ui.hint_as(action, label);
        ui.hint(&[Back]);
        ui.hint_as(OtherAttempt, if self.attempt == 1 { "whole run" } else { "attempt" });
        ui.hint(&[Edit, Copy, Down]);

        let files = match ui.fetch(Wanted::Diff(attempt)) {
            Some(Extra::Diff(files)) if !files.is_empty() => files,
            other => {
                let pane = ui.pane(area, whose, true);
                return ui.write(pane, |sheet| match other {
                    Some(Extra::Failed(why)) => sheet.text(Ink::Failed, why),
                    Some(_) => sheet.text(Ink::Dim, "No change was recorded."),
                    None => {}
                });
            }
        };
        let (left, right) =
            ui.columns(area, (area.width.saturating_mul(3) / 10).min(56), is_reading);
        if ui.pressed(Open) || ui.is_pressing(Find) || ui.is_pointing_at(right) {
            self.is_reading = true;
        } else if ui.is_pointing_at(left) || is_reading && ui.pressed(Back) {
            self.is_reading = false;
        }
        self.is_reading ^= ui.stepped(NextTab, PreviousTab) != 0;

        let (pane, was) = (ui.pane(left, whose, !is_reading), self.files.place);
        ui.remark(pane, &count(files.len(), "file"));
        let Some(file) = self.files.show(ui, pane, files, file_line) else { return };
        if self.files.place != was {
            self.reader = Reader::default();
        }
        ui.focus.file = Some(Path::new(&shown.view.workdir).join(&*file.path));
        if !right.is_empty() {
            let pane = ui.pane(right, &file.path, is_reading);
            let key = (pane.width(), self.files.place, Same::of(files));
            let lines = self.lines.get(key, || ui.scene.sheet(pane.width(), |it| diff(it, file)));
            self.reader.show(ui, pane, lines);
        }
    }
}

fn file_line(sheet: &mut Sheet, file: &FileDiff, is_selected: bool) {
    let letter = match file.kind {
        ChangeKind::Added => Ink::Done.on("A "),
        ChangeKind::Modified => Ink::Waiting.on("M "),
        ChangeKind::Deleted => Ink::Failed.on("D "),
    };
    let (added, removed) = (format!("+{} ", file.added), format!("-{}", file.removed));
    let path = if is_selected { Ink::Heading } else { Ink::Text }.on(&file.path);
    sheet.spread(letter + path, Ink::Done.on(added) + Ink::Failed.on(removed));
}

fn diff(sheet: &mut Sheet, file: &FileDiff) {
    for line in &file.lines {
        let (number, sign, text, ink) = match line {
            DiffLine::Remark(text) => (None, "", text, Ink::Code),
            DiffLine::Kept(number, text) => (Some(number), "  ", text, Ink::Text),
            DiffLine::Added(number, text) => (Some(number), "+ ", text, Ink::Done),
            DiffLine::Removed(text) => (None, "- ", text, Ink::Failed),
        };
        let gutter = dim(format!("{:>4} ", number.map(usize::to_string).unwrap_or_default()));
        sheet.hang(gutter + ink.on(sign), ink.on(text));
    }
}
