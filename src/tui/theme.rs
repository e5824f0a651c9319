//! Themes: one style for each role, read from a TOML file.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use ratatui::style::{Color, Modifier, Style};

use super::text::Ink;

pub const BUILT_IN: [(&str, &str); 5] = [
    ("default", include_str!("../../themes/default.toml")),
    ("dark", include_str!("../../themes/dark.toml")),
    ("light", include_str!("../../themes/light.toml")),
    ("high-contrast", include_str!("../../themes/high-contrast.toml")),
    ("colorblind", include_str!("../../themes/colorblind.toml")),
];

/// For a terminal without colour, whatever the theme.
const MONOCHROME: &str = r#"
    dim = "dim"
    border = "dim"
    heading = "bold"
    accent = "bold"
    failed = "bold"
    selection = "reversed"
    found = "bold underlined"
"#;

#[derive(Debug, thiserror::Error)]
pub enum ThemeError {
    #[error("no theme is named {name:?}; choose from {known}, or write {}", path.display())]
    Unknown { name: String, known: String, path: PathBuf },
    #[error("{}: {problem}", path.display())]
    Invalid { path: PathBuf, problem: String },
}

/// How many colours the terminal shows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Depth {
    None,
    Ansi16,
    Ansi256,
    Rgb,
}

impl Depth {
    pub fn detect(env: impl Fn(&str) -> Option<String>) -> Self {
        let var = |name| env(name).unwrap_or_default();
        if !var("NO_COLOR").is_empty() || var("TERM") == "dumb" {
            Self::None
        } else if matches!(&*var("COLORTERM"), "truecolor" | "24bit") {
            Self::Rgb
        } else if var("TERM").contains("256color") {
            Self::Ansi256
        } else {
            Self::Ansi16
        }
    }

    fn nearest(self, color: Color) -> Color {
        let exact: anstyle::Color = match (color, self) {
            (Color::Rgb(r, g, b), Self::Ansi16 | Self::Ansi256) => (r, g, b).into(),
            (Color::Indexed(index), Self::Ansi16) => index.into(),
            _ => return color,
        };
        let indexed = match self {
            Self::Ansi256 => anstyle_lossy::color_to_xterm(exact),
            _ => anstyle_lossy::color_to_ansi(exact, Default::default()).into(),
        };
        Color::Indexed(indexed.index())
    }
}

#[derive(Clone, Debug, Default)]
pub struct Theme(BTreeMap<Ink, Style>);

impl Theme {
    /// The user's `<dir>/<name>.toml`, else the built-in theme of that name.
    pub fn load(name: &str, dir: &Path, depth: Depth) -> Result<Self, ThemeError> {
        let path = dir.join(format!("{name}.toml"));
        let invalid = |problem| ThemeError::Invalid { path: path.clone(), problem };
        let source = if path.is_file() {
            crate::config::read_text(&path).map_err(|error| invalid(error.to_string()))?
        } else if let Some((_, source)) = BUILT_IN.iter().find(|theme| theme.0 == name) {
            (*source).to_owned()
        } else {
            let known = BUILT_IN.map(|theme| theme.0).join(", ");
            return Err(ThemeError::Unknown { name: name.to_owned(), known, path });
        };
        // A file may set only some roles, so it is laid over the default.
        let theme = Self::default().with(BUILT_IN[0].1, depth).and_then(|t| t.with(&source, depth));
        let theme = theme.map_err(invalid)?;
        Ok(if depth == Depth::None { Self::monochrome() } else { theme })
    }

    pub fn monochrome() -> Self {
        Self::default().with(MONOCHROME, Depth::None).unwrap_or_default()
    }

    pub fn style(&self, ink: Ink) -> Style {
        self.0.get(&ink).copied().unwrap_or_default()
    }

    fn with(mut self, source: &str, depth: Depth) -> Result<Self, String> {
        let entries: BTreeMap<Ink, String> = toml::from_str(source).map_err(|it| it.to_string())?;
        for (ink, words) in entries {
            let style =
                parse_style(&words, depth).map_err(|problem| format!("{ink}: {problem}"))?;
            self.0.insert(ink, style);
        }
        Ok(self)
    }
}

/// Reads words such as `bold white on #1e2030`.
fn parse_style(words: &str, depth: Depth) -> Result<Style, String> {
    let color = |word: &str| match word {
        "default" => Ok(Color::Reset),
        _ => word.parse().map(|color| depth.nearest(color)).map_err(|_| {
            format!("{word:?} is not a colour name, a number to 255, #rrggbb or an attribute")
        }),
    };
    let mut style = Style::new();
    let mut words = words.split_whitespace();
    while let Some(word) = words.next() {
        style = match Modifier::from_name(&word.to_uppercase()) {
            Some(modifier) => style.add_modifier(modifier),
            None if word == "on" => style.bg(color(words.next().unwrap_or_default())?),
            None => style.fg(color(word)?),
        };
    }
    Ok(style)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn built_in(name: &str, depth: Depth) -> String {
        format!("{:?}", Theme::load(name, Path::new("/nonexistent"), depth).unwrap())
    }

    #[test]
    fn rgb_reaches_only_terminals_that_announce_it() {
        assert!(built_in("dark", Depth::Rgb).contains("Rgb"));
        for (name, _) in BUILT_IN {
            assert!(!built_in(name, Depth::Ansi256).contains("Rgb"), "{name}");
            assert_eq!(built_in(name, Depth::None), format!("{:?}", Theme::monochrome()));
        }
        let Color::Indexed(index) = Depth::Ansi16.nearest(Color::Rgb(250, 90, 90)) else {
            panic!()
        };
        assert_eq!(index, 9);
    }

    #[test]
    fn depth_follows_the_environment() {
        let detect = |vars: &[(&str, &str)]| {
            Depth::detect(|name| vars.iter().find(|var| var.0 == name).map(|var| var.1.to_owned()))
        };
        assert_eq!(detect(&[("TERM", "xterm")]), Depth::Ansi16);
        assert_eq!(detect(&[("TERM", "tmux-256color"), ("NO_COLOR", "")]), Depth::Ansi256);
        assert_eq!(detect(&[("COLORTERM", "truecolor")]), Depth::Rgb);
        assert_eq!(detect(&[("COLORTERM", "truecolor"), ("NO_COLOR", "1")]), Depth::None);
    }

    #[test]
    fn the_default_keeps_the_terminals_own_background_and_palette() {
        let theme = built_in("default", Depth::Rgb);
        assert!(!theme.contains("Rgb") && !theme.contains("Indexed") && !theme.contains(".on_"));
    }

    #[test]
    fn a_users_file_replaces_a_built_in_and_may_be_partial() {
        let dir = tempfile::tempdir().unwrap();
        let file = dir.path().join("dark.toml");
        std::fs::write(&file, "\u{feff}done = \"bold blue on 17\"\r\n\r\n").unwrap();
        let theme = Theme::load("dark", dir.path(), Depth::Rgb).unwrap();
        assert_eq!(theme.style(Ink::Done), Style::new().bold().blue().bg(Color::Indexed(17)));
        assert_eq!(theme.style(Ink::Failed).fg, Some(Color::Red));

        std::fs::write(&file, "done = \"blew\"").unwrap();
        let error = Theme::load("dark", dir.path(), Depth::Rgb).unwrap_err().to_string();
        assert!(error.contains("dark.toml: done: \"blew\" is not a colour"), "{error}");

        std::fs::write(&file, "dome = \"blue\"").unwrap();
        let error = Theme::load("dark", dir.path(), Depth::Rgb).unwrap_err().to_string();
        assert!(error.contains("`dome`") && error.contains("`done`"), "{error}");
        assert_eq!(Theme::monochrome().style(Ink::Selection), Style::new().reversed());
    }
}
