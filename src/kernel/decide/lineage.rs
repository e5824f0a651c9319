//! Which earlier attempts an attempt builds on, and answers for.

use std::collections::HashSet;
use std::path::PathBuf;

use crate::run::{Attempt, Changes, FailureKind, Run, Status, StepRun, Text};

/// Whether the attempt works in a worktree, and the one whose work it goes on with.
pub fn isolation(run: &Run, step: &StepRun, attempt: &Attempt) -> Option<Option<PathBuf>> {
    if attempt.start.rechecks.is_some() {
        return step.kept_tree().map(|kept| Some(kept.to_owned()));
    }
    // Work that no longer merges, or answers another prompt, stays where it is for the user.
    let last = step.attempts.iter().rev().find_map(Attempt::failure).map(|failure| failure.kind);
    let starts_afresh =
        matches!(last, Some(FailureKind::OwnershipConflict | FailureKind::Superseded));
    let kept = step.kept_tree().filter(|_| !starts_afresh).map(Into::into);
    (run.settings().isolation && step.def.lane.writes()).then_some(kept)
}

/// The attempts whose work still stands: back to the last success, or to a new loop round.
fn standing(step: &StepRun) -> &[Attempt] {
    let earlier = &step.attempts[..step.first_current];
    let settled = earlier.iter().rposition(|attempt| attempt.status() == Status::Succeeded);
    &step.attempts[settled.map_or(0, |index| index + 1).max(step.first_standing)..]
}

/// For a recheck: the attempts that made the work that it checks.
pub fn rechecked_try<'a>(step: &'a StepRun, attempt: &Attempt) -> &'a [Attempt] {
    let Some(last) = attempt.start.rechecks.map(|number| number as usize) else { return &[] };
    let made = &step.attempts[..last];
    let settled =
        made[..last - 1].iter().rposition(|attempt| attempt.status() == Status::Succeeded);
    &made[settled.map_or(0, |index| index + 1).max(step.first_standing).min(last - 1)..]
}

/// For a recheck in the shared workspace: the files that only other steps have changed since.
pub fn foreign_files(run: &Run, step: &StepRun, attempt: &Attempt) -> HashSet<Text> {
    let Some(first) = rechecked_try(step, attempt).first().filter(|_| attempt.tree.is_none())
    else {
        return HashSet::new();
    };
    let changed_by = |step: &StepRun| -> HashSet<_> {
        let since = step.attempts.iter().filter(|it| it.sequence >= first.sequence);
        let files = since.filter_map(Attempt::changes).flat_map(|it| &it.files);
        files.map(|file| file.path.clone()).collect()
    };
    let all: HashSet<_> = run.steps().flat_map(|(_, step)| changed_by(step)).collect();
    &all - &changed_by(step)
}

/// What counts towards the deliverable: this attempt's changes, and those that earlier ones left.
pub fn produced(step: &StepRun) -> Changes {
    let isolated = step.attempts.last().is_some_and(|attempt| attempt.tree.is_some());
    let attempts = standing(step).iter().filter(|it| it.end.is_none() || !isolated);
    let changes: Changes = attempts.filter_map(Attempt::changes).collect();
    // Only files are merged back from a worktree, so a commit there delivers nothing.
    Changes { committed: changes.committed && !isolated, ..changes }
}
