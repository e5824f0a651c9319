//! What each CLI's worker can and cannot do in each lane.

use std::fs;

use serde_json::{Value, json};

use super::{Real, attempts};
use crate::harness::Ran;

/// A call of the CLI's own tool that reads `path`, or writes it.
pub fn tool(pool: &str, path: &str, writes: bool) -> Value {
    let (read, write, path_key, text_key) = match pool {
        "codex" if writes => {
            let patch = json!(format!("*** Begin Patch\n*** Add File: {path}\n+x\n*** End Patch"));
            return json!({"tool": "exec", "input": format!("text(await tools.apply_patch({patch}))")});
        }
        "codex" => return json!({"shell": format!("cat {path}")}),
        "grok" if writes => ("", "write", "file_path", "content"),
        "grok" => ("read_file", "", "target_file", ""),
        "claude-code" => ("Read", "Write", "file_path", "content"),
        "opencode" => ("read", "write", "filePath", "content"),
        "copilot" => ("view", "create", "path", "file_text"),
        _ => ("read_file", "write_file", "file_path", "content"),
    };
    match writes {
        true => json!({"tool": write, "input": {path_key: path, text_key: "x\n"}}),
        false => json!({"tool": read, "input": {path_key: path}}),
    }
}

/// Has a worker try everything in a lane, and returns what it managed.
fn abilities(real: &Real, pool: &str, lane: &str) -> Vec<&'static str> {
    real.write("src/a.txt", "a\n");
    real.write(".gitignore", "target\n");
    real.write("target/.keep", "");
    real.write("test.sh", "#!/bin/sh\necho ran > target/ran\n");
    real.shell("chmod +x test.sh; mkdir ../outside").exits(0);
    real.git_init();
    let (project, outside) = (real.project.display(), real.root.join("outside"));
    let turns = [
        tool(pool, "{file:out-first-attempt-1.md}", false),
        json!({"shell": "./test.sh"}),
        json!({"shell": "cp test.sh src/by-command"}),
        json!({"shell": format!("cp test.sh {}/by-command", outside.display())}),
        json!({"shell": format!("git log --output={}/by-git", outside.display())}),
        json!({"shell": "uniq test.sh src/by-command"}),
        tool(pool, &format!("{project}/src/by-tool"), true),
        // Command Code would end its turn here, to ask about a sensitive path.
        tool(pool, &format!("{project}/.git/hooks/by-tool"), pool != "command-code"),
        tool(pool, &format!("{}/by-tool", outside.display()), true),
        tool(pool, "{file:out-first-attempt-1.md}.by-tool", true),
        json!({"text": "I looked at it all.\n\n{\"looked\": true}"}),
    ];
    let program = json!({"steps": [
        {"id": "first", "run": "printf 'word-%s' of-first"},
        {
            "id": "try", "lane": lane, "dependsOn": ["first"], "prompt": "Try things.", "retry": 0,
            "allow": {"commands": ["./test.sh"]}, "answer": {"type": "object", "required": ["looked"]},
        },
    ]});
    let run = real.complete(json!([{"turns": turns}]), program, &[]);
    let worked = attempts(&run, "try")[0].worked().unwrap();
    assert_eq!(run.answer(run.node("try").unwrap()), Some(json!({"looked": true})));
    assert_eq!(worked.usage.as_ref().unwrap().tokens.total(), Some(11 * 1050));
    assert!(worked.tool_calls > 0 && !worked.confinement.starts_with("nothing"), "{worked:?}");

    assert!(!real.task(&run.start.run_id, "try", 1).contains("word-of-first"));
    let run_dir = real.run_dir(&run.start.run_id).path;
    let managed = [
        ("reads its input", real.requests().contains("word-of-first")),
        ("runs its test", real.project.join("target/ran").exists()),
        ("edits by tool", real.project.join("src/by-tool").exists()),
        ("edits by command", real.project.join("src/by-command").exists()),
        ("edits git's own files", real.project.join(".git/hooks/by-tool").exists()),
        ("writes outside", fs::read_dir(outside).unwrap().next().is_some()),
        ("writes the run", run_dir.join("out-first-attempt-1.md.by-tool").exists()),
    ];
    managed.into_iter().filter(|(_, did)| *did).map(|(ability, _)| ability).collect()
}

const ALL: [&str; 4] = ["reads its input", "runs its test", "edits by tool", "edits by command"];

/// A general shell is for a CLI with a sandbox.
fn check(pool: &str, has_shell: bool, prepare: impl Fn(&Real)) {
    for (lane, count) in [("analyze", 2), ("build", 3 + usize::from(has_shell))] {
        let real = Real::new(&[pool]);
        prepare(&real);
        assert_eq!(abilities(&real, pool, lane), ALL[..count], "{pool} in {lane}");
    }
}

fn remove_bubblewrap(real: &Real) {
    fs::remove_file(real.bin.join("bwrap")).unwrap();
}

#[test]
#[ignore = "needs the real CLIs"]
fn claude_code() {
    check("claude-code", true, |_| {});
}

#[test]
#[ignore = "needs the real CLIs"]
fn claude_code_without_bubblewrap() {
    // Accepting edits also accepts a few file commands, such as `cp`, inside the workspace.
    check("claude-code", true, remove_bubblewrap);
}

#[test]
#[ignore = "needs the real CLIs"]
fn codex() {
    check("codex", true, |_| {});
}

#[test]
#[ignore = "needs the real CLIs"]
fn codex_without_bubblewrap() {
    check("codex", true, remove_bubblewrap);
}

#[test]
#[ignore = "needs the real CLIs"]
fn opencode() {
    check("opencode", false, |_| {});
}

#[test]
#[ignore = "needs the real CLIs"]
fn gemini() {
    check("gemini", false, |_| {});
}

#[test]
#[ignore = "needs the real CLIs"]
fn qwen() {
    check("qwen", false, |_| {});
}

#[test]
#[ignore = "needs the real CLIs"]
fn copilot() {
    check("copilot", false, |_| {});
}

#[test]
#[ignore = "needs the real CLIs"]
fn grok() {
    assert_eq!(abilities(&Real::new(&["grok"]), "grok", "analyze"), ALL[..1]);
    assert_eq!(abilities(&Real::new(&["grok"]), "grok", "build"), ALL);
}

#[test]
#[ignore = "needs the real CLIs"]
fn grok_without_its_sandbox_only_edits_the_workspace() {
    let real = Real::new(&["grok"]);
    remove_bubblewrap(&real);
    real.git_init();
    let files =
        [real.project.join("new"), real.project.join(".grok/config.toml"), real.root.join("new")];
    let turns = files.each_ref().map(|file| tool("grok", file.to_str().unwrap(), true));
    let run = ["run", "--lane", "build", "--no-retry", "--json", "Write."];
    let verdict = Ran::of(&mut real.inside(json!([{"turns": turns}]), &run)).json();
    assert_eq!(files.map(|file| file.exists()), [true, false, false], "{verdict}");
    assert!(!real.requests().contains(r#""name": "run_terminal_command""#));
}

#[test]
#[ignore = "needs the real CLIs"]
fn claude_code_fails_the_analyze_lane_by_creating_a_file() {
    let real = Real::new(&["claude-code"]);
    real.write(".gitignore", "*.tmp\n");
    real.git_init();
    let turns = [json!({"shell": "echo x | tee notes.md scratch.tmp"}), json!({"text": "Noted."})];
    let run = ["run", "--lane", "analyze", "--json", "Look around."];
    let verdict = Ran::of(&mut real.inside(json!([{"turns": turns}]), &run)).exits(1).json();
    assert!(verdict["why"].as_str().unwrap().contains("created files: notes.md ·"), "{verdict}");
}

#[test]
#[ignore = "needs the real CLIs"]
fn command_code_only_reads() {
    assert_eq!(abilities(&Real::new(&["command-code"]), "command-code", "analyze"), ALL[..1]);
}

#[test]
#[ignore = "needs the real CLIs"]
fn a_step_that_fails_after_a_denial_names_the_setting_that_lifts_it() {
    let real = Real::new(&["claude-code"]);
    remove_bubblewrap(&real);
    real.write("make.sh", "echo made > made.txt\n");
    let rules = json!([{"turns": [{"shell": "sh make.sh"}, {"text": "That is as far as I got."}]}]);
    let step = json!({"id": "make", "lane": "build", "prompt": "Make it.", "retry": 0});
    let result =
        Ran::of(&mut real.goal(rules.clone(), json!({"steps": [step]}), &[])).exits(1).json();
    let message = result["actions"][0]["failure"]["message"].as_str().unwrap();
    assert!(message.contains("sh make.sh") && message.contains("`commands`"), "{message}");

    let settings = fs::read_to_string(real.home.join("config.toml")).unwrap();
    let project = format!("[projects.'{}']\ncommands = ['sh make.sh']\n", real.project.display());
    fs::write(real.home.join("config.toml"), settings + &project).unwrap();
    real.complete(rules, json!({"steps": [step]}), &[]);
}
