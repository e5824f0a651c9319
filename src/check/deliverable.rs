//! Whether a step left behind what it was meant to, and nothing else.

use std::collections::HashSet;

use super::Subject;
use crate::program::DeliverableKind;
use crate::run::{Text, some_of};

/// Why the deliverable doesn't count as produced.
pub(super) fn missing(subject: &Subject) -> Option<String> {
    match subject.step.deliverable()? {
        DeliverableKind::Outward => None,
        DeliverableKind::Report => {
            subject.reply.trim().is_empty().then(|| "the reply is empty".to_owned())
        }
        DeliverableKind::Files | DeliverableKind::Data | DeliverableKind::Media => {
            missing_files(subject)
        }
    }
}

/// What a read-only worker created, where its sandbox could not stop it.
pub(super) fn unwanted(&Subject { worked, produced, workspace, .. }: &Subject) -> Option<String> {
    let is_stray = |path: &&Text| {
        let top = path.split('/').next().unwrap_or_default();
        worked.strays.iter().any(|stray| **stray == *top) && !workspace.is_watched(path)
    };
    let changes = produced.files.iter().chain(&produced.unattributed);
    let paths: Vec<_> =
        changes.filter(|it| !it.unsaved).map(|it| &it.path).filter(is_stray).collect();
    let advice = "delete them, or have git ignore those that its tests write";
    (!paths.is_empty())
        .then(|| format!("the analyze lane created files: {} · {advice}", some_of(&paths)))
}

fn missing_files(&Subject { step, produced, cwd, .. }: &Subject) -> Option<String> {
    let changed: HashSet<&Text> = produced.files.iter().map(|file| &file.path).collect();
    let any_changed =
        |paths: &[String]| paths.iter().any(|it| changed.contains(&Text::from(&**it)));
    let paths = step.deliverable_paths();
    let absent: Vec<_> = paths.iter().filter(|path| !cwd.join(path).is_file()).collect();
    if !absent.is_empty() {
        Some(format!("deliverable missing: {}", some_of(&absent)))
    } else if !paths.is_empty() {
        (!any_changed(paths)).then(|| format!("deliverable not written: {}", some_of(paths)))
    } else if produced.committed {
        None
    } else if step.files.is_empty() && changed.is_empty() && !produced.unattributed.is_empty() {
        Some("files changed, but others were writing too, and the worker named none of them".into())
    } else if step.files.is_empty() {
        changed.is_empty().then(|| "no file changed and no commit was made".to_owned())
    } else {
        (!any_changed(&step.files))
            .then(|| format!("none of its files changed: {}", some_of(&step.files)))
    }
}
