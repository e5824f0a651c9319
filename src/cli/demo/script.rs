//! The demo's scripted agent. It stands in for a model, and its token and quota figures are made
//! up; its edits and its commands are real, and its verdicts follow from what they print.

use std::fs;
use std::io::{self, Write};
use std::process::Command;
use std::time::Duration;

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::cli::time::seconds;
use crate::cli::{Error, Exit, Outcome};

const FIXED_PARSE: &str = include_str!("project/parse-fixed.sh");
const FIXED_FORMAT: &str = include_str!("project/format-fixed.sh");

#[derive(clap::Args)]
pub struct Agent {
    pool: String,
    #[arg(value_parser = seconds)]
    pace: Duration,
    #[arg(skip)]
    actions: u32,
}

fn emit(event: Value) -> io::Result<()> {
    writeln!(io::stdout(), "{event}")
}

impl Agent {
    pub fn run(mut self) -> Outcome {
        let task = io::read_to_string(io::stdin())?;
        let variable = |name| std::env::var(name).unwrap_or_default();
        let step = variable("BULLSWARM_STEP_ID");
        let is_our_goal = task.contains("Repair the duration helpers");
        self.announce()?;
        let reply = match step.as_str() {
            "fix-parser" => self.fix("parse.sh", FIXED_PARSE, "`parse` now reads decimals")?,
            "fix-format" => self.fix("format.sh", FIXED_FORMAT, "`format 2500` is now `2.5s`")?,
            "update-readme" if variable("BULLSWARM_ATTEMPT") == "1" => return self.hit_limit(),
            "update-readme" => self.document()?,
            "verify" | "verify-again" => self.review()?,
            _ if step.starts_with("planner.") && is_our_goal => self.plan(&step, &task)?,
            _ => {
                return Err(Error::failed("demo", "the scripted agent knows only the demo's goal"));
            }
        };
        let input = task.len() as u32 * (self.actions + 1);
        let output = reply.len() as u32 + 300 * self.actions;
        let usd = f64::from(input) * 3e-6 + f64::from(output) * 15e-6;
        emit(json!({
            "type": "result", "text": reply, "input": input, "output": output, "usd": usd,
        }))?;
        Ok(Exit::Success)
    }

    fn announce(&self) -> io::Result<()> {
        let (five_hour, week, days_left) = match self.pool.as_str() {
            "scripted-a" => (18, 35, 2),
            "scripted-b" => (64, 41, 4),
            _ => (7, 58, 3),
        };
        let now = Timestamp::now().as_second();
        let window = |used: u8, minutes: i64, left: i64| {
            json!({
                "used": used, "minutes": minutes, "resetsAt": now + left * 60,
            })
        };
        let (five_hour, week) =
            (window(five_hour, 300, 100), window(week, 7 * 1440, days_left * 1440));
        emit(json!({ "type": "start", "model": "scripted", "fiveHour": five_hour, "week": week }))
    }

    /// Reports a tool call as an agent CLI would: once when it starts, and once when it ends.
    fn act(
        &mut self,
        tool: &str,
        summary: &str,
        call: impl FnOnce() -> io::Result<(bool, String)>,
    ) -> io::Result<String> {
        self.actions += 1;
        let event = |status: &str, output: Option<&str>| {
            json!({
                "type": "action",
                "id": self.actions.to_string(),
                "tool": tool,
                "summary": summary,
                "status": status,
                "output": output,
            })
        };
        emit(event("running", None))?;
        std::thread::sleep(self.pace);
        let (ok, output) = call()?;
        emit(event(if ok { "completed" } else { "failed" }, Some(&output)))?;
        Ok(output)
    }

    fn read(&mut self, file: &str) -> io::Result<String> {
        self.act("read", file, || Ok((true, fs::read_to_string(file)?)))
    }

    fn edit(&mut self, file: &str, text: &str) -> io::Result<String> {
        self.act("edit", file, || fs::write(file, text).map(|()| (true, String::new())))
    }

    fn shell(&mut self, line: &str) -> io::Result<String> {
        self.act("shell", line, || {
            let output = Command::new("/bin/sh").args(["-c", line]).output()?;
            Ok((output.status.success(), String::from_utf8_lossy(&output.stdout).trim().to_owned()))
        })
    }

    fn fix(&mut self, file: &str, fixed: &str, what: &str) -> io::Result<String> {
        self.read("test.sh")?;
        self.read(file)?;
        self.shell("sh test.sh")?;
        self.edit(file, fixed)?;
        self.shell(&format!("sh -n {file}"))?;
        let tests = self.shell("sh test.sh")?;
        Ok(format!(
            "{what}.\n\n## Done\n\n- Added a case for fractions of a second to `{file}`.\n\
             - Ran the tests:\n\n```\n{tests}\n```\n"
        ))
    }

    fn hit_limit(&mut self) -> Outcome {
        self.read("README.md")?;
        let resets_at = Timestamp::now().as_second() + 1 + (self.pace * 4).as_secs() as i64;
        emit(json!({
            "type": "limit",
            "message": "You've hit your usage limit (scripted)",
            "resetsAt": resets_at,
            "input": 900,
            "output": 40,
            "usd": 0.0033,
        }))?;
        Ok(Exit::Failed)
    }

    fn document(&mut self) -> io::Result<String> {
        let readme = self.read("README.md")? + "\nDecimals work too: `parse 1.5s` prints `1500`.\n";
        self.edit("README.md", &readme)?;
        Ok("The README now has an example with decimals.".into())
    }

    fn review(&mut self) -> io::Result<String> {
        self.shell("sh test.sh")?;
        let mut verdict = |function: &str, input: &str, wanted: &str| {
            self.read(&format!("{function}.sh"))?;
            let got = self.shell(&format!(". ./{function}.sh; {function} {input}"))?;
            let concerns = Vec::from_iter(
                (got != wanted).then(|| format!("{function} {input} is {got}, not {wanted}")),
            );
            let status = if concerns.is_empty() { "passed" } else { "failed" };
            io::Result::Ok(json!({
                "status": status,
                "evidence": [format!("{function} {input} prints {got}")],
                "concerns": concerns,
            }))
        };
        let (parse, format) =
            (verdict("parse", "2.25s", "2250")?, verdict("format", "2500", "2.5s")?);
        let answer = json!({ "requirements": { "requirement-1": parse, "requirement-2": format } });
        Ok(format!(
            "The tests pass, so I tried inputs that they leave out.\n\n```json\n{answer:#}\n```"
        ))
    }

    fn plan(&mut self, turn: &str, task: &str) -> io::Result<String> {
        let both = ["requirement-1", "requirement-2"];
        let review = |id: &str, phase: &str, after: &[&str]| {
            json!({
                "id": id,
                "phase": phase,
                "dependsOn": after,
                "evidenceFor": both,
                "prompt": "Try inputs that test.sh leaves out.",
            })
        };
        let edit = |id: &str, phase: &str, lane: &str, file: &str, prompt: &str| {
            let affects = [both[usize::from(file == "format.sh")]];
            json!({
                "id": id, "phase": phase, "lane": lane, "files": [file], "affects": affects, "prompt": prompt,
            })
        };
        let mut decision = if task.contains("\"gaps\": []") {
            self.shell("sh test.sh")?;
            json!({ "kind": "complete", "summary": "Both requirements and the tests have passed" })
        } else if turn == "planner.1" {
            self.read("test.sh")?;
            self.read("parse.sh")?;
            json!({
                "kind": "program",
                "summary": "Implement, then verify independently",
                "reason": "The only failing test is a decimal that parse can't read",
                "program": { "steps": [
                    edit("fix-parser", "Implement", "build", "parse.sh",
                        "In parse.sh, accept decimals such as 1.5s. Run sh test.sh."),
                    edit("update-readme", "Implement", "chore", "README.md",
                        "Add an example with decimals to README.md."),
                    review("verify", "Verify", &["fix-parser", "update-readme"]),
                ] },
            })
        } else {
            self.read("format.sh")?;
            self.shell(". ./format.sh; format 2500")?;
            json!({
                "kind": "program",
                "summary": "Repair format, then re-check",
                "reason": "The tests are green, but the reviewer showed that format 2500 is 2500ms",
                "program": { "steps": [
                    edit("fix-format", "Repair", "build", "format.sh",
                        "In format.sh, make format 2500 print 2.5s. Run sh test.sh."),
                    review("verify-again", "Re-check", &["fix-format"]),
                ] },
            })
        };
        decision["schemaVersion"] = "bullswarm.workflow.planner-response.v2".into();
        let summary = decision["summary"].as_str().unwrap_or_default();
        Ok(format!("{summary}.\n\n```json\n{decision:#}\n```"))
    }
}
