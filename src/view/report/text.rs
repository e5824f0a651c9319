//! How a run ended, for a person with a phone: what changed, the proof, and what needs them.

use jiff::Timestamp;
use serde_json::Value;

use super::handback::{Handback, Unfinished, Unresolved};
use super::result::loop_outcome;
use super::tally::Tally;
use super::workspace::{changes, kept_trees};
use super::{items, words};
use crate::run::{Status, Text};
use crate::view::units::{clock, dotted, elapsed};
use crate::view::{Commands, Mark, Observed, diff_stat, some_names};

/// Longer lists end in a count.
const ROWS: usize = 6;

/// `quota_left` has a few words on each pool that the run used.
pub fn text(seen: &Observed, commands: &Commands, quota_left: &[String]) -> String {
    let run = seen.run();
    let verified = match (run.verified, run.gaps().next()) {
        (true, _) => "verified",
        (false, Some(_)) => "not verified",
        (false, None) => "",
    };
    let now = run.finished_at.unwrap_or(run.updated_at());
    let took = elapsed(run.started_at, now);
    let changed = changes(run);
    let unmet = run.nodes().iter().filter_map(|node| {
        let outcome = loop_outcome(node, node.looping()?);
        (outcome == "continued-unmet").then(|| format!("loop {} {outcome}", node.id))
    });
    let facts = [
        (
            "outcome",
            dotted([
                &seen.standing().to_string(),
                verified,
                &took,
                &run.usage.money().unwrap_or_default(),
            ]),
        ),
        ("reason", seen.reason().unwrap_or_default().to_string()),
        (
            "changed",
            dotted([diff_stat(&changed), some_names(changed.files.iter().map(|it| &*it.path))]),
        ),
        ("unattributed", some_names(changed.unattributed.iter().map(|it| &*it.path))),
        ("branch", run.settings().branch.clone().unwrap_or_default()),
        ("proof", dotted([Tally::of(run).line()].into_iter().chain(unmet))),
        ("quota left", dotted(quota_left)),
    ];
    let known = facts.into_iter().filter(|(_, value)| !value.is_empty());
    let mut lines: Vec<_> = known.map(|(name, value)| format!("{name}: {value}")).collect();

    let early = run.steps().filter_map(|(node, step)| {
        let not_done = step.latest()?.judgement()?.returned_early.as_ref()?;
        let first = Text::line(not_done.items.first()?, 160);
        Some(format!(
            "{} {} returned early · {} not done · {first}",
            Mark::Partial.symbol(),
            node.id,
            not_done.count
        ))
    });
    lines.extend(at_most(early));
    let kept = kept_trees(run).into_iter();
    lines.extend(at_most(
        kept.map(|(path, step)| format!("unmerged work of {step}: {}", path.display())),
    ));

    let mut handback = Handback::new(run, seen.origin, commands);
    if handback.is_empty() {
        return lines.join("\n");
    }
    handback.unfinished.sort_by_key(|it| it.status != Status::Failed);
    lines.extend(at_most(handback.unfinished.iter().map(|step| unfinished_line(step, now))));
    lines.extend(at_most(handback.unresolved_requirements.iter().map(requirement_line)));
    let unread = handback.unread_steering.iter();
    lines.extend(at_most(
        unread.map(|it| format!("unread steering: {}", Text::line(&it.message, 200))),
    ));
    lines.push("your call:".into());
    for (key, command) in &handback.options {
        let label = match *key {
            "rerunReview" => "rerun",
            "acceptRequirement" => "accept",
            "takeOver" => "take over",
            key => key,
        };
        lines.push(format!("  {label} ({}):\n    {command}", handback.option_notes[key]));
    }
    lines.join("\n")
}

/// The repair rounds that some of the Node tool's saved results have, and what they left open.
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

fn at_most(lines: impl Iterator<Item = String>) -> Vec<String> {
    let mut lines: Vec<_> = lines.collect();
    if lines.len() > ROWS {
        let more = lines.split_off(ROWS - 1).len();
        lines.push(format!("  and {more} more"));
    }
    lines
}

fn unfinished_line(step: &Unfinished, now: Timestamp) -> String {
    let kind = step.failure_kind.filter(|_| step.status == Status::Failed);
    dotted([
        format!("{} {} {}", Mark::from(step.status).symbol(), step.id, step.status),
        kind.map(|kind| kind.to_string()).unwrap_or_default(),
        step.why.as_ref().map(|why| Text::line(why, 200).to_string()).unwrap_or_default(),
        if step.evidence_not_run { "evidence not run".into() } else { String::new() },
        step.retry_after.map(|at| format!("back at {}", clock(at, now))).unwrap_or_default(),
    ])
}

fn requirement_line(Unresolved { id, status, why, accepted }: &Unresolved) -> String {
    let why = accepted
        .as_ref()
        .map_or(why.to_string(), |reason| format!("accepted by choice \"{reason}\""));
    dotted([format!("requirement {id}: {status}"), why])
}
