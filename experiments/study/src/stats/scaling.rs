//! Amdahl's law and the Universal Scalability Law, fitted to times at several CPU counts.
//!
//! With `S(N) = N / (1 + σ(N - 1) + κN(N - 1))`, the quantity `N/S - 1` is linear in σ and κ, so least squares has a
//! closed form. Neither may be negative.

use super::bootstrap::resampled_mean;
use super::{Bootstrap, Estimate, mean, percentile};

/// A model of speed-up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Law {
    /// A serial fraction σ.
    Amdahl,
    /// Contention σ and crosstalk κ.
    Usl,
}

/// A law's parameters for one curve.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Fit {
    /// The serial fraction.
    pub sigma: Estimate,
    /// The crosstalk; 0 under Amdahl's law.
    pub kappa: Estimate,
    /// The largest relative gap between a fitted and a measured speed-up.
    pub worst_residual: f64,
}

impl Law {
    /// How many CPU counts a fit needs, so that it could have failed.
    pub(crate) fn fewest_points(self) -> usize {
        if self == Self::Amdahl { 4 } else { 6 }
    }

    /// Fits the times of a fixed amount of work, by CPU count. `None` unless there are enough, the first for 1 CPU.
    pub fn fit(self, curve: &[(f64, &[f64])], bootstrap: Bootstrap) -> Option<Fit> {
        let is_usable = |(_, times): &(f64, &[f64])| !times.is_empty() && times.iter().all(|time| *time > 0.0);
        if curve.len() < self.fewest_points() || curve[0].0 != 1.0 || !curve.iter().all(is_usable) {
            return None;
        }
        let means: Vec<_> = curve.iter().map(|(cpus, times)| (*cpus, mean(times))).collect();
        let [sigma, kappa] = self.solve(&means);
        let residual = |&(n, time): &(f64, f64)| n / (1.0 + (n - 1.0) * (sigma + kappa * n)) * time / means[0].1 - 1.0;

        let mut random = fastrand::Rng::with_seed(1);
        let mut resample = || Vec::from_iter(curve.iter().map(|(n, times)| (*n, resampled_mean(times, &mut random))));
        let refits: Vec<_> = (0..bootstrap.resamples).map(|_| self.solve(&resample())).collect();
        let runs = curve.iter().map(|(_, times)| times.len()).min()? as f64;
        let estimate = |index: usize, value: f64| {
            let mut values: Vec<_> = refits.iter().map(|refit| refit[index]).collect();
            let interval = bootstrap.stretch(runs - 1.0).and_then(|stretch| {
                let stretch = stretch * (runs / (runs - 1.0)).sqrt();
                let mut end = |percent| Some((value + stretch * (percentile(&mut values, percent)? - value)).max(0.0));
                end(2.5).zip(end(97.5))
            });
            Estimate { value, interval }
        };
        let worst_residual = means.iter().map(|point| residual(point).abs()).fold(0.0, f64::max);
        Some(Fit { sigma: estimate(0, sigma), kappa: estimate(1, kappa), worst_residual })
    }

    fn solve(self, times: &[(f64, f64)]) -> [f64; 2] {
        let [mut aa, mut ab, mut bb, mut ay, mut by] = [0.0; 5];
        for &(n, time) in times {
            // Dividing each row by `N/S` makes the errors relative, as timing noise is.
            let cost = n * time / times[0].1;
            let (a, b, y) = ((n - 1.0) / cost, n * (n - 1.0) / cost, (cost - 1.0) / cost);
            [aa, ab, bb, ay, by] = [aa + a * a, ab + a * b, bb + b * b, ay + a * y, by + b * y];
        }
        let determinant = aa * bb - ab * ab;
        match [(ay * bb - by * ab) / determinant, (by * aa - ay * ab) / determinant] {
            [_, kappa] if self == Self::Amdahl || kappa < 0.0 => [(ay / aa).max(0.0), 0.0],
            [sigma, _] if sigma < 0.0 => [0.0, (by / bb).max(0.0)],
            both => both,
        }
    }
}

#[test]
fn fits_recover_known_parameters_and_need_enough_points() {
    let fit = |law: Law, kappa: f64, points: i32| {
        let time = |n: f64| 100.0 * (1.0 + 0.05 * (n - 1.0) + kappa * n * (n - 1.0)) / n;
        let times: Vec<_> = (0..points).map(|i| 2f64.powi(i)).map(|n| (n, [time(n) * 0.99, time(n) * 1.01])).collect();
        law.fit(&Vec::from_iter(times.iter().map(|(n, times)| (*n, &times[..]))), Bootstrap::for_runs(1))
    };
    let usl = fit(Law::Usl, 0.002, 7).unwrap();
    assert!((usl.sigma.value - 0.05).abs() < 1e-9 && (usl.kappa.value - 0.002).abs() < 1e-9, "{usl:?}");
    assert!(usl.worst_residual < 1e-9 && usl.sigma.interval.is_some_and(|(low, high)| low < 0.05 && 0.05 < high));
    assert!((fit(Law::Amdahl, 0.0, 4).unwrap().sigma.value - 0.05).abs() < 1e-9);
    assert!(fit(Law::Amdahl, 0.002, 7).unwrap().worst_residual > 0.2);
    assert_eq!((fit(Law::Amdahl, 0.0, 3), fit(Law::Usl, 0.002, 5)), (None, None));
}
