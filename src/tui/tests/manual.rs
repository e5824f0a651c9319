//! The manual's key reference is made from the key table.

use super::look;
use crate::tui::keys::TABLE;

const BEGIN: &str = "<!-- Made from src/tui/keys.rs. To update it: UPDATE_DOCS=1 cargo test -->\n";
const END: &str = "<!-- End of the keys. -->\n";

#[test]
fn the_key_reference_is_current() {
    let (keymap, mut reference) = (look().keymap, String::new());
    for (group, bindings) in TABLE {
        reference += &format!("\n| {group} | Keys | Name in config |\n|---|---|---|\n");
        for binding in *bindings {
            let keys: Vec<_> = keymap.keys(binding.action).map(|key| format!("`{key}`")).collect();
            reference +=
                &format!("| {} | {} | `{}` |\n", binding.help, keys.join(" "), binding.action);
        }
    }
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/dashboard.md");
    let manual = std::fs::read_to_string(path).unwrap();
    let (before, after) = (manual.split_once(BEGIN).unwrap().0, manual.split_once(END).unwrap().1);
    let current = format!("{before}{BEGIN}{reference}\n{END}{after}");
    if std::env::var_os("UPDATE_DOCS").is_some() {
        std::fs::write(path, &current).unwrap();
    } else {
        assert!(
            manual == current,
            "docs/dashboard.md is out of date; run UPDATE_DOCS=1 cargo test"
        );
    }
}
