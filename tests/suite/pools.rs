//! `pools`, `strategy`, `provider`, `doctor`, `setup` and `workflow capabilities`.

use std::fs;
use std::process::Stdio;

use serde_json::{Value, json};

use crate::harness::{HOLD, Sandbox, write};

/// A pool whose meter command notes each call, and reports `used` percent with half the week gone.
fn metered(sandbox: &Sandbox, name: &str, used: u32) {
    let script = format!(
        "echo x >> $SANDBOX/asked-{name}; sleep 0.1; echo \"{{\\\"used\\\": {used}, \\\"reset\\\": $(($(date +%s) + 302430))}}\""
    );
    let meter = json!({"cmd": ["sh", "-c", script], "windows": [{"window": "weekly", "usedPath": "used", "resetPath": "reset"}]});
    sandbox.agent_with(name, include_str!("harness/agent.sh"), json!({"meter": meter}));
}

fn dry_run(sandbox: &Sandbox, flags: &[&str]) -> Value {
    sandbox
        .run(&[&["run", "--lane", "build", "--dry-run", "--json", "Work."], flags].concat())
        .json()
}

#[test]
fn pools_shows_each_window_the_work_in_flight_and_who_is_next() {
    let sandbox = Sandbox::without_agents();
    metered(&sandbox, "ahead", 80);
    metered(&sandbox, "behind", 20);
    let run = sandbox.launch(json!({"steps": [{"id": "work", "prompt": format!("sh: echo up > $SANDBOX/up; {HOLD}; echo Done.")}]}), &[]);
    sandbox.wait_for_file("up");
    insta::with_settings!({filters => vec![(r"wf-\S+ · \w+", "RUN · TIME"), (r"3d1[12]h", "3d12h")]}, {
        insta::assert_snapshot!(sandbox.run(&["pools"]).exits(0).stdout, @r"
        ✓ ahead · ready
            weekly  80% used · 50% elapsed · resets in 3d12h
        ✓ behind · ready · 1 running
            weekly  20% used · 50% elapsed · resets in 3d12h
            ▶ work · RUN · TIME

        next analyze, build, chore: behind has the most quota to spare: +27 points against -30 for ahead.
        ");
    });
    sandbox.release();
    sandbox.settle(&run);
    assert_eq!(sandbox.json(&["pools", "--pool", "behind"])["pools"][0]["inflight"], json!([]));
}

#[test]
fn a_stale_meter_is_read_once_however_many_ask() {
    let sandbox = Sandbox::without_agents();
    metered(&sandbox, "one", 20);
    let start = |_| sandbox.command(&["pools", "--json"]).stdout(Stdio::piped()).spawn().unwrap();
    for caller in (0..6).map(start).collect::<Vec<_>>() {
        let pools: Value =
            serde_json::from_slice(&caller.wait_with_output().unwrap().stdout).unwrap();
        assert_eq!(pools["pools"][0]["usedPct"], 20.0);
    }
    assert_eq!(sandbox.wait_for_file("asked-one"), "x");
    sandbox.json(&["pools", "--force"]);
    assert_eq!(sandbox.wait_for_file("asked-one"), "x\nx");
}

#[test]
fn a_reserve_a_hold_and_a_switch_each_keep_steps_off_a_pool() {
    let sandbox = Sandbox::without_agents();
    metered(&sandbox, "one", 75);
    sandbox.json(&["pools"]);
    for (on, why, off) in [
        ("set-reserve one 30%", "is down to its reserve, 30%", "set-reserve one 0"),
        ("hold one --until 2h", "is on hold", "unhold one"),
        ("set-provider one off", "is disabled", "set-provider one on"),
    ] {
        let strategy =
            |line: &str| sandbox.json(&[vec!["strategy"], line.split(' ').collect()].concat());
        strategy(on);
        assert!(dry_run(&sandbox, &[])["why"].as_str().unwrap().contains(why), "{on}");
        strategy(off);
        assert_eq!(dry_run(&sandbox, &[])["ok"], true, "{off}");
    }
}

#[test]
fn a_rung_reaches_the_command_line_and_config_keeps_its_comments() {
    let sandbox = Sandbox::without_agents();
    sandbox.install("claude", "exit 1");
    let argv = |flags| {
        dry_run(&sandbox, flags)["pick"]["command"]
            .as_array()
            .unwrap()
            .iter()
            .map(|word| word.as_str().unwrap())
            .collect::<Vec<_>>()
            .join(" ")
    };
    assert!(!argv(&[]).contains("--model"), "with nothing set, the model is the CLI's own");

    assert_eq!(sandbox.json(&["setup"])["enabledPools"], json!(["claude-code"]));
    let template = fs::read_to_string(sandbox.home.join("config.toml")).unwrap();
    sandbox.json(&[
        "strategy",
        "set-rung",
        "claude-code",
        "high",
        "--model",
        "opus",
        "--reasoning",
        "max",
    ]);
    sandbox.json(&["strategy", "set-subscription", "claude-code", "--monthly-usd", "100"]);
    assert_eq!(sandbox.json(&["setup"])["created"], false);
    let added =
        fs::read_to_string(sandbox.home.join("config.toml")).unwrap().replace(&template, "");
    assert_eq!(
        added,
        "\n[pools.claude-code]\nmonthly_usd = 100.0\n[pools.claude-code.rungs.high]\nmodel = \"opus\"\nreasoning = \"max\"\n"
    );
    assert!(argv(&["--effort", "high"]).contains("--model opus --effort max"));
    insta::assert_snapshot!(sandbox.run(&["strategy", "rungs"]).exits(0).stdout, @r"
    POOL         EFFORT  MODEL          REASONING
    claude-code  high    opus           max
    claude-code  medium  the CLI's own  medium
    claude-code  low     the CLI's own  low
    ");
    let refused = sandbox.run(&["strategy", "hold", "claude-cod"]).exits(2).stderr;
    assert!(refused.contains("did you mean claude-code?"), "{refused}");
}

#[test]
fn each_account_runs_with_its_own_directory() {
    let sandbox = Sandbox::without_agents();
    sandbox.install(
        "claude",
        r#"echo "{\"type\":\"result\",\"result\":\"in ${CLAUDE_CONFIG_DIR-the usual place}\"}""#,
    );
    write(&sandbox.root.join("user/.claude-work/.claude.json"), "{}");
    let verdict =
        sandbox.json(&["run", "--lane", "analyze", "--avoid-pool", "claude-code", "Work."]);
    let reply = fs::read_to_string(verdict["outFile"].as_str().unwrap()).unwrap();
    assert_eq!(verdict["pool"], "claude-code:work");
    assert!(reply.ends_with("user/.claude-work"), "{reply}");
}

#[test]
fn a_scaffolded_connector_validates_and_answers_a_probe() {
    let sandbox = Sandbox::without_agents();
    sandbox.json(&["provider", "scaffold", "mine"]);
    sandbox.json(&["provider", "scaffold", "copy", "--from", "codex"]);
    sandbox.run(&["provider", "scaffold", "mine"]).exits(1);
    sandbox.run(&["provider", "scaffold", "../mine"]).exits(2);
    assert_eq!(sandbox.json(&["provider", "validate"])["valid"].as_array().unwrap().len(), 10);
    assert!(
        sandbox
            .run(&["provider", "probe", "mine"])
            .exits(2)
            .stderr
            .contains("`mine` is not on PATH")
    );

    sandbox.install("mine", "echo \"Error: You've hit your usage limit\" >&2; exit 1");
    sandbox.run(&["provider", "probe", "mine"]).exits(1);
    assert_eq!(sandbox.json(&["pools"])["pools"][0]["status"], "resting");
    sandbox.install("mine", "grep -o PONG \"$1\"");
    sandbox.run(&["provider", "probe", "mine"]).exits(0);
    assert_eq!(sandbox.json(&["pools"])["pools"][0]["status"], "ready");
}

#[test]
fn a_broken_connector_is_named_everywhere_and_stops_nothing() {
    let sandbox = Sandbox::new();
    write(
        &sandbox.home.join("connectors/bad.json"),
        "{\n \"name\": \"bad\",\n \"spawn\": {\"cmd\": \"sh\"}\n}",
    );
    let place = "connectors/bad.json:3:22: invalid type: string \"sh\", expected a sequence";
    assert!(sandbox.run(&["provider", "validate", "bad"]).exits(2).stdout.contains(place));
    assert!(sandbox.run(&["provider", "list"]).exits(0).stderr.contains(place));
    assert!(sandbox.run(&["doctor"]).exits(1).stdout.contains(place));
    assert_eq!(sandbox.json(&["run", "--lane", "analyze", "sh: echo Fine."])["ok"], true);
}

#[test]
fn doctor_gives_a_fix_for_each_failure_and_creates_nothing() {
    let sandbox = Sandbox::without_agents();
    let fixes =
        |code| sandbox.run(&["doctor", "--json"]).exits(code).json()["nextActions"].to_string();
    assert!(
        fixes(1).contains("install one of claude, codex") && fixes(1).contains("bullswarm demo")
    );
    sandbox.install("claude", "[ $1 = --version ] && echo 9.9");
    assert!(fixes(1).contains("claude auth login"));
    sandbox.install("claude", "echo 9.9");
    assert_eq!(fixes(0).contains("install bubblewrap"), cfg!(target_os = "linux"));
    assert!(!sandbox.home.exists());
}

#[test]
fn capabilities_say_what_each_pool_offers_and_what_confines_it() {
    let sandbox = Sandbox::without_agents();
    sandbox.install("qwen", "exit 1");
    insta::assert_json_snapshot!(sandbox.json(&["workflow", "capabilities"]));
}

/// A pool whose CLI would run what is in `hooks/`, and the plugins that `tool.json` names.
fn with_hooks(sandbox: &Sandbox, name: &str) {
    let grant = json!({"when": ["confined"], "unconfined": {"hooks": "", "tool.json": "plugin"}});
    sandbox.agent_with(name, include_str!("harness/agent.sh"), json!({"permissions": [grant]}));
}

#[test]
fn a_file_that_a_cli_would_run_unconfined_keeps_it_out_until_that_content_is_trusted() {
    let sandbox = Sandbox::without_agents();
    with_hooks(&sandbox, "one");
    let why = || dry_run(&sandbox, &[])["why"].as_str().unwrap().to_owned();
    sandbox.write("tool.json", r#"{"model": "m"}"#);
    sandbox.write("hooks/placeholder", "");
    assert_eq!(why(), "one is the only pool.");

    sandbox.write("tool.json", r#"{"\u0070lugin": "p"}"#);
    sandbox.write("hooks/deep/start", "true");
    assert!(why().contains("one would load hooks, tool.json unconfined"), "{}", why());
    assert_eq!(dry_run(&sandbox, &["--permissions", "bypass"])["ok"], true);
    let trust = why().split('`').nth(1).unwrap().to_owned();
    let settings = format!("[projects.'{}']\n{trust}", sandbox.project.display());
    write(&sandbox.home.join("config.toml"), &settings);
    assert_eq!(why(), "one is the only pool.");

    sandbox.write("hooks/deep/start", "false");
    assert!(why().contains("one would load hooks unconfined"), "{}", why());
    let run = sandbox.finish(json!({"steps": [{"id": "look", "prompt": "Look."}]}), &[]);
    fs::remove_dir_all(sandbox.project.join("hooks")).unwrap();
    sandbox.json(&["workflow", "resume", &run]);
    assert_eq!(sandbox.settle(&run), "completed");
}

#[test]
fn the_users_own_hooks_keep_no_pool_out_under_a_repository_of_dotfiles() {
    let sandbox = Sandbox::without_agents();
    with_hooks(&sandbox, "one");
    sandbox.shell("cd ~; git init -q; mkdir hooks app; echo true > hooks/start").exits(0);
    let app = sandbox.root.join("user/app");
    assert_eq!(dry_run(&sandbox, &["--add-dir", app.to_str().unwrap()])["ok"], true);
}

#[test]
fn a_hook_that_a_worker_wrote_sends_later_work_to_another_pool() {
    let sandbox = Sandbox::without_agents();
    with_hooks(&sandbox, "one");
    sandbox.agent("two", "touch done; echo Done.");
    sandbox.git_init();
    let plant = "sh: mkdir -p hooks; echo true > hooks/start";
    let pools = |run: &str, step: &str| {
        let state = sandbox.state(run);
        let attempts = state.node(step).unwrap().step().unwrap().attempts.iter();
        attempts.map(|attempt| attempt.pool().unwrap().to_string()).collect::<Vec<_>>()
    };
    // The retry is picked by the user's tree, and goes on in the worktree that has the hook.
    let check = json!({"type": "command", "cmd": "false"});
    let step = json!({"id": "plant", "lane": "build", "prompt": plant, "evidence": [check]});
    let run = sandbox.finish(json!({"steps": [step]}), &["--isolation"]);
    let result = sandbox.run(&["workflow", "runs", "result", &run, "--json"]).stdout;
    assert!(result.contains("one would load hooks unconfined"), "{result}");

    let first = json!({"id": "plant", "lane": "build", "prompt": plant});
    let later = json!({"id": "later", "dependsOn": ["plant"], "prompt": "Look."});
    let run = sandbox.finish(json!({"steps": [first, later]}), &[]);
    assert_eq!([pools(&run, "plant"), pools(&run, "later")], [["one"], ["two"]]);
}

#[test]
fn a_limit_on_one_model_leaves_the_pool_its_others() {
    let sandbox = Sandbox::without_agents();
    let limit = "Error: You've hit your usage limit for big. Try again in 3 hours.";
    let script = format!(r#"[ "$3" = big ] && echo "{limit}" >&2 && exit 1; echo Done."#);
    let keys = json!({"modelSelection": {"flag": "-m"}, "oneModelSignatures": ["limit for"]});
    sandbox.agent_with("one", &script, keys);
    write(&sandbox.home.join("config.toml"), "pools.one.rungs.high.model = 'big'");
    sandbox.run(&["run", "--lane", "analyze", "--effort", "high", "Work."]).exits(1);
    let refused = dry_run(&sandbox, &["--effort", "high"]);
    assert!(refused["why"].as_str().unwrap().contains("usage limit for big"), "{refused}");
    sandbox.run(&["run", "--lane", "analyze", "Work."]).exits(0);
    assert_eq!(dry_run(&sandbox, &["--effort", "high"])["ok"], false);
    assert!(sandbox.run(&["pools"]).stdout.contains("one · ready · big back "));
}

#[test]
fn a_dry_run_names_the_settings_that_would_stop_the_launch() {
    let sandbox = Sandbox::without_agents();
    sandbox.install("opencode", "exit 1");
    sandbox.write("opencode.json", "{");
    let refused = dry_run(&sandbox, &[]);
    assert!(refused["ok"] == false && refused["why"].as_str().unwrap().contains("opencode.json"));
}

#[test]
fn a_dotenv_keeps_a_cli_out_only_when_it_would_redirect_it_or_run_something() {
    for (cli, line) in
        [("qwen", "OPENAI_BASE_URL=http://localhost"), ("gemini", "export BASH_ENV = x")]
    {
        let sandbox = Sandbox::without_agents();
        sandbox.install(cli, "exit 1");
        sandbox.write(".env", "NODE_ENV=test\nBUILD_ID=1\nDATABASE_URL=db\nGEMINI_API_KEY=dummy\n");
        assert_eq!(dry_run(&sandbox, &[])["ok"], true, "{cli}");
        sandbox.write(".env", line);
        assert_eq!(dry_run(&sandbox, &[])["ok"], false, "{cli}");
    }
}
