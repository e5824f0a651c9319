//! What a loop tells its members about the rounds so far.

use serde_json::{Value, json};

use super::{Task, bullets, fenced, handoff, section};

use crate::run::{Attempt, Text};

const MAX_INLINE_ANSWER_BYTES: usize = 4 << 10;
const MAX_FINDING_CHARS: usize = 1_500;
const MAX_FINDINGS_BYTES: usize = 24_000;

pub fn previous_round(task: &Task) -> Option<String> {
    let (loop_node, looping) = task.run.loop_of(task.node)?;
    let previous = looping.round().checked_sub(1).filter(|&round| round > 0)?;
    // A dry loop's reviewer judges the work afresh, and never hears a fixer's account.
    if task.is_dry_review() {
        return None;
    }
    let (round, most) = (looping.round(), looping.max_rounds());
    let mut text = format!("This is round {round} of at most {most}. Round {previous} left:\n\n");
    for (node, step) in task.run.leaves(loop_node) {
        let Some(attempt) = step.attempts.iter().rfind(|it| looping.round_of(it) == previous)
        else {
            continue;
        };
        let mut entry = task.artifact(node, Some(attempt));
        let mut facts = Vec::new();
        if !task.is_blind_to(node) {
            if let Some(answer) =
                attempt.answer().filter(|it| it.to_string().len() <= MAX_INLINE_ANSWER_BYTES)
            {
                entry["answer"] = answer.clone();
            }
            if step.def.run.is_some() || !attempt.evidence().is_empty() {
                entry["checksPassed"] = json!(attempt.checks_passed());
            }
            facts.extend(handoff::failed_checks(attempt).chain(shell_output(attempt)));
        }
        text += &(fenced(&entry) + &bullets(facts));
    }
    Some(section("Previous round", &text))
}

fn shell_output(attempt: &Attempt) -> Option<String> {
    let tail = attempt.worked().filter(|_| attempt.start.pick.is_none())?.notes.first()?;
    Some(format!("Its output ended:\n{}", super::quoted(tail)))
}

/// In a dry loop: the known titles for a reviewer, or the findings for a fixer.
pub fn findings(task: &Task) -> Option<String> {
    let findings = task.run.findings(task.run.loop_of(task.node)?.0)?;
    if task.is_dry_review() {
        let lists = [&findings.known, &findings.below_floor, &findings.out_of_scope];
        let titles = lists.into_iter().flat_map(|titles| titles.values());
        let titles = Some(bullets(titles.map(Text::to_string))).filter(|list| !list.is_empty())?;
        let rule = "Earlier rounds reported these. Report one again only if it is still wrong, under the same \
                    title and with `stillOpen: true`.";
        return Some(section("Known findings", &format!("{rule}\n\n{titles}")));
    }
    let round =
        findings.rounds.last().filter(|round| task.def().lane.writes() && round.has_work())?;
    let all: Vec<&Value> =
        round.still_open.iter().chain(&round.new).chain(&round.below_floor).collect();
    let mut room = MAX_FINDINGS_BYTES;
    let lines =
        all.iter().map(|finding| Text::line(&finding.to_string(), MAX_FINDING_CHARS).to_string());
    let mut shown: Vec<_> = lines
        .take_while(|line| room.checked_sub(line.len()).map(|left| room = left).is_some())
        .collect();
    if shown.len() < all.len() {
        shown.push(format!("{} more are in the review's answer file", all.len() - shown.len()));
    }
    Some(section("Findings to fix", &bullets(shown)))
}
