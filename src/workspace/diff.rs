//! What changed between two save points, as a list and as a unified diff.

use std::collections::HashSet;
use std::fmt::Write;
use std::path::Path;

use super::lines::LineDiff;
use super::tree::{Difference, Entry, Kind};
use super::{Result, SavePoints, shown};
use crate::run::{ChangeKind, Changes, FileChange, SavePoint};

const MAX_DIFF_BYTES: usize = 16 << 20;

/// Which changed files belong to the step.
#[derive(Clone, Copy, Debug)]
pub enum Credit<'a> {
    All,
    /// It ran beside another step, so only these, and no commit.
    Only(&'a [String]),
}

impl<'a> Credit<'a> {
    fn test(self) -> impl Fn(&Path) -> bool + 'a {
        let only: Option<HashSet<_>> = match self {
            Self::All => None,
            Self::Only(paths) => Some(paths.iter().map(Path::new).collect()),
        };
        move |path| only.as_ref().is_none_or(|only| only.contains(path))
    }
}

impl SavePoints {
    pub fn changes(&self, before: &SavePoint, after: &SavePoint, mine: Credit) -> Result<Changes> {
        if before == after {
            return Ok(Changes::default());
        }
        let (before, after) = (self.snapshot(before)?, self.snapshot(after)?);
        let committed = before.head != after.head && matches!(mine, Credit::All);
        let mut changes = Changes { committed, skipped: after.skipped, ..Changes::default() };
        let is_credited = mine.test();
        for difference in self.compare(before.tree, after.tree)? {
            let Some(change) = self.file_change(&difference) else { continue };
            let credited = is_credited(&difference.path);
            if credited { &mut changes.files } else { &mut changes.unattributed }.push(change);
        }
        Ok(changes)
    }

    pub(super) fn file_change(&self, difference: &Difference) -> Option<FileChange> {
        let sides = difference.files()?;
        let [removed, added] =
            self.texts(sides).map_or([0, 0], |[old, new]| LineDiff::of(&old, &new).counts());
        let unsaved = sides.iter().flatten().any(|entry| !entry.has_content());
        let kind = match sides {
            [None, _] => ChangeKind::Added,
            [_, None] => ChangeKind::Deleted,
            _ => ChangeKind::Modified,
        };
        Some(FileChange { path: shown(&difference.path), kind, added, removed, unsaved })
    }

    /// A diff in git's format. It holds the files' own text, so clean it before showing it.
    pub fn diff(&self, before: &SavePoint, after: &SavePoint, paths: Credit) -> Result<String> {
        let differences = self.compare(self.snapshot(before)?.tree, self.snapshot(after)?.tree)?;
        let is_wanted = paths.test();
        let mut text = String::new();
        for difference in differences.iter().filter(|it| is_wanted(&it.path)) {
            if text.len() > MAX_DIFF_BYTES {
                let _ = writeln!(text, "The diff stops here, at {} MiB", MAX_DIFF_BYTES >> 20);
                break;
            }
            if let Some(sides) = difference.files() {
                text += &self.file_diff(&difference.path, sides);
            }
        }
        Ok(text)
    }

    fn file_diff(&self, path: &Path, sides: [Option<Entry>; 2]) -> String {
        let path = shown(path);
        let modes = match sides.map(|side| side.map(git_mode)) {
            [None, Some(new)] => format!("new file mode {new}\n"),
            [Some(old), None] => format!("deleted file mode {old}\n"),
            [Some(old), Some(new)] if old != new => format!("old mode {old}\nnew mode {new}\n"),
            _ => String::new(),
        };
        let name = |side: usize, prefix| {
            sides[side].map_or("/dev/null".into(), |_| format!("{prefix}/{path}"))
        };
        let (old_name, new_name) = (name(0, "a"), name(1, "b"));
        let body = match self.texts(sides) {
            Some([old, new]) if old == new => String::new(),
            Some([old, new]) => {
                format!("--- {old_name}\n+++ {new_name}\n{}", LineDiff::of(&old, &new).hunks())
            }
            None if sides.iter().flatten().all(Entry::has_content) => {
                format!("Binary files {old_name} and {new_name} differ\n")
            }
            None => "Ignored or too large: its content was not saved\n".to_owned(),
        };
        format!("diff --git a/{path} b/{path}\n{modes}{body}")
    }

    /// Both sides' text, a missing file being empty; `None` when either has none to show.
    fn texts(&self, sides: [Option<Entry>; 2]) -> Option<[String; 2]> {
        let [old, new] = sides.map(|side| {
            let Some(entry) = side else { return Some(String::new()) };
            let bytes = self.get(entry.has_content().then_some(entry.hash)?).ok()?;
            (!bytes.contains(&0)).then(|| String::from_utf8_lossy(&bytes).into_owned())
        });
        Some([old?, new?])
    }
}

fn git_mode(entry: Entry) -> &'static str {
    match entry.kind {
        Kind::Link => "120000",
        _ if entry.mode & 0o100 != 0 => "100755",
        _ => "100644",
    }
}
