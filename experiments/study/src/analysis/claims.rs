//! Whether a ratio is what it should be.
//!
//! Invariant: agreement needs evidence. An interval too wide to tell agrees with nothing.

use super::metrics::{COLLECTION_MS, OWN, PHASE_MS, all_metrics};
use super::{Pair, Results};
use crate::file::{Claim, Expected};
use crate::point::axis;
use crate::stats::{Bootstrap, Estimate, Term};
use crate::{Point, Result, Study, group_by};
use gclab_engine::nearest;

/// How a ratio compares with its expected value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    /// Its interval lies wholly beyond the tolerance, even allowing for the number of comparisons.
    Differs,
    /// Its interval reaches both inside and beyond the tolerance.
    TooNoisy,
    /// A side has no finished run.
    NotRun,
    /// Its interval lies wholly within the tolerance.
    Agrees,
}

impl std::fmt::Display for Verdict {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.pad(match self {
            Self::Differs => "differs",
            Self::TooNoisy => "too noisy",
            Self::NotRun => "not run",
            Self::Agrees => "agrees",
        })
    }
}

/// Compares the product of `terms` with `expected`, as one of so many `comparisons`.
pub fn judge(bootstrap: Bootstrap, terms: &[Term], expected: Expected, comparisons: usize) -> Verdict {
    let (low, high) = expected.bounds();
    // One false alarm fails a whole reproduction, so those are guarded jointly. Agreement is needed of every
    // comparison, which guards itself.
    match bootstrap.product(terms) {
        None => Verdict::NotRun,
        Some(alone) if alone.is_inside(low, high) => Verdict::Agrees,
        _ if bootstrap.jointly(comparisons).product(terms).is_some_and(|it| it.is_outside(low, high)) => {
            Verdict::Differs
        }
        _ => Verdict::TooNoisy,
    }
}

impl Claim {
    /// Each point of `of` with each of `to` that has the same conditions, or else with itself.
    fn pairs<'a>(&self, points: &'a [Point]) -> Vec<(&'a Point, &'a Point)> {
        let Some(to) = &self.to else {
            return points.iter().filter(|point| self.of.accepts(point)).map(|point| (point, point)).collect();
        };
        let is_shared = |name: &str| !self.of.differs_on(to, name);
        let named = points.iter().filter(|point| self.of.accepts(point) || to.accepts(point));
        let is_condition = |name: &str| is_shared(name) && !name.starts_with(axis::OPTIONS);
        let mut pairs = Vec::new();
        for (_, group) in group_by(named, |point| point.only(is_condition)) {
            let below: Vec<_> = group.iter().filter(|point| to.accepts(point)).collect();
            for &of in group.iter().filter(|point| self.of.accepts(point)) {
                // A policy that lacks an option matches every value of it.
                let fits = |to: &Point| {
                    to.0.iter().all(|(name, value)| !is_shared(name) || of.get(name).is_none_or(|own| own == value))
                };
                pairs.extend(below.iter().filter(|to| ***to != of && fits(to)).map(|to| (of, **to)));
            }
        }
        pairs
    }
}

impl Results {
    /// The geometric mean of the claim's ratios over `points`, and its verdict. A claim is not judged on a part of
    /// its points.
    pub fn assess(&self, claim: &Claim, points: &[Point]) -> (Option<Estimate>, Verdict) {
        let sound = |point| self.at(point).filter(|outcome| outcome.is_sound());
        let pairs = claim.pairs(points).into_iter().map(|(of, to)| Some(Pair { of: sound(of)?, to: sound(to)? }));
        let pairs = pairs.collect::<Option<Vec<_>>>().unwrap_or_default();
        let (metric, power) = (&claim.metric.text, 1.0 / pairs.len() as f64);
        let mut terms = Vec::from_iter(pairs.iter().map(|pair| (pair.of.sample(metric), power)));
        if let Some(below) = claim.to_metric.as_ref().or(claim.to.as_ref().map(|_| &claim.metric)) {
            terms.extend(pairs.iter().map(|pair| (pair.to.sample(&below.text), -power)));
        }
        let verdict = judge(self.bootstrap, &terms, claim.expected, self.study.claims.len());
        (self.bootstrap.product(&terms), verdict)
    }
}

/// Refuses a claim about no known metric or, if `points` is the whole study, about none of its points.
pub(crate) fn check_claims(study: &Study, points: &[Point], is_whole: bool) -> Result<()> {
    for claim in &study.claims {
        for (key, metric) in
            [("metric", &claim.metric)].into_iter().chain(claim.to_metric.iter().map(|it| ("to_metric", it)))
        {
            let names = || all_metrics().map(|metric| metric.name);
            let is_open = [PHASE_MS, COLLECTION_MS, OWN].iter().any(|prefix| metric.text.starts_with(prefix));
            if !is_open && names().all(|name| name != metric.text) {
                let nearest = nearest(&metric.text, names()).unwrap_or_default();
                return Err(study.mistake(
                    metric.line,
                    key,
                    format!("there is no such metric; the nearest is {nearest}"),
                ));
            }
        }
        if is_whole {
            claim.of.check(points).map_err(|problem| study.mistake(claim.line, "of", problem))?;
            claim
                .to
                .iter()
                .try_for_each(|to| to.check(points))
                .map_err(|problem| study.mistake(claim.line, "to", problem))?;
            if claim.pairs(points).is_empty() {
                return Err(study.mistake(claim.line, "claim", "`of` and `to` pick no two points to compare"));
            }
        }
    }
    Ok(())
}
