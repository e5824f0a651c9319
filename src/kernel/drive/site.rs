//! Where a run's attempts work.

use std::borrow::Cow;
use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tokio::sync::Mutex;

use super::stages::{Case, Judged};
use crate::agent::{self, Shell, Stop};
use crate::config::{Config, Project};
use crate::program::{Allow, Id, Step};
use crate::run::{Attempt, ChangeKind, Judgement, Role, Run, SavePoint, Settings, Text};
use crate::store::RunDir;
use crate::workspace::{Committer, Tree, Trees, Workspace, WorkspaceError};

pub struct Site {
    pub dir: RunDir,

    pub settings: Settings,
    /// The directory that the user named, and that the program's text may name.
    pub cwd: PathBuf,
    pub workdir: PathBuf,
    pub workspace: Arc<Workspace>,
    /// What every worker may do beyond its lane.
    pub allow: Allow,
    /// Present under isolation.
    trees: Option<Trees>,
    /// The command that prepares the run's own worktree, until it has succeeded.
    branch_setup: Mutex<Option<String>>,
}

type Result<T> = std::result::Result<T, WorkspaceError>;

/// Left in the run's directory once its worktree has been set up.
const SETUP_LOG: &str = "setup.log";

impl Site {
    pub fn open(dir: &RunDir, run: &Run, config: &Config) -> Result<Self> {
        let (cwd, workdir, settings) =
            (run.start.cwd.clone(), run.workdir().to_owned(), run.settings().clone());
        let workspace =
            Arc::new(Workspace::open(&dir.home.savepoints(), &workdir, &config.transient_files())?);
        let project = config.project(&cwd);
        let (mut allow, Project { setup, copy, .. }) = (project.allow(), project);
        allow.commands.extend(settings.checks.iter().cloned());
        let trees =
            || Trees::new(&dir.home.worktrees(), Arc::clone(&workspace), &copy, setup.as_deref());
        let trees = settings.isolation.then(trees).transpose()?;
        // A file that one step names travels to the others' worktrees, even if git ignores it.
        run.steps().filter(|_| trees.is_some()).for_each(|(_, step)| workspace.watch(&step.def));
        let is_due = |_: &String| settings.branch.is_some() && !dir.path.join(SETUP_LOG).exists();
        let branch_setup = Mutex::new(setup.filter(is_due));
        Ok(Self { dir: dir.clone(), settings, cwd, workdir, workspace, allow, trees, branch_setup })
    }

    /// Prepares the run's own worktree, once, while the other attempts wait.
    pub async fn set_up_branch(&self, tag: &str, stop: &Stop) -> Result<()> {
        let mut due = self.branch_setup.lock().await;
        if let Some(line) = due.as_deref() {
            let log = self.dir.path.join("setup-unfinished.log");
            set_up(line, &self.workdir, &log, tag, stop).await?;
            let _ = std::fs::rename(log, self.dir.path.join(SETUP_LOG));
            *due = None;
        }
        Ok(())
    }

    /// Saves the shared workspace, and takes a worktree if the attempt is to have one.
    pub fn take_place(
        &self,
        step: &Step,
        isolate: Option<Option<PathBuf>>,
    ) -> Result<(SavePoint, Option<Tree>)> {
        self.workspace.watch(step);
        let origin = self.workspace.save()?.id;
        let Some((trees, kept)) = self.trees.as_ref().zip(isolate) else {
            return Ok((origin, None));
        };
        let kept = kept.and_then(|path| trees.held(&path, &self.dir.id, &step.id));
        Ok((origin, Some(kept.map_or_else(|| trees.take(&self.dir.id, step), Ok)?)))
    }

    pub fn tree_at(&self, path: Option<&Path>) -> Result<Option<Tree>> {
        self.trees.as_ref().zip(path).map(|(trees, path)| trees.at(path)).transpose()
    }

    /// Frees a worktree for reuse. If that fails it stays taken, which loses nothing.
    pub fn release(&self, path: &Path) {
        self.trees.as_ref().map(|trees| trees.release(path));
    }

    pub fn finish_setup(&self, mut tree: Tree, set_up: Result<()>) -> Result<Tree> {
        match set_up {
            Ok(()) => tree.finish_setup().map(|()| tree),
            // No worker has touched it, so it holds nothing to keep.
            Err(error) => {
                self.release(tree.path());
                Err(error)
            }
        }
    }

    /// Merges and commits the work that passed, and keeps the worktree of work that did not.
    pub fn land(
        &self,
        id: &Id,
        step: &Step,
        tree: Option<Tree>,
        mut judgement: Judgement,
        case: &Case,
    ) -> Result<Judged> {
        let mut kept_tree = None;
        if let Some((trees, tree)) = self.trees.as_ref().zip(tree) {
            if judgement.failure.is_none() {
                let unbounded = Step { files: Vec::new(), ..step.clone() };
                judgement.failure =
                    trees.merge(&tree, if case.accepted { &unbounded } else { step })?;
            }
            if judgement.failure.is_some() && !tree.is_clean()? {
                kept_tree = Some(tree.path().to_owned());
            }
        }
        let subject =
            step.label.as_ref().map_or_else(|| id.to_string(), |label| format!("{id}: {label}"));
        let commit = match &self.settings.branch {
            Some(branch) if judgement.failure.is_none() && step.lane.writes() => {
                let committer = Committer::open(&self.workdir, branch)?;
                committer.commit(&case.produced.files, &self.message(&subject))?
            }
            _ => None,
        };
        Ok(Judged { judgement, kept_tree, commit })
    }

    /// Commits what no single step was credited with, so that the branch is all that was checked.
    /// Returns the work that it still lacks.
    pub fn commit_the_rest(&self, run: &Run) -> Result<Vec<Text>> {
        let Some(branch) = &self.settings.branch else { return Ok(Vec::new()) };
        let (mut files, mut left_behind) = (Vec::new(), HashSet::new());
        for (_, step) in run.steps().filter(|(_, it)| matches!(it.role, Role::Work | Role::Check)) {
            let changes = step.attempts.iter().filter_map(Attempt::changes);
            for file in changes.flat_map(|it| it.files.iter().chain(&it.unattributed)) {
                // A formatter's edits belong to the work. A test report doesn't.
                let is_by_product =
                    file.kind == ChangeKind::Added || file.unsaved && step.role == Role::Check;
                if step.def.lane.writes() || !is_by_product && !left_behind.contains(&file.path) {
                    files.push(file.clone());
                } else {
                    left_behind.insert(&file.path);
                }
            }
        }
        let message = self.message("Add the changes that belong to no one step");
        Committer::open(&self.workdir, branch)?.conclude(&files, &message).map(Vec::from_iter)
    }

    fn message(&self, subject: &str) -> String {
        format!("{}\n\nBullswarm-Run: {}", Text::line(subject, 72), self.dir.id)
    }

    /// The journal has the attempt's reply as longer than the disk does, as after a power cut.
    pub fn has_lost_output(&self, attempt: &Attempt) -> bool {
        let out = self.dir.attempt(&attempt.start.action_id, attempt.start.attempt).out();
        attempt
            .worked()
            .is_some_and(|worked| out.metadata().map_or(0, |file| file.len()) < worked.out_bytes)
    }

    /// The step as it reads in `cwd`, which may be a worktree.
    pub fn relocated<'a>(&self, step: &'a Step, cwd: &Path) -> Cow<'a, Step> {
        if cwd == self.cwd { Cow::Borrowed(step) } else { Cow::Owned(step.moved(&self.cwd, cwd)) }
    }
}

pub async fn set_up(line: &str, cwd: &Path, log: &Path, tag: &str, stop: &Stop) -> Result<()> {
    let (line, cwd, log_file, tag) = (line.into(), cwd.into(), log.into(), tag.into());
    let end =
        agent::shell(Shell { line, cwd, log_file, tag, ..Shell::default() }, stop.clone()).await;
    let last =
        Text::line(end.tail.lines().last().or(end.start_error.as_deref()).unwrap_or_default(), 200);
    let why =
        || format!("the set-up command of config.toml failed: {last} (see {})", log.display());
    if end.exit_code == Some(0) { Ok(()) } else { Err(WorkspaceError::Refused(why().into())) }
}
