//! Which points are compared with which.
//!
//! Invariant: a comparison changes one thing: the collector, or one condition. A mean over workloads covers only
//! those that every side finished, at every point of the study.

use super::{Outcome, Results};
use crate::point::axis;
use crate::stats::{self, Estimate, Fit, Law, Term};
use crate::{Point, group_by};
use std::collections::{BTreeSet, HashSet};

/// A point and the one that it is measured against.
#[derive(Clone, Copy, Debug)]
pub struct Pair<'a> {
    /// Above the line.
    pub of: &'a Outcome,
    /// Below it.
    pub to: &'a Outcome,
}

impl<'a> Pair<'a> {
    /// The terms of the geometric mean of the pairs' ratios.
    pub fn terms(pairs: &[Self], metric: &str) -> Vec<Term<'a>> {
        let power = 1.0 / pairs.len() as f64;
        pairs.iter().flat_map(|pair| [(pair.of.sample(metric), power), (pair.to.sample(metric), -power)]).collect()
    }

    /// The part of `to` in which it differs.
    pub fn versus(self) -> Point {
        self.to.point.only(|axis| self.to.point.get(axis) != self.of.point.get(axis))
    }
}

/// The same comparison on each workload that all points finished.
pub struct GeometricMean<'a> {
    /// The points above the line, without their workload.
    pub of: Point,
    /// One per workload.
    pub pairs: Vec<Pair<'a>>,
}

/// Points that differ only in their CPU count, from the fewest up. None is oversubscribed.
pub struct Curve<'a> {
    /// At least two.
    pub outcomes: Vec<&'a Outcome>,
    /// Whether the work grows with the CPUs.
    pub is_weak: bool,
}

impl Curve<'_> {
    /// How many times as many CPUs `outcome` has as the curve's first point.
    pub fn growth(&self, outcome: &Outcome) -> f64 {
        outcome.point.cpus() as f64 / self.outcomes[0].point.cpus() as f64
    }

    /// Work per time at `outcome`, relative to the first point.
    pub fn speedup(&self, results: &Results, outcome: &Outcome, metric: &str) -> Option<Estimate> {
        let ratio = results.bootstrap.ratio(self.outcomes[0].sample(metric), outcome.sample(metric))?;
        (ratio.value > 0.0).then(|| ratio.times(if self.is_weak { self.growth(outcome) } else { 1.0 }))
    }

    /// `law` fitted to the times of `metric`, if the work is fixed and there are enough points.
    pub fn fit(&self, results: &Results, law: Law, metric: &str) -> Option<Fit> {
        let times = self.outcomes.iter().map(|outcome| (outcome.point.cpus() as f64, outcome.sample(metric)));
        law.fit(&times.collect::<Vec<_>>(), results.bootstrap).filter(|_| !self.is_weak)
    }
}

/// A point's total cost over the least cost outside the collector that any comparable point had.
pub struct LowerBound<'a> {
    /// The point, and the one that gave the least cost.
    pub pair: Pair<'a>,
    /// `wall_ms` or `cpu_ms`.
    pub metric: &'static str,
    /// The ratio. Its excess over 1 is a lower bound on the collector's overhead.
    pub estimate: Estimate,
}

impl Results {
    /// The axes that have more than one value.
    pub fn varied_axes(&self) -> Vec<&str> {
        let settings: BTreeSet<_> = self.manifest.points.iter().flat_map(|point| &point.0).collect();
        let names = Vec::from_iter(settings.into_iter().map(|(axis, _)| axis.as_str()));
        names.chunk_by(|a, b| a == b).filter(|values| values.len() > 1).map(|values| values[0]).collect()
    }

    /// Each point against the first that differs from it only on the axes that `varies` accepts.
    pub fn pairs(&self, varies: impl Fn(&str) -> bool) -> Vec<Pair<'_>> {
        let groups = group_by(&self.outcomes, |outcome| outcome.point.only(|axis| !varies(axis)));
        groups.iter().flat_map(|(_, group)| group[1..].iter().map(|of| Pair { of, to: group[0] })).collect()
    }

    /// Each collector against the study's first, in the same conditions.
    pub fn collector_pairs(&self) -> Vec<Pair<'_>> {
        self.pairs(axis::is_of_collector)
    }

    /// [`Self::collector_pairs`], and each value of a condition against the first.
    pub fn all_pairs(&self) -> Vec<Pair<'_>> {
        let conditions = self.varied_axes().into_iter().filter(|name| !axis::is_of_collector(name));
        let others = conditions.filter(|name| *name != axis::WORKLOAD).flat_map(|name| self.pairs(|axis| axis == name));
        self.collector_pairs().into_iter().chain(others).collect()
    }

    /// The workloads that some point failed or has yet to finish.
    pub fn unfinished_workloads(&self) -> BTreeSet<&str> {
        let unsound = self.outcomes.iter().filter(|outcome| !outcome.is_sound());
        unsound.filter_map(|outcome| outcome.point.get(axis::WORKLOAD)).collect()
    }

    /// Groups `pairs` over the workloads that every point finished.
    pub fn geometric_means<'a>(&self, pairs: &[Pair<'a>]) -> Vec<GeometricMean<'a>> {
        let left_out: HashSet<_> = self.unfinished_workloads().into_iter().map(Some).collect();
        let kept = pairs.iter().copied().filter(|pair| !left_out.contains(&pair.of.point.get(axis::WORKLOAD)));
        let groups = group_by(kept, |pair| pair.of.point.only(|axis| axis != axis::WORKLOAD));
        groups.into_iter().map(|(of, pairs)| GeometricMean { of, pairs }).collect()
    }

    /// The scaling curves.
    pub fn curves(&self) -> Vec<Curve<'_>> {
        let usable = self.outcomes.iter().filter(|outcome| outcome.finished > 0 && !outcome.is_oversubscribed);
        let groups = group_by(usable, |outcome| outcome.point.only(|axis| axis != axis::CPUS)).into_iter();
        let curve = |(point, mut outcomes): (Point, Vec<_>)| {
            outcomes.sort_by_key(|outcome: &&Outcome| outcome.point.cpus());
            Curve { outcomes, is_weak: self.study.is_weak_scaling.unwrap_or_else(|| point.work_follows_cpus()) }
        };
        groups.filter(|(_, outcomes)| outcomes.len() > 1).map(curve).collect()
    }

    /// The lower-bound overhead (Cai et al., 2022) of each point, on wall and on CPU time. Points are comparable if
    /// they run the same code on the same CPUs, so each JDK has a baseline of its own.
    pub fn lower_bounds(&self) -> Vec<LowerBound<'_>> {
        let is_work = |name: &str| name == axis::WORKLOAD || name == axis::CPUS || name.starts_with(axis::KEYS);
        let usable = self.outcomes.iter().filter(|outcome| outcome.finished > 0 && !outcome.is_oversubscribed);
        let mut bounds = Vec::new();
        for (_, group) in group_by(usable, |outcome| (outcome.point.only(is_work), outcome.point.jdk())) {
            for (metric, distilled) in [("wall_ms", "mutator_ms"), ("cpu_ms", "mutator_cpu_ms")] {
                let cost = |outcome: &Outcome| stats::mean(outcome.sample(distilled));
                let candidates = group.iter().filter(|outcome| !outcome.sample(distilled).is_empty());
                let Some(to) = candidates.min_by(|a, b| cost(a).total_cmp(&cost(b))) else { continue };
                bounds.extend(group.iter().filter_map(|of| {
                    let estimate = self.bootstrap.ratio(of.sample(metric), to.sample(distilled))?;
                    Some(LowerBound { pair: Pair { of, to }, metric, estimate })
                }));
            }
        }
        bounds
    }
}
