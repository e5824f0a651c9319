//! Workers that misbehave in the ways that real agent CLIs have been seen to.

use std::fs;

use bullswarm::run::{FailureKind, Worked};
use serde_json::json;

use crate::harness::{HOLD, Ran, Sandbox, is_running};

const OK: &str = r#"echo '{"type":"result","subtype":"success","is_error":false,"result":"ok"}'"#;

/// With a script in place of a CLI, behind its built-in connector. It is signed in unless the file
/// `signed-out` exists, and knows no meter.
fn cli(name: &str, script: &str) -> Sandbox {
    let sandbox = Sandbox::without_agents();
    let asked = r#"case "$*" in *status) exec test ! -e "$SANDBOX/signed-out" ;; *--input-format* | app-server) exit ;; esac"#;
    sandbox.install(name, &format!("{asked}\n{script}"));
    sandbox
}

struct Ended {
    worked: Worked,
    reply: String,
    run: String,
}

impl Ended {
    fn kind(&self) -> Option<FailureKind> {
        self.worked.failure.as_ref().map(|failure| failure.kind)
    }
}

fn run_with(sandbox: &Sandbox, flags: &[&str], env: &[(&str, &str)]) -> Ended {
    let task: &[&str] = if flags.contains(&"--task-file") { &[] } else { &["Work."] };
    let mut command = sandbox
        .command(&[&["run", "--lane", "analyze", "--no-retry", "--json"], flags, task].concat());
    let verdict = Ran::of(command.envs(env.iter().copied())).json();
    let run = verdict["runId"].as_str().unwrap_or_else(|| panic!("{verdict}")).to_owned();
    let worked = sandbox.state(&run).node("task").unwrap().step().unwrap().attempts[0]
        .worked()
        .unwrap()
        .clone();
    Ended { worked, reply: fs::read_to_string(verdict["outFile"].as_str().unwrap()).unwrap(), run }
}

fn run(sandbox: &Sandbox) -> Ended {
    run_with(sandbox, &[], &[])
}

#[test]
fn stdin_is_closed_whether_or_not_it_carries_the_task() {
    assert_eq!(run(&cli("claude", &format!("cat >/dev/null; {OK}"))).kind(), None);
    let by_file = Sandbox::without_agents();
    by_file.agent("fake", "echo $(wc -c) bytes");
    assert_eq!(run(&by_file).reply, "0 bytes\n");
}

#[test]
fn an_agent_that_stays_on_after_its_result_succeeds_and_is_ended() {
    let sandbox = cli("claude", &format!("echo $$ > $SANDBOX/pid; {OK}; {HOLD}"));
    let ended = run(&sandbox);
    assert_eq!((ended.kind(), ended.reply.as_str()), (None, "ok"));
    assert!(
        ended.worked.notes[0].contains("stayed on") && !is_running(&sandbox.wait_for_file("pid"))
    );
}

#[test]
fn a_background_task_outlasts_the_first_result_and_the_last_result_counts() {
    let task =
        |subtype| format!(r#"echo '{{"type":"system","subtype":"{subtype}","task_id":"t"}}'"#);
    let (started, done, second) =
        (task("task_started"), task("task_notification"), OK.replace("ok", "later"));
    // The pause is longer than the grace that an agent gets after its result.
    let sandbox = cli("claude", &format!("{started}; {OK}; sleep 3; {done}; {second}"));
    assert_eq!(run(&sandbox).reply, "later");
}

#[test]
fn children_that_hold_the_pipes_or_leave_the_group_end_with_the_agent() {
    let note = "& echo $! >> $SANDBOX/pids";
    let leave = if cfg!(target_os = "linux") { "setsid" } else { "" };
    let children = format!(
        "sleep 600 {note}; {leave} sleep 600 {note}; env -i $SANDBOX/bin/sleep 600 {note}; ({leave} sleep 600 {note})"
    );
    let sandbox = cli("claude", &format!("{children}; {OK}"));
    assert_eq!(run(&sandbox).kind(), None);
    let pids = sandbox.wait_for_file("pids");
    assert_eq!(pids.lines().map(is_running).collect::<Vec<_>>(), [false; 4]);
}

#[test]
fn a_timeout_kills_an_agent_that_ignores_sigterm_and_keeps_its_output() {
    let said =
        r#"echo '{"type":"assistant","message":{"content":[{"type":"text","text":"Half way."}]}}'"#;
    let ended = run_with(
        &cli("claude", &format!("trap '' TERM; {said}; {HOLD}")),
        &["--timeout", "2"],
        &[],
    );
    assert_eq!((ended.kind(), ended.reply.as_str()), (Some(FailureKind::Interrupted), "Half way."));
    assert_eq!((ended.worked.timed_out, ended.worked.signal.as_deref()), (true, Some("SIGKILL")));
}

#[test]
fn a_stopped_agent_may_finish_its_clean_up() {
    let sandbox = Sandbox::new();
    let script = format!(
        "sh: trap 'sleep 0.2 && echo tidy > $SANDBOX/tidy; exit' TERM; echo up > $SANDBOX/up; {HOLD}"
    );
    let run = sandbox.launch(json!({"steps": [{"id": "work", "prompt": script}]}), &[]);
    sandbox.wait_for_file("up");
    sandbox.run(&["workflow", "cancel", &run]).exits(0);
    assert_eq!(
        (sandbox.settle(&run).as_str(), sandbox.root.join("tidy").exists()),
        ("cancelled", true)
    );
}

#[test]
fn a_megabyte_task_arrives_whole_at_an_agent_that_writes_first() {
    let flood = "head -c 300000 /dev/zero | tr '\\0' '\\n'";
    let sandbox = cli("claude", &format!("{flood}; {flood} >&2; cat > $SANDBOX/got; {OK}"));
    let task = "Read this é carefully.\n".repeat(45_000);
    sandbox.write("task.md", &task);
    let ended = run_with(&sandbox, &["--task-file", "task.md"], &[]);
    let got = fs::read_to_string(sandbox.root.join("got")).unwrap();
    assert!(got.starts_with(&task) && got == sandbox.task(&ended.run, "task", 1));
    assert_eq!(
        run_with(
            &cli("claude", OK),
            &["--task-file", &format!("{}/task.md", sandbox.project.display())],
            &[]
        )
        .kind(),
        None
    );
}

#[test]
fn a_line_of_a_hundred_megabytes_is_skipped_in_bounded_memory() {
    let line = "printf '{\"type\":\"user\",\"x\":\"'; head -c 100000000 /dev/zero | tr '\\0' x; echo '\"}'";
    let sandbox = cli("claude", &format!("{line}; ps -o rss= -p $PPID > $SANDBOX/rss; {OK}"));
    let ended = run(&sandbox);
    assert_eq!((ended.kind(), &*ended.worked.notes[0]), (None, "skipped 1 line(s) over 8 MiB"));
    assert!(sandbox.wait_for_file("rss").parse::<u64>().unwrap() < 80_000);
}

#[test]
fn output_that_is_not_utf8_is_kept_as_text() {
    let sandbox = Sandbox::without_agents();
    sandbox.agent("fake", r"printf 'caf\351 found\n'; printf '\377\376' >&2");
    let ended = run(&sandbox);
    assert_eq!((ended.kind(), ended.reply.as_str()), (None, "caf\u{fffd} found\n"));
}

#[test]
fn output_that_is_still_unread_at_the_exit_is_kept() {
    let sandbox = Sandbox::without_agents();
    // The kernel wakes to find its agent's output and its exit both waiting.
    sandbox.agent("fake", "kill -STOP $PPID; (sleep 0.3; kill -CONT $PPID) & echo Slept well.");
    assert_eq!(run(&sandbox).reply, "Slept well.\n");
}

#[test]
fn a_build_step_that_only_asks_a_question_fails_and_shows_it() {
    let sandbox = cli("claude", &OK.replace("ok", "Which parser do you mean?"));
    let verdict = sandbox.run(&["run", "--lane", "build", "--json", "Fix it."]).exits(1).json();
    assert_eq!(verdict["failureKind"], "not-produced");
    assert!(verdict["why"].as_str().unwrap().contains("Which parser do you mean?"), "{verdict}");
}

#[test]
fn an_agent_that_sleeps_on_its_limit_is_ended_and_rested() {
    let log =
        "ERROR service=llm error=Monthly usage limit reached. It will reset in 10 days 19 hours.";
    let sandbox =
        cli("opencode", &format!("case \"$*\" in *--print-logs*) echo '{log}' >&2; esac; {HOLD}"));
    assert_eq!(run(&sandbox).kind(), Some(FailureKind::Quota));
    assert_eq!(sandbox.json(&["pools"])["pools"][0]["status"], "resting");
}

#[test]
fn a_notice_that_the_cli_is_retrying_neither_ends_nor_rests_it() {
    let notice = "Attempt 1 failed: You have exhausted your capacity on this model. Your quota will reset after 1s.. Retrying after 5119ms...";
    let sandbox = Sandbox::without_agents();
    // The pause is longer than the silence that ends an agent after a limit.
    sandbox.agent("fake", &format!("echo '{notice}' >&2; sleep 4; echo Recovered."));
    assert_eq!(run(&sandbox).kind(), None);
    assert_eq!(sandbox.json(&["pools"])["pools"][0]["status"], "ready");
}

#[test]
fn an_inherited_key_is_passed_on_only_when_it_is_the_sign_in_or_the_user_says_so() {
    let sandbox = cli("claude", &OK.replace("ok", "key='${ANTHROPIC_API_KEY-none}'"));
    let key = || run_with(&sandbox, &[], &[("ANTHROPIC_API_KEY", "dummy")]).reply;
    let set = |line| {
        crate::harness::write(
            &sandbox.home.join("config.toml"),
            &format!("[pools.claude-code]\n{line}"),
        )
    };
    assert_eq!(key(), "key=none");
    set("api_key = true");
    assert_eq!(key(), "key=dummy");
    fs::write(sandbox.root.join("signed-out"), "").unwrap();
    set("monthly_usd = 100");
    assert_eq!(key(), "key=none", "a subscription that lapsed is not replaced by a key");
    set("");
    assert_eq!(key(), "key=dummy");
}

#[test]
fn a_nested_launch_works_one_level_deeper() {
    let sandbox = cli(
        "claude",
        &format!("[ -z \"$CLAUDECODE\" ] && {}", OK.replace("ok", "depth '$BULLSWARM_DEPTH'")),
    );
    assert_eq!(
        run_with(&sandbox, &[], &[("CLAUDECODE", "1"), ("BULLSWARM_DEPTH", "1")]).reply,
        "depth 2"
    );
}

#[test]
fn pwd_is_the_workspace_even_for_an_agent_that_is_no_shell() {
    let sandbox = Sandbox::without_agents();
    sandbox.agent_with("fake", "", json!({"spawn": {"cmd": ["env"]}}));
    let workspace = sandbox.root.join("é space");
    fs::create_dir(&workspace).unwrap();
    let reply =
        run_with(&sandbox, &["--add-dir", workspace.to_str().unwrap()], &[("PWD", "/stale")]).reply;
    assert!(reply.lines().any(|line| line == format!("PWD={}", workspace.display())), "{reply}");
}

#[test]
fn a_program_that_cannot_start_or_crashes_is_named() {
    let message = |keys, script| {
        let sandbox = Sandbox::without_agents();
        sandbox.agent_with("fake", script, keys);
        run(&sandbox).worked.failure.unwrap().message.to_string()
    };
    assert_eq!(message(json!({"spawn": {"cmd": ["gone"]}}), ""), "cannot find the program gone");
    assert_eq!(
        message(json!({}), "echo 'Error: no config' >&2; echo '  at main' >&2; exit 3"),
        "fake exited 3: Error: no config"
    );
    assert_eq!(message(json!({}), "kill -KILL $$"), "fake was ended by SIGKILL");
}

#[test]
fn each_way_to_find_the_reply_works() {
    let reply = |extraction, script| {
        let sandbox = Sandbox::without_agents();
        let spawn = json!({"cmd": ["sh", "-c", script, "{reportFile}"]});
        sandbox.agent_with("fake", "", json!({"spawn": spawn, "outputExtraction": extraction}));
        let reply = run(&sandbox).reply;
        assert_eq!(fs::read_dir(sandbox.root.join("tmp")).unwrap().count(), 0);
        reply
    };
    assert_eq!(reply(json!({"strategy": "file"}), "echo noise; echo Found. > $0"), "Found.\n");
    assert_eq!(
        reply(
            json!({"strategy": "json-field", "field": "a.b"}),
            r#"echo noise; echo '{"a":{"b":"Found."}}'"#
        ),
        "Found."
    );
    let tail = reply(
        json!({"strategy": "stdout-tail"}),
        "i=0; while [ $i -lt 100 ]; do echo $((i += 1)); done",
    );
    assert!(tail.starts_with("21\n") && tail.ends_with("100\n"));
}

#[test]
fn a_resumed_conversation_is_charged_only_for_what_it_added() {
    let events = [
        json!({"type": "thread.started", "thread_id": "same"}),
        json!({"type": "item.completed", "item": {"type": "agent_message", "text": "ok"}}),
        json!({"type": "turn.completed", "usage": {"input_tokens": "TOTAL"}}),
    ];
    let script = events.map(|event| format!("echo '{event}'\n")).concat();
    let sandbox = cli("codex", &script.replace("\"TOTAL\"", "'$TOTAL'"));
    let used = |total| run_with(&sandbox, &[], &[("TOTAL", total)]).worked.usage.unwrap().tokens;
    assert_eq!([used("1000").total(), used("1800").total()], [Some(1000), Some(800)]);
}

#[test]
fn a_reader_fails_for_a_file_that_its_command_created_and_for_no_other() {
    let said =
        |role, block| format!("echo '{}'", json!({"type": role, "message": {"content": [block]}}));
    let call = said("assistant", json!({"type": "tool_use", "id": "1", "name": "Bash"}));
    let end = said("user", json!({"type": "tool_result", "tool_use_id": "1"}));
    let verdict = |script: String| {
        let sandbox = cli("claude", &format!("{script}; {OK}"));
        ["bwrap", "socat"].iter().for_each(|tool| sandbox.install(tool, ""));
        sandbox.run(&["run", "--lane", "analyze", "--json", "Look."]).json()
    };
    let failed = verdict(format!("{call}; mkdir new; echo x > new/a; touch .bashrc; {end}"));
    assert!(failed["why"].as_str().unwrap().contains("created files: new/a ·"), "{failed}");
    assert_eq!(verdict("echo x > by-the-user".into())["ok"], true);
}

#[test]
fn a_key_never_stands_in_for_a_declared_subscription_that_cannot_be_asked_about() {
    let sandbox = Sandbox::without_agents();
    sandbox.agent_with("fake", "echo key=$KEY", json!({"apiKeyEnv": ["KEY"]}));
    let key = || run_with(&sandbox, &[], &[("KEY", "dummy")]).reply;
    assert_eq!(key(), "key=dummy\n");
    crate::harness::write(&sandbox.home.join("config.toml"), "pools.fake.plan = 'pro'");
    assert_eq!(key(), "key=\n");
}

/// With a pool that is told the build directories which its sandbox would open.
fn with_outputs() -> Sandbox {
    let sandbox = Sandbox::without_agents();
    let keys = json!({"permissions": [{"args": ["{output}"]}]});
    sandbox.agent_with("fake", include_str!("harness/agent.sh"), keys);
    sandbox
}

#[test]
fn ignoring_a_tracked_directory_does_not_open_it_to_a_reader() {
    let sandbox = with_outputs();
    sandbox.write("src/a", "a");
    sandbox.git_init();
    sandbox.write("out/a", "a");
    sandbox.write(".gitignore", "src\nout\n");
    let verdict = sandbox.json(&["run", "--lane", "analyze", "sh: shift; echo $# $(basename $1)"]);
    assert_eq!(fs::read_to_string(verdict["outFile"].as_str().unwrap()).unwrap(), "1 out\n");
}

#[test]
fn a_build_directory_lasts_while_any_reader_needs_it() {
    let sandbox = with_outputs();
    sandbox.write("Cargo.toml", "");
    let start = |name: &str, script: String| {
        let prompt = format!("sh: echo up > $SANDBOX/{name}; {script} && echo Done.");
        let run = sandbox.launch(json!({"steps": [{"id": name, "prompt": prompt}]}), &[]);
        sandbox.wait_for_file(name);
        run
    };
    let first = start("first", HOLD.replace("release", "second"));
    let second = start("second", format!("{HOLD}; test -d target"));
    assert_eq!(sandbox.settle(&first), "completed");
    sandbox.release();
    assert_eq!(
        (sandbox.settle(&second).as_str(), sandbox.state(&second).dispatches),
        ("completed", 1)
    );
}
