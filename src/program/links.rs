//! The rules between steps, gates, loops and requirements: names and order.

use std::collections::{HashMap, HashSet};

use super::conditions::{check_condition, check_field, check_rounds};
use super::graph::Graph;
use super::issue::{Issues, Place};
use super::rules::distinct;
use super::{Condition, ForEach, Gate, Id, Loop, Program, Step};

const MAX_ID_LENGTH: usize = 80;

/// Checks `part` as appended to `base`, which is taken to be valid.
pub(super) fn check(part: &Program, base: &Program, issues: &mut Issues) {
    let mut links = Links::new(part, base, issues);
    links.check_requirements(part, base);
    for index in 0..links.nodes.len() {
        links.check_node(index);
    }
    links.check_blocks(part);
    links.check_order();
}

#[derive(Clone, Copy)]
enum Kind<'a> {
    Step(&'a Step),
    Gate(&'a Gate),
    Loop(&'a Loop),
}

#[derive(Clone, Copy)]
struct Node<'a> {
    id: &'a Id,
    kind: Kind<'a>,
    /// `None` for a node that the run already has.
    place: Option<Place<'static>>,
}

fn nodes_of(program: &Program, is_new: bool) -> impl Iterator<Item = Node<'_>> {
    let node = move |list, index, id, kind| Node {
        id,
        kind,
        place: is_new.then_some(Place::Entry(list, index)),
    };
    let steps = program.steps.iter().enumerate();
    let gates = program.gates.iter().enumerate();
    let loops = program.loops.iter().enumerate();
    (steps.map(move |(index, it)| node("steps", index, &it.id, Kind::Step(it))))
        .chain(gates.map(move |(index, it)| node("gates", index, &it.id, Kind::Gate(it))))
        .chain(loops.map(move |(index, it)| node("loops", index, &it.id, Kind::Loop(it))))
}

/// A node's claim that another finishes before it, to be settled once the graph is known.
struct Claim<'a> {
    node: usize,
    ancestor: usize,
    key: &'a str,
}

struct Links<'a> {
    nodes: Vec<Node<'a>>,
    by_id: HashMap<&'a str, usize>,
    loop_of: HashMap<&'a str, &'a Loop>,
    needs: Vec<Vec<usize>>,
    claims: Vec<Claim<'a>>,
    issues: &'a mut Issues,
}

impl<'a> Links<'a> {
    fn new(part: &'a Program, base: &'a Program, issues: &'a mut Issues) -> Self {
        let nodes: Vec<_> = nodes_of(base, false).chain(nodes_of(part, true)).collect();
        let mut by_id = HashMap::with_capacity(nodes.len());
        for (index, node) in nodes.iter().enumerate() {
            let first = *by_id.entry(&**node.id).or_insert(index);
            let Some(place) = node.place else { continue };
            check_id(node.id, place, issues);
            if first != index {
                let owner = nodes[first].place.map_or("the run".into(), |it| it.to_string());
                issues.add(place.key("id"), format!("{owner} already uses \"{}\"", node.id));
            }
        }
        let mut loop_of = HashMap::new();
        for repeat in base.loops.iter().chain(&part.loops) {
            for member in &repeat.steps {
                loop_of.entry(&**member).or_insert(repeat);
            }
        }
        let needs = vec![Vec::new(); nodes.len()];
        Self { nodes, by_id, loop_of, needs, claims: Vec::new(), issues }
    }

    fn check_requirements(&mut self, part: &Program, base: &Program) {
        let mut known: HashSet<&str> = base.requirements.iter().map(|it| &*it.id).collect();
        for (index, requirement) in part.requirements.iter().enumerate() {
            let at = Place::Entry("requirements", index);
            check_id(&requirement.id, at, self.issues);
            if !known.insert(&requirement.id) {
                self.issues.add(at.key("id"), format!("\"{}\" is already used", requirement.id));
            }
        }
        for (index, step) in part.steps.iter().enumerate() {
            let at = Place::Entry("steps", index);
            for (key, ids) in [("affects", &step.affects), ("evidenceFor", &step.evidence_for)] {
                distinct(ids, at.key(key), self.issues);
                for (index, id) in ids.iter().enumerate().filter(|(_, id)| !known.contains(&***id))
                {
                    let known = known.iter().copied();
                    self.issues.unknown(at.key(key).index(index), "requirement", id, known);
                }
            }
        }
    }

    fn check_node(&mut self, index: usize) {
        let Node { id, kind, place } = self.nodes[index];
        let needs = match kind {
            Kind::Step(Step { depends_on, .. }) | Kind::Gate(Gate { depends_on, .. }) => depends_on,
            Kind::Loop(repeat) => &repeat.steps,
        };
        self.needs[index] = needs.iter().filter_map(|id| self.by_id.get(&**id)).copied().collect();
        self.check_reserved(self.nodes[index]);
        let Some(at) = place else { return };
        match kind {
            Kind::Step(step) => {
                self.check_dependencies(id, needs, at.key("dependsOn"));
                self.check_step(index, step, at);
            }
            Kind::Gate(gate) => {
                self.check_dependencies(id, needs, at.key("dependsOn"));
                match &gate.when {
                    Some(Condition::Dry(_)) => {
                        self.issues.add(at.key("when"), "dry only ends a loop")
                    }
                    Some(when) => {
                        if let Some(step) = self.ancestor(index, when.step(), at, "when.step") {
                            check_condition(when, step, at.key("when"), self.issues);
                        }
                    }
                    None => {}
                }
            }
            Kind::Loop(repeat) => self.check_loop(repeat, at),
        }
    }

    /// A review's reviewers are named `<id>-area-<k>`.
    fn check_reserved(&mut self, node: Node) {
        let Some((group, number)) = node.id.rsplit_once("-area-") else { return };
        let Some(&group) = self.by_id.get(group) else { return };
        let group = self.nodes[group];
        let has_areas = matches!(group.kind, Kind::Step(step) if !step.areas.is_empty());
        if let Some(at) = node.place.or(group.place).filter(|_| has_areas)
            && number.parse::<u8>().is_ok()
        {
            let message = format!("\"{}\" is reserved for a reviewer of \"{}\"", node.id, group.id);
            self.issues.add(at.key("id"), message);
        }
    }

    fn check_dependencies(&mut self, id: &str, needs: &[Id], at: Place) {
        distinct(needs, at, self.issues);
        for (index, need) in needs.iter().enumerate() {
            if !self.by_id.contains_key(&**need) {
                let known = self.by_id.keys().copied().filter(|known| *known != id);
                self.issues.unknown(at.index(index), "step, gate or loop", need, known);
            } else if let Some(repeat) = self.loop_of.get(&**need)
                && !self.share_loop(id, need)
            {
                let message = format!("\"{need}\" is inside a loop; depend on \"{}\"", repeat.id);
                self.issues.add(at.index(index), message);
            }
        }
    }

    fn share_loop(&self, one: &str, other: &str) -> bool {
        let [one, other] = [one, other].map(|id| self.loop_of.get(id).map(|repeat| &repeat.id));
        one.is_some() && one == other
    }

    fn check_step(&mut self, index: usize, step: &'a Step, at: Place) {
        let lists =
            [("blindTo", &step.blind_to), ("route.independentOf", &step.route.independent_of)];
        for (key, ids) in lists {
            distinct(ids, at.key(key), self.issues);
            for id in ids {
                // In a loop, even a later member has run by the second round.
                if *id == step.id || !self.share_loop(&step.id, id) {
                    self.ancestor(index, id, at, key);
                }
            }
        }
        if let Some(ForEach { step: source, field }) = &step.for_each
            && let Some(source) = self.ancestor(index, source, at, "forEach.step")
            && !(source.for_each.is_some() && field == "items")
        {
            check_field(source, field, "array", at.key("forEach"), self.issues);
        }
        let until = self.loop_of.get(&*step.id).map(|repeat| &repeat.until);
        if !step.areas.is_empty()
            && !matches!(until, Some(Condition::Dry(dry)) if dry.step == step.id)
        {
            self.issues.add(at.key("areas"), "belongs only on the review that ends a dry loop");
        }
    }

    fn step(&mut self, id: &str, at: Place) -> Option<(usize, &'a Step)> {
        let Some(&index) = self.by_id.get(id) else {
            let steps = self.nodes.iter().filter(|node| matches!(node.kind, Kind::Step(_)));
            self.issues.unknown(at, "step", id, steps.map(|node| &**node.id));
            return None;
        };
        let Kind::Step(step) = self.nodes[index].kind else {
            self.issues.add(at, format!("\"{id}\" is a gate or a loop; name a step"));
            return None;
        };
        Some((index, step))
    }

    fn ancestor(&mut self, node: usize, id: &str, at: Place, key: &'a str) -> Option<&'a Step> {
        let (ancestor, step) = self.step(id, at.key(key))?;
        self.claims.push(Claim { node, ancestor, key });
        Some(step)
    }

    fn check_loop(&mut self, repeat: &Loop, at: Place) {
        let list = at.key("steps");
        distinct(&repeat.steps, list, self.issues);
        for (index, id) in repeat.steps.iter().enumerate() {
            let Some((member, _)) = self.step(id, list.index(index)) else { continue };
            let owner = &self.loop_of[&**id].id;
            if self.nodes[member].place.is_none() {
                let message = format!("\"{id}\" is already in the run; a new loop takes new steps");
                self.issues.add(list.index(index), message);
            } else if *owner != repeat.id {
                self.issues.add(list.index(index), format!("\"{id}\" is already in \"{owner}\""));
            }
        }
        let until = at.key("until");
        let Some((_, step)) = self.step(repeat.until.step(), until.key("step")) else { return };
        if !repeat.steps.contains(&step.id) && !self.issues.is_misshapen(list) {
            self.issues.add(until.key("step"), format!("\"{}\" is not in the loop", step.id));
        }
        check_condition(&repeat.until, step, until, self.issues);
        if let Condition::Dry(dry) = &repeat.until {
            check_rounds(repeat, step, dry, at, self.issues);
        }
    }

    fn check_blocks(&mut self, part: &Program) {
        for (blocker, blocked) in &part.blocks {
            let at = Place::Top.key("blocks");
            let at = at.key(blocker);
            let new =
                self.by_id.get(&**blocker).filter(|&&index| self.nodes[index].place.is_some());
            let Some(&blocker_index) = new else {
                self.issues.unknown(at, "new step", blocker, part.steps.iter().map(|it| &*it.id));
                continue;
            };
            if let Some(repeat) = self.loop_of.get(&**blocker) {
                self.issues.add(at, format!("is inside a loop; name \"{}\"", repeat.id));
            }
            for (index, id) in blocked.iter().enumerate() {
                let Some((step, _)) = self.step(id, at.index(index)) else { continue };
                if self.nodes[step].place.is_some() {
                    self.issues.add(at.index(index), format!("\"{id}\" is new; use its dependsOn"));
                } else if self.loop_of.contains_key(&**id) {
                    self.issues.add(at.index(index), format!("\"{id}\" is inside a loop"));
                } else {
                    self.needs[step].push(blocker_index);
                }
            }
        }
    }

    fn check_order(self) {
        let graph = Graph::new(self.needs);
        for cycle in &graph.cycles {
            let mut names: Vec<&str> = cycle.iter().map(|&node| &**self.nodes[node].id).collect();
            if names.len() > 10 {
                names.splice(5..names.len() - 3, ["..."]);
            }
            let is_new = |node: &&Node| node.place.is_some() && !matches!(node.kind, Kind::Loop(_));
            let culprit = cycle.iter().map(|&node| &self.nodes[node]).find(is_new);
            let at = culprit.and_then(|node| node.place).unwrap_or(Place::Top);
            let message = format!("makes a cycle: {} -> {}", names.join(" -> "), names[0]);
            self.issues.add(at.key("dependsOn"), message);
        }
        if !graph.cycles.is_empty() {
            return;
        }
        let pairs: Vec<_> = self.claims.iter().map(|claim| (claim.node, claim.ancestor)).collect();
        for (claim, holds) in self.claims.iter().zip(graph.waits_for(&pairs)) {
            if let Some(at) = self.nodes[claim.node].place.filter(|_| !holds) {
                let id = self.nodes[claim.ancestor].id;
                let message = format!("\"{id}\" must finish first; reach it through dependsOn");
                self.issues.add(at.key(claim.key), message);
            }
        }
    }
}

fn check_id(id: &str, at: Place, issues: &mut Issues) {
    let allowed = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-';
    if id.is_empty() || id.starts_with('-') || !id.chars().all(allowed) {
        let rule = r#"must be lowercase letters, digits and "-", and not start with "-""#;
        issues.add(at.key("id"), rule);
    } else if id.len() > MAX_ID_LENGTH {
        issues.add(at.key("id"), format!("must have at most {MAX_ID_LENGTH} characters"));
    }
}
