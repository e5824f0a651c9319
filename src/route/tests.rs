use jiff::{SignedDuration, Timestamp};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;
use crate::program::{Effort, Lane, Reasoning};
use crate::run::FailureKind;

fn in_hours(hours: f64) -> Timestamp {
    "2027-03-10T12:00Z".parse::<Timestamp>().unwrap()
        + SignedDuration::from_secs_f64(hours * 3600.0)
}

fn now() -> Timestamp {
    in_hours(0.0)
}

fn meter(window: Window, used_pct: f64, hours_left: f64) -> Meter {
    Meter { window, used_pct, resets_at: Some(in_hours(hours_left)), read_at: now(), rate: None }
}

/// Half of its week has passed.
fn weekly(name: &str, used_pct: f64) -> Pool {
    Pool { meters: vec![meter(Window::Weekly, used_pct, 84.0)], ..Pool::new(name) }
}

fn rest(kind: FailureKind, hours_left: f64) -> Option<Rest> {
    Some(Rest { kind, why: "spent".into(), since: in_hours(-9.0), until: in_hours(hours_left) })
}

fn flight(started_hours: f64) -> Flight {
    let (pool, run_id, step) = Default::default();
    Flight { pool, run_id, step, started_at: in_hours(started_hours), expected_minutes: 6.0 }
}

fn picked(pools: &[Pool], demand: Demand) -> String {
    pick(pools, &demand, now()).unwrap().pool.to_string()
}

fn best(pools: &[Pool]) -> String {
    picked(pools, Demand::default())
}

#[test]
fn the_pool_furthest_behind_its_pace_wins_and_says_why() {
    let pick = pick(&[weekly("a", 60.0), weekly("b", 20.0)], &Demand::default(), now()).unwrap();
    assert_eq!(&*pick.why, "b has the most quota to spare: +30 points against -10 for a.");
    assert_eq!(
        pick.candidates.iter().map(|one| one.pace).collect::<Vec<_>>(),
        [Some(-10.0), Some(30.0)]
    );
    assert_eq!(pick.model, None);
}

#[test]
fn work_in_flight_spreads_the_load() {
    let busy = Pool { inflight: vec![flight(0.0); 2], ..weekly("a", 40.0) };
    assert_eq!(best(&[busy.clone(), weekly("b", 44.0)]), "b");
    assert_eq!(best(&[busy, weekly("b", 48.0)]), "a");
}

#[test]
fn quota_that_is_about_to_expire_goes_before_a_larger_surplus() {
    let expiring = Pool { meters: vec![meter(Window::Weekly, 80.0, 6.0)], ..Pool::new("soon") };
    assert_eq!(best(&[weekly("later", 5.0), expiring]), "soon");
}

#[test]
fn a_pool_that_would_hit_its_five_hour_limit_is_the_last_resort() {
    let mut gated = weekly("gated", 0.0);
    gated.meters.push(Meter { rate: Some(1.0), ..meter(Window::FiveHour, 97.0, 2.0) });
    assert_eq!(best(&[gated.clone(), weekly("behind", 90.0)]), "behind");
    assert_eq!(best(&[gated]), "gated");
}

#[test]
fn a_pool_near_its_five_hour_limit_yields_only_to_one_with_quota_to_spare() {
    let mut near = weekly("near", 0.0);
    near.meters.push(meter(Window::FiveHour, 80.0, 4.0));
    assert_eq!(best(&[near.clone(), weekly("spare", 45.0)]), "spare");
    assert_eq!(best(&[near, weekly("ahead", 70.0)]), "near");
}

#[test]
fn a_reading_past_its_reset_counts_as_unused() {
    let pool = Pool { meters: vec![meter(Window::Weekly, 100.0, -42.0)], ..Pool::new("a") };
    let reading = pool.pacing(now()).unwrap();
    assert_eq!((reading.used_pct, reading.elapsed_pct(now())), (0.0, Some(25.0)));
    assert_eq!(pool.block(now()), None);
}

#[test]
fn months_keep_their_day() {
    let known = "2026-10-31T00:00Z".parse().unwrap();
    assert_eq!(Window::Monthly.next_reset(known, now()), "2027-03-31T00:00Z".parse().ok());
}

#[test]
fn with_no_pool_free_each_gives_its_reason_and_the_earliest_return_is_named() {
    let pools = [
        Pool { rest: rest(FailureKind::Quota, 2.0), ..Pool::new("a") },
        Pool { reserve_pct: Some(30.0), ..weekly("b", 70.0) },
        Pool { hold: Some(Hold { until: None }), ..Pool::new("c") },
        Pool { lanes: vec![Lane::Build], rest: rest(FailureKind::Quota, 1.0), ..Pool::new("d") },
    ];
    let none = pick(&pools, &Demand::default(), now()).unwrap_err();
    assert_eq!(
        &*none.failure.message,
        "no pool can take the step: a hit its usage limit; b is down to its reserve, 30% of the \
         weekly window; c is on hold; d has no analyze lane"
    );
    assert_eq!(
        (none.failure.kind, none.failure.retry_after),
        (FailureKind::Quota, Some(in_hours(2.0)))
    );
    assert!(!none.impossible && !none.probing);
    assert!(pick(&pools[3..], &Demand::default(), now()).unwrap_err().impossible);
}

#[test]
fn a_provider_that_is_not_installed_is_named() {
    let mut demand = Demand::default();
    demand.route.providers.only = vec!["b".into()];
    let none = pick(&[Pool::new("a")], &demand, now()).unwrap_err();
    assert_eq!(&*none.failure.message, "no provider named b is installed; the pools are a");
}

#[test]
fn one_step_probes_a_pool_that_came_back() {
    let with =
        |inflight| [Pool { rest: rest(FailureKind::Quota, -1.0), inflight, ..Pool::new("a") }];
    assert_eq!(
        best(&with(vec![flight(-2.0)])),
        "a",
        "an attempt from before the reset is no probe"
    );
    assert!(pick(&with(vec![flight(0.0)]), &Demand::default(), now()).unwrap_err().probing);
    assert_eq!(best(&with(vec![flight(-0.1), flight(0.0)])), "a", "the probe has lasted");
}

#[test]
fn preferences_never_leave_a_step_without_a_pool() {
    let pools = [weekly("a", 0.0), weekly("b:work", 50.0)];
    let names = |name: &str| vec![name.to_owned()];
    assert_eq!(picked(&pools, Demand { tried: names("a"), ..Demand::default() }), "b:work");
    assert_eq!(picked(&pools[..1], Demand { tried: names("a"), ..Demand::default() }), "a");
    assert_eq!(
        picked(&pools, Demand { prefer: Some("b:work".into()), ..Demand::default() }),
        "b:work"
    );
    let review = Demand { disfavoured_providers: names("a"), ..Demand::default() };
    assert_eq!(picked(&pools, review.clone()), "b:work");
    assert_eq!(picked(&pools[..1], review), "a");
}

#[test]
fn a_model_goes_only_where_it_is_offered_unless_the_user_names_the_pool() {
    let offering = |name, pattern: &str| Pool {
        models: vec![pattern.into()],
        takes_model: true,
        ..Pool::new(name)
    };
    let any = Pool { takes_model: true, ..Pool::new("any") };
    let pools = [offering("a", "alpha-*"), any, offering("b", "beta-*")];
    let wanting = |model: &str| Demand { model: Some(model.into()), ..Demand::default() };
    assert_eq!(picked(&pools, wanting("beta-2")), "b");
    assert_eq!(picked(&pools, wanting("gamma")), "any");
    assert!(pick(&pools[..1], &wanting("gamma"), now()).unwrap_err().impossible);
    assert_eq!(picked(&pools, Demand { pin: Some("a".into()), ..wanting("gamma") }), "a");
}

#[test]
fn the_first_layer_sets_the_reasoning_and_the_pool_clamps_it() {
    use Reasoning::*;
    let rung = Rung { model: Some("m".into()), reasoning: Some((Low, "connector")) };
    let pool = Pool {
        reasoning_levels: vec![Medium, High],
        rungs: [(Effort::Medium, rung)].into(),
        ..Pool::new("a")
    };
    let applied = |pool: &Pool, reasoning, run_reasoning| {
        let got = Demand { reasoning, run_reasoning, ..Demand::default() }.reasoning_on(pool);
        (got.applied, got.source.to_string(), got.clamped)
    };
    assert_eq!(applied(&pool, Some(Max), Some(Low)), (Some(High), "action".into(), true));
    assert_eq!(applied(&pool, None, Some(High)), (Some(High), "run".into(), false));
    assert_eq!(applied(&pool, None, None), (Some(Medium), "connector".into(), true));
    assert_eq!(applied(&pool, Some(Default), Some(High)), (None, "action".into(), false));
    assert_eq!(applied(&Pool::new("b"), Some(High), None).1, "unsupported");
    assert_eq!(
        applied(&Pool { plain_models: vec!["m*".into()], ..pool }, None, None).1,
        "skipped-model"
    );
}

prop_compose! {
    fn any_pool()(
        week in proptest::option::of((0.0..110.0, -200.0..168.0, proptest::option::of(0.0..1.0))),
        five in proptest::option::of((0.0..110.0, -5.0..5.0)),
        resting in proptest::option::weighted(0.3, -2.0..2.0),
        reserve_pct in proptest::option::weighted(0.3, 0.0..60.0),
        disabled in proptest::bool::weighted(0.1),
        free in proptest::bool::weighted(0.1),
        flights in 0usize..3,
    ) -> Pool {
        let week = week.map(|(used, left, rate)| Meter { rate, ..meter(Window::Weekly, used, left) });
        let five = five.map(|(used, left)| meter(Window::FiveHour, used, left));
        Pool {
            meters: week.into_iter().chain(five).collect(),
            rest: resting.and_then(|left| rest(FailureKind::Quota, left)),
            inflight: vec![flight(-3.0); flights],
            reserve_pct, disabled, free,
            ..Pool::new("")
        }
    }
}

fn any_pools() -> impl Strategy<Value = Vec<Pool>> {
    proptest::collection::vec(any_pool(), 0..5).prop_map(|pools| {
        let name = |(at, pool)| Pool { name: format!("p{at}"), provider: format!("p{at}"), ..pool };
        pools.into_iter().enumerate().map(name).collect()
    })
}

/// Whether a step may start on the pool at `at`, worked out apart from the router.
fn is_open(pool: &Pool, at: Timestamp) -> bool {
    let used = |meter: &Meter| if meter.resets_at > Some(at) { meter.used_pct } else { 0.0 };
    let reserved =
        pool.reserve_pct.zip(pool.meters.first()).is_some_and(|(pct, m)| used(m) >= 100.0 - pct);
    let resting = pool.rest.as_ref().is_some_and(|rest| rest.until > at);
    !pool.disabled && !reserved && !resting && pool.meters.iter().all(|meter| used(meter) < 100.0)
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(5), failure_persistence: None, ..Default::default() })]

    #[test]
    fn a_step_gets_a_pool_exactly_when_one_is_open_and_allowed(pools in any_pools(), barred in 0..5, avoided in 0..5) {
        let mut demand = Demand { barred_providers: vec![format!("p{barred}")], tried: vec!["p0".into()], ..Demand::default() };
        demand.route.pools.avoid = vec![format!("p{avoided}")];
        let allowed = |pool: &&Pool| ![barred, avoided].iter().any(|at| pool.name == format!("p{at}"));
        let open_at = |at| pools.iter().filter(allowed).filter(|pool| is_open(pool, at)).map(|pool| &*pool.name).collect::<Vec<_>>();
        match pick(&pools, &demand, now()) {
            Ok(pick) => {
                prop_assert!(open_at(now()).contains(&&*pick.pool));
                prop_assert_eq!(pick.candidates.iter().filter(|one| one.excluded.is_none()).count(), open_at(now()).len());
            }
            Err(none) => {
                prop_assert!(open_at(now()).is_empty());
                prop_assert!(pools.iter().all(|pool| none.failure.message.contains(&pool.name)));
                if let Some(back) = none.failure.retry_after {
                    prop_assert!(!open_at(back).is_empty());
                    prop_assert!(open_at(back - SignedDuration::from_secs(1)).is_empty());
                }
            }
        }
    }

    #[test]
    fn a_pool_that_is_out_changes_nothing(pools in any_pools(), extra in any_pool()) {
        let choice = |pools: &[Pool]| pick(pools, &Demand::default(), now()).ok().map(|pick| pick.pool);
        let out = Pool { name: "out".into(), rest: rest(FailureKind::Quota, 1.0), ..extra };
        prop_assert_eq!(choice(&[vec![out], pools.clone()].concat()), choice(&pools));
    }
}
