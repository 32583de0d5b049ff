//! The random program. Threads share one table, and each holds a few objects in roots and a few in weak handles.
//!
//! Most steps move a reference instead of copying it, as an object can be hidden from a marker only if it has no
//! other path. The live set crowds the heap, which forces promotion and evacuation failures.

use super::shadow::{Id, Known, Shadow};
use super::{Tally, pick};
use fastrand::Rng;
use gclab_engine::barrier::Barrier;
use gclab_engine::collector::Demand;
use gclab_engine::mutator::{Dynamic, Global, Mutator, Root, Weak};
use gclab_engine::{Heap, OutOfMemory};
use gclab_workloads::{Failure, on_one_thread, on_threads};
use std::time::{Duration, Instant};

/// Each round has new threads, so that they attach and exit in the middle of cycles.
const ROUNDS: usize = 3;
const STEPS_PER_ROUND: usize = 40_000;
/// A round ends early after this long: verified cycles that run back to back leave the program almost no time.
const LONGEST_ROUND: Duration = Duration::from_secs(1);
const HANDS: usize = 4;
const WEAK_HANDLES: usize = 16;
/// A thread leaves its round after running out of memory this often, as a policy need not free anything.
const MOST_REFUSALS: usize = 3;
const TABLE: Id = 0;

#[derive(Clone, Copy)]
pub(crate) struct Program {
    pub seed: u64,
    pub threads: usize,
}

impl Program {
    pub fn run<B: Barrier>(self, heap: &Heap<B>) -> Result<Tally, Failure> {
        let (shadow, mut rng) = (Shadow::new(1 + ROUNDS * STEPS_PER_ROUND), Rng::with_seed(self.seed));
        let (slots, bulk) = (pick(&mut rng, &[16, 300, 5000]), pick(&mut rng, &[16, 100, 600]));
        let table = on_one_thread(heap, |m| {
            let (m, table) = m.alloc_dynamic(slots, bytes(slots, 1))?;
            shadow.enter(m, (table, TABLE));
            Ok(m.global(table))
        })?;
        let (mut tally, steps) = (Tally::default(), STEPS_PER_ROUND / self.threads);
        for round in 0..ROUNDS {
            let (seed, start) = (rng.u64(..), Instant::now());
            let refusals = on_threads(heap, self.threads, |m, index| {
                let (rng, first) = (Rng::with_seed(seed ^ index as u64), 1 + round * STEPS_PER_ROUND + index * steps);
                Ok(m.roots(|m, roots| {
                    let hands = roots.map(|root| (root, None));
                    let mut thread = Thread { shadow: &shadow, table: &table, rng, bulk, hands, weak: Vec::new() };
                    let ids = (first..first + steps).take_while(|_| start.elapsed() < LONGEST_ROUND);
                    ids.filter(|&id| thread.step(m, id).is_err()).take(MOST_REFUSALS).count()
                }))
            })?;
            tally.add("OutOfMemory", refusals.iter().sum());
            on_one_thread(heap, |m| {
                shadow.walk(m, (table.at(m), TABLE));
                Ok(())
            })?;
        }
        for collection in heap.take_events().collections {
            tally.add(&collection.name, 1);
            collection.incidents.iter().for_each(|incident| tally.add(&format!("{incident:?}"), 1));
        }
        Ok(tally)
    }
}

fn bytes(references: usize, data_words: usize) -> usize {
    8 * (1 + references.div_ceil(2) + data_words)
}

struct Thread<'a> {
    shadow: &'a Shadow,
    table: &'a Global<Dynamic>,
    rng: Rng,
    /// The most data words of a middling object.
    bulk: usize,
    hands: [(Root<'a, Dynamic>, Option<Id>); HANDS],
    weak: Vec<(Weak<Dynamic>, Id)>,
}

impl Thread<'_> {
    /// Does one random thing. If that is to allocate, the object is `id`.
    fn step<B: Barrier>(&mut self, m: &mut Mutator<B>, id: Id) -> Result<(), OutOfMemory> {
        let hand = self.rng.usize(..HANDS);
        match self.rng.usize(..10_000) {
            0..3000 => self.allocate(m, hand, id).inspect_err(|_| self.drop_everything(m))?,
            3000..7800 => {
                let (place, value) = (self.somewhere(m), self.held(m, hand));
                let old = self.shadow.swap(m, place, value, self.rng.u8(..8) == 0);
                self.hold(hand, old);
            }
            7800..8400 => {
                let (holder, field) = self.somewhere(m);
                self.hold(hand, self.shadow.load(m, holder, field));
            }
            8400..8700 => self.hold(hand, None),
            8700..9000 => self.weaken(m, hand),
            9000..9500 => self.revive(m, hand),
            9500..9980 => m.poll(),
            9980..9990 => m.blocking(std::thread::yield_now),
            9990..9994 => m.demand(Demand::Young),
            9994..9998 => m.demand(Demand::Cycle),
            9998 => self.held(m, hand).into_iter().for_each(|start| self.shadow.walk(m, start)),
            _ if self.rng.bool() => m.demand(pick(&mut self.rng, &[Demand::Full, Demand::Explicit])),
            _ => {}
        }
        Ok(())
    }

    /// Makes an object, which takes over what the hand held.
    fn allocate<B: Barrier>(&mut self, m: &mut Mutator<B>, hand: usize, id: Id) -> Result<(), OutOfMemory> {
        let (references, data_words) = match self.rng.usize(..2000) {
            0 => (0, self.rng.usize(4000..20_000)),
            1 => (self.rng.usize(2000..20_000), 1),
            2..20 => (self.rng.usize(30..700), 1),
            20..300 => (self.rng.usize(..3), self.rng.usize(1..self.bulk)),
            _ => (self.rng.usize(..5), self.rng.usize(1..4)),
        };
        let (m, object) = m.alloc_dynamic(references, bytes(references, data_words))?;
        self.shadow.enter(m, (object, id));
        if references > 0 {
            self.shadow.swap(m, ((object, id), self.rng.usize(..references)), self.held(m, hand), false);
        }
        self.hold(hand, Some((object, id)));
        Ok(())
    }

    /// A field that is a few steps from the table or from a hand.
    fn somewhere<'m, B: Barrier>(&mut self, m: &'m Mutator<B>) -> (Known<'m>, usize) {
        let (shadow, hand) = (self.shadow, self.rng.usize(..4 * HANDS));
        let has_fields = |(_, id): &Known| shadow.references(*id) > 0;
        let start = if hand < HANDS { self.held(m, hand).filter(has_fields) } else { None };
        let mut holder = start.unwrap_or((self.table.at(m), TABLE));
        loop {
            let field = self.rng.usize(..shadow.references(holder.1));
            match shadow.load(m, holder, field).filter(has_fields) {
                Some(next) if self.rng.u8(..8) > 0 => holder = next,
                _ => return (holder, field),
            }
        }
    }

    /// Leaves what the hand holds to a weak handle.
    fn weaken<B: Barrier>(&mut self, m: &Mutator<B>, hand: usize) {
        if self.weak.len() == WEAK_HANDLES {
            self.weak.swap_remove(self.rng.usize(..WEAK_HANDLES));
        }
        self.weak.extend(self.held(m, hand).map(|(object, id)| (m.weak(object), id)));
        if self.rng.bool() {
            self.hold(hand, None);
        }
    }

    fn revive<B: Barrier>(&mut self, m: &Mutator<B>, hand: usize) {
        let Some((handle, id)) = self.rng.choice(&self.weak) else { return };
        match (handle.get(m), Some(*id)) {
            (None, id) => {
                assert!(self.hands.iter().all(|hand| hand.1 != id), "a root's weak handle was cleared: {id:?}")
            }
            (found, id) => self.hold(hand, self.shadow.check(m, found, id)),
        }
    }

    fn drop_everything<B: Barrier>(&mut self, m: &Mutator<B>) {
        (0..HANDS).for_each(|hand| self.hold(hand, None));
        for field in 0..self.shadow.references(TABLE) {
            self.shadow.swap(m, ((self.table.at(m), TABLE), field), None, false);
        }
    }

    fn held<'m, B: Barrier>(&self, m: &'m Mutator<B>, hand: usize) -> Option<Known<'m>> {
        let (root, id) = self.hands[hand];
        self.shadow.check(m, root.get(m), id)
    }

    fn hold(&mut self, hand: usize, known: Option<Known>) {
        let (object, id) = known.unzip();
        self.hands[hand].0.set(object);
        self.hands[hand].1 = id;
    }
}
