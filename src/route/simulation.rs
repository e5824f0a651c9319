//! A seeded week of work on three subscriptions, routed by the pick and by two simpler rules.
//!
//! `cargo test --lib route::simulation -- --nocapture` prints the table in docs/routing.md.

use std::collections::VecDeque;

use jiff::{SignedDuration, Timestamp};

use super::*;

const WEEK: i64 = 7 * 24 * 60;
const FIVE_HOURS: i64 = 5 * 60;
const WORKERS: usize = 4;
/// A step that has found no pool for this many minutes is given up.
const PATIENCE: i64 = 8 * 60;
const SEEDS: u64 = 8;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Rule {
    ByQuota,
    RoundRobin,
    UseUntilEmpty,
}

/// Allowances are in worker-minutes, and times in minutes from the start.
struct Plan {
    week: Allowance,
    five_hours: Allowance,
    /// Every rule learns of a limit by hitting it, and then waits for the reset.
    resting_until: i64,
}

struct Allowance {
    size: f64,
    used: f64,
    resets: i64,
}

impl Allowance {
    fn meter(&self, window: Window, now: i64) -> Meter {
        let (used_pct, rate) = (100.0 * self.used / self.size, Some(100.0 / self.size));
        Meter { window, used_pct, resets_at: Some(at(self.resets)), read_at: at(now), rate }
    }
}

#[derive(Clone, Copy)]
struct Step {
    asked: i64,
    minutes: i64,
}

#[derive(Debug, Default)]
struct Score {
    asked: u32,
    finished: u32,
    cut_off: u32,
    /// Worker-minutes of weekly quota: all that came up for a reset, and what was left of it then.
    expired: f64,
    unused: f64,
}

fn at(minute: i64) -> Timestamp {
    Timestamp::UNIX_EPOCH + SignedDuration::from_mins(minute)
}

struct World {
    plans: Vec<Plan>,
    /// Each step with its plan and its start.
    running: Vec<(usize, i64, Step)>,
    turn: usize,
}

impl World {
    fn new(random: &mut fastrand::Rng) -> Self {
        let plan = |(week, five_hours): (f64, f64)| {
            let resets = random.i64(1..WEEK);
            let used = week * random.f64() * (1.0 - resets as f64 / WEEK as f64);
            Plan {
                week: Allowance { size: week, used, resets },
                five_hours: Allowance { size: five_hours, used: 0.0, resets: 0 },
                resting_until: 0,
            }
        };
        let plans = [(2400.0, 400.0), (1200.0, 240.0), (600.0, 150.0)].map(plan).into();
        Self { plans, running: Vec::new(), turn: 0 }
    }

    fn choose(&mut self, rule: Rule, now: i64) -> Option<usize> {
        let count = self.plans.len();
        let awake = |index: &usize| self.plans[*index].resting_until <= now;
        let chosen = match rule {
            Rule::UseUntilEmpty => (0..count).find(awake),
            Rule::RoundRobin => (1..=count).map(|step| (self.turn + step) % count).find(awake),
            Rule::ByQuota => {
                let pools: Vec<Pool> =
                    (0..count).filter(awake).map(|i| self.pool(i, now)).collect();
                let demand = Demand { expected_minutes: Some(12.0), ..Demand::default() };
                pick(&pools, &demand, at(now)).ok()?.pool.parse().ok()
            }
        };
        self.turn = chosen?;
        chosen
    }

    fn pool(&self, index: usize, now: i64) -> Pool {
        let plan = &self.plans[index];
        let flight = |&(_, started, _): &(usize, i64, Step)| {
            let (pool, run_id, step) = Default::default();
            Flight { pool, run_id, step, started_at: at(started), expected_minutes: 12.0 }
        };
        Pool {
            meters: vec![
                plan.week.meter(Window::Weekly, now),
                plan.five_hours.meter(Window::FiveHour, now),
            ],
            inflight: self.running.iter().filter(|run| run.0 == index).map(flight).collect(),
            ..Pool::new(&index.to_string())
        }
    }

    /// One minute passes. A step that meets a limit loses its work and queues again.
    fn tick(&mut self, now: i64, queue: &mut VecDeque<Step>, score: &mut Score) {
        for plan in &mut self.plans {
            if plan.week.resets == now {
                score.expired += plan.week.size;
                score.unused += (plan.week.size - plan.week.used).max(0.0);
                (plan.week.used, plan.week.resets) = (0.0, now + WEEK);
            }
            if plan.five_hours.resets <= now {
                (plan.five_hours.used, plan.five_hours.resets) = (0.0, now + FIVE_HOURS);
            }
        }
        self.running.retain(|&(index, started, step)| {
            let plan = &mut self.plans[index];
            let spent = [&plan.week, &plan.five_hours].into_iter().filter(|a| a.used >= a.size);
            if let Some(reset) = spent.map(|allowance| allowance.resets).max() {
                plan.resting_until = reset;
                score.cut_off += 1;
                queue.push_front(step);
                return false;
            }
            plan.week.used += 1.0;
            plan.five_hours.used += 1.0;
            score.finished += u32::from(now - started == step.minutes);
            now - started < step.minutes
        });
    }
}

fn simulate(rule: Rule, seed: u64, score: &mut Score) {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut world = World::new(&mut random);
    let mut queue = VecDeque::new();
    for now in 0..WEEK {
        // About four runs a day, of 5 to 25 steps.
        if random.u32(..360) == 0 {
            let steps = random.u32(5..=25);
            queue.extend((0..steps).map(|_| Step { asked: now, minutes: random.i64(4..=20) }));
            score.asked += steps;
        }
        world.tick(now, &mut queue, score);
        queue.retain(|step| now - step.asked < PATIENCE);
        while world.running.len() < WORKERS
            && let Some(&step) = queue.front()
            && let Some(index) = world.choose(rule, now)
        {
            queue.pop_front();
            world.running.push((index, now, step));
        }
    }
}

#[test]
fn routing_by_quota_finishes_more_and_wastes_less_than_simpler_rules() {
    let [ours, others @ ..] = [Rule::ByQuota, Rule::RoundRobin, Rule::UseUntilEmpty].map(|rule| {
        let mut score = Score::default();
        (0..SEEDS).for_each(|seed| simulate(rule, seed, &mut score));
        let Score { asked, finished, cut_off, expired, unused } = score;
        let unused = 100.0 * unused / expired;
        println!("{rule:?}: {finished} of {asked} steps finished, {cut_off} met a limit, {unused:.1}% of quota expired unused");
        score
    });
    for other in others {
        assert_eq!(ours.asked, other.asked);
        assert!(ours.finished > other.finished, "{ours:?} {other:?}");
        assert!(ours.unused < other.unused && ours.cut_off < other.cut_off, "{ours:?} {other:?}");
    }
}
