//! Files and directories that exist only while a worker runs.

use std::fs::{self, DirBuilder, File};
use std::io;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use super::{Launch, project};
use crate::agent::Job;
use crate::agent::process::cannot;
use crate::config::read_text;

/// What a command line names. It is removed again when this is dropped.
#[derive(Default)]
pub struct Scratch {
    /// What goes to the worker's stdin.
    pub input: String,
    dir: Option<PathBuf>,
    outputs: Vec<Output>,
}

/// A build directory, which a sandbox can only open while it exists. Workers share it.
struct Output {
    dir: PathBuf,
    is_ours: bool,
    /// Locked for as long as this worker needs it.
    in_use: File,
}

impl Output {
    fn open(dir: &Path) -> Option<Self> {
        let is_ours = fs::create_dir(dir).is_ok();
        let in_use = File::open(dir).ok().filter(|file| file.try_lock_shared().is_ok())?;
        Some(Self { dir: dir.into(), is_ours, in_use })
    }
}

impl Scratch {
    pub fn create(Launch { grants, template, .. }: &Launch, job: &Job) -> io::Result<Self> {
        let (mut scratch, dir) = (Self::default(), &template.scratch);
        if !template.used("taskFile") {
            let unread: Vec<_> = grants.iter().flat_map(|grant| &grant.instructions).collect();
            scratch.input = project::instructions(&job.cwd, &unread) + &job.task;
        }
        if template.used("inputs") || template.used("reportFile") {
            DirBuilder::new().mode(0o700).create(dir).map_err(cannot("create", dir))?;
            scratch.dir = Some(dir.clone());
        }
        if template.used("inputs") {
            scratch.input = copy_inputs(&scratch.input, &job.readable, &dir.join("inputs"))?;
        }
        if template.used("output") {
            let dirs = template.territory().outputs.iter();
            scratch.outputs = dirs.filter_map(|dir| Output::open(dir)).collect();
        }
        Ok(scratch)
    }

    /// What the CLI wrote to `{reportFile}`.
    pub fn report(&self) -> Option<String> {
        read_text(&self.dir.as_ref()?.join("reportFile")).ok()
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        self.dir.as_ref().map(fs::remove_dir_all);
        for output in self.outputs.iter().filter(|it| it.is_ours && it.in_use.try_lock().is_ok()) {
            // Fails, as it should, once a build has put something there.
            let _ = fs::remove_dir(&output.dir);
        }
    }
}

/// For a CLI that can write whatever it can read: copies the run's files that the task names, and
/// returns the task with the copies' paths in their place.
fn copy_inputs(task: &str, run_dir: &Path, copies: &Path) -> io::Result<String> {
    fs::create_dir(copies)?;
    let prefix = format!("{}/", run_dir.display());
    let in_name = |c: char| c.is_ascii_alphanumeric() || matches!(c, '-' | '_' | '.');
    let mut parts = task.split(&prefix);
    let mut moved = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let name = part.split(|c| !in_name(c)).next().unwrap_or_default().trim_end_matches('.');
        let is_input = run_dir.join(name).is_file();
        if is_input {
            fs::copy(run_dir.join(name), copies.join(name))?;
        }
        moved += &format!("{}/{part}", if is_input { copies } else { run_dir }.display());
    }
    Ok(moved)
}
