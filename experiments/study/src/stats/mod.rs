//! Statistics, as pure functions. The same samples always give the same answer.

mod bootstrap;
mod scaling;
mod utilization;

pub use bootstrap::{Bootstrap, Estimate, Term};
pub use scaling::{Fit, Law};
pub use utilization::Timeline;

/// The arithmetic mean of a sample that is not empty.
pub fn mean(sample: &[f64]) -> f64 {
    sample.iter().sum::<f64>() / sample.len() as f64
}

/// The percentile by nearest rank. Reorders `sample`.
pub fn percentile(sample: &mut [f64], percent: f64) -> Option<f64> {
    // The slack keeps 99.9% of 1,000 at rank 999 in spite of rounding.
    let rank = (sample.len() as f64 * percent / 100.0 - 1e-9).ceil().max(1.0) as usize;
    (rank <= sample.len()).then(|| *sample.select_nth_unstable_by(rank - 1, f64::total_cmp).1)
}

#[test]
fn percentiles_go_by_nearest_rank() {
    let mut sample = [35.0, 20.0, 15.0, 50.0, 40.0];
    let found = [0.0, 30.0, 40.0, 50.0, 100.0].map(|percent| percentile(&mut sample, percent).unwrap());
    assert_eq!(found, [15.0, 20.0, 20.0, 35.0, 50.0]);
    assert_eq!(percentile(&mut Vec::from_iter((1..=1000).map(f64::from)), 99.9), Some(999.0));
    assert_eq!(percentile(&mut [], 50.0), None);
}
