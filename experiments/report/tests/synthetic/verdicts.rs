//! What `reproduce` and claims conclude.

use crate::{STUDY, Synthetic, fail, is, slow, synthetic};
use gclab_harness::record::Status;
use gclab_study::analysis::{Pair, Verdict};
use gclab_study::reproduce::compare;

fn subjects(then: &Synthetic, now: &Synthetic, verdict: Verdict) -> Vec<String> {
    let checks = compare(&then.results, &now.results, 0.1).into_iter();
    checks.filter(|check| check.verdict == verdict).map(|check| check.subject).collect()
}

#[test]
fn equal_policies_differ_no_more_often_than_chance() {
    let (mut different, mut all) = (0, 0);
    for seed in 0..20 {
        let results = synthetic(STUDY, seed, |_, _| {}).results;
        for pair in results.collector_pairs() {
            let ratio = results.bootstrap.product(&Pair::terms(&[pair], "wall_ms")).unwrap();
            (different, all) = (different + usize::from(ratio.is_outside(1.0, 1.0)), all + 1);
        }
    }
    assert!(all == 240 && different <= 20, "{different} of {all}");
}

#[test]
fn a_slower_machine_reproduces_the_ratios() {
    let (then, now) = (synthetic(STUDY, 1, |_, _| {}), synthetic(STUDY, 2, |_, record| slow(record, 3.0)));
    // 18 checksums, and two metrics of 12 pairs of policies and 9 of CPU counts.
    assert_eq!(subjects(&then, &now, Verdict::Agrees).len(), 18 + 2 * (12 + 9));
}

#[test]
fn one_policy_slowed_by_a_fifth_fails_and_no_other_is_blamed() {
    for seed in 0..3 {
        let now =
            synthetic(STUDY, 100 + seed, |slot, record| slow(record, if is(slot, "policy=b") { 1.2 } else { 1.0 }));
        let differing = subjects(&synthetic(STUDY, seed, |_, _| {}), &now, Verdict::Differs);
        assert!(differing.len() >= 6, "{differing:?}");
        assert!(differing.iter().all(|it| it.contains(", b, ") && it.ends_with("against a")), "{differing:?}");
    }
}

#[test]
fn noise_is_neither_agreement_nor_disagreement() {
    let wild = |slot: &gclab_study::folder::Slot, record: &mut _| slow(record, 1.0 + slot.repetition.unwrap() as f64);
    let (then, now) = (synthetic(STUDY, 1, wild), synthetic(STUDY, 2, wild));
    assert_eq!(subjects(&then, &now, Verdict::TooNoisy).len(), 2 * (12 + 9));
}

#[test]
fn another_checksum_or_a_new_failure_differs() {
    let now = synthetic(STUDY, 2, |slot, record| match () {
        () if is(slot, "workload=w1") => record.measured.as_mut().unwrap().checksum = "bad".into(),
        () if is(slot, "workload=w2,policy=c,cpus=2") && slot.repetition == Some(3) => fail(record, Status::Crash, "x"),
        () => {}
    });
    let differing = subjects(&synthetic(STUDY, 1, |_, _| {}), &now, Verdict::Differs);
    assert_eq!(differing.len(), 7);
    assert_eq!(differing[6], "checksum of w2, c, cpus=2");
}

#[test]
fn claims_are_judged_by_their_own_tolerance() {
    let claim = |of, ratio, tolerance| {
        let sides = format!("of = '{of}'\nto = 'policy=a,cpus=2'");
        format!("[[claim]]\ntext = 'x'\nmetric = 'wall_ms'\n{sides}\nratio = {ratio}\ntolerance = {tolerance}\n")
    };
    let (b, c) = ("policy=b,cpus=2", "policy=c,cpus=2");
    let claims = [claim(b, 0.5, 0.1), claim(b, 0.7, 0.1), claim(b, 0.7, 0.6), claim(b, 0.5, 0.001), claim(c, 1.0, 0.1)];
    let made = synthetic(&(STUDY.to_owned() + &claims.concat()), 1, |slot, record| match () {
        () if is(slot, b) => slow(record, 0.5),
        () if is(slot, "policy=c,workload=w3") => fail(record, Status::Timeout, "x"),
        () => {}
    });
    let results = &made.results;
    let verdicts = results.study.claims.iter().map(|claim| results.assess(claim, &results.manifest.points).1);
    use Verdict::*;
    assert_eq!(Vec::from_iter(verdicts), [Agrees, Differs, Agrees, TooNoisy, NotRun]);
}

#[test]
fn a_claim_may_be_a_bound_on_a_ratio_of_points_or_of_metrics_or_on_a_value() {
    let claims = [
        "to = 'policy=a,cpus=2'\nbelow = 0.7",
        "to = 'policy=a,cpus=2'\nabove = 0.7",
        "to_metric = 'pause_total_ms'\nabove = 1",
        "to_metric = 'pause_total_ms'\nbelow = 1",
        "above = 2",
        "below = 2",
    ];
    let claims =
        claims.map(|rest| format!("[[claim]]\ntext = 'x'\nmetric = 'wall_ms'\nof = 'policy=b,cpus=2'\n{rest}\n"));
    let made = synthetic(&(STUDY.to_owned() + &claims.concat()), 1, |slot, record| {
        if is(slot, "policy=b,cpus=2") {
            slow(record, 0.5);
        }
    });
    let results = &made.results;
    let verdicts = results.study.claims.iter().map(|claim| results.assess(claim, &results.manifest.points).1);
    assert_eq!(Vec::from_iter(verdicts), [Verdict::Agrees, Verdict::Differs].repeat(3));
}
