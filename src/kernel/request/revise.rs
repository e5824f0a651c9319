//! `plan export` and `plan revise`: the program as a caller edits it, and what the edit changed.

use std::collections::{HashMap, HashSet};

use serde_json::Value;

use super::{Refusal, find, keeps_kinds, refuse};
use crate::program::{self, Id, Program, Step};
use crate::run::{Event, Revision, Run, Status};

pub const EXPORT_VERSION: &str = "bullswarm.workflow.plan-export.v1";

fn is_kernels(id: &Id) -> bool {
    id.contains('.')
}

/// The program without the kernel's own steps, gates and requirements.
pub fn exportable(run: &Run) -> Program {
    let mut program = run.program();
    program.steps.retain(|step| !is_kernels(&step.id));
    program.gates.retain(|gate| !is_kernels(&gate.id));
    program.requirements.retain(|requirement| !is_kernels(&requirement.id));
    for step in &mut program.steps {
        step.depends_on.retain(|id| !is_kernels(id));
        step.affects.retain(|id| !is_kernels(id));
    }
    program.gates.iter_mut().for_each(|gate| gate.depends_on.retain(|id| !is_kernels(id)));
    program
}

/// Keeps the items of `edited` that are new or differ, and notes the ids that it no longer has.
fn keep_changed<T: PartialEq>(
    edited: &mut Vec<T>,
    old: &[T],
    id: fn(&T) -> &Id,
    removed: &mut Vec<Id>,
) {
    let kept: HashSet<_> = edited.iter().map(|item| id(item).clone()).collect();
    removed.extend(old.iter().map(id).filter(|id| !kept.contains(*id)).cloned());
    let old: HashMap<_, _> = old.iter().map(|item| (id(item), item)).collect();
    edited.retain(|item| old.get(id(item)) != Some(&item));
}

/// `asked` holds what the caller said besides the edit.
pub fn revise(run: &Run, edited: &Value, base: u32, asked: Revision) -> Result<Event, Refusal> {
    let rerun = &asked.rerun;
    if base != run.revision {
        let now = run.revision;
        return refuse(format!(
            "the export is stale: it is of revision {base}, and the plan is at {now}; export it again"
        ));
    }
    let old = exportable(run);
    let mut part = program::from_value(edited, &[])?;
    keeps_kinds(run, &part)?;
    let mut removed = Vec::new();
    keep_changed(&mut part.steps, &old.steps, |step| &step.id, &mut removed);
    keep_changed(&mut part.gates, &old.gates, |gate| &gate.id, &mut removed);
    keep_changed(&mut part.loops, &old.loops, |looping| &looping.id, &mut removed);
    keep_changed(&mut part.requirements, &old.requirements, |it| &it.id, &mut removed);

    let mut recheck = Vec::new();
    for step in &mut part.steps {
        let Some((node, before)) = run.node(&step.id).and_then(|node| Some((node, node.step()?)))
        else {
            continue;
        };
        // An amended step still waits for the plan's approval.
        step.depends_on.extend(before.def.depends_on.iter().filter(|id| is_kernels(id)).cloned());
        let only_checks =
            *before.def == Step { evidence: before.def.evidence.clone(), ..step.clone() };
        let has_worked =
            before.latest().and_then(|it| it.worked()).is_some_and(|it| it.failure.is_none());
        if only_checks
            && has_worked
            && step.run.is_none()
            && matches!(node.status, Status::Succeeded | Status::Failed | Status::Cancelled)
            && !rerun.contains(&step.id)
        {
            recheck.push(step.id.clone());
        } else if run.leaves(node).iter().any(|(_, it)| it.has_acted_outward())
            && !rerun.contains(&step.id)
        {
            return refuse(format!(
                "{0} has acted outside the workspace; to repeat it, add --rerun {0}",
                step.id
            ));
        }
    }
    for id in rerun {
        find(run, id)?;
        if is_kernels(id) || removed.contains(id) {
            return refuse(format!("--rerun {id}: it is not in the revised plan"));
        }
    }
    let is_empty = part == Program { defaults: part.defaults.clone(), ..Program::default() };
    if is_empty && removed.is_empty() && rerun.is_empty() && asked.steering.is_empty() {
        return refuse("the revision changes nothing");
    }
    Ok(Revision { part, removed, recheck, ..asked }.into())
}
