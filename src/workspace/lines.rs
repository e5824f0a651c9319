//! The lines that differ between two texts.

use std::ops::Range;

use imara_diff::{Algorithm, Diff, InternedInput, Token};

const CONTEXT_LINES: u32 = 3;

pub struct LineDiff<'a> {
    input: InternedInput<&'a str>,
    diff: Diff,
}

impl<'a> LineDiff<'a> {
    pub fn of(old: &'a str, new: &'a str) -> Self {
        let input = InternedInput::new(old, new);
        let mut diff = Diff::compute(Algorithm::Myers, &input);
        diff.postprocess_lines(&input);
        Self { input, diff }
    }

    /// Lines removed and added.
    pub fn counts(&self) -> [u64; 2] {
        [self.diff.count_removals().into(), self.diff.count_additions().into()]
    }

    /// In git's format. The crate's own printer drops the mark of a missing last newline.
    pub fn hunks(&self) -> String {
        let (old, new) = (&self.input.before, &self.input.after);
        let edits: Vec<_> = self.diff.hunks().collect();
        let mut text = String::new();
        for near in edits.chunk_by(|a, b| b.before.start - a.before.end <= 2 * CONTEXT_LINES) {
            let (first, last) = (&near[0], &near[near.len() - 1]);
            let above = first.before.start.min(CONTEXT_LINES);
            let below = (old.len() as u32 - last.before.end).min(CONTEXT_LINES);
            let from = span(first.before.start - above..last.before.end + below);
            let to = span(first.after.start - above..last.after.end + below);
            text += &format!("@@ -{from} +{to} @@\n");
            let mut shown = first.before.start - above;
            for edit in near {
                self.print(' ', old, shown..edit.before.start, &mut text);
                self.print('-', old, edit.before.clone(), &mut text);
                self.print('+', new, edit.after.clone(), &mut text);
                shown = edit.before.end;
            }
            self.print(' ', old, shown..shown + below, &mut text);
        }
        text
    }

    fn print(&self, mark: char, side: &[Token], lines: Range<u32>, text: &mut String) {
        for line in lines.map(|number| self.input.interner[side[number as usize]]) {
            text.push(mark);
            text.push_str(line);
            if !line.ends_with('\n') {
                text.push_str("\n\\ No newline at end of file\n");
            }
        }
    }
}

fn span(lines: Range<u32>) -> String {
    match lines.len() {
        0 => format!("{},0", lines.start),
        1 => lines.end.to_string(),
        count => format!("{},{count}", lines.start + 1),
    }
}
