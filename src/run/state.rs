//! A run, and the questions that can be asked of it. `fold` is the only thing that changes one.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::Path;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use strum::Display;

use super::graph::Graph;
use super::{
    APPROVAL_PREFIX, Attempt, Body, Decided, DecisionKind, Entry, Index, LoopRun, Node, Role,
    Rollup, SavePoint, Settings, Start, Status, Steering, StepRun, Text, Transition,
};
use crate::program::{Condition, Dry, Id, Program};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum RunStatus {
    /// It has work, and no kernel has attached yet.
    #[default]
    Queued,
    Running,
    Waiting,
    Paused,
    Interrupted,
    Completed,
    Partial,
    Cancelled,
    /// Only in runs of the Node tool.
    Failed,
}

impl RunStatus {
    pub fn is_finished(self) -> bool {
        matches!(self, Self::Completed | Self::Partial | Self::Cancelled | Self::Failed)
    }

    /// In this status, a free lease means that the kernel died.
    pub fn needs_kernel(self) -> bool {
        matches!(self, Self::Queued | Self::Running)
    }
}

/// The fold of a journal.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Run {
    /// Its `program` keeps only the defaults; [`Run::program`] gives the present one.
    pub start: Start,
    pub started_at: Timestamp,
    pub status: RunStatus,
    /// Why it finished or was interrupted.
    pub reason: Option<Text>,
    pub verified: bool,
    pub finished_at: Option<Timestamp>,
    pub cancelling: bool,
    pub pausing: bool,
    /// The latest kernel.
    pub kernel: Option<Kernel>,
    /// How often the caller or the planner changed the program.
    pub revision: u32,
    pub ledger: Vec<Entry>,
    pub decisions: Vec<Decided>,
    pub steering: Vec<Steering>,
    /// The sum over all agents' attempts, the planner's too.
    pub usage: Rollup,
    /// Attempts that started an agent.
    pub dispatches: u32,
    /// Attempts that did work at an unknown price, and those with an unknown token count.
    pub unpriced: u32,
    pub uncounted: u32,
    /// The sequence at which the caller last gave it more to do.
    pub reopened_at: u64,
    /// The sequence of the latest event that could give it work, a passed gate included.
    pub woken_at: u64,
    /// The sequence of each request's event.
    pub answered: HashMap<Id, u64>,
    /// The shared workspace as last seen.
    pub last_seen: Option<SavePoint>,
    /// The sequence of the newest attempt that has saved it.
    pub(super) last_looker: u64,
    /// The sequences at which the workspace changed.
    pub(super) tree_changes: Vec<u64>,
    /// Files that a check changed, or that a read-only step left behind.
    pub(super) by_products: BTreeSet<Text>,
    /// The files and the run that each rewind or undo replaced, while nothing else has happened.
    pub(super) replaced: Vec<(SavePoint, Self)>,
    pub(super) active: BTreeSet<Index>,
    pub(super) graph: Graph,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Kernel {
    pub pid: u32,
    /// The sequence of its `kernel.attached`.
    pub sequence: u64,
    pub pools: Vec<Text>,
    /// It saw the run to an end.
    pub finished_run: bool,
}

impl Run {
    pub fn settings(&self) -> &Settings {
        &self.start.settings
    }

    /// Where the steps work.
    pub fn workdir(&self) -> &Path {
        self.start.worktree.as_deref().unwrap_or(&self.start.cwd)
    }

    /// The sequence of the latest record.
    pub fn sequence(&self) -> u64 {
        self.graph.now.sequence
    }

    /// The time of the latest record.
    pub fn updated_at(&self) -> Timestamp {
        self.graph.now.at
    }

    pub fn nodes(&self) -> &[Node] {
        &self.graph.nodes
    }

    pub fn index_of(&self, id: &str) -> Option<Index> {
        self.graph.index_of(id)
    }

    pub fn node(&self, id: &str) -> Option<&Node> {
        Some(&self.nodes()[self.index_of(id)?])
    }

    /// Like [`Run::node`], unless it has been removed.
    pub fn present(&self, id: &str) -> Option<&Node> {
        self.node(id).filter(|node| node.status != Status::Removed)
    }

    /// Every step: groups, their children, and the kernel's own.
    pub fn steps(&self) -> impl DoubleEndedIterator<Item = (&Node, &StepRun)> + Clone {
        self.nodes().iter().filter_map(|node| Some((node, node.step()?)))
    }

    pub fn steps_in(
        &self,
        role: Role,
    ) -> impl DoubleEndedIterator<Item = (&Node, &StepRun)> + Clone {
        self.steps().filter(move |(_, step)| step.role == role)
    }

    /// Every attempt, step by step.
    pub fn attempts(&self) -> impl Iterator<Item = &Attempt> {
        self.steps().flat_map(|(_, step)| &step.attempts)
    }

    pub fn transitions(&self) -> &[Transition] {
        &self.graph.transitions
    }

    /// The steps that have an attempt under way.
    pub fn active(&self) -> impl Iterator<Item = (&Node, &StepRun, &Attempt)> + Clone {
        self.active.iter().filter_map(|&index| {
            let node = &self.nodes()[index];
            let step = node.step()?;
            Some((node, step, step.live()?))
        })
    }

    /// A node that needs a decision, and no worker.
    pub fn due(&self) -> Option<Index> {
        self.graph.due()
    }

    /// The steps that only lack a worker: longest remaining chain first, then as declared.
    pub fn ready(&self) -> impl Iterator<Item = Index> {
        self.graph.ready()
    }

    /// The steps that wait for a time, earliest first.
    pub fn asleep(&self) -> impl Iterator<Item = (Timestamp, Index)> {
        self.graph.asleep()
    }

    /// The broken node that keeps this one from starting.
    pub fn blocker(&self, index: Index) -> Option<&Node> {
        Some(&self.nodes()[self.graph.blocker(index)?])
    }

    pub fn is_left_over(&self, index: Index) -> bool {
        self.graph.is_left_over(index)
    }

    /// The gates and loops that wait for the caller.
    pub fn waiting_for(&self) -> impl Iterator<Item = &Node> {
        self.nodes().iter().filter(|node| node.status == Status::Waiting && node.step().is_none())
    }

    /// The step that a child was expanded from; any other node itself.
    pub fn declared<'a>(&'a self, node: &'a Node) -> &'a Node {
        let container = node.container.map(|index| &self.nodes()[index]);
        container.filter(|container| container.step().is_some()).unwrap_or(node)
    }

    /// The loop that a step, or its parent, is a member of.
    pub fn loop_of<'a>(&'a self, node: &'a Node) -> Option<(&'a Node, &'a LoopRun)> {
        let container = &self.nodes()[self.declared(node).container?];
        Some((container, container.looping()?))
    }

    /// Like [`Run::loop_of`], when the loop ends by running dry.
    pub fn dry_loop_of<'a>(&'a self, node: &'a Node) -> Option<(&'a Node, &'a LoopRun, &'a Dry)> {
        let (container, looping) = self.loop_of(node)?;
        let Condition::Dry(dry) = &looping.def.until else { return None };
        Some((container, looping, dry))
    }

    /// The steps that do a node's work: a loop's members, a group's children, or the step itself.
    pub fn leaves<'a>(&'a self, node: &'a Node) -> Vec<(&'a Node, &'a StepRun)> {
        match node.step() {
            _ if node.status == Status::Removed => Vec::new(),
            Some(step) if !step.is_group() => vec![(node, step)],
            _ => node.members.iter().flat_map(|&it| self.leaves(&self.nodes()[it])).collect(),
        }
    }

    /// A step's checked answer. Areas pool their `findings`; `forEach` lists its `items`.
    pub fn answer(&self, node: &Node) -> Option<Value> {
        let step = node.step()?;
        if !step.is_group() {
            return step.latest()?.answer().cloned();
        }
        step.def.answer.as_ref().filter(|_| step.expanded)?;
        let leaves = self.leaves(node);
        let answers = leaves.iter().map(|(_, child)| child.latest().and_then(Attempt::answer));
        if step.def.for_each.is_some() {
            return Some(json!({ "items": answers.collect::<Vec<_>>() }));
        }
        let findings = answers.flatten().filter_map(|answer| answer["findings"].as_array());
        Some(json!({ "findings": findings.flatten().collect::<Vec<_>>() }))
    }

    pub fn requirement(&self, id: &str) -> Option<&Entry> {
        self.ledger.iter().find(|entry| &*entry.requirement.id == id)
    }

    /// The mandatory requirements that have not passed.
    pub fn gaps(&self) -> impl Iterator<Item = &Entry> {
        self.ledger.iter().filter(|entry| entry.is_gap())
    }

    /// It failed, and the planner has gone on without it, so only a named rerun repeats it.
    pub fn was_replanned(&self, node: &Node) -> bool {
        let went_on = self.decisions.iter().rfind(|it| it.decision.kind != DecisionKind::Exhausted);
        node.status == Status::Failed && went_on.is_some_and(|it| it.sequence > node.since_sequence)
    }

    /// The parts that the planner has added, unless the user turned them down.
    pub fn plans(&self) -> impl Iterator<Item = &Program> {
        let standing = self.decisions.iter().filter(|decided| !decided.rejected);
        standing.filter_map(|decided| decided.decision.part.as_ref())
    }

    /// The nodes that were added by the planner's turns that `which` picks.
    pub fn planned_by(&self, which: impl Fn(&Id) -> bool) -> HashSet<Id> {
        let turns = self.decisions.iter().map(|decided| &decided.decision);
        let parts = turns.filter(|turn| which(&turn.action_id)).flat_map(|turn| &turn.part);
        parts.flat_map(Program::ids).map(|(id, _)| id.clone()).collect()
    }

    /// The gate at which the latest plan waits for the user's approval.
    pub fn pending_approval(&self) -> Option<&Node> {
        let gate = self.node(&self.decisions.last()?.decision.part.as_ref()?.gates.first()?.id)?;
        (gate.status == Status::Waiting && gate.id.starts_with(APPROVAL_PREFIX)).then_some(gate)
    }

    pub fn planned_steps(&self) -> usize {
        self.plans().map(|part| part.steps.len()).sum()
    }

    pub fn unread_steering(&self) -> impl Iterator<Item = &Steering> {
        self.steering.iter().filter(|steering| !steering.delivered)
    }

    /// The program as it stands, the kernel's own steps included.
    pub fn program(&self) -> Program {
        let requirements = self.ledger.iter().map(|entry| entry.requirement.clone()).collect();
        let mut program = Program { requirements, ..self.start.program.clone() };
        for node in self.nodes().iter().filter(|node| node.status != Status::Removed) {
            match &node.body {
                Body::Step(step) if step.item.is_some() => {}
                Body::Step(step) => program.steps.push((*step.def).clone()),
                Body::Gate(gate) => program.gates.push((**gate).clone()),
                Body::Loop(looping) => program.loops.push(looping.def.clone()),
            }
        }
        program
    }
}
