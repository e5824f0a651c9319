//! The user's `--check` commands, which run as steps of the kernel's own.

use std::collections::BTreeSet;

use crate::program::{Id, Step};
use crate::run::{
    CHECK_PREFIX, Event, RequirementStatus, Reset, ResetCause, Revision, Role, Run, Status,
};

/// Another pass of all of them, when the tree may differ from the one that they last saw.
pub fn next_pass(run: &Run) -> Option<Event> {
    let checks = &run.settings().checks;
    let changed = last_change(run)?;
    let earlier = run.steps_in(Role::Check);
    let last_pass = earlier.clone().rev().take(checks.len());
    let began = last_pass.filter_map(|(_, step)| Some(step.attempts.last()?.sequence)).min();
    // A file that never stops changing must not keep the checks going for ever.
    if began > Some(changed) || steps_in_a_row(run) >= 2 * checks.len() {
        return None;
    }
    let pass = earlier.count() / checks.len() + usize::from(run.settings().planning.is_none());
    let step = |(k, line): (usize, &String)| Step {
        id: format!("{CHECK_PREFIX}{k}.{pass}").into(),
        run: Some(line.clone()),
        label: Some(line.clone()),
        phase: Some(if pass == 0 { "Baseline".into() } else { format!("Checks {pass}") }),
        evidence_for: vec![format!("{CHECK_PREFIX}{k}").into()],
        ..Step::default()
    };
    Some(Revision::adding(Role::Check, (1..).zip(checks).map(step).collect()).into())
}

/// Runs the reviews again whose approval a check has voided, as a formatter does. Left to the
/// planner, that would spend a plan, and the last plan could never be verified.
pub fn second_look(run: &Run) -> Option<Event> {
    let mut ids = BTreeSet::new();
    for gap in run.gaps() {
        let voided: Vec<_> = gap.since_last_edit().collect();
        let had_passed = voided.iter().all(|it| it.verdict.status == RequirementStatus::Passed);
        // Only once, or a check that changes another file each time would never let the run end.
        let can_repeat = |id: &Id| {
            let is_plain = run
                .node(id)
                .is_some_and(|node| node.status == Status::Succeeded && node.container.is_none());
            is_plain && gap.recorded.iter().filter(|it| it.source == *id).count() == 1
        };
        let sources = voided.iter().map(|it| &it.source);
        if gap.is_check() || voided.is_empty() || !had_passed || !sources.clone().all(can_repeat) {
            // Another plan is needed anyway.
            return None;
        }
        ids.extend(sources.cloned());
    }
    let (ids, reason) = (Vec::from_iter(ids), Some("files changed during a check".into()));
    let reset = Reset { cause: ResetCause::Stale, ids, reason, ..Reset::default() };
    (!reset.ids.is_empty()).then(|| reset.into())
}

/// The sequence at which the tree may last have changed. `None` for a run without checks.
fn last_change(run: &Run) -> Option<u64> {
    let affected = run.ledger.iter().filter(|it| it.is_check()).map(|it| it.affected_at).max()?;
    // The user may have edited while the run was stopped. A planner's turn would notice that.
    let woken = if run.settings().planning.is_none() { run.woken_at } else { 0 };
    let worked = run.steps_in(Role::Work).filter_map(|(_, step)| step.attempts.last());
    worked.map(|attempt| attempt.sequence).chain([affected, woken]).max()
}

/// How many checks have run since anything else happened.
fn steps_in_a_row(run: &Run) -> usize {
    let others = run.steps().filter(|(_, step)| step.role != Role::Check);
    let since = others.map(|(node, _)| node.since_sequence).fold(run.woken_at, u64::max);
    run.steps_in(Role::Check).filter(|(node, _)| node.since_sequence > since).count()
}
