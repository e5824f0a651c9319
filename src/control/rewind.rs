//! Returns a stopped run's workspace to before a step, or back again.

use std::collections::{BTreeSet, HashMap};

use serde::Serialize;

use super::{ControlError, Following, block_on, commands, host, neighbours, refuse};
use crate::catalog;
use crate::config::Config;
use crate::kernel;
use crate::kernel::request::{RewindPlan, checked_reason, plan_rewind};
use crate::program::Id;
use crate::run::{Event, Run, SavePoint, Text};
use crate::store::{Lease, Reader, RunDir};
use crate::workspace::{Committer, Credit, Restore, Workspace, WorkspaceError};

#[derive(Clone, Debug, PartialEq)]
pub enum Rewind {
    Before(Id),
    /// Back to a save point that an earlier rewind, or undo, made.
    Undo(SavePoint),
}

/// What a rewind did, or would do.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Rewound {
    #[serde(flatten)]
    pub restore: Restore,
    /// Those of the files that hold changes which no step of this run made.
    pub own_edits: BTreeSet<Text>,
    pub aborted: Vec<Id>,
    /// Aborted steps that have acted outside the workspace. They won't run again unasked.
    pub outward: Vec<Id>,
    /// The command that brings back the files as they were, once it has been applied.
    pub undo: Option<String>,
}

/// Without `apply`, it changes neither the run nor the workspace.
pub fn rewind(
    dir: &RunDir,
    target: &Rewind,
    reason: &Text,
    apply: bool,
) -> Result<Rewound, ControlError> {
    let following = Following::open(dir)?;
    let lease = if following.is_at_rest() { Lease::take_from_leaver(dir)? } else { None };
    let Some(mut journal) = lease.map(|lease| following.journal(lease)).transpose()? else {
        return refuse("the run has not stopped; pause it first");
    };
    refuse_shared_workspace(dir, journal.run())?;
    let mut aim = aim_at(target, dir, journal.run(), reason)?;
    let transient = Config::load(dir.home.path())?.transient_files();
    let workspace = Workspace::open(&dir.home.savepoints(), journal.run().workdir(), &transient)?;
    journal.run().steps().for_each(|(_, step)| workspace.watch(&step.def));
    if apply {
        catalog::expect_change(dir)?;
        // A dead kernel's workers may still be writing. Cancelling ends them, and their attempts.
        if journal.run().status.needs_kernel() || journal.run().active().next().is_some() {
            journal.append(Event::CancelRequested {}, None)?;
            block_on(kernel::wind_down(&mut journal))??;
            aim = aim_at(target, dir, journal.run(), reason)?;
        }
    }

    let (to, plan) = aim;
    let restore = workspace.preview_restore(&to)?;
    let own_edits = plan.as_ref().map(|plan| own_edits(&workspace, journal.run(), plan, &restore));
    let own_edits = own_edits.transpose()?.unwrap_or_default();
    let (aborted, outward) = plan.clone().map(|it| (it.aborted, it.outward)).unwrap_or_default();
    let mut rewound = Rewound { restore, own_edits, aborted, outward, undo: None };
    if !apply {
        return Ok(rewound);
    }
    // If this process dies halfway through the files, the journal has the way back.
    journal.append(Event::WorkspaceSaved { saved: rewound.restore.present.clone() }, None)?;
    journal.sync()?;
    rewound.restore = workspace.restore(&to)?;
    let (saved, id) = (rewound.restore.present.clone(), &following.run.start.short_id);
    let undo = ["rewind", id, "--undo", &saved, "--apply", "--reason", "undo"];
    rewound.undo = Some(commands().workflow(&undo));
    let (event, subject) = match plan {
        Some(plan) => (plan.event(saved), format!("Rewind to before {}", plan.step)),
        None => {
            let reason = checked_reason(reason)?;
            (Event::RewindUndone { to, reason, saved }, "Undo the rewind".into())
        }
    };
    journal.append(event, None)?;
    journal.sync()?;
    host::store_result(dir, journal.run());
    if let Some(branch) = &journal.run().settings().branch {
        Committer::open(workspace.root(), branch)?.commit(&rewound.restore.files, &subject)?;
    }
    Ok(rewound)
}

/// The save point to restore and, unless this is an undo, the steps to take back.
fn aim_at(
    target: &Rewind,
    dir: &RunDir,
    run: &Run,
    reason: &Text,
) -> Result<(SavePoint, Option<RewindPlan>), ControlError> {
    checked_reason(reason)?;
    match target {
        Rewind::Before(step) => {
            let plan = plan_rewind(run, step, reason)?;
            Ok((plan.to.clone(), Some(plan)))
        }
        Rewind::Undo(saved) if was_saved(dir, saved)? => Ok((saved.clone(), None)),
        Rewind::Undo(saved) => refuse(format!("no rewind of this run made the save point {saved}")),
    }
}

fn was_saved(dir: &RunDir, wanted: &SavePoint) -> Result<bool, ControlError> {
    Ok(Reader::new(dir).read()?.iter().any(|record| match &record.event {
        Event::WorkspaceSaved { saved }
        | Event::Rewound { saved, .. }
        | Event::RewindUndone { saved, .. } => saved == wanted,
        _ => false,
    }))
}

fn refuse_shared_workspace(dir: &RunDir, run: &Run) -> Result<(), ControlError> {
    match neighbours::at_work_in(&dir.home, run.workdir(), |other| other.start.run_id != dir.id) {
        Some(other) => refuse(format!(
            "run {other} is at work in the same directory; wait for it, or cancel it"
        )),
        None => Ok(()),
    }
}

/// The reverted files that changed at some time when none of the run's attempts was changing them.
fn own_edits(
    workspace: &Workspace,
    run: &Run,
    plan: &RewindPlan,
    restore: &Restore,
) -> Result<BTreeSet<Text>, WorkspaceError> {
    let attempts = run.steps().flat_map(|(_, step)| &step.attempts[step.first_standing..]);
    let mut attempts: Vec<_> =
        attempts.filter(|it| plan.aborted.contains(&it.start.action_id)).collect();
    attempts.sort_by_key(|attempt| attempt.sequence);

    // For each file: the save point at which the run last knew it, and each gap since then.
    let mut known: HashMap<_, _> =
        restore.files.iter().map(|file| (&file.path, &plan.to)).collect();
    let mut gaps: HashMap<_, Vec<String>> = HashMap::new();
    for attempt in attempts.into_iter().filter(|it| it.start.rechecks.is_none()) {
        let Some((before, receipt)) = attempt.before.as_ref().zip(attempt.receipt.as_ref()) else {
            continue;
        };
        let was_merged = attempt.tree.is_none() || attempt.failure().is_none();
        for file in receipt.changes.files.iter().filter(|_| was_merged) {
            if let Some((since, after)) = known.get_mut(&file.path).zip(receipt.after.as_ref()) {
                if attempt.sequence >= plan.from_sequence {
                    gaps.entry((*since, before)).or_default().push(file.path.to_string());
                }
                *since = after;
            }
        }
    }
    for (path, since) in known {
        gaps.entry((since, &restore.present)).or_default().push(path.to_string());
    }
    let mut edits = BTreeSet::new();
    for ((from, to), paths) in gaps {
        let changes = workspace.store.changes(from, to, Credit::Only(&paths))?;
        edits.extend(changes.files.into_iter().map(|file| file.path));
    }
    Ok(edits)
}
