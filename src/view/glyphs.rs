//! Status marks, and what stands in for them where a terminal can't draw them.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

/// How something stands, in one column. Colour only repeats what the mark says.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Mark {
    #[default]
    Pending,
    Active,
    Waiting,
    Done,
    /// Finished, with work left over.
    Partial,
    Failed,
    Blocked,
    Skipped,
    Warning,
    Again,
    Moved,
    Note,
}

impl Mark {
    /// The still form. On screen, [`Glyphs::spinner`] animates `Active`.
    pub fn symbol(self) -> &'static str {
        match self {
            Self::Pending => "○",
            Self::Active => "▶",
            Self::Waiting => "⧖",
            Self::Done => "✓",
            Self::Partial => "◐",
            Self::Failed => "✗",
            Self::Blocked => "⊘",
            Self::Skipped => "·",
            Self::Warning => "⚠",
            Self::Again => "↻",
            Self::Moved => "↺",
            Self::Note => "●",
        }
    }
}

/// What a terminal can draw. Everything is written in Unicode, then passed through this table.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Glyphs {
    Unicode,
    /// The font lacks Braille and symbols, but has box drawing.
    AsciiMarks,
    /// The locale isn't UTF-8.
    Ascii,
}

impl Glyphs {
    pub fn from_env() -> Self {
        Self::detect(|name| std::env::var(name).ok())
    }

    pub fn detect(env: impl Fn(&str) -> Option<String>) -> Self {
        let var = |name: &str| env(name).filter(|value| !value.is_empty());
        let is_on = |name: &str| var(name).is_some_and(|value| value != "0" && value != "false");
        let locale = ["LC_ALL", "LC_CTYPE", "LANG"].into_iter().find_map(var).unwrap_or_default();
        let is_utf8 = locale.to_lowercase().replace('-', "").contains("utf8");
        let lacks_symbols = var("TERM_PROGRAM").as_deref() == Some("Apple_Terminal")
            || matches!(var("TERM").as_deref(), Some("dumb" | "linux"));

        let forced_ascii = is_on("BULLSWARM_ASCII");
        if is_on("BULLSWARM_UNICODE") && !forced_ascii {
            Self::Unicode
        } else if !is_utf8 {
            Self::Ascii
        } else if forced_ascii || lacks_symbols {
            Self::AsciiMarks
        } else {
            Self::Unicode
        }
    }

    pub fn spinner(self, tick: usize) -> &'static str {
        let frames: &[&str] = match self {
            Self::Unicode => &["⠋", "⠙", "⠹", "⠸", "⠼", "⠴", "⠦", "⠧", "⠇", "⠏"],
            Self::AsciiMarks | Self::Ascii => &["|", "/", "-", "\\"],
        };
        frames[tick % frames.len()]
    }

    /// The one-column stand-in for `c`, if it needs one.
    pub fn stand_in(self, c: char) -> Option<char> {
        match self {
            Self::Unicode => None,
            Self::AsciiMarks => symbol_in_ascii(c),
            Self::Ascii => symbol_in_ascii(c).or_else(|| punctuation_in_ascii(c)),
        }
    }

    /// `text` for plain output. Letters outside ASCII stay, so that paths still paste.
    pub fn apply(self, text: &str) -> Cow<'_, str> {
        if self == Self::Unicode || text.is_ascii() {
            return text.into();
        }
        text.chars().map(|c| self.stand_in(c).unwrap_or(c)).collect()
    }
}

fn symbol_in_ascii(c: char) -> Option<char> {
    Some(match c {
        '○' => 'o',
        '⧖' => ':',
        '✓' => '+',
        '✗' | '×' => 'x',
        '⊘' => '#',
        '◐' | '↻' | '↺' | '≈' => '~',
        '⚠' => '!',
        '●' | '◆' | '\u{2800}'..='\u{28ff}' => '*',
        '▶' | '▸' | '→' => '>',
        '◂' | '←' => '<',
        '↑' => '^',
        '↓' => 'v',
        _ => return None,
    })
}

fn punctuation_in_ascii(c: char) -> Option<char> {
    Some(match c {
        '·' | '–' | '—' | '─' => '-',
        '━' | '▒' => '=',
        '…' | '░' | '╌' => '.',
        '›' => '>',
        '•' => '*',
        '‘' | '’' => '\'',
        '“' | '”' => '"',
        '│' | '┃' | '▎' => '|',
        '\u{2500}'..='\u{257f}' => '+',
        '\u{2580}'..='\u{259f}' | '■' => '#',
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn detect(vars: &str) -> Glyphs {
        let pairs = || vars.split(' ').filter_map(|pair| pair.split_once('='));
        Glyphs::detect(|name| pairs().find(|pair| pair.0 == name).map(|pair| pair.1.to_owned()))
    }

    #[test]
    fn follows_the_terminal_the_locale_and_the_overrides() {
        for (vars, expected) in [
            ("LANG=en_GB.UTF-8 TERM=xterm-256color", Glyphs::Unicode),
            ("LC_ALL= LC_CTYPE=C.utf8", Glyphs::Unicode),
            ("LANG=C.UTF-8 TERM_PROGRAM=Apple_Terminal", Glyphs::AsciiMarks),
            ("LANG=C.UTF-8 TERM=linux", Glyphs::AsciiMarks),
            ("LANG=C.UTF-8 TERM=dumb", Glyphs::AsciiMarks),
            ("LANG=C.UTF-8 BULLSWARM_ASCII=1", Glyphs::AsciiMarks),
            ("LANG=C.UTF-8 BULLSWARM_ASCII=0", Glyphs::Unicode),
            ("LANG=C.UTF-8 BULLSWARM_ASCII=1 BULLSWARM_UNICODE=1", Glyphs::AsciiMarks),
            ("TERM_PROGRAM=Apple_Terminal BULLSWARM_UNICODE=1", Glyphs::Unicode),
            ("LC_ALL=C LANG=C.UTF-8", Glyphs::Ascii),
            ("TERM=xterm", Glyphs::Ascii),
        ] {
            assert_eq!(detect(vars), expected, "{vars}");
        }
    }

    #[test]
    fn borders_outlast_the_marks() {
        let line = "│ ✓ ✗ ⧖ ⊘ ○ · né";
        assert_eq!(Glyphs::Unicode.apply(line), line);
        assert_eq!(Glyphs::AsciiMarks.apply(line), "│ + x : # o · né");
        assert_eq!(Glyphs::Ascii.apply(line), "| + x : # o - né");
        assert_eq!((0..4).map(|tick| Glyphs::Ascii.spinner(tick)).collect::<String>(), "|/-\\");
    }
}
