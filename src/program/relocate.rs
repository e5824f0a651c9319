//! Points a step that names the user's directory at a worktree instead.

use std::path::Path;

use super::{Evidence, Step};

impl Step {
    pub fn moved(&self, from: &Path, to: &Path) -> Self {
        let (from, to) = (from.to_string_lossy(), to.to_string_lossy());
        // A shell line may hold the path bare or quoted, and only a plain word is right for both.
        let is_plain = shlex::try_quote(&to).is_ok_and(|quoted| quoted == to);
        let in_shell = if is_plain { &to } else { "." };
        let mut step = self.clone();
        step.prompt = step.prompt.map(|prompt| with_path_replaced(&prompt, &from, &to));
        step.run = step.run.map(|line| with_path_replaced(&line, &from, in_shell));
        for check in &mut step.evidence {
            if let Evidence::Command { cmd, .. } = check {
                *cmd = with_path_replaced(cmd, &from, in_shell);
            }
        }
        step
    }
}

/// Replaces the directory `from`, but no other whose name merely begins or ends like it.
fn with_path_replaced(text: &str, from: &str, to: &str) -> String {
    let in_name = |c: char| c.is_alphanumeric() || matches!(c, '-' | '_');
    let (mut replaced, mut copied) = (String::new(), 0);
    for (at, _) in text.match_indices(from) {
        let (before, after) = (&text[..at], &text[at + from.len()..]);
        if !before.ends_with(in_name) && !after.trim_start_matches('.').starts_with(in_name) {
            replaced.extend([&text[copied..at], to]);
            copied = at + from.len();
        }
    }
    replaced + &text[copied..]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_directory_itself_is_replaced() {
        let text =
            "cd /srv/cal && cat '/srv/cal/a' /srv/cal2 /srv/cal.bak /x/srv/cal. In /srv/cal.";
        let moved = "cd /w && cat '/w/a' /srv/cal2 /srv/cal.bak /x/srv/cal. In /w.";
        assert_eq!(with_path_replaced(text, "/srv/cal", "/w"), moved);
    }
}
