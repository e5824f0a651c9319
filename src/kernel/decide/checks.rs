//! The user's `--check` commands, which run as steps of the kernel's own.

use crate::program::Step;
use crate::run::{CHECK_PREFIX, Event, Revision, Role, Run};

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
