use tempfile::TempDir;

use super::*;
use crate::config::Machine;
use crate::route::Window;
use crate::run::{Failure, SubscriptionBasis, Usage};

/// A home with the one pool `a`, and a clock in minutes.
struct Fixture {
    home: TempDir,
    start: Timestamp,
}

impl Fixture {
    fn new(settings: &str) -> Self {
        let home = TempDir::new().unwrap();
        fs::create_dir(home.path().join("connectors")).unwrap();
        let connector = r#"{"name": "a", "spawn": {"cmd": ["/bin/sh"]}}"#;
        fs::write(home.path().join("connectors/a.json"), connector).unwrap();
        fs::write(home.path().join("config.toml"), format!("[pools.a]\n{settings}")).unwrap();
        Self { home, start: "2027-03-10T12:00Z".parse().unwrap() }
    }

    /// What a kernel that starts at `minute` sees.
    fn kernel(&self, minute: f64) -> Quota {
        let config = Config::load_on(self.home.path(), Machine::default()).unwrap();
        Quota { opened_at: self.at(minute), ..Quota::new(self.home.path(), Arc::new(config)) }
    }

    fn at(&self, minute: f64) -> Timestamp {
        later(self.start, minute)
    }

    fn weekly(&self, used_pct: f64, minute: f64) -> Meter {
        let (resets_at, read_at) = (Some(self.at(5000.0)), self.at(minute));
        Meter { window: Window::Weekly, used_pct, resets_at, read_at, rate: None }
    }

    /// Reports an attempt that ran over `minutes` and cost a dollar.
    fn report(&self, minutes: (f64, f64), failure: Option<Failure>, meters: &[Meter]) -> Worked {
        let usage = Some(Usage { api_usd: Some(1.0), ..Usage::default() });
        let wall_sec = (minutes.1 - minutes.0) * 60.0;
        let mut worked = Worked { failure, wall_sec, usage, ..Worked::default() };
        let pick = Pick { pool: "a".into(), model: Some("m".into()), ..Pick::default() };
        self.kernel(0.0).report(&pick, &mut worked, meters, self.at(minutes.1));
        worked
    }

    fn failure(&self, kind: FailureKind, reset: Option<f64>) -> Option<Failure> {
        Some(Failure {
            retry_after: reset.map(|minute| self.at(minute)),
            ..Failure::new(kind, "no")
        })
    }

    fn back_at(&self, minute: f64) -> Option<Timestamp> {
        self.kernel(0.0).pools(self.at(minute))[0].block(self.at(minute))?.until()
    }
}

#[test]
fn a_limit_rests_the_pool_for_every_kernel_and_one_of_them_probes_it() {
    let it = Fixture::new("");
    it.report((0.0, 1.0), it.failure(FailureKind::Quota, Some(60.0)), &[]);
    it.report((0.5, 2.0), None, &[]);
    assert_eq!(it.back_at(3.0), Some(it.at(60.0)), "a success that began earlier proves nothing");

    let (one, other) = (it.kernel(0.0), it.kernel(0.0));
    let take = |quota: &Quota, minute| quota.take(&Demand::default(), "run", "step", it.at(minute));
    let probe = take(&one, 61.0).unwrap();
    assert!(take(&other, 61.0).err().unwrap().probing);
    it.report((61.0, 61.5), None, &[]);
    drop(probe);
    let both = (take(&one, 61.6), take(&other, 61.6));
    assert!(both.0.is_ok() && both.1.is_ok());
}

#[test]
fn a_limit_without_a_reset_takes_the_meters_or_else_backs_off() {
    let it = Fixture::new("");
    let limit = || it.failure(FailureKind::Quota, None);
    for (minute, back) in [(1.0, 16.0), (20.0, 50.0), (60.0, 120.0), (130.0, 190.0)] {
        let worked = it.report((minute - 0.5, minute), limit(), &[]);
        it.report((minute - 0.5, minute), limit(), &[]);
        assert_eq!(
            (worked.failure.unwrap().retry_after, it.back_at(minute)),
            (None, Some(it.at(back)))
        );
    }
    let worked = it.report((200.0, 201.0), limit(), &[it.weekly(96.0, 201.0)]);
    assert_eq!(worked.failure.unwrap().retry_after, Some(it.at(5000.0)));
}

#[test]
fn a_rate_limit_rests_the_pool_only_when_it_is_long_or_the_meter_is_full() {
    let it = Fixture::new("");
    it.report((0.0, 1.0), it.failure(FailureKind::Throttle, Some(1.5)), &[]);
    assert_eq!(it.back_at(1.0), None);
    it.report((1.0, 2.0), it.failure(FailureKind::Throttle, Some(30.0)), &[]);
    assert_eq!(it.back_at(2.0), Some(it.at(30.0)));
    let worked =
        it.report((31.0, 32.0), it.failure(FailureKind::Throttle, None), &[it.weekly(100.0, 32.0)]);
    assert_eq!(worked.failure, it.failure(FailureKind::Quota, Some(5000.0)));
}

#[test]
fn a_failed_sign_in_keeps_running_kernels_off_and_lets_a_later_one_try() {
    let it = Fixture::new("");
    it.report((0.0, 1.0), it.failure(FailureKind::Auth, None), &[]);
    assert_eq!(it.back_at(2.0), Some(it.at(16.0)));
    assert!(it.kernel(2.0).pick(&Demand::default(), it.at(2.0)).is_ok());
    it.report((2.0, 3.0), None, &[]);
    assert_eq!(it.back_at(3.0), None);
}

#[test]
fn a_model_that_the_plan_refused_is_not_tried_again() {
    let it = Fixture::new("rungs.medium.model = 'm'");
    it.report((0.0, 1.0), it.failure(FailureKind::ModelNotInPlan, None), &[]);
    let pick = || it.kernel(0.0).pick(&Demand::default(), it.at(2.0));
    assert!(pick().unwrap_err().failure.message.ends_with("a does not have m in its plan"));
    it.kernel(0.0).wake("a").unwrap();
    assert!(pick().is_ok());
}

#[test]
fn work_in_flight_counts_while_its_kernel_holds_the_lock() {
    let it = Fixture::new("");
    let (owner, reader) = (it.kernel(0.0), it.kernel(0.0));
    let flying = || reader.pools(it.at(0.0))[0].inflight.len();
    let take = || owner.take(&Demand::default(), "run", "step", it.at(0.0)).unwrap();
    let (first, _second) = (take(), take());
    let dir = it.home.path().join("inflight");
    let own = fs::read_dir(&dir).unwrap().next().unwrap().unwrap().path();
    fs::write(dir.join("dead.json"), fs::read(own).unwrap()).unwrap();
    assert_eq!(flying(), 2);
    assert!(!dir.join("dead.json").exists());
    drop(first);
    assert_eq!(flying(), 1);
}

#[test]
fn a_share_is_observed_between_fresh_readings_and_calibrated_otherwise() {
    let it = Fixture::new("monthly_usd = 304.375");
    let share = |minutes, meters: &[Meter]| {
        let share = it.report(minutes, None, meters).usage.unwrap().subscription;
        (share.basis, share.usd.map(route::tenths))
    };
    assert_eq!(share((0.0, 4.0), &[it.weekly(10.0, 4.0)]), (SubscriptionBasis::NoMeter, None));
    for (end, used) in [(9.0, 12.0), (14.0, 14.0), (19.0, 16.0)] {
        // Two points of a week that costs $70.
        assert_eq!(
            share((end - 4.0, end), &[it.weekly(used, end)]),
            (SubscriptionBasis::Observed, Some(1.4))
        );
    }
    assert_eq!(
        share((100.0, 104.0), &[it.weekly(40.0, 104.0)]),
        (SubscriptionBasis::Calibrated, Some(1.4))
    );
    assert_eq!(it.kernel(0.0).pools(it.at(104.0))[0].meters[0].rate, Some(0.5));
}

#[test]
fn a_declared_meter_moves_with_our_own_spend_and_resets() {
    let it = Fixture::new(
        "resets_at = 2027-03-11T12:00:00Z\nused_pct = 50\nincluded_usd = 10\nreserve_pct = 30",
    );
    it.report((0.0, 1.0), None, &[]);
    assert_eq!(it.back_at(1.0), None);
    it.report((1.0, 2.0), None, &[]);
    assert_eq!(it.back_at(2.0), Some(it.at(1440.0)));
    assert_eq!(it.kernel(0.0).pools(it.at(1441.0))[0].meters[0].used_pct, 0.0);
}

#[test]
fn a_damaged_record_is_learned_again() {
    let it = Fixture::new("");
    it.report((0.0, 1.0), None, &[it.weekly(10.0, 1.0)]);
    fs::write(it.home.path().join("quota/a.json"), "{\"gau").unwrap();
    it.report((1.0, 2.0), it.failure(FailureKind::Quota, Some(60.0)), &[]);
    assert_eq!(it.back_at(2.0), Some(it.at(60.0)));
}
