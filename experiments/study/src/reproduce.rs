//! Reruns a folder's study, and compares the two sets of results.
//!
//! Invariant: times are never compared across machines, only ratios of times. The rerun has the original's points
//! and heap sizes, whatever `all` and `3x` would come to here.

use crate::analysis::{Outcome, Pair, Results, Verdict, judge};
use crate::stats::Estimate;
use crate::{Error, Expected, Filter, Lab, Plan, Point, Result, Study, status_name};
use gclab_engine::os::Machine;
use rayon::prelude::*;
use std::collections::BTreeSet;

/// The runs per point of a quick reproduction.
pub const QUICK_RUNS: usize = 3;
/// The metrics whose ratios are compared. The longest pause is one event, and too noisy to hold anyone to.
const JUDGED: [&str; 3] = ["wall_ms", "pause_total_ms", "fullgc_ms"];

/// The original's study, cut to [`QUICK_RUNS`] if `is_quick`.
pub fn study(original: &Results, is_quick: bool) -> Result<Study> {
    if is_quick && original.study.runs > QUICK_RUNS {
        original.study.with_runs(QUICK_RUNS)
    } else {
        Ok(original.study.clone())
    }
}

/// Plans the points of `original` that `only` accepts. Also returns those that cannot run here, with the reason.
pub fn plan<'a>(
    lab: &'a Lab,
    study: &'a Study,
    original: &Results,
    only: &Filter,
) -> Result<(Plan<'a>, Vec<(Point, String)>)> {
    let points = &original.manifest.points;
    only.check(points).map_err(|problem| Error::Input(format!("--only: {problem}")))?;
    let (mut plan, mut unfit, memory_gib) = (Plan::empty(lab, study), Vec::new(), Machine::current().memory_gib);
    plan.minimum_heaps = original.manifest.minimum_heaps.clone();
    for point in points.iter().filter(|point| only.accepts(point)) {
        let fits = plan.check(point).and_then(|()| match point.heap_bytes(&plan.minimum_heaps)?.zip(memory_gib) {
            Some((heap, gib)) if heap > gib << 30 => Err(format!("its heap exceeds this machine's {gib} GiB")),
            _ => Ok(()),
        });
        match fits {
            Ok(()) => plan.points.push(point.clone()),
            Err(reason) => unfit.push((point.clone(), reason)),
        }
    }
    plan.require_inputs(&original.manifest.inputs)?;
    Ok((plan, unfit))
}

/// One result of the original, and what became of it.
#[derive(Clone, Debug, PartialEq)]
pub struct Check {
    /// The outcome.
    pub verdict: Verdict,
    /// Which result.
    pub subject: String,
    /// What it was, and what it is now.
    pub evidence: String,
}

/// The verdict on each claim, each point's checksum, and each ratio, in that order. Ratios may differ by the
/// fraction `tolerance`; a claim has its own.
pub fn compare(original: &Results, rerun: &Results, tolerance: f64) -> Vec<Check> {
    let shown = |estimate: Option<Estimate>| estimate.map_or("not measured".to_owned(), |it| it.to_string());
    let claims = original.study.claims.iter().map(|claim| {
        let (estimate, verdict) = rerun.assess(claim, &original.manifest.points);
        let evidence = format!("claimed {}, is {}", claim.expected, shown(estimate));
        Check { verdict, subject: format!("claim: {}", claim.text), evidence }
    });
    let checksums = original.outcomes.iter().filter_map(|then| same_outcome(then, rerun.at(&then.point)?));

    let again = |pair: Pair| Some(Pair { of: rerun.at(&pair.of.point)?, to: rerun.at(&pair.to.point)? });
    let pairs = original.all_pairs().into_iter().filter_map(|then| Some((then, again(then)?)));
    let ratios = pairs.flat_map(|(then, now)| JUDGED.map(|metric| (then, now, metric)));
    let ratio = |pair: Pair, metric| rerun.bootstrap.product(&Pair::terms(&[pair], metric));
    let ratios =
        Vec::from_iter(ratios.filter(|&(then, _, metric)| ratio(then, metric).is_some_and(|it| it.value > 0.0)));
    let verdicts = ratios.par_iter().map(|&(then, now, metric)| {
        let change = [Pair::terms(&[now], metric), Pair::terms(&[Pair { of: then.to, to: then.of }], metric)].concat();
        Check {
            verdict: judge(rerun.bootstrap, &change, Expected::Near(1.0, tolerance), ratios.len()),
            subject: format!("{metric} of {} against {}", then.of.point, then.versus()),
            evidence: format!("was {}, is {}", shown(ratio(then, metric)), shown(ratio(now, metric))),
        }
    });
    claims.chain(checksums).chain(verdicts.collect::<Vec<_>>()).collect()
}

/// A point agrees if it computes the same, and fails only in ways that it failed before.
fn same_outcome(then: &Outcome, now: &Outcome) -> Option<Check> {
    let describe = |outcome: &Outcome| {
        let failures = outcome.failures.iter().map(|(status, _)| status_name(*status));
        BTreeSet::from_iter(outcome.checksum.clone().into_iter().chain(failures))
    };
    let (before, after) = (describe(then), describe(now));
    let is_same = after.is_subset(&before) && (then.checksum == now.checksum || !then.is_sound());
    let [before, after] = [before, after].map(|parts| Vec::from_iter(parts).join(" and "));
    (!before.is_empty() && !after.is_empty()).then(|| Check {
        verdict: if is_same { Verdict::Agrees } else { Verdict::Differs },
        subject: format!("checksum of {}", then.point),
        evidence: if before == after { format!("equal: {after}") } else { format!("was {before}, is {after}") },
    })
}
