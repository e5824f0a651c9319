//! What a run leaves to its caller, and the commands that take it further.

use indexmap::IndexMap;
use jiff::Timestamp;
use serde::Serialize;

use super::full_result_command;
use crate::program::{Id, is_default};
use crate::run::{
    BUDGET_STOP, Caps, FailureKind, Node, Request, RequirementStatus, Role, Run, Status, StepRun,
    Text,
};
use crate::view::{BLANK, Commands, Origin, some_names};

/// A longer goal is left for the user to put into the `restart` command.
const MAX_QUOTED_GOAL: usize = 200;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Handback {
    pub unfinished: Vec<Unfinished>,
    pub unresolved_requirements: Vec<Unresolved>,
    pub unread_steering: Vec<Unread>,
    /// Each is a command and nothing else, so that it runs as pasted.
    pub options: IndexMap<&'static str, String>,
    pub option_notes: IndexMap<&'static str, String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Unfinished {
    pub id: Id,
    pub status: Status,
    pub failure_kind: Option<FailureKind>,
    pub why: Option<Text>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub retry_after: Option<Timestamp>,
    pub retryable: bool,
    #[serde(skip_serializing_if = "is_default")]
    pub no_pool: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub retries: Option<u32>,
    #[serde(skip_serializing_if = "is_default")]
    pub evidence_not_run: bool,
}

#[derive(Serialize)]
pub(super) struct Unresolved {
    pub id: Id,
    pub status: RequirementStatus,
    pub why: Text,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub accepted: Option<Text>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Unread {
    pub id: Id,
    pub message: Text,
    pub queued_at: Timestamp,
}

impl Unfinished {
    fn new(run: &Run, node: &Node, step: &StepRun) -> Self {
        let (failure, latest) = (node.failure.as_ref(), step.latest());
        let was_checked = latest.is_some_and(|attempt| !attempt.evidence().is_empty());
        Self {
            id: node.id.clone(),
            status: node.status,
            failure_kind: failure.map(|it| it.kind),
            why: failure.map(|it| Text::line(&it.message, 500)),
            retry_after: failure.and_then(|it| it.retry_after),
            retryable: node.is_retryable() && !run.was_replanned(node) || node.status.is_open(),
            no_pool: step.has_no_pool(),
            retries: latest.map(|_| step.retries_spent()),
            evidence_not_run: node.status == Status::Failed
                && latest.is_some()
                && !step.def.evidence.is_empty()
                && !was_checked,
        }
    }
}

fn unfinished(run: &Run) -> impl Iterator<Item = (&Node, &StepRun)> + Clone {
    let is_done = |node: &Node| matches!(node.status, Status::Succeeded | Status::Removed);
    run.steps().filter(move |(node, _)| !is_done(node))
}

impl Handback {
    pub fn new(run: &Run, origin: Origin, commands: &Commands) -> Self {
        let open = run.ledger.iter().filter(|entry| !entry.has_passed());
        let unresolved = open.map(|entry| Unresolved {
            id: entry.requirement.id.clone(),
            status: entry.status(),
            why: entry.why(),
            accepted: entry.accepted.as_ref().map(|it| it.reason.clone()),
        });
        let unread = run.unread_steering().map(|it| Unread {
            id: it.id.clone(),
            message: it.message.clone(),
            queued_at: it.queued_at,
        });
        let mut handback = Self {
            unfinished: unfinished(run)
                .map(|(node, step)| Unfinished::new(run, node, step))
                .collect(),
            unresolved_requirements: unresolved.collect(),
            unread_steering: unread.collect(),
            options: IndexMap::new(),
            option_notes: IndexMap::new(),
        };
        if origin == Origin::Native {
            for (key, request, note) in requests(run, &handback.unfinished) {
                handback.offer(key, commands.request(&run.start.short_id, &request), note);
            }
            if let Some(flag) = spent_cap(run) {
                let command = commands.workflow(&["resume", &run.start.short_id, flag, BLANK]);
                handback.offer("retry", command, "goes on under the limit that you fill in".into());
            }
        }
        let note = "do the unfinished work yourself; this names every step's output";
        handback.offer("takeOver", full_result_command(run, commands), note.into());
        handback.offer("restart", restart_command(run, commands), "starts a new run".into());
        handback
    }

    fn offer(&mut self, key: &'static str, command: String, note: String) {
        self.options.insert(key, command);
        self.option_notes.insert(key, note);
    }

    pub fn is_empty(&self) -> bool {
        self.unfinished.is_empty()
            && self.unresolved_requirements.is_empty()
            && self.unread_steering.is_empty()
    }
}

/// The flag of the budget that ended the run, which a plain resume can't get past.
fn spent_cap(run: &Run) -> Option<&str> {
    let reason = run.reason.as_ref()?.trim_start_matches(BUDGET_STOP);
    reason.split(' ').next().filter(|word| word.starts_with("--"))
}

fn requests(run: &Run, left: &[Unfinished]) -> Vec<(&'static str, Request, String)> {
    let add = Request::Add { part: serde_json::Value::Null, summary: None };
    let mut requests =
        vec![("add", add, "appends steps, gates or loops and reopens the run".into())];
    let retryable: Vec<_> = left.iter().filter(|it| it.retryable).collect();
    if !retryable.is_empty() {
        let back: Option<Vec<_>> = retryable.iter().map(|it| it.retry_after).collect();
        let after = back.and_then(|all| all.into_iter().min()).map(|at| format!(", after {at}"));
        let names = some_names(retryable.iter().map(|it| &*it.id));
        let note = format!("reruns {names}{}", after.unwrap_or_default());
        requests.push(("retry", Request::Resume { caps: Caps::default() }, note));
    }
    let accept = |step: &Id, requirements| Request::Accept {
        step: step.clone(),
        reason: BLANK.into(),
        requirements,
    };
    let choice = || "recorded as your choice, never proof".to_owned();
    let is_own_failure = |(node, step): &(&Node, &StepRun)| {
        let is_stuck =
            node.status == Status::Failed || node.status.is_broken() && step.has_acted_outward();
        is_stuck && node.members.is_empty() && step.role != Role::Planner
    };
    let rejections = run.gaps().filter(|gap| gap.accepted.is_none()).flat_map(|gap| gap.current());
    let rejections: Vec<_> =
        rejections.filter(|it| it.verdict.status != RequirementStatus::Passed).collect();
    let mut standing = unfinished(run).filter(|(node, _)| !run.was_replanned(node));
    if let Some((node, _)) = standing.find(is_own_failure) {
        let rerun = Request::Rerun { step: node.id.clone(), avoid: Vec::new() };
        requests.push(("rerun", rerun, "runs it again with its last attempt's handoff".into()));
        requests.push(("accept", accept(&node.id, Vec::new()), choice()));
    } else if let Some(command) = rejections.iter().find(|it| it.verdict.reviewer.is_none()) {
        let rerun = Request::Rerun { step: command.source.clone(), avoid: Vec::new() };
        requests.push(("rerun", rerun, "runs the failed command again, after your own fix".into()));
    }
    if let Some((review, reviewer)) =
        rejections.iter().find_map(|it| Some((&it.source, it.verdict.reviewer.as_ref()?)))
    {
        let rerun = Request::Rerun { step: review.clone(), avoid: vec![reviewer.pool.to_string()] };
        requests.push(("rerunReview", rerun, "judges it again on another pool".into()));
        let judged = rejections.iter().filter(|it| it.source == *review);
        let requirements = judged.map(|it| it.verdict.requirement.clone()).collect();
        requests.push(("acceptRequirement", accept(review, requirements), choice()));
    }
    requests
}

fn restart_command(run: &Run, commands: &Commands) -> String {
    let goal = &run.start.goal;
    let goal = if goal.len() > MAX_QUOTED_GOAL || goal.starts_with('-') { BLANK } else { goal };
    let cwd = run.start.cwd.to_string_lossy();
    let settings = run.settings();
    let mut words = vec!["goal", goal, "--cwd", &cwd];
    if settings.planning.is_none() {
        words.extend(["--program", "plan.json"]);
    }
    // Without these it would work in the user's own checkout, and be held to less.
    let branch = settings.branch.as_ref().map(|name| format!("{name}-2"));
    words.extend(branch.iter().flat_map(|name| ["--branch", name]));
    words.extend(settings.isolation.then_some("--isolation"));
    if settings.checks.iter().map(String::len).sum::<usize>() > MAX_QUOTED_GOAL {
        words.extend(["--check", BLANK]);
    } else {
        words.extend(settings.checks.iter().flat_map(|line| ["--check", line]));
    }
    commands.workflow(&words)
}
