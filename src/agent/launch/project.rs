//! What a CLI would have read from the project, had its grants not turned that off: the
//! instructions, and the rules that only forbid.

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};

use serde_json::Value;
use walkdir::{DirEntry, WalkDir};

use crate::config::{Carry, Machine, read_text};

/// The workspace and the folders above it within its repository, outermost first.
pub fn folders(cwd: &Path) -> Vec<&Path> {
    let depth = cwd.ancestors().position(|dir| dir.join(".git").exists()).unwrap_or_default();
    let mut folders: Vec<&Path> = cwd.ancestors().take(depth + 1).collect();
    folders.reverse();
    folders
}

/// The file at `path`, or those below it, in the order of their names.
pub fn files_at(path: &Path, follow_links: bool) -> Vec<PathBuf> {
    let walk = WalkDir::new(path).follow_links(follow_links).sort_by_file_name();
    walk.into_iter().flatten().map(DirEntry::into_path).filter(|file| file.is_file()).collect()
}

/// The text of the named files, and of the Markdown files in the named directories.
pub fn instructions(cwd: &Path, names: &[&String]) -> String {
    let Ok(cwd) = cwd.canonicalize() else { return String::new() };
    let folders = folders(&cwd);
    let named = folders.iter().flat_map(|folder| names.iter().map(|name| folder.join(name)));
    let mut seen = BTreeSet::new();
    let section = |file: PathBuf| {
        file.extension().filter(|extension| *extension == "md")?;
        // A link must not bring a file from outside the project to the model.
        let file = file.canonicalize().ok().filter(|file| file.starts_with(folders[0]))?;
        let text = seen.insert(file.clone()).then(|| read_text(&file))?.ok()?;
        Some(format!("# The project's instructions, from {}\n\n{text}\n\n", file.display()))
    };
    named.flat_map(|path| files_at(&path, false)).filter_map(section).collect()
}

/// The rules that `carry` points to. A file that can't be read is an error, since a worker must
/// not start without a rule that was meant to hold it.
pub fn rules(machine: &Machine, cwd: &Path, carry: &Carry) -> io::Result<Vec<String>> {
    let mut rules = Vec::new();
    for folder in folders(cwd) {
        let full = |name: &str| folder.join(machine.expand(name)).components().collect::<PathBuf>();
        for file in carry.files.iter().map(|name| full(name)).filter(|file| file.is_file()) {
            let settings = settings(&file)?;
            for path in &carry.paths {
                let found = path.0.iter().fold(&settings, |value, key| &value[key]);
                let listed = found.as_array().into_iter().flatten().filter_map(Value::as_str);
                let table = found.as_object().into_iter().flatten();
                let forbids = |value| carry.values.is_empty() || carry.values.contains(value);
                let keys = table.filter(|(_, value)| forbids(*value));
                rules.extend(listed.chain(keys.map(|(key, _)| key.as_str())).map(|rule| {
                    if carry.are_paths { full(rule).display().to_string() } else { rule.into() }
                }));
            }
        }
    }
    Ok(rules)
}

fn settings(file: &Path) -> io::Result<Value> {
    let text = read_text(file).map_err(io::Error::other)?;
    // A sandbox's placeholder is empty, which reads as null.
    jsonc_parser::parse_to_serde_value(&text, &Default::default()).map_err(|error| {
        io::Error::other(format!("cannot read the deny rules in {}: {error}", file.display()))
    })
}

#[cfg(test)]
mod tests {
    use std::fs;

    use serde_json::json;

    use super::*;

    fn project(files: &[(&str, &str)]) -> tempfile::TempDir {
        let root = tempfile::tempdir().unwrap();
        for (name, text) in [("app/.git/HEAD", ""), ("app/web/.keep", "")].iter().chain(files) {
            let file = root.path().join(name);
            fs::create_dir_all(file.parent().unwrap()).unwrap();
            fs::write(file, text).unwrap();
        }
        root
    }

    #[test]
    fn instructions_come_once_each_and_only_from_the_repository() {
        let root = project(&[
            ("A.md", "above"),
            ("app/A.md", "outer"),
            ("app/web/A.md", "inner"),
            ("app/web/rules/deep/style.md", "rule"),
        ]);
        let cwd = root.path().join("app/web");
        std::os::unix::fs::symlink("A.md", cwd.join("B.md")).unwrap();
        std::os::unix::fs::symlink("../../A.md", cwd.join("C.md")).unwrap();
        let names = ["A.md", "B.md", "C.md", "rules"].map(String::from);
        let text = instructions(&cwd, &names.each_ref());
        let said = text.lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
        assert_eq!(said.collect::<Vec<_>>(), ["outer", "inner", "rule"]);
    }

    #[test]
    fn only_rules_that_forbid_are_carried_and_a_broken_file_is_named() {
        let carried = |text: &str| {
            let root = project(&[("app/s.json", text)]);
            let carry = json!({"files": ["s.json"], "paths": ["deny", "bash"], "values": ["deny"]});
            let carry = serde_json::from_value(carry).unwrap();
            rules(&Machine::default(), &root.path().join("app/web"), &carry)
        };
        let text = "\u{feff}// Ours.\r\n{\"deny\": [\"a\"], \"bash\": {\"b\": \"allow\", \"c\": \"deny\",}}";
        assert_eq!(carried(text).unwrap(), ["a", "c"]);
        assert!(carried("").unwrap().is_empty());
        assert!(carried("{\"deny\": [").unwrap_err().to_string().contains("s.json"));
    }
}
