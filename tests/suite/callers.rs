//! Agents that call Bullswarm: through the skill, and through MCP.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Stdio};

use serde_json::{Value, json};

use crate::harness::{BINARY, HOLD, Sandbox, write};

#[test]
fn the_skill_is_installed_and_removed_and_no_other_file_is_touched() {
    let sandbox = Sandbox::without_agents();
    for cli in ["claude", "codex", "qwen"] {
        sandbox.install(cli, "exit 1");
    }
    let user = sandbox.root.join("user");
    let [claude, work, codex, qwen] = [".claude", ".claude-work", ".codex", ".qwen"]
        .map(|it| user.join(it).join("skills/bullswarm/SKILL.md"));
    write(&user.join(".claude-work/.claude.json"), "{}");
    write(&codex, "somebody else's");

    sandbox.run(&["integrate", "install"]).exits(2);
    assert!(!claude.exists());
    let installed = sandbox.run(&["integrate", "install", "--yes", "--json"]).exits(1).json();
    let states: Vec<_> = installed["agents"]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| it["state"].as_str().unwrap())
        .collect();
    assert_eq!(states, ["installed", "installed", "foreign", "installed"]);
    assert!(std::fs::read_to_string(&work).unwrap().contains(&format!("`{BINARY} workflow goal")));

    std::os::unix::fs::symlink(BINARY, sandbox.bin.join("bullswarm")).unwrap();
    assert_eq!(
        sandbox.json(&["integrate", "status", "--agents", "qwen"])["agents"][0]["state"],
        "outdated"
    );
    write(&qwen, &std::fs::read_to_string(&qwen).unwrap().replace("and stop", "and wait"));
    sandbox.json(&["integrate", "remove", "--yes"]);
    assert_eq!(
        [&claude, &work, &codex, &qwen].map(|file| file.exists()),
        [false, false, true, true]
    );
    assert_eq!(std::fs::read_to_string(codex).unwrap(), "somebody else's");
}

#[test]
fn the_skills_examples_run() {
    let sandbox = Sandbox::new();
    std::os::unix::fs::symlink(BINARY, sandbox.bin.join("bullswarm")).unwrap();
    let steps = json!([
        { "id": "fix", "lane": "build", "prompt": "Fix." },
        {
            "id": "verify",
            "dependsOn": ["fix"],
            "evidenceFor": ["requirement-1"],
            "prompt": "Verify.",
        },
    ]);
    let decision = |kind: &str| {
        json!({
            "schemaVersion": "bullswarm.workflow.planner-response.v2",
            "kind": kind,
            "summary": "s",
            "program": { "steps": steps },
        })
    };
    let verdict = json!({
        "requirements": {
            "requirement-1": { "status": "passed", "evidence": ["ran it"], "concerns": [] },
        },
    });
    let (plan, complete) = (decision("program"), decision("complete"));
    let script = format!(
        "case $BULLSWARM_STEP_ID in planner.1) echo '{plan}';; planner.2) echo '{complete}';; fix) echo true > test.sh;; verify) echo '{verdict}';; *) echo There are none.;; esac"
    );
    sandbox.agent("fake", &script);

    let skill = include_str!("../../skill/SKILL.md");
    let recipe = skill.split('`').find(|text| text.starts_with("bullswarm workflow goal")).unwrap();
    let launch = sandbox.shell(recipe).exits(0).json();
    let examples: Vec<_> = skill.lines().filter(|line| line.starts_with("bullswarm ")).collect();
    let said: Vec<_> = examples
        .iter()
        .map(|line| {
            sandbox.shell(&line.replace("RUN", launch["shortId"].as_str().unwrap())).exits(0).json()
        })
        .collect();
    assert_eq!((said.len(), &said[1]["verified"], &said[2]["ok"]), (5, &json!(true), &json!(true)));
}

struct Client {
    server: Child,
    replies: BufReader<ChildStdout>,
}

impl Client {
    fn start(sandbox: &Sandbox, depth: &str) -> Self {
        let mut command = sandbox.command(&["mcp"]);
        let mut server = command
            .env("BULLSWARM_DEPTH", depth)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let mut client = Self { replies: BufReader::new(server.stdout.take().unwrap()), server };
        let hello = json!({
            "protocolVersion": "2024-11-05",
            "capabilities": {},
            "clientInfo": { "name": "test", "version": "0" },
        });
        assert_eq!(client.ask("initialize", hello)["serverInfo"]["name"], "bullswarm");
        client.send(json!({ "jsonrpc": "2.0", "method": "notifications/initialized" }));
        client
    }

    fn send(&mut self, message: Value) {
        writeln!(self.server.stdin.as_ref().unwrap(), "{message}").unwrap();
    }

    fn ask(&mut self, method: &str, params: Value) -> Value {
        self.send(json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params }));
        let mut line = String::new();
        self.replies.read_line(&mut line).unwrap();
        serde_json::from_str::<Value>(&line).unwrap()["result"].take()
    }

    fn call(&mut self, tool: &str, arguments: Value) -> Value {
        let result = self.ask(
            "tools/call",
            json!({ "name": format!("bullswarm_{tool}"), "arguments": arguments }),
        );
        let document: Value =
            serde_json::from_str(result["content"][0]["text"].as_str().unwrap()).unwrap();
        assert_eq!(result["isError"], document.get("error").is_some());
        document
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        drop(self.server.stdin.take());
        self.server.wait().unwrap();
    }
}

fn gated(first: &str) -> Value {
    let steps = json!([
        { "id": "first", "run": first }, { "id": "last", "dependsOn": ["go"], "run": "true" },
    ]);
    json!({
        "schemaVersion": "bullswarm.workflow.program.v3",
        "steps": steps,
        "gates": [{ "id": "go", "dependsOn": ["first"] }],
    })
}

#[test]
fn an_mcp_client_runs_a_task_and_drives_a_goal() {
    let sandbox = Sandbox::new();
    let mut client = Client::start(&sandbox, "0");
    assert_eq!(client.ask("tools/list", json!({}))["tools"].as_array().unwrap().len(), 8);
    let task = json!({
        "lane": "analyze",
        "task": "sh: echo '{\"todos\": 3}'",
        "answerSchema": { "required": ["todos"] },
    });
    assert_eq!(client.call("run", task)["answer"], json!({ "todos": 3 }));

    let run =
        client.call("goal", json!({ "goal": "Ship", "program": gated("true") }))["shortId"].clone();
    assert_eq!(client.call("wait", json!({ "run": run }))["waitingFor"][0]["id"], "go");
    assert_eq!(client.call("list", json!({}))["runs"], sandbox.json(&["tui"])["runs"]);
    assert_eq!(
        client.call("steer", json!({ "run": run, "message": "Gently" }))["status"],
        "applied"
    );
    assert_eq!(client.call("continue", json!({ "run": run, "node": "og" }))["error"], "refused");
    assert_eq!(client.call("continue", json!({ "run": run, "node": "go" }))["status"], "applied");
    assert_eq!(client.call("wait", json!({ "run": run }))["summary"]["status"], "completed");
    assert_eq!(client.call("inspect", json!({ "run": run }))["stepsOk"], 2);
    assert_eq!(
        client.call("inspect", json!({ "run": run, "step": "last" }))["action"],
        "show-action"
    );
    assert_eq!(client.call("inspect", json!({ "run": "nosuch" }))["error"], "unknown-run");
}

#[test]
fn a_run_outlives_its_mcp_server_and_a_worker_may_only_read_it() {
    let sandbox = Sandbox::new();
    let run = Client::start(&sandbox, "0")
        .call("goal", json!({ "goal": "Hold", "program": gated(HOLD) }))["shortId"]
        .clone();
    let mut worker = Client::start(&sandbox, "1");
    assert_eq!(worker.call("wait", json!({ "run": run, "timeoutSec": 0 }))["status"], "timeout");
    assert_eq!(
        worker.call("goal", json!({ "goal": "Escape", "program": gated("true") }))["error"],
        "depth"
    );
    assert_eq!(worker.call("cancel", json!({ "run": run }))["error"], "depth");
    assert_eq!(
        Client::start(&sandbox, "0").call("cancel", json!({ "run": run }))["status"],
        "cancelled"
    );
}
