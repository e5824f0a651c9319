//! Order in a dependency graph, without recursion: a chain may be as long as the program.

use std::collections::HashMap;

/// For each node, the nodes that it waits for.
pub(super) struct Graph {
    needs: Vec<Vec<usize>>,
    /// Every node after those that it waits for, cycles aside.
    order: Vec<usize>,
    /// Cycles that share no node. In each, a node waits for the next and the last for the first.
    pub cycles: Vec<Vec<usize>>,
}

#[derive(Clone, Copy)]
enum Visit {
    New,
    /// On the current path, at this depth.
    Open(usize),
    Done,
}

impl Graph {
    pub fn new(needs: Vec<Vec<usize>>) -> Self {
        let mut visits = vec![Visit::New; needs.len()];
        let (mut order, mut cycles) = (Vec::new(), Vec::new());
        for start in 0..needs.len() {
            if !matches!(visits[start], Visit::New) {
                continue;
            }
            visits[start] = Visit::Open(0);
            let mut path = vec![(start, needs[start].iter())];
            // The path below this depth may be part of a cycle that was already reported.
            let mut reported = 0;
            while let Some((node, rest)) = path.last_mut() {
                let Some(&next) = rest.next() else {
                    visits[*node] = Visit::Done;
                    order.push(*node);
                    path.pop();
                    reported = reported.min(path.len());
                    continue;
                };
                match visits[next] {
                    Visit::New => {
                        visits[next] = Visit::Open(path.len());
                        path.push((next, needs[next].iter()));
                    }
                    Visit::Open(depth) if depth >= reported => {
                        cycles.push(path[depth..].iter().map(|(node, _)| *node).collect());
                        reported = path.len();
                    }
                    Visit::Open(_) | Visit::Done => {}
                }
            }
        }
        Self { needs, order, cycles }
    }

    /// For each `(node, ancestor)`, whether the node waits for it, directly or not.
    pub fn waits_for(&self, pairs: &[(usize, usize)]) -> Vec<bool> {
        let mut answers = vec![true; pairs.len()];
        let mut asked: HashMap<usize, Vec<usize>> = HashMap::new();
        for (index, (node, ancestor)) in pairs.iter().enumerate() {
            if !self.needs[*node].contains(ancestor) {
                asked.entry(*ancestor).or_default().push(index);
            }
        }
        // One pass over the graph settles a word's worth of ancestors.
        for batch in Vec::from_iter(asked).chunks(u128::BITS as usize) {
            let mut reached = vec![0u128; self.needs.len()];
            for (bit, (ancestor, _)) in batch.iter().enumerate() {
                reached[*ancestor] = 1 << bit;
            }
            for &node in &self.order {
                reached[node] |= self.needs[node].iter().fold(0, |all, &need| all | reached[need]);
            }
            for (bit, (ancestor, indexes)) in batch.iter().enumerate() {
                for &index in indexes {
                    let node = pairs[index].0;
                    answers[index] = node != *ancestor && reached[node] >> bit & 1 == 1;
                }
            }
        }
        answers
    }
}
