//! Starting a run, and what its steps are given.

use serde_json::json;

use crate::harness::{HOLD, Sandbox, is_running, wait_for};

#[test]
fn a_dependent_reads_its_dependencys_output() {
    let sandbox = Sandbox::new();
    let read_output =
        r#"sh: cat "$(sed -n 's/^.{.*"outputFile":"\([^"]*\)".*/\1/p' "$task")" > copy.txt"#;
    let run = sandbox.finish(
        json!({ "steps": [
            { "id": "look", "prompt": "sh: echo the parser drops decimals" },
            { "id": "fix", "lane": "build", "dependsOn": ["look"], "prompt": read_output },
            {
                "id": "test",
                "dependsOn": ["fix"],
                "run": "grep decimals copy.txt && grep '\"actionId\":\"fix\"' $BULLSWARM_INPUTS",
            },
        ] }),
        &[],
    );
    assert_eq!(sandbox.state(&run).reason.as_deref(), Some("all 3 steps succeeded"));
    assert_eq!(sandbox.read("copy.txt").trim(), "the parser drops decimals");
}

#[test]
fn a_failed_step_blocks_only_its_dependents() {
    let sandbox = Sandbox::new();
    let run = sandbox.finish(
        json!({ "steps": [
            { "id": "bad", "run": "echo no such table; exit 3" },
            { "id": "child", "dependsOn": ["bad"], "run": "true" },
            { "id": "grandchild", "dependsOn": ["child"], "run": "true" },
            { "id": "other", "run": "true" },
        ] }),
        &[],
    );
    assert_eq!(
        sandbox.statuses(&run),
        "bad:failed child:blocked grandchild:blocked other:succeeded"
    );
    let reason = "1 of 4 steps succeeded · bad failed: exit 3: no such table";
    assert_eq!(sandbox.state(&run).reason.as_deref(), Some(reason));
}

#[test]
fn the_longest_chain_starts_first_and_ties_go_by_declaration() {
    let sandbox = Sandbox::new();
    let step = |id: &str, needs: &[&str]| {
        json!({
            "id": id, "dependsOn": needs, "run": format!("printf '{id} ' >> $SANDBOX/order"),
        })
    };
    let steps = [step("a", &[]), step("b", &[]), step("long", &[]), step("tail", &["long"])];
    sandbox.finish(json!({ "steps": steps }), &["--concurrency", "1"]);
    assert_eq!(std::fs::read_to_string(sandbox.root.join("order")).unwrap(), "long a b tail ");
}

#[test]
fn steps_overlap_only_when_their_files_are_apart() {
    let sandbox = Sandbox::new();
    let writer = |id: &str, file: &str| {
        let prompt = format!("sh: echo {id} >> {file}; echo > $SANDBOX/{id}; {HOLD}");
        json!({ "id": id, "lane": "build", "files": [file], "prompt": prompt })
    };
    let roamer = json!({ "id": "roamer", "lane": "build", "prompt": "sh: echo > any" });
    let run = sandbox.launch(
        json!({ "steps": [writer("one", "a"), writer("rival", "a"), roamer, writer("two", "b")] }),
        &[],
    );
    sandbox.wait_for_file("one");
    sandbox.wait_for_file("two");
    assert_eq!(sandbox.statuses(&run), "one:running rival:pending roamer:pending two:running");
    sandbox.release();
    assert_eq!(sandbox.settle(&run), "completed");
}

#[test]
fn a_step_gets_no_credit_for_its_neighbours_files() {
    let sandbox = Sandbox::new();
    let idle = "sh: while [ ! -e busy.txt ]; do sleep 0.01; done; echo All done.";
    let run = sandbox.finish(
        json!({ "steps": [
            { "id": "idle", "lane": "build", "files": ["idle.txt"], "retry": 0, "prompt": idle },
            {
                "id": "busy",
                "lane": "build",
                "files": ["busy.txt"],
                "prompt": "sh: echo x > busy.txt",
            },
        ] }),
        &[],
    );
    assert_eq!(sandbox.statuses(&run), "idle:failed busy:succeeded");
}

#[test]
fn a_detached_run_outlives_its_terminal() {
    let sandbox = Sandbox::new();
    let plan = sandbox.plan(
        json!({ "steps": [{ "id": "work", "run": format!("echo > $SANDBOX/started; {HOLD}") }] }),
    );
    let pty = portable_pty::native_pty_system().openpty(Default::default()).unwrap();
    let mut shell = portable_pty::CommandBuilder::new("/bin/sh");
    shell.env_clear();
    sandbox.env().into_iter().for_each(|(name, value)| shell.env(name, value));
    shell.cwd(&sandbox.project);
    let line = format!(
        "{} workflow goal goal --program {plan} --json > $SANDBOX/launch; cat",
        crate::harness::BINARY
    );
    shell.args(["-c", &line]);
    let mut shell = pty.slave.spawn_command(shell).unwrap();
    sandbox.wait_for_file("started");
    let launch: serde_json::Value = serde_json::from_str(&sandbox.wait_for_file("launch")).unwrap();
    drop(pty);
    shell.wait().unwrap();

    assert!(is_running(&launch["pid"].to_string()));
    sandbox.release();
    assert_eq!(sandbox.settle(launch["shortId"].as_str().unwrap()), "completed");
}

#[test]
fn cancelling_leaves_no_process_behind() {
    let sandbox = Sandbox::new();
    let prompt = "sh: setsid sleep 600 & a=$!; sleep 600 & echo $$ $a $! > $SANDBOX/pids; wait";
    let steps = json!([
        { "id": "work", "prompt": prompt }, { "id": "later", "dependsOn": ["work"], "run": "true" },
    ]);
    let run = sandbox.launch(json!({ "steps": steps }), &[]);
    let pids = sandbox.wait_for_file("pids");

    let cancelled = sandbox.json(&["workflow", "cancel", &run]);
    assert_eq!(
        (&cancelled["status"], &cancelled["alreadyFinished"]),
        (&json!("cancelled"), &json!(false))
    );
    assert!(!pids.split(' ').any(is_running));
    assert_eq!(sandbox.statuses(&run), "work:cancelled later:cancelled");
    assert_eq!(sandbox.json(&["workflow", "cancel", &run.to_uppercase()])["alreadyFinished"], true);
}

#[test]
fn bad_input_exits_2_before_anything_is_created() {
    let sandbox = Sandbox::new();
    let plan = sandbox.plan(json!({ "steps": [
        { "id": "fix", "promt": "x" },
        { "id": "test", "run": "true", "dependsOn": ["fxi"] },
    ] }));
    let invalid = sandbox.run(&["workflow", "goal", "g", "--program", &plan]).exits(2).stderr;
    assert!(invalid.contains("steps[0].promt") && invalid.contains("\"prompt\""), "{invalid}");
    assert!(invalid.contains("steps[1].dependsOn[0]") && invalid.contains("\"fix\""), "{invalid}");
    let error =
        sandbox.run(&["workflow", "goal", "g", "--program", &plan, "--json"]).exits(2).json();
    assert_eq!(error["error"], "program-invalid");

    assert!(sandbox.run(&["workflow", "goal", " "]).exits(2).stderr.contains("the goal is empty"));
    assert!(
        sandbox
            .run(&["workflow", "goal", "g", "--cwd", "nowhere"])
            .exits(2)
            .stderr
            .contains("nowhere")
    );
    assert!(
        sandbox
            .run(&["workflow", "goal", "g", "--worker-pool", "fak"])
            .exits(2)
            .stderr
            .contains("did you mean fake?")
    );
    assert!(
        sandbox
            .run(&["workflow", "goal", "g", "--branch", "b"])
            .exits(2)
            .stderr
            .contains("git repository")
    );
    let config = sandbox.home.join("config.toml");
    crate::harness::write(&config, "[pools.fak]\nreserve_pct = 30");
    assert!(sandbox.run(&["workflow", "goal", "g"]).exits(2).stderr.contains("named fak"));
    std::fs::remove_file(config).unwrap();
    let avoid = ["run", "--lane", "analyze", "--avoid-provider", "claude", "look"];
    assert!(sandbox.run(&avoid).exits(2).stderr.contains("there is claude-code"));
    assert!(!sandbox.home.join("workflows").exists());
    assert_eq!(
        sandbox.run(&["workflow", "events", "zzzzzz", "--json"]).exits(1).json()["error"],
        "unknown-run"
    );
}

#[test]
fn without_an_agent_the_message_names_the_supported_ones_and_the_demo() {
    let sandbox = Sandbox::without_agents();
    for args in [&["workflow", "goal", "fix it"][..], &["run", "--lane", "analyze", "look"]] {
        let ran = sandbox.run(args).exits(1);
        let said = ran.stdout + &ran.stderr;
        assert!(["claude", "codex", "demo"].iter().all(|word| said.contains(word)), "{said}");
    }
}

#[test]
fn the_same_goal_in_the_same_place_needs_again() {
    let sandbox = Sandbox::new();
    let program = json!({ "steps": [{ "id": "work", "run": HOLD }] });
    let first = sandbox.launch(program.clone(), &[]);
    let again = ["workflow", "goal", "Test goal", "--program", &sandbox.plan(program), "--json"];
    let refused = sandbox.run(&again).exits(2).json();
    assert_eq!((&refused["error"], &refused["shortId"]), (&json!("duplicate-goal"), &json!(first)));
    sandbox.release();
    sandbox.settle(&first);
    sandbox.run(&again).exits(0);
}

#[test]
fn every_command_in_the_launch_document_runs_as_pasted() {
    let sandbox = Sandbox::new();
    let plan = sandbox.plan(json!({ "steps": [{ "id": "work", "run": HOLD }] }));
    let launch = sandbox.json(&["workflow", "goal", "g", "--program", &plan]);
    let paste = |key: &str| sandbox.shell(launch["observe"][key].as_str().unwrap()).exits(0);
    assert_eq!(launch["schemaVersion"], "bullswarm.goal.launcher.v2");
    for path in ["agentInspect", "watch", "humanTui", "result"] {
        assert!(launch["instructions"][path]["command"].is_string());
    }
    sandbox.write("part.json", r#"{"steps": [{"id": "more", "run": "true"}]}"#);
    for key in ["inspect", "events", "dashboard", "steer", "add"] {
        paste(key);
    }
    sandbox.release();
    for key in ["watch", "summary", "result", "cancel"] {
        paste(key);
    }
}

#[test]
fn a_worker_may_launch_a_run_but_that_ones_worker_may_not() {
    let sandbox = Sandbox::new();
    let nested = format!(
        "{} run --lane analyze --json again > $SANDBOX/depth-$BULLSWARM_DEPTH; echo It has ended.",
        crate::harness::BINARY
    );
    sandbox.agent("fake", &nested);
    sandbox.json(&["run", "--lane", "analyze", "start"]);
    let verdict =
        |depth| serde_json::from_str::<serde_json::Value>(&sandbox.wait_for_file(depth)).unwrap();
    assert_eq!(verdict("depth-1")["ok"], true);
    assert_eq!(verdict("depth-2")["failureKind"], "depth");
}

#[test]
fn the_notify_command_hears_once_of_each_need_and_of_the_end() {
    let sandbox = Sandbox::new();
    crate::harness::write(&sandbox.home.join("config.toml"), "notify = 'cat >> $SANDBOX/heard'\n");
    let run = sandbox.finish(
        json!({
            "steps": [{ "id": "a", "run": "true" }], "gates": [{ "id": "ok", "dependsOn": ["a"] }],
        }),
        &[],
    );
    sandbox.json(&["workflow", "continue", &run, "ok"]);
    sandbox.settle(&run);
    wait_for("both notices", || sandbox.wait_for_file("heard").lines().count() == 2);
    let heard = sandbox.wait_for_file("heard");
    let heard: Vec<serde_json::Value> =
        heard.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert_eq!([&heard[0]["type"], &heard[1]["type"]], ["gate.waiting", "workflow.finished"]);
    assert_eq!(
        (&heard[0]["shortId"], &heard[0]["message"]),
        (&json!(run), &json!("gate ok waits for you"))
    );
}

#[test]
fn the_demo_ends_verified_and_touches_nothing_of_the_users() {
    let sandbox = Sandbox::new();
    sandbox.install("claude", "echo > $SANDBOX/called");
    let ran = sandbox.run(&["demo", "--pace", "0"]).exits(0);
    let said = ran.stderr + &ran.stdout;
    for told in ["scripted", "usage limit", "verdict produced: rejected", "fix-format", "verified"]
    {
        assert!(said.contains(told), "{told}: {said}");
    }
    assert!(!said.contains("next:"), "no command can reach a deleted run: {said}");
    assert!(!sandbox.root.join("called").exists() && !sandbox.home.join("workflows").exists());
    assert_eq!(std::fs::read_dir(sandbox.root.join("tmp")).unwrap().count(), 0);
}

#[test]
fn a_planned_goal_and_its_checks_draw_no_false_warning() {
    let sandbox = Sandbox::new();
    let launched = sandbox.json(&["workflow", "goal", "fix it", "--check", "true"]);
    assert_eq!(launched["advisories"], json!([]));
}

#[test]
fn a_validated_programs_launch_command_keeps_its_settings() {
    let sandbox = Sandbox::new();
    let plan = sandbox.plan(json!({ "steps": [{ "id": "only", "run": "true" }] }));
    let settings = ["--check", "test -d .", "--check", "true", "--unattended", "--concurrency=2"];
    let validate = ["workflow", "plan", "validate", "g", "--program", &plan, "--try-checks"];
    let next = sandbox.json(&[&validate[..], &settings].concat())["next"].take();
    let run = sandbox.shell(&format!("{} --json", next.as_str().unwrap())).exits(0).json();
    let kept = sandbox.state(run["shortId"].as_str().unwrap()).start.settings;
    assert_eq!((kept.checks.len(), kept.unattended, kept.concurrency), (2, true, 2));
}

#[test]
fn a_misspelt_account_in_a_route_is_pointed_out() {
    let task = ["run", "--lane", "analyze", "--dry-run", "--avoid-pool", "fake:wrok", "task"];
    assert!(Sandbox::new().run(&task).exits(0).stderr.contains("no pool is named fake:wrok"));
}

#[test]
fn a_person_at_a_terminal_gets_the_reply_itself() {
    let sandbox = Sandbox::new();
    sandbox.pty(80, &["run", "--lane", "analyze", "sh: echo There are $((1 + 2))."]).sees("are 3.");
}

#[test]
fn a_second_writer_in_one_directory_is_warned() {
    let sandbox = Sandbox::new();
    let first =
        sandbox.launch(json!({ "steps": [{ "id": "a", "lane": "build", "run": HOLD }] }), &[]);
    let is_warned = |flags: &[&str]| {
        let ran = sandbox.run(&[&["run", "--dry-run", "Do it"], flags].concat()).exits(0);
        ran.stderr.contains(&format!("run {first} also writes in this directory"))
    };
    assert!(is_warned(&["--lane", "build"]));
    assert!(!is_warned(&["--lane", "analyze"]));
    let isolated = sandbox.run(&["workflow", "goal", "Do it", "--isolation"]).exits(0);
    assert!(!isolated.stderr.contains("also writes"));
}

#[test]
fn a_step_gets_no_credit_for_what_another_run_wrote_beside_it() {
    let sandbox = Sandbox::new();
    let said = json!({ "path": "type", "equals": "said" });
    let stream = json!({
        "output": [{ "match": said, "path": "text" }],
        "rules": [{ "match": said, "kind": "response", "summaryPaths": ["text"] }],
    });
    let keys = json!({ "outputExtraction": { "strategy": "event-stream" }, "eventStream": stream });
    sandbox.agent_with("fake", include_str!("harness/agent.sh"), keys);
    let start = |script: &str, words: &str| {
        let prompt = format!("sh: {script}; echo '{}'", json!({ "type": "said", "text": words }));
        let step = json!({ "id": "work", "lane": "build", "retry": 0, "prompt": prompt });
        sandbox.launch(json!({ "steps": [step] }), &[])
    };
    let idle = start(&format!("echo x > $SANDBOX/waiting; {HOLD}"), "All is well.");
    sandbox.wait_for_file("waiting");
    let busy = start("echo new > parser.rs", "I wrote parser.rs.");
    assert_eq!(sandbox.settle(&busy), "completed");
    sandbox.release();
    assert_eq!(sandbox.settle(&idle), "partial");
    assert!(sandbox.state(&idle).reason.unwrap().contains("others were writing too"));

    let alone = start("echo newer > parser.rs", "All is well.");
    assert_eq!(sandbox.settle(&alone), "completed");
}
