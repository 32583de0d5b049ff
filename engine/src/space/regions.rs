//! A heap of equal regions, each free or of one kind.
//!
//! Invariants:
//! 1. An object lies within one region, unless it is humongous: then it has a run of regions to itself.
//! 2. A free region has no traits and no slots in the slot map.
//! 3. A spare region lies outside the present capacity, and has no memory. One is taken only when no free one will do.
//! 4. Tenured regions are taken from the bottom and young ones from the top, which keeps free runs long.

use super::{RegionMap, Traits};
use crate::ConfigError;
use crate::collector::{Phase, Setup};
use crate::events::Usage;
use crate::memory::Span;
use crate::sync::Ordering::{Acquire, Relaxed, Release};
use crate::sync::{AtomicUsize, Mutex, racy_point};
use crossbeam::utils::CachePadded;
use std::collections::{BTreeMap, BTreeSet};

/// What a region that is not free holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RegionKind {
    /// New objects.
    Eden,
    /// Young objects that have been copied.
    Survivor,
    /// Promoted objects.
    Old,
    /// One object of more than half a region.
    Humongous,
}

impl RegionKind {
    /// Whether every evacuation collects it.
    pub fn is_young(self) -> bool {
        matches!(self, Self::Eden | Self::Survivor)
    }

    fn traits(self) -> Traits {
        match self {
            Self::Eden => Traits::TRACKED.and(Traits::EDEN),
            Self::Survivor => Traits::TRACKED,
            Self::Old | Self::Humongous => Traits::TENURED,
        }
    }
}

/// A region in use, or the whole run of a humongous object.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Region {
    /// What it holds.
    pub kind: RegionKind,
    /// Its words.
    pub span: Span,
    /// The end of what is allocated.
    pub top: usize,
}

impl Region {
    /// The allocated words.
    pub fn used(&self) -> Span {
        self.span.start..self.top
    }
}

#[derive(Default)]
struct Ledger {
    /// By start.
    in_use: BTreeMap<usize, Region>,
    free: BTreeSet<usize>,
    spare: BTreeSet<usize>,
    /// For eden, survivor and old: how many more regions each may take.
    quotas: [usize; 3],
}

impl Ledger {
    fn claim(&mut self, span: Span, region_words: usize) {
        span.step_by(region_words).for_each(|start| _ = self.free.remove(&start) || self.spare.remove(&start));
    }
}

/// The regions of a heap. Any thread may allocate at any time; everything else belongs in a pause.
pub struct RegionSpace {
    map: RegionMap,
    region_words: usize,
    count: usize,
    /// For eden, survivor and old: the top of the region being filled. On a region boundary there is no room.
    tops: [CachePadded<AtomicUsize>; 3],
    ledger: Mutex<Ledger>,
}

impl RegionSpace {
    /// Divides the reservation, which is aligned to `region_words`, into regions, of which `InitialHeapSize` are free
    /// and the rest spare. Only old ones may be taken until the others are given a [quota](Self::set_quota).
    pub fn new(setup: &mut Setup, region_words: usize) -> Result<Self, ConfigError> {
        let heap = setup.reserved().extent;
        let initial = heap.start..heap.end.min(heap.start + setup.initial_words().next_multiple_of(region_words));
        setup.commit_only(vec![initial.clone()]);
        let [free, spare] = [initial.clone(), initial.end..heap.end].map(|span| span.step_by(region_words).collect());
        let (map, count) = (RegionMap::new(setup)?, heap.len() / region_words);
        let ledger = Mutex::new(Ledger { in_use: BTreeMap::new(), free, spare, quotas: [0, 0, usize::MAX] });
        Ok(Self { map, region_words, count, tops: Default::default(), ledger })
    }

    /// The traits of each region.
    pub fn map(&self) -> RegionMap {
        self.map
    }

    /// The size of a region.
    pub fn region_words(&self) -> usize {
        self.region_words
    }

    /// How many regions are free or in use.
    pub fn capacity(&self) -> usize {
        self.count - self.ledger.lock().spare.len()
    }

    /// Makes that `capacity`, as far as the reservation and the regions in use allow. The highest go first.
    pub fn set_capacity(&self, phase: &Phase, capacity: usize) {
        let (ledger, spares) = (&mut *self.ledger.lock(), self.count.saturating_sub(capacity));
        while ledger.spare.len() > spares {
            ledger.free.extend(ledger.spare.pop_first());
        }
        while ledger.spare.len() < spares
            && let Some(start) = ledger.free.pop_last()
        {
            phase.release(start..start + self.region_words);
            ledger.spare.insert(start);
        }
    }

    /// How many regions there are, spare ones included.
    pub fn count(&self) -> usize {
        self.count
    }

    /// How many of them are free.
    pub fn free_count(&self) -> usize {
        self.ledger.lock().free.len()
    }

    /// Lets `kind` take this many more regions.
    pub fn set_quota(&self, kind: RegionKind, regions: usize) {
        self.ledger.lock().quotas[kind as usize] = regions;
    }

    /// Takes between `least` and `preferred` words in a region of `kind`, which must not be humongous.
    #[inline]
    pub fn allocate(&self, kind: RegionKind, least: usize, preferred: usize) -> Option<Span> {
        self.bump(kind, least, preferred).or_else(|| {
            let ledger = &mut *self.ledger.lock();
            self.bump(kind, least, preferred).or_else(|| self.open(ledger, kind, preferred.max(least)))
        })
    }

    #[inline]
    fn bump(&self, kind: RegionKind, least: usize, preferred: usize) -> Option<Span> {
        let end = |top: usize| (top + self.region_words - 1) & !(self.region_words - 1);
        let bumped = |top: usize| end(top).min(top + preferred.max(least));
        // Pairs with the exchange in `open`, so the region's traits are visible.
        let top = self.tops[kind as usize]
            .fetch_update(Acquire, Relaxed, |top| (top + least <= end(top)).then(|| bumped(top)));
        top.ok().map(|top| top..bumped(top))
    }

    fn open(&self, ledger: &mut Ledger, kind: RegionKind, words: usize) -> Option<Span> {
        let quota = ledger.quotas[kind as usize].checked_sub(1)?;
        let free = if kind.is_young() { ledger.free.pop_last() } else { ledger.free.pop_first() };
        let start = free.or_else(|| ledger.spare.pop_first())?;
        ledger.quotas[kind as usize] = quota;
        let (span, top) = (start..start + self.region_words, start + words.min(self.region_words));
        self.enter(ledger, Region { kind, span, top });
        racy_point(4);
        // Pairs with the update in `bump`.
        self.record_top(ledger, self.tops[kind as usize].swap(top, Release));
        Some(start..top)
    }

    fn enter(&self, ledger: &mut Ledger, region: Region) {
        self.map.set(region.span.clone(), region.kind.traits());
        ledger.in_use.insert(region.span.start, region);
    }

    fn record_top(&self, ledger: &mut Ledger, top: usize) {
        if top != 0 {
            let start = (top - 1) & !(self.region_words - 1);
            ledger.in_use.get_mut(&start).expect("an open region is in use").top = top;
        }
    }

    /// Takes `unused` back if nothing has been allocated after it. Returns how many words are lost instead.
    pub fn give_back(&self, kind: RegionKind, unused: Span) -> usize {
        // A top at the start of a region would be read as the end of the one before.
        let may_return = !unused.is_empty() && !unused.start.is_multiple_of(self.region_words);
        let top = &self.tops[kind as usize];
        if may_return && top.compare_exchange(unused.end, unused.start, Relaxed, Relaxed).is_ok() {
            0
        } else {
            unused.len()
        }
    }

    /// Ends allocation in the region that `kind` is filling.
    pub fn close(&self, kind: RegionKind) {
        self.record_top(&mut self.ledger.lock(), self.tops[kind as usize].swap(0, Relaxed));
    }

    /// Takes the lowest run of free regions that holds `words` words, or else of free and spare ones.
    pub fn allocate_humongous(&self, words: usize) -> Option<Region> {
        let (ledger, length) = (&mut *self.ledger.lock(), words.next_multiple_of(self.region_words));
        let lowest_run = |starts: &mut dyn Iterator<Item = &usize>| {
            let mut runs = starts.scan(0..0, |run, &start| {
                *run = if start == run.end { run.start } else { start }..start + self.region_words;
                Some(run.clone())
            });
            runs.find(|run| run.len() == length)
        };
        let run = lowest_run(&mut ledger.free.iter()).or_else(|| lowest_run(&mut ledger.free.union(&ledger.spare)))?;
        ledger.claim(run.clone(), self.region_words);
        let region = Region { kind: RegionKind::Humongous, top: run.start + words, span: run };
        self.enter(ledger, region.clone());
        Some(region)
    }

    /// The regions in use, in address order.
    pub fn regions(&self) -> Vec<Region> {
        let ledger = &mut *self.ledger.lock();
        self.tops.iter().for_each(|top| self.record_top(ledger, top.load(Relaxed)));
        ledger.in_use.values().cloned().collect()
    }

    /// Frees `region`, which must be closed.
    pub fn free(&self, phase: &Phase, region: &Region) {
        if !region.kind.is_young() {
            phase.slots().forget(region.used());
        }
        phase.poison(region.used());
        let ledger = &mut *self.ledger.lock();
        self.map.set(region.span.clone(), Traits::NONE);
        ledger.in_use.remove(&region.span.start);
        ledger.free.extend(region.span.clone().step_by(self.region_words));
    }

    /// Makes a closed region old, with no other trait.
    pub fn retain_as_old(&self, region: &Region) {
        self.enter(&mut self.ledger.lock(), Region { kind: RegionKind::Old, ..region.clone() });
    }

    /// Declares `regions` to be all that is in use, as after a compaction. All must have been closed.
    pub fn reset(&self, regions: Vec<Region>) {
        let ledger = &mut *self.ledger.lock();
        for region in std::mem::take(&mut ledger.in_use).into_values() {
            self.map.set(region.span.clone(), Traits::NONE);
            ledger.free.extend(region.span.step_by(self.region_words));
        }
        for region in regions {
            ledger.claim(region.span.clone(), self.region_words);
            self.enter(ledger, region);
        }
    }

    /// How full each kind is. The free regions count towards old's capacity, except those that eden may still take.
    pub fn usage(&self) -> Vec<Usage> {
        let ledger = &mut *self.ledger.lock();
        self.tops.iter().for_each(|top| self.record_top(ledger, top.load(Relaxed)));
        let (mut used, mut capacity) = ([0; 4], [0; 4]);
        for region in ledger.in_use.values() {
            used[region.kind as usize] += region.used().len();
            capacity[region.kind as usize] += region.span.len();
        }
        let for_eden = ledger.quotas[RegionKind::Eden as usize].min(ledger.free.len());
        capacity[RegionKind::Eden as usize] += for_eden * self.region_words;
        capacity[RegionKind::Old as usize] += (ledger.free.len() - for_eden) * self.region_words;
        let names = ["eden", "survivor", "old", "humongous"];
        (0..4).map(|kind| Usage::of_words(names[kind], used[kind], capacity[kind])).collect()
    }
}
