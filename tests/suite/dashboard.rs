//! The real dashboard on a terminal, and its forms without one.

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::harness::pty::{ENTER, ESC};
use crate::harness::{HOLD, Sandbox, is_running, wait_for, write};

fn held() -> Value {
    json!({ "steps": [{ "id": "hold", "run": format!("echo $$ > \"$SANDBOX/pid\"; {HOLD}") }] })
}

fn quick() -> Value {
    json!({ "steps": [{ "id": "quick", "run": "echo hello" }] })
}

#[test]
fn keys_alone_take_a_failed_check_and_a_gate_to_completed() {
    for columns in [120, 55] {
        let sandbox = Sandbox::new();
        let program = json!({
            "steps": [
                {
                    "id": "build", "lane": "build", "retry": 0,
                    "prompt": "sh: echo line >> notes.txt; echo Wrote a line.",
                    "evidence": [{ "type": "command", "cmd": "grep -c line notes.txt | grep 2 || { echo one line short; false; }" }],
                },
                { "id": "publish", "dependsOn": ["ship"], "run": "true" },
            ],
            "gates": [{ "id": "ship", "dependsOn": ["build"], "note": "Ready to publish?" }],
        });
        let run = sandbox.finish(program, &[]);
        let mut pty = sandbox.pty(columns, &[]);
        pty.sees("build failed").press("!").sees("retry here").sees("one line short");
        pty.press(ENTER).sees("Rerun build in").press("y").sees("Ready to publish?");
        pty.press("!").sees("Your call").press(ENTER).sees("Continue past ship").press("y");
        pty.until("the notification", |pty| {
            pty.bytes().contains(&format!("\x1b]9;Bullswarm: {run} completed"))
        });
        pty.press(ENTER).sees("✓ completed");
        assert_eq!(sandbox.settle(&run), "completed");
    }
}

#[test]
fn a_step_is_never_sent_away_from_its_only_pool() {
    let sandbox = Sandbox::new();
    let step = json!({ "id": "build", "retry": 0, "prompt": "sh: exit 1" });
    let run = sandbox.finish(json!({ "steps": [step] }), &[]);
    let shown = || sandbox.run(&["workflow", "runs", "show", &run]).stdout;
    assert!(shown().contains("retry here") && !shown().contains("elsewhere"), "{}", shown());
    // The timeline appears once the run has been read, which the key needs.
    sandbox
        .pty(120, &["tui", &run])
        .sees("Timeline")
        .press("E")
        .sees("no other pool could take it");
}

#[test]
fn a_failed_shell_line_brings_its_output_as_evidence() {
    let sandbox = Sandbox::new();
    let step = json!({ "id": "make", "run": "echo $((40 + 2)) errors; echo giving up; exit 3" });
    sandbox.finish(json!({ "steps": [step] }), &[]);
    sandbox.pty(55, &[]).sees("make failed").press("!").sees("│ 42 errors");
}

#[test]
fn a_run_appears_live_and_c_then_y_stops_its_processes() {
    let sandbox = Sandbox::new();
    let mut pty = sandbox.pty(120, &["workflow"]);
    pty.sees("No runs yet");
    let run = sandbox.launch(held(), &[]);
    let worker = sandbox.wait_for_file("pid");
    pty.sees("hold · shell")
        .press(ENTER)
        .sees("Phases")
        .press("c")
        .sees(&format!("Cancel run {run}?"));
    assert!(is_running(&worker));
    pty.press("y").sees("is cancelled").sees("Run cancelled");
    assert!(!is_running(&worker));
}

#[test]
fn a_killed_kernel_shows_as_interrupted_and_resumes_in_place() {
    let sandbox = Sandbox::new();
    let run = sandbox.launch(held(), &[]);
    sandbox.wait_for_file("pid");
    let mut pty = sandbox.pty(120, &["workflow", "tui", &run.to_uppercase()]);
    pty.sees("hold · shell");
    sandbox.shell(&format!("kill -9 {}", sandbox.state(&run).kernel.unwrap().pid)).exits(0);
    pty.sees("✗ interrupted");
    assert_eq!(sandbox.json(&["tui"])["needsYou"][0]["kind"], "dead-kernel");
    sandbox.release();
    pty.press("P").sees("Resume run").press("y").sees("✓ completed");
}

#[test]
fn rewind_previews_the_users_own_edits_before_it_touches_a_file() {
    let sandbox = Sandbox::new();
    sandbox.write("notes.txt", "first\n");
    let step = json!({ "id": "edit", "lane": "build", "prompt": "sh: echo second > notes.txt; echo Done." });
    let run = sandbox.finish(json!({ "steps": [step] }), &[]);
    let mut pty = sandbox.pty(120, &["tui", &run]);
    pty.sees("Phases").press("d").sees("- first").sees("+ second").press("d").sees("Phases");
    sandbox.write("notes.txt", "mine\n");
    pty.press(ENTER).sees("Agents").press("W").sees("Reason").press("wrong file\r");
    pty.sees("Your own edits would be reverted in: notes.txt");
    assert_eq!(sandbox.read("notes.txt"), "mine\n");
    pty.press("y").sees("To get the files back");
    assert_eq!(sandbox.read("notes.txt"), "first\n");
}

#[test]
fn a_new_goal_starts_and_opens() {
    let sandbox = Sandbox::new();
    sandbox.agent("fake", HOLD);
    let mut pty = sandbox.pty(55, &[]);
    pty.sees("No runs yet")
        .press("+")
        .sees("Goal")
        .press("Tidy up\r")
        .sees("Workflow Planner · fake");
    assert_eq!(sandbox.json(&["tui"])["runs"][0]["cwd"], json!(sandbox.project));
}

#[test]
fn the_terminal_is_restored_however_it_ends_and_the_run_goes_on() {
    let sandbox = Sandbox::new();
    let run = sandbox.launch(held(), &[]);
    for ending in [Ok("q"), Ok("\x03"), Err(Signal::TERM), Err(Signal::HUP)] {
        let mut pty = sandbox.pty(80, &["tui", &run]);
        assert!(!pty.sees("Timeline").is_restored());
        match ending {
            Ok(key) => pty.press(key),
            Err(signal) => pty.signal(signal),
        };
        assert_eq!(pty.until("the restore", |pty| pty.is_restored()).exit_code(), 0);
        assert_eq!(pty.bytes().matches("\x1b[?1049l").count(), 1);
    }
    assert_eq!(sandbox.json(&["tui", &run])["status"], "running");
}

#[test]
fn ctrl_z_gives_the_terminal_back_until_it_is_continued() {
    let sandbox = Sandbox::new();
    let mut pty = sandbox.pty(80, &[]);
    for by_key in [true, false] {
        pty.sees("No runs yet");
        let pty = if by_key { pty.press("\x1a") } else { pty.signal(Signal::TSTP) };
        pty.until("the restore", |pty| pty.is_restored());
        wait_for("the stop", || {
            sandbox.shell(&format!("ps -o stat= -p {}", pty.pid())).stdout.contains('T')
        });
        pty.signal(Signal::CONT);
    }
    pty.sees("No runs yet").press("?").sees("Move up");
    // A late answer to a question about the cursor or the colours would arrive as keys.
    assert!(!pty.bytes().contains("\x1b[6n") && !pty.bytes().contains("\x1b]11;"));
}

#[test]
fn a_dropped_line_ends_the_dashboard_and_never_the_run() {
    let sandbox = Sandbox::new();
    let run = sandbox.launch(held(), &[]);
    // Without a controlling terminal there is no SIGHUP to rely on.
    for gets_signal in [true, false] {
        let mut pty = sandbox.pty_with(80, &[], |command| command.set_controlling_tty(gets_signal));
        assert_eq!(pty.sees("Ongoing").hang_up().exit_code(), 0);
    }
    assert_eq!(sandbox.json(&["tui", &run])["status"], "running");
}

#[test]
fn resizing_switches_between_the_layouts() {
    let sandbox = Sandbox::new();
    let run = sandbox.finish(quick(), &[]);
    let mut pty = sandbox.pty(120, &["tui", &run]);
    pty.sees("╭ Phases").resize(55, 20).sees("t phases").resize(120, 32).sees("╭ Phases");
}

#[test]
fn the_editor_gets_the_keys_and_copy_reaches_tmux_too() {
    let sandbox = Sandbox::new();
    let run = sandbox.finish(quick(), &[]);
    sandbox.install(
        "edit",
        r#"echo "editing with $1"; read -r line; echo "$line $(cat "$2")" > "$SANDBOX/edited""#,
    );
    sandbox.install("tmux", r#"echo "$* $(cat)" > "$SANDBOX/copied""#);
    let mut pty = sandbox.pty_with(120, &["tui", &run], |command| {
        command.env("EDITOR", "edit --wait");
        command.env("TMUX", "a test's own");
    });
    pty.sees("Phases").press("y").sees("Sent to the clipboard");
    assert_eq!(sandbox.wait_for_file("copied"), format!("load-buffer -w - {run}"));
    assert!(pty.bytes().contains("\x1b]52;c;"));
    pty.press(ENTER).sees("Agents").press("e").sees("editing with --wait").press("quit\r");
    assert_eq!(sandbox.wait_for_file("edited"), "quit hello");
    pty.sees("Agents").press(ESC).sees("Phases");
}

#[test]
fn the_environment_and_config_choose_glyphs_colours_and_keys() {
    let sandbox = Sandbox::new();
    let run = sandbox.finish(quick(), &[]);
    write(
        &sandbox.home.join("config.toml"),
        "theme = \"dark\"\nmouse = false\n[keys]\nhelp = \"H\"\n",
    );
    let drawn = |name: &str, value: &str| {
        let mut pty = sandbox.pty_with(120, &["tui", &run], |command| command.env(name, value));
        pty.sees("H help").bytes()
    };
    assert!(drawn("COLORTERM", "truecolor").contains("38;2;"));
    assert!(!drawn("NO_COLOR", "1").contains("38;"));
    assert!(drawn("LC_ALL", "C").is_ascii());
    let apple = drawn("TERM_PROGRAM", "Apple_Terminal");
    assert!(
        apple.contains('╭')
            && !apple.contains('✓')
            && !apple.contains("38;2;")
            && !apple.contains("?1000h")
    );
    assert!(
        sandbox
            .run(&["tui", "--theme", "drak"])
            .exits(2)
            .stderr
            .contains("choose from default, dark")
    );
}

#[test]
fn cancel_asks_first_on_a_terminal() {
    let sandbox = Sandbox::new();
    let run = sandbox.launch(held(), &[]);
    let ask = |answer: &str, said: &str| {
        sandbox
            .pty(120, &["tui", "--cancel", &run])
            .sees("[y/N]")
            .press(answer)
            .sees(said)
            .exit_code()
    };
    assert_eq!((ask("\r", "was not cancelled"), ask("y\r", "is cancelled")), (1, 0));
    let again = sandbox.json(&["tui", "--cancel", &run]);
    assert_eq!(
        [&again["action"], &again["alreadyFinished"], &again["status"]],
        [&json!("cancel"), &json!(true), &json!("cancelled")]
    );

    let run = sandbox.launch(held(), &[]);
    sandbox.pty(120, &["tui", "--cancel", &run, "--yes"]).sees("is cancelled");
}

#[test]
fn without_a_terminal_it_prints_json_or_one_plain_frame() {
    let sandbox = Sandbox::new();
    let (done, live) = (sandbox.finish(quick(), &[]), sandbox.launch(held(), &[]));
    sandbox.wait_for_file("pid");
    let has = |value: &Value, keys: &str| {
        keys.split(' ').for_each(|key| assert!(value.get(key).is_some(), "{key}"))
    };
    let row = "runId shortId runDir goal status ongoing legacy stepsOk stepsTotal currentPhase activeAgents needsYou usage";

    let list = sandbox.json(&["tui"]);
    assert_eq!(
        [&list["action"], &list["count"], &list["runs"][0]["shortId"]],
        [&json!("list"), &json!(1), &json!(live)]
    );
    has(&list["runs"][0], row);
    assert_eq!(sandbox.run(&["tui", "--all"]).json()["count"], 2);

    let shown = sandbox.json(&["tui", &done]);
    has(&shown, &format!("schemaVersion {row} planner phases timeline live next steps events"));
    has(&shown["steps"][0], "id status attempts");
    assert_eq!(shown, sandbox.json(&["workflow", "runs", "show", &done]));
    assert_eq!(sandbox.json(&["tui", &done, "--at", "2"])["steps"][0]["status"], "pending");
    sandbox.run(&["tui", "--json", &done, "--at", "99"]).exits(2);
    sandbox.run(&["tui", "--overview", &done, "--at", "99"]).exits(2);
    sandbox.run(&["tui", "nosuch"]).exits(1);

    let frame = sandbox.run(&["tui"]).exits(0).stdout;
    assert!(frame.contains(&done) && frame.contains(&live) && !frame.contains('\x1b'));
    let frame =
        sandbox.run(&["tui", "--overview", "--width", "55", "--height", "14", &done]).stdout;
    assert_eq!(
        (frame.lines().count(), frame.lines().map(|line| line.chars().count()).max()),
        (14, Some(55))
    );
}

#[test]
fn the_list_filters_and_survives_damage_and_a_lost_index() {
    let sandbox = Sandbox::new();
    let (done, live) = (sandbox.finish(quick(), &[]), sandbox.launch(held(), &[]));
    let ids = |flags: &[&str]| {
        let list = sandbox.json(&[&["workflow", "runs"], flags].concat());
        list["runs"]
            .as_array()
            .unwrap()
            .iter()
            .map(|row| row["shortId"].as_str().unwrap().to_owned())
            .collect::<Vec<_>>()
    };
    assert_eq!(ids(&[]), [&*live]);
    assert_eq!(ids(&["list", "--historical", "--name", "TEST", "--since", "1h"]), [&*done]);
    assert_eq!(ids(&["--all", "--limit", "1"]), [&*live]);
    assert!(
        ids(&["--all", "--until", "yesterday"]).is_empty()
            && ids(&["--all", "--name", "other"]).is_empty()
    );

    write(&sandbox.home.join("index/rows"), "garbage");
    write(&sandbox.home.join("workflows/wf-broken/events.jsonl"), "{\n{\n");
    let text = sandbox.run(&["runs", "--all"]).exits(0).stdout;
    assert!(
        text.contains("⚠ wf-broken  damaged") && text.contains(&format!("✓ {done}     completed")),
        "{text}"
    );
    assert!(
        sandbox
            .run(&["runs", "show", &done])
            .exits(0)
            .stdout
            .contains("✓ quick · proven by command")
    );
}

#[test]
fn the_demo_opens_the_dashboard_and_leaves_nothing_behind() {
    let sandbox = Sandbox::without_agents();
    let mut pty = sandbox.pty(120, &["demo", "--pace", "0"]);
    pty.sees("✓ verified")
        .press("u")
        .sees("Next in line")
        .sees("% used")
        .press("$")
        .sees("By pool");
    assert_eq!(pty.press("q").exit_code(), 0);
    assert_eq!(std::fs::read_dir(sandbox.root.join("tmp")).unwrap().count(), 0);
}
