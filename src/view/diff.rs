//! A unified diff, file by file.

use crate::run::{ChangeKind, Text};

#[derive(Clone, Debug, PartialEq)]
pub struct FileDiff {
    pub path: Text,
    pub kind: ChangeKind,
    pub added: usize,
    pub removed: usize,
    pub lines: Vec<DiffLine>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum DiffLine {
    /// The start of a hunk, or a word on why there is none.
    Remark(Text),
    /// With its number in the new file.
    Kept(usize, Text),
    Added(usize, Text),
    Removed(Text),
}

impl FileDiff {
    pub fn parse(diff: &str) -> Vec<Self> {
        let mut files: Vec<Self> = Vec::new();
        let mut number = None;
        for line in diff.lines() {
            if let Some(both) = line.strip_prefix("diff --git a/") {
                // `<path> b/<path>`, where the path may itself hold ` b/`.
                let path = both.get(..both.len().saturating_sub(3) / 2).unwrap_or(both).into();
                files.push(Self {
                    path,
                    kind: ChangeKind::Modified,
                    added: 0,
                    removed: 0,
                    lines: Vec::new(),
                });
                number = None;
            } else if let Some(file) = files.last_mut() {
                file.read(line, &mut number);
            }
        }
        files
    }

    /// `number` is that of the next line in the new file, once a hunk has begun.
    fn read(&mut self, line: &str, number: &mut Option<usize>) {
        let take = |number: &mut usize| std::mem::replace(number, number.saturating_add(1));
        let read = match (line.split_at_checked(1), number.as_mut()) {
            (Some(("+", text)), Some(number)) => {
                self.added += 1;
                DiffLine::Added(take(number), text.into())
            }
            (Some(("-", text)), Some(_)) => {
                self.removed += 1;
                DiffLine::Removed(text.into())
            }
            (Some((" ", text)), Some(number)) => DiffLine::Kept(take(number), text.into()),
            (Some(("+" | "-", _)), None) => return,
            _ if line.starts_with("new file") => return self.kind = ChangeKind::Added,
            _ if line.starts_with("deleted file") => return self.kind = ChangeKind::Deleted,
            _ => {
                if let Some((_, new)) = line.strip_prefix("@@").and_then(|it| it.split_once('+')) {
                    *number = new.split([',', ' ']).next().and_then(|start| start.parse().ok());
                }
                DiffLine::Remark(line.into())
            }
        };
        self.lines.push(read);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_that_looks_like_a_header_is_still_a_line() {
        let diff = "diff --git a/x b/y.sql b/x b/y.sql\n--- a/x b/y.sql\n+++ b/x b/y.sql\n\
                    @@ -7,2 +9,2 @@\n kept\n--- comment\n+\x1b[31mred\n";
        let [file] = &FileDiff::parse(diff)[..] else { panic!() };
        assert_eq!((&*file.path, file.added, file.removed), ("x b/y.sql", 1, 1));
        let expected = [DiffLine::Removed("-- comment".into()), DiffLine::Added(10, "red".into())];
        assert_eq!(file.lines[2..], expected);
    }
}
