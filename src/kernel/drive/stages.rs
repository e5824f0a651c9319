//! The slow parts of an attempt. Each runs as a task of its own, and returns what it found.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::{fs, io};

use serde_json::Value;

use super::site::{self, Site};
use crate::agent::Stop;
use crate::check::{self, Subject};
use crate::config::Config;
use crate::program::Step;
use crate::route::Meter;
use crate::run::{AttemptStart, Changes, Isolated, Judgement, SavePoint, Text, Worked};
use crate::store::{AttemptFiles, file::read_end};
use crate::workspace::{Tree, WorkspaceError};

/// Of a longer output, the checks read the end.
const MAX_REPLY_BYTES: u64 = 16 << 20;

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
pub async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    let done = tokio::task::spawn_blocking(work).await;
    done.unwrap_or_else(|panic| std::panic::resume_unwind(panic.into_panic()))
}

pub fn written(
    path: &Path,
    write: impl FnOnce(&Path) -> io::Result<()>,
) -> Result<(), WorkspaceError> {
    write(path).map_err(|source| WorkspaceError::Io {
        action: "write",
        path: path.to_owned(),
        source,
    })
}

impl Assignment {
    pub fn files(&self) -> AttemptFiles {
        self.site.dir.attempt(&self.start.action_id, self.start.attempt)
    }

    pub fn tag(&self) -> String {
        format!("{}/{}/{}", self.site.dir.id, self.start.action_id, self.start.attempt)
    }

    pub fn cwd(&self) -> &Path {
        self.tree.as_deref().unwrap_or(&self.site.workdir)
    }

    /// What the worker and the checks are told through their environment.
    pub fn env(&self) -> Vec<(String, String)> {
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

    pub fn own_tree(&self) -> Result<Option<Tree>, WorkspaceError> {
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
