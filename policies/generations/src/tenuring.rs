//! The tenuring threshold: the age at which a survivor is promoted.

use gclab_engine::ConfigError;
use gclab_engine::memory::{MAX_AGE, WORD_BYTES};
use gclab_engine::options::{Declaration, Flag, Options};
use serde::Serialize;

/// No object reaches this age.
const NEVER: usize = MAX_AGE + 1;

/// The greatest tenuring threshold.
pub const MAX_TENURING_THRESHOLD: Flag<u64> =
    Flag::number("MaxTenuringThreshold", 0..=NEVER as u64, 15, "Most times that an object is copied while young");
const TARGET_SURVIVOR_RATIO: Flag<u64> =
    Flag::number("TargetSurvivorRatio", 0..=100, 50, "Percent of a survivor space to fill before promoting earlier");
const ALWAYS_TENURE: Flag<bool> = Flag::switch("AlwaysTenure", false, "Promote every survivor at once");
const NEVER_TENURE: Flag<bool> = Flag::switch("NeverTenure", false, "Promote only when survivor space overflows");

/// The limits within which the threshold moves.
#[derive(Clone, Copy, Debug)]
pub struct Tenuring {
    /// The greatest threshold, and the first.
    pub max: usize,
    target_percent: usize,
}

/// A threshold, with what it was derived from.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Threshold {
    /// Objects of this age or more are promoted.
    pub threshold: usize,
    desired_survivor_bytes: usize,
    /// From age 1, as far as any age has survivors.
    bytes_by_age: Vec<usize>,
}

impl Tenuring {
    /// The options that limit the threshold.
    pub fn limit_options() -> [Declaration; 3] {
        [MAX_TENURING_THRESHOLD.0, ALWAYS_TENURE.0, NEVER_TENURE.0]
    }

    /// Those, and the option that steers [`Self::adapt`].
    pub fn options() -> Vec<Declaration> {
        Self::limit_options().into_iter().chain([TARGET_SURVIVOR_RATIO.0]).collect()
    }

    /// Reads the options.
    pub fn new(options: &Options) -> Result<Self, ConfigError> {
        let stated = options.get(&MAX_TENURING_THRESHOLD) as usize;
        let max = match (options.get(&ALWAYS_TENURE), options.get(&NEVER_TENURE)) {
            (true, true) => return Err(ConfigError("AlwaysTenure and NeverTenure contradict each other".into())),
            (true, false) => 0,
            (false, true) => NEVER,
            (false, false) => stated,
        };
        if max != stated && options.is_given(&MAX_TENURING_THRESHOLD) {
            return Err(ConfigError(format!("MaxTenuringThreshold={stated} contradicts AlwaysTenure or NeverTenure")));
        }
        Ok(Self { max, target_percent: options.get(&TARGET_SURVIVOR_RATIO) as usize })
    }

    /// The first age at which the survivors, youngest first, fill more than the target share of `capacity` words.
    pub fn adapt(&self, words_by_age: &[usize; MAX_AGE + 1], capacity: usize) -> Threshold {
        let desired = capacity * self.target_percent / 100;
        let crowded = (1..=MAX_AGE).find(|&age| words_by_age[1..=age].iter().sum::<usize>() > desired);
        let oldest = words_by_age.iter().rposition(|&words| words > 0).unwrap_or(0);
        Threshold {
            threshold: if self.max == NEVER { NEVER } else { crowded.unwrap_or(NEVER).min(self.max) },
            desired_survivor_bytes: desired * WORD_BYTES,
            bytes_by_age: words_by_age[1..=oldest].iter().map(|words| words * WORD_BYTES).collect(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_threshold_is_the_age_that_passes_the_target() {
        let threshold = |max, words: &[usize]| {
            let mut by_age = [0; MAX_AGE + 1];
            by_age[1..=words.len()].copy_from_slice(words);
            Tenuring { max, target_percent: 50 }.adapt(&by_age, 100).threshold
        };
        assert_eq!(threshold(15, &[60]), 1);
        assert_eq!(threshold(15, &[20, 30, 1]), 3);
        assert_eq!(threshold(15, &[20, 30]), 15);
        assert_eq!(threshold(2, &[20, 30, 1]), 2);
        assert_eq!(threshold(0, &[1]), 0);
        assert_eq!(threshold(16, &[99]), 16);
    }
}
