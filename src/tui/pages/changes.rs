//! The real diff of one attempt or of the whole run, by file.

use std::path::Path;

use ratatui::layout::Rect;

use super::{Focus, Gesture, Page, Reaction, labelled};
use crate::program::Id;
use crate::run::{ChangeKind, Text};
use crate::tui::canvas::{Canvas, Pane, padded, take_left};
use crate::tui::keys::Action;
use crate::tui::list::List;
use crate::tui::reader::{Memo, Reader, Same};
use crate::tui::scene::{Extra, Scene};
use crate::tui::text::{Compose, Styled, hang, paragraph, plain, spread, styled};
use crate::view::units::count;
use crate::view::{DiffLine, FileDiff};

type Diff = Result<Vec<FileDiff>, Text>;

pub struct ChangesPage {
    run: Id,
    attempt: Option<(Id, u32)>,
    files: List<Text>,
    /// The diff has the keys, not the list.
    is_reading: bool,
    reader: Reader,
    lines: Memo<(usize, Text, Same<Diff>)>,
}

impl ChangesPage {
    pub fn new(run: Id, attempt: Option<(Id, u32)>) -> Self {
        let (files, reader, lines) = (List::new(Pane::List), Reader::default(), Memo::default());
        Self { run, attempt, files, is_reading: false, reader, lines }
    }

    fn diff<'a>(&self, scene: &Scene<'a>) -> Option<&'a std::sync::Arc<Diff>> {
        scene
            .data
            .diff
            .as_ref()
            .filter(|_| scene.data.want.extra == Extra::Diff(self.attempt.clone()))
    }

    fn files<'a>(&self, scene: &Scene<'a>) -> (&'a [FileDiff], Vec<Text>) {
        let files = self.diff(scene).and_then(|diff| diff.as_deref().ok()).unwrap_or_default();
        (files, files.iter().map(|file| file.path.clone()).collect())
    }

    fn selected<'a>(&self, scene: &Scene<'a>) -> Option<&'a FileDiff> {
        let (files, keys) = self.files(scene);
        files.get(self.files.place(&keys)?)
    }
}

impl Page for ChangesPage {
    fn crumb(&self, _: &Scene) -> String {
        "Changes".into()
    }

    fn opened_by(&self) -> Option<Action> {
        Some(Action::Changes)
    }

    fn focus(&self, scene: &Scene) -> Focus {
        let file = scene.data.view(&self.run).zip(self.selected(scene));
        Focus {
            extra: Extra::Diff(self.attempt.clone()),
            file: file.map(|(view, file)| Path::new(&view.workdir).join(&*file.path)),
            ..Focus::on(&self.run, self.attempt.as_ref().map(|(step, _)| step))
        }
    }

    fn hints(&self, _: &Scene) -> Vec<(Action, &'static str)> {
        use Action::*;
        let first = if self.is_reading { (Find, Find.label()) } else { (Open, "read") };
        [vec![first], labelled([Back, Edit, Copy, Down])].concat()
    }

    fn react(&mut self, gesture: Gesture, scene: &Scene) -> Reaction {
        match gesture {
            Gesture::Key(Action::Open) => self.is_reading = true,
            Gesture::Key(Action::NextTab | Action::PreviousTab) => self.is_reading ^= true,
            Gesture::Key(Action::Back) => return std::mem::take(&mut self.is_reading).into(),
            Gesture::Key(Action::Find) => {
                self.is_reading = true;
                return Reaction::Ignored;
            }
            Gesture::Point(pane, None) => self.is_reading = pane == Pane::Text,
            Gesture::Key(_) if self.is_reading => return self.reader.react(gesture).into(),
            _ if self.files.react(gesture, &self.files(scene).1) => {
                (self.reader, self.is_reading) = (Reader::default(), false);
            }
            _ => return Reaction::Ignored,
        }
        Reaction::Done
    }

    fn draw(&mut self, scene: &Scene, canvas: &mut Canvas, area: Rect) {
        let (files, keys) = self.files(scene);
        let width = match (scene.is_wide, self.is_reading) {
            _ if files.is_empty() => usize::MAX,
            (true, _) => (usize::from(area.width) * 3 / 10).min(56),
            (false, true) => 0,
            (false, false) => usize::MAX,
        };
        let (left, right) = take_left(area, width);
        let whose = self
            .attempt
            .as_ref()
            .map_or("Whole run".into(), |(step, n)| format!("{step}, attempt {n}"));
        let inside = canvas.pane(scene, left, plain(whose), !self.is_reading);
        canvas.remark(scene, inside, &count(files.len(), "file"));
        let item = |place: usize, width, _| vec![file_line(scene, &files[place], width)].into();
        self.files.draw(scene, canvas, (inside, true), &keys, item);
        let Some(diff) = self.diff(scene) else { return };
        let Some(file) = self.selected(scene) else {
            let why = diff.as_ref().as_ref().err().map_or("No change was recorded.", |error| error);
            return canvas
                .lines(padded(inside), &paragraph(why, scene.theme.dim, Reader::width(inside), 0));
        };
        if !right.is_empty() {
            let inside = canvas.pane(scene, right, plain(&*file.path), self.is_reading);
            let width = Reader::width(inside);
            let make =
                || file.lines.iter().flat_map(|line| diff_lines(scene, line, width)).collect();
            let lines = self.lines.get((width, file.path.clone(), Same(diff.clone())), make);
            self.reader.draw(scene, canvas, inside, lines);
        }
    }
}

fn file_line(scene: &Scene, file: &FileDiff, width: usize) -> Styled {
    let theme = scene.theme;
    let letter = match file.kind {
        ChangeKind::Added => styled("A ", theme.done),
        ChangeKind::Modified => styled("M ", theme.waiting),
        ChangeKind::Deleted => styled("D ", theme.failed),
    };
    let stat = styled(format!("+{} ", file.added), theme.done)
        .add(format!("-{}", file.removed), theme.failed);
    spread(letter.plain(&*file.path), stat, width)
}

fn diff_lines(scene: &Scene, line: &DiffLine, width: usize) -> Vec<Styled> {
    let theme = scene.theme;
    let (number, sign, text, style) = match line {
        DiffLine::Remark(text) => (None, "", text, theme.code),
        DiffLine::Kept(number, text) => (Some(number), "  ", text, theme.text),
        DiffLine::Added(number, text) => (Some(number), "+ ", text, theme.done),
        DiffLine::Removed(text) => (None, "- ", text, theme.failed),
    };
    let gutter = scene.dim(format!("{:>4} ", number.map(usize::to_string).unwrap_or_default()));
    hang(gutter.add(sign, style), styled(&**text, style), width)
}
