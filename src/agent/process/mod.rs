//! The one place that starts and ends process trees.
//!
//! A tree has its own process group, and its tag (`<runId>/<step>/<n>`) in the environment of every
//! member. The tag finds members that left the group, and the survivors of a dead kernel. No pid is
//! ever stored, so a reused one is never signalled.

mod census;

use std::env;
use std::io;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::Stdio;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process, kill_process_group};
use tokio::process::{Child, Command};

use crate::run::Text;
use census::Census;

/// Holds a process's tags, outermost run first, separated by spaces.
const TAG_VARIABLE: &str = "BULLSWARM_TAG";
const DEPTH_VARIABLE: &str = "BULLSWARM_DEPTH";
/// Set when Bullswarm is started from a hook. They would point git at the user's unfinished commit.
pub const GIT_HOOK_VARIABLES: [&str; 4] =
    ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR"];
/// From SIGTERM to SIGKILL.
const GRACE: Duration = Duration::from_secs(2);

/// How many runs enclose this process.
pub fn depth() -> u32 {
    env::var(DEPTH_VARIABLE).ok().and_then(|depth| depth.trim().parse().ok()).unwrap_or(0)
}

/// Ends every process whose tag is `prefix` or lies below it.
pub async fn end_tagged(prefix: &str) {
    end_members(Census::of_tag(prefix), None).await
}

/// Give `program` as a full path: std then spawns without copying this process.
pub(super) fn command(program: &Path, cwd: &Path) -> Command {
    let mut command = Command::new(program);
    // Some CLIs trust `PWD` over their real directory.
    command.current_dir(cwd).env("PWD", cwd);
    for name in GIT_HOOK_VARIABLES {
        command.env_remove(name);
    }
    command
}

/// Whether a quick check that starts nothing else, such as `bwrap … true`, exits 0.
pub(super) fn succeeds(program: &Path, args: &[String]) -> bool {
    let mut command = std::process::Command::new(program);
    // Away from any workspace, whose settings a CLI would read.
    command
        .current_dir("/")
        .args(args)
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::null());
    command.status().is_ok_and(|status| status.success())
}

/// Puts the path into an IO error's message.
pub(super) fn cannot(verb: &str, path: &Path) -> impl FnOnce(io::Error) -> io::Error {
    move |error| io::Error::new(error.kind(), format!("cannot {verb} {}: {error}", path.display()))
}

/// How a tree's first process ended.
#[derive(Clone, Debug, Default)]
pub(super) struct Exit {
    pub code: Option<i32>,
    pub signal: Option<Text>,
}

pub(super) struct Tree {
    pub child: Child,
    /// Taken when the tree is ended.
    members: Option<(Pid, Census)>,
}

impl Tree {
    pub fn start(mut command: Command, tag: &str) -> io::Result<Self> {
        let tags = env::var(TAG_VARIABLE).map_or(tag.to_owned(), |outer| format!("{outer} {tag}"));
        command.env(TAG_VARIABLE, tags).env(DEPTH_VARIABLE, depth().saturating_add(1).to_string());
        let child = command.process_group(0).spawn().map_err(|error| {
            match command.as_std().get_current_dir().filter(|cwd| !cwd.is_dir()) {
                Some(cwd) => cannot("enter", cwd)(error),
                None => cannot("start", command.as_std().get_program().as_ref())(error),
            }
        })?;
        let group = child.id().and_then(|id| Pid::from_raw(id.cast_signed()));
        Ok(Self { child, members: group.map(|group| (group, Census::of_tree(tag, group))) })
    }

    /// Waits for the first process only: its children may hold the pipes for much longer.
    pub async fn exited(&mut self) {
        let _ = self.child.wait().await;
    }

    /// Ends whatever still runs: politely, then by force.
    pub async fn end(mut self) -> Exit {
        if let Some((group, census)) = self.members.take() {
            end_members(census, Some(group)).await;
        }
        // The first process is gone by now, unless this system hides its processes from us.
        let _ = self.child.start_kill();
        let Ok(status) = self.child.wait().await else { return Exit::default() };
        let name = |number| {
            signal_hook::low_level::signal_name(number)
                .map_or_else(|| format!("signal {number}").into(), Text::from)
        };
        Exit { code: status.code(), signal: status.signal().map(name) }
    }
}

impl Drop for Tree {
    fn drop(&mut self) {
        if let Some((group, _)) = self.members {
            let _ = kill_process_group(group, Signal::KILL);
        }
    }
}

async fn end_members(mut census: Census, group: Option<Pid>) {
    let started = Instant::now();
    let mut asked = Vec::new();
    let mut pause = Duration::from_millis(1);
    // The second grace bounds the wait for a process that is stuck in the operating system.
    while census.take().await && started.elapsed() < GRACE * 2 {
        // While one that was asked still runs, a newcomer may be part of its clean-up.
        let cleaning_up = census.members().iter().any(|pid| asked.contains(pid));
        for &pid in census.members() {
            if started.elapsed() >= GRACE {
                let _ = kill_process(pid, Signal::KILL);
            } else if !cleaning_up {
                asked.push(pid);
                let _ = kill_process(pid, Signal::TERM);
                // A stopped process handles nothing until it continues.
                let _ = kill_process(pid, Signal::CONT);
            }
        }
        tokio::time::sleep(pause).await;
        pause = (pause * 2).min(Duration::from_millis(8));
    }
    if let Some(group) = group {
        let _ = kill_process_group(group, Signal::KILL);
    }
}
