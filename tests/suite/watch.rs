//! `workflow watch`.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use serde_json::{Value, json};

use crate::harness::{HOLD, Sandbox, wait_for};

fn objects(stdout: &str) -> Vec<Value> {
    stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn types(stdout: &str) -> Vec<String> {
    objects(stdout).iter().map(|object| object["type"].as_str().unwrap().to_owned()).collect()
}

fn next_line(stdout: &str) -> &str {
    stdout.lines().last().and_then(|line| line.strip_prefix("next: ")).unwrap()
}

fn held_agent(sandbox: &Sandbox) -> String {
    let prompt = format!("sh: echo > \"$SANDBOX/started\"; {HOLD}; echo Found nothing.");
    let run = sandbox.launch(json!({ "steps": [{ "id": "slow", "prompt": prompt }] }), &[]);
    sandbox.wait_for_file("started");
    run
}

#[test]
fn it_attaches_tells_notable_events_and_ends_with_the_outcome() {
    let sandbox = Sandbox::new();
    let plan =
        sandbox.plan(json!({ "steps": [{ "id": "test", "phase": "Check", "run": "true" }] }));
    let stdout = sandbox
        .run(&["workflow", "goal", "Watch it", "--program", &plan, "--watch"])
        .exits(0)
        .stdout;
    for wanted in [
        "● watching ",
        "✓ test finished · proven by command",
        "✓ Check completed · 1/1",
        "outcome: completed",
    ] {
        assert!(stdout.contains(wanted), "{wanted} in {stdout}");
    }
    assert!(!stdout.contains("started") && next_line(&stdout).ends_with("--json --summary"));
    let run =
        sandbox.shell(next_line(&stdout)).exits(0).json()["shortId"].as_str().unwrap().to_owned();

    let watch = |flags: &[&str]| {
        types(&sandbox.run(&[&["workflow", "watch", &run, "--jsonl"], flags].concat()).stdout)
    };
    assert_eq!(watch(&[]), ["attach", "finished"]);
    assert_eq!(
        watch(&["--after", "0"]),
        ["attach", "action.finished", "stage.completed", "finished"]
    );
    assert!(watch(&["--after", "0", "--verbose"]).contains(&"action.started".into()));
    assert_eq!(watch(&["--once"]), ["snapshot", "finished"]);
    sandbox.run(&["workflow", "watch", &run, "--classic", "--next"]).exits(2);
    sandbox.run(&["workflow", "watch", &run, "--after", "999"]).exits(2);
}

#[test]
fn relaunching_with_the_printed_line_never_skips_or_repeats() {
    let sandbox = Sandbox::new();
    let step = |n: usize| {
        let wait = format!("while [ -d \"$SANDBOX\" ] && [ ! -e go-{n} ]; do sleep 0.01; done");
        json!({ "id": format!("s{n}"), "run": wait, "dependsOn": Vec::from_iter((n > 0).then(|| format!("s{}", n - 1))) })
    };
    let run = sandbox.launch(json!({ "steps": (0..6).map(step).collect::<Vec<_>>() }), &[]);
    let (mut command, mut said) = (
        format!("{} workflow watch {run} --next --after 0", crate::harness::BINARY),
        String::new(),
    );
    for n in 0..6 {
        sandbox.write(&format!("go-{n}"), "");
        said += &sandbox.shell(&command).exits(0).stdout;
        command = next_line(&said).to_owned();
    }
    while !said.contains("outcome: completed") {
        said += &sandbox.shell(next_line(&said)).exits(0).stdout;
    }
    let finished: Vec<_> = said
        .lines()
        .filter_map(|line| line.strip_prefix("✓ s")?.split_once(" finished"))
        .map(|it| it.0)
        .collect();
    assert_eq!(finished, ["0", "1", "2", "3", "4", "5"], "{said}");
    assert!(!said.contains("watching"));
}

#[test]
fn a_silence_is_reported_once_across_relaunches_and_so_is_its_end() {
    let sandbox = Sandbox::new();
    let script = format!(
        "sh: while [ -d \"$SANDBOX\" ] && [ ! -e speak ]; do sleep 0.01; done; echo Working; {HOLD}"
    );
    let run = sandbox.launch(json!({ "steps": [{ "id": "slow", "prompt": script }] }), &[]);
    let first =
        sandbox.run(&["workflow", "watch", &run, "--next", "--stall-after", "0.2"]).exits(0).stdout;
    assert!(first.starts_with("⚠ slow silent for") && first.contains("not auto-killed"), "{first}");

    let relaunch = next_line(&first).replace(" --next", " --heartbeat 0.1 --jsonl");
    let mut watcher =
        sandbox.program("/bin/sh").args(["-c", &relaunch]).stdout(Stdio::piped()).spawn().unwrap();
    let mut kinds = BufReader::new(watcher.stdout.take().unwrap())
        .lines()
        .map(|line| types(&line.unwrap()).remove(0));
    assert_eq!(kinds.by_ref().take(2).collect::<Vec<_>>(), ["attach", "heartbeat"]);
    sandbox.write("speak", "");
    assert_eq!(kinds.find(|kind| kind != "heartbeat").unwrap(), "agent.recovered");
    sandbox.release();
    assert_eq!(kinds.last().unwrap(), "finished");
    assert!(watcher.wait().unwrap().success());
}

#[test]
fn a_recovery_between_two_watchers_is_told_by_the_second_alone() {
    let sandbox = Sandbox::new();
    let script = format!(
        "sh: while [ -d \"$SANDBOX\" ] && [ ! -e speak ]; do sleep 0.01; done; echo Working; {HOLD}"
    );
    let run = sandbox.launch(json!({ "steps": [{ "id": "slow", "prompt": script }] }), &[]);
    let first = sandbox.run(&["workflow", "watch", &run, "--next", "--stall-after", "0.2"]).stdout;
    sandbox.write("speak", "");
    wait_for("the agent to be heard", || {
        sandbox.run(&["workflow", "watch", &run, "--once"]).stdout.contains("heard")
    });
    let second = sandbox.shell(next_line(&first)).exits(0).stdout;
    assert!(second.starts_with("↻ slow active again after"), "{second}");
    let third = sandbox.shell(&format!("{} --timeout 0", next_line(&second))).exits(0).stdout;
    assert!(!third.contains("active again"), "{third}");
}

#[test]
fn until_trouble_wakes_with_commands_that_run_as_pasted() {
    let sandbox = Sandbox::new();
    let steps = json!([
        { "id": "fine", "run": "true" },
        { "id": "test", "run": "test -e fixed", "retry": 0, "dependsOn": ["fine"] },
        { "id": "slow", "run": HOLD },
    ]);
    let run = sandbox.launch(json!({ "steps": steps }), &[]);
    let stdout = sandbox
        .run(&["workflow", "watch", &run, "--until", "trouble", "--after", "0"])
        .exits(0)
        .stdout;
    assert!(
        stdout.starts_with(&format!("watching {run} until trouble · 3 steps\n✗ test failed")),
        "{stdout}"
    );
    assert!(
        stdout.contains("✗ test needs you")
            && next_line(&stdout).contains("--until trouble --after")
    );
    sandbox.write("fixed", "");
    sandbox
        .shell(stdout.lines().find_map(|line| line.trim().strip_prefix("rerun: ")).unwrap())
        .exits(0);
    sandbox.release();
    assert!(sandbox.shell(next_line(&stdout)).exits(0).stdout.contains("outcome: completed"));
}

#[test]
fn a_usage_limit_always_prints_and_so_does_the_move() {
    let sandbox = Sandbox::without_agents();
    let kept = sandbox.run(&["demo", "--pace", "0", "--keep"]).exits(0);
    let home =
        kept.stderr.lines().find_map(|line| line.strip_prefix("kept in ")).unwrap().to_owned()
            + "/home";
    let run =
        |args: &[&str]| crate::harness::Ran::of(sandbox.command(args).env("BULLSWARM_HOME", &home));
    let id = run(&["tui", "--all"]).json()["runs"][0]["shortId"].as_str().unwrap().to_owned();
    let stdout = run(&["workflow", "watch", &id, "--after", "0"]).exits(0).stdout;
    for wanted in [
        "plan created (turn 1)",
        "usage limit on scripted-",
        "retrying on another pool",
        "↺ update-readme now on",
        "verify evidence · ",
    ] {
        assert!(stdout.contains(wanted), "{wanted} in {stdout}");
    }
}

#[test]
fn a_timeout_and_a_snapshot_leave_the_run_going() {
    let sandbox = Sandbox::new();
    let run = held_agent(&sandbox);
    let watch = |flags: &[&str]| {
        sandbox.run(&[&["workflow", "watch", &run], flags].concat()).exits(0).stdout
    };
    assert!(watch(&["--once"]).contains("▶ slow · fake"));
    assert!(
        next_line(&watch(&["--until", "outcome", "--timeout", "0.1"]))
            .contains("--until outcome --after")
    );
    let classic = watch(&["--classic", "--heartbeat", "0.1", "--timeout", "0", "--jsonl"]);
    assert_eq!(types(&classic), ["attach", "snapshot", "timeout"]);
    assert!(objects(&classic)[2]["next"].as_str().unwrap().contains("--heartbeat 0.1"));
    assert!(objects(&classic).iter().all(|object| object["sequence"].is_u64()));
}

#[test]
fn a_gate_exits_zero_and_a_dead_kernel_or_a_cancelled_run_one() {
    let sandbox = Sandbox::new();
    let gated = json!({ "steps": [{ "id": "after", "run": "true", "dependsOn": ["go"] }], "gates": [{ "id": "go" }] });
    let run = sandbox.launch(gated, &[]);
    let stdout = sandbox.run(&["workflow", "watch", &run, "--after", "0"]).exits(0).stdout;
    assert!(
        stdout.contains("⧖ gate go waiting")
            && next_line(&stdout).ends_with(&format!("continue {run} go"))
    );

    let run = held_agent(&sandbox);
    std::fs::write(sandbox.run_dir(&run).stderr_log(), "last words\n").unwrap();
    sandbox.shell(&format!("kill -9 {}", sandbox.state(&run).kernel.unwrap().pid)).exits(0);
    let stdout = sandbox.run(&["workflow", "watch", &run]).exits(1).stdout;
    assert!(stdout.contains("outcome: interrupted") && stdout.contains("last words"), "{stdout}");
    sandbox.json(&["workflow", "cancel", &run]);
    assert!(
        sandbox.run(&["workflow", "watch", &run]).exits(1).stdout.contains("outcome: cancelled")
    );
}
