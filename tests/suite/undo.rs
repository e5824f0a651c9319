//! Revalidating, redriving and rewinding; isolation and branches.

use serde_json::{Value, json};

use crate::harness::{HOLD, Ran, Sandbox, write};

fn reasons(sandbox: &Sandbox, run: &str) -> Vec<String> {
    sandbox
        .state(run)
        .transitions()
        .iter()
        .filter_map(|it| Some(it.reason.as_ref()?.to_string()))
        .collect()
}

#[test]
fn revalidating_checks_a_persons_fix_without_an_agent() {
    let sandbox = Sandbox::new();
    let check = json!([{ "type": "command", "cmd": "grep -q right answer.txt" }]);
    let steps = json!([
        {
            "id": "solve",
            "lane": "build",
            "retry": 0,
            "evidence": check,
            "prompt": "sh: echo wrong > answer.txt; echo x >> $SANDBOX/agents",
        },
        { "id": "ship", "dependsOn": ["solve"], "run": "true" },
    ]);
    let run = sandbox.finish(json!({ "steps": steps }), &[]);
    let revalidate = ["workflow", "step", "revalidate", &run, "solve"];
    sandbox.run(&[&revalidate[..], &["--apply"]].concat()).exits(2);
    sandbox.json(&[&revalidate[..], &["--apply", "--reason", "too early"]].concat());
    assert_eq!(sandbox.settle(&run), "partial");

    sandbox.write("answer.txt", "right\n");
    let before = sandbox.state(&run).sequence();
    let preview = sandbox.json(&[&revalidate[..], &["--reason", "fixed by hand"]].concat());
    assert_eq!((&preview["status"], sandbox.state(&run).sequence()), (&json!("preview"), before));
    sandbox.shell(preview["next"].as_str().unwrap()).exits(0);
    assert_eq!(
        (sandbox.settle(&run), sandbox.wait_for_file("agents")),
        ("completed".into(), "x".into())
    );
    assert!(reasons(&sandbox, &run).contains(&"revalidate: fixed by hand".into()));
}

#[test]
fn redriving_runs_only_the_failed_and_unstarted_tail() {
    let sandbox = Sandbox::new();
    let step = |id: &str, needs: &[&str], check: &str| {
        json!({
            "id": id, "dependsOn": needs, "run": format!("echo {id} >> $SANDBOX/ran; {check}"),
        })
    };
    let steps = [
        step("head", &[], "true"),
        step("body", &["head"], "test -e up"),
        step("tail", &["body"], "true"),
    ];
    let run = sandbox.finish(json!({ "steps": steps }), &[]);
    assert_eq!(sandbox.json(&["workflow", "redrive", &run])["steps"], json!(["body"]));
    sandbox.write("up", "");
    sandbox.json(&["workflow", "redrive", &run, "--apply", "--reason", "it is up"]);
    assert_eq!(
        (sandbox.settle(&run), sandbox.wait_for_file("ran")),
        ("completed".into(), "head\nbody\nbody\ntail".into())
    );
    assert!(reasons(&sandbox, &run).contains(&"redrive: it is up".into()));
}

/// Every path outside `.git`, with its mode and its bytes or its link.
fn tree(dir: &std::path::Path) -> Vec<String> {
    use std::os::unix::fs::PermissionsExt;
    let mut paths: Vec<_> =
        std::fs::read_dir(dir).unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    let describe = |path: std::path::PathBuf| {
        let kind = path.symlink_metadata().unwrap();
        let own = format!(
            "{path:?} {:o} {:?} {:?}",
            kind.permissions().mode(),
            path.read_link().ok(),
            std::fs::read(&path).ok()
        );
        [vec![own], if kind.is_dir() { tree(&path) } else { Vec::new() }].concat()
    };
    paths.into_iter().filter(|path| !path.ends_with(".git")).flat_map(describe).collect()
}

#[test]
fn a_rewind_and_its_undo_each_restore_the_tree_byte_for_byte() {
    let sandbox = Sandbox::new();
    sandbox.write(".gitattributes", "* text=auto\n");
    sandbox.write("dos.txt", "one\r\ntwo\r\n");
    sandbox.write("tool.sh", "true\n");
    sandbox.shell("ln -s dos.txt link").exits(0);
    sandbox.git_init();
    sandbox.write("untracked/notes é.txt", "mine\n");
    let wreck = "printf 'three\\r\\n' >> dos.txt; chmod +x tool.sh; rm link; ln -s tool.sh link; rm -r untracked; mkdir new; echo x > new/file";
    let steps = json!([
        { "id": "keep", "lane": "build", "run": "echo kept > kept.txt" },
        { "id": "pause", "dependsOn": ["keep"], "run": "true" },
        { "id": "wreck", "lane": "build", "dependsOn": ["go"], "run": wreck },
        {
            "id": "announce",
            "dependsOn": ["wreck"],
            "deliverable": "outward",
            "prompt": "sh: echo x | tee -a $SANDBOX/announced",
        },
    ]);
    let run = sandbox
        .finish(json!({ "steps": steps, "gates": [{ "id": "go", "dependsOn": ["pause"] }] }), &[]);
    let before = tree(&sandbox.project);
    sandbox.json(&["workflow", "continue", &run, "go"]);
    assert_eq!(sandbox.settle(&run), "completed");
    sandbox.shell("echo mine >> new/file; echo mine > own.txt").exits(0);
    let after = tree(&sandbox.project);

    let preview = sandbox.json(&["workflow", "rewind", &run, "wreck"]);
    assert_eq!(
        (&preview["ownEdits"], &preview["outward"]),
        (&json!(["new/file", "own.txt"]), &json!(["announce"]))
    );
    assert_eq!(tree(&sandbox.project), after);

    let rewind = || {
        sandbox.json(&["workflow", "rewind", &run, "wreck", "--apply", "--reason", "wrong turn"])
    };
    let rewound = rewind();
    assert_eq!(tree(&sandbox.project), before);
    let aborted = "keep:succeeded pause:succeeded wreck:aborted_for_rewind announce:aborted_for_rewind go:passed";
    assert_eq!(sandbox.statuses(&run), aborted);
    assert!(reasons(&sandbox, &run).contains(&"rewind: wrong turn".into()));

    let undo = |done: Value| {
        sandbox.shell(&format!("{} --json", done["undo"].as_str().unwrap())).exits(0).json()
    };
    let redone = undo(undo(rewound));
    assert_eq!((tree(&sandbox.project), sandbox.statuses(&run)), (before, aborted.into()));
    undo(redone);
    assert_eq!((tree(&sandbox.project), sandbox.settle(&run)), (after, "completed".into()));

    sandbox.shell(rewind()["next"].as_str().unwrap()).exits(0);
    assert_eq!(
        (sandbox.settle(&run), sandbox.wait_for_file("announced")),
        ("partial".into(), "x".into())
    );
    assert!(sandbox.statuses(&run).contains("wreck:succeeded announce:aborted_for_rewind"));
}

#[test]
fn a_rewind_is_refused_while_any_run_is_at_work_there() {
    let sandbox = Sandbox::new();
    let done = sandbox
        .finish(json!({ "steps": [{ "id": "make", "lane": "build", "run": "touch made" }] }), &[]);
    let live = sandbox.launch(json!({ "steps": [{ "id": "hold", "run": HOLD }] }), &[]);
    let rewind = |run, step| {
        sandbox.run(&["workflow", "rewind", run, step, "--apply", "--reason", "no"]).exits(1).stderr
    };
    assert!(rewind(&live, "hold").contains("has not stopped"));
    assert!(rewind(&done, "make").contains("same directory"));
    assert!(sandbox.project.join("made").exists());
}

fn repository() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("a.txt", "a\n");
    sandbox.write(".gitignore", ".env\ncache\n");
    sandbox.git_init();
    sandbox.write(".env", "secret\n");
    let project = format!(
        "[projects.{:?}]\nsetup = 'echo x >> $SANDBOX/setups; mkdir -p cache'\ncopy = ['.env']\n",
        sandbox.project
    );
    write(&sandbox.home.join("config.toml"), &project);
    sandbox
}

fn writer(id: &str, files: &[&str], script: &str) -> Value {
    json!({
        "id": id, "lane": "build", "files": files, "retry": 0, "prompt": format!("sh: {script}"),
    })
}

#[test]
fn a_branch_gets_a_commit_for_each_step_and_the_checkout_is_left_alone() {
    let sandbox = repository();
    sandbox.write("a.txt", "the user's edit\n");
    let in_place = format!("test -d cache && cp .env {}/b.txt", sandbox.project.display());
    let mut second = writer("second", &[], &in_place);
    second["dependsOn"] = json!(["first"]);
    let run = sandbox.finish(
        json!({ "steps": [writer("first", &[], "echo more >> a.txt"), second] }),
        &["--branch", "work"],
    );
    assert_eq!(sandbox.settle(&run), "completed");
    assert_eq!(sandbox.shell("git log --format=%s work").stdout, "second\nfirst\nstart\n");
    assert_eq!(sandbox.shell("git show work:a.txt work:b.txt").stdout, "a\nmore\nsecret\n");
    assert_eq!(sandbox.shell("git status --short --branch").stdout, "## main\n M a.txt\n");
    assert_eq!(sandbox.wait_for_file("setups"), "x");
}

#[test]
fn a_branch_also_gets_what_overlapping_steps_changed_outside_their_files() {
    let sandbox = repository();
    let one = writer("one", &["1"], "touch 1 stray; while [ ! -e 2 ]; do sleep 0.01; done");
    sandbox
        .finish(json!({ "steps": [one, writer("two", &["2"], "touch 2")] }), &["--branch", "work"]);
    assert_eq!(
        sandbox.shell("git ls-tree --name-only work").stdout,
        ".gitignore\n1\n2\na.txt\nstray\n"
    );
}

/// Completes one step on the branch `work`, and returns the run's reason and the branch's files.
fn on_a_branch(sandbox: &Sandbox, script: &str, flags: &[&str]) -> (String, String) {
    let flags = [&["--branch", "work"], flags].concat();
    let run = sandbox.finish(json!({ "steps": [writer("only", &[], script)] }), &flags);
    let reason = sandbox.state(&run).reason.unwrap().to_string();
    assert_eq!(sandbox.settle(&run), "completed", "{reason}");
    (reason, sandbox.shell("git diff --name-status --no-renames main work").stdout)
}

#[test]
fn a_branch_gets_swapped_files_and_folders_and_a_new_repositorys_files() {
    let sandbox = Sandbox::new();
    ["file", "folder/x", "linked/x"].iter().for_each(|path| sandbox.write(path, "old\n"));
    sandbox.git_init();
    let swap = "rm -r file folder linked; mkdir file; touch file/x folder; git add -A; \
                ln -s file linked; git init -q app; touch app/main.c";
    let (reason, files) = on_a_branch(&sandbox, swap, &[]);
    let swapped = "D\tfile\nA\tfile/x\nA\tfolder\nD\tfolder/x\nA\tlinked\nD\tlinked/x\n";
    assert_eq!(files, format!("A\tapp/main.c\n{swapped}"));
    assert_eq!(reason, "all 1 step succeeded");
}

#[test]
fn work_reaches_the_branch_though_its_worker_switched_to_another() {
    let sandbox = repository();
    sandbox.shell("git branch develop").exits(0);
    let (_, files) = on_a_branch(&sandbox, "git checkout -q develop; touch new", &[]);
    assert_eq!(files, "A\tnew\n");
    assert_eq!(sandbox.shell("git log --format=%s develop").stdout, "start\n");
}

#[test]
fn a_branch_gets_edits_beside_the_runs_directory_and_names_what_it_cannot_hold() {
    let sandbox = Sandbox::new();
    ["lock", "app/a", "app/lib/code"].iter().for_each(|path| sandbox.write(path, "old\n"));
    let identity = "-c user.name=test -c user.email=test@example.com";
    let submodule = format!("cd app/lib; git init -q; git add code; git {identity} commit -qm lib");
    sandbox.shell(&submodule).exits(0);
    sandbox.git_init();
    let script = "echo new | tee a ../lock ../stray lib/patch";
    let (reason, files) = on_a_branch(&sandbox, script, &["--cwd", "app"]);
    assert_eq!(files, "M\tapp/a\nM\tlock\n");
    assert!(reason.contains("not on the branch: app/lib/patch, stray (see "), "{reason}");
}

#[test]
fn a_secret_stays_off_the_branch_when_a_worker_stops_ignoring_it() {
    let (_, files) = on_a_branch(&repository(), "echo node_modules > .gitignore", &[]);
    assert_eq!(files, "M\t.gitignore\n");
}

#[test]
fn a_launch_that_fails_leaves_no_branch() {
    let sandbox = repository();
    let project = format!("[projects.{:?}]\ncopy = ['../outside']\n", sandbox.project);
    write(&sandbox.home.join("config.toml"), &project);
    sandbox.run(&["workflow", "goal", "Do it", "--branch", "work"]).exits(1);
    assert_eq!(sandbox.shell("git branch").stdout, "* main\n");
}

#[test]
fn a_worker_started_from_a_hook_stages_nothing_in_the_users_commit() {
    let sandbox = repository();
    let plan = sandbox.plan(json!({ "steps": [writer("only", &[], "touch new; git add new")] }));
    let launch = ["workflow", "goal", "Do it", "--program", &plan, "--branch=work", "--foreground"];
    let index = sandbox.project.join(".git/index");
    Ran::of(sandbox.command(&launch).env("GIT_INDEX_FILE", index)).exits(0);
    assert_eq!(sandbox.shell("git status --short").stdout, "");
}

#[test]
fn work_after_a_commit_that_failed_is_merged_too() {
    let sandbox = repository();
    let lock = sandbox.project.join(".git/refs/heads/work.lock");
    let script =
        "touch $BULLSWARM_ATTEMPT; test -e 2 || touch $SANDBOX/project/.git/refs/heads/work.lock";
    let program = json!({ "steps": [writer("only", &[], script)] });
    let run = sandbox.finish(program, &["--branch", "work", "--isolation"]);
    assert_eq!(sandbox.settle(&run), "partial");
    std::fs::remove_file(lock).unwrap();
    sandbox.json(&["workflow", "resume", &run]);
    assert_eq!(sandbox.settle(&run), "completed");
    assert_eq!(sandbox.shell("git diff --name-only main work").stdout, "1\n2\n");
}

#[test]
fn isolated_writers_start_from_the_tree_as_it_is_and_reuse_a_clean_one() {
    let sandbox = repository();
    sandbox.write("a.txt", "uncommitted\n");
    let mut second = writer("second", &["c.txt"], "cat b.txt cache/warm > c.txt");
    second["dependsOn"] = json!(["first"]);
    let first = writer("first", &["b.txt"], "cat a.txt .env > b.txt; echo warm > cache/warm");
    let run = sandbox.finish(json!({ "steps": [first, second] }), &["--isolation"]);
    assert_eq!(
        (sandbox.settle(&run), sandbox.read("c.txt")),
        ("completed".into(), "uncommitted\nsecret\nwarm\n".into())
    );
    assert_eq!(sandbox.wait_for_file("setups"), "x");

    sandbox.json(&["workflow", "rewind", &run, "second", "--apply", "--reason", "no"]);
    assert_eq!(sandbox.shell("git status --short").stdout, " M a.txt\n?? b.txt\n");
}

#[test]
fn work_that_strays_or_conflicts_is_not_merged_and_its_tree_is_kept() {
    let sandbox = repository();
    let late =
        writer("late", &["a.txt"], &format!("echo theirs > a.txt; echo > $SANDBOX/edited; {HOLD}"));
    let run = sandbox.launch(
        json!({ "steps": [late, writer("stray", &["b.txt"], "touch b.txt c.txt")] }),
        &["--isolation"],
    );
    sandbox.wait_for_file("edited");
    sandbox.write("a.txt", "mine\n");
    sandbox.release();
    assert_eq!(sandbox.settle(&run), "partial");
    assert_eq!(
        (sandbox.read("a.txt").as_str(), sandbox.project.join("b.txt").exists()),
        ("mine\n", false)
    );

    let state = sandbox.state(&run);
    let kinds: Vec<_> =
        state.nodes().iter().map(|node| node.failure.as_ref().unwrap().kind.to_string()).collect();
    assert_eq!(kinds, ["ownership-conflict", "ownership"]);
    let kept = state.node("late").unwrap().step().unwrap().kept_tree().unwrap();
    assert_eq!(std::fs::read_to_string(kept.join("a.txt")).unwrap(), "theirs\n");
    assert!(
        sandbox
            .run(&["workflow", "runs", "result", &run, "--json"])
            .stdout
            .contains(kept.to_str().unwrap())
    );

    sandbox.json(&["workflow", "step", "accept", &run, "stray", "--reason", "it needed both"]);
    sandbox.settle(&run);
    assert_eq!(sandbox.statuses(&run), "late:failed stray:succeeded");
    assert!(sandbox.project.join("c.txt").exists());
}

fn apply(sandbox: &Sandbox, words: &[&str]) -> Value {
    sandbox.json(&[&["workflow"], words, &["--apply", "--reason", "a test"]].concat())
}

#[test]
fn revalidating_gives_no_credit_for_a_later_steps_files() {
    let sandbox = Sandbox::new();
    let steps = [writer("idle", &[], "echo Done."), writer("busy", &[], "echo x > b.txt")];
    let run = sandbox.finish(json!({ "steps": steps }), &[]);
    apply(&sandbox, &["step", "revalidate", &run, "idle"]);
    assert_eq!(sandbox.settle(&run), "partial");

    sandbox.write("a.txt", "by hand\n");
    apply(&sandbox, &["step", "revalidate", &run, "idle"]);
    assert_eq!(sandbox.settle(&run), "completed");
}

#[test]
fn a_rewind_into_a_round_keeps_the_steps_before_it() {
    let sandbox = Sandbox::new();
    let test = json!({ "id": "test", "dependsOn": ["fix"], "run": "true" });
    let until = json!({ "step": "test", "evidence": "passed" });
    let program = json!({
        "steps": [writer("fix", &[], "echo x >> a.txt"), test],
        "loops": [{ "id": "green", "steps": ["fix", "test"], "until": until, "maxRounds": 1 }],
    });
    let run = sandbox.finish(program, &[]);
    for step in ["test", "fix", "fix"] {
        assert_eq!(apply(&sandbox, &["rewind", &run, step])["ownEdits"], json!([]));
        sandbox.json(&["workflow", "resume", &run]);
        assert_eq!(
            (sandbox.settle(&run), sandbox.read("a.txt")),
            ("completed".into(), "x\n".into())
        );
    }
}

#[test]
fn a_branch_gets_a_formatters_edits_but_not_a_test_report() {
    let sandbox = repository();
    let steps = json!([{ "id": "format", "run": "echo tidy > a.txt; echo ok > report.xml" }]);
    sandbox.finish(json!({ "steps": steps }), &["--branch", "work"]);
    assert_eq!(sandbox.shell("git diff --name-only main work").stdout, "a.txt\n");
}

#[test]
fn accepting_a_fan_out_merges_its_childrens_kept_work() {
    let sandbox = repository();
    let names = json!({ "type": "array", "items": { "type": "string" } });
    let answer =
        json!({ "type": "object", "required": ["names"], "properties": { "names": names } });
    let steps = json!([
        { "id": "list", "run": r#"echo '{"names": ["x", "y"]}'"#, "answer": answer },
        {
            "id": "each",
            "dependsOn": ["list"],
            "forEach": { "step": "list", "field": "names" },
            "lane": "build",
            "run": "touch $BULLSWARM_ITEM; false",
        },
        { "id": "use", "dependsOn": ["each"], "run": "cat x y" },
    ]);
    let run = sandbox.finish(json!({ "steps": steps }), &["--isolation"]);
    sandbox.json(&["workflow", "step", "accept", &run, "each", "--reason", "good enough"]);
    assert_eq!(sandbox.settle(&run), "completed");
}

#[test]
fn after_a_rewind_amended_work_is_redone_and_an_outward_step_is_handed_back() {
    let sandbox = repository();
    let publish =
        json!({ "id": "publish", "dependsOn": ["edit"], "run": "true", "deliverable": "outward" });
    let steps = [writer("edit", &[], "echo x >> a.txt"), publish];
    let run = sandbox.finish(json!({ "steps": steps }), &["--branch", "work", "--check", "true"]);
    apply(&sandbox, &["rewind", &run, "edit"]);
    let mut export = sandbox.run(&["workflow", "plan", "export", &run]).json();
    export["program"]["steps"][0]["evidence"] = json!([{ "type": "command", "cmd": "true" }]);
    sandbox.write("export.json", &export.to_string());
    sandbox.json(&["workflow", "plan", "revise", &run, "--program", "export.json"]);
    sandbox.json(&["workflow", "resume", &run]);
    sandbox.settle(&run);
    assert!(sandbox.statuses(&run).starts_with("edit:succeeded publish:aborted_for_rewind"));

    let result = sandbox.run(&["workflow", "runs", "result", &run, "--json"]).json();
    let option = |key: &str| result["handback"]["options"][key].as_str().unwrap();
    assert!(option("accept").contains(" publish "));
    assert!(option("restart").ends_with("--branch work-2 --check true"));
}
