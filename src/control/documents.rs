//! Requests whose answers are documents, for the command line and MCP alike.

use std::time::Duration;

use serde_json::{Value, json};

use super::{Answer, ControlError, Following, commands};
use crate::kernel::request::find;
use crate::run::{Request, Run};
use crate::store::RunDir;
use crate::view::receipt;

impl Answer {
    /// What happened, in a sentence and as a document.
    pub fn describe(&self, request: &Request) -> (String, Value) {
        let run = self.run();
        let queued =
            || ("queued: the kernel has not answered yet, and will apply it".into(), json!({}));
        let (words, keys) =
            self.event.as_ref().map_or_else(queued, |event| receipt::effect(run, event));
        let common = json!({
            "status": if self.event.is_some() { "applied" } else { "queued" },
            "requestId": self.request_id,
            "appliedBy": self.event.as_ref().map(|_| self.applied_by),
            "programRevision": run.revision,
            "reopened": self.reopened && self.event.is_some(),
            "paused": run.pausing,
            "relaunch": self.relaunched.map(|pid| json!({ "pid": pid })),
            "next": receipt::next_command(run, &commands()),
        });
        (words, receipt::merged(receipt::document(receipt::action_of(request), run, common), keys))
    }
}

pub fn cancelled(run: &Run, already_finished: bool) -> Value {
    let keys = json!({
        "schemaVersion": "bullswarm.workflow.cancel.v1",
        "alreadyFinished": already_finished,
        "finalized": run.status.is_finished(),
        "status": if run.cancelling { "stopping".into() } else { run.status.to_string() },
        "next": receipt::next_command(run, &commands()),
    });
    receipt::document("cancel", run, keys)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum WaitStatus {
    Settled,
    /// The run came to rest before they did.
    Stopped,
    Timeout,
}

pub struct Waited {
    pub status: WaitStatus,
    pub run: Run,
    pub document: Value,
}

/// Waits for these nodes to settle or, without any, for the run to come to rest.
pub async fn wait(dir: &RunDir, ids: &[String], limit: Duration) -> Result<Waited, ControlError> {
    let mut following = Following::drivable(dir)?;
    ids.iter().try_for_each(|id| find(&following.run, id).map(drop))?;
    let all_settled = |run: &Run| match ids {
        [] => run.status.is_finished(),
        ids => ids.iter().filter_map(|id| run.node(id)).all(receipt::is_settled),
    };
    let in_time = following.until(limit, all_settled).await?;
    let died = following.run.status.needs_kernel() && following.is_at_rest();
    let (run, commands) = (following.run, commands());
    let status = match in_time {
        _ if all_settled(&run) => WaitStatus::Settled,
        true => WaitStatus::Stopped,
        false => WaitStatus::Timeout,
    };
    let describe = |node| receipt::waited(&run, dir, node, &commands);
    let resume = || commands.workflow(&["resume", &run.start.short_id]);
    let keys = json!({
        "status": status,
        "run": {
            "status": if died { "interrupted".into() } else { run.status.to_string() },
            "reason": run.reason,
        },
        "nodes": ids.iter().filter_map(|id| run.node(id)).map(describe).collect::<Vec<_>>(),
        "loops": run.nodes().iter().filter(|it| it.looping().is_some()).map(describe).collect::<Vec<_>>(),
        "waitingFor": run.waiting_for().map(describe).collect::<Vec<_>>(),
        "next": if died { resume() } else { receipt::next_command(&run, &commands) },
    });
    Ok(Waited { status, document: receipt::document("workflow-wait", &run, keys), run })
}
