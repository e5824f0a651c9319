//! The audit trail: every change of status, and why.

use std::collections::HashSet;

use jiff::Timestamp;
use serde::Serialize;

use crate::program::{Id, nearest};
use crate::run::{Attempt, Index, Run, Status, Text, Transition};
use crate::view::step::staffing;
use crate::view::units::count;
use crate::view::{Commands, Glyphs, Observed, PhaseView};

const STATUS_WIDTH: usize = 12;
const REASON_WIDTH: usize = 60;
/// The verbs by which an operator overrides the kernel. Each puts its name before the reason.
const OVERRIDES: &[&str] = &["accept", "redrive", "rerun", "revalidate", "rewind"];

/// The part of a run that a history covers.
#[derive(Clone, Debug, Serialize)]
pub struct Scope {
    /// `run`, `phase`, `step`, `gate` or `loop`.
    #[serde(rename = "type")]
    kind: &'static str,
    name: Text,
    status: String,
    #[serde(skip)]
    nodes: HashSet<Index>,
}

impl Scope {
    pub fn whole(seen: &Observed) -> Self {
        let (run, status) = (seen.run(), seen.standing().to_string());
        let nodes = (0..run.nodes().len()).collect();
        Self { kind: "run", name: Text::from(&*run.start.short_id), status, nodes }
    }

    /// A node with its members, or a phase. Otherwise the nearest name, if there is one.
    pub fn named(seen: &Observed, name: &str) -> Result<Self, Option<String>> {
        let run = seen.run();
        if let Some(index) = run.index_of(name) {
            let node = &run.nodes()[index];
            let children = node.members.iter().flat_map(|&member| &run.nodes()[member].members);
            let nodes = children.chain(&node.members).chain([&index]).copied().collect();
            let status = node.word_for(seen.status_of(node));
            return Ok(Self { kind: node.kind(), name: name.into(), status, nodes });
        }
        let phases = PhaseView::all(seen);
        let Some(phase) =
            phases.iter().find(|phase| phase.name.to_lowercase() == name.to_lowercase())
        else {
            let ids = run.nodes().iter().map(|node| &*node.id);
            return Err(nearest(name, ids.chain(phases.iter().map(|it| &*it.name))).map(Into::into));
        };
        let status =
            format!("{} of {} succeeded", phase.steps_ok, count(phase.steps_total, "step"));
        let nodes = phase.steps.iter().filter_map(|id| run.index_of(id)).collect();
        Ok(Self { kind: "phase", name: phase.name.clone(), status, nodes })
    }
}

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct History {
    action: &'static str,
    run_id: Id,
    short_id: Id,
    scope: Scope,
    count: usize,
    transitions: Vec<Row>,
}

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
struct Row {
    action_id: Id,
    #[serde(skip_serializing_if = "Option::is_none")]
    attempt: Option<u32>,
    from: String,
    to: String,
    at: Timestamp,
    reason: Option<Text>,
}

impl History {
    pub fn of_steps(run: &Run, scope: Scope) -> Self {
        let row = |&Transition { node, from, to, at, ref reason, .. }| {
            let node = &run.nodes()[node];
            let (from, to) = (node.word_for(from), node.word_for(to));
            Row { action_id: node.id.clone(), attempt: None, from, to, at, reason: reason.clone() }
        };
        let in_scope = run.transitions().iter().filter(|it| scope.nodes.contains(&it.node));
        let rows = in_scope.map(row).collect();
        Self::new(run, scope, rows)
    }

    pub fn of_attempts(run: &Run, scope: Scope) -> Self {
        let steps = scope.nodes.iter().filter_map(|&index| run.nodes()[index].step());
        let mut attempts: Vec<_> = steps.flat_map(|step| &step.attempts).collect();
        attempts.sort_by_key(|attempt| attempt.sequence);
        let mut rows: Vec<_> = attempts.into_iter().flat_map(attempt_rows).collect();
        rows.sort_by_key(|row| row.at);
        Self::new(run, scope, rows)
    }

    fn new(run: &Run, scope: Scope, transitions: Vec<Row>) -> Self {
        let (run_id, short_id) = (run.start.run_id.clone(), run.start.short_id.clone());
        Self { action: "history", run_id, short_id, scope, count: transitions.len(), transitions }
    }

    /// Plain ASCII, so that it reads the same in a log, a screen reader and Markdown.
    pub fn table(&self) -> String {
        let Scope { kind, name, status, nodes } = &self.scope;
        let part = if *kind == "run" { String::new() } else { format!(", {kind} {name}") };
        let title =
            ascii(&format!("Run {} ({}{part}) - status: {status}", self.short_id, self.run_id));
        if self.transitions.is_empty() {
            return format!("{title}\n\nNo transitions yet.");
        }
        let rows = self.transitions.iter().map(Row::cells);
        let heading = ["STEP", "FROM", "TO", "WHEN", "REASON"].map(String::from);
        let rows: Vec<_> = [heading].into_iter().chain(rows).collect();
        let width = |column: usize| rows.iter().map(|row| row[column].len()).max().unwrap_or(0);
        let [id_width, from_width, to_width] =
            [width(0), width(1).max(STATUS_WIDTH), width(2).max(STATUS_WIDTH)];
        let needs_ids = nodes.len() > 1 || self.transitions[0].attempt.is_some();
        let line = |[id, from, to, when, reason]: &[String; 5]| {
            let id = if needs_ids { format!("{id:id_width$}  ") } else { String::new() };
            format!("{id}{from:from_width$} {to:to_width$} {when:19}  {reason}")
        };
        let mut lines: Vec<_> = rows.iter().map(line).collect();
        lines.insert(1, "-".repeat(lines.iter().map(String::len).max().unwrap_or(0)));
        format!("{title}\n\n{}\n\n({})", lines.join("\n"), count(self.count, "transition"))
    }
}

impl Row {
    fn cells(&self) -> [String; 5] {
        let attempt = self.attempt.map(|number| format!("#{number}")).unwrap_or_default();
        let reason = self.reason.as_ref().map_or("(none)".into(), |it| ascii(&Text::line(it, 500)));
        [
            format!("{}{attempt}", self.action_id),
            self.from.clone(),
            self.to.clone(),
            self.at.strftime("%Y-%m-%dT%H:%M:%S").to_string(),
            Text::line(&reason, REASON_WIDTH).to_string(),
        ]
    }
}

fn attempt_rows(attempt: &Attempt) -> impl Iterator<Item = Row> {
    let row = |from: Status, to: Status, at, reason: Option<String>| Row {
        action_id: attempt.start.action_id.clone(),
        attempt: Some(attempt.start.attempt),
        from: from.to_string(),
        to: to.to_string(),
        at,
        reason: reason.map(Text::from),
    };
    let why = attempt.failure().map(ToString::to_string);
    let started =
        row(Status::Pending, Status::Running, attempt.started_at, Some(staffing(attempt)));
    let ended = attempt.finished_at.map(|at| row(Status::Running, attempt.status(), at, why));
    [started].into_iter().chain(ended)
}

fn ascii(text: &str) -> String {
    Glyphs::Ascii.apply(text).replace(|c: char| !c.is_ascii(), "?")
}

/// One line that points to the history, but only after a retry, an override or a rewind.
pub fn breadcrumb(run: &Run, commands: &Commands) -> Option<String> {
    let is_override = |it: &&Transition| {
        let verb = it.reason.as_ref().and_then(|reason| reason.split(':').next());
        verb.is_some_and(|verb| OVERRIDES.contains(&verb))
    };
    let overridden = run.transitions().iter().rfind(is_override);
    let retried = || run.attempts().any(|it| it.retry().is_some());
    if overridden.is_none() && !retried() && !run.transitions().iter().any(|it| it.from.is_broken())
    {
        return None;
    }
    let reason = overridden.and_then(|it| it.reason.as_ref()?.split_once(": "));
    let reason =
        reason.map(|(_verb, why)| format!(" (last reason: \"{}\")", Text::line(why, REASON_WIDTH)));
    let transitions = count(run.transitions().len(), "transition");
    let command = commands.workflow(&["history", &run.start.short_id]);
    Some(format!("History: {transitions}{} — see `{command}`", reason.unwrap_or_default()))
}
