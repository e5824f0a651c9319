//! Runs a step's checks, and sees that they leave the work as they found it.

use std::collections::HashSet;
use std::fs;
use std::sync::Arc;

use tokio::task::spawn_blocking;

use super::Subject;
use super::reply::last_line;
use super::single::{Site, fail, run_check};
use crate::agent::Stop;
use crate::program::{Evidence, REPLY_FILE};
use crate::run::{EvidenceResult, EvidenceStatus, Failure, FailureKind, SavePoint, Text, some_of};
use crate::workspace::{Credit, Workspace, WorkspaceError};

const MAX_LISTED_FILES: usize = 20;

/// Runs every check in order, going on past a failure unless it changed the work.
pub(super) async fn run_all(
    subject: &Subject<'_>,
    stop: &Stop,
) -> (Vec<EvidenceResult>, Option<Failure>) {
    let mut results: Vec<_> =
        subject.step.evidence.iter().cloned().map(EvidenceResult::not_run).collect();
    let failure = match run_guarded(subject, &mut results, stop).await {
        _ if stop.is_requested() => {
            Some(Failure::new(FailureKind::Cancelled, "stopped during its checks"))
        }
        Err(why) => Some(Failure::new(FailureKind::Runtime, why)),
        Ok(()) => failure(&results, subject.evidence_decides_loop),
    };
    (results, failure)
}

fn failure(results: &[EvidenceResult], decides_loop: bool) -> Option<Failure> {
    let faulty = results.iter().find(|result| result.fault.is_some());
    let failed = results.iter().find(|it| it.status == EvidenceStatus::Failed && !decides_loop);
    let result = faulty.or(failed)?;
    let kind = if faulty.is_some() { FailureKind::Check } else { FailureKind::FailedEvidence };
    let why = result.why.as_deref().unwrap_or_default();
    let detail = match &result.errors {
        Some(errors) => errors.first().cloned().unwrap_or_default(),
        None => last_line(&result.tail),
    };
    let detail =
        if detail.is_empty() || faulty.is_some() { "".into() } else { format!(" · {detail}") };
    Some(Failure::new(kind, format!("check failed: {} · {why}{detail}", result.subject())))
}

async fn run_guarded(
    subject: &Subject<'_>,
    results: &mut [EvidenceResult],
    stop: &Stop,
) -> Result<(), String> {
    let Subject { step, cwd, run_dir, out_file, tag, env, workspace, .. } = *subject;
    let work = work_files(subject);
    let mut saved = None;
    for (result, number) in results.iter_mut().zip(1..) {
        if stop.is_requested() {
            break;
        }
        let log = run_dir.join(format!("{}-{number}.log", subject.log_stem));
        let site = Site { step_id: &step.id, cwd, run_dir, out_file, log, tag, env };
        if matches!(result.declared, Evidence::Schema { .. }) {
            *result = run_check(&result.declared, site, stop).await;
            continue;
        }
        let before: SavePoint = match saved.take() {
            Some(latest) => latest,
            None => in_background(workspace, |tree| tree.save()).await?.id,
        };
        let reply = fs::read(out_file).ok();
        *result = run_check(&result.declared, site, stop).await;
        let (after, changes) = in_background(workspace, move |tree| {
            let after = tree.save()?.id;
            tree.store.changes(&before, &after, Credit::All).map(|changes| (after, changes))
        })
        .await?;
        saved = Some(after);

        let paths = changes.files.into_iter().map(|file| file.path);
        (result.changed, result.touched) = paths.partition(|path| work.contains(path));
        if fs::read(out_file).ok() != reply {
            result.changed.push(REPLY_FILE.into());
        }
        result.touched.truncate(MAX_LISTED_FILES);
        if !result.changed.is_empty() {
            fail(result, format!("changed the deliverable: {}", some_of(&result.changed)));
            result.changed.truncate(MAX_LISTED_FILES);
            break;
        }
    }
    Ok(())
}

/// The files that a check must leave alone: those the step names, or else those it changed.
fn work_files(&Subject { step, produced, .. }: &Subject) -> HashSet<Text> {
    let named = step.files.iter().chain(step.deliverable_paths());
    let mut files: HashSet<_> = named.map(|path| Text::from(&**path)).collect();
    if files.is_empty() {
        // An ignored file is most likely a by-product of the worker's own run of the same check.
        files.extend(produced.files.iter().filter(|it| !it.unsaved).map(|it| it.path.clone()));
    }
    files
}

async fn in_background<T: Send + 'static>(
    workspace: &Arc<Workspace>,
    work: impl FnOnce(&Workspace) -> Result<T, WorkspaceError> + Send + 'static,
) -> Result<T, String> {
    let workspace = Arc::clone(workspace);
    let done = spawn_blocking(move || work(&workspace)).await;
    done.map_err(|error| error.to_string())?.map_err(|error| error.to_string())
}
