//! Changes config.toml, and keeps the user's comments and order.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::Path;

use toml_edit::{Decor, DocumentMut, Item, RawString, Table, TableLike, Value};

use super::file::read_text_if_any;
use super::{ConfigError, Settings, settings_file};

/// A commented config.toml in which nothing is set.
pub const TEMPLATE: &str = include_str!("template.toml");

/// A key and its new value. `None` removes it.
type Change<'a> = (&'a str, Option<Value>);

/// Changes keys of the table at `path`. The home must exist.
///
/// The file is replaced whole, and only by a text that loads.
pub fn set(home: &Path, path: &[&str], keys: Vec<Change>) -> Result<(), ConfigError> {
    let file = settings_file(home);
    let invalid = |message: String| ConfigError::invalid(&file, message);
    let unwritable = |error: io::Error| invalid(format!("cannot write it: {error}"));
    let _turn = File::open(home).and_then(|dir| dir.lock().map(|()| dir)).map_err(unwritable)?;
    let before = read_text_if_any(&file)?;
    let (head, tables) = split_head(&before, path.first().copied().unwrap_or_default());
    let mut document: DocumentMut = tables.parse().map_err(|error| invalid(format!("{error}")))?;
    let is_new = path.iter().try_fold(document.as_item(), |item, name| item.get(name)).is_none();
    if is_new && keys.iter().all(|(_, value)| value.is_none()) {
        return Ok(());
    }
    let mut table: &mut dyn TableLike = document.as_table_mut();
    for name in path {
        let mut new = Table::new();
        new.set_implicit(true);
        let inner = table.entry(name).or_insert(Item::Table(new)).as_table_like_mut();
        table = inner.ok_or_else(|| invalid(format!("`{name}` is not a table")))?;
    }
    let orphans: String = keys.into_iter().map(|change| apply(table, change)).collect();
    let gap = if tables.is_empty() && !head.trim().is_empty() { "\n" } else { "" };
    let mut after = format!("{head}{gap}{document}{orphans}");
    if before.contains("\r\n") {
        after = after.replace("\r\n", "\n").replace('\n', "\r\n");
    }
    Settings::parse(&after, &file)?;
    replace(&file, &after).map_err(unwritable)
}

/// Returns the comments of a key that it removed, which move to the end of the file.
fn apply(table: &mut dyn TableLike, (key, value): Change) -> String {
    let old = table.get(key).and_then(Item::as_value).map(|old| old.decor().clone());
    if let Some(mut new) = value {
        *new.decor_mut() = old.unwrap_or_default();
        *table.entry(key).or_insert(Item::None) = Item::Value(new);
        return String::new();
    }
    let above = table.key(key).and_then(|key| key.leaf_decor().prefix().cloned());
    table.remove(key);
    let texts =
        above.iter().chain(old.as_ref().and_then(Decor::suffix)).filter_map(RawString::as_str);
    texts.filter(|text| text.contains('#')).map(|text| format!("{}\n", text.trim())).collect()
}

/// Sets aside the top-level keys and comments, which a new table must not get in front of, unless
/// they say something about `table`.
fn split_head<'a>(text: &'a str, table: &str) -> (&'a str, &'a str) {
    let above: Vec<&str> =
        text.split_inclusive('\n').take_while(|line| !line.starts_with('[')).collect();
    // A comment right above a table is that table's.
    let own = above.iter().rposition(|line| line.trim().is_empty()).map_or(0, |blank| blank + 1);
    let whole = above.concat().len() == text.len();
    let (head, tables) =
        text.split_at(if whole { text.len() } else { above[..own].concat().len() });
    let apart = head.parse::<DocumentMut>().is_ok_and(|head| !head.contains_key(table));
    if apart { (head, tables) } else { ("", text) }
}

/// Through a symbolic link, since dotfiles often are one.
fn replace(file: &Path, text: &str) -> io::Result<()> {
    let target = file.canonicalize().unwrap_or_else(|_| file.into());
    let mut next = tempfile::NamedTempFile::new_in(target.parent().unwrap_or(file))?;
    next.write_all(text.as_bytes())?;
    if let Ok(old) = fs::metadata(&target) {
        next.as_file().set_permissions(old.permissions())?;
    }
    next.as_file().sync_all()?;
    next.persist(target).map(drop).map_err(io::Error::from)
}
