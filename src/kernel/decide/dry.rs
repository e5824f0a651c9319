//! Dry loops: review, fix what was found, and stop when reviews stop finding things.

use std::collections::HashSet;

use crate::program::{self, Dry, LowYield};
use crate::run::{Index, Node, RoundFindings, Run, Text};

/// The loop's members on either side of its review.
struct Sides {
    before: HashSet<Index>,
    after: HashSet<Index>,
}

impl Sides {
    fn of(run: &Run, dry: &Dry) -> Self {
        let reach = |links: fn(&Node) -> &Vec<Index>| {
            let mut reached = HashSet::new();
            let mut stack = Vec::from_iter(run.index_of(&dry.step));
            while let Some(index) = stack.pop() {
                let node = &run.nodes()[index];
                let fellow = |other: &&Index| run.nodes()[**other].container == node.container;
                stack.extend(links(node).iter().filter(fellow).filter(|&&it| reached.insert(it)));
            }
            reached
        };
        Self { before: reach(|node| &node.needs), after: reach(|node| &node.dependents) }
    }
}

fn writes(run: &Run, index: Index) -> bool {
    run.nodes()[index].step().is_some_and(|step| step.def.lane.writes())
}

/// Why this member has nothing to do in the present round.
pub fn skip(run: &Run, node: &Node) -> Option<Text> {
    let (loop_node, looping, dry) = run.dry_loop_of(node)?;
    let (index, sides) = (run.index_of(&node.id)?, Sides::of(run, dry));
    let found_work = run.findings(loop_node)?.rounds.last().map(RoundFindings::has_work);
    if sides.after.contains(&index) {
        return (!found_work?).then(|| "the review found nothing to fix".into());
    }
    if !sides.before.contains(&index) || looping.round() == 1 {
        return None;
    }
    if writes(run, index) && sides.after.iter().any(|&member| writes(run, member)) {
        return Some("it runs in round 1 only, as a fixer follows the review".into());
    }
    (!found_work?).then(|| "the last review found nothing to fix".into())
}

/// Why the loop is done, at the end of a round.
pub fn passes(run: &Run, node: &Node, dry: &Dry) -> Option<Text> {
    let rounds = run.findings(node)?.rounds;
    let areas = program::all_areas(&run.node(&dry.step)?.step()?.def, dry);
    let cover = |rounds: &[RoundFindings]| {
        areas.iter().all(|area| rounds.iter().any(|round| round.areas.contains(area)))
    };

    let clean = rounds.iter().rev().take_while(|round| round.is_clean()).count();
    if clean >= dry.dry as usize && cover(&rounds[rounds.len() - clean..]) {
        return Some(format!("dry: nothing to fix in the last {}", plural_rounds(clean)).into());
    }

    let LowYield::On { max, rounds: span } = dry.low_yield else { return None };
    let sides = Sides::of(run, dry);
    let has_fixer = |side: &HashSet<Index>| side.iter().any(|&member| writes(run, member));
    // With the only fixer ahead of the review, the last findings would never be fixed.
    if has_fixer(&sides.before) && !has_fixer(&sides.after) {
        return None;
    }
    let recent = &rounds[rounds.len().checked_sub(span)?..];
    let is_quiet =
        |it: &RoundFindings| it.new.len() <= max && it.still_open.is_empty() && !it.incomplete;
    let found: usize = recent.iter().map(|round| round.new.len()).sum();
    let why = || format!("yield: only {found} new in the last {}", plural_rounds(span)).into();
    (found > 0 && recent.iter().all(is_quiet) && cover(recent)).then(why)
}

fn plural_rounds(count: usize) -> String {
    if count == 1 { "round".into() } else { format!("{count} rounds") }
}
