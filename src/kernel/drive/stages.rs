//! The slow parts of an attempt. Each runs as a task of its own, and returns what it found.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;
use std::{fs, io};

use serde_json::Value;

use super::site::{self, Site};
use crate::agent::{self, Job, Shell, ShellEnd, Stop};
use crate::check::{self, Subject};
use crate::config::Config;
use crate::kernel::decide;
use crate::kernel::task::Task;
use crate::program::{Evidence, Step};
use crate::route::Meter;
use crate::run::{
    AttemptStart, Changes, Failure, FailureKind, Isolated, Judgement, Permissions, Pick, Role,
    SavePoint, Text, Worked,
};
use crate::store::{AttemptFiles, file::read_end};
use crate::workspace::{Credit, Tree, WorkspaceError};

/// Of a longer output, the checks read the end.
const MAX_REPLY_BYTES: u64 = 16 << 20;
const SHELL_TAIL_LINES: usize = 12;

pub enum Stage {
    Saved { before: SavePoint, isolated: Option<Isolated> },
    Worked { worked: Box<Worked>, meters: Vec<Meter>, task_bytes: Option<u64> },
    Measured { after: SavePoint, changes: Changes },
    Judged(Box<Judged>),
    Broke(WorkspaceError),
}

pub struct Judged {
    pub judgement: Judgement,
    pub kept_tree: Option<PathBuf>,
    pub commit: Option<Text>,
}

/// What every stage of one attempt needs.
pub struct Assignment {
    pub site: Arc<Site>,
    pub config: Arc<Config>,
    pub step: Arc<Step>,
    pub start: AttemptStart,
    /// Its own worktree, under isolation.
    pub tree: Option<PathBuf>,
    /// Its `forEach` item or its area.
    pub item: Option<Value>,
    pub stop: Stop,
}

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

/// What the checks are given.
pub struct Case {
    pub worked: Worked,
    /// The caller has accepted the work as it is, so it only needs merging.
    pub accepted: bool,
    pub answer_schema: Option<Value>,
    pub produced: Changes,
    pub decides_loop: bool,
}

/// Runs file work off the dispatcher's thread.
async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    let done = tokio::task::spawn_blocking(work).await;
    done.unwrap_or_else(|panic| std::panic::resume_unwind(panic.into_panic()))
}

fn written(path: &Path, write: impl FnOnce(&Path) -> io::Result<()>) -> Result<(), WorkspaceError> {
    write(path).map_err(|source| WorkspaceError::Io {
        action: "write",
        path: path.to_owned(),
        source,
    })
}

impl Assignment {
    fn files(&self) -> AttemptFiles {
        self.site.dir.attempt(&self.start.action_id, self.start.attempt)
    }

    fn tag(&self) -> String {
        format!("{}/{}/{}", self.site.dir.id, self.start.action_id, self.start.attempt)
    }

    fn cwd(&self) -> &Path {
        self.tree.as_deref().unwrap_or(&self.site.workdir)
    }

    /// Gets the workspace ready, and records it. `isolate` gives the worktree to reuse, if any.
    pub async fn save(self, isolate: Option<Option<PathBuf>>) -> Stage {
        let (site, step, log) =
            (Arc::clone(&self.site), Arc::clone(&self.step), self.files().setup());
        let prepare = async {
            site.set_up_branch(&self.tag(), &self.stop).await?;
            let (origin, tree) = blocking(move || site.take_place(&step, isolate)).await?;
            let Some(mut tree) = tree else {
                return Ok(Stage::Saved { before: origin, isolated: None });
            };
            if let Some(line) = tree.setup() {
                let set_up = site::set_up(line, tree.path(), &log, &self.tag(), &self.stop).await;
                let site = Arc::clone(&self.site);
                tree = blocking(move || site.finish_setup(tree, set_up)).await?;
            }
            let isolated = Some(Isolated { tree: tree.path().to_owned(), origin });
            Ok(Stage::Saved { before: tree.base().clone(), isolated })
        };
        prepare.await.unwrap_or_else(Stage::Broke)
    }

    pub async fn work(self, brief: Brief) -> Stage {
        let step = self.site.relocated(&self.step, self.cwd());
        let worked = match (&self.start.pick, &step.run, &brief.rechecked) {
            (Some(pick), ..) => self.ask_agent(pick, &step, &brief).await,
            (None, _, Some(earlier)) => self.recall(earlier),
            (None, line, None) => self.run_line(line.as_deref().unwrap_or_default(), &brief).await,
        };
        worked.unwrap_or_else(Stage::Broke)
    }

    /// What the worker and the checks are told through their environment.
    fn env(&self) -> Vec<(String, String)> {
        let path = |path: &Path| path.to_string_lossy().into_owned();
        let item =
            self.item.as_ref().map(|it| it.as_str().map_or_else(|| it.to_string(), str::to_owned));
        let known = [
            ("BULLSWARM_RUN_DIR", Some(path(&self.site.dir.path))),
            ("BULLSWARM_STEP_ID", Some(self.start.action_id.to_string())),
            ("BULLSWARM_ATTEMPT", Some(self.start.attempt.to_string())),
            ("BULLSWARM_ANSWER_FILE", Some(path(&self.files().answer()))),
            ("BULLSWARM_ITEM", item),
        ];
        known.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?))).collect()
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
        allow.commands.extend(step.evidence.iter().filter_map(|check| match check {
            Evidence::Command { cmd, .. } => Some(cmd.clone()),
            Evidence::Schema { .. } => None,
        }));
        let job = Job {
            pick: pick.clone(),
            lane: step.lane,
            cwd: self.cwd().to_owned(),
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
        let (from, to) = (
            self.site.dir.attempt(&self.start.action_id, self.start.rechecks.unwrap_or(1)),
            self.files(),
        );
        for (from, to) in [(from.out(), to.out()), (from.answer(), to.answer())] {
            if from.is_file() {
                written(&to, |to| fs::copy(&from, to).map(drop))?;
            }
        }
        let worked = Box::new(Worked { out_bytes: earlier.out_bytes, ..Worked::default() });
        Ok(Stage::Worked { worked, meters: Vec::new(), task_bytes: None })
    }

    /// `shared`: another attempt ran meanwhile, so only the step's own `files` are credited to it.
    /// Nor is any of the `foreign` files.
    pub async fn measure(self, before: SavePoint, shared: bool, foreign: HashSet<Text>) -> Stage {
        let measure = move || {
            let workspace = &self.site.workspace;
            workspace.watch(&self.step);
            let (before, after, mut credit) = match self.own_tree()? {
                Some(tree) => (tree.base().clone(), tree.measure()?.id, Credit::All),
                None if shared => (before, workspace.save()?.id, Credit::Only(&self.step.files)),
                None => (before, workspace.save()?.id, Credit::All),
            };
            let mut changes = workspace.changes(&before, &after, credit)?;
            let own = changes.files.iter().filter(|file| !foreign.contains(&file.path));
            let own: Vec<_> = own.map(|file| file.path.to_string()).collect();
            if own.len() < changes.files.len() {
                credit = Credit::Only(&own);
                changes = workspace.changes(&before, &after, credit)?;
            }
            if !changes.files.is_empty() {
                let diff = workspace.diff(&before, &after, credit)?;
                written(&self.files().diff(), |path| fs::write(path, diff))?;
            }
            Ok(Stage::Measured { after, changes })
        };
        blocking(measure).await.unwrap_or_else(Stage::Broke)
    }

    fn own_tree(&self) -> Result<Option<Tree>, WorkspaceError> {
        self.site.tree_at(self.tree.as_deref())
    }

    pub async fn judge(self, case: Case) -> Stage {
        self.try_judge(case)
            .await
            .map_or_else(Stage::Broke, |judged| Stage::Judged(Box::new(judged)))
    }

    async fn try_judge(self, case: Case) -> Result<Judged, WorkspaceError> {
        let (files, tag, tree) = (self.files(), self.tag(), self.own_tree()?);
        let workspace = tree.as_ref().map_or(&self.site.workspace, |tree| &tree.workspace);
        let subject = Subject {
            step: &self.site.relocated(&self.step, workspace.root()),
            worked: &case.worked,
            reply: &read_end(&files.out(), MAX_REPLY_BYTES).unwrap_or_default(),
            answer_schema: case.answer_schema.as_ref(),
            answer_file: &files.answer(),
            out_file: &files.out(),
            run_dir: &self.site.dir.path,
            cwd: workspace.root(),
            log_stem: &files.evidence_stem(),
            produced: &case.produced,
            workspace,
            evidence_decides_loop: case.decides_loop,
            tag: &tag,
            env: &self.env(),
        };
        let judgement = match case.accepted {
            true => Judgement::default(),
            false => check::judge(subject, self.stop.clone()).await,
        };
        // Dependents read the answer from its file, wherever the worker put it.
        if let Some(value) = judgement.answer.as_ref().and_then(|answer| answer.value.as_ref()) {
            written(&files.answer(), |path| fs::write(path, format!("{value:#}\n")))?;
        }
        if tree.is_none() && self.site.settings.branch.is_none() {
            return Ok(Judged { judgement, kept_tree: None, commit: None });
        }
        blocking(move || self.site.land(&self.start.action_id, &self.step, tree, judgement, &case))
            .await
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
