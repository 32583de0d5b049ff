//! The heap's size between `-Xms` and `-Xmx`. It grows when pauses take too much of the time, and follows the free
//! ratios after cleanup and after a full collection. An evacuation or a humongous object takes what it needs.
//!
//! Invariant: limits that are a percent of the heap are of its present capacity. With `-Xms` equal to `-Xmx` nothing
//! here runs.

use crate::{G1, State, options};
use gclab_engine::ConfigError;
use gclab_engine::collector::Pause;
use gclab_engine::options::{Flag, Options};
use gclab_engine::space::RegionSpace;
use gclab_generations::{FreeRatios, Resize};

pub(crate) const TIME_RATIO: Flag<u64> =
    Flag::number("GCTimeRatio", 0..=u32::MAX as u64, 12, "Grow the heap if mutator time over pause time is below this");

/// The heap grows after this many costly pauses ...
const COSTLY_PAUSES: u32 = 4;
/// ... among this many.
const RECENT_PAUSES: u32 = 10;
/// It then takes this percent of the room left, but no more than doubles.
const GROWTH_PERCENT: usize = 20;

/// What resizing remembers.
pub(crate) struct Capacity {
    options: Options,
    free_ratios: FreeRatios,
    least_regions: usize,
    /// The capacity that the planner's limits are for.
    planned_regions: usize,
    last_end_ms: f64,
    /// A bit for each recent pause, set if it was over the cost.
    costly: u32,
}

impl Capacity {
    /// None for a heap of one size.
    pub fn new(options: &Options, regions: &RegionSpace) -> Result<Option<Self>, ConfigError> {
        let (free_ratios, now) = (FreeRatios::new(options)?, regions.capacity());
        let options = options.clone();
        let capacity =
            Self { options, free_ratios, least_regions: now, planned_regions: now, last_end_ms: 0.0, costly: 0 };
        Ok((now < regions.count()).then_some(capacity))
    }

    /// Notes a pause, and returns whether it is time to grow.
    fn is_too_costly(&mut self, start_ms: f64, end_ms: f64) -> bool {
        let mutator_ms = start_ms - std::mem::replace(&mut self.last_end_ms, end_ms);
        let is_costly = mutator_ms < (end_ms - start_ms) * self.options.get(&TIME_RATIO) as f64;
        self.costly = (self.costly << 1 | u32::from(is_costly)) % (1 << RECENT_PAUSES);
        let is_due = self.costly.count_ones() >= COSTLY_PAUSES;
        self.costly = if is_due { 0 } else { self.costly };
        is_due
    }
}

impl G1 {
    /// At the end of an evacuation pause.
    pub(crate) fn grow_if_costly(&self, pause: &Pause, state: &mut State) {
        self.resize(pause, state, |capacity, now| {
            let step = ((self.regions.count() * self.regions.region_words() - now) * GROWTH_PERCENT / 100).min(now);
            match capacity.is_too_costly(pause.start_ms(), pause.now_ms()) {
                true => Resize::new(now + step, TIME_RATIO.0.name),
                false => Resize::new(now, "pauses are cheap enough"),
            }
        });
    }

    /// At the end of cleanup or of a full collection.
    pub(crate) fn keep_free_ratios(&self, pause: &Pause, state: &mut State) {
        self.resize(pause, state, |capacity, now| {
            capacity.free_ratios.bound(now - self.regions.free_count() * self.regions.region_words(), now)
        });
    }

    /// `choose` is told the present capacity in words.
    fn resize(&self, pause: &Pause, state: &mut State, choose: impl FnOnce(&mut Capacity, usize) -> Resize) {
        let (Some(capacity), regions) = (&mut state.capacity, &self.regions) else { return };
        let resize = choose(capacity, regions.capacity() * regions.region_words());
        let wanted = resize.words().div_ceil(regions.region_words()).clamp(capacity.least_regions, regions.count());
        if wanted != regions.capacity() {
            pause.decide("heap_size", &resize);
            pause.phase("resize", |phase| regions.set_capacity(phase, wanted));
        }
        if std::mem::replace(&mut capacity.planned_regions, regions.capacity()) != regions.capacity() {
            let limits = options::limits(&capacity.options, regions).expect("the options suited another capacity");
            state.planner.set_limits(limits);
            state.threshold.take_levels(&options::marking_threshold(&capacity.options, regions));
        }
    }
}
