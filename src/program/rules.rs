//! The rules that each step must meet by itself.

use std::collections::HashSet;
use std::hash::Hash;

use super::issue::{Issues, Place, excerpt};
use super::{
    Author, DeliverableKind, Effort, Evidence, Filter, Lane, Program, REPLY_FILE, Schema, Step,
    is_default,
};

const MAX_SCHEMA_BYTES: usize = 1 << 20;

/// Checks every step, and writes its paths in their normal form.
pub(super) fn check(part: &mut Program, author: Author, issues: &mut Issues) {
    // Generated programs repeat one schema, and compiling it is the slowest check.
    let mut good_schemas = HashSet::new();
    for (index, step) in part.steps.iter_mut().enumerate() {
        let at = Place::Entry("steps", index);
        check_work(step, at, issues);
        check_paths(step, at, issues);
        if !issues.is_misshapen(at.key("lane")) {
            check_lane(step, at, issues);
        }
        check_text(step, at, issues);
        check_answer(step, &mut good_schemas, at, issues);
        check_author(step, author, at, issues);
    }
    for (index, gate) in part.gates.iter().enumerate() {
        one_line(gate.note.as_deref(), Place::Entry("gates", index).key("note"), issues);
    }
    for (index, requirement) in part.requirements.iter().enumerate() {
        not_blank(&requirement.text, Place::Entry("requirements", index).key("text"), issues);
    }
    if author == Author::Planner && !part.requirements.is_empty() {
        issues.add(Place::Top.key("requirements"), "the planner may not declare requirements");
    }
}

fn check_work(step: &Step, at: Place, issues: &mut Issues) {
    match (&step.prompt, &step.run) {
        (None, None) => issues.add(at.key("prompt"), "is missing; give a prompt or a run line"),
        (Some(_), Some(_)) => {
            issues.add(at.key("run"), "a step has a prompt or a run line, not both")
        }
        (Some(prompt), None) => not_blank(prompt, at.key("prompt"), issues),
        (None, Some(line)) => {
            shell_line(line, at.key("run"), issues);
            let set = [
                ("effort", step.effort.is_some()),
                ("reasoning", step.reasoning.is_some()),
                ("model", step.model.is_some()),
                ("route", !is_default(&step.route)),
                ("timeBox", step.time_box.is_some()),
                ("areas", !step.areas.is_empty()),
                ("allow", !is_default(&step.allow)),
            ];
            refuse(set, "is for an agent, and a run step has none", at, issues);
        }
    }
    for (index, evidence) in step.evidence.iter().enumerate() {
        if let Evidence::Command { cmd, .. } = evidence {
            shell_line(cmd, at.key("evidence").index(index).key("cmd"), issues);
        }
    }
    let fans_out = [("areas", !step.areas.is_empty()), ("forEach", step.for_each.is_some())];
    if !step.evidence_for.is_empty() {
        refuse(fans_out, "can't be combined with evidenceFor", at, issues);
        let own = [
            ("answer", step.answer.is_some() && step.run.is_none()),
            ("affects", !step.affects.is_empty()),
        ];
        let why = "a step with evidenceFor only judges, and answers with its verdict";
        refuse(own, why, at, issues);
    } else if !step.areas.is_empty() && step.for_each.is_some() {
        issues.add(at.key("forEach"), "can't be combined with areas");
    }
    if step.areas_per_round.is_some() && step.areas.is_empty() {
        issues.add(at.key("areasPerRound"), "needs areas");
    }
}

fn check_lane(step: &Step, at: Place, issues: &mut Issues) {
    let kind = step.deliverable.as_ref().map(|deliverable| deliverable.kind);
    let of_files =
        kind.map(|kind| !matches!(kind, DeliverableKind::Report | DeliverableKind::Outward));
    if step.lane.writes() {
        let set = [
            ("deliverable", of_files == Some(false)),
            ("areas", !step.areas.is_empty()),
            ("evidenceFor", !step.evidence_for.is_empty() && step.run.is_none()),
        ];
        refuse(set, &format!("needs the analyze lane, not {}", step.lane), at, issues);
    } else {
        let set = [("files", !step.files.is_empty()), ("deliverable", of_files == Some(true))];
        refuse(set, "an analyze step changes no files; set lane to build or chore", at, issues);
    }
    if step.lane == Lane::Chore && step.effort() != Effort::Low {
        issues.add(at.key("effort"), "a chore's effort is low; use the build lane for more");
    }
}

fn check_paths(step: &mut Step, at: Place, issues: &mut Issues) {
    normalise_all(&mut step.files, at.key("files"), issues);
    if let Some(deliverable) = &mut step.deliverable {
        let at = at.key("deliverable");
        let at = at.key("paths");
        normalise_all(&mut deliverable.paths, at, issues);
        match (deliverable.kind, deliverable.paths.is_empty()) {
            (kind @ (DeliverableKind::Data | DeliverableKind::Media), true) => {
                issues.add(at, format!("is missing; a {kind} deliverable names its files"));
            }
            (kind @ (DeliverableKind::Report | DeliverableKind::Outward), false) => {
                issues.add(at, format!("the {kind} deliverable has no files"));
            }
            _ => {}
        }
        let territory: HashSet<_> = step.files.iter().collect();
        for (index, path) in deliverable.paths.iter().enumerate() {
            if !territory.is_empty() && !territory.contains(path) {
                issues.add(at.index(index), format!("add \"{}\" to files too", excerpt(path)));
            }
        }
    }
    for (index, evidence) in step.evidence.iter_mut().enumerate() {
        if let Evidence::Schema { file, schema, .. } = evidence {
            if file != REPLY_FILE {
                normalise(file, at.key("evidence").index(index).key("file"), issues);
            }
            normalise(schema, at.key("evidence").index(index).key("schema"), issues);
        }
    }
}

fn normalise_all(paths: &mut [String], at: Place, issues: &mut Issues) {
    for (index, path) in paths.iter_mut().enumerate() {
        normalise(path, at.index(index), issues);
    }
    distinct(paths, at, issues);
}

fn normalise(path: &mut String, at: Place, issues: &mut Issues) {
    let parts: Vec<_> = path.split('/').filter(|part| !matches!(*part, "" | ".")).collect();
    let fault = if path.starts_with('/') || parts.contains(&"..") {
        "must be relative to the workspace and stay inside it"
    } else if path.contains(['*', '?']) {
        "must name one file; patterns are not expanded"
    } else if path.contains(char::is_control) {
        "must have no control characters"
    } else if path.trim().is_empty() || matches!(path.rsplit('/').next(), Some("" | ".")) {
        "must name a file, not a directory"
    } else {
        *path = parts.join("/");
        return;
    };
    issues.add(at, format!("\"{}\" {fault}", excerpt(path)));
}

fn check_text(step: &Step, at: Place, issues: &mut Issues) {
    for (key, text) in [("label", &step.label), ("phase", &step.phase), ("model", &step.model)] {
        one_line(text.as_deref(), at.key(key), issues);
    }
    // It becomes an argument of the agent's CLI.
    if step.model.as_ref().is_some_and(|model| model.starts_with('-')) {
        issues.add(at.key("model"), "must not start with \"-\"");
    }
    for (index, area) in step.areas.iter().enumerate() {
        one_line(Some(area), at.key("areas").index(index), issues);
    }
    distinct(&step.areas, at.key("areas"), issues);
    for (key, lines) in [("paths", &step.allow.paths), ("commands", &step.allow.commands)] {
        for (index, line) in lines.iter().enumerate() {
            one_line(Some(line), at.key("allow").key(key).index(index), issues);
        }
    }
    let filters = [("pools", &step.route.pools), ("providers", &step.route.providers)];
    for (key, Filter { only, avoid }) in filters {
        for name in only.iter().filter(|name| avoid.contains(name)) {
            let message = format!("\"{}\" is in both use and avoid", excerpt(name));
            issues.add(at.key("route").key(key), message);
        }
    }
}

fn check_answer(step: &Step, good: &mut HashSet<String>, at: Place, issues: &mut Issues) {
    let Some(schema) = &step.answer else { return };
    let text = schema.to_string();
    let checked = if !schema.is_object() {
        Err("must be a JSON Schema object".to_owned())
    } else if text.len() > MAX_SCHEMA_BYTES {
        Err(format!("is larger than {} MiB", MAX_SCHEMA_BYTES >> 20))
    } else if good.contains(&text) {
        return;
    } else {
        Schema::compile(schema).map_err(|why| format!("is not a usable JSON Schema: {why}"))
    };
    match checked {
        Ok(_) => drop(good.insert(text)),
        Err(why) => issues.add(at.key("answer"), why.replace(char::is_control, " ")),
    }
}

fn check_author(step: &Step, author: Author, at: Place, issues: &mut Issues) {
    if author == Author::Caller {
        return;
    }
    let commands = step.evidence.iter().any(|item| item.command().is_some());
    let shell = [("run", step.run.is_some()), ("evidence", commands)];
    refuse(shell, "an agent wrote this part, so it may carry no shell line", at, issues);
    let outward = [("deliverable", step.is_outward())];
    refuse(outward, "an agent wrote this part, so it may have no outward step", at, issues);
    let allow = [("allow", !is_default(&step.allow))];
    refuse(allow, "an agent wrote this part, so it may not widen permissions", at, issues);
    if author == Author::Planner {
        let named = !is_default(&step.route.pools) || !is_default(&step.route.providers);
        let routing = [("route", named), ("model", step.model.is_some())];
        refuse(routing, "the planner may not name pools, providers or models", at, issues);
    }
}

/// Reports each of the keys that is set.
fn refuse<const N: usize>(keys: [(&str, bool); N], why: &str, at: Place, issues: &mut Issues) {
    for (key, _) in keys.into_iter().filter(|(_, set)| *set) {
        issues.add(at.key(key), why);
    }
}

pub(super) fn distinct<T: Eq + Hash>(items: &[T], at: Place, issues: &mut Issues) {
    let mut seen = HashSet::new();
    for (index, _) in items.iter().enumerate().filter(|(_, item)| !seen.insert(*item)) {
        issues.add(at.index(index), "is listed twice");
    }
}

fn not_blank(text: &str, at: Place, issues: &mut Issues) {
    if text.trim().is_empty() {
        issues.add(at, "must not be blank");
    }
}

fn shell_line(line: &str, at: Place, issues: &mut Issues) {
    not_blank(line, at, issues);
    if line.contains('\0') {
        issues.add(at, "must have no NUL character");
    }
}

fn one_line(text: Option<&str>, at: Place, issues: &mut Issues) {
    match text {
        Some(text) if text.contains(char::is_control) => {
            issues.add(at, "must be one line, without control characters");
        }
        Some(text) => not_blank(text, at, issues),
        None => {}
    }
}
