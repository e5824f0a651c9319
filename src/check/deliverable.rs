//! Whether a step left behind what it was meant to.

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
    } else if step.files.is_empty() {
        changed.is_empty().then(|| "no file changed and no commit was made".to_owned())
    } else {
        (!any_changed(&step.files))
            .then(|| format!("none of its files changed: {}", some_of(&step.files)))
    }
}
