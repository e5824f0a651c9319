//! The real agent CLIs, through the real binary, against a scripted model.
//!
//! `tests/agents/run.sh` runs these. A kernel runs inside `with-agents.sh`, where the only network
//! is the model's; the commands that read or cancel its run need no agent, and run outside.

mod accounts;
mod callers;
mod clock;
mod permissions;
mod planner;
mod project;
mod quota;
mod spine;

use std::ops::Deref;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use bullswarm::run::{Attempt, Run};
use serde_json::Value;

use crate::harness::{BINARY, Ran, Sandbox, wait_for, write};

const POOLS: [&str; 8] =
    ["claude-code", "codex", "opencode", "gemini", "qwen", "copilot", "grok", "command-code"];

fn kit() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/agents")
}

fn installed() -> PathBuf {
    std::env::var_os("BULLSWARM_TEST_AGENTS").expect("run this through tests/agents/run.sh").into()
}

/// Grok's sandbox may write all of /tmp and /var/tmp, so nothing there shows what it forbids.
fn outside_tmp() -> PathBuf {
    let agents = installed();
    if agents.starts_with("/tmp") || agents.starts_with("/var/tmp") {
        "/opt".into()
    } else {
        agents
    }
}

/// The rule of a recorded scenario for one case, applied to tasks that contain `task`.
fn recorded(api: &str, case: &str, task: &str) -> Value {
    let text = std::fs::read_to_string(kit().join(format!("scenarios/{api}.json"))).unwrap();
    let rules: Vec<Value> = serde_json::from_str(&text).unwrap();
    let is_it = |rule: &Value| rule["match"] == format!("case:{case}.") || rule["path"] == case;
    let mut rule = rules.into_iter().find(is_it).unwrap();
    rule["match"] = task.into();
    rule
}

struct Real {
    sandbox: Sandbox,
    /// How Claude Code and Codex are signed in: `subscription` or `key`.
    auth: &'static str,
    /// Variables for the kernel, as `NAME=value`.
    env: Vec<&'static str>,
}

impl Deref for Real {
    type Target = Sandbox;

    fn deref(&self) -> &Sandbox {
        &self.sandbox
    }
}

impl Real {
    /// With only these pools turned on, and with bubblewrap.
    fn new(pools: &[&str]) -> Self {
        let sandbox = if pools == ["grok"] {
            Sandbox::under(&outside_tmp())
        } else {
            Sandbox::without_agents()
        };
        for tool in ["bwrap", "socat", "uname", "which", "id", "readlink", "mktemp", "uniq"] {
            let path = which::which_in(tool, Some("/usr/bin:/bin"), "/").expect(tool);
            let _ = symlink(path, sandbox.bin.join(tool));
        }
        symlink(BINARY, sandbox.bin.join("bullswarm")).unwrap();
        let switch = |pool| format!("[pools.{pool}]\nenabled = {}\n", pools.contains(&pool));
        // Without a model, Gemini first asks another one which to use, and retries the mock at length.
        let gemini = "[pools.gemini.rungs]\nlow.model = 'flash'\nmedium.model = 'flash'\n";
        write(&sandbox.home.join("config.toml"), &(POOLS.map(switch).concat() + gemini));
        Self { sandbox, auth: "subscription", env: Vec::new() }
    }

    /// `bullswarm` with these arguments, where the CLIs talk to a model that follows `rules`.
    fn inside(&self, rules: Value, args: &[&str]) -> Command {
        self.any_inside(rules, &[&["bullswarm"], args].concat())
    }

    fn any_inside(&self, rules: Value, argv: &[&str]) -> Command {
        let scenario = self.root.join(format!("scenario-{}.json", fastrand::u32(..)));
        write(&scenario, &rules.to_string());
        let mut command = self.program(kit().join("with-agents.sh"));
        command.env("PATH", "/usr/bin:/bin").env("MOCK_AUTH", self.auth);
        command.env("MOCK_LOG", self.root.join("requests.jsonl"));
        command.arg(installed()).arg(scenario).args(["--", "env"]).args(&self.env);
        command.arg(format!("PATH={}/bin:{}", installed().display(), self.bin.display()));
        command.args(argv);
        command
    }

    fn goal(&self, rules: Value, program: Value, flags: &[&str]) -> Command {
        let plan = self.plan(program);
        let goal = [
            "workflow",
            "goal",
            "Real goal",
            "--again",
            "--foreground",
            "--json",
            "--program",
            &plan,
        ];
        self.inside(rules, &[&goal, flags].concat())
    }

    /// Runs a program that must complete.
    #[track_caller]
    fn complete(&self, rules: Value, program: Value, flags: &[&str]) -> Run {
        let result = Ran::of(&mut self.goal(rules, program, flags)).exits(0).json();
        self.state(result["runId"].as_str().unwrap())
    }

    /// Starts a program, and returns its kernel and its short id.
    fn start(&self, rules: Value, program: Value) -> (Child, String) {
        let kernel = self
            .goal(rules, program, &[])
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        let ongoing = || {
            let runs = self.json(&["workflow", "runs"])["runs"].as_array().unwrap().clone();
            runs.into_iter().find(|run| run["ongoing"] == true)
        };
        wait_for("the run to start", || ongoing().is_some());
        (kernel, ongoing().unwrap()["shortId"].as_str().unwrap().to_owned())
    }

    /// Everything that the CLIs sent to the model.
    fn requests(&self) -> String {
        std::fs::read_to_string(self.root.join("requests.jsonl")).unwrap()
    }
}

fn attempts<'a>(run: &'a Run, step: &str) -> &'a [Attempt] {
    &run.node(step).unwrap().step().unwrap().attempts
}
