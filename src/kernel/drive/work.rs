//! The stage in which the work is done: by an agent, by a shell line, or by an earlier attempt.

use std::fs;
use std::time::Duration;

use serde_json::Value;

use super::stages::{Assignment, Stage, written};
use crate::agent::{self, Job, Shell, ShellEnd};
use crate::kernel::decide;
use crate::kernel::task::Task;
use crate::program::{Evidence, Step};
use crate::run::{Failure, FailureKind, Permissions, Pick, Role, Text, Worked};
use crate::workspace::WorkspaceError;

const SHELL_TAIL_LINES: usize = 12;

/// What the run says to a worker, beyond the step's own prompt.
pub struct Brief {
    briefing: String,
    role: Role,
    /// A shell line's failure is then an answer, which a loop or the ledger reads.
    exit_is_answer: bool,
    /// For a recheck: how the worker went whose work is checked.
    rechecked: Option<Worked>,
}

impl Brief {
    pub fn of(task: &Task) -> Self {
        let Task { run, node, step, attempt, .. } = *task;
        let rechecked =
            attempt.start.rechecks.and_then(|number| step.attempts.get(number as usize - 1));
        Self {
            briefing: match attempt.start.pick {
                Some(_) => task.briefing(),
                None => Value::from(task.artifacts()).to_string(),
            },
            role: step.role,
            exit_is_answer: !step.def.evidence_for.is_empty()
                || decide::checks_decide_loop(run, node),
            rechecked: rechecked.map(|attempt| attempt.worked().cloned().unwrap_or_default()),
        }
    }
}

impl Assignment {
    pub async fn work(self, brief: Brief) -> Stage {
        let step = self.site.relocated(&self.step, self.cwd());
        let worked = match (&self.start.pick, &step.run, &brief.rechecked) {
            (Some(pick), ..) => self.ask_agent(pick, &step, &brief).await,
            (None, _, Some(earlier)) => self.recall(earlier),
            (None, line, None) => self.run_line(line.as_deref().unwrap_or_default(), &brief).await,
        };
        worked.unwrap_or_else(Stage::Broke)
    }

    async fn ask_agent(
        &self,
        pick: &Pick,
        step: &Step,
        brief: &Brief,
    ) -> Result<Stage, WorkspaceError> {
        let (site, files) = (&self.site, self.files());
        let task = match step.prompt.as_deref().filter(|_| brief.role == Role::Work) {
            Some(prompt) => format!("{}\n\n{}", prompt.trim_end(), brief.briefing),
            None => brief.briefing.clone(),
        };
        written(&files.task(), |path| fs::write(path, &task))?;
        let task_bytes = Some(task.len() as u64);
        let mut allow = site.allow.clone();
        allow.paths.extend(step.allow.paths.iter().cloned());
        allow.network |= step.allow.network;
        allow.commands.extend(step.allow.commands.iter().cloned());
        allow.commands.extend(step.evidence.iter().filter_map(Evidence::command).map(String::from));
        let job = Job {
            pick: pick.clone(),
            lane: step.lane,
            cwd: self.cwd().to_owned(),
            project: site.cwd.clone(),
            task,
            task_file: files.task(),
            out_file: files.out(),
            stream_file: files.stream(),
            readable: site.dir.path.clone(),
            answer_schema: decide::answer_schema(step, brief.role),
            allow,
            bypass: site.settings.permissions == Permissions::Bypass,
            timeout: self.timeout(),
            tag: self.tag(),
            // An agent reads its item in its task, where any size fits.
            env: self.env().into_iter().filter(|(name, _)| name != "BULLSWARM_ITEM").collect(),
        };
        let outcome = agent::work(&self.config, job, self.stop.clone()).await;
        Ok(Stage::Worked { worked: Box::new(outcome.worked), meters: outcome.meters, task_bytes })
    }

    fn timeout(&self) -> Option<Duration> {
        self.site.settings.timeout_sec.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok())
    }

    async fn run_line(&self, line: &str, brief: &Brief) -> Result<Stage, WorkspaceError> {
        let (files, mut env) = (self.files(), self.env());
        if !self.step.depends_on.is_empty() {
            written(&files.inputs(), |path| fs::write(path, &brief.briefing))?;
            env.push(("BULLSWARM_INPUTS".into(), files.inputs().to_string_lossy().into_owned()));
        }
        let check_timeout = || Some(Duration::from_secs(crate::program::default_timeout_sec()));
        let timeout = if brief.role == Role::Check { check_timeout() } else { self.timeout() };
        let (line, cwd) = (line.to_owned(), self.cwd().to_owned());
        let shell = Shell { line, cwd, env, log_file: files.out(), timeout, tag: self.tag() };
        let end = agent::shell(shell, self.stop.clone()).await;
        let out_bytes = files.out().metadata().map_or(0, |file| file.len());
        let worked = Box::new(Worked { out_bytes, ..shell_worked(end, brief.exit_is_answer) });
        Ok(Stage::Worked { worked, meters: Vec::new(), task_bytes: None })
    }

    /// A recheck's worker is the earlier one: its reply and its answer stand.
    fn recall(&self, earlier: &Worked) -> Result<Stage, WorkspaceError> {
        let from = self.site.dir.attempt(&self.start.action_id, self.start.rechecks.unwrap_or(1));
        let to = self.files();
        for (from, to) in [(from.out(), to.out()), (from.answer(), to.answer())] {
            if from.is_file() {
                written(&to, |to| fs::copy(&from, to).map(drop))?;
            }
        }
        let worked = Box::new(Worked { out_bytes: earlier.out_bytes, ..Worked::default() });
        Ok(Stage::Worked { worked, meters: Vec::new(), task_bytes: None })
    }
}

fn shell_worked(end: ShellEnd, exit_is_answer: bool) -> Worked {
    let lines: Vec<_> = end.tail.lines().filter(|line| !line.trim().is_empty()).collect();
    let tail = lines[lines.len().saturating_sub(SHELL_TAIL_LINES)..].join("\n");
    let last = lines.last().map(|line| format!(": {}", Text::line(line, 200))).unwrap_or_default();
    let failure = match (&end.start_error, &end.signal, end.exit_code) {
        (Some(error), ..) => Some((FailureKind::Runtime, format!("could not start: {error}"))),
        _ if end.stopped => Some((FailureKind::Cancelled, "it was stopped".into())),
        _ if end.timed_out => Some((
            FailureKind::Interrupted,
            format!("timed out after {:.0}s", end.duration.as_secs_f64()),
        )),
        (_, Some(signal), _) => Some((FailureKind::Process, format!("killed by {signal}"))),
        (_, _, Some(code)) if code != 0 && !exit_is_answer => {
            Some((FailureKind::Process, format!("exit {code}{last}")))
        }
        _ => None,
    };
    Worked {
        failure: failure.map(|(kind, why)| Failure::new(kind, why)),
        exit_code: end.exit_code,
        signal: end.signal,
        timed_out: end.timed_out,
        wall_sec: end.duration.as_secs_f64(),
        notes: Vec::from_iter((end.exit_code != Some(0) && !tail.is_empty()).then(|| tail.into())),
        ..Worked::default()
    }
}
