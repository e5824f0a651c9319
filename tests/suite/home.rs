//! `home status` and `home prune`.

use std::path::Path;

use serde_json::{Value, json};

use crate::harness::{HOLD, Sandbox};

fn writer(line: &str) -> Value {
    json!({"steps": [{"id": "write", "lane": "build", "retry": 0, "run": line}]})
}

fn states(trees: &Value) -> Vec<&str> {
    let mut states: Vec<_> =
        trees.as_array().unwrap().iter().map(|it| it["state"].as_str().unwrap()).collect();
    states.sort_unstable();
    states
}

#[test]
fn pruning_previews_first_and_spares_unmerged_work() {
    let sandbox = Sandbox::without_agents();
    sandbox.git_init();
    let failed = sandbox.finish(writer("echo precious > kept; false"), &["--isolation"]);
    sandbox.finish(writer("echo x > merged"), &["--isolation"]);
    sandbox.finish(writer("echo x > committed"), &["--branch", "clean"]);
    sandbox.finish(writer("echo x > uncommitted; false"), &["--branch", "dirty"]);
    let status = sandbox.json(&["home", "status"]);
    assert_eq!(states(&status["worktrees"]), ["committed", "free", "unmerged", "unmerged"]);

    let recent = sandbox.json(&["home", "prune", "--yes"]);
    assert_eq!(recent["removed"], json!([]));
    let before = sandbox.json(&["home", "status"]);
    let preview = sandbox.json(&["home", "prune", "--days", "0"]);
    assert_eq!(sandbox.json(&["home", "status"]), before);
    let pruned = sandbox.json(&["home", "prune", "--days", "0", "--yes"]);
    assert_eq!(
        (states(&pruned["removed"]), &pruned["removed"]),
        (vec!["committed", "free"], &preview["removed"])
    );
    assert!(pruned["savePointBytes"].as_u64().unwrap() > 0);
    assert_eq!(
        sandbox.shell("git show clean:committed; git worktree list | wc -l | tr -d ' '").stdout,
        "x\n3\n"
    );

    let result = sandbox.json(&["workflow", "runs", "result", &failed]);
    assert!(
        Path::new(result["workspace"]["keptTrees"][0]["path"].as_str().unwrap())
            .join("kept")
            .exists()
    );
    sandbox.json(&["workflow", "step", "accept", &failed, "write", "--reason", "it is fine"]);
    sandbox.settle(&failed);
    assert_eq!(sandbox.read("kept"), "precious\n");
}

#[test]
fn pruning_spares_a_live_run_and_what_a_rewind_replaced() {
    let sandbox = Sandbox::without_agents();
    let rewound = sandbox.finish(writer("echo 1 > a"), &[]);
    sandbox.write("a", "my own edit");
    sandbox.json(&["workflow", "rewind", &rewound, "write", "--apply", "--reason", "try again"]);
    sandbox.json(&["workflow", "cancel", &rewound]);

    let live =
        sandbox.launch(writer(&format!("echo x | cat > b; echo > $SANDBOX/started; {HOLD}")), &[]);
    sandbox.wait_for_file("started");
    assert_eq!(sandbox.json(&["home", "prune", "--days", "0", "--yes"])["savePointBytes"], 0);
    sandbox.release();
    assert_eq!(sandbox.settle(&live), "completed");

    assert_ne!(sandbox.json(&["home", "prune", "--days", "0", "--yes"])["savePointBytes"], 0);
    sandbox.shell("grep -rq 'my own edit' \"$BULLSWARM_HOME/savepoints\"").exits(0);
}

#[test]
fn the_index_follows_reopened_runs_limits_and_sizes() {
    let sandbox = Sandbox::without_agents();
    let step = |id: &str| json!({ "steps": [{ "id": id, "run": "echo done" }] });
    let [oldest, middle, newest] = ["a", "b", "c"].map(|id| sandbox.finish(step(id), &[]));
    let listed = |flags: &[&str]| {
        let runs = sandbox.json(&[&["runs"], flags].concat())["runs"].take();
        Vec::from_iter(runs.as_array().unwrap().iter().map(|run| run["shortId"].clone()))
    };
    for _cold_then_warm in 0..2 {
        assert_eq!(listed(&["--all", "--limit", "2"]), [&*newest, &middle]);
    }

    let bytes = || sandbox.json(&["home", "status"])["runBytes"].as_u64().unwrap();
    let before = bytes();
    std::fs::remove_file(sandbox.run_dir(&middle).attempt("b", 1).out()).unwrap();
    assert_eq!(bytes(), before - "done\n".len() as u64);

    sandbox.write("part.json", r#"{"gates": [{"id": "go", "dependsOn": ["a"]}]}"#);
    sandbox.json(&["workflow", "add", &oldest, "--steps", "part.json"]);
    sandbox.settle(&oldest);
    assert_eq!(listed(&[]), [&*oldest]);
    assert_eq!(listed(&["--historical", "--limit", "3"]), [newest, middle]);
}
