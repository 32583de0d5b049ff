//! Whether a ratio is what it should be.
//!
//! Invariant: agreement needs evidence. An interval too wide to tell agrees with nothing.

use super::metrics::{OWN, PHASE_MS, all_metrics};
use super::{Pair, Results};
use crate::file::Claim;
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
pub fn judge(bootstrap: Bootstrap, terms: &[Term], expected: f64, tolerance: f64, comparisons: usize) -> Verdict {
    let (low, high) = (expected / (1.0 + tolerance), expected * (1.0 + tolerance));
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
    /// Each point of `of` with each of `to` that has the same conditions.
    fn pairs<'a>(&self, points: &'a [Point]) -> Vec<(&'a Point, &'a Point)> {
        let is_shared = |name: &str| !self.of.differs_on(&self.to, name);
        let named = points.iter().filter(|point| self.of.accepts(point) || self.to.accepts(point));
        let is_condition = |name: &str| is_shared(name) && !name.starts_with(axis::OPTIONS);
        let mut pairs = Vec::new();
        for (_, group) in group_by(named, |point| point.only(is_condition)) {
            let below: Vec<_> = group.iter().filter(|point| self.to.accepts(point)).collect();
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
        let terms = Pair::terms(&pairs.collect::<Option<Vec<_>>>().unwrap_or_default(), &claim.metric.text);
        let verdict = judge(self.bootstrap, &terms, claim.ratio, claim.tolerance, self.study.claims.len());
        (self.bootstrap.product(&terms), verdict)
    }
}

/// Refuses a claim about no known metric or, if `points` is the whole study, about none of its points.
pub(crate) fn check_claims(study: &Study, points: &[Point], is_whole: bool) -> Result<()> {
    for claim in &study.claims {
        let (metric, mut names) = (&claim.metric, all_metrics().map(|metric| metric.name));
        if ![PHASE_MS, OWN].iter().any(|prefix| metric.text.starts_with(prefix))
            && !names.any(|name| name == metric.text)
        {
            let nearest = nearest(&metric.text, all_metrics().map(|metric| metric.name)).unwrap_or_default();
            return Err(study.mistake(
                metric.line,
                "metric",
                format!("there is no such metric; the nearest is {nearest}"),
            ));
        }
        if is_whole {
            claim.of.check(points).map_err(|problem| study.mistake(claim.line, "of", problem))?;
            claim.to.check(points).map_err(|problem| study.mistake(claim.line, "to", problem))?;
            if claim.pairs(points).is_empty() {
                return Err(study.mistake(claim.line, "claim", "`of` and `to` pick no two points to compare"));
            }
        }
    }
    Ok(())
}
