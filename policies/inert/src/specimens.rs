//! The engine's barriers, ready to run inert.

use crate::Specimen;
use gclab_engine::ConfigError;
use gclab_engine::barrier::{CardBarrier, CardTable, CardWatch, DualCards, NoBarrier, RegionBarrier, Snapshot};
use gclab_engine::collector::{Phase, Setup};
use gclab_engine::options::{Declaration, Flag};
use gclab_engine::space::{RegionMap, Traits};
use gclab_engine::trace::Marker;
use gclab_generations::Layout;

const MARKING: Flag<bool> = Flag::switch("InertMarking", false, "The barrier acts as if marking were always running");
/// G1's default.
const SATB_BUFFER_ENTRIES: usize = 1024;

/// No barrier: the baseline.
pub struct Nothing;

impl Specimen for Nothing {
    type Barrier = NoBarrier;

    fn new(_: &mut Setup, _: &Layout) -> Result<Self, ConfigError> {
        Ok(Self)
    }

    fn barrier(&self) -> NoBarrier {
        NoBarrier
    }
}

/// The card barrier of Serial, Parallel and CMS. It never reads a card, so none needs cleaning.
pub struct Cards(CardWatch);

impl Specimen for Cards {
    type Barrier = CardBarrier;

    fn options() -> Vec<Declaration> {
        vec![MARKING.0]
    }

    fn new(setup: &mut Setup, layout: &Layout) -> Result<Self, ConfigError> {
        let watch = CardWatch::new(CardTable::new(setup)?, layout.old.span.end);
        watch.set_marking(setup.options().get(&MARKING));
        Ok(Self(watch))
    }

    fn barrier(&self) -> CardBarrier {
        CardBarrier::new(&self.0)
    }
}

/// G1's barrier, with the old generation as tenured regions and the young as tracked ones.
pub struct Regions {
    map: RegionMap,
    cards: DualCards,
    snapshot: Snapshot,
    /// Receives the SATB buffers.
    marker: Marker,
}

impl Specimen for Regions {
    type Barrier = RegionBarrier;

    fn options() -> Vec<Declaration> {
        vec![MARKING.0]
    }

    fn new(setup: &mut Setup, layout: &Layout) -> Result<Self, ConfigError> {
        let (map, marker) = (RegionMap::new(setup)?, Marker::new(setup)?);
        map.add(layout.old.span.clone(), Traits::TENURED.and(Traits::SNAPSHOT));
        map.add(layout.old.span.end..layout.reserved.extent.end, Traits::TRACKED);
        let snapshot = Snapshot::new(&marker, SATB_BUFFER_ENTRIES);
        snapshot.set_active(setup.options().get(&MARKING));
        Ok(Self { map, cards: DualCards::new(setup)?, snapshot, marker })
    }

    fn barrier(&self) -> RegionBarrier {
        RegionBarrier::new(self.map, &self.cards, &self.snapshot)
    }

    fn discard(&self, phase: &Phase) {
        self.marker.reset(phase);
    }
}
