//! How a run's nodes are grouped on screen.

use std::collections::HashMap;

use indexmap::IndexMap;
use indexmap::map::Entry;
use serde::Serialize;

use super::{Mark, Observed, Outcome};
use crate::program::Id;
use crate::run::{Body, Index, Node, Role, Run, Status, Text};

/// Each phase's nodes, in the order shown. A gate is a phase of its own; the planner is in none.
#[derive(Clone, Debug, Default)]
pub struct Phases {
    members: IndexMap<Text, Vec<Index>>,
    place_of: HashMap<Index, usize>,
}

impl Phases {
    pub fn of(run: &Run) -> Self {
        let mut plan_of = HashMap::new();
        let parts = run.plans();
        for (number, part) in parts.enumerate() {
            plan_of.extend(part.steps.iter().map(|step| (&step.id, number + 1)));
        }
        let nodes = || run.nodes().iter().enumerate().filter(|it| it.1.status != Status::Removed);
        let mut members: IndexMap<Text, Vec<Index>> = IndexMap::new();
        for (index, node) in nodes().filter(|(_, node)| run.declared(node).id == node.id) {
            if let Some(name) = phase_name(run, node, &plan_of) {
                let children = node.members.iter().filter(|_| node.step().is_some());
                let children = children.filter(|&&it| run.nodes()[it].status != Status::Removed);
                members.entry(name).or_default().extend([&index].into_iter().chain(children));
            }
        }
        // Gates are declared after every step, so each moves up to what it holds back.
        for (index, gate) in nodes().filter(|(_, node)| matches!(node.body, Body::Gate(_))) {
            let holds = |nodes: &Vec<Index>| nodes.iter().any(|it| gate.dependents.contains(it));
            let follows = |nodes: &Vec<Index>| nodes.iter().any(|it| gate.needs.contains(it));
            let after = members.values().rposition(follows).map(|place| place + 1);
            let place = after.or(members.values().position(holds)).unwrap_or(members.len());
            // A phase may have been given the same name, and then holds the gate too.
            match members.entry(format!("Gate {}", gate.id).into()) {
                Entry::Occupied(mut phase) => phase.get_mut().push(index),
                Entry::Vacant(phase) => drop(phase.shift_insert(place, vec![index])),
            }
        }
        let places = members.values().enumerate();
        let place_of = places.flat_map(|(place, nodes)| nodes.iter().map(move |&it| (it, place)));
        Self { place_of: place_of.collect(), members }
    }

    pub fn iter(&self) -> impl Iterator<Item = (&Text, &[Index])> {
        self.members.iter().map(|(name, nodes)| (name, &nodes[..]))
    }

    pub fn holding(&self, node: Index) -> Option<(&Text, &[Index])> {
        let (name, nodes) = self.members.get_index(*self.place_of.get(&node)?)?;
        Some((name, nodes))
    }
}

fn phase_name(run: &Run, node: &Node, plan_of: &HashMap<&Id, usize>) -> Option<Text> {
    let step = match &node.body {
        Body::Step(step) => step,
        Body::Gate(_) => return None,
        Body::Loop(_) => return phase_name(run, &run.nodes()[*node.members.last()?], plan_of),
    };
    Some(match (step.role, &step.def.phase, run.loop_of(node), plan_of.get(&node.id)) {
        (Role::Planner, ..) => return None,
        (_, Some(phase), ..) => Text::line(phase, 80),
        (Role::Scout, ..) => "Scout".into(),
        (Role::Check, ..) => "Checks".into(),
        (_, _, Some((looping, _)), _) => Text::from(&*looping.id),
        (.., Some(number)) => format!("Plan {number}").into(),
        _ => "Steps".into(),
    })
}

/// How many of the steps among `nodes` succeeded, and how many there are.
pub fn progress<'a>(nodes: impl IntoIterator<Item = &'a Node>) -> (usize, usize) {
    let is_work = |node: &&Node| {
        let step = node.step().filter(|_| node.status != Status::Removed);
        step.is_some_and(|step| step.role != Role::Planner && node.members.is_empty())
    };
    nodes.into_iter().filter(is_work).fold((0, 0), |(ok, total), node| {
        (ok + usize::from(node.status == Status::Succeeded), total + 1)
    })
}

#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct PhaseView {
    pub name: Text,
    pub mark: Mark,
    pub steps_ok: usize,
    pub steps_total: usize,
    /// The present and the last round of the loop in it.
    pub round: Option<(u32, u32)>,
    pub steps: Vec<Id>,
}

impl PhaseView {
    pub fn all(seen: &Observed) -> Vec<Self> {
        seen.story.phases().iter().map(|(name, members)| Self::new(seen, name, members)).collect()
    }

    fn new(seen: &Observed, name: &Text, members: &[Index]) -> Self {
        let nodes = || members.iter().map(|&index| &seen.run().nodes()[index]);
        let marks: Vec<_> = nodes().map(|node| Outcome::observed(seen, node).mark).collect();
        let first_of = [Mark::Active, Mark::Waiting, Mark::Failed, Mark::Blocked, Mark::Pending];
        let mark = first_of.into_iter().find(|mark| marks.contains(mark)).unwrap_or(Mark::Done);
        let (steps_ok, steps_total) = progress(nodes());
        let looping = nodes().filter_map(Node::looping).find(|it| it.round() > 0);
        Self {
            name: name.clone(),
            mark,
            steps_ok,
            steps_total,
            round: looping.map(|it| (it.round(), it.max_rounds())),
            steps: nodes().map(|node| node.id.clone()).collect(),
        }
    }
}
