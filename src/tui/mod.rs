//! The dashboard. `feed` reads, `app` decides, `pages` draw, and `runtime` joins them.

mod app;
mod data;
mod desktop;
mod feed;
mod input;
mod keys;
mod pages;
mod panes;
mod perform;
mod runtime;
mod terminal;
#[cfg(test)]
mod tests;
mod text;
mod theme;
mod ui;

use std::io;

use jiff::tz::TimeZone;
use ratatui::layout::Rect;

use self::app::App;
use self::feed::Feed;
use self::keys::{Keymap, KeysError};
use self::theme::{Depth, Theme, ThemeError};
use self::ui::Look;
use crate::catalog::Scope;
use crate::config::{self, ConfigError};
use crate::program::Id;
use crate::store::Home;
use crate::view::{Commands, Glyphs};

#[derive(Debug, thiserror::Error)]
pub enum SetupError {
    #[error(transparent)]
    Config(#[from] ConfigError),
    #[error(transparent)]
    Theme(#[from] ThemeError),
    #[error(transparent)]
    Keys(#[from] KeysError),
}

#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Opens on this run instead of the list.
    pub run: Option<Id>,
    /// Replays the run up to this event.
    pub at: Option<u64>,
    /// In place of the one in config.
    pub theme: Option<String>,
    pub read_only: bool,
}

pub struct Dashboard {
    home: Home,
    commands: Commands,
    app: App,
}

impl Dashboard {
    pub fn new(home: &Home, commands: Commands, options: Options) -> Result<Self, SetupError> {
        let settings = config::Settings::load(home.path())?;
        let theme = options.theme.as_deref().or(settings.theme.as_deref()).unwrap_or("default");
        let depth = Depth::detect(|name| std::env::var(name).ok());
        let look = Look {
            theme: Theme::load(theme, &home.path().join("themes"), depth)?,
            glyphs: Glyphs::from_env(),
            keymap: Keymap::new(&settings.keys)?,
            zone: TimeZone::system(),
            commands: commands.clone(),
            read_only: options.read_only,
        };
        let app = App::new(look, options.run, options.at, settings.mouse.unwrap_or(true));
        Ok(Self { home: home.clone(), commands, app })
    }

    /// Takes the terminal until the user leaves.
    pub fn open(self) -> io::Result<()> {
        runtime::run(self)
    }

    /// One frame as plain text.
    pub fn frame(mut self, width: u16, height: u16) -> String {
        let scope = if self.app.want().run.is_some() { Scope::Current } else { Scope::All };
        let mut feed = Feed::new(&self.home, self.commands, scope);
        ui::as_text(&feed.settle(&mut self.app, Rect::new(0, 0, width, height)))
    }
}
