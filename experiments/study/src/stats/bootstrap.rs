//! Intervals on means, ratios of means and geometric means of ratios, by resampling whole runs.
//!
//! Each of those is a product of powers of means, so one function serves them all. The plain percentile interval is
//! far too narrow for the handful of runs that a study has (with three it covers 75%, not 95%). So deviations are
//! widened, on the log scale, by `sqrt(n / (n - 1))` and by Student's quantile over the normal one.

use super::{mean, percentile};
use statrs::distribution::{ContinuousCDF, StudentsT};
use std::fmt;

/// The normal quantile that matches the 2.5th and 97.5th percentiles.
const Z_95: f64 = 1.959_963_985;

/// A sample of values that are not negative, and the power to which its mean is raised.
pub type Term<'a> = (&'a [f64], f64);

/// A value with its confidence interval.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Estimate {
    /// The value in the samples.
    pub value: f64,
    /// The interval's ends. Absent if a sample has only one run, or if the interval is unbounded.
    pub interval: Option<(f64, f64)>,
}

impl Estimate {
    /// A value whose uncertainty is unknown.
    pub fn bare(value: f64) -> Self {
        Self { value, interval: None }
    }

    /// The estimate times a positive constant.
    pub fn times(self, factor: f64) -> Self {
        Self { value: self.value * factor, interval: self.interval.map(|(low, high)| (low * factor, high * factor)) }
    }

    /// Whether the interval lies wholly outside `low..=high`.
    pub fn is_outside(self, low: f64, high: f64) -> bool {
        self.interval.is_some_and(|interval| interval.1 < low || high < interval.0)
    }

    /// Whether the interval lies wholly inside `low..=high`.
    pub(crate) fn is_inside(self, low: f64, high: f64) -> bool {
        self.interval.is_some_and(|interval| low <= interval.0 && interval.1 <= high)
    }
}

/// Shows three significant digits, and the interval to as many places.
impl fmt::Display for Estimate {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let places = if self.value == 0.0 { 0 } else { (2.0 - self.value.abs().log10().floor()).max(0.0) as usize };
        write!(out, "{:.places$}", self.value)?;
        match self.interval {
            Some((low, high)) if low < high => write!(out, " ({low:.places$}–{high:.places$})"),
            _ => Ok(()),
        }
    }
}

/// How to resample.
#[derive(Clone, Copy, Debug)]
pub struct Bootstrap {
    /// How many resamples to draw.
    pub resamples: usize,
    /// The chance that the interval misses the truth.
    pub alpha: f64,
}

impl Bootstrap {
    /// 95% intervals from 10,000 resamples; down to 1,000 for a study of so many `runs` that they would take long.
    pub(crate) fn for_runs(runs: usize) -> Self {
        Self { resamples: (2_000_000 / runs.max(1)).clamp(1_000, 10_000), alpha: 0.05 }
    }

    /// Intervals of which all `comparisons` hold together with the same confidence (Bonferroni).
    pub(crate) fn jointly(self, comparisons: usize) -> Self {
        Self { alpha: self.alpha / comparisons.max(1) as f64, ..self }
    }

    /// The mean of `sample`.
    pub fn mean(self, sample: &[f64]) -> Option<Estimate> {
        self.product(&[(sample, 1.0)])
    }

    /// The mean of `of` over that of `to`.
    pub fn ratio(self, of: &[f64], to: &[f64]) -> Option<Estimate> {
        self.product(&[(of, 1.0), (to, -1.0)])
    }

    /// The product of each sample's mean to its power. A sample named twice is resampled once.
    /// `None` if there is no sample, one is empty, or a divisor is zero.
    pub fn product(self, terms: &[Term]) -> Option<Estimate> {
        if terms.is_empty() || terms.iter().any(|(sample, _)| sample.is_empty()) {
            return None;
        }
        let terms = merged(terms);
        let value: f64 = terms.iter().map(|(sample, power)| mean(sample).powf(*power)).product();
        if !value.is_finite() {
            return None;
        }
        let has_spread = terms.iter().all(|(sample, _)| sample.len() > 1);
        let factors = has_spread.then(|| self.log_deviations(&terms)).flatten();
        let interval = factors.map(|(low, high)| (value * low.min(0.0).exp(), value * high.max(0.0).exp()));
        Some(Estimate { value, interval: interval.filter(|(_, high)| high.is_finite()) })
    }

    fn log_deviations(self, terms: &[Term]) -> Option<(f64, f64)> {
        let mut varied =
            terms.iter().filter(|(sample, power)| *power != 0.0 && sample.iter().any(|it| *it != sample[0])).peekable();
        if varied.peek().is_none() {
            return Some((0.0, 0.0));
        }
        let (mut deviations, mut random) = (vec![0.0; self.resamples], fastrand::Rng::with_seed(1));
        let (mut variance, mut variance_of_variance) = (0.0, 0.0);
        for (sample, power) in varied {
            let (n, centre) = (sample.len() as f64, mean(sample));
            let (weight, scale) = (power * (n / (n - 1.0)).sqrt(), centre.recip());
            for deviation in &mut deviations {
                // In single precision, as this logarithm is most of the time that a large report takes.
                *deviation += weight * f64::from(((resampled_mean(sample, &mut random) * scale) as f32).ln());
            }
            let share =
                sample.iter().map(|value| (power * (value / centre - 1.0)).powi(2)).sum::<f64>() / (n - 1.0) / n;
            variance += share;
            variance_of_variance += share * share / (n - 1.0);
        }
        if deviations.iter().any(|deviation| deviation.is_nan()) {
            return None;
        }
        // Welch and Satterthwaite's degrees of freedom.
        let stretch = self.stretch(variance * variance / variance_of_variance)?;
        Some((stretch * percentile(&mut deviations, 2.5)?, stretch * percentile(&mut deviations, 97.5)?))
    }

    /// By how much to widen a 95% percentile interval, given the degrees of freedom behind it.
    pub(super) fn stretch(self, freedom: f64) -> Option<f64> {
        Some(StudentsT::new(0.0, 1.0, freedom).ok()?.inverse_cdf(1.0 - self.alpha / 2.0) / Z_95)
    }
}

pub(super) fn resampled_mean(sample: &[f64], random: &mut fastrand::Rng) -> f64 {
    let n = sample.len() as u64;
    let pick = |bits: u64| sample[(((bits & 0xffff_ffff) * n) >> 32) as usize];
    let pairs: f64 = (0..n / 2).map(|_| random.u64(..)).map(|bits| pick(bits) + pick(bits >> 32)).sum();
    (pairs + if n % 2 == 1 { pick(random.u64(..)) } else { 0.0 }) / n as f64
}

fn merged<'a>(terms: &[Term<'a>]) -> Vec<Term<'a>> {
    let mut merged: Vec<Term> = Vec::new();
    for &(sample, power) in terms {
        match merged.iter_mut().find(|(earlier, _)| std::ptr::eq(*earlier, sample)) {
            Some((_, total)) => *total += power,
            None => merged.push((sample, power)),
        }
    }
    merged
}

#[cfg(test)]
mod tests {
    use super::*;

    fn normal(random: &mut fastrand::Rng, centre: f64, runs: usize) -> Vec<f64> {
        (0..runs).map(|_| centre * (1.0 + 0.05 * ((0..12).map(|_| random.f64()).sum::<f64>() - 6.0))).collect()
    }

    #[test]
    fn the_interval_of_a_mean_is_close_to_students() {
        // Mean 104.5, standard error 0.9574, t(0.975, 9) = 2.262: 102.33 to 106.67.
        let estimate = Bootstrap::for_runs(1).mean(&Vec::from_iter((100..110).map(f64::from))).unwrap();
        let (low, high) = estimate.interval.unwrap();
        assert_eq!(estimate.value, 104.5);
        assert!((low - 102.33).abs() < 0.15 && (high - 106.67).abs() < 0.15, "{low} to {high}");
    }

    #[test]
    fn intervals_cover_the_truth_as_often_as_they_say_even_for_three_runs() {
        let (mut random, bootstrap) = (fastrand::Rng::with_seed(7), Bootstrap::for_runs(usize::MAX));
        for runs in [3, 5, 10] {
            let (mut means, mut ratios) = (0, 0);
            for _ in 0..1000 {
                let (of, to) = (normal(&mut random, 30.0, runs), normal(&mut random, 20.0, runs));
                means += usize::from(bootstrap.mean(&of).unwrap().is_outside(30.0, 30.0));
                ratios += usize::from(bootstrap.ratio(&of, &to).unwrap().is_outside(1.5, 1.5));
            }
            assert!((25..=75).contains(&means) && (25..=75).contains(&ratios), "{runs} runs: {means}, {ratios}");
        }
    }

    #[test]
    fn a_geometric_mean_is_a_product_and_a_sample_cancels_itself() {
        let bootstrap = Bootstrap::for_runs(1);
        let (a, b, c) = ([8.0, 8.0], [2.0, 2.0], [1.0, 3.0]);
        let both = bootstrap.product(&[(&a, 0.5), (&c, -0.5), (&c, 0.5), (&b, -0.5)]).unwrap();
        assert!(both.is_inside(2.0 - 1e-12, 2.0 + 1e-12), "{both:?}");
    }

    #[test]
    fn what_the_runs_cannot_tell_is_absent() {
        let bootstrap = Bootstrap::for_runs(1);
        assert_eq!(bootstrap.mean(&[3.0]), Some(Estimate::bare(3.0)));
        assert_eq!((bootstrap.mean(&[]), bootstrap.ratio(&[], &[])), (None, None));
        assert_eq!(bootstrap.ratio(&[1.0, 2.0], &[0.0, 0.0]), None);
        assert_eq!(bootstrap.ratio(&[1.0, 2.0], &[0.0, 1.0]).unwrap().interval, None);
    }
}
