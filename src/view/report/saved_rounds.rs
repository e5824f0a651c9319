//! The repair rounds that some of the Node tool's saved results have, and what they left open.

use serde_json::Value;

use super::{items, words};
use crate::view::units::dotted;

pub fn saved_rounds(result: &Value) -> Option<String> {
    let (rounds, open) =
        (&result["verifyRounds"], items(&result["callerDecision"]["requirements"]));
    if open.is_empty() && rounds["used"].as_u64()? < 2 {
        return None;
    }
    let standing = match (result["verified"] == true, open.is_empty()) {
        (true, true) => "verified",
        (true, false) => "verified, but some requirements were not judged — your decision:",
        (false, _) => "not verified — your decision:",
    };
    let mut lines =
        vec![format!("verify rounds {}/{} · {standing}", rounds["used"], rounds["max"])];
    for it in open {
        let [id, status, evidence, next] =
            ["id", "status", "evidence", "next"].map(|key| words(&it[key]));
        let when = if status.starts_with("not judged") {
            "".into()
        } else {
            format!(" in round {}", it["round"])
        };
        lines.push(format!("  {id} {status}{when} — {evidence}\n    next: {next}"));
    }
    lines.push("rounds:".into());
    lines.extend(items(&rounds["phases"]).iter().map(|phase| {
        let name = format!("  {} round {}", words(&phase["kind"]), phase["round"]);
        let pools = items(&phase["pools"]).iter().map(words).collect::<Vec<_>>().join(", ");
        dotted([&name, &format!("{}m", phase["wallMinutes"]), &pools, words(&phase["cost"])])
    }));
    Some(lines.join("\n"))
}
