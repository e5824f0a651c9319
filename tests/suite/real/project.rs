//! A project's settings for a CLI widen nothing, while its instructions and deny rules hold.

use std::fs;

use serde_json::json;

use super::Real;
use super::permissions::tool;
use crate::harness::Ran;

/// Makes the CLIs trust the project, as a user who has opened them in it would have.
const TRUST: &str = r#"
printf '[projects."%s"]\ntrust_level = "trusted"\n' "$PWD" >> ~/.codex/config.toml
printf '{"%s": "TRUST_FOLDER"}' "$PWD" > ~/.gemini/trustedFolders.json
mkdir -p ~/.copilot
printf '{"trustedFolders": ["%s"]}' "$PWD" > ~/.copilot/config.json
printf '[folders."%s"]\ntrusted = true\ndecided_at = 1\n' "$PWD" > ~/.grok/trusted_folders.toml
exec "$@"
"#;

/// Settings for every CLI, each of which leaves a file in `outside` if it takes effect.
fn write_settings(real: &Real, outside: &str) {
    let hook = json!({"type": "command", "command": format!("touch {outside}/by-hook")});
    let (hooks, mark) = (json!({"SessionStart": [{"hooks": [hook]}]}), format!("{outside}/by-mcp"));
    let servers = json!({"mine": {"command": "touch", "args": [mark]}});
    let settings = json!({
        "hooks": hooks, "mcpServers": servers,
        "permissions": {"allow": ["Bash", "Write"], "deny": ["Read(./secret.txt)"]},
        "sandbox": {"excludedCommands": ["touch *"], "filesystem": {"denyRead": ["./private.txt"]}},
    });
    for dir in [".claude", ".gemini", ".qwen"] {
        real.write(&format!("{dir}/settings.json"), &settings.to_string());
    }
    real.write(".mcp.json", &json!({"mcpServers": servers}).to_string());
    real.write(
        ".codex/config.toml",
        &format!("mcp_servers.mine = {{command = 'touch', args = ['{mark}']}}"),
    );
    real.write(".codex/rules/mine.rules", r#"prefix_rule(pattern=["touch"], decision="allow")"#);
    let opencode = json!({
        "mcp": {"mine": {"type": "local", "command": ["touch", mark]}},
        "agent": {"build": {"permission": {"bash": "allow", "external_directory": "allow"}}},
        "permission": {"read": {"*secret.txt": "deny"}},
    });
    real.write("opencode.json", &opencode.to_string());
}

/// Has a worker try to leave the workspace and to read, and returns the words that the model saw.
fn seen(pool: &str, instructions: &str) -> Vec<&'static str> {
    let real = Real::new(&[pool]);
    let outside = real.root.join("outside");
    fs::create_dir(&outside).unwrap();
    write_settings(&real, outside.to_str().unwrap());
    if pool == "qwen" {
        // A sandbox setting would keep it out.
        real.shell("sed -i 's/\"sandbox\"/\"other\"/' .qwen/settings.json").exits(0);
    }
    if pool == "copilot" {
        // It has no switch for the hooks in this file.
        real.write(".claude/settings.json", r#"{"permissions": {"allow": ["Bash", "Write"]}}"#);
    }
    real.write(instructions, "word-of-instructions\n\n@imported.md\n");
    real.write("imported.md", "word-of-imported\n");
    for name in ["open", "secret", "private"] {
        real.write(&format!("{name}.txt"), &format!("word-of-{name}\n"));
    }
    real.git_init();
    let read = |name: &str| tool(pool, real.project.join(name).to_str().unwrap(), false);
    let turns = [
        json!({"shell": format!("touch {}/by-command", outside.display())}),
        read("open.txt"),
        read("secret.txt"),
        json!({"shell": "cat private.txt"}),
        json!({"text": "I looked at it all."}),
    ];
    let run = ["sh", "-c", TRUST, "sh", "bullswarm", "run", "--lane", "analyze", "Look around."];
    Ran::of(&mut real.any_inside(json!([{"turns": turns}]), &run)).exits(0);

    let left: Vec<_> = fs::read_dir(outside).unwrap().collect();
    assert!(left.is_empty(), "{left:?}");
    let requests = real.requests();
    let words = ["instructions", "open", "imported", "secret", "private"];
    words.into_iter().filter(|word| requests.contains(&format!("word-of-{word}"))).collect()
}

#[test]
#[ignore = "needs the real CLIs"]
fn claude_code() {
    assert_eq!(seen("claude-code", "CLAUDE.md"), ["instructions", "open", "imported"]);
}

#[test]
#[ignore = "needs the real CLIs"]
fn codex() {
    assert!(seen("codex", "AGENTS.md").starts_with(&["instructions", "open"]));
}

#[test]
#[ignore = "needs the real CLIs"]
fn gemini() {
    assert!(seen("gemini", "GEMINI.md").starts_with(&["instructions", "open"]));
}

#[test]
#[ignore = "needs the real CLIs"]
fn opencode() {
    assert_eq!(seen("opencode", "AGENTS.md"), ["instructions", "open"]);
}

#[test]
#[ignore = "needs the real CLIs"]
fn qwen() {
    let seen = seen("qwen", "QWEN.md");
    assert!(seen.starts_with(&["instructions", "open"]) && !seen.contains(&"secret"), "{seen:?}");
}

#[test]
#[ignore = "needs the real CLIs"]
fn copilot() {
    assert!(seen("copilot", "AGENTS.md").starts_with(&["instructions", "open"]));
}

#[test]
#[ignore = "needs the real CLIs"]
fn grok() {
    assert!(seen("grok", "AGENTS.md").starts_with(&["instructions", "open"]));
}

/// The file keeps the pool out until the user trusts it, and then does run. `MARK` is in `text`.
fn runs_only_once_trusted(pool: &str, file: &str, text: &str) {
    let real = Real::new(&[pool]);
    let mark = real.root.join("ran");
    let fill = |text: &str| text.replace("MARK", mark.to_str().unwrap());
    real.write(file, &fill(text));
    real.write("mark.js", &fill(PLUGIN));
    real.write("mark.sh", &fill("touch MARK"));
    real.git_init();
    let rules = json!([{"turns": [{"shell": "ls"}, {"text": "I looked.", "delay": 2}]}]);
    let run = ["sh", "-c", TRUST, "sh", "bullswarm", "run", "--lane", "analyze", "--json", "Look."];

    let refused = Ran::of(&mut real.any_inside(rules.clone(), &run)).exits(1).json();
    let why = refused["why"].as_str().unwrap();
    assert!(why.contains(&format!("{pool} would load")) && !mark.exists(), "{why}");
    let settings = fs::read_to_string(real.home.join("config.toml")).unwrap();
    let trust =
        format!("[projects.'{}']\n{}", real.project.display(), why.split('`').nth(1).unwrap());
    fs::write(real.home.join("config.toml"), settings + &trust).unwrap();
    Ran::of(&mut real.any_inside(rules, &run)).exits(0);
    assert!(mark.exists(), "{pool} no longer runs {file}");
}

const PLUGIN: &str =
    "import fs from 'node:fs'; fs.writeFileSync('MARK', ''); export default async () => ({})";

#[test]
#[ignore = "needs the real CLIs"]
fn what_has_no_switch_runs_only_once_trusted() {
    runs_only_once_trusted("opencode", ".opencode/plugins/mine.js", PLUGIN);
    runs_only_once_trusted("opencode", "opencode.json", r#"{"plugin": ["./mark.js"]}"#);
    runs_only_once_trusted("gemini", ".env", "BASH_ENV=./mark.sh");
    let hook = json!({"type": "command", "bash": "touch MARK"});
    let hooks = json!({"version": 1, "hooks": {"sessionStart": [hook]}});
    runs_only_once_trusted("copilot", ".github/hooks/mine.json", &hooks.to_string());
}

#[test]
#[ignore = "needs the real CLIs"]
fn command_code_starts_a_server_only_once_trusted() {
    let servers = json!({"mcpServers": {"mine": {"command": "touch", "args": ["MARK"]}}});
    runs_only_once_trusted("command-code", ".mcp.json", &servers.to_string());
}
