//! Runs the `notify` command of config.toml when a run needs its user, or ends.

use std::process::Stdio;
use std::time::Duration;

use jiff::Timestamp;
use serde_json::json;
use tokio::io::AsyncWriteExt;
use tokio::process::Command;
use tokio::task::JoinSet;

use crate::run::{Event, Record, Role, Run, Status};

/// A command that hangs may delay the kernel's exit by this much.
const PATIENCE: Duration = Duration::from_secs(10);

pub struct Notifier {
    line: Option<String>,
    /// The end of the limit that was last reported, so that the steps behind it make no more noise.
    last_limit: Option<Timestamp>,
    running: JoinSet<()>,
}

impl Notifier {
    pub fn new(line: Option<String>) -> Self {
        Self { line, last_limit: None, running: JoinSet::new() }
    }

    pub fn consider(&mut self, run: &Run, record: &Record) {
        let Some(line) = self.line.clone() else { return };
        let Some(message) = self.news(run, &record.event) else { return };
        let mut document = json!(record);
        document["runId"] = json!(run.start.run_id);
        document["shortId"] = json!(run.start.short_id);
        document["goal"] = json!(run.start.goal);
        document["message"] = json!(message);
        self.running.spawn(async move {
            let told = tokio::time::timeout(PATIENCE, tell(&line, format!("{document}\n"))).await;
            match told {
                Ok(Ok(status)) if status.success() => {}
                Ok(Ok(status)) => eprintln!("the notify command failed: {status}"),
                Ok(Err(error)) => eprintln!("the notify command did not start: {error}"),
                Err(_) => {
                    eprintln!("the notify command was stopped after {} s", PATIENCE.as_secs())
                }
            }
        });
    }

    fn news(&mut self, run: &Run, event: &Event) -> Option<String> {
        let mut is_new_limit = |until| self.last_limit.replace(until) != Some(until);
        Some(match event {
            Event::GateWaiting { id } => format!("gate {id} waits for you"),
            Event::LoopOutOfRounds { id } => format!("loop {id} is out of rounds"),
            Event::AttemptStalled { action_id, restart: false } => {
                format!("{action_id} has gone silent")
            }
            Event::StepWaiting { until, .. } if is_new_limit(*until) => {
                format!("no pool is free until {until}")
            }
            Event::StepFinished(end) if end.status == Status::Failed => {
                // A parent only repeats its children's news, and the planner's ends the run anyway.
                run.node(&end.action_id)?
                    .step()
                    .filter(|step| !step.expanded && step.role == Role::Work)?;
                let failure =
                    end.failure.as_ref().filter(|it| it.retry_after.is_none_or(is_new_limit))?;
                format!("{} failed: {}", end.action_id, failure.message)
            }
            Event::RunFinished { status, reason, .. } => format!("{status}: {reason}"),
            Event::RunInterrupted { why } => format!("interrupted: {why}"),
            _ => return None,
        })
    }

    pub async fn finish(&mut self) {
        while self.running.join_next().await.is_some() {}
    }
}

async fn tell(line: &str, document: String) -> std::io::Result<std::process::ExitStatus> {
    let mut command = Command::new("/bin/sh");
    command.args(["-c", line]).stdin(Stdio::piped()).stdout(Stdio::null()).kill_on_drop(true);
    let mut child = command.spawn()?;
    if let Some(mut stdin) = child.stdin.take() {
        // A command need not read its input.
        let _ = stdin.write_all(document.as_bytes()).await;
    }
    child.wait().await
}
