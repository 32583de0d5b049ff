//! How large a space should be for what it holds: HotSpot's free ratios. A pure rule, with no heap.

use gclab_engine::ConfigError;
use gclab_engine::memory::WORD_BYTES;
use gclab_engine::options::{Declaration, Flag, Options, Unset};
use serde::Serialize;

/// The least that is kept free.
pub const MIN_HEAP_FREE_RATIO: Flag<u64> =
    Flag::number("MinHeapFreeRatio", 0..=100, 40, "Grow if less than this percent is free after collecting old");
const MAX_HEAP_FREE_RATIO: Flag<u64> =
    Flag::number("MaxHeapFreeRatio", 0..=100, 70, "Shrink if more than this percent is free after collecting old");

/// The share of its excess that a space gives up when it has been too large once, twice, and so on. A program that
/// collects between its phases then keeps its heap.
const SHRINK_PERCENTS: [usize; 4] = [0, 10, 40, 100];

/// The bounds on the free share of a space.
#[derive(Clone, Copy, Debug)]
pub struct FreeRatios {
    least_percent: usize,
    most_percent: usize,
    times_too_large: usize,
}

/// A new capacity, with its reason.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Resize {
    wanted_bytes: usize,
    because: &'static str,
}

impl Resize {
    /// Records that `because` asks for a capacity of `words`.
    pub fn new(words: usize, because: &'static str) -> Self {
        Self { wanted_bytes: words.saturating_mul(WORD_BYTES), because }
    }

    /// The capacity asked for. The heap's limits come on top.
    pub fn words(&self) -> usize {
        self.wanted_bytes / WORD_BYTES
    }
}

impl FreeRatios {
    /// The options that [`Self::new`] reads.
    pub fn options() -> [Declaration; 2] {
        [MIN_HEAP_FREE_RATIO.0, MAX_HEAP_FREE_RATIO.0]
    }

    /// The same options, with defaults that bound nothing.
    pub fn lax_options() -> [Declaration; 2] {
        let with_default = |flag: Flag<u64>, percent| Declaration { default: Unset::Number(percent), ..flag.0 };
        [with_default(MIN_HEAP_FREE_RATIO, 0), with_default(MAX_HEAP_FREE_RATIO, 100)]
    }

    /// Reads the options.
    pub fn new(options: &Options) -> Result<Self, ConfigError> {
        let [least, most] = [MIN_HEAP_FREE_RATIO, MAX_HEAP_FREE_RATIO].map(|flag| options.get(&flag) as usize);
        if least > most {
            return Err(ConfigError(format!("MinHeapFreeRatio={least} is larger than MaxHeapFreeRatio={most}")));
        }
        Ok(Self { least_percent: least, most_percent: most, times_too_large: 0 })
    }

    /// The capacity nearest to `capacity` at which `used` words leave a free share within the bounds.
    pub fn bound(&self, used: usize, capacity: usize) -> Resize {
        let leaving = |free_percent| (used * 100).checked_div(100 - free_percent).unwrap_or(usize::MAX);
        match (leaving(self.least_percent), leaving(self.most_percent)) {
            (least, _) if capacity < least => Resize::new(least, MIN_HEAP_FREE_RATIO.0.name),
            (_, most) if capacity > most => Resize::new(most, MAX_HEAP_FREE_RATIO.0.name),
            _ => Resize::new(capacity, "within the free ratios"),
        }
    }

    /// Like [`Self::bound`], but shrinks in growing steps over successive calls.
    pub fn approach(&mut self, used: usize, capacity: usize) -> Resize {
        let bound = self.bound(used, capacity);
        let excess = capacity.saturating_sub(bound.words());
        let percent = SHRINK_PERCENTS[self.times_too_large.min(SHRINK_PERCENTS.len() - 1)];
        self.times_too_large = if excess > 0 { self.times_too_large + 1 } else { 0 };
        if excess > 0 { Resize::new(capacity - excess * percent / 100, bound.because) } else { bound }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_space_grows_at_once_and_shrinks_in_steps() {
        let mut ratios = FreeRatios::new(&Options::new(FreeRatios::options())).unwrap();
        let mut capacity = 700;
        let capacities = [600, 500, 30, 30, 30, 30, 60, 15].map(|used| {
            capacity = ratios.approach(used, capacity).words();
            capacity
        });
        assert_eq!(capacities, [1000, 1000, 1000, 910, 586, 100, 100, 100]);
        let lax = FreeRatios::new(&Options::new(FreeRatios::lax_options())).unwrap();
        assert_eq!([lax.bound(0, 50).words(), lax.bound(50, 50).words()], [50, 50]);
    }
}
