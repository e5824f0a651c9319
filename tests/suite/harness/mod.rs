//! Runs the real binary with a cleared environment, a scratch HOME and a PATH of our own making,
//! so that no test can reach an agent, a key or a setting of the machine's.

pub mod pty;

use std::ffi::OsStr;
use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use tempfile::TempDir;

pub const BINARY: &str = env!("CARGO_BIN_EXE_bullswarm");

const TOOLS: &str = "sh bash git cat sed sleep mkdir rm mv cp ln ls head tail tr wc grep env touch chmod \
                     date setsid printf test true false sort cut dirname basename kill ps mkfifo tee";

pub struct Sandbox {
    /// Holds everything below.
    pub root: PathBuf,
    /// `$BULLSWARM_HOME`.
    pub home: PathBuf,
    /// The only directory on PATH.
    pub bin: PathBuf,
    /// Where commands start. Empty, and not a repository until [`Sandbox::git_init`].
    pub project: PathBuf,
    _scratch: TempDir,
}

impl Default for Sandbox {
    fn default() -> Self {
        Self::new()
    }
}

impl Sandbox {
    /// With one pool, `fake`, whose agent is `agent.sh`.
    pub fn new() -> Self {
        let sandbox = Self::without_agents();
        sandbox.agent("fake", include_str!("agent.sh"));
        sandbox
    }

    pub fn without_agents() -> Self {
        Self::under(&std::env::temp_dir())
    }

    /// Without agents, and in a new directory below `parent`.
    pub fn under(parent: &Path) -> Self {
        let scratch = TempDir::new_in(parent).unwrap();
        let root = scratch.path().canonicalize().unwrap();
        let [home, bin, project] = ["home", "bin", "project"].map(|name| root.join(name));
        for dir in [&bin, &project, &root.join("user"), &root.join("tmp")] {
            fs::create_dir(dir).unwrap();
        }
        for tool in TOOLS.split_whitespace() {
            if let Ok(path) = which::which_in(tool, Some("/usr/bin:/bin:/usr/local/bin"), "/") {
                symlink(path, bin.join(tool)).unwrap();
            }
        }
        Self { root, home, bin, project, _scratch: scratch }
    }

    /// Adds or replaces a pool whose agent is a shell script. `$1` is its task file.
    pub fn agent(&self, name: &str, script: &str) {
        self.agent_with(name, script, json!({}));
    }

    /// Like [`Sandbox::agent`], with more keys for its connector.
    pub fn agent_with(&self, name: &str, script: &str, keys: Value) {
        let path = self.root.join(format!("{name}.sh"));
        write(&path, script);
        let mut connector = json!({
            "name": name, "bin": "sh", "spawn": { "cmd": ["sh", path, "{taskFile}"] },
            "lanes": ["analyze", "build", "chore"], "outputExtraction": { "strategy": "stdout" },
        });
        connector.as_object_mut().unwrap().extend(keys.as_object().unwrap().clone());
        write(&self.home.join(format!("connectors/{name}.json")), &connector.to_string());
    }

    /// Puts a shell script on PATH.
    pub fn install(&self, name: &str, script: &str) {
        let path = self.bin.join(name);
        write(&path, &format!("#!/bin/sh\n{script}"));
        fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
    }

    /// The whole environment of a command. `$SANDBOX` is a place outside the project for scripts.
    pub fn env(&self) -> Vec<(&'static str, PathBuf)> {
        vec![
            ("PATH", self.bin.clone()),
            ("HOME", self.root.join("user")),
            ("TMPDIR", self.root.join("tmp")),
            ("BULLSWARM_HOME", self.home.clone()),
            ("SANDBOX", self.root.clone()),
            ("LANG", "C.UTF-8".into()),
            ("TZ", "UTC".into()),
            ("TERM", "xterm-256color".into()),
            ("GIT_CONFIG_NOSYSTEM", "1".into()),
        ]
    }

    pub fn program(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.env_clear().envs(self.env()).current_dir(&self.project).stdin(Stdio::null());
        command
    }

    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = self.program(BINARY);
        command.args(args);
        command
    }

    pub fn run(&self, args: &[&str]) -> Ran {
        Ran::of(&mut self.command(args))
    }

    /// Runs a command that must succeed, with `--json`.
    #[track_caller]
    pub fn json(&self, args: &[&str]) -> Value {
        self.run(&[args, &["--json"]].concat()).exits(0).json()
    }

    /// Runs a shell line in the project, such as one that the product printed.
    pub fn shell(&self, line: &str) -> Ran {
        Ran::of(self.program("/bin/sh").args(["-c", line]))
    }

    /// Makes the project a repository, with whatever it holds committed.
    pub fn git_init(&self) {
        let identity = "git config user.name test && git config user.email test@example.com";
        let commit = "git add -A && git commit -q --allow-empty -m start";
        self.shell(&format!("git init -q -b main && {identity} && {commit}")).exits(0);
    }

    pub fn write(&self, path: &str, text: &str) {
        write(&self.project.join(path), text);
    }

    pub fn read(&self, path: &str) -> String {
        fs::read_to_string(self.project.join(path)).unwrap()
    }

    /// Saves a program outside the project, adding its `schemaVersion`, and returns the path.
    pub fn plan(&self, mut program: Value) -> String {
        program["schemaVersion"] = "bullswarm.workflow.program.v3".into();
        let path = self.root.join(format!("plan-{}.json", fastrand::u32(..)));
        write(&path, &program.to_string());
        path.to_str().unwrap().to_owned()
    }

    /// Launches a program detached, and returns the run's short id.
    #[track_caller]
    pub fn launch(&self, program: Value, flags: &[&str]) -> String {
        let plan = self.plan(program);
        let goal = ["workflow", "goal", "Test goal", "--again", "--program", &plan];
        self.json(&[&goal, flags].concat())["shortId"].as_str().unwrap().to_owned()
    }

    /// Launches a program, and waits until its kernel has stopped.
    #[track_caller]
    pub fn finish(&self, program: Value, flags: &[&str]) -> String {
        let run = self.launch(program, flags);
        self.settle(&run);
        run
    }

    pub fn run_dir(&self, run: &str) -> bullswarm::store::RunDir {
        let home = bullswarm::store::Home::at(&self.home);
        let names = fs::read_dir(home.workflows()).unwrap().map(|it| it.unwrap().file_name());
        let mut names = names.map(|name| name.into_string().unwrap());
        let is_it =
            |id: &String| id == run || bullswarm::store::short_id(id).as_deref() == Some(run);
        home.run_dir(&names.find(is_it).unwrap())
    }

    /// The run as its journal has it now.
    pub fn state(&self, run: &str) -> bullswarm::run::Run {
        bullswarm::run::Run::fold(
            &bullswarm::store::Reader::new(&self.run_dir(run)).read().unwrap(),
        )
    }

    /// Each node as `id:status`, in the order of declaration.
    pub fn statuses(&self, run: &str) -> String {
        let word =
            |node: &bullswarm::run::Node| format!("{}:{}", node.id, node.word_for(node.status));
        self.state(run).nodes().iter().map(word).collect::<Vec<_>>().join(" ")
    }

    /// What an attempt's worker was told.
    #[track_caller]
    pub fn task(&self, run: &str, step: &str, attempt: u32) -> String {
        fs::read_to_string(self.run_dir(run).attempt(step, attempt).task()).unwrap()
    }

    /// Waits until no kernel holds the run, and returns its status.
    #[track_caller]
    pub fn settle(&self, run: &str) -> String {
        let dir = self.run_dir(run);
        wait_for("the kernel to stop", || !bullswarm::store::Lease::is_held(&dir));
        self.state(run).status.to_string()
    }

    /// Waits until a script has created `$SANDBOX/<name>`, and returns what it holds.
    #[track_caller]
    pub fn wait_for_file(&self, name: &str) -> String {
        let read = || fs::read_to_string(self.root.join(name)).unwrap_or_default();
        wait_for(name, || read().ends_with('\n'));
        read().trim().to_owned()
    }

    /// Lets go of the scripts that wait in [`HOLD`].
    pub fn release(&self) {
        write(&self.root.join("release"), "");
    }
}

/// A script's way to stay running until [`Sandbox::release`], or until the sandbox is gone.
pub const HOLD: &str =
    r#"while [ -d "$SANDBOX" ] && [ ! -e "$SANDBOX/release" ]; do sleep 0.02; done"#;

impl Drop for Sandbox {
    /// A test that fails leaves no kernel behind.
    fn drop(&mut self) {
        let home = bullswarm::store::Home::at(&self.home);
        for entry in fs::read_dir(home.workflows()).into_iter().flatten().flatten() {
            let dir = home.run_dir(&entry.file_name().to_string_lossy());
            if bullswarm::store::Lease::is_held(&dir) {
                self.run(&["workflow", "cancel", &dir.id]);
            }
        }
    }
}

/// A finished command.
#[derive(Debug)]
pub struct Ran {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Ran {
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self {
            code: output.status.code(),
            stdout: text(output.stdout),
            stderr: text(output.stderr),
        }
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "stdout: {}\nstderr: {}", self.stdout, self.stderr);
        self
    }

    /// All of stdout, which must be one document.
    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {self:#?}"))
    }
}

pub fn write(path: &Path, text: &str) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, text).unwrap();
}

#[track_caller]
pub fn wait_for(what: &str, mut holds: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !holds() {
        assert!(Instant::now() < deadline, "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(5));
    }
}

/// The process exists, and isn't a zombie.
pub fn is_running(pid: &str) -> bool {
    let state = Ran::of(Command::new("ps").args(["-o", "stat=", "-p", pid])).stdout;
    !state.trim().is_empty() && !state.trim().starts_with('Z')
}

/// The Node tool's sample files.
pub fn samples() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../shared/samples")
}

/// Fails unless a generated file of the project holds `current`. `UPDATE_DOCS=1` rewrites it.
#[track_caller]
pub fn assert_current(file: &str, current: &str) {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(file);
    if std::env::var_os("UPDATE_DOCS").is_some() {
        write(&path, current);
    }
    assert!(
        fs::read_to_string(path).unwrap() == current,
        "{file} is stale: UPDATE_DOCS=1 cargo test"
    );
}
