//! Runs that plan for themselves, on a scripted planner.

use bullswarm::run::{Role, Run};
use serde_json::{Value, json};

use crate::harness::{HOLD, Sandbox, write};

/// Plays `$SANDBOX/<step>-<attempt>.sh` or `<step>.sh`, and otherwise acts as the fake agent.
const AGENT: &str = concat!(
    r#"for s in "$SANDBOX/$BULLSWARM_STEP_ID-$BULLSWARM_ATTEMPT.sh" "$SANDBOX/$BULLSWARM_STEP_ID.sh"; do"#,
    r#" [ -e "$s" ] && exec sh "$s" "$1"; done"#,
    "\n",
    include_str!("harness/agent.sh")
);

fn reply(mut decision: Value) -> String {
    decision["schemaVersion"] = json!("bullswarm.workflow.planner-response.v2");
    decision["summary"] = json!("A scripted decision");
    format!("cat <<'END'\nHere it is.\n{decision}\nEND\n")
}

fn plan(steps: Value) -> String {
    reply(json!({ "kind": "program", "program": { "steps": steps } }))
}

fn complete() -> String {
    reply(json!({ "kind": "complete" }))
}

fn fix(id: &str, script: &str) -> Value {
    json!({ "id": id, "lane": "build", "phase": "Implement", "prompt": format!("sh: {script}") })
}

/// A review that passes `requirement-1` when the shell test holds.
fn review(id: &str, after: &str, test: &str) -> Value {
    let verdict = r#"{"requirements": {"requirement-1": {"status": "%s", "evidence": ["I ran it"], "concerns": ["2500ms, not 2.5s"]}}}"#;
    let prompt = format!("sh: printf '{verdict}' $({test} && echo passed || echo failed)");
    json!({
        "id": id,
        "phase": "Verify",
        "dependsOn": [after],
        "evidenceFor": ["requirement-1"],
        "prompt": prompt,
    })
}

fn fix_and_review() -> String {
    plan(json!([fix("fix", "echo x >> fixed"), review("verify", "fix", "test -e fixed")]))
}

/// A sandbox whose planner gives these replies, turn by turn.
fn with_turns(turns: &[String]) -> Sandbox {
    let sandbox = Sandbox::without_agents();
    sandbox.agent("fake", AGENT);
    (1..)
        .zip(turns)
        .for_each(|(turn, script)| write(&sandbox.root.join(format!("planner.{turn}.sh")), script));
    sandbox
}

fn launch(sandbox: &Sandbox, flags: &[&str]) -> String {
    let launched = sandbox
        .json(&[&["workflow", "goal", "Repair the duration parser", "--cwd", "."], flags].concat());
    launched["shortId"].as_str().unwrap().to_owned()
}

fn finish(sandbox: &Sandbox, flags: &[&str]) -> (String, Run) {
    let run = launch(sandbox, flags);
    sandbox.settle(&run);
    (run.clone(), sandbox.state(&run))
}

#[track_caller]
fn assert_partial(run: &Run, reason: &str) {
    assert_eq!((run.status.to_string().as_str(), run.verified), ("partial", false));
    assert!(run.reason.as_ref().unwrap().contains(reason), "{:?}", run.reason);
}

fn pools_of(run: &Run, step: &str) -> Vec<String> {
    let attempts = &run.node(step).unwrap().step().unwrap().attempts;
    attempts.iter().map(|attempt| attempt.pool().unwrap().to_string()).collect()
}

fn discover_and_fan_out() -> Value {
    let list = json!({
        "type": "object", "required": ["items"], "properties": { "items": { "type": "array" } },
    });
    json!([
        { "id": "list", "answer": list, "prompt": r#"sh: echo '{"items": ["a", "b"]}'"# },
        {
            "id": "each",
            "dependsOn": ["list"],
            "forEach": { "step": "list", "field": "items" },
            "prompt": "sh: echo Handled.",
        },
    ])
}

#[test]
fn acceptance_1_static_two_phase_workflow() {
    let sandbox = Sandbox::new();
    let run = sandbox.finish(
        json!({ "steps": [fix("fix", "touch fixed"), review("verify", "fix", "test -e fixed")] }),
        &[],
    );
    let shown = sandbox.json(&["tui", &run]);
    assert_eq!((&shown["status"], &shown["verified"]), (&json!("completed"), &json!(true)));
    assert_eq!(shown["phases"].as_array().unwrap().len(), 2);
}

#[test]
fn acceptance_2_runtime_fan_out_over_a_discovered_list() {
    let sandbox = Sandbox::new();
    let mut steps = discover_and_fan_out();
    steps.as_array_mut().unwrap().push(review("skeptic", "each", "grep -q each.2 $task"));
    let run = sandbox.finish(json!({ "steps": steps }), &[]);
    assert!(sandbox.state(&run).verified);
    assert!(sandbox.task(&run, "each.2", 1).contains("```json\n\"b\"\n```"));
}

#[test]
fn acceptance_3_planner_says_proceed() {
    let sandbox = with_turns(&[fix_and_review(), complete()]);
    let (_, run) = finish(&sandbox, &[]);
    assert!(run.verified, "{:?}", run.reason);
    assert_eq!(run.dispatches, 4);
}

#[test]
fn acceptance_4_more_work_adds_a_fan_out() {
    let mut more = discover_and_fan_out();
    more.as_array_mut().unwrap().push(review("verify", "each", "true"));
    let sandbox = with_turns(&[
        plan(json!([{ "id": "look", "prompt": "sh: echo There is more." }])),
        plan(more),
        complete(),
    ]);
    let (id, run) = finish(&sandbox, &[]);
    assert!(run.verified && sandbox.statuses(&id).contains("each.1:succeeded each.2:succeeded"));
    assert!(sandbox.task(&id, "planner.2", 1).contains("out-look-attempt-1.md"));
}

#[test]
fn acceptance_5_retry_succeeds_later() {
    let sandbox = with_turns(&[fix_and_review(), complete()]);
    write(&sandbox.root.join("fix-1.sh"), "exit 1");
    let (_, run) = finish(&sandbox, &[]);
    assert!(run.verified);
    assert_eq!(pools_of(&run, "fix"), ["fake", "fake"]);
}

#[test]
fn acceptance_6_escalation_changes_to_another_capable_pool() {
    let sandbox = with_turns(&[fix_and_review(), complete()]);
    sandbox.agent_with("cannot-build", AGENT, json!({ "lanes": ["analyze"] }));
    sandbox.agent("other", AGENT);
    write(&sandbox.root.join("fix-1.sh"), "exit 1");
    let (_, run) = finish(&sandbox, &[]);
    let mut pools = pools_of(&run, "fix");
    let verdict = &run.ledger[0].current()[0].verdict;
    assert!(
        run.verified
            && verdict.independent == Some(true)
            && *verdict.reviewer.as_ref().unwrap().pool != pools[1]
    );
    pools.sort();
    assert_eq!(pools, ["fake", "other"]);
}

#[test]
fn acceptance_7_budget_stops_expansion() {
    let round = |n: u8| {
        plan(json!([
            fix(&format!("fix-{n}"), "echo x >> f"),
            review(&format!("verify-{n}"), &format!("fix-{n}"), "false")
        ]))
    };
    let turns = [round(1), round(2), round(3)];
    for (flag, value, dispatches) in [
        ("--max-expansion-rounds", "1", 6),
        ("--max-actions", "2", 3),
        ("--max-dispatches", "5", 5),
    ] {
        let sandbox = with_turns(&turns);
        let (id, run) = finish(&sandbox, &[flag, value]);
        assert_partial(&run, &format!("{flag} {value} is used up"));
        assert_eq!(run.dispatches, dispatches);
        let handback = &sandbox.json(&["workflow", "runs", "result", &id])["handback"];
        assert_eq!(handback["unresolvedRequirements"][0]["id"], "requirement-1");
        let retry = handback["options"]["retry"].as_str().unwrap();
        sandbox.shell(&retry.replace(&format!("{flag} ..."), &format!("{flag} 7"))).exits(0);
        sandbox.settle(&id);
        assert!(sandbox.state(&id).dispatches > dispatches);
    }
}

#[test]
fn acceptance_8_cancel_active_action() {
    let sandbox =
        with_turns(&[plan(json!([fix("fix", &format!("echo $$ > $SANDBOX/pid; {HOLD}"))]))]);
    let run = launch(&sandbox, &[]);
    let worker = sandbox.wait_for_file("pid");
    assert_eq!(sandbox.json(&["tui", "--cancel", &run])["status"], "cancelled");
    assert!(!crate::harness::is_running(&worker));
}

#[test]
fn acceptance_9_resume_partial_expansion() {
    let mut second = fix("second", &format!("echo > $SANDBOX/held; {HOLD}; touch done"));
    second["dependsOn"] = json!(["first"]);
    let sandbox = with_turns(&[
        plan(json!([fix("first", "echo x >> first"), second, review("verify", "second", "true")])),
        complete(),
    ]);
    let run = launch(&sandbox, &[]);
    sandbox.wait_for_file("held");
    sandbox.shell(&format!("kill -9 {}", sandbox.state(&run).kernel.unwrap().pid)).exits(0);
    sandbox.settle(&run);
    sandbox.json(&["workflow", "resume", &run]);
    crate::harness::wait_for("a second attempt", || {
        pools_of(&sandbox.state(&run), "second").len() == 2
    });
    sandbox.release();
    sandbox.settle(&run);
    let resumed = sandbox.state(&run);
    assert!(
        resumed.verified
            && sandbox.read("first") == "x\n"
            && resumed.steps_in(Role::Planner).count() == 2
    );
}

#[test]
fn acceptance_10_tui_and_json_parity() {
    let sandbox = with_turns(&[fix_and_review(), complete()]);
    let (id, _) = finish(&sandbox, &[]);
    let journal = std::fs::read_to_string(sandbox.run_dir(&id).journal()).unwrap();
    let journal: Value =
        journal.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()).collect();
    let shown = sandbox.json(&["tui", &id]);
    assert_eq!(
        (&shown["events"], &sandbox.json(&["workflow", "events", &id])["events"]),
        (&journal, &journal)
    );
    let frame = sandbox
        .run(&["tui", &id, "--overview", "--width", "140", "--height", "50"])
        .exits(0)
        .stdout;
    let steps: Vec<_> = shown["steps"]
        .as_array()
        .unwrap()
        .iter()
        .map(|step| step["id"].as_str().unwrap())
        .collect();
    assert_eq!(steps, ["fix", "verify"]);
    assert!(steps.iter().all(|id| frame.contains(id)), "{frame}");
}

#[test]
fn a_rejection_of_green_tests_goes_back_to_the_planner() {
    let first = plan(json!([fix("fix", "touch green"), review("verify", "fix", "test -e exact")]));
    let second =
        plan(json!([fix("repair", "touch exact"), review("recheck", "repair", "test -e exact")]));
    let sandbox = with_turns(&[first, second, complete()]);
    let (id, run) = finish(
        &sandbox,
        &["--check", "test -e green || { echo not green yet; false; }", "--scout"],
    );
    assert!(run.verified, "{:?}", run.reason);
    let order: Vec<_> = run.nodes().iter().map(|node| &*node.id).collect();
    let expected = "check.1.0 scout.1 planner.1 fix verify check.1.1 planner.2 repair recheck check.1.2 planner.3";
    assert_eq!(order.join(" "), expected);
    let first_turn = sandbox.task(&id, "planner.1", 1);
    assert!(
        first_turn.contains("not green yet") && first_turn.contains("out-scout.1-attempt-1.md"),
        "{first_turn}"
    );
    assert!(sandbox.task(&id, "planner.2", 1).contains("2500ms, not 2.5s"));
    assert!(
        sandbox.task(&id, "verify", 1).contains("### requirement-1\n\nRepair the duration parser")
    );
}

#[test]
fn complete_is_refused_without_work_with_a_failing_check_or_on_stale_evidence() {
    let only_review = json!([
        {
            "id": "verify",
            "evidenceFor": ["requirement-1"],
            "prompt": review("", "", "true")["prompt"],
        },
    ]);
    let mut late_edit = fix("edit", "touch later");
    late_edit["dependsOn"] = json!(["verify"]);
    let stale = json!([fix("fix", "touch fixed"), review("verify", "fix", "true"), late_edit]);
    let cases: [(String, &[&str], &str); 3] = [
        (plan(only_review), &[], "no step has done work"),
        (fix_and_review(), &["--check", "false"], "check.1 is failed"),
        (plan(stale), &[], "older than the work"),
    ];
    for (first, flags, why) in cases {
        let sandbox = with_turns(&[first, complete()]);
        let (id, run) = finish(&sandbox, flags);
        assert_partial(&run, why);
        assert!(sandbox.task(&id, "planner.2", 2).contains(why));
    }
}

#[test]
fn an_edit_made_while_the_run_was_paused_makes_its_evidence_stale() {
    let steps = json!([fix("fix", "touch fixed"), review("verify", "fix", "true")]);
    let first = reply(json!({
        "kind": "program",
        "program": { "steps": steps, "gates": [{ "id": "look", "dependsOn": ["verify"] }] },
    }));
    let sandbox = with_turns(&[first, complete()]);
    let (id, _) = finish(&sandbox, &[]);
    sandbox.write("fixed", "undone by hand");
    sandbox.json(&["workflow", "continue", &id, "look"]);
    sandbox.settle(&id);
    assert_partial(&sandbox.state(&id), "older than the work");
}

#[test]
fn a_bad_proposal_gets_one_correction_turn_and_then_ends_in_a_clear_reason() {
    let step = |id: String, needs: &[&str]| json!({ "id": id, "prompt": "x", "dependsOn": needs });
    let with = |key: &str, value: Value| plan(json!([{ "id": "a", "prompt": "x", key: value }]));
    let cases = [
        ("echo I would first fix the parser, and then test it.".into(), "answer"),
        (plan(json!([step("a".into(), &["b"]), step("b".into(), &["a"])])), "cycle"),
        (plan((0..10_000).map(|n| step(format!("s{n}"), &[])).collect()), "10000 steps"),
        (plan((0..101).map(|n| step(format!("s{n}"), &[])).collect()), "--max-actions is 100"),
        (plan(json!([{ "id": "a", "run": "touch owned" }])), "steps[0].run"),
        (
            with("evidence", json!([{ "type": "command", "cmd": "touch owned" }])),
            "steps[0].evidence",
        ),
        (with("deliverable", json!("outward")), "steps[0].deliverable"),
        (with("allow", json!({ "network": true })), "steps[0].allow"),
        (with("route", json!({ "pools": { "use": ["fake"] } })), "steps[0].route"),
    ];
    for (bad, why) in cases {
        let sandbox = with_turns(&[bad]);
        let (id, run) = finish(&sandbox, &[]);
        assert_partial(&run, why);
        assert!(run.dispatches == 2 && sandbox.task(&id, "planner.1", 2).contains(why));
    }
    let sandbox = with_turns(&[fix_and_review(), complete()]);
    write(&sandbox.root.join("planner.1-1.sh"), "echo Prose.");
    assert!(finish(&sandbox, &[]).1.verified);
}

#[test]
fn a_planner_that_gives_up_says_why() {
    let sandbox =
        with_turns(&[reply(json!({ "kind": "exhausted", "reason": "there is no parser here" }))]);
    assert_partial(&finish(&sandbox, &[]).1, "there is no parser here");
}

#[test]
fn approve_plan_holds_each_plan_and_steering_reaches_the_next_turn() {
    let sandbox = with_turns(&[fix_and_review(), complete()]);
    let (id, run) = finish(&sandbox, &["--approve-plan"]);
    assert_eq!((run.status.to_string().as_str(), run.dispatches), ("waiting", 1));
    sandbox.json(&["workflow", "steer", &id, "Prefer focused tests"]);
    sandbox.json(&["workflow", "continue", &id, "approve.1"]);
    sandbox.settle(&id);
    assert!(sandbox.state(&id).verified && sandbox.state(&id).unread_steering().next().is_none());
    assert!(sandbox.task(&id, "planner.2", 1).contains("> Prefer focused tests"));
    assert!(!sandbox.task(&id, "fix", 1).contains("focused"));
}

#[test]
fn an_edit_at_a_gate_voids_a_review_even_when_two_steps_then_start_together() {
    let look = |id| json!({ "id": id, "prompt": "sh: echo The parser has three functions." });
    let looks = plan(json!([look("one"), look("other")]));
    let sandbox = with_turns(&[fix_and_review(), looks, complete()]);
    let (id, _) = finish(&sandbox, &["--approve-plan"]);
    sandbox.json(&["workflow", "continue", &id, "approve.1"]);
    sandbox.settle(&id);
    sandbox.write("fixed", "broken again");
    sandbox.json(&["workflow", "continue", &id, "approve.2"]);
    sandbox.settle(&id);
    assert_partial(&sandbox.state(&id), "its evidence is older than the work");
}

#[test]
fn an_edit_during_the_last_check_voids_the_review() {
    let steps = json!([fix("fix", "echo x > fixed"), review("verify", "fix", "grep -q x fixed")]);
    let sandbox = with_turns(&[plan(steps), complete()]);
    let (_, run) = finish(&sandbox, &["--check", "test ! -e fixed || echo edited > fixed"]);
    assert_partial(&run, "requirement-1 is failed");
}

#[test]
fn a_check_that_formats_the_work_costs_a_second_review_and_no_plan() {
    let sandbox = with_turns(&[fix_and_review(), complete()]);
    let format = "test ! -e fixed || echo formatted > fixed";
    let (_, run) = finish(&sandbox, &["--check", format, "--max-expansion-rounds", "0"]);
    assert!(run.verified, "{:?}", run.reason);
    assert_eq!(pools_of(&run, "verify").len(), 2);
}

#[test]
fn the_planner_hears_a_rejection_though_a_check_has_formatted_the_work_since() {
    let steps = json!([fix("fix", "echo x > fixed"), review("verify", "fix", "false")]);
    let sandbox = with_turns(&[plan(steps)]);
    let (id, run) = finish(&sandbox, &["--check", "test ! -e fixed || echo formatted > fixed"]);
    assert_eq!(pools_of(&run, "verify").len(), 1);
    assert!(sandbox.task(&id, "planner.2", 1).contains("2500ms, not 2.5s"));
}

#[test]
fn a_branch_gets_what_a_check_edited_and_not_its_report() {
    let sandbox = with_turns(&[fix_and_review(), complete()]);
    sandbox.write("lock", "old\n");
    sandbox.git_init();
    let check = "echo ran >> report; test ! -e fixed || echo new > lock";
    let (_, run) = finish(&sandbox, &["--check", check, "--branch", "work"]);
    assert!(run.verified, "{:?}", run.reason);
    assert_eq!(sandbox.shell("git diff --name-only HEAD work").stdout, "fixed\nlock\n");
}

#[test]
fn a_check_that_always_changes_another_file_lets_the_run_end() {
    let write_all = fix("fix", "for n in 1 2 3 4 5 6 7 8 9; do echo raw > file$n; done");
    let sandbox = with_turns(&[plan(json!([write_all, review("verify", "fix", "true")]))]);
    let one_more = r#"for f in $(grep -ls raw file*); do echo done > "$f"; break; done"#;
    let (_, run) = finish(&sandbox, &["--check", one_more, "--max-expansion-rounds", "0"]);
    assert_partial(&run, "--max-expansion-rounds 0 is used up");
    assert!(pools_of(&run, "verify").len() <= 2);
}

#[test]
fn a_plan_that_is_turned_down_never_runs_and_spends_no_budget() {
    let rash = plan(json!([
        fix("wipe", "touch wiped"),
        review("verify", "wipe", "false"),
        fix("fix", "touch wiped")
    ]));
    let sandbox = with_turns(&[rash, fix_and_review(), complete()]);
    let budget = ["--approve-plan", "--max-expansion-rounds", "0", "--max-actions", "3"];
    let (id, _) = finish(&sandbox, &budget);
    let shown = sandbox.json(&["tui", &id]);
    assert_eq!(shown["needsYou"][0]["choices"][1]["label"], "ask for another plan");

    sandbox.json(&["workflow", "steer", &id, "--replan", "Wipe nothing"]);
    sandbox.settle(&id);
    let task = sandbox.task(&id, "planner.2", 1);
    assert!(task.contains("> Wipe nothing") && task.contains("touch wiped"), "{task}");
    assert_eq!(&*sandbox.state(&id).pending_approval().unwrap().id, "approve.2");

    sandbox.json(&["workflow", "continue", &id, "approve.2"]);
    sandbox.settle(&id);
    let run = sandbox.state(&id);
    assert!(run.verified && !run.workdir().join("wiped").exists(), "{:?}", run.reason);
    let late = sandbox.run(&["workflow", "steer", &id, "--replan", "Again"]).exits(1);
    assert!(late.stderr.contains("no plan waits"), "{late:?}");
}

#[test]
fn a_usage_limit_on_the_planner_is_named_and_a_resume_goes_on() {
    let limit = "echo \"Error: You've hit your usage limit. Try again in 2 seconds.\" >&2; exit 1";
    let sandbox = with_turns(&[limit.into(), fix_and_review(), complete()]);
    let (id, run) = finish(&sandbox, &[]);
    assert_partial(&run, "the workflow planner stopped on a usage limit: ");
    assert_partial(&run, " · back at ");
    sandbox.agent("other", AGENT);
    sandbox.json(&["workflow", "resume", &id]);
    sandbox.settle(&id);
    assert!(sandbox.state(&id).verified);
}

#[test]
fn in_a_written_program_evidence_goes_stale_when_a_later_step_affects_it() {
    let sandbox = Sandbox::new();
    let later = |affects: &[&str]| {
        json!({
            "id": "later",
            "lane": "build",
            "dependsOn": ["verify"],
            "affects": affects,
            "run": "echo x >> later",
        })
    };
    for (affects, verified) in [(&["requirement-1"][..], false), (&[], true)] {
        let run = sandbox.finish(json!({
            "steps": [fix("fix", "echo x >> f"), review("verify", "fix", "true"), later(affects)],
        }), &[]);
        assert_eq!(
            (sandbox.settle(&run).as_str(), sandbox.state(&run).verified),
            ("completed", verified)
        );
    }
    let unchecked =
        sandbox.finish(json!({ "steps": [fix("fix", "echo x >> f")] }), &["--check", "false"]);
    assert_partial(&sandbox.state(&unchecked), "check.1 did not pass");
}

#[test]
fn the_examples_in_the_prompts_are_valid() {
    let example = |prompt: &str| {
        prompt.split("```json\n").nth(1).unwrap().split("```").next().unwrap().to_owned()
    };
    let say = |text: String| format!("cat <<'END'\n{text}\nEND\n");
    let sandbox = with_turns(&[say(example(include_str!("../../src/kernel/task/planner.md")))]);
    write(&sandbox.root.join("fix-parser.sh"), "mkdir src; touch src/parse.js");
    write(
        &sandbox.root.join("review-parser.sh"),
        &say(example(include_str!("../../src/kernel/task/reviewer.md"))),
    );
    let (id, run) = finish(&sandbox, &["--max-expansion-rounds", "0"]);
    assert_eq!(
        sandbox.statuses(&id),
        "planner.1:succeeded fix-parser:succeeded review-parser:succeeded"
    );
    assert!(run.ledger[0].why().starts_with("format() must"));
}

#[test]
fn what_the_tests_leave_behind_voids_no_evidence() {
    let test = "date +%N >> report.xml; date +%N >> .coverage";
    let steps =
        json!([fix("fix", "echo x >> .coverage; touch fixed"), review("verify", "fix", test)]);
    let sandbox = with_turns(&[plan(steps), complete()]);
    sandbox.write(".gitignore", ".coverage\n");
    sandbox.git_init();
    let (_, run) = finish(&sandbox, &["--check", test]);
    assert!(run.verified, "{:?}", run.reason);
}

#[test]
fn after_a_rewind_the_plans_made_since_are_made_anew() {
    let first = plan(json!([fix("fix", "echo x >> fixed")]));
    let second =
        plan(json!([fix("polish", "echo x >> polished"), review("verify", "polish", "true")]));
    let anew = plan(json!([review("verify-anew", "fix", "true")]));
    let sandbox = with_turns(&[first, second, complete(), anew, complete()]);
    let (id, _) = finish(&sandbox, &[]);
    sandbox.json(&["workflow", "rewind", &id, "fix", "--apply", "--reason", "start over"]);
    sandbox.json(&["workflow", "resume", &id, "--foreground"]);
    assert!(sandbox.state(&id).verified && !sandbox.project.join("polished").exists());
    assert_eq!(sandbox.read("fixed"), "x\n");
}

#[test]
fn a_step_that_the_planner_has_replaced_is_not_retried() {
    let broken = plan(json!([fix("broken", "echo x >> fixed; exit 1")]));
    let sandbox = with_turns(&[broken, fix_and_review(), complete()]);
    let (id, run) = finish(&sandbox, &[]);
    assert!(run.verified);
    sandbox.run(&["workflow", "resume", &id]).exits(1);
    sandbox.run(&["workflow", "redrive", &id, "--apply", "--reason", "why not"]).exits(1);
}

#[test]
fn unrelated_work_sets_no_rejection_aside() {
    let sandbox = Sandbox::new();
    let (mut work, mut docs) = (fix("fix", "echo x > f"), fix("docs", "echo x > docs"));
    (work["affects"], docs["dependsOn"]) = (json!(["requirement-1"]), json!(["strict"]));
    let steps = [work, review("strict", "fix", "false"), docs, review("lax", "docs", "true")];
    let run = sandbox.finish(json!({ "steps": steps }), &[]);
    assert_eq!((sandbox.settle(&run).as_str(), sandbox.state(&run).verified), ("completed", false));
}

#[test]
fn revalidating_a_stale_review_does_not_freshen_it() {
    let sandbox = Sandbox::new();
    let mut later = fix("later", "echo x >> f");
    (later["affects"], later["dependsOn"]) = (json!(["requirement-1"]), json!(["verify"]));
    let steps = [fix("fix", "echo x > f"), review("verify", "fix", "true"), later];
    let run = sandbox.finish(json!({ "steps": steps }), &[]);
    sandbox.json(&["workflow", "step", "revalidate", &run, "verify", "--apply", "--reason", "try"]);
    assert_eq!((sandbox.settle(&run).as_str(), sandbox.state(&run).verified), ("completed", false));
}

#[test]
fn a_reviewer_that_edits_the_work_verifies_nothing() {
    let sandbox = Sandbox::new();
    let steps = [fix("fix", "echo wrong > work"), review("verify", "fix", "echo right > work")];
    let run = sandbox.state(&sandbox.finish(json!({ "steps": steps }), &[]));
    assert!(!run.verified && run.ledger[0].why().ends_with("work changed during verify"));
}
