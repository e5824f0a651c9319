use std::time::Duration;

use serde_json::{Value, json};

use super::{ControlError, Following, commands};
use crate::kernel::request::find;
use crate::run::{Run, RunStatus};
use crate::store::RunDir;
use crate::view::receipt;

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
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
pub fn wait(dir: &RunDir, ids: &[String], limit: Duration) -> Result<Waited, ControlError> {
    let mut following = Following::open(dir)?;
    ids.iter().try_for_each(|id| find(&following.run, id).map(drop))?;
    let all_settled = |run: &Run| match ids {
        [] => run.status.is_finished(),
        ids => ids.iter().filter_map(|id| run.node(id)).all(receipt::is_settled),
    };
    let status = match following.until(limit, all_settled)? {
        _ if all_settled(&following.run) => WaitStatus::Settled,
        true => WaitStatus::Stopped,
        false => WaitStatus::Timeout,
    };
    let run = &following.run;
    let describe = |node| receipt::waited(run, dir, node, commands());
    let keys = json!({
        "status": status.to_string(),
        "run": {
            "status": if following.kernel_died() { RunStatus::Interrupted } else { run.status },
            "reason": run.reason,
        },
        "nodes": Value::from_iter(ids.iter().filter_map(|id| run.node(id)).map(describe)),
        "loops": Value::from_iter(run.nodes().iter().filter(|it| it.looping().is_some()).map(describe)),
        "waitingFor": Value::from_iter(run.waiting_for().map(describe)),
        "next": following.next_command(),
    });
    let document = receipt::document("workflow-wait", run, keys);
    Ok(Waited { status, document, run: following.run })
}
