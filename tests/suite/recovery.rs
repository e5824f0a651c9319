//! Signals, dead kernels and damaged journals.

use std::collections::HashMap;
use std::fs;
use std::io::Write;

use bullswarm::run::{Event, Status};
use bullswarm::store::Reader;
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::harness::{HOLD, Sandbox, is_running, wait_for};

fn signal(pid: u32, signal: Signal) {
    kill_process(Pid::from_raw(pid as i32).unwrap(), signal).unwrap();
}

fn stop_kernel(sandbox: &Sandbox, run: &str, with: Signal) -> String {
    signal(sandbox.state(run).kernel.unwrap().pid, with);
    sandbox.settle(run)
}

fn resume(sandbox: &Sandbox, run: &str) -> String {
    sandbox.json(&["workflow", "resume", run]);
    sandbox.settle(run)
}

/// `done` has finished, and `work` is under way, when the kernel is stopped.
fn midway(sandbox: &Sandbox, extra: Value) -> (String, String) {
    let prompt = format!("sh: echo $$ > $SANDBOX/pid-$BULLSWARM_ATTEMPT; {HOLD}; echo Finished.");
    let mut work = json!({ "id": "work", "dependsOn": ["done"], "retry": 0, "prompt": prompt });
    work.as_object_mut().unwrap().extend(extra.as_object().unwrap().clone());
    let run = sandbox.launch(
        json!({ "steps": [{ "id": "done", "run": "echo x | tee -a $SANDBOX/done" }, work] }),
        &[],
    );
    (run, sandbox.wait_for_file("pid-1"))
}

#[test]
fn a_signal_stops_the_workers_and_leaves_the_run_resumable() {
    for with in [Signal::TERM, Signal::INT] {
        let sandbox = Sandbox::new();
        let (run, worker) = midway(&sandbox, json!({}));
        assert_eq!(stop_kernel(&sandbox, &run, with), "interrupted");
        assert_eq!(sandbox.statuses(&run), "done:succeeded work:interrupted");
        assert!(!is_running(&worker));
        sandbox.release();
        assert_eq!(
            (resume(&sandbox, &run), sandbox.wait_for_file("done")),
            ("completed".into(), "x".into())
        );
    }
}

#[test]
fn ctrl_c_in_the_foreground_exits_130() {
    let sandbox = Sandbox::new();
    let plan = sandbox.plan(
        json!({ "steps": [{ "id": "work", "run": format!("echo > $SANDBOX/started; {HOLD}") }] }),
    );
    let mut command =
        sandbox.command(&["workflow", "goal", "g", "--program", &plan, "--foreground", "--json"]);
    let kernel = command.stdout(std::process::Stdio::piped()).spawn().unwrap();
    sandbox.wait_for_file("started");
    signal(kernel.id(), Signal::INT);
    let output = kernel.wait_with_output().unwrap();
    assert_eq!(output.status.code(), Some(130));
    assert_eq!(
        serde_json::from_slice::<Value>(&output.stdout).unwrap()["action"],
        "workflow-interrupted"
    );
}

#[test]
fn after_kill_9_readers_say_interrupted_and_a_resume_replaces_the_survivor() {
    let sandbox = Sandbox::new();
    let (run, survivor) = midway(&sandbox, json!({}));
    stop_kernel(&sandbox, &run, Signal::KILL);
    let log: String = (1..=30).map(|line| format!("line {line}\n")).collect();
    fs::write(sandbox.run_dir(&run).stderr_log(), log).unwrap();
    let shown = sandbox.json(&["tui", &run]);
    assert_eq!(
        (&shown["status"], &shown["kernelStderrTail"][0]),
        (&json!("interrupted"), &json!("line 11"))
    );
    for reader in [&["workflow", "watch", &run][..], &["workflow", "runs", "show", &run]] {
        let said = sandbox.run(reader).stdout;
        assert!(said.contains("interrupted") && said.contains("line 30"), "{said}");
    }

    assert!(is_running(&survivor));
    assert_eq!(sandbox.json(&["workflow", "resume", "--all"])["count"], 1);
    sandbox.wait_for_file("pid-2");
    assert!(!is_running(&survivor));
    sandbox.release();
    assert_eq!(sandbox.settle(&run), "completed");
}

#[test]
fn cancelling_a_run_with_a_dead_kernel_stops_its_survivors_even_with_a_broken_config() {
    let sandbox = Sandbox::new();
    let (run, survivor) = midway(&sandbox, json!({}));
    stop_kernel(&sandbox, &run, Signal::KILL);
    fs::write(sandbox.home.join("config.toml"), "not toml").unwrap();
    assert_eq!(sandbox.json(&["workflow", "cancel", &run])["status"], "cancelled");
    assert!(!is_running(&survivor));
}

#[test]
fn a_started_outward_step_is_never_repeated_unasked() {
    for with in [Signal::KILL, Signal::TERM] {
        let sandbox = Sandbox::new();
        let (run, _) = midway(&sandbox, json!({ "deliverable": "outward" }));
        stop_kernel(&sandbox, &run, with);
        assert_eq!(resume(&sandbox, &run), "partial");
        sandbox.run(&["workflow", "resume", &run]).exits(1);
        sandbox.run(&["workflow", "redrive", &run, "--apply", "--reason", "again"]).exits(1);
        assert!(!sandbox.root.join("pid-2").exists());
    }
}

#[test]
fn a_worker_that_had_succeeded_is_only_checked_again() {
    for with in [Signal::KILL, Signal::TERM] {
        let sandbox = Sandbox::new();
        let check =
            json!([{ "type": "command", "cmd": format!("echo > $SANDBOX/checking; {HOLD}") }]);
        let run = sandbox.launch(
            json!({
                "steps": [
                    {
                        "id": "fix",
                        "lane": "build",
                        "evidence": check,
                        "prompt": "sh: echo x >> fixed",
                    },
                ],
            }),
            &[],
        );
        sandbox.wait_for_file("checking");
        stop_kernel(&sandbox, &run, with);
        sandbox.release();
        assert_eq!(
            (resume(&sandbox, &run), sandbox.read("fixed")),
            ("completed".into(), "x\n".into())
        );
    }
}

#[test]
fn a_step_whose_output_never_reached_the_disk_runs_again() {
    let sandbox = Sandbox::new();
    let (run, _) = midway(&sandbox, json!({}));
    stop_kernel(&sandbox, &run, Signal::KILL);
    fs::write(sandbox.run_dir(&run).attempt("done", 1).out(), "").unwrap();
    sandbox.release();
    assert_eq!(
        (resume(&sandbox, &run), sandbox.wait_for_file("done")),
        ("completed".into(), "x\nx".into())
    );
}

#[test]
fn two_resumes_at_once_give_one_kernel() {
    let sandbox = Sandbox::new();
    let (run, _) = midway(&sandbox, json!({}));
    stop_kernel(&sandbox, &run, Signal::KILL);
    let start = || {
        sandbox
            .command(&["workflow", "resume", &run])
            .stdout(std::process::Stdio::null())
            .spawn()
            .unwrap()
    };
    assert!([start(), start()].iter_mut().all(|resume| resume.wait().unwrap().success()));
    sandbox.wait_for_file("pid-2");
    sandbox.release();
    assert_eq!(sandbox.settle(&run), "completed");
    let records = Reader::new(&sandbox.run_dir(&run)).read().unwrap();
    assert_eq!(
        records.iter().filter(|it| matches!(it.event, Event::KernelAttached { .. })).count(),
        2
    );
}

fn parked(sandbox: &Sandbox) -> String {
    let steps = json!([
        { "id": "before", "run": "true" }, { "id": "after", "dependsOn": ["go"], "run": "true" },
    ]);
    sandbox
        .finish(json!({ "steps": steps, "gates": [{ "id": "go", "dependsOn": ["before"] }] }), &[])
}

#[test]
fn a_torn_last_line_is_recovered() {
    for torn in [&b"{\"sequence\":11,\"comm"[..], b"\0\0\0\0\0", b"{\"sequence\":11,\0\0\0\0}\n"] {
        let sandbox = Sandbox::new();
        let run = parked(&sandbox);
        fs::File::options()
            .append(true)
            .open(sandbox.run_dir(&run).journal())
            .unwrap()
            .write_all(torn)
            .unwrap();
        assert_eq!(sandbox.json(&["tui", &run])["status"], "waiting");
        sandbox.json(&["workflow", "continue", &run, "go"]);
        assert_eq!(sandbox.settle(&run), "completed");
    }
}

#[test]
fn other_damage_and_a_newer_version_are_reported_and_left_as_found() {
    let sandbox = Sandbox::new();
    let run = parked(&sandbox);
    let journal = sandbox.run_dir(&run).journal();
    let whole = fs::read_to_string(&journal).unwrap();
    let damages = [
        (whole.replacen("\"sequence\":3,", "\"sequence\":3 oops", 1), "damaged at line 3"),
        (whole.replacen("\"sequence\":3,", "\"sequence\":4,", 1), "damaged at line 3"),
        (whole.replacen("\"version\":1", "\"version\":2", 1), "newer Bullswarm"),
    ];
    for (damaged, said) in damages {
        fs::write(&journal, &damaged).unwrap();
        let refused = sandbox.run(&["workflow", "continue", &run, "go"]).exits(1);
        assert!(refused.stderr.contains(said), "{refused:?}");
        assert_eq!(fs::read_to_string(&journal).unwrap(), damaged);
    }
}

#[test]
fn a_reader_skips_fields_and_events_that_it_does_not_know() {
    let sandbox = Sandbox::new();
    let run = parked(&sandbox);
    let journal = sandbox.run_dir(&run).journal();
    let next = sandbox.state(&run).sequence() + 1;
    let later = json!({
        "sequence": next,
        "committedAt": "2030-01-01T00:00:00Z",
        "type": "gate.polished",
        "payload": { "shine": 3 },
    });
    let text = fs::read_to_string(&journal)
        .unwrap()
        .replace("\"payload\":{\"", "\"more\":1,\"payload\":{\"more\":[],\"");
    fs::write(&journal, format!("{text}{later}\n")).unwrap();
    assert_eq!(sandbox.statuses(&run), "before:succeeded after:pending go:waiting");
}

#[test]
fn a_journal_that_cannot_grow_stops_the_run_in_a_resumable_state() {
    let sandbox = Sandbox::new();
    let step = |number: u32| {
        json!({
            "id": format!("s{number}"), "run": "echo $BULLSWARM_STEP_ID >> $SANDBOX/ran",
        })
    };
    let plan = sandbox.plan(json!({ "steps": (0..30).map(step).collect::<Vec<_>>() }));
    // Past the file size limit, a write fails halfway just as it does on a full disk.
    let limited = format!(
        "trap '' XFSZ; ulimit -f 24; {} workflow goal g --program {plan} --foreground --concurrency 1",
        crate::harness::BINARY
    );
    let stopped = sandbox.shell(&limited).exits(1);
    assert!(
        stopped.stderr.contains("cannot write") && stopped.stderr.contains("events.jsonl"),
        "{stopped:?}"
    );
    let listed = &sandbox.json(&["tui"])["runs"][0];
    assert_eq!(listed["status"], "interrupted");
    assert_eq!(resume(&sandbox, listed["shortId"].as_str().unwrap()), "completed");
    assert!((30..=31).contains(&sandbox.wait_for_file("ran").lines().count()));
}

#[test]
fn two_hundred_kills_lose_nothing_repeat_nothing_and_leave_no_orphan() {
    let mut rng = fastrand::Rng::with_seed(7);
    let mut kills = 0;
    while kills < 200 {
        let sandbox = Sandbox::new();
        let step = |number: usize| {
            let note = "echo $BULLSWARM_STEP_ID $BULLSWARM_ATTEMPT $$ $! >> $SANDBOX/ran";
            let prompt = format!(
                "sh: sleep 600 & {note}; echo $BULLSWARM_ATTEMPT >> f{}; echo Done.",
                number % 3
            );
            let needs = Vec::from_iter(number.checked_sub(3).map(|earlier| format!("s{earlier}")));
            let check = json!([{ "type": "command", "cmd": "true" }]);
            json!({
                "id": format!("s{number}"),
                "lane": "build",
                "files": [format!("f{}", number % 3)],
                "dependsOn": needs,
                "evidence": check,
                "prompt": prompt,
            })
        };
        let plan = sandbox.plan(json!({ "steps": (0..24).map(step).collect::<Vec<_>>() }));
        let mut launch = sandbox.json(&["workflow", "goal", "g", "--program", &plan]);
        let (run, mut acknowledged) = (launch["shortId"].as_str().unwrap().to_owned(), Vec::new());
        let dir = sandbox.run_dir(&run);
        loop {
            let steered = sandbox.run(&["workflow", "steer", &run, "note", "--json"]).json();
            acknowledged.extend(steered["requestId"].as_str().map(str::to_owned));
            // A random moment: some bytes of journal from now, which is mid-way through anything.
            let length = || dir.journal().metadata().unwrap().len();
            let target = length() + rng.u64(..3000);
            while length() < target && bullswarm::store::Lease::is_held(&dir) {
                std::thread::yield_now();
            }
            if !bullswarm::store::Lease::is_held(&dir) {
                break;
            }
            let _ = kill_process(
                Pid::from_raw(launch["pid"].as_i64().unwrap() as i32).unwrap(),
                Signal::KILL,
            );
            let seen = Reader::new(&dir).read().unwrap();
            if sandbox.settle(&run) == "completed" {
                break;
            }
            kills += 1;
            launch = sandbox.json(&["workflow", "resume", &run]);
            assert!(Reader::new(&dir).read().unwrap().starts_with(&seen));
        }

        assert_eq!(sandbox.settle(&run), "completed");
        let state = sandbox.state(&run);
        assert!(acknowledged.iter().all(|id| state.answered.contains_key(id.as_str())));
        let mut last_attempt = HashMap::new();
        for line in sandbox.wait_for_file("ran").lines() {
            let [step, attempt, worker, child] = line.split(' ').collect::<Vec<_>>()[..] else {
                panic!("{line}")
            };
            assert!(
                last_attempt.insert(step.to_owned(), attempt.to_owned()).as_deref()
                    != Some(attempt)
            );
            wait_for("no orphan", || !is_running(worker) && !is_running(child));
        }
        for (node, step) in state.steps() {
            let (last, earlier) = step.attempts.split_last().unwrap();
            assert_eq!(last_attempt[&*node.id], last.start.attempt.to_string());
            let never_worked =
                |it: &bullswarm::run::Attempt| it.worked().is_some_and(|it| it.failure.is_some());
            assert!(
                earlier.iter().all(|it| it.status() == Status::Interrupted && never_worked(it)),
                "{earlier:#?}"
            );
        }
    }
}
