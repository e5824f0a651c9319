//! Runs one check: a command, or a data file against a schema.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use serde_json::json;
use tokio::task::spawn_blocking;

use super::data::{self, Report};
use crate::agent::{Shell, Stop, shell};
use crate::program::{Evidence, REPLY_FILE};
use crate::run::{EvidenceResult, EvidenceStatus, Fault, Text, count};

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
            let (schema, format) = (site.cwd.join(schema), *format);
            let checking = spawn_blocking(move || data::check(&data, &schema, format));
            tokio::select! {
                report = tokio::time::timeout(timeout, checking) => match report {
                    Ok(Ok(report)) => record(report, &site.log, &mut result),
                    Ok(Err(panic)) => blame_check(&mut result, panic.to_string()),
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

fn record(report: Report, log: &Path, result: &mut EvidenceResult) {
    let (mut total, mut listed) = (0, Vec::new());
    match report {
        Report::Read { error_count: 0, .. } => {}
        Report::Read { error_count, errors } => {
            fail(result, format!("not valid: {}", count(error_count, "error")));
            (total, listed) = (error_count, errors);
        }
        Report::Unread(why) => fail(result, why),
        Report::Unusable(why) => blame_check(result, why),
    }
    let ok = result.status == EvidenceStatus::Passed;
    let exit = i32::from(!ok) + i32::from(result.fault.is_some());
    let (why, fault) = (&result.why, result.fault);
    let line = json!({
        "ok": ok, "exit": exit, "errorCount": total, "errors": listed, "notes": [],
        "why": why, "fault": fault,
    });
    if fs::write(log, format!("{line}\n")).is_err() {
        result.log = None;
    }
    (result.exit, result.tail) = (Some(exit), line.to_string().into());
    (result.error_count, result.errors) = (Some(total), Some(listed));
}

pub(super) fn fail(result: &mut EvidenceResult, why: String) {
    (result.status, result.why) = (EvidenceStatus::Failed, Some(Text::line(&why, 500)));
}

fn blame_check(result: &mut EvidenceResult, why: String) {
    fail(result, why);
    result.fault = Some(Fault::Check);
}
