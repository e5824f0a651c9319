//! How a run ended, for a person with a phone: what changed, the proof, and what needs them.

use jiff::Timestamp;

use super::handback::{Handback, Unfinished, Unresolved};
use super::labelled;
use super::result::loop_outcome;
use super::tally::Tally;
use super::workspace::{changes, kept_trees};
use crate::run::{Node, Run, Status, StepRun, Text};
use crate::view::units::{clock, dotted, elapsed};
use crate::view::{Commands, Mark, Observed, diff_stat, some_names};

/// Longer lists end in a count.
const ROWS: usize = 6;

/// `quota_left` has a few words on each pool that the run used.
pub fn text(seen: &Observed, commands: &Commands, quota_left: &[String]) -> String {
    let run = seen.run();
    let ended = run.finished_at.unwrap_or(run.updated_at());
    let changed = changes(run);
    let names = some_names(changed.files.iter().map(|file| &*file.path));
    let mut lines = labelled(&[
        ("outcome", &outcome(seen, ended)),
        ("reason", &seen.reason().unwrap_or_default()),
        ("changed", &dotted([diff_stat(&changed), names])),
        ("unattributed", &some_names(changed.unattributed.iter().map(|file| &*file.path))),
        ("branch", run.settings().branch.as_deref().unwrap_or_default()),
        ("proof", &proof(run)),
        ("quota left", &dotted(quota_left)),
    ]);
    lines.extend(at_most(run.steps().filter_map(early_return_line)));
    let kept = kept_trees(run).into_iter();
    let kept = kept.map(|(path, step)| format!("unmerged work of {step}: {}", path.display()));
    lines.extend(at_most(kept));
    let handback = Handback::new(run, seen.origin, commands);
    if !handback.is_empty() {
        lines.extend(handback_lines(handback, ended));
    }
    lines.join("\n")
}

fn outcome(seen: &Observed, ended: Timestamp) -> String {
    let run = seen.run();
    let verified = match (run.verified, run.gaps().next()) {
        (true, _) => "verified",
        (false, Some(_)) => "not verified",
        (false, None) => "",
    };
    let (took, cost) = (elapsed(run.started_at, ended), run.usage.money().unwrap_or_default());
    dotted([&seen.standing().to_string(), verified, &took, &cost])
}

fn proof(run: &Run) -> String {
    let unmet = run.nodes().iter().filter_map(|node| {
        let outcome = loop_outcome(node, node.looping()?);
        (outcome == "continued-unmet").then(|| format!("loop {} {outcome}", node.id))
    });
    dotted([Tally::of(run).line()].into_iter().chain(unmet))
}

fn early_return_line((node, step): (&Node, &StepRun)) -> Option<String> {
    let not_done = step.latest()?.judgement()?.returned_early.as_ref()?;
    let (mark, first) = (Mark::Partial.symbol(), Text::line(not_done.items.first()?, 160));
    Some(format!("{mark} {} returned early · {} not done · {first}", node.id, not_done.count))
}

fn handback_lines(mut handback: Handback, now: Timestamp) -> Vec<String> {
    handback.unfinished.sort_by_key(|it| it.status != Status::Failed);
    let mut lines = at_most(handback.unfinished.iter().map(|step| unfinished_line(step, now)));
    lines.extend(at_most(handback.unresolved_requirements.iter().map(requirement_line)));
    let unread = handback.unread_steering.iter().map(|it| Text::line(&it.message, 200));
    lines.extend(at_most(unread.map(|message| format!("unread steering: {message}"))));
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
    lines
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
