//! The pick: hard filters, then preferences in a fixed order, then the most quota to spare.

use jiff::Timestamp;

use super::{Block, Demand, Outlook, Pool};
use crate::run::{Candidate, Failure, FailureKind, Pick, Text};

/// No pool can take the step now.
#[derive(Clone, Debug, PartialEq)]
pub struct NoPool {
    /// `quota` or `unavailable`, with each pool's reason and the earliest return.
    pub failure: Failure,
    pub candidates: Vec<Candidate>,
    /// No pool passes the step's filters, so waiting won't help.
    pub impossible: bool,
    /// A pool only waits for a running step (a probe, or its `max_concurrent`): ask again soon.
    pub probing: bool,
}

struct Seen<'a> {
    pool: &'a Pool,
    unfit: Option<String>,
    block: Option<Block>,
    outlook: Outlook,
}

impl Seen<'_> {
    fn excluded(&self) -> Option<String> {
        self.unfit.clone().or_else(|| self.block.as_ref().map(Block::describe))
    }
}

pub fn pick(pools: &[Pool], demand: &Demand, now: Timestamp) -> Result<Pick, NoPool> {
    let barred = |pool: &Pool| demand.barred_pools.get(&pool.name).cloned().map(Block::Barred);
    let see = |pool| Seen {
        pool,
        unfit: demand.unfit(pool, pools),
        block: barred(pool).or_else(|| pool.block_for(demand.model_on(pool), now)),
        outlook: Outlook::of(pool, demand.minutes(), now),
    };
    let all: Vec<Seen> = pools.iter().map(see).collect();
    let candidate = |seen: &Seen| Candidate {
        pool: seen.pool.name.as_str().into(),
        model: demand.model_on(seen.pool).map(Text::from),
        pace: seen.outlook.pace,
        effective_surplus: Some(seen.outlook.surplus),
        excluded: seen.excluded().map(Text::from),
    };
    let candidates = all.iter().map(candidate).collect();

    let mut open: Vec<&Seen> =
        all.iter().filter(|seen| seen.unfit.is_none() && seen.block.is_none()).collect();
    let only = (open.len() == 1).then(|| only_one(&all));
    let preferred = narrow(&mut open, demand);
    let score = |seen: &Seen| seen.outlook.urgency.unwrap_or(seen.outlook.surplus);
    // `min_by` keeps the first of equals, so ties go by the order of the pools.
    let Some(best) = open.iter().min_by(|a, b| score(b).total_cmp(&score(a))) else {
        return Err(no_pool(&all, demand, candidates));
    };
    let reason = only
        .or_else(|| preferred.filter(|_| open.len() == 1).map(String::from))
        .unwrap_or_else(|| by_quota(best, &open));
    Ok(Pick {
        pool: best.pool.name.as_str().into(),
        provider: best.pool.provider.as_str().into(),
        model: demand.model_on(best.pool).map(Text::from),
        reasoning: demand.reasoning_on(best.pool),
        why: format!("{} {reason}.", best.pool.name).into(),
        candidates,
        forecast: best.outlook.forecast.clone(),
    })
}

/// What a pool has to be, and the words for one that is.
type Preference = (fn(&Seen, &Demand) -> bool, &'static str);

const PREFERENCES: [Preference; 8] = [
    (|it, asks| asks.prefer.as_ref() == Some(&it.pool.name), "ran this step's last attempt"),
    (|it, asks| !asks.tried.contains(&it.pool.name), "has not failed this step yet"),
    (|it, _| !it.pool.doubted, "has had no trouble signing in"),
    (|it, _| !it.outlook.draining, "is not about to run out, as the others are"),
    (|it, _| !it.outlook.gated, "has room for the step in its five-hour window"),
    (
        |it, asks| !asks.disfavoured_providers.contains(&it.pool.provider),
        "did not write the work under review",
    ),
    (|it, _| it.pool.free, "costs nothing"),
    (|it, _| it.outlook.urgency.is_some(), "has spare quota that expires soon"),
];
/// Counts only while such a pool has quota to spare.
const RELIEF: Preference = (|it, _| !it.outlook.near_limit, "is not near its five-hour limit");

/// Applies each preference that leaves a pool, and returns the last one that made a difference.
fn narrow(open: &mut Vec<&Seen>, demand: &Demand) -> Option<&'static str> {
    let apply = |open: &mut Vec<&Seen>, (holds, why): Preference| {
        let narrows = (1..open.len()).contains(&open.iter().filter(|it| holds(it, demand)).count());
        open.retain(|it| !narrows || holds(it, demand));
        narrows.then_some(why)
    };
    let reason = PREFERENCES.into_iter().fold(None, |last, next| apply(open, next).or(last));
    // A pool without a meter is not behind its pace, so it can relieve one that is near its limit.
    let relieves = |it: &&Seen| {
        !it.outlook.near_limit && (it.outlook.pace.is_none() || it.outlook.surplus > 0.0)
    };
    if open.iter().any(relieves) { apply(open, RELIEF).or(reason) } else { reason }
}

fn reasons<'a>(seen: impl Iterator<Item = &'a Seen<'a>>) -> String {
    let each = seen.filter_map(|seen| Some(format!("{} {}", seen.pool.name, seen.excluded()?)));
    each.collect::<Vec<_>>().join("; ")
}

fn only_one(all: &[Seen]) -> String {
    match reasons(all.iter().filter(|seen| seen.unfit.is_none())) {
        _ if all.len() == 1 => "is the only pool".into(),
        blocked if blocked.is_empty() => "is the only pool that fits the step".into(),
        blocked => format!("is the only pool free: {blocked}"),
    }
}

fn by_quota(best: &Seen, open: &[&Seen]) -> String {
    let others = || open.iter().filter(|seen| seen.pool.name != best.pool.name);
    let next = others().max_by(|a, b| a.outlook.surplus.total_cmp(&b.outlook.surplus));
    match next {
        _ if best.outlook.urgency.is_some() => "has the most spare quota about to expire".into(),
        Some(next) if open.iter().any(|seen| seen.outlook.pace.is_some()) => format!(
            "has the most quota to spare: {:+} points against {:+} for {}",
            best.outlook.surplus, next.outlook.surplus, next.pool.name
        ),
        _ if others().any(|seen| seen.outlook.surplus < best.outlook.surplus) => {
            "has the least work in flight, and no pool has a meter reading".into()
        }
        _ => "is first in line, and no pool has a meter reading".into(),
    }
}

fn no_pool(all: &[Seen], demand: &Demand, candidates: Vec<Candidate>) -> NoPool {
    let fit = all.iter().filter(|seen| seen.unfit.is_none());
    let blocks: Vec<&Block> = fit.filter_map(|seen| seen.block.as_ref()).collect();
    // One pool that returns by itself is worth waiting for, whatever keeps the others out.
    let limits = || blocks.iter().filter(|block| block.is_limit());
    let kind = limits().next().map_or(FailureKind::Unavailable, |_| FailureKind::Quota);
    let asked = &demand.route.providers.only;
    let absent = !asked.is_empty() && !all.iter().any(|seen| asked.contains(&seen.pool.provider));
    let message = match all {
        [] => "no agent CLI is installed".to_owned(),
        _ if absent => {
            let pools: Vec<&str> = all.iter().map(|seen| seen.pool.name.as_str()).collect();
            let (asked, pools) = (asked.join(" or "), pools.join(", "));
            format!("no provider named {asked} is installed; the pools are {pools}")
        }
        _ => format!("no pool can take the step: {}", reasons(all.iter())),
    };
    let retry_after = blocks.iter().filter_map(|block| block.until()).min();
    NoPool {
        failure: Failure { retry_after, ..Failure::new(kind, message) },
        candidates,
        impossible: blocks.is_empty(),
        probing: blocks.iter().any(|block| block.is_brief()),
    }
}
