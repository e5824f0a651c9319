//! The one key table. It feeds the handlers, the footer, the help, the palette and the manual.

use std::collections::BTreeMap;

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use strum::{Display, EnumString};

pub struct Binding {
    pub action: Action,
    /// The default keys, separated by spaces. The footer shows the first.
    keys: &'static str,
    /// A word for the footer.
    pub label: &'static str,
    pub help: &'static str,
}

/// Declares [`Action`] and [`TABLE`] from one list.
macro_rules! actions {
    ($($group:literal { $($action:ident: $keys:literal, $label:literal, $help:literal;)* })*) => {
        /// Something a key does. Its kebab-case name is its name in config.toml.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumString)]
        #[strum(serialize_all = "kebab-case")]
        pub enum Action { $($($action,)*)* }

        pub const TABLE: &[(&str, &[Binding])] = &[$(($group, &[
            $(Binding { action: Action::$action, keys: $keys, label: $label, help: $help },)*
        ]),)*];
    };
}

actions! {
    "Move" {
        Up: "up k", "up", "Move up";
        Down: "down j", "move", "Move down";
        PageUp: "ctrl-u pgup", "page up", "Move up half a screen";
        PageDown: "ctrl-d pgdn space", "page", "Move down half a screen";
        Top: "g home", "top", "Go to the top";
        Bottom: "G end", "follow", "Go to the end, and follow it";
        Open: "enter l right", "open", "Open the selection";
        Back: "esc h left", "back", "Go back, or end a search or replay";
        NextTab: "tab ]", "switch", "Go to the next tab or pane";
        PreviousTab: "shift-tab [", "previous tab", "Go to the previous tab or pane";
        Find: "/", "find", "Filter a list, or search text";
        NextMatch: "n", "next", "Go to the next match";
        PreviousMatch: "N", "previous", "Go to the previous match";
    }
    "Look" {
        NeedsYou: "!", "needs you", "Open the next thing that needs you";
        Toggle: "t", "phases", "Switch between Timeline and Phases";
        Planner: "o", "planner", "Open the planner's overview";
        Technical: "v", "technical", "Show technical state and history";
        OtherAttempt: "a", "attempt", "Show another attempt of the step";
        Changes: "d", "diff", "Show the changes, file by file";
        Schedule: "s", "schedule", "Show the steps on a time axis";
        Earlier: ",", "earlier", "Replay: one event earlier";
        Later: ".", "later", "Replay: one event later";
        MuchEarlier: "<", "ten earlier", "Replay: ten events earlier";
        MuchLater: ">", "ten later", "Replay: ten events later";
        Quota: "u", "quota", "Show each pool's quota";
        Spend: "$", "spend", "Show what was spent";
    }
    "Act" {
        Continue: "C", "continue", "Continue a gate, or grant rounds";
        Rerun: "R", "rerun", "Rerun the step";
        RerunElsewhere: "E", "elsewhere", "Rerun the step on another pool";
        Restart: "X", "restart", "Stop the step's agent and start again";
        Accept: "A", "accept", "Accept a failed step, with a reason";
        Revalidate: "V", "revalidate", "Check the step again, with no agent";
        Rewind: "W", "rewind", "Rewind the files to before the step";
        Redrive: "D", "redrive", "Run the failed and unstarted steps";
        Steer: "S", "steer", "Steer: leave guidance for the planner";
        Pause: "p", "pause", "Pause the run";
        Resume: "P", "resume", "Resume the run";
        Cancel: "c", "cancel", "Cancel the run";
        NewGoal: "+", "new goal", "Start a new goal";
    }
    "General" {
        Edit: "e", "edit", "Open the file in your editor";
        Copy: "y", "copy", "Copy the id, path or command";
        Palette: ":", "commands", "Find a command or a run";
        Help: "?", "help", "List the keys";
        Refresh: "r", "refresh", "Read everything again";
        Mouse: "m", "mouse", "Release or capture the mouse";
        Repaint: "ctrl-l", "repaint", "Repaint the screen";
        Suspend: "ctrl-z", "suspend", "Suspend to the shell";
        Quit: "q ctrl-c", "detach", "Detach; the runs go on";
    }
}

pub fn bindings() -> impl Iterator<Item = &'static Binding> {
    TABLE.iter().flat_map(|(_, bindings)| *bindings)
}

impl Action {
    fn is_in(self, group: &str) -> bool {
        TABLE.iter().any(|it| it.0 == group && it.1.iter().any(|binding| binding.action == self))
    }

    /// It changes a run, or starts one.
    pub fn acts(self) -> bool {
        self.is_in("Act")
    }

    pub fn moves(self) -> bool {
        self.is_in("Move")
    }

    pub fn label(self) -> &'static str {
        bindings().find(|binding| binding.action == self).map_or("", |binding| binding.label)
    }
}

const NAMED_KEYS: [(&str, KeyCode); 15] = [
    ("up", KeyCode::Up),
    ("down", KeyCode::Down),
    ("left", KeyCode::Left),
    ("right", KeyCode::Right),
    ("enter", KeyCode::Enter),
    ("esc", KeyCode::Esc),
    ("tab", KeyCode::Tab),
    ("shift-tab", KeyCode::BackTab),
    ("space", KeyCode::Char(' ')),
    ("backspace", KeyCode::Backspace),
    ("delete", KeyCode::Delete),
    ("home", KeyCode::Home),
    ("end", KeyCode::End),
    ("pgup", KeyCode::PageUp),
    ("pgdn", KeyCode::PageDown),
];

#[derive(Debug, thiserror::Error)]
pub enum KeysError {
    #[error("[keys] in config.toml: {0:?} is not an action; docs/dashboard.md lists them")]
    UnknownAction(String),
    #[error("[keys] in config.toml: {0:?} is not a key; write one like x, ctrl-x, alt-x or enter")]
    UnknownKey(String),
    #[error("[keys] in config.toml: {key} would mean both {first} and {second}; remap one of them")]
    Clash { key: String, first: Action, second: Action },
}

type Key = (KeyCode, KeyModifiers);

pub(super) fn parse_key(name: &str) -> Option<Key> {
    let (modifiers, name) = match name.split_once('-') {
        Some(("ctrl", rest)) => (KeyModifiers::CONTROL, rest),
        Some(("alt", rest)) => (KeyModifiers::ALT, rest),
        _ => (KeyModifiers::NONE, name),
    };
    let named = NAMED_KEYS.iter().find(|key| key.0 == name).map(|key| key.1);
    Some((named.or_else(|| name.parse().ok().map(KeyCode::Char))?, modifiers))
}

/// The table, with the user's changes.
#[derive(Clone, Debug)]
pub struct Keymap(Vec<(Key, String, Action)>);

impl Keymap {
    /// `remapped` gives actions new keys in place of their own.
    pub fn new(remapped: &BTreeMap<String, Vec<String>>) -> Result<Self, KeysError> {
        if let Some(name) = remapped.keys().find(|name| name.parse::<Action>().is_err()) {
            return Err(KeysError::UnknownAction(name.clone()));
        }
        let mut keys: Vec<(Key, String, Action)> = Vec::new();
        for Binding { action, keys: defaults, .. } in bindings() {
            let defaults = || defaults.split(' ').map(str::to_owned).collect();
            for name in remapped.get(&action.to_string()).cloned().unwrap_or_else(defaults) {
                let key = parse_key(&name).ok_or_else(|| KeysError::UnknownKey(name.clone()))?;
                if let Some((_, _, first)) = keys.iter().find(|taken| taken.0 == key) {
                    return Err(KeysError::Clash { key: name, first: *first, second: *action });
                }
                keys.push((key, name, *action));
            }
        }
        Ok(Self(keys))
    }

    pub fn action(&self, event: KeyEvent) -> Option<Action> {
        // A letter's case already says whether Shift was down.
        let pressed = (event.code, event.modifiers - KeyModifiers::SHIFT);
        self.0.iter().find(|entry| entry.0 == pressed).map(|entry| entry.2)
    }

    pub fn keys(&self, action: Action) -> impl Iterator<Item = &str> {
        self.0.iter().filter(move |entry| entry.2 == action).map(|entry| &*entry.1)
    }

    /// The key that a hint shows.
    pub fn hint(&self, action: Action) -> &str {
        match (self.keys(action).next(), self.keys(Action::Up).next()) {
            (Some("down"), Some("up")) => "↑↓",
            (key, _) => key.unwrap_or_default(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn remap(action: &str, key: &str) -> Result<Keymap, KeysError> {
        Keymap::new(&BTreeMap::from([(action.to_owned(), vec![key.to_owned()])]))
    }

    #[test]
    fn a_remapped_action_leaves_its_old_key() {
        let keymap = remap("cancel", "ctrl-x").unwrap();
        let ctrl_x = KeyEvent::new(KeyCode::Char('x'), KeyModifiers::CONTROL);
        assert_eq!(keymap.action(ctrl_x), Some(Action::Cancel));
        assert_eq!(keymap.action(KeyCode::Char('c').into()), None);
        assert_eq!(keymap.hint(Action::Cancel), "ctrl-x");
    }

    #[test]
    fn mistakes_name_their_cause() {
        let error = |action, key| remap(action, key).unwrap_err().to_string();
        assert!(error("cancle", "x").contains("\"cancle\" is not an action"));
        assert!(error("cancel", "hyper-x").contains("\"hyper-x\" is not a key"));
        assert!(error("cancel", "q").contains("q would mean both cancel and quit"));
    }
}
