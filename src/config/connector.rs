//! A connector: all that Bullswarm knows about one agent CLI. `docs/connectors.md` is the manual.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use serde::Deserialize;
use serde_json::Value;

use super::{ConfigError, ErrorRule, EventStream, JsonPath, Matcher, MeterRule, Phrase, read_text};
use crate::program::{Effort, Lane, Reasoning};
use crate::run::FailureKind;

/// In the order that breaks ties between pools.
pub const BUILT_IN: &[(&str, &str)] = &[
    ("claude-code", include_str!("../../connectors/claude-code.json")),
    ("codex", include_str!("../../connectors/codex.json")),
    ("opencode", include_str!("../../connectors/opencode.json")),
    ("gemini", include_str!("../../connectors/gemini.json")),
    ("qwen", include_str!("../../connectors/qwen.json")),
    ("copilot", include_str!("../../connectors/copilot.json")),
    ("grok", include_str!("../../connectors/grok.json")),
    ("command-code", include_str!("../../connectors/command-code.json")),
];

/// What holds for every connector, beneath its own entries.
static SHARED: LazyLock<Connector> = LazyLock::new(|| {
    serde_json::from_str(include_str!("../../connectors/shared/failures.json")).unwrap_or_default()
});

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Connector {
    pub name: String,
    bin: Option<String>,
    pub spawn: Spawn,
    /// The user's file. `None` for a built-in.
    #[serde(skip)]
    pub file: Option<PathBuf>,
    #[serde(default = "all_lanes")]
    pub lanes: Vec<Lane>,
    pub capabilities: Vec<String>,
    pub env: BTreeMap<String, String>,
    pub unset_env: Vec<String>,
    /// Variables that make the CLI bill an API key instead of its subscription.
    pub api_key_env: Vec<String>,
    pub sign_in: Option<SignIn>,
    pub accounts: Option<AccountDirs>,
    pub skills: Option<Skills>,
    /// Pools in one group share a sign-in, and so its failures.
    pub credential_group: Option<String>,
    pub model: Option<String>,
    pub known_models: Vec<String>,
    pub model_selection: ModelSelection,
    pub reasoning: ReasoningSpec,
    pub permissions: Vec<Grant>,
    pub sandbox: Option<Sandbox>,
    pub transient_files: Vec<String>,
    pub output_extraction: Extraction,
    pub event_stream: Option<EventStream>,
    pub meter: MeterCommand,
    /// In a conversation that it resumes, its counters go on from where they stood.
    pub running_totals: bool,
    /// Whether a limit on stderr, followed by silence, ends the worker. It does unless `false`.
    pub watch_stderr: Option<bool>,
    /// A reset that names only a time of day is today's, and not that time's next occurrence.
    pub resets_today: bool,
    auth_signatures: Vec<Phrase>,
    quota_signatures: Vec<Phrase>,
    throttle_signatures: Vec<Phrase>,
    model_plan_signatures: Vec<Phrase>,
    passing_signatures: Vec<Phrase>,

    one_model_signatures: Vec<Phrase>,
}

fn all_lanes() -> Vec<Lane> {
    vec![Lane::Analyze, Lane::Build, Lane::Chore]
}

#[derive(Debug, Default, Deserialize)]
pub struct Spawn {
    pub cmd: Vec<String>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SignIn {
    /// Exits 0 when the CLI is signed in.
    pub cmd: Vec<String>,
    /// What the user runs to sign in.
    pub fix: String,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct AccountDirs {
    /// The variable that points the CLI at an account's directory.
    pub env: String,
    /// `~/<prefix><name>` is the account `<name>`, if it holds one of the `markers`.
    pub prefix: Option<String>,
    #[serde(default)]
    pub markers: Vec<String>,
    /// Variables that would sign every account in as the same one.
    #[serde(default)]
    pub unset_env: Vec<String>,
}

/// Where the CLI looks for the user's skills.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Skills {
    pub dir: String,
    /// The same place within an account's own directory.
    pub in_account: Option<String>,
}

#[derive(Debug, Default, Deserialize)]
pub struct ModelSelection {
    pub flag: Option<String>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ReasoningSpec {
    pub flag: Option<String>,
    /// Instead of a flag: arguments with `{level}` in them.
    pub args: Vec<String>,
    levels: Vec<String>,
    pub defaults: BTreeMap<Effort, Reasoning>,
    pub skip_models: Vec<String>,
}

impl ReasoningSpec {
    /// The levels on our scale that the CLI can be given.
    pub fn supported(&self) -> Vec<Reasoning> {
        let usable = self.flag.is_some() || !self.args.is_empty();
        let levels = self.levels.iter().filter_map(|level| level.parse().ok());
        levels.filter(|&level| usable && level != Reasoning::Default).collect()
    }
}

/// A part of a worker's permissions. Every grant whose conditions all hold applies.
#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Grant {
    pub when: Vec<Condition>,
    pub args: Vec<String>,
    pub env: BTreeMap<String, String>,
    /// Merged with the other grants' settings, for `{settings}` and `{toml.<key>}`.
    pub settings: Value,
    /// The project's instruction files, which this grant stops the CLI from reading by itself.
    pub instructions: Vec<String>,
    /// List placeholders, by name, for the rules in settings that this grant turns off.
    pub carry: BTreeMap<String, Carry>,
    /// Workspace files that the CLI runs outside this grant's bounds, and has no switch for. Each
    /// counts when its text matches the regular expression beside it.
    pub unconfined: BTreeMap<String, String>,
    /// What this confines, in words.
    pub says: Option<String>,
}

/// Where a CLI's JSON settings hold rules that forbid something.
#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Carry {
    pub files: Vec<String>,
    /// Each leads to a list of rules, or to a table whose keys are rules.
    pub paths: Vec<JsonPath>,
    /// In a table, the values that forbid. Without any, every key is a rule.
    #[serde(default)]
    pub values: Vec<Value>,
    /// The rules name files from the project's folder, and must be made absolute.
    #[serde(default)]
    pub are_paths: bool,
}

/// Under `bypass`, only `bypass` and `answer` can hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Condition {
    Bypass,
    Confined,
    Read,
    Write,
    Sandbox,
    NoSandbox,
    Network,
    Answer,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Sandbox {
    /// For each operating system that has the sandbox, commands that succeed when it works.
    pub checks: BTreeMap<String, Vec<Vec<String>>>,
    pub fix: String,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Extraction {
    /// `None` means the event stream if there is one, else stdout.
    pub strategy: Option<Strategy>,
    /// For `json-field`.
    pub field: Option<JsonPath>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Strategy {
    Stdout,
    StdoutTail,
    JsonField,
    /// What the CLI wrote to `{reportFile}`.
    File,
    EventStream,
}

/// A command of the CLI's own that reports its usage windows without calling a model.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct MeterCommand {
    pub cmd: Vec<String>,
    /// Lines for its stdin, which stays open until the reply.
    pub send: Vec<Value>,
    pub reply: Matcher,
    pub windows: Vec<MeterRule>,
}

/// Names become parts of file names and of printed commands.
pub fn is_name(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_alphanumeric())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '-' | '_' | '.'))
}

impl Connector {
    /// The user's connector files, in order of name.
    pub fn files_in(home: &Path) -> Vec<PathBuf> {
        let entries = fs::read_dir(home.join("connectors")).into_iter().flatten().flatten();
        let visible = entries.filter(|e| !e.file_name().to_string_lossy().starts_with(['.', '_']));
        let mut files: Vec<PathBuf> = visible.map(|entry| entry.path()).collect();
        files.retain(|file| file.extension().is_some_and(|extension| extension == "json"));
        files.sort();
        files
    }

    pub fn load(file: &Path) -> Result<Self, ConfigError> {
        Ok(Self { file: Some(file.into()), ..Self::parse(&read_text(file)?, file)? })
    }

    pub fn parse(text: &str, file: &Path) -> Result<Self, ConfigError> {
        let connector: Self = serde_json::from_str(text).map_err(|error| {
            let (line, column) = (error.line(), error.column());
            let message =
                error.to_string().replace(&format!(" at line {line} column {column}"), "");
            ConfigError::Syntax { file: file.into(), line, column, message: message.into() }
        })?;
        connector.fault().map_or(Ok(connector), |fault| Err(ConfigError::invalid(file, fault)))
    }

    fn fault(&self) -> Option<&'static str> {
        let strategy = self.strategy();
        let has_output = self.event_stream.as_ref().is_some_and(|s| !s.output.is_empty());
        let names_report = self.spawn.cmd.iter().any(|word| word.contains("{reportFile}"));
        Some(if !is_name(&self.name) {
            "`name` must be set, and have only letters, digits, `-`, `_` and `.`"
        } else if self.spawn.cmd.is_empty() {
            "`spawn.cmd` needs a program to run"
        } else if strategy == Strategy::EventStream && !has_output {
            "`eventStream.output` needs a rule that finds the reply"
        } else if strategy == Strategy::JsonField && self.output_extraction.field.is_none() {
            "`outputExtraction.field` must name the reply's field"
        } else if strategy == Strategy::File && !names_report {
            "`spawn.cmd` must pass {reportFile} for the strategy `file`"
        } else {
            return None;
        })
    }

    /// The program whose presence makes this a pool.
    pub fn bin(&self) -> &str {
        self.bin.as_ref().or(self.spawn.cmd.first()).map_or("", String::as_str)
    }

    pub fn strategy(&self) -> Strategy {
        let usual = self.event_stream.as_ref().map_or(Strategy::Stdout, |_| Strategy::EventStream);
        self.output_extraction.strategy.unwrap_or(usual)
    }

    /// The rules of the provider's own error channel.
    pub fn error_rules(&self) -> &[ErrorRule] {
        let own = self.event_stream.as_ref().and_then(|stream| stream.errors.as_deref());
        own.or_else(|| SHARED.event_stream.as_ref()?.errors.as_deref()).unwrap_or_default()
    }

    /// The kind of failure that a folded text names, and where it does.
    pub fn classify(&self, text: &str) -> Option<(FailureKind, usize)> {
        use FailureKind::{Auth, ModelNotInPlan, Quota, Throttle};
        let kinds = [
            (Quota, &self.quota_signatures, &SHARED.quota_signatures),
            (ModelNotInPlan, &self.model_plan_signatures, &SHARED.model_plan_signatures),
            (Throttle, &self.throttle_signatures, &SHARED.throttle_signatures),
            (Auth, &self.auth_signatures, &SHARED.auth_signatures),
        ];
        let mut found = Vec::new();
        for (kind, own, shared) in kinds {
            found
                .extend(own.iter().chain(shared).filter_map(|it| Some((it, kind, it.find(text)?))));
        }
        let is_refined = |phrase| found.iter().any(|(other, ..)| other.refines(phrase));
        found.iter().find(|(phrase, ..)| !is_refined(phrase)).map(|&(_, kind, at)| (kind, at))
    }

    /// Whether a folded line of stderr fails nothing: the CLI tries again, or it was a side request.
    pub fn is_passing(&self, line: &str) -> bool {
        let mut phrases = self.passing_signatures.iter().chain(&SHARED.passing_signatures);
        phrases.any(|phrase| phrase.find(line).is_some())
    }

    /// Whether the folded text of a usage limit says that it holds for only one model.
    pub fn names_one_model(&self, text: &str) -> bool {
        self.one_model_signatures.iter().any(|phrase| phrase.find(text).is_some())
    }
}
