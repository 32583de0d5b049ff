//! HotSpot's decaying average, with a padding of its mean deviation.

/// An average that favours recent samples. Until there are enough of them it is the plain mean.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Average {
    weight: f64,
    samples: u32,
    mean: f64,
    deviation: f64,
}

impl Average {
    /// Gives each new sample `percent` of the weight.
    pub fn new(percent: u32) -> Self {
        Self { weight: f64::from(percent) / 100.0, samples: 0, mean: 0.0, deviation: 0.0 }
    }

    /// Adds a sample. A sample of zero says nothing of the spread, so it leaves the deviation alone.
    pub fn add(&mut self, sample: f64) {
        self.samples = self.samples.saturating_add(1);
        let weight = self.weight.max(1.0 / f64::from(self.samples));
        self.mean += weight * (sample - self.mean);
        if sample != 0.0 {
            self.deviation += weight * ((sample - self.mean).abs() - self.deviation);
        }
    }

    /// How many samples there have been.
    pub fn samples(&self) -> u32 {
        self.samples
    }

    /// The average; 0 before the first sample.
    pub fn mean(&self) -> f64 {
        self.mean
    }

    /// The average plus `deviations` mean deviations.
    pub fn padded(&self, deviations: f64) -> f64 {
        self.mean + deviations * self.deviation
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn starts_as_a_plain_mean_and_then_decays() {
        let mut average = Average::new(50);
        [10.0, 20.0].into_iter().for_each(|sample| average.add(sample));
        assert_eq!((average.mean(), average.padded(2.0)), (15.0, 20.0));
        average.add(35.0);
        assert_eq!(average.mean(), 25.0);
    }
}
