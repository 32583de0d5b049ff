//! Pauses with the collections that they held, and sums of the spaces around them.

use gclab_engine::events::{Collection, Events, Incident, Kind, PauseEvent, Usage};
use std::collections::BTreeMap;

/// A pause that held at least one collection. It is one entry of a log, as it is one pause of the run record.
pub struct Stop<'a> {
    pub pause: &'a PauseEvent,
    pub held: Vec<&'a Collection>,
}

pub fn stops(events: &Events) -> Vec<Stop<'_>> {
    let mut held: BTreeMap<_, Vec<_>> = BTreeMap::new();
    events.collections.iter().for_each(|collection| held.entry(collection.pause).or_default().push(collection));
    events.pauses.iter().filter_map(|pause| Some(Stop { pause, held: held.remove(&Some(pause.id))? })).collect()
}

pub fn concurrent_phases(events: &Events) -> impl Iterator<Item = &Collection> {
    events.collections.iter().filter(|collection| collection.pause.is_none())
}

impl Stop<'_> {
    pub fn first(&self) -> &Collection {
        self.held[0]
    }

    pub fn kind(&self) -> Kind {
        self.held.iter().fold(self.first().kind, |kind, collection| kind.max(collection.kind))
    }

    pub fn has(&self, incident: Incident) -> bool {
        self.held.iter().any(|collection| collection.incidents.contains(&incident))
    }

    pub fn end_ms(&self) -> f64 {
        self.pause.start_ms + self.pause.ms
    }

    /// The size of `spaces` before the pause and after it.
    pub fn change(&self, spaces: Spaces) -> (Size, Size) {
        (spaces.size(&self.first().before), spaces.size(&self.held[self.held.len() - 1].after))
    }
}

/// Some of a heap's spaces.
#[derive(Clone, Copy)]
pub enum Spaces {
    All,
    Young,
    One(&'static str),
}

pub const OLD: Spaces = Spaces::One("old");

/// In bytes.
#[derive(Clone, Copy)]
pub struct Size {
    pub used: u64,
    pub capacity: u64,
}

impl Spaces {
    /// As in HotSpot, to-space adds nothing to a total capacity.
    pub fn size(self, usage: &[Usage]) -> Size {
        let mut size = Size { used: 0, capacity: 0 };
        for Usage { space, used_bytes, capacity_bytes } in usage {
            let (is_in, has_capacity) = match self {
                Self::All => (true, space != "to"),
                Self::Young => (["eden", "from", "to", "survivor"].contains(&&**space), space != "to"),
                Self::One(name) => (space == name, true),
            };
            size.used += if is_in { *used_bytes } else { 0 };
            size.capacity += if is_in && has_capacity { *capacity_bytes } else { 0 };
        }
        size
    }
}

/// Such as `3328K(3712K)`.
impl std::fmt::Display for Size {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(out, "{}K({}K)", self.used >> 10, self.capacity >> 10)
    }
}
