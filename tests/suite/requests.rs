//! A caller that drives a run from JSON alone.

use serde_json::{Value, json};

use crate::harness::{HOLD, Sandbox, is_running, wait_for};

fn part(sandbox: &Sandbox, name: &str, part: Value) -> String {
    let path = sandbox.root.join(name);
    crate::harness::write(&path, &part.to_string());
    path.to_str().unwrap().to_owned()
}

#[test]
fn json_alone_leads_through_a_failed_check_a_rerun_a_gate_and_an_added_step() {
    let sandbox = Sandbox::new();
    let check = json!([{ "type": "command", "cmd": "test -e $SANDBOX/database" }]);
    let plan = sandbox.plan(json!({
        "steps": [
            {
                "id": "migrate",
                "lane": "build",
                "evidence": check,
                "prompt": "sh: echo v2 > schema.sql",
            },
        ],
        "gates": [{ "id": "ship", "dependsOn": ["migrate"] }],
    }));
    let paste = |command: &Value| {
        sandbox.shell(&format!("{} --json", command.as_str().unwrap())).exits(0).json()
    };
    let launch = sandbox.json(&["workflow", "goal", "Migrate", "--program", &plan]);
    let run = launch["shortId"].as_str().unwrap();
    let wait = |code, ids: &[&str]| {
        sandbox.run(&[&["workflow", "wait", run, "--json"], ids].concat()).exits(code).json()
    };
    let summary = || sandbox.shell(launch["observe"]["summary"].as_str().unwrap()).exits(0).json();

    assert_eq!(wait(1, &[])["run"]["status"], "partial");
    let failed = &summary()["handback"]["unfinished"][0];
    assert_eq!(failed["failureKind"], "failed-evidence");

    crate::harness::write(&sandbox.root.join("database"), "");
    let rerun = sandbox.json(&["workflow", "step", "rerun", run, failed["id"].as_str().unwrap()]);
    assert_eq!((&rerun["status"], &rerun["reopened"]), (&json!("applied"), &json!(true)));
    let stopped = wait(1, &[]);
    assert_eq!(stopped["run"]["status"], "waiting");

    sandbox.write(
        "part.json",
        &json!({ "steps": [{ "id": "announce", "dependsOn": ["ship"], "run": "true" }] })
            .to_string(),
    );
    let added = paste(&launch["observe"]["add"]);
    paste(&stopped["waitingFor"][0]["next"]);
    assert_eq!(wait(0, &[added["steps"][0].as_str().unwrap()])["nodes"][0]["status"], "succeeded");
    wait(0, &[]);
    assert_eq!(summary()["status"], "completed");
}

#[test]
fn twenty_requests_at_once_are_each_applied_once_or_refused() {
    for is_live in [true, false] {
        let sandbox = Sandbox::new();
        let run = sandbox.launch(
            json!({ "steps": [{ "id": "hold", "run": if is_live { HOLD } else { "true" } }] }),
            &[],
        );
        // Each step is asked for twice, so one of each pair must lose.
        let callers: Vec<_> = (0..20)
            .map(|caller| {
                let step = json!({
                    "id": format!("s{}", caller / 2),
                    "run": "echo $BULLSWARM_STEP_ID >> $SANDBOX/ran",
                });
                let path = part(&sandbox, &format!("part-{caller}"), json!({ "steps": [step] }));
                let mut command =
                    sandbox.command(&["workflow", "add", &run, "--steps", &path, "--json"]);
                command.stdout(std::process::Stdio::piped()).spawn().unwrap()
            })
            .collect();
        let status = |caller: std::process::Child| {
            serde_json::from_slice::<Value>(&caller.wait_with_output().unwrap().stdout).unwrap()["status"].clone()
        };
        let statuses: Vec<_> = callers.into_iter().map(status).collect();
        for pair in statuses.chunks(2) {
            assert!(
                pair.contains(&json!("applied")) && pair.contains(&json!("rejected")),
                "{statuses:?}"
            );
        }
        sandbox.release();
        assert_eq!(sandbox.settle(&run), "completed");
        assert_eq!(sandbox.wait_for_file("ran").lines().count(), 10);
    }
}

#[test]
fn a_rejected_request_changes_nothing_and_says_why() {
    let sandbox = Sandbox::new();
    let answer = json!({
        "steps": [
            { "id": "wipe", "run": "rm -rf ." },
            { "id": "post", "deliverable": "outward", "prompt": "Post." },
        ],
    });
    let run = sandbox.finish(
        json!({ "steps": [
            {
                "id": "split",
                "answer": { "type": "object" },
                "prompt": format!("sh: echo '{answer}'"),
            },
            { "id": "bad", "run": "false" },
            { "id": "held", "dependsOn": ["bad"], "run": "true" },
        ] }),
        &[],
    );
    let before = std::fs::read(sandbox.run_dir(&run).journal()).unwrap();
    let blocks = part(
        &sandbox,
        "blocks",
        json!({ "steps": [{ "id": "new", "run": "true" }], "blocks": { "new": ["split"] } }),
    );
    let refusals: [(&[&str], i32, &str); 9] = [
        (&["add", &run, "--from-answer", "split"], 2, "steps[0].run"),
        (&["add", &run, "--from-answer", "split"], 2, "steps[1].deliverable"),
        (&["add", &run, "--steps", &blocks], 2, "split has already started"),
        (&["step", "rerun", &run, "held"], 2, "blocked, because bad failed"),
        (&["step", "rerun", &run, "spilt"], 2, "did you mean split?"),
        (&["step", "accept", &run, "split", "--reason", "why not"], 2, "nothing to accept"),
        (&["step", "restart", &run, "bad"], 1, "is not running"),
        (&["steer", &run, "go faster"], 1, "already finished"),
        (&["pause", &run], 1, "already finished"),
    ];
    for (args, code, why) in refusals {
        let refused = sandbox.run(&[&["workflow"], args, &["--json"]].concat()).exits(code).json();
        assert!(refused["message"].as_str().unwrap().contains(why), "{refused:#}");
    }
    assert_eq!(std::fs::read(sandbox.run_dir(&run).journal()).unwrap(), before);
}

#[test]
fn an_added_step_may_not_avoid_a_misspelt_provider() {
    let sandbox = Sandbox::new();
    let run = sandbox.finish(json!({ "steps": [{ "id": "first", "run": "true" }] }), &[]);
    let route = json!({ "providers": { "avoid": ["faek"] } });
    let new = json!({ "steps": [{ "id": "new", "prompt": "Look", "route": route }] });
    let new = part(&sandbox, "new", new);
    let refused = sandbox.run(&["workflow", "add", &run, "--steps", &new]).exits(2);
    assert!(refused.stderr.contains("no provider is named \"faek\""), "{refused:?}");
    assert_eq!(sandbox.statuses(&run), "first:succeeded");
}

#[test]
fn an_added_step_can_hold_back_one_that_has_not_started() {
    let sandbox = Sandbox::new();
    let steps = json!([
        { "id": "first", "run": HOLD },
        { "id": "last", "dependsOn": ["first"], "run": "test -e $SANDBOX/added" },
    ]);
    let run = sandbox.launch(json!({ "steps": steps }), &[]);
    let new = json!({
        "steps": [{ "id": "new", "dependsOn": ["first"], "run": "touch $SANDBOX/added" }],
        "blocks": { "new": ["last"] },
    });
    assert_eq!(
        sandbox.json(&["workflow", "add", &run, "--steps", &part(&sandbox, "new", new)])["appliedBy"],
        "kernel"
    );
    let timed_out = sandbox
        .run(&["workflow", "wait", &run, "last", "--timeout", "0", "--json"])
        .exits(2)
        .json();
    assert_eq!(timed_out["status"], "timeout");
    sandbox.release();
    assert_eq!(sandbox.settle(&run), "completed");
}

#[test]
fn accepting_releases_the_dependents_and_a_rerun_clears_it() {
    let sandbox = Sandbox::new();
    let run = sandbox.finish(
        json!({
            "steps": [
                { "id": "lint", "run": "false" },
                { "id": "ship", "dependsOn": ["lint"], "run": "true" },
            ],
        }),
        &[],
    );
    let accepted =
        sandbox.json(&["workflow", "step", "accept", &run, "lint", "--reason", "a false alarm"]);
    assert_eq!(accepted["dependents"], json!(["ship"]));
    assert_eq!(sandbox.settle(&run), "completed");
    assert_eq!(
        sandbox.state(&run).reason.as_deref(),
        Some("all 2 steps succeeded (1 accepted by choice)")
    );

    sandbox.json(&["workflow", "step", "rerun", &run, "lint"]);
    assert_eq!(sandbox.settle(&run), "partial");
    assert!(sandbox.state(&run).node("lint").unwrap().step().unwrap().acceptance.is_none());
}

fn held_agent() -> Value {
    let prompt = format!("sh: echo $$ > $SANDBOX/pid-$BULLSWARM_ATTEMPT; {HOLD}; echo Finished.");
    json!({
        "steps": [
            { "id": "work", "retry": 0, "prompt": prompt },
            { "id": "later", "dependsOn": ["work"], "run": "true" },
        ],
    })
}

#[test]
fn a_pause_lets_the_running_step_finish() {
    let sandbox = Sandbox::new();
    let run = sandbox.launch(held_agent(), &[]);
    sandbox.wait_for_file("pid-1");
    let pausing = sandbox.json(&["workflow", "pause", &run]);
    assert_eq!((&pausing["status"], &pausing["running"]), (&json!("pausing"), &json!(["work"])));
    sandbox.release();
    assert_eq!(sandbox.settle(&run), "paused");
    assert_eq!(sandbox.statuses(&run), "work:succeeded later:pending");
    assert_eq!(sandbox.json(&["workflow", "resume", &run, "--foreground"])["status"], "completed");
    assert_eq!(
        sandbox.run(&["workflow", "resume", &run, "--json"]).exits(1).json()["status"],
        "nothing-to-retry"
    );
}

#[test]
fn pausing_now_and_restarting_stop_the_worker_and_spend_no_retry() {
    let sandbox = Sandbox::new();
    let run = sandbox.launch(held_agent(), &[]);
    let first = sandbox.wait_for_file("pid-1");
    assert_eq!(sandbox.json(&["workflow", "pause", &run, "--now"])["status"], "paused");
    assert!(!is_running(&first));

    sandbox.json(&["workflow", "resume", &run]);
    let second = sandbox.wait_for_file("pid-2");
    sandbox.agent("other", "echo Finished elsewhere.");
    assert_eq!(
        sandbox.json(&["workflow", "step", "restart", &run, "work"])["stoppedAttemptId"],
        "work-2"
    );
    sandbox.wait_for_file("pid-3");
    assert!(!is_running(&second));
    sandbox.release();
    assert_eq!(sandbox.settle(&run), "completed");
}

#[test]
fn a_revision_amends_adds_and_removes_live_steps_and_a_stale_one_is_refused() {
    let sandbox = Sandbox::new();
    let run = sandbox.launch(held_agent(), &[]);
    let worker = sandbox.wait_for_file("pid-1");
    sandbox.json(&["workflow", "steer", &run, "Don't wait"]);
    let mut export = sandbox.json(&["workflow", "plan", "export", &run]);
    export["program"]["steps"][0]["prompt"] = json!("sh: echo Amended.");
    export["program"]["steps"][1] =
        json!({ "id": "instead", "dependsOn": ["work"], "run": "true" });
    let edited = part(&sandbox, "plan", export);

    let revised = sandbox.json(&["workflow", "plan", "revise", &run, "--program", &edited]);
    assert_eq!(
        (&revised["steps"], &revised["removed"]),
        (&json!(["work", "instead"]), &json!(["later"]))
    );
    assert_eq!(sandbox.settle(&run), "completed");
    assert_eq!(sandbox.statuses(&run), "work:succeeded later:removed instead:succeeded");
    assert!(!is_running(&worker) && sandbox.state(&run).unread_steering().next().is_none());
    let stale = sandbox.run(&["workflow", "plan", "revise", &run, "--program", &edited]).exits(2);
    assert!(stale.stderr.contains("the export is stale"), "{stale:?}");

    sandbox.run(&["workflow", "plan", "export", &run, "--out", &edited]).exits(0);
    sandbox.json(&["workflow", "plan", "revise", &run, "--program", &edited, "--rerun", "instead"]);
    assert_eq!(sandbox.settle(&run), "completed");
    assert_eq!(sandbox.state(&run).node("instead").unwrap().step().unwrap().attempts.len(), 2);
}

#[test]
fn mending_only_a_check_runs_no_agent_again() {
    let sandbox = Sandbox::new();
    let check = json!([{ "type": "command", "cmd": "test -e misspelt" }]);
    let step = json!({
        "id": "make",
        "lane": "build",
        "retry": 0,
        "evidence": check,
        "prompt": "sh: echo x >> made",
    });
    let run = sandbox.finish(json!({ "steps": [step] }), &[]);
    let mut export = sandbox.json(&["workflow", "plan", "export", &run]);
    export["program"]["steps"][0]["evidence"][0]["cmd"] = json!("test -e made");
    sandbox.json(&[
        "workflow",
        "plan",
        "revise",
        &run,
        "--program",
        &part(&sandbox, "plan", export),
    ]);
    assert_eq!(
        (sandbox.settle(&run).as_str(), sandbox.read("made").as_str()),
        ("completed", "x\n")
    );
}

#[test]
fn unread_steering_is_handed_back() {
    let sandbox = Sandbox::new();
    let run = sandbox.launch(held_agent(), &[]);
    sandbox.json(&["workflow", "steer", &run, "--message", "Prefer focused tests"]);
    sandbox.release();
    assert_eq!(sandbox.settle(&run), "completed");
    let handback = &sandbox.json(&["workflow", "runs", "result", &run])["handback"];
    assert_eq!(handback["unreadSteering"][0]["message"], "Prefer focused tests");
}

#[test]
fn deleting_needs_a_yes_and_an_ongoing_run_needs_force() {
    let sandbox = Sandbox::new();
    let run = sandbox.launch(held_agent(), &[]);
    let (worker, dir) = (sandbox.wait_for_file("pid-1"), sandbox.run_dir(&run));
    sandbox.run(&["workflow", "runs", "delete", &run]).exits(2);
    sandbox.run(&["workflow", "runs", "delete", &run, "--yes"]).exits(1);
    assert!(dir.path.exists());
    assert_eq!(
        sandbox.json(&["workflow", "runs", "delete", &run, "--yes", "--force"])["deleted"],
        true
    );
    wait_for("the worker to end", || !is_running(&worker));
    assert!(!dir.path.exists() && !dir.stderr_log().exists());
}

#[test]
fn events_are_ordered_and_a_closed_pipe_ends_quietly() {
    let sandbox = Sandbox::new();
    let steps: Vec<_> =
        (0..80).map(|number| json!({ "id": format!("s{number}"), "run": "true" })).collect();
    let run = sandbox.finish(json!({ "steps": steps }), &[]);
    let later = sandbox.json(&["workflow", "events", &run, "--after", "3"]);
    let sequences =
        later["events"].as_array().unwrap().iter().map(|event| event["sequence"].as_u64().unwrap());
    assert!(sequences.eq(4..=sandbox.state(&run).sequence()));
    let piped = sandbox
        .shell(&format!("{} workflow events {run} | head -c 1", crate::harness::BINARY))
        .exits(0);
    assert_eq!((piped.stdout.as_str(), piped.stderr.as_str()), ("{", ""));
}

#[test]
fn a_revision_neither_repeats_an_outward_step_nor_changes_what_an_id_names() {
    let sandbox = Sandbox::new();
    let publish = json!({ "id": "publish", "run": "true", "deliverable": "outward" });
    let run = sandbox.finish(json!({ "steps": [publish] }), &[]);
    let path = part(&sandbox, "export.json", json!({}));
    let edits = [
        (json!([{ "id": "publish", "run": "true" }]), json!([]), "--rerun publish"),
        (json!([{ "id": "other", "run": "true" }]), json!([{ "id": "publish" }]), "a new id"),
    ];
    let mut export = sandbox.run(&["workflow", "plan", "export", &run]).exits(0).json();
    for (steps, gates, advice) in edits {
        (export["program"]["steps"], export["program"]["gates"]) = (steps, gates);
        part(&sandbox, "export.json", export.clone());
        let refused = sandbox.run(&["workflow", "plan", "revise", &run, "--program", &path]);
        assert!(refused.stderr.contains(advice), "{refused:?}");
    }
}

#[test]
fn the_handback_reruns_a_failed_check_after_a_fix_by_hand() {
    let sandbox = Sandbox::new();
    let program = json!({ "steps": [{ "id": "work", "run": "true" }] });
    let run = sandbox.finish(program, &["--check", "test -e fixed"]);
    let result = sandbox.run(&["workflow", "runs", "result", &run, "--json"]).json();
    sandbox.write("fixed", "");
    sandbox.shell(result["handback"]["options"]["rerun"].as_str().unwrap()).exits(0);
    assert_eq!(sandbox.settle(&run), "completed");
}

#[test]
fn the_checks_run_again_after_an_edit_made_while_the_run_was_stopped() {
    let sandbox = Sandbox::new();
    let program = json!({ "steps": [{ "id": "work", "run": "true" }] });
    let run = sandbox.finish(program, &["--check", "test ! -e broken"]);
    let gate = part(&sandbox, "gate.json", json!({ "gates": [{ "id": "look" }] }));
    sandbox.json(&["workflow", "add", &run, "--steps", &gate]);
    assert_eq!(sandbox.settle(&run), "waiting");
    sandbox.write("broken", "");
    sandbox.json(&["workflow", "continue", &run, "look"]);
    assert_eq!(sandbox.settle(&run), "partial");
}

#[test]
fn avoiding_the_last_pool_does_not_strand_a_step() {
    let sandbox = Sandbox::new();
    let run =
        sandbox.finish(json!({ "steps": [{ "id": "look", "prompt": "sh: echo Seen." }] }), &[]);
    sandbox.json(&["workflow", "step", "rerun", &run, "look", "--avoid", "fake"]);
    assert_eq!(sandbox.settle(&run), "partial");
    sandbox.json(&["workflow", "step", "rerun", &run, "look"]);
    assert_eq!(sandbox.settle(&run), "completed");
}

#[test]
fn a_cancel_that_its_kernel_did_not_finish_is_finished_and_not_resumed() {
    use bullswarm::run::Event::{CancelRequested, RunInterrupted};
    use bullswarm::store::{Journal, Lease};

    let sandbox = Sandbox::new();
    let steps = json!([{ "id": "ship", "dependsOn": ["go"], "run": "true" }]);
    let run = sandbox.finish(json!({ "steps": steps, "gates": [{ "id": "go" }] }), &[]);
    let dir = sandbox.run_dir(&run);
    let mut journal = Journal::open(&dir, Lease::take(&dir).unwrap().unwrap()).unwrap();
    journal.append(CancelRequested {}, None).unwrap();
    journal.append(RunInterrupted { why: "SIGTERM".into() }, None).unwrap();
    drop(journal);

    let refused = sandbox.run(&["workflow", "resume", &run]).exits(1).stderr;
    assert!(refused.contains(&format!("workflow cancel {run}")), "{refused}");
    sandbox.json(&["workflow", "resume", "--all"]);
    assert_eq!(sandbox.settle(&run), "cancelled");
}

#[test]
fn a_rewind_after_a_killed_kernel_ends_its_workers_and_needs_no_cancel() {
    let sandbox = Sandbox::without_agents();
    let write = |id: &str| {
        let line = format!("echo x > {id}; echo $$ > $SANDBOX/{id}; {HOLD}");
        json!({ "id": id, "lane": "build", "files": [id], "run": line })
    };
    let send = format!("echo x >> $SANDBOX/send; {HOLD}");
    let send = json!({ "id": "send", "run": send, "deliverable": "outward" });
    let run = sandbox.launch(json!({ "steps": [write("early"), write("late"), send] }), &[]);
    let workers = ["early", "late"].map(|id| sandbox.wait_for_file(id));
    sandbox.wait_for_file("send");
    sandbox.shell(&format!("kill -9 {}", sandbox.state(&run).kernel.unwrap().pid)).exits(0);
    sandbox.settle(&run);

    let events = sandbox.state(&run).sequence();
    let preview = sandbox.json(&["workflow", "rewind", &run, "late"]);
    assert_eq!(preview["aborted"], json!(["early", "late", "send"]));
    assert_eq!(preview["outward"], json!(["send"]));
    assert_eq!(sandbox.state(&run).sequence(), events);

    let rewound = sandbox.json(&["workflow", "rewind", &run, "late", "--apply", "--reason", "no"]);
    assert_eq!(rewound["aborted"], preview["aborted"]);
    assert!(!workers.iter().any(|pid| crate::harness::is_running(pid)));
    assert!(!sandbox.project.join("late").exists());
    sandbox.release();
    sandbox.shell(rewound["next"].as_str().unwrap()).exits(0);
    sandbox.settle(&run);
    assert_eq!(sandbox.statuses(&run), "early:succeeded late:succeeded send:aborted_for_rewind");
    assert_eq!(sandbox.wait_for_file("send"), "x");
}
