//! The sentences that a report leads with.
//!
//! Invariant: a difference is stated only where its interval excludes 1.

use crate::figures::{View, model};
use gclab_study::Point;
use gclab_study::analysis::{Curve, GeometricMean, Outcome, Pair, Results};
use gclab_study::point::axis;
use std::collections::BTreeSet;

/// With fewer for each worker, waking the workers and waiting for the last cost more than a few percent.
const FEWEST_CHUNKS: f64 = 16.0;

/// Of each kind. The tables have the rest.
const MAX_SENTENCES: usize = 8;
const STATED: [(&str, &str); 4] = [
    ("wall_ms", "wall time"),
    ("pause_total_ms", "total pause"),
    ("pause_max_ms", "longest pause"),
    ("fullgc_ms", "full collection"),
];

pub fn warnings(results: &Results) -> Vec<String> {
    let (manifest, outcomes) = (&results.manifest, &results.outcomes);
    let (failed, missing) = (results.failed_runs(), results.missing_runs());
    let oversubscribed = outcomes.iter().filter(|outcome| outcome.is_oversubscribed).count();
    let left_out = Vec::from_iter(results.unfinished_workloads().into_iter().take(MAX_SENTENCES)).join("; ");
    let most_cpus = manifest.points.iter().map(Point::cpus).max().unwrap_or(1);
    let quota = manifest.machine.cpu_quota.filter(|quota| *quota < most_cpus);
    let cpu_ms: f64 = outcomes.iter().flat_map(|outcome| outcome.sample("cpu_ms")).sum();
    let stolen = manifest.steal_ms.filter(|ms| *ms as f64 > 0.02 * cpu_ms);
    let uncounted =
        BTreeSet::from_iter(outcomes.iter().flat_map(|outcome| outcome.unavailable_counters.iter().cloned()));
    let is_multiplexed = |outcome: &Outcome| {
        outcome.sample("counter_coverage_percent").iter().any(|percent| *percent < 100.0)
            || !outcome.sample("counters_missed").is_empty()
    };
    let is_starved =
        |outcome: &&Outcome| outcome.sample("chunks_per_worker").iter().any(|chunks| *chunks < FEWEST_CHUNKS);
    let starved = results.outcomes.iter().filter(is_starved).count();
    let warnings = [
        (starved > 0).then(|| format!("Points at which a compaction has under {FEWEST_CHUNKS} live regions (64 KiB chunks) per worker: {starved}. A larger live set would scale better.")),
        (manifest.build.debug_assertions).then(|| "This is a debug build. Time things with --release.".to_owned()),
        (results.study.runs < 3)
            .then(|| "With under 3 runs of each point, intervals are too wide to tell much.".to_owned()),
        (failed > 0)
            .then(|| format!("Failed runs: {failed}. They are listed with their causes, and count as no time.")),
        (missing > 0).then(|| format!("Runs still to do: {missing}. Sweeping again resumes the study.")),
        (!left_out.is_empty())
            .then(|| format!("Geometric means leave out what some point did not finish: {left_out}.")),
        (oversubscribed > 0)
            .then(|| format!("Points with more threads than CPUs: {oversubscribed}. No scaling curve shows them.")),
        quota.map(|quota| format!("A quota limited the runs to the time of {quota} CPUs, fewer than the study uses.")),
        stolen.map(|ms| format!("A hypervisor took {ms} ms from the CPUs, over 2% of the CPU time measured.")),
        (results.study.runs == 1).then(|| "With one run per point there are no intervals.".to_owned()),
        (!uncounted.is_empty())
            .then(|| format!("Counters unavailable here: {}.", Vec::from_iter(uncounted).join(", "))),
        (outcomes.iter().any(is_multiplexed)).then(|| {
            "Some counters were multiplexed, so their values are scaled. Their table gives the coverage.".to_owned()
        }),
    ];
    warnings.into_iter().flatten().collect()
}

pub fn findings<'a>(results: &'a Results) -> Vec<String> {
    let claims = results.study.claims.iter().map(|claim| {
        let (estimate, verdict) = results.assess(claim, &results.manifest.points);
        let measured = estimate.map_or("nothing".to_owned(), |estimate| estimate.to_string());
        format!("Claim “{}”: {verdict}. Claimed {}, measured {measured}.", claim.text, claim.expected)
    });
    let (mut findings, view) = (Vec::from_iter(claims), View::new(results));
    // Findings are about the most CPUs and the study's last conditions, which are usually its roomiest.
    let points = &results.manifest.points;
    let conditions = |point: &Point| point.only(|name| !axis::is_of_collector(name) && name != axis::WORKLOAD);
    let chosen = points.iter().max_by_key(|point| point.cpus()).map(conditions);
    let mut state = |mut pairs: Vec<Pair>| {
        pairs.retain(|pair| Some(conditions(&pair.of.point)) == chosen);
        findings.extend(sentences(results, &view, &pairs));
    };
    let ends = |curve: Curve<'a>| Pair { of: curve.outcomes[curve.outcomes.len() - 1], to: curve.outcomes[0] };
    state(results.curves().into_iter().map(ends).collect());
    state(results.collector_pairs());
    for name in results.varied_axes() {
        if !axis::is_of_collector(name) && ![axis::WORKLOAD, axis::CPUS].contains(&name) {
            state(results.pairs(|other| other == name));
        }
    }
    findings.extend(model::sentences(&view).into_iter().take(2 * MAX_SENTENCES));
    findings
}

fn sentences(results: &Results, view: &View, pairs: &[Pair]) -> Vec<String> {
    let sentence = |mean: &GeometricMean| {
        let first = mean.pairs[0];
        let stated = if first.of.point.is_inert() { &[("mutator_ms", "mutator time")][..] } else { &STATED };
        let (mut parts, mut unclear) = (Vec::new(), Vec::new());
        for (metric, name) in stated {
            let Some(ratio) = results.bootstrap.product(&Pair::terms(&mean.pairs, metric)) else { continue };
            match ratio.interval {
                None => parts.push(format!("{name} ×{ratio} with no interval")),
                Some(_) if ratio.is_outside(1.0, 1.0) => parts.push(format!("{name} ×{ratio}")),
                Some(_) => unclear.push(*name),
            }
        }
        parts.extend((!unclear.is_empty()).then(|| format!("no clear difference in {}", unclear.join(", "))));
        let scope = match mean.pairs.len() {
            1 => format!("on {}", first.of.point.get(axis::WORKLOAD).unwrap_or_default()),
            workloads => format!("over {workloads} workloads"),
        };
        format!("{} against {}, {scope}: {}.", view.name(&mean.of), first.versus(), parts.join("; "))
    };
    results.geometric_means(pairs).iter().take(MAX_SENTENCES).map(sentence).collect()
}
