//! The cost model of an evacuation pause, and the predictors that feed it.
//!
//! ```text
//! pause = fixed + cards x cost per card + words copied x cost per word
//! ```
//!
//! Each factor is a [`Series`] of past measurements. A [`Predictor`] says what to assume of each next time.

use serde::Serialize;
use std::collections::VecDeque;

/// Rates are not sampled from less work than this, where overheads and noise would swamp them.
const LEAST_CARDS: usize = 2000;
const LEAST_COPIED_WORDS: usize = 32 << 10;

/// A quantity that each pause measures.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Series {
    /// Milliseconds that do not depend on the work.
    FixedMs,
    /// Milliseconds to find and scan a card.
    MsPerCard,
    /// Milliseconds to copy a word.
    MsPerWord,
    /// The share of eden that survives.
    EdenSurvival,
    /// The share of the survivors that survives again.
    SurvivorSurvival,
    /// Dirty cards for each word in the young generation.
    CardsPerWord,
    /// Milliseconds that remark or cleanup takes.
    CyclePauseMs,
}

impl Series {
    /// How many there are.
    pub const COUNT: usize = 7;

    /// What to assume before the first sample. It errs on the slow side.
    fn prior(self) -> f64 {
        match self {
            Self::FixedMs | Self::CyclePauseMs => 0.3,
            Self::MsPerCard => 50e-6,
            Self::MsPerWord => 10e-6,
            Self::EdenSurvival | Self::SurvivorSurvival => 1.0,
            Self::CardsPerWord => 0.005,
        }
    }
}

/// Turns past samples into what to plan for.
pub trait Predictor: Send {
    /// Learns one sample.
    fn add(&mut self, series: Series, sample: f64);

    /// What to assume of the next sample, or `None` before the first.
    fn predict(&self, series: Series) -> Option<f64>;

    /// The share of the pause goal to plan for.
    fn aim(&self) -> f64 {
        1.0
    }

    /// How many times the goal a pause may be predicted to take if all of eden survives.
    fn worst_case(&self) -> f64 {
        f64::INFINITY
    }
}

/// A decaying mean and variance, as JDK 25 keeps them.
#[derive(Clone, Copy, Debug, Default)]
pub struct Decaying {
    samples: u32,
    mean: f64,
    variance: f64,
}

impl Decaying {
    /// Adds `sample` with the given weight.
    pub fn add(&mut self, sample: f64, weight: f64) {
        let difference = sample - self.mean;
        (self.mean, self.variance) = match self.samples {
            0 => (sample, 0.0),
            _ => (self.mean + weight * difference, (1.0 - weight) * (self.variance + weight * difference * difference)),
        };
        self.samples = self.samples.saturating_add(1);
    }

    /// How many samples there have been.
    pub fn samples(&self) -> u32 {
        self.samples
    }

    /// The mean plus `sigma` deviations. With under five samples the deviation is taken to be large.
    pub fn predict(&self, sigma: f64) -> Option<f64> {
        let least_deviation = self.mean * f64::from(5u32.saturating_sub(self.samples)) / 2.0;
        (self.samples > 0).then(|| self.mean + sigma * self.variance.sqrt().max(least_deviation))
    }
}

/// HotSpot's predictor: a little above the recent mean, so about a third of its pauses run over.
#[derive(Clone, Debug)]
pub struct HotSpotPredictor {
    sigma: f64,
    series: [Decaying; Series::COUNT],
}

impl HotSpotPredictor {
    /// Predicts `sigma` deviations above the mean.
    pub fn new(sigma: f64) -> Self {
        Self { sigma, series: Default::default() }
    }
}

impl Predictor for HotSpotPredictor {
    fn add(&mut self, series: Series, sample: f64) {
        self.series[series as usize].add(sample, 0.3);
    }

    fn predict(&self, series: Series) -> Option<f64> {
        self.series[series as usize].predict(self.sigma)
    }
}

/// The default predictor: plans for a bad pause rather than a usual one.
///
/// Survival can jump from nothing to everything when a program changes phase, so it takes the worst of a long history.
/// Costs only jitter, so for them it takes a high quantile of a short one, or the last sample if that is higher.
#[derive(Clone, Debug, Default)]
pub struct CautiousPredictor {
    series: [VecDeque<f64>; Series::COUNT],
}

impl CautiousPredictor {
    /// How many samples to keep, and which quantile of them to predict.
    fn memory(series: Series) -> (usize, f64) {
        match series {
            Series::EdenSurvival | Series::SurvivorSurvival => (32, 1.0),
            Series::CardsPerWord => (8, 1.0),
            _ => (32, 0.85),
        }
    }
}

impl Predictor for CautiousPredictor {
    fn add(&mut self, series: Series, sample: f64) {
        let samples = &mut self.series[series as usize];
        samples.push_front(sample);
        samples.truncate(Self::memory(series).0);
    }

    fn predict(&self, series: Series) -> Option<f64> {
        let mut samples: Vec<f64> = self.series[series as usize].iter().copied().collect();
        let latest = *samples.first()?;
        let rank = (Self::memory(series).1 * samples.len() as f64).ceil() as usize - 1;
        Some(samples.select_nth_unstable_by(rank, f64::total_cmp).1.max(latest))
    }

    fn aim(&self) -> f64 {
        0.75
    }

    fn worst_case(&self) -> f64 {
        2.5
    }
}

/// The time of a pause, by component.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Cost {
    /// Stopping, roots, freeing regions and planning.
    pub fixed_ms: f64,
    /// Finding and scanning cards.
    pub cards_ms: f64,
    /// Copying.
    pub copy_ms: f64,
}

impl Cost {
    /// The sum.
    pub fn total_ms(&self) -> f64 {
        self.fixed_ms + self.cards_ms + self.copy_ms
    }
}

impl std::ops::Add for Cost {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            fixed_ms: self.fixed_ms + other.fixed_ms,
            cards_ms: self.cards_ms + other.cards_ms,
            copy_ms: self.copy_ms + other.copy_ms,
        }
    }
}

/// What one pause measured.
#[derive(Clone, Copy, Debug, Default)]
pub struct Observation {
    /// Words in eden before it.
    pub eden_words: usize,
    /// Words in survivor regions before it.
    pub survivor_words: usize,
    /// Words copied out of eden.
    pub from_eden: usize,
    /// Words copied out of survivor regions.
    pub from_survivors: usize,
    /// All words copied.
    pub copied_words: usize,
    /// All cards scanned.
    pub cards: usize,
    /// Those of them that only remembered sets named.
    pub remembered_cards: usize,
    /// Where the time went.
    pub cost: Cost,
}

impl Observation {
    /// Passes each rate that this pause can vouch for to `predictor`.
    pub fn teach(&self, predictor: &mut dyn Predictor) {
        let mut fixed_ms = self.cost.fixed_ms;
        for (series, ms, work, least) in [
            (Series::MsPerCard, self.cost.cards_ms, self.cards, LEAST_CARDS),
            (Series::MsPerWord, self.cost.copy_ms, self.copied_words, LEAST_COPIED_WORDS),
        ] {
            if work >= least { predictor.add(series, ms / work as f64) } else { fixed_ms += ms }
        }
        predictor.add(Series::FixedMs, fixed_ms);
        for (series, part, whole) in [
            (Series::EdenSurvival, self.from_eden, self.eden_words),
            (Series::SurvivorSurvival, self.from_survivors, self.survivor_words),
            (Series::CardsPerWord, self.cards - self.remembered_cards, self.eden_words + self.survivor_words),
        ] {
            if whole >= LEAST_COPIED_WORDS {
                predictor.add(series, part as f64 / whole as f64);
            }
        }
    }
}

/// One prediction of every series.
#[derive(Clone, Copy, Debug)]
pub struct Forecast([f64; Series::COUNT]);

impl Forecast {
    /// Asks `predictor`.
    pub fn new(predictor: &dyn Predictor) -> Self {
        use Series::*;
        let all = [FixedMs, MsPerCard, MsPerWord, EdenSurvival, SurvivorSurvival, CardsPerWord, CyclePauseMs];
        Self(all.map(|series| predictor.predict(series).unwrap_or(series.prior())))
    }

    /// The prediction of one series.
    pub fn of(&self, series: Series) -> f64 {
        self.0[series as usize]
    }

    /// The words that a young generation of this size will have copied.
    pub fn survivors(&self, eden_words: usize, survivor_words: usize) -> f64 {
        eden_words as f64 * self.of(Series::EdenSurvival).min(1.0)
            + survivor_words as f64 * self.of(Series::SurvivorSurvival).min(1.0)
    }

    /// The cost of a pause that collects only a young generation of this size.
    pub fn young(&self, eden_words: usize, survivor_words: usize) -> Cost {
        let cards = (eden_words + survivor_words) as f64 * self.of(Series::CardsPerWord);
        Cost { fixed_ms: self.of(Series::FixedMs), ..self.work(cards, self.survivors(eden_words, survivor_words)) }
    }

    /// The added cost of scanning `cards` and copying `words`.
    pub fn work(&self, cards: f64, words: f64) -> Cost {
        Cost {
            fixed_ms: 0.0,
            cards_ms: cards * self.of(Series::MsPerCard),
            copy_ms: words * self.of(Series::MsPerWord),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hotspots_predictor_follows_its_formula() {
        let mut predictor = HotSpotPredictor::new(0.5);
        assert_eq!(predictor.predict(Series::FixedMs), None);
        predictor.add(Series::FixedMs, 10.0);
        assert_eq!(predictor.predict(Series::FixedMs), Some(20.0));
        [10.0, 10.0, 10.0, 20.0].into_iter().for_each(|sample| predictor.add(Series::FixedMs, sample));
        // The mean is 13 and the variance 0.7 x 0.3 x 100.
        assert!((predictor.predict(Series::FixedMs).unwrap() - (13.0 + 0.5 * 21f64.sqrt())).abs() < 1e-9);
    }

    #[test]
    fn the_cautious_predictor_remembers_survival_and_forgives_a_slow_pause() {
        let mut predictor = CautiousPredictor::default();
        for sample in [0.9].into_iter().chain([0.1; 20]) {
            [Series::EdenSurvival, Series::MsPerWord].into_iter().for_each(|series| predictor.add(series, sample));
        }
        assert_eq!(
            (predictor.predict(Series::EdenSurvival), predictor.predict(Series::MsPerWord)),
            (Some(0.9), Some(0.1))
        );
    }
}
