//! Runs a step's checks, and sees that they leave the work as they found it.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use serde_json::json;
use tokio::task::spawn_blocking;

use super::Subject;
use super::data::{self, Report};
use super::reply::last_line;
use crate::agent::{Shell, Stop, shell};
use crate::program::{DataFormat, Evidence, REPLY_FILE};
use crate::run::{
    EvidenceResult, EvidenceStatus, Failure, FailureKind, Fault, SavePoint, Text, some_of,
};
use crate::workspace::{Credit, Workspace, WorkspaceError};

const MAX_LISTED_FILES: usize = 20;

/// Where one check runs.
pub struct Site<'a> {
    pub step_id: &'a str,
    pub cwd: &'a Path,
    pub run_dir: &'a Path,
    pub out_file: &'a Path,
    pub log: PathBuf,
    pub tag: &'a str,
    pub env: &'a [(String, String)],
}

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
            tree.changes(&before, &after, Credit::All).map(|changes| (after, changes))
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

/// Runs one check. A check that is stopped counts as not run.
pub async fn run_check(declared: &Evidence, site: Site<'_>, stop: &Stop) -> EvidenceResult {
    let mut result = EvidenceResult::not_run(declared.clone());
    (result.status, result.log) = (EvidenceStatus::Passed, Some(site.log.clone()));
    let started = Instant::now();
    let (Evidence::Command { timeout_sec, .. } | Evidence::Schema { timeout_sec, .. }) = declared;
    let timeout = Duration::from_secs(*timeout_sec);
    match declared {
        Evidence::Command { cmd, .. } => run_command(cmd, site, timeout, stop, &mut result).await,
        Evidence::Schema { file, schema, format, .. } => {
            let data = if file == REPLY_FILE { site.out_file.into() } else { site.cwd.join(file) };
            let checking = check_data(data, site.cwd.join(schema), *format);
            tokio::select! {
                report = tokio::time::timeout(timeout, checking) => match report {
                    Ok(report) => record(report, &site.log, &mut result),
                    Err(_) => result.timed_out = true,
                },
                () = stop.requested() => result.status = EvidenceStatus::NotRun,
            }
        }
    }
    if result.timed_out {
        blame_check(&mut result, format!("timed out after {timeout_sec}s"));
    }
    result.duration_ms = started.elapsed().as_millis() as u64;
    result
}

async fn run_command(
    line: &str,
    site: Site<'_>,
    timeout: Duration,
    stop: &Stop,
    result: &mut EvidenceResult,
) {
    let env = [
        ("BULLSWARM_EVIDENCE", "1".into()),
        ("BULLSWARM_STEP_ID", site.step_id.into()),
        ("BULLSWARM_STEP_OUTPUT", site.out_file.to_string_lossy()),
        ("BULLSWARM_RUN_DIR", site.run_dir.to_string_lossy()),
    ];
    let command = Shell {
        line: line.into(),
        cwd: site.cwd.into(),
        env: [&env.map(|(name, value)| (name.into(), value.into())), site.env].concat(),
        log_file: site.log,
        timeout: Some(timeout),
        tag: site.tag.into(),
    };
    let end = shell(command, stop.clone()).await;
    let unknown = (end.exit_code == Some(127)).then(|| unknown_program(line, &end.tail)).flatten();
    if end.stopped {
        result.status = EvidenceStatus::NotRun;
    } else if let Some(why) = end.start_error.or(unknown) {
        blame_check(result, format!("could not start: {why}"));
    } else if let Some(signal) = &end.signal {
        fail(result, format!("killed by {signal}"));
    } else if let Some(code) = end.exit_code.filter(|&code| code != 0) {
        fail(result, format!("exit {code}"));
    }
    (result.exit, result.signal) = (end.exit_code, end.signal);
    (result.timed_out, result.tail) = (end.timed_out, end.tail);
}

/// The shell's complaint about a program that the line itself names and that isn't installed.
///
/// A missing `./script`, by contrast, may be just what the worker failed to write.
fn unknown_program(line: &str, tail: &str) -> Option<Text> {
    let complaint = tail.lines().last()?;
    let named =
        complaint.strip_suffix(": not found").or(complaint.strip_suffix(": command not found"))?;
    let program = named.rsplit(": ").next()?;
    let mut words = line.split(|c: char| c.is_whitespace() || ";&|()".contains(c));
    (!program.contains('/') && words.any(|word| word == program))
        .then(|| format!("{program} is not on PATH").into())
}

async fn check_data(data: PathBuf, schema: PathBuf, format: Option<DataFormat>) -> Report {
    let checking = spawn_blocking(move || data::check(&data, &schema, format));
    checking.await.unwrap_or_else(|error| Report::Unusable(error.to_string()))
}

fn record(report: Report, log: &Path, result: &mut EvidenceResult) {
    let (mut count, mut listed) = (0, Vec::new());
    match report {
        Report::Read { error_count: 0, .. } => {}
        Report::Read { error_count, errors } => {
            let plural = if error_count == 1 { "" } else { "s" };
            fail(result, format!("not valid: {error_count} error{plural}"));
            (count, listed) = (error_count, errors);
        }
        Report::Unread(why) => fail(result, why),
        Report::Unusable(why) => blame_check(result, why),
    }
    let ok = result.status == EvidenceStatus::Passed;
    let exit = i32::from(!ok) + i32::from(result.fault.is_some());
    let (why, fault) = (&result.why, result.fault);
    let line = json!({
        "ok": ok, "exit": exit, "errorCount": count, "errors": listed, "notes": [],
        "why": why, "fault": fault,
    });
    if fs::write(log, format!("{line}\n")).is_err() {
        result.log = None;
    }
    (result.exit, result.tail) = (Some(exit), line.to_string().into());
    (result.error_count, result.errors) = (Some(count), Some(listed));
}

fn fail(result: &mut EvidenceResult, why: String) {
    (result.status, result.why) = (EvidenceStatus::Failed, Some(Text::line(&why, 500)));
}

fn blame_check(result: &mut EvidenceResult, why: String) {
    fail(result, why);
    result.fault = Some(Fault::Check);
}
