//! What the collections of one generation have cost.

use super::Sample;
use gclab_generations::Average;

/// HotSpot's `AdaptiveTimeWeight`: the weight of each new sample, in percent.
const WEIGHT: u32 = 25;
/// The cost fades once there has been no collection for this many of the usual intervals.
const DECAY_INTERVALS: f64 = 10.0;

#[derive(Clone, Debug)]
pub(super) struct History {
    pause_ms: Average,
    interval_ms: Average,
    /// A pause over the time since the end of the one before.
    cost: Average,
    last_end_ms: f64,
    /// For a least-squares line of pause against size: the plain means of both, and their co-moment.
    means: [Average; 2],
    co_moment: f64,
}

impl Default for History {
    fn default() -> Self {
        let [pause_ms, interval_ms, cost] = [Average::new(WEIGHT); 3];
        Self { pause_ms, interval_ms, cost, last_end_ms: 0.0, means: [Average::new(0); 2], co_moment: 0.0 }
    }
}

impl History {
    /// Notes a collection of a generation that had `size` words.
    pub fn observe(&mut self, sample: &Sample, size: f64) {
        let pause_ms = sample.end_ms - sample.start_ms;
        let interval_ms = sample.end_ms - std::mem::replace(&mut self.last_end_ms, sample.end_ms);
        self.pause_ms.add(pause_ms);
        self.interval_ms.add(interval_ms);
        self.cost.add(pause_ms / interval_ms.max(f64::MIN_POSITIVE));
        let size_offset = size - self.means[0].mean();
        self.means.iter_mut().zip([size, pause_ms]).for_each(|(mean, sample)| mean.add(sample));
        self.co_moment += size_offset * (pause_ms - self.means[1].mean());
    }

    pub fn collections(&self) -> u32 {
        self.pause_ms.samples()
    }

    pub fn padded_pause_ms(&self) -> f64 {
        self.pause_ms.padded(1.0)
    }

    pub fn cost(&self) -> f64 {
        self.cost.mean()
    }

    /// The cost, less if the next collection is long overdue.
    pub fn decayed_cost(&self, now_ms: f64) -> f64 {
        self.cost() * (DECAY_INTERVALS * self.interval_ms.mean() / (now_ms - self.last_end_ms)).min(1.0)
    }

    /// Whether pauses have not been shorter at larger sizes.
    pub fn shrinking_helps(&self) -> bool {
        self.co_moment >= 0.0
    }
}
