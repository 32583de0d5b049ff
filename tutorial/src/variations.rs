//! Built-in policies, each with one decision changed.

use gclab::engine::ConfigError;
use gclab::engine::barrier::{Barrier, CardBarrier, CardTable, Store};
use gclab::engine::collector::{Replaces, Variation};
use gclab::engine::memory::Memory;
use gclab::engine::options::{Declaration, Flag, Options};
use gclab::policies::cms::Cms;
use gclab::policies::g1::G1;
use gclab::policies::g1::prediction::{Predictor, Series};
use gclab::policies::g1::sizing::{Candidate, CollectionSetRule};
use gclab::policies::generations::{DeadSpaceRule, DensePrefix, Occupancy};

/// The write barrier: HotSpot's, which has no filter.
pub struct EveryStore(CardTable);

// SAFETY: it keeps the provided store.
unsafe impl Barrier for EveryStore {
    #[inline(always)]
    fn after_store(&self, _: Memory, store: Store) {
        self.0.dirty(store.slot);
    }
}

// SAFETY: it dirties every card that the original would.
unsafe impl Replaces<CardBarrier> for EveryStore {
    fn new(original: CardBarrier, _: &Options) -> Self {
        Self(original.watch().cards)
    }
}

/// The dense prefix: the leading regions that are at least 90% live.
pub struct DenseEnough;

impl DeadSpaceRule for DenseEnough {
    fn new(_: &Options) -> Self {
        Self
    }

    fn choose(&mut self, old: &Occupancy, must_free_all: Option<&'static str>) -> DensePrefix {
        let dense = old.dead().take_while(|&dead| dead * 10 <= old.region_words).count();
        must_free_all.map_or(DensePrefix::new("90% live", dense, old), |why| DensePrefix::maximum_compaction(why, old))
    }
}

const GROWTH: Flag<u64> = Flag::number("CycleGrowthPercent", 1..=100, 20, "Growth in occupancy that starts a cycle");

/// The cycle trigger: whenever the old generation has grown by a step since it was last at its emptiest.
pub struct OnGrowth;

impl Variation for OnGrowth {
    type Base = Cms;

    fn options() -> Vec<Declaration> {
        vec![GROWTH.0]
    }

    fn apply(cms: &mut Cms, options: &Options) -> Result<(), ConfigError> {
        let (step, mut least) = (options.get(&GROWTH) as f64 / 100.0, 0.0_f64);
        cms.set_trigger(options, move |_, outlook| {
            let is_due = outlook.occupancy > least + step;
            least = if is_due { outlook.occupancy } else { least.min(outlook.occupancy) };
            is_due
        })
    }
}

/// The collection set: the emptiest regions, whatever their remembered sets cost.
pub struct EmptiestFirst;

impl CollectionSetRule for EmptiestFirst {
    fn worth(&self, candidate: &Candidate, _predicted_ms: f64) -> f64 {
        candidate.reclaimable_words() as f64
    }
}

impl Variation for EmptiestFirst {
    type Base = G1;

    fn apply(g1: &mut G1, _: &Options) -> Result<(), ConfigError> {
        g1.set_collection_set_rule(Self);
        Ok(())
    }
}

/// The pause predictor: everything will cost what it did last time.
#[derive(Default)]
pub struct LastTimeAgain([Option<f64>; Series::COUNT]);

impl Predictor for LastTimeAgain {
    fn add(&mut self, series: Series, sample: f64) {
        self.0[series as usize] = Some(sample);
    }

    fn predict(&self, series: Series) -> Option<f64> {
        self.0[series as usize]
    }
}

impl Variation for LastTimeAgain {
    type Base = G1;

    fn apply(g1: &mut G1, options: &Options) -> Result<(), ConfigError> {
        g1.set_predictor(options, Self::default())
    }
}
