//! The schema check: a data file against a JSON Schema.

use std::collections::HashSet;
use std::path::Path;

use super::answer::{MAX_ERRORS, unfence};
use crate::config::read_text;
use crate::program::{DataFormat, Evidence, Invalid, Issue, Program, Schema, parse_json};
use crate::run::Text;

pub(super) enum Report {
    Read {
        error_count: usize,
        errors: Vec<Text>,
    },
    /// The data is missing or empty.
    Unread(String),
    /// The check itself is at fault.
    Unusable(String),
}

/// Finds an unusable schema file now rather than after the work, unless a step may yet write it.
pub fn schema_files(program: &Program, cwd: &Path) -> Result<(), Invalid> {
    let writers = || program.steps.iter().filter(|step| step.lane.writes());
    let named = writers().flat_map(|step| step.files.iter().chain(step.deliverable_paths()));
    let mut settled: HashSet<_> = named.collect();
    let one_writes_anywhere = writers().any(|step| step.files.is_empty());
    let mut issues = Vec::new();
    for (index, step) in program.steps.iter().enumerate() {
        for (item, evidence) in step.evidence.iter().enumerate() {
            if let Evidence::Schema { schema, .. } = evidence
                && settled.insert(schema)
                && (cwd.join(schema).exists() || !one_writes_anywhere)
                && let Err(why) = load_schema(&cwd.join(schema))
            {
                let place = format!("steps[{index}].evidence[{item}].schema");
                issues.push(Issue { place, message: Text::line(&why, 500).to_string() });
            }
        }
    }
    if issues.is_empty() { Ok(()) } else { Err(Invalid { issues }) }
}

fn load_schema(path: &Path) -> Result<Schema, String> {
    let text = read_file(path)?;
    let named = |why: String| format!("{}: {why}", path.display());
    let schema = parse_json(&text).map_err(|invalid| named(invalid.to_string()))?;
    Schema::compile(&schema).map_err(named)
}

/// Opening a pipe would block for ever.
fn read_file(path: &Path) -> Result<String, String> {
    if path.exists() && !path.is_file() {
        return Err(format!("{} is not a file", path.display()));
    }
    read_text(path).map_err(|error| error.to_string())
}

pub(super) fn check(data: &Path, schema: &Path, format: Option<DataFormat>) -> Report {
    let schema = match load_schema(schema) {
        Ok(schema) => schema,
        Err(why) => return Report::Unusable(format!("unusable schema: {why}")),
    };
    let text = match read_file(data) {
        Ok(text) => text,
        Err(why) => return Report::Unread(why),
    };
    let text = unfence(&text);
    if text.trim().is_empty() {
        return Report::Unread("it has no records".into());
    }
    let named_jsonl = data.extension().is_some_and(|it| it == "jsonl" || it == "ndjson");
    let (mut error_count, mut errors) = (0, Vec::new());
    let mut check_record = |record: &str, place: &str| {
        let mut add = |error: String| {
            error_count += 1;
            if errors.len() < MAX_ERRORS {
                errors.push(Text::line(&format!("{place}{error}"), 300));
            }
        };
        match parse_json(record) {
            Ok(value) => schema.errors(&value).for_each(add),
            Err(invalid) if place.is_empty() => add(invalid.to_string()),
            Err(invalid) => invalid.issues.into_iter().for_each(|issue| add(issue.message)),
        }
    };
    if format.map_or(named_jsonl, |format| format == DataFormat::Jsonl) {
        for (line, number) in text.lines().zip(1..).filter(|(line, _)| !line.trim().is_empty()) {
            check_record(line, &format!("line {number}: "));
        }
    } else {
        check_record(text, "");
    }
    Report::Read { error_count, errors }
}
