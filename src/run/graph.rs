//! The nodes, their links, and indexes that keep each scheduling decision cheap.

use std::cmp::Reverse;
use std::collections::{BTreeSet, HashMap};

use jiff::Timestamp;

use super::{Body, Index, Node, Status, Text, Transition};
use crate::program::Id;

/// The record being applied.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Moment {
    pub sequence: u64,
    pub at: Timestamp,
}

/// How many of some nodes are open, and how many are broken.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
struct Count {
    open: usize,
    broken: usize,
}

impl Count {
    fn add(&mut self, status: Status) {
        self.open += usize::from(status.is_open());
        self.broken += usize::from(status.is_broken());
    }

    fn replace(&mut self, from: Status, to: Status) {
        self.add(to);
        self.open -= usize::from(from.is_open());
        self.broken -= usize::from(from.is_broken());
    }
}

/// What the kernel owes a node. The order of the variants is the order of service.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Turn {
    /// A decision that takes no worker.
    Due,
    /// A worker, longest chain first.
    Ready(Reverse<u32>),
    Asleep(Timestamp),
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
struct Links {
    needs: Count,
    members: Count,
    turn: Option<Turn>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Graph {
    pub nodes: Vec<Node>,
    pub transitions: Vec<Transition>,
    pub now: Moment,
    pub gates: Vec<Index>,
    by_id: HashMap<Id, Index>,
    links: Vec<Links>,
    turns: BTreeSet<(Turn, Index)>,
}

impl Graph {
    pub fn index_of(&self, id: &str) -> Option<Index> {
        self.by_id.get(id).copied()
    }

    pub fn due(&self) -> Option<Index> {
        self.turns.first().filter(|(turn, _)| *turn == Turn::Due).map(|&(_, index)| index)
    }

    pub fn ready(&self) -> impl Iterator<Item = Index> {
        let from = (Turn::Ready(Reverse(u32::MAX)), 0);
        self.turns.range(from..(Turn::Asleep(Timestamp::MIN), 0)).map(|&(_, index)| index)
    }

    pub fn asleep(&self) -> impl Iterator<Item = (Timestamp, Index)> {
        let sleepers = self.turns.range((Turn::Asleep(Timestamp::MIN), 0)..);
        sleepers.filter_map(|&(turn, index)| match turn {
            Turn::Asleep(until) => Some((until, index)),
            _ => None,
        })
    }

    /// Adds a node without links. [`Graph::relink`] or [`Graph::adopt`] gives it some.
    pub fn push(&mut self, id: Id, body: Body) -> Index {
        let index = self.nodes.len();
        self.by_id.insert(id.clone(), index);
        self.links.push(Links::default());
        self.gates.extend(matches!(body, Body::Gate(_)).then_some(index));
        self.nodes.push(Node {
            id,
            status: Status::Pending,
            since: self.now.at,
            since_sequence: self.now.sequence,
            failure: None,
            body,
            needs: Vec::new(),
            dependents: Vec::new(),
            container: None,
            members: Vec::new(),
            chain: 1,
        });
        index
    }

    /// Makes a new node a child of the step `group`.
    pub fn adopt(&mut self, group: Index, child: Index) {
        self.nodes[child].container = Some(group);
        self.nodes[child].chain = self.nodes[group].chain;
        self.nodes[group].members.push(child);
        self.links[group].members.add(self.nodes[child].status);
    }

    /// Changes a node's status, and whatever follows from that without a decision.
    pub fn set(&mut self, index: Index, to: Status, reason: Option<Text>) {
        let mut touched = Vec::new();
        self.change(index, to, reason, &mut touched);
        self.refresh(index);
        self.settle(touched);
    }

    fn settle(&mut self, mut touched: Vec<Index>) {
        while let Some(index) = touched.pop() {
            if let Some(to) = self.reopened(index) {
                self.change(index, to, Some("what it waits for changed".into()), &mut touched);
            }
            self.refresh(index);
        }
    }

    fn change(&mut self, index: Index, to: Status, reason: Option<Text>, touched: &mut Vec<Index>) {
        let node = &mut self.nodes[index];
        let from = std::mem::replace(&mut node.status, to);
        if from == to {
            return;
        }
        let Moment { sequence, at } = self.now;
        (node.since, node.since_sequence) = (at, sequence);
        if !to.is_broken() {
            node.failure = None;
        }
        self.transitions.push(Transition { node: index, from, to, at, sequence, reason });
        for &dependent in &node.dependents {
            self.links[dependent].needs.replace(from, to);
        }
        if let Some(container) = node.container {
            self.links[container].members.replace(from, to);
        }
        touched.extend(node.dependents.iter().chain(&node.members).chain(&node.container));
    }

    /// The status that a node goes back to, because the reason for its present one is gone.
    fn reopened(&self, index: Index) -> Option<Status> {
        let node = &self.nodes[index];
        let Links { needs, members, .. } = self.links[index];
        if node.has_begun() {
            let has_work = members.open > 0;
            return match node.status {
                Status::Failed | Status::Blocked if has_work || members.broken == 0 => {
                    Some(Status::Running)
                }
                Status::Succeeded | Status::Waiting | Status::Cancelled if has_work => {
                    Some(Status::Running)
                }
                _ => None,
            };
        }
        let is_gate = matches!(node.body, Body::Gate(_));
        match node.status {
            Status::Blocked if self.blocker(index).is_none() => Some(Status::Pending),
            Status::Waiting if is_gate && needs.open + needs.broken > 0 => Some(Status::Pending),
            _ => None,
        }
    }

    /// The broken node that keeps this one from starting.
    pub fn blocker(&self, index: Index) -> Option<Index> {
        let node = &self.nodes[index];
        if self.links[index].needs.broken > 0 {
            return node.needs.iter().copied().find(|&need| self.nodes[need].status.is_broken());
        }
        let never_began = |container: &Node| container.status.is_broken() && !container.has_begun();
        node.container.filter(|&container| never_began(&self.nodes[container]))
    }

    /// It is a child from an earlier expansion, and its parent has since passed without one.
    pub fn is_left_over(&self, index: Index) -> bool {
        let parent = self.nodes[index].container.map(|container| &self.nodes[container]);
        parent.is_some_and(|parent| parent.status == Status::Succeeded && !parent.has_begun())
    }

    fn turn(&self, index: Index) -> Option<Turn> {
        let node = &self.nodes[index];
        let Links { needs, members, .. } = self.links[index];
        let step = node.step();
        if !node.status.is_open() || step.is_some_and(|step| step.live().is_some()) {
            return None;
        }
        if node.status == Status::Running {
            return (members.open == 0).then_some(Turn::Due);
        }
        if node.status == Status::Waiting && step.is_none() {
            return None;
        }
        if self.blocker(index).is_some() || self.is_left_over(index) {
            return Some(Turn::Due);
        }
        let let_in = node.container.is_none_or(|it| self.nodes[it].status == Status::Running);
        if needs.open > 0 || !let_in {
            return None;
        }
        Some(match step.filter(|step| !step.is_group()).map(|step| &step.asleep) {
            None => Turn::Due,
            Some(None) => Turn::Ready(Reverse(node.chain)),
            Some(Some((until, _))) => Turn::Asleep(*until),
        })
    }

    /// Files the node under what it is owed now.
    pub fn refresh(&mut self, index: Index) {
        let turn = self.turn(index);
        if let Some(old) = std::mem::replace(&mut self.links[index].turn, turn) {
            self.turns.remove(&(old, index));
        }
        self.turns.extend(turn.map(|turn| (turn, index)));
    }

    /// Derives every link from the definitions, after the program changed.
    pub fn relink(&mut self) {
        let all = 0..self.nodes.len();
        for node in &mut self.nodes {
            let is_child = node.step().is_some_and(|step| step.item.is_some());
            node.container = node.container.filter(|_| is_child);
            node.needs.clear();
            node.dependents.clear();
            node.members.clear();
        }
        let present: Vec<_> =
            all.clone().filter(|&index| self.nodes[index].status != Status::Removed).collect();
        for &index in &present {
            let members = self.nodes[index].looping().map(|it| self.resolve(&it.def.steps));
            for member in members.unwrap_or_default() {
                self.nodes[member].container = Some(index);
            }
        }
        for index in all.clone() {
            if let Some(container) = self.nodes[index].container {
                self.nodes[container].members.push(index);
            }
        }
        for &index in &present {
            self.link_dependencies(index);
        }
        self.measure_chains();
        for index in all.clone() {
            let node = &self.nodes[index];
            (self.links[index].needs, self.links[index].members) =
                (self.count(&node.needs), self.count(&node.members));
        }
        self.settle(all.collect());
    }

    fn resolve(&self, ids: &[Id]) -> Vec<Index> {
        ids.iter().filter_map(|id| self.index_of(id)).collect()
    }

    fn count(&self, indexes: &[Index]) -> Count {
        let mut count = Count::default();
        indexes.iter().for_each(|&index| count.add(self.nodes[index].status));
        count
    }

    fn link_dependencies(&mut self, index: Index) {
        let needs = match &self.nodes[index].body {
            Body::Step(step) if step.item.is_none() => self.resolve(&step.def.depends_on),
            Body::Gate(gate) => self.resolve(&gate.depends_on),
            _ => Vec::new(),
        };
        let container = self.nodes[index].container;
        for need in needs {
            let outside = container.filter(|_| self.nodes[need].container != container);
            let waiter = outside.unwrap_or(index);
            if outside.is_none() || !self.nodes[waiter].needs.contains(&need) {
                self.nodes[waiter].needs.push(need);
                self.nodes[need].dependents.push(waiter);
            }
        }
    }

    /// Sets each node's `chain`, walking back from the nodes that nothing waits for.
    fn measure_chains(&mut self) {
        let mut unmeasured: Vec<_> = self.nodes.iter().map(|node| node.dependents.len()).collect();
        let mut stack: Vec<_> = (0..self.nodes.len()).filter(|&it| unmeasured[it] == 0).collect();
        while let Some(index) = stack.pop() {
            let node = &self.nodes[index];
            let own =
                node.looping().map_or(usize::from(node.step().is_some()), |_| node.members.len());
            let after = node.dependents.iter().map(|&it| self.nodes[it].chain).max();
            for &need in &node.needs {
                unmeasured[need] -= 1;
                if unmeasured[need] == 0 {
                    stack.push(need);
                }
            }
            self.nodes[index].chain = own as u32 + after.unwrap_or(0);
        }
        // What follows a loop follows its members too, and a child stands where its parent does.
        for index in 0..self.nodes.len() {
            let Some(container) = self.nodes[index].container else { continue };
            let Node { chain, members, .. } = &self.nodes[container];
            let own = self.nodes[container].looping().map_or(1, |_| members.len() as u32);
            self.nodes[index].chain += chain.saturating_sub(own);
        }
    }
}
