//! A home with a planned run at work, a run that waits for the user, and some history.

use std::fs::{self, File};
use std::io::Write;

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use crate::run::Action;
use crate::store::{Home, Lease, RunDir, stream};

/// Seconds after the first event of [`LIVE`].
pub const NOW: i64 = 252;
pub const LIVE: &str = "wf-c-000003";
pub const WAITING: &str = "wf-b-000002";
pub const FINISHED: &str = "wf-a-000001";

pub fn at(second: i64) -> Timestamp {
    "2026-03-10T10:15:00Z".parse::<Timestamp>().unwrap() + SignedDuration::from_secs(second)
}

pub struct Fixture {
    pub home: Home,
    /// While it is held, [`LIVE`] has a kernel.
    pub lease: Option<Lease>,
    _scratch: tempfile::TempDir,
}

/// Appends to a run's journal.
pub struct Script {
    pub dir: RunDir,
    second: i64,
    sequence: usize,
}

impl Script {
    pub fn at(&mut self, second: i64) -> &mut Self {
        self.second = second;
        self
    }

    pub fn event(&mut self, kind: &str, payload: Value) -> &mut Self {
        self.sequence += 1;
        let record = json!({ "sequence": self.sequence, "committedAt": at(self.second), "type": kind, "payload": payload });
        let mut journal =
            File::options().append(true).create(true).open(self.dir.journal()).unwrap();
        journal.write_all(format!("{record}\n").as_bytes()).unwrap();
        self
    }

    pub fn start(&mut self, step: &str, attempt: u32, pool: &str) -> &mut Self {
        let pick = json!({
            "pool": pool, "provider": pool, "model": format!("{pool}-large"), "why": format!("{pool} has the most quota to spare"),
            "reasoning": { "applied": "high", "source": "effort" },
            "candidates": [
                { "pool": pool, "effectiveSurplus": 21.0 }, { "pool": "west", "effectiveSurplus": 4.0 },
                { "pool": "spare", "excluded": "it is on hold" },
            ],
        });
        self.event("attempt.started", json!({ "actionId": step, "attempt": attempt, "pick": pick }))
    }

    fn work(&mut self, step: &str, attempt: u32, usd: Option<f64>, mut end: Value) -> &mut Self {
        let usage = json!({ "tokens": { "standardRead": 18_200, "output": 950 }, "tokenSource": "provider-reported", "apiUsd": usd });
        self.event(
            "attempt.worked",
            json!({ "actionId": step, "exitCode": 0, "usage": usage, "session": "s-41" }),
        );
        if let Some(changes) = end.get("changes") {
            self.event(
                "attempt.measured",
                json!({ "actionId": step, "after": "after", "changes": changes }),
            );
        }
        (end["actionId"], end["attempt"]) = (step.into(), attempt.into());
        self.event("attempt.finished", end)
    }

    pub fn succeed(&mut self, step: &str) -> &mut Self {
        self.event("action.finished", json!({ "actionId": step, "status": "succeeded" }))
    }

    fn plan(&mut self, turn: &str, took: i64, summary: &str, steps: Value) -> &mut Self {
        self.event(
            "program.revised",
            json!({ "part": { "steps": [{ "id": turn }] }, "role": "planner" }),
        );
        self.start(turn, 1, "north").second += took;
        let decision = json!({ "actionId": turn, "summary": summary, "part": { "steps": steps } });
        self.work(turn, 1, Some(0.12), json!({})).event("planner.finished", decision)
    }

    pub fn write(&self, name: &str, text: &str) {
        fs::write(self.dir.path.join(name), text).unwrap();
    }

    /// Each action is its kind, its summary and its detail. The last one is still running.
    pub fn stream(&self, step: &str, actions: &[(&str, &str, &str)]) {
        let mut writer = stream::Writer::new(self.dir.attempt(step, 1).stream());
        for (number, (kind, summary, detail)) in (1..).zip(actions) {
            for status in
                ["running", "completed"].iter().take(if number == actions.len() { 1 } else { 2 })
            {
                let action = json!({ "number": number, "id": "call", "at": at(NOW - 2), "kind": kind, "status": status, "summary": summary, "detail": detail });
                writer.record(serde_json::from_value::<Action>(action).unwrap());
            }
        }
        writer.heard(18_400, at(NOW - 2));
        writer.finish().unwrap();
    }
}

fn check(status: &str, tail: &str) -> Value {
    let why = (status == "failed").then_some("exit 1");
    json!([{ "type": "command", "cmd": "npm test", "status": status, "durationMs": 900, "tail": tail, "why": why }])
}

impl Fixture {
    pub fn empty() -> Self {
        let scratch = tempfile::tempdir().unwrap();
        Self { home: Home::at(scratch.path()), lease: None, _scratch: scratch }
    }

    pub fn new() -> Self {
        let mut fixture = Self::empty();
        fixture.finished(FINISHED, "d0neaa", "Rename the config loader", -86_400);
        fixture.waiting();
        fixture.lease = Lease::take(&fixture.live().dir).unwrap();
        fixture
    }

    /// Carries on a run's journal.
    pub fn script(&self, id: &str) -> Script {
        let dir = self.home.run_dir(id);
        fs::create_dir_all(&dir.path).unwrap();
        let sequence = fs::read_to_string(dir.journal()).unwrap_or_default().lines().count();
        Script { dir, second: NOW, sequence }
    }

    pub fn begin(&self, id: &str, second: i64, mut start: Value) -> Script {
        let mut script = self.script(id);
        (start["runId"], start["cwd"], start["version"]) =
            (id.into(), "/code/durations".into(), 1.into());
        script.at(second).event("workflow.started", start);
        script.event("kernel.attached", json!({ "pid": 4242, "pools": ["north", "south"] }));
        script
    }

    pub fn finished(&self, id: &str, short_id: &str, goal: &str, second: i64) {
        let start = json!({ "shortId": short_id, "goal": goal, "program": { "steps": [{ "id": "task" }] } });
        let mut script = self.begin(id, second, start);
        script
            .start("task", 1, "south")
            .at(second + 30)
            .work("task", 1, None, json!({}))
            .succeed("task");
        script.event(
            "workflow.finished",
            json!({ "status": "completed", "verified": false, "reason": "all 1 step succeeded" }),
        );
    }

    fn waiting(&self) {
        let program = json!({
            "steps": [
                { "id": "notes", "phase": "Prepare" },
                { "id": "bump", "phase": "Prepare", "lane": "build", "evidence": [{ "type": "command", "cmd": "npm test" }] },
                { "id": "polish", "phase": "Polish" },
                { "id": "publish", "phase": "Publish", "dependsOn": ["ship", "bump"] },
            ],
            "gates": [{ "id": "ship", "dependsOn": ["notes"], "note": "Read the notes first" }],
            "loops": [{ "id": "tidy", "steps": ["polish"], "until": { "step": "polish", "field": "done" }, "maxRounds": 1 }],
        });
        let mut script = self.begin(
            WAITING,
            -600,
            json!({ "shortId": "p4gate", "goal": "Release 2.0", "program": program }),
        );
        script.start("notes", 1, "north").start("bump", 1, "south");
        script.event("loop.round", json!({ "id": "tidy", "round": 1 })).start("polish", 1, "north");
        let early = json!({ "returnedEarly": { "count": 1, "items": ["credit the translators"] } });
        script
            .at(-560)
            .work("notes", 1, Some(0.2), early)
            .succeed("notes")
            .event("gate.waiting", json!({ "id": "ship" }));
        let failure = json!({ "kind": "failed-evidence", "message": "npm test: exit 1" });
        let mut end = json!({ "failure": failure, "evidenceResults": check("failed", "not ok 3 - version matches"), "willRetry": true, "retry": {} });
        script.at(-540).work("bump", 1, Some(0.3), end.clone()).start("bump", 2, "south");
        (end["willRetry"], end["retry"]) = (false.into(), Value::Null);
        script.at(-500).work("bump", 2, Some(0.3), end);
        script.event(
            "action.finished",
            json!({ "actionId": "bump", "status": "failed", "failure": failure }),
        );
        script.at(-480).work("polish", 1, Some(0.1), json!({})).succeed("polish");
        script
            .event("loop.out-of-rounds", json!({ "id": "tidy" }))
            .event("workflow.waiting", json!({}));
    }

    fn live(&self) -> Script {
        let requirement = json!({ "id": "requirement-1", "text": "Durations round-trip" });
        let start = json!({
            "shortId": "k6zkba", "goal": "Repair the duration parser",
            "settings": { "planning": {} }, "program": { "requirements": [requirement] },
        });
        let mut script = self.begin(LIVE, 0, start);
        let pair = |fix: &str, phase: &str, review: &str, next_phase: &str| {
            json!([
                { "id": fix, "phase": phase, "lane": "build", "effort": "high" },
                { "id": review, "phase": next_phase, "dependsOn": [fix], "evidenceFor": ["requirement-1"] },
            ])
        };
        script.plan(
            "planner.1",
            40,
            "Implement, then verify independently",
            pair("fix-parser", "Implement", "verify", "Verify"),
        );
        let files =
            json!([{ "path": "src/duration.js", "kind": "modified", "added": 1, "removed": 1 }]);
        let end = json!({ "evidenceResults": check("passed", "3 passing"), "changes": { "files": files } });
        script
            .start("fix-parser", 1, "north")
            .at(125)
            .work("fix-parser", 1, Some(0.41), end)
            .succeed("fix-parser");
        let verdict = json!({
            "requirement": "requirement-1", "status": "failed", "concerns": ["2500ms, not 2.5s"],
            "reviewer": { "pool": "south", "provider": "south" }, "independent": true,
        });
        script.start("verify", 1, "south").at(191).work("verify", 1, Some(0.19), json!({}));
        script
            .event("evidence.recorded", json!({ "actionId": "verify", "verdicts": [verdict] }))
            .succeed("verify");
        script.plan(
            "planner.2",
            17,
            "Repair, then re-check",
            pair("fix-format", "Repair", "verify-format", "Re-check"),
        );
        script.start("fix-format", 1, "south");

        script.write("task-planner.2-attempt-1.md", "Plan the next part.");
        script.write("task-fix-parser-attempt-1.md", "Accept **decimals** in `parse`.");
        script.write("out-fix-parser-attempt-1.md", "## Done\n\n- `parse` reads *decimals*\n");
        let diff = "diff --git a/src/duration.js b/src/duration.js\n--- a/src/duration.js\n+++ b/src/duration.js\n\
                    @@ -3,2 +3,2 @@\n function parse(text) {\n-  const n = parseInt(text);\n+  const n = parseFloat(text);\n";
        script.write("diff-fix-parser-attempt-1.txt", diff);
        script.stream(
            "planner.2",
            &[("read_file", "review.md", ""), ("response", "Repair it", "Repair it")],
        );
        script.stream("fix-format", &FIX_FORMAT);
        script
    }
}

pub const FIX_FORMAT: [(&str, &str, &str); 5] = [
    ("response", "I will look first.", "I will **look** first."),
    ("shell_command", "npm test", "one\ntwo\nthree\nfour\nfive\n1 failing"),
    ("read_file", "src/duration.js", ""),
    ("edit", "src/duration.js", ""),
    ("shell_command", "npm test", ""),
];
