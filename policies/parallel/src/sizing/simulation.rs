//! The size policy against a simulated program, which allocates a mebiword every 10 ms.

use super::*;

const M: usize = 1 << 20;

fn goals() -> Goals {
    Goals {
        pause_ms: f64::INFINITY,
        cost: 0.01,
        increments: [0.2; 2],
        decrement_scale: 4.0,
        young: 0..=600 * M,
        most_survivor: 20 * M,
        most_old: 1000 * M,
        thresholds: 1..=15,
        overhead_limit: Some((0.98, 0.02)),
    }
}

struct Program {
    policy: SizePolicy,
    sample: Sample,
}

impl Program {
    fn new(goals: Goals) -> Self {
        let sample = Sample { start_ms: 0.0, end_ms: 0.0, eden: 64 * M, survivor: 8 * M, eden_used: 0, old_used: 0 };
        Self { policy: SizePolicy::new(goals, sample.eden, 100 * M, 7), sample }
    }

    fn pass(&mut self, mutator_ms: f64, pause_ms: f64) {
        self.sample.start_ms = self.sample.end_ms + mutator_ms;
        self.sample.end_ms = self.sample.start_ms + pause_ms;
    }

    /// Scavenges in which `survivors` words survive, and whose pauses follow eden's size in mebiwords.
    fn scavenges(&mut self, count: usize, survivors: usize, pause_ms: impl Fn(f64) -> f64) -> Vec<Plan> {
        let scavenge = |_| {
            let eden = self.sample.eden as f64 / M as f64;
            self.pass(10.0 * eden, pause_ms(eden));
            let mut done = Scavenged { survivor_words: [0; 16], promoted_words: 0, overflowed: false, failed: false };
            done.survivor_words[1] = survivors.min(self.sample.survivor);
            done.promoted_words = survivors - done.survivor_words[1];
            done.overflowed = done.promoted_words > 0;
            let plan = self.policy.after_scavenge(&self.sample, &done);
            (self.sample.eden, self.sample.survivor) = (plan.eden_words(), plan.survivor_words());
            plan
        };
        (0..count).map(scavenge).collect()
    }

    fn full(&mut self, mutator_ms: f64, pause_ms: f64) -> Plan {
        self.pass(mutator_ms, pause_ms);
        self.policy.after_full(&self.sample)
    }
}

/// Eden's mean size in mebiwords, once it has settled.
fn settled_eden(goals: Goals, pause_ms: impl Fn(f64) -> f64) -> f64 {
    let plans = Program::new(goals).scavenges(600, M, pause_ms);
    plans[400..].iter().map(|plan| plan.eden_words() as f64 / M as f64).sum::<f64>() / 200.0
}

#[test]
fn eden_settles_near_the_size_that_meets_the_throughput_goal() {
    for (ratio, needed) in [(19.0, 19.0), (99.0, 99.0), (199.0, 199.0)] {
        let eden = settled_eden(Goals { cost: 1.0 / (1.0 + ratio), ..goals() }, |_| 10.0);
        assert!((needed..1.5 * needed).contains(&eden), "GCTimeRatio={ratio}: {eden}");
    }
}

#[test]
fn the_pause_goal_comes_before_throughput() {
    for pause_ms in [5.0, 20.0] {
        let eden = settled_eden(Goals { pause_ms, ..goals() }, |eden| eden / 2.0);
        assert!((0.7 * pause_ms..1.3 * pause_ms).contains(&(eden / 2.0)), "{pause_ms} ms: {eden}");
    }
}

#[test]
fn eden_stays_if_shrinking_lengthens_pauses_or_full_collections_are_the_longer() {
    let strict = || Goals { pause_ms: 1.0, ..goals() };
    assert!(settled_eden(strict(), |eden| 1000.0 / eden) > 60.0);
    let mut program = Program::new(strict());
    assert_eq!(program.full(1000.0, 500.0).old_free_words(), 95 * M);
    assert!(program.scavenges(20, M, |eden| eden / 2.0).iter().all(|plan| plan.eden_words() == 64 * M));
}

#[test]
fn the_limits_on_the_young_generation_hold() {
    let limited = || Goals { young: 50 * M..=80 * M, ..goals() };
    assert_eq!([settled_eden(limited(), |_| 100.0), settled_eden(limited(), |_| 0.001)], [78.0, 48.0]);
}

#[test]
fn survivor_spaces_follow_the_survivors_and_the_threshold_the_costs() {
    let mut program = Program::new(goals());
    let plans = program.scavenges(40, 12 * M, |_| 10.0);
    assert_eq!([plans[3].survivor_words(), plans[39].survivor_words()], [8 * M, 12 * M]);
    assert_eq!([3, 4, 5, 39].map(|scavenge| plans[scavenge].threshold), [7, 6, 5, 1]);
    assert_eq!([4, 5].map(|at| plans[at].threshold_because), ["survivor space overflowed", "scavenges cost more"]);
    program.full(0.0, 1e5);
    assert_eq!(program.scavenges(20, M, |_| 1.0)[19].threshold, 15);
    let last = program.scavenges(30, 50 * M, |_| 1.0)[29];
    assert_eq!((last.survivor_words(), last.threshold), (20 * M, 1));
}

#[test]
fn the_fifth_futile_collection_in_a_row_is_over_the_overhead_limit() {
    let verdicts = |goals, eden_used: [usize; 8], mutator_ms| {
        let mut program = Program::new(goals);
        program.sample.old_used = 990 * M;
        eden_used.iter().position(|&used| {
            program.sample.eden_used = used * M;
            program.full(mutator_ms, 100.0).is_over_overhead_limit
        })
    };
    assert_eq!(verdicts(goals(), [580; 8], 1.0), Some(4));
    assert_eq!(verdicts(goals(), [580, 580, 500, 580, 580, 580, 580, 580], 1.0), Some(7));
    assert_eq!(verdicts(goals(), [580; 8], 10.0), None);
    assert_eq!(verdicts(Goals { overhead_limit: None, ..goals() }, [580; 8], 1.0), None);
}
