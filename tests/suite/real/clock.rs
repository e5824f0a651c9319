//! A machine that slept: the wall clock jumps, and the monotonic one doesn't.

use std::fs;
use std::process::Stdio;

use serde_json::json;

use super::attempts;
use crate::harness::{HOLD, Sandbox, wait_for, write};

#[test]
#[ignore = "needs libfaketime"]
fn sleep_is_no_stall_and_a_wait_for_a_reset_follows_the_wall_clock() {
    let dirs = fs::read_dir("/usr/lib").unwrap().map(|dir| dir.unwrap().path());
    let library = dirs.map(|dir| dir.join("faketime/libfaketimeMT.so.1")).find(|it| it.exists());
    let sandbox = Sandbox::without_agents();
    sandbox.agent("quiet", &format!("echo up > $SANDBOX/up; {HOLD}; echo Done."));
    let limit = "echo 'Error: usage limit reached. Try again in 30 minutes.' >&2; exit 1";
    sandbox.agent("limited", &format!("[ $BULLSWARM_ATTEMPT = 1 ] && {{ {limit}; }}; echo Done."));
    let step = |pool| json!({"id": pool, "prompt": "Work.", "route": {"pools": {"use": [pool]}}});
    let plan = sandbox.plan(json!({"steps": [step("quiet"), step("limited")]}));
    let offset = sandbox.root.join("offset");
    write(&offset, "+0\n");

    let goal = ["workflow", "goal", "Sleep", "--foreground", "--unattended", "--program", &plan];
    let mut command = sandbox.command(&goal);
    command
        .env("LD_PRELOAD", library.expect("libfaketime"))
        .env("FAKETIME_TIMESTAMP_FILE", &offset);
    command.envs(
        ["FAKETIME_NO_CACHE", "FAKETIME_DONT_FAKE_MONOTONIC", "NO_FAKE_STAT"].map(|on| (on, "1")),
    );
    let mut kernel = command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    sandbox.wait_for_file("up");
    let run = sandbox.json(&["runs"])["runs"][0]["runId"].as_str().unwrap().to_owned();
    let ended =
        || attempts(&sandbox.state(&run), "limited").iter().filter(|it| it.end.is_some()).count();
    wait_for("the limit", || ended() == 1);

    write(&sandbox.root.join("later"), "+1h\n");
    fs::rename(sandbox.root.join("later"), offset).unwrap();
    wait_for("the step to go on after the reset", || ended() == 2);
    let state = sandbox.state(&run);
    assert!(matches!(attempts(&state, "quiet"), [only] if only.stalled.is_none()));
    sandbox.release();
    assert!(kernel.wait().unwrap().success());
}
