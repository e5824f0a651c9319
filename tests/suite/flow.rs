//! Retries, gates, loops and fan-out.

use serde_json::{Value, json};

use crate::harness::Sandbox;

fn boolean(field: &str) -> Value {
    json!({ "type": "object", "required": [field], "properties": { field: { "type": "boolean" } } })
}

fn findings() -> Value {
    let finding = json!({ "type": "object", "required": ["title", "inScope"], "properties": {
        "title": { "type": "string" }, "inScope": { "type": "boolean" } } });
    json!({
        "type": "object",
        "required": ["findings"],
        "properties": { "findings": { "type": "array", "items": finding } },
    })
}

#[test]
fn the_one_retry_hears_what_failed_and_what_was_left_behind() {
    let sandbox = Sandbox::new();
    let check =
        json!({ "type": "command", "cmd": "grep -q 2 out.txt || { echo wanted a 2; exit 1; }" });
    let step = json!({
        "id": "fix",
        "lane": "build",
        "evidence": [check],
        "prompt": "sh: echo $BULLSWARM_ATTEMPT > out.txt; echo Wrote it.",
    });
    let run = sandbox.finish(json!({ "steps": [step] }), &[]);
    assert_eq!(sandbox.statuses(&run), "fix:succeeded");
    let task = sandbox.task(&run, "fix", 2);
    for told in [
        "## Prior attempt on this step",
        "failed-evidence",
        "> wanted a 2",
        "out.txt (+1 -0)",
        "out-fix-attempt-1.md",
    ] {
        assert!(task.contains(told), "{told}: {task}");
    }
}

#[test]
fn some_failures_get_no_retry() {
    let sandbox = Sandbox::new();
    let slow_check = json!([{ "type": "command", "cmd": "sleep 30", "timeoutSec": 1 }]);
    let run = sandbox.finish(
        json!({ "steps": [
            { "id": "plain", "prompt": "sh: exit 1" },
            { "id": "outward", "deliverable": "outward", "prompt": "sh: exit 1" },
            { "id": "off", "retry": 0, "prompt": "sh: exit 1" },
            {
                "id": "outside",
                "lane": "build",
                "files": ["x"],
                "prompt": "sh: printf '## Not done\\n- outside: the disk is read-only\\n'",
            },
            { "id": "check", "evidence": slow_check, "prompt": "sh: echo Fine." },
        ] }),
        &[],
    );
    let attempts: Vec<_> =
        sandbox.state(&run).steps().map(|(_, step)| step.attempts.len()).collect();
    assert_eq!(attempts, [2, 1, 1, 1, 1]);

    sandbox.json(&["workflow", "resume", &run]);
    sandbox.settle(&run);
    let attempts: Vec<_> =
        sandbox.state(&run).steps().map(|(_, step)| step.attempts.len()).collect();
    assert_eq!(attempts, [4, 1, 2, 1, 1]);
}

#[test]
fn a_gate_parks_the_run_without_a_process_unless_its_condition_is_false() {
    let sandbox = Sandbox::new();
    let run = sandbox.finish(
        json!({
            "steps": [
                { "id": "ask", "answer": boolean("risky"), "prompt": r#"sh: echo 'It is safe. {"risky": false}'"# },
                {
                    "id": "ship",
                    "dependsOn": ["if-risky", "always"],
                    "prompt": "sh: grep -c answer-ask-attempt-1.json $task",
                },
            ],
            "gates": [
                {
                    "id": "if-risky",
                    "dependsOn": ["ask"],
                    "when": { "step": "ask", "field": "risky" },
                },
                { "id": "always", "dependsOn": ["ask"] },
            ],
        }),
        &[],
    );
    assert_eq!(sandbox.statuses(&run), "ask:succeeded ship:pending if-risky:passed always:waiting");
    assert_eq!(sandbox.settle(&run), "waiting");
    assert_eq!(
        sandbox.run(&["workflow", "continue", &run, "if-risky", "--json"]).exits(1).json()["status"],
        "refused"
    );
    assert_eq!(sandbox.json(&["workflow", "continue", &run, "always"])["appliedBy"], "offline");
    assert_eq!(sandbox.settle(&run), "completed");
}

#[test]
fn a_loop_repeats_until_its_checks_pass_and_each_round_hears_of_the_last() {
    let sandbox = Sandbox::new();
    let run = sandbox.finish(
        json!({
            "steps": [
                { "id": "patch", "lane": "build", "prompt": "sh: echo x >> count" },
                {
                    "id": "test",
                    "dependsOn": ["patch"],
                    "run": "echo only $(wc -l < count); [ $(wc -l < count) = 3 ]",
                },
            ],
            "loops": [
                {
                    "id": "green",
                    "steps": ["patch", "test"],
                    "until": { "step": "test", "evidence": "passed" },
                    "maxRounds": 5,
                },
            ],
        }),
        &[],
    );
    assert_eq!(sandbox.settle(&run), "completed");
    assert_eq!(sandbox.read("count").lines().count(), 3);
    let task = sandbox.task(&run, "patch", 3);
    assert!(
        task.contains("## Previous round")
            && task.contains("> only 2")
            && !task.contains("Prior attempt"),
        "{task}"
    );
}

fn endless_loop() -> Value {
    json!({
        "steps": [
            { "id": "try", "answer": boolean("done"), "prompt": r#"sh: echo '{"done": false}'"# },
            { "id": "after", "dependsOn": ["polish"], "run": "true" },
        ],
        "loops": [
            {
                "id": "polish",
                "steps": ["try"],
                "until": { "step": "try", "field": "done" },
                "maxRounds": 2,
            },
        ],
    })
}

#[test]
fn a_loop_out_of_rounds_waits_and_its_release_is_never_a_pass() {
    let sandbox = Sandbox::new();
    let run = sandbox.finish(endless_loop(), &[]);
    assert_eq!(sandbox.statuses(&run), "try:succeeded after:pending polish:waiting");
    sandbox.json(&["workflow", "continue", &run, "polish", "--rounds", "1"]);
    assert_eq!(sandbox.settle(&run), "waiting");
    sandbox.json(&["workflow", "continue", &run, "polish"]);
    assert_eq!(sandbox.settle(&run), "completed");
    let reason = sandbox.state(&run).reason.unwrap();
    assert!(
        reason.ends_with(
            "loop polish continued by the caller after 3 of 3 rounds (condition not met)"
        ),
        "{reason}"
    );

    let released = sandbox.finish(endless_loop(), &["--out-of-rounds", "end"]);
    assert_eq!(
        sandbox.json(&["workflow", "runs", "result", &released])["loops"][0]["outcome"],
        "continued-unmet"
    );
}

/// A review and a fixer. `review` is the reviewer's script, with its round in `$BULLSWARM_ATTEMPT`.
fn dry_loop(sandbox: &Sandbox, review: Value, until: Value) -> String {
    let fix = json!({
        "id": "mend",
        "lane": "build",
        "dependsOn": ["audit"],
        "prompt": "sh: echo x >> fixes; echo MY-ACCOUNT",
    });
    let mut audit = json!({ "id": "audit", "answer": findings() });
    audit.as_object_mut().unwrap().extend(review.as_object().unwrap().clone());
    let sweep =
        json!({ "id": "sweep", "steps": ["audit", "mend"], "until": until, "maxRounds": 5 });
    sandbox.finish(json!({ "steps": [audit, fix], "loops": [sweep] }), &[])
}

fn rounds_of(sandbox: &Sandbox, run: &str) -> u32 {
    sandbox.state(run).node("sweep").unwrap().looping().unwrap().round()
}

#[test]
fn a_dry_loop_fixes_only_what_is_new_in_scope_and_above_the_floor() {
    let sandbox = Sandbox::new();
    let first = json!({ "findings": [
        { "title": "Leap days are lost.", "inScope": true },
        { "title": "A rare typo", "inScope": true, "severity": "obscure" },
        { "title": "Another project", "inScope": false },
    ] });
    let second = json!({ "findings": [{ "title": " leap  DAYS are lost", "inScope": true }] });
    let prompt = format!("sh: [ $BULLSWARM_ATTEMPT = 1 ] && echo '{first}' || echo '{second}'");
    let run = dry_loop(&sandbox, json!({ "prompt": prompt }), json!({ "step": "audit", "dry": 1 }));

    assert_eq!((sandbox.settle(&run).as_str(), rounds_of(&sandbox, &run)), ("completed", 2));
    assert_eq!(sandbox.read("fixes"), "x\n");
    let to_fix = sandbox.task(&run, "mend", 1);
    assert!(
        to_fix.contains("Leap days")
            && to_fix.contains("A rare typo")
            && !to_fix.contains("Another project")
    );
    let second_review = sandbox.task(&run, "audit", 2);
    assert!(
        second_review.contains("- Leap days are lost.") && !second_review.contains("mend"),
        "{second_review}"
    );
    assert!(sandbox.state(&run).node("mend").unwrap().step().unwrap().skipped().is_some());
}

#[test]
fn a_dry_loop_ends_on_low_yield_after_its_last_fix() {
    let sandbox = Sandbox::new();
    let review = json!({ "prompt": r#"sh: echo "{\"findings\": [{\"title\": \"nit $BULLSWARM_ATTEMPT\", \"inScope\": true}]}""# });
    let run = dry_loop(&sandbox, review.clone(), json!({ "step": "audit", "dry": 1 }));
    assert_eq!((rounds_of(&sandbox, &run), sandbox.read("fixes").as_str()), (2, "x\nx\n"));

    let run = dry_loop(&sandbox, review, json!({ "step": "audit", "dry": 1, "yield": false }));
    assert_eq!((sandbox.settle(&run).as_str(), rounds_of(&sandbox, &run)), ("waiting", 5));
}

#[test]
fn a_dry_loop_is_not_dry_until_every_area_has_been_reviewed() {
    let sandbox = Sandbox::new();
    let review = json!({ "areas": ["dates", "zones", "text"], "areasPerRound": 2, "prompt": r#"sh: echo '{"findings": []}'"# });
    let run =
        dry_loop(&sandbox, review, json!({ "step": "audit", "dry": 1, "nonFunctional": false }));
    assert_eq!((sandbox.settle(&run).as_str(), rounds_of(&sandbox, &run)), ("completed", 2));
    assert!(sandbox.task(&run, "audit-area-2", 1).contains("Review only this: zones"));
    assert!(sandbox.task(&run, "audit-area-1", 2).contains("Review only this: text"));
    assert!(!sandbox.project.join("fixes").exists());
}

fn fan_out(sandbox: &Sandbox, items: Value) -> String {
    crate::harness::write(&sandbox.root.join("items"), &json!({ "items": items }).to_string());
    let list = json!({
        "type": "object", "required": ["items"], "properties": { "items": { "type": "array" } },
    });
    let each = json!({ "step": "list", "field": "items" });
    let steps = json!([
        { "id": "list", "answer": list, "prompt": "sh: cat $SANDBOX/items" },
        { "id": "each", "dependsOn": ["list"], "forEach": each, "evidence": [{ "type": "command", "cmd": r#"[ -n "$BULLSWARM_ITEM" ]"# }], "run": r#"printf '%s' "$BULLSWARM_ITEM"; [ "$BULLSWARM_ITEM" != bad ] || [ -e mended ]"# },
        { "id": "sum", "dependsOn": ["each"], "prompt": "sh: echo Summed." },
    ]);
    sandbox.finish(json!({ "steps": steps }), &[])
}

#[test]
fn for_each_items_reach_their_children_as_data() {
    let sandbox = Sandbox::new();
    let hostile = "$(touch owned); `touch owned` ' \"";
    let run = fan_out(&sandbox, json!([hostile, { "path": "a b" }]));
    assert_eq!(sandbox.settle(&run), "completed");
    let out =
        |child| std::fs::read_to_string(sandbox.run_dir(&run).attempt(child, 1).out()).unwrap();
    assert_eq!([out("each.1"), out("each.2")], [hostile, r#"{"path":"a b"}"#]);
    assert!(!sandbox.project.join("owned").exists());
    assert!(sandbox.task(&run, "sum", 1).contains("out-each.2-attempt-1.md"));
}

#[test]
fn for_each_takes_an_empty_list_and_refuses_one_past_its_cap() {
    let sandbox = Sandbox::new();
    assert_eq!(sandbox.settle(&fan_out(&sandbox, json!([]))), "completed");
    let run = fan_out(&sandbox, json!(vec![0; bullswarm::program::MAX_FOR_EACH + 1]));
    assert_eq!(sandbox.statuses(&run), "list:succeeded each:failed sum:blocked");
    assert!(sandbox.state(&run).reason.unwrap().contains("forEach takes at most"));
}

#[test]
fn rerunning_a_fan_out_repeats_only_its_failed_children() {
    let sandbox = Sandbox::new();
    let run = fan_out(&sandbox, json!(["good", "bad"]));
    assert_eq!(
        sandbox.statuses(&run),
        "list:succeeded each:failed sum:blocked each.1:succeeded each.2:failed"
    );
    sandbox.write("mended", "");
    assert_eq!(
        sandbox.json(&["workflow", "step", "rerun", &run, "each"])["steps"],
        json!(["each.2"])
    );
    assert_eq!(sandbox.settle(&run), "completed");
}

#[test]
fn a_blind_step_is_not_told_where_its_ancestors_reply_is() {
    let sandbox = Sandbox::new();
    let run = sandbox.finish(
        json!({ "steps": [
            { "id": "author", "prompt": "sh: echo Trust me." },
            {
                "id": "judge",
                "dependsOn": ["author"],
                "blindTo": ["author"],
                "timeBox": 30,
                "prompt": "sh: echo Judged.",
            },
        ] }),
        &[],
    );
    let task = sandbox.task(&run, "judge", 1);
    assert!(
        task.contains(r#"[{"actionId":"author","blind":true}]"#) && !task.contains("out-author"),
        "{task}"
    );
    assert!(task.contains("about 30 minutes") && task.contains("wrap up after 21"), "{task}");
}

#[test]
fn a_gate_asks_its_condition_again_when_that_step_is_rerun() {
    let sandbox = Sandbox::new();
    let assess = r#"printf '{"risky": %s}' $(test -e ready && echo true || echo false)"#;
    let program = json!({
        "steps": [
            { "id": "assess", "run": assess, "answer": boolean("risky") },
            { "id": "build", "run": "test -e ready" },
            { "id": "ship", "dependsOn": ["ask", "build"], "run": "true", "deliverable": "outward" },
        ],
        "gates": [
            { "id": "ask", "dependsOn": ["assess"], "when": { "step": "assess", "field": "risky" } },
        ],
    });
    let run = sandbox.finish(program, &[]);
    sandbox.write("ready", "");
    for step in ["assess", "build"] {
        sandbox.json(&["workflow", "step", "rerun", &run, step]);
        sandbox.settle(&run);
    }
    assert_eq!(sandbox.statuses(&run), "assess:succeeded build:succeeded ship:pending ask:waiting");
}
