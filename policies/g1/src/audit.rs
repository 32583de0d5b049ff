//! What `--verify` checks of G1: its regions, the slot map, and that cards and remembered sets miss no reference.

use crate::{G1, Stage};
use gclab_engine::barrier::CardTable;
use gclab_engine::memory::{Object, Span};
use gclab_engine::space::Traits;
use gclab_engine::verify::{Census, Flaw};

impl G1 {
    pub(crate) fn check(&self, census: &Census) -> Result<(), Flaw> {
        let (map, regions, state) = (self.regions.map(), self.regions.regions(), self.state.lock());
        census.require("lies in free space", |words: Span| {
            let region = regions.get(regions.partition_point(|region| region.span.end <= words.start));
            region.is_some_and(|region| region.span.start <= words.start && words.end <= region.top)
        })?;
        let is_root = |object: Object| state.root_regions.iter().any(|span| span.contains(&object.0));
        census.require_slot_map(|object| map.has(object.0, Traits::TENURED) || is_root(object))?;
        let is_remembered = self.sets.coverage();
        census.require_references(
            "is in a tracked region, but no card or remembered set records this",
            |slot, target| {
                let is_tenured = map.has(target.0, Traits::TENURED);
                !(map.has(slot.word(), Traits::TENURED) && map.has(target.0, Traits::TRACKED))
                    || self.cards.is_marked(CardTable::card_of(slot))
                    || (is_tenured && is_remembered(slot, target))
                    || (state.stage == Stage::Rebuilding && map.has(target.0, Traits::SNAPSHOT))
            },
        )
    }
}
