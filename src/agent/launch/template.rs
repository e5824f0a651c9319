//! Fills a connector's `{placeholders}`.
//!
//! A word, array item or key with a list placeholder is repeated for each member of the list, and
//! left out when the list is empty. What was filled in is never read for placeholders again.

use std::cell::{OnceCell, RefCell};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{env, io};

use serde_json::Value;

use super::project;

use super::territory::Territory;
use crate::agent::Job;
use crate::config::{Config, Grant};

pub struct Template<'a> {
    config: &'a Config,
    job: &'a Job,
    /// Where the files go that the connector names outside the run's directory.
    pub scratch: PathBuf,
    settings: Value,
    /// The list placeholders that the grants define.
    lists: BTreeMap<&'a str, Vec<String>>,
    territory: OnceCell<Territory>,
    used: RefCell<Vec<String>>,
}

fn text(path: impl AsRef<Path>) -> String {
    path.as_ref().to_string_lossy().into_owned()
}

impl<'a> Template<'a> {
    pub fn new(config: &'a Config, job: &'a Job, grants: &[&'a Grant]) -> io::Result<Self> {
        let unconfined = grants.iter().flat_map(|grant| grant.unconfined.keys().cloned());
        let mut lists = BTreeMap::from([("unconfined", unconfined.collect())]);
        for (name, carry) in grants.iter().flat_map(|grant| &grant.carry) {
            lists.insert(name, project::rules(&config.machine, &job.cwd, carry)?);
        }
        let scratch = env::temp_dir().join(format!("bullswarm-{:016x}", fastrand::u64(..)));
        let (settings, territory, used) = Default::default();
        let mut template = Self { config, job, scratch, settings, lists, territory, used };
        for grant in grants {
            let more = template.json(&grant.settings);
            merge(&mut template.settings, more);
        }
        Ok(template)
    }

    fn values(&self, name: &str) -> Option<Vec<String>> {
        let job = self.job;
        Some(match name {
            "taskFile" => vec![text(&job.task_file)],
            "cwd" => vec![text(&job.cwd)],
            "bullswarmDir" => vec![text(&self.config.home)],
            "readable" => vec![text(&job.readable)],
            "readableName" => vec![text(job.readable.file_name().unwrap_or_default())],
            "inputs" | "reportFile" => vec![text(self.scratch.join(name))],
            "level" => vec![job.pick.reasoning.applied?.to_string()],
            "schema" => vec![job.answer_schema.as_ref()?.to_string()],
            "settings" => vec![self.settings.to_string()],
            "command" => commands(&job.allow.commands),
            "folder" => project::folders(&job.cwd).iter().map(text).collect(),
            "path" => self.allowed().iter().map(text).collect(),
            "source" => self.territory().sources.iter().map(text).collect(),
            "output" => self.territory().outputs.iter().map(text).collect(),
            "git" => self.territory().git.iter().map(text).collect(),
            _ => match name.strip_prefix("toml.") {
                Some(key) => vec![toml::Value::try_from(&self.settings[key]).ok()?.to_string()],
                None => self.lists.get(name)?.clone(),
            },
        })
    }

    /// The directories that the user lets the worker write.
    pub fn allowed(&self) -> Vec<PathBuf> {
        let full = |path: &String| self.job.cwd.join(self.config.machine.expand(path));
        self.job.allow.paths.iter().map(|path| full(path).components().collect()).collect()
    }

    pub fn territory(&self) -> &Territory {
        self.territory.get_or_init(|| Territory::of(&self.job.cwd, &self.allowed()))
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

    fn json(&self, value: &Value) -> Value {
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
}

/// Objects merge and arrays join. Otherwise the later value wins.
fn merge(into: &mut Value, more: Value) {
    match (into, more) {
        (_, Value::Null) => {}
        (Value::Object(fields), Value::Object(more)) => {
            for (key, value) in more {
                merge(fields.entry(key).or_insert(Value::Null), value);
            }
        }
        (Value::Array(items), Value::Array(more)) => items.extend(more),
        (into, more) => *into = more,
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
