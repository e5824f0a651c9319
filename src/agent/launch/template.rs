//! Fills a connector's `{placeholders}`.
//!
//! A word, array item or key with a list placeholder is repeated for each member of the list, and
//! left out when the list is empty. What was filled in is never read for placeholders again.

use std::cell::{OnceCell, RefCell};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::project;
use super::scratch::{INPUTS_DIR, REPORT_FILE};
use super::territory::Territory;
use crate::agent::Job;
use crate::config::Config;

pub struct Template<'a> {
    config: &'a Config,
    job: &'a Job,
    pub settings: Value,
    pub carried: BTreeMap<String, Vec<String>>,
    pub scratch: OnceCell<PathBuf>,
    territory: OnceCell<Territory>,
    used: RefCell<Vec<String>>,
}

fn text(path: impl AsRef<Path>) -> String {
    path.as_ref().to_string_lossy().into_owned()
}

impl<'a> Template<'a> {
    pub fn new(config: &'a Config, job: &'a Job) -> Self {
        let (settings, carried, scratch, territory, used) = Default::default();
        Self { config, job, settings, carried, scratch, territory, used }
    }

    fn values(&self, name: &str) -> Option<Vec<String>> {
        let job = self.job;
        let scratch = || {
            let name =
                || std::env::temp_dir().join(format!("bullswarm-{:016x}", fastrand::u64(..)));
            self.scratch.get_or_init(name)
        };
        let territory = || self.territory.get_or_init(|| Territory::of(&job.cwd));
        if let Some(key) = name.strip_prefix("toml.") {
            return Some(vec![toml::Value::try_from(&self.settings[key]).ok()?.to_string()]);
        }
        let one = match name {
            "taskFile" => text(&job.task_file),
            "cwd" => text(&job.cwd),
            "bullswarmDir" => text(&self.config.home),
            "readable" => text(&job.readable),
            "readableName" => text(job.readable.file_name().unwrap_or_default()),
            "inputs" => text(scratch().join(INPUTS_DIR)),
            "reportFile" => text(scratch().join(REPORT_FILE)),
            "level" => job.pick.reasoning.applied?.to_string(),
            "schema" => job.answer_schema.as_ref()?.to_string(),
            "settings" => self.settings.to_string(),
            "command" => return Some(commands(&job.allow.commands)),
            "path" => {
                let full = |path: &String| job.cwd.join(self.config.machine.expand(path));
                let tidy = |path: PathBuf| text(path.components().collect::<PathBuf>());
                return Some(job.allow.paths.iter().map(full).map(tidy).collect());
            }
            "source" => {
                let open = self.values("path")?;
                let sources = territory().sources.iter().map(text);
                return Some(sources.filter(|source| !open.contains(source)).collect());
            }
            "output" => return Some(territory().outputs.iter().map(text).collect()),
            "git" => return Some(territory().git.iter().map(text).collect()),
            "folder" => return Some(project::folders(&job.cwd).into_iter().map(text).collect()),
            _ => return self.carried.get(name).cloned(),
        };
        Some(vec![one])
    }

    pub fn expand(&self, word: &str) -> Vec<String> {
        for (start, _) in word.match_indices('{') {
            let Some((name, rest)) = word[start + 1..].split_once('}') else { break };
            let Some(values) = self.values(name) else { continue };
            self.used.borrow_mut().push(name.into());
            let (head, tails) = (&word[..start], self.expand(rest));
            let join = |value| tails.iter().map(move |tail| format!("{head}{value}{tail}"));
            return values.iter().flat_map(join).collect();
        }
        vec![word.into()]
    }

    pub fn words(&self, words: &[String]) -> Vec<String> {
        words.iter().flat_map(|word| self.expand(word)).collect()
    }

    pub fn json(&self, value: &Value) -> Value {
        let item = |item: &Value| match item {
            Value::String(word) => self.expand(word).into_iter().map(Value::from).collect(),
            other => vec![self.json(other)],
        };
        let field = |(key, value): (&String, &Value)| {
            let value = self.json(value);
            self.expand(key).into_iter().map(move |key| (key, value.clone()))
        };
        match value {
            Value::String(word) => self.expand(word).join(" ").into(),
            Value::Array(items) => items.iter().flat_map(item).collect(),
            Value::Object(fields) => Value::Object(fields.iter().flat_map(field).collect()),
            other => other.clone(),
        }
    }

    pub fn used(&self, name: &str) -> bool {
        self.used.borrow().iter().any(|used| used == name)
    }

    /// The directories that the worker may create, whatever its lane.
    pub fn open(&self) -> Vec<PathBuf> {
        let named = ["path", "output"].into_iter().filter_map(|name| self.values(name));
        named.flatten().map(PathBuf::from).collect()
    }

    pub fn outputs(&self) -> Vec<PathBuf> {
        let territory = self.territory.get().filter(|_| self.used("output"));
        territory.map(|territory| territory.outputs.clone()).unwrap_or_default()
    }
}

/// The commands as a CLI's rules can name them. CLIs check each part of `a && b` by itself, and
/// their rule syntax gives brackets and commas a meaning, so a line with those grants nothing.
fn commands(lines: &[String]) -> Vec<String> {
    let parts = lines.iter().flat_map(|line| match line.contains(['\'', '"', '\\']) {
        true => vec![line.as_str()],
        false => line.split("&&").collect(),
    });
    let plain = |part: &&str| !part.is_empty() && !part.contains(['(', ')', ',', '\n']);
    parts.map(str::trim).filter(plain).map(String::from).collect()
}
