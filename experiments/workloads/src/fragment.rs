//! Fragments the old generation. Each phase allocates arrays of one size class, and the class shifts from phase to
//! phase. The bulk of a phase dies when the next phase ends, but some arrays linger, pinning holes too small for
//! later, larger classes. Each phase also replaces some huge arrays.

use crate::params::INT;
use crate::traverse::{at, each_element, follow, starting_at};
use crate::{Hash, Key, Params, Rng, SLICES, Workload};
use gclab_engine::barrier::Barrier;
use gclab_engine::mutator::{Allocated, Array, Global, Mutator, Ref, Refs, Root};
use gclab_engine::{OutOfMemory, record};

/// Phase `p` allocates arrays of between `w` and `2w - 1` words, for `w = MIN_WORDS << (p % SIZE_CLASSES)`.
const MIN_WORDS: usize = 8;
const SIZE_CLASSES: usize = 8;
/// Arrays are held in chunks of this many, which keeps the structure wide and shallow.
const CHUNK: usize = 64;
const WORDS_PER_KIB: usize = 128;
const MAX_KIB: u64 = INT / WORDS_PER_KIB as u64;

type Words = Array<i64>;

record! {
    pub struct Chunk {
        refs { NEXT: Chunk, ARRAYS: Refs<Words> }
        data { COUNT: i32 }
    }
}

/// The `fragment` workload. Each thread runs all phases, with its share of their sizes.
pub struct Fragment(Params);

impl Workload for Fragment {
    const NAME: &'static str = "fragment";
    const SUMMARY: &'static str = "Arrays of shifting sizes: fragmentation, promotion failure, humongous objects";
    const KEYS: &'static [Key] = &[
        Key::new("ops", 120, 16, 0..=INT, "Phases"),
        Key::new("phasekb", 20_480, 1024, 1..=MAX_KIB, "KiB of ordinary arrays in each phase").divided(),
        Key::new("keep", 8, 8, 1..=INT, "One array in this many lingers"),
        Key::new("linger", 10, 10, 1..=INT, "Phases for which it lingers"),
        Key::new("huge", 4, 2, 1..=INT, "Slots for huge arrays"),
        Key::new("hugeper", 2, 1, 0..=INT, "Huge arrays replaced in each phase"),
        Key::new("hugekb", 8192, 1280, 1..=MAX_KIB, "A huge array has between half this and this many KiB").divided(),
    ];
    /// The chunk lists of the bulk and of the survivors, and the huge arrays.
    type Part = ([Global<Refs<Chunk>>; 2], Global<Refs<Words>>);

    fn recommended_heap(params: &Params) -> u64 {
        params.heap_for_preset(256)
    }

    fn new<B: Barrier>(_: &mut Mutator<B>, params: &Params) -> Result<Self, OutOfMemory> {
        Ok(Self(params.clone()))
    }

    fn run<B: Barrier>(&self, m: &mut Mutator<B>, _: usize, mut rng: Rng) -> Result<(u64, Self::Part), OutOfMemory> {
        let [phases, keep, linger, huge_slots, huge_per_phase] =
            ["ops", "keep", "linger", "huge", "hugeper"].map(|key| self.0.get(key));
        let [phase_words, huge_words] = ["phasekb", "hugekb"].map(|key| self.0.share(key) * WORDS_PER_KIB);
        let mut hash = Hash::default();
        m.roots(|m, [bulk, survivors]| {
            m.root2(|m, huge, array| {
                bulk.set(m.alloc_refs(2)?.1);
                survivors.set(m.alloc_refs(linger)?.1);
                huge.set(m.alloc_refs(huge_slots)?.1);
                for phase in 0..phases {
                    let (passing, lingering) = (Chunks(bulk, phase % 2), Chunks(survivors, phase % linger));
                    passing.release(m, &mut hash);
                    lingering.release(m, &mut hash);
                    let (floor, mut words) = (MIN_WORDS << (phase % SIZE_CLASSES), 0);
                    while words < phase_words {
                        let (shared, fresh) = new_array(m, floor, &mut rng)?;
                        words += shared.len(fresh);
                        array.set(fresh);
                        if rng.below(keep) == 0 { lingering } else { passing }.push(m, array)?;
                    }
                    for _ in 0..huge_per_phase {
                        let slot = rng.below(huge_slots);
                        if let Some(old) = m.get(huge.at(m), slot) {
                            hash.mix(last(m, old));
                        }
                        m.set(huge.at(m), slot, None);
                        let (m, fresh) = new_array(m, huge_words / 2, &mut rng)?;
                        m.set(huge.at(m), slot, fresh);
                    }
                }
                Ok((hash.0, ([bulk, survivors].map(|lists| m.global(lists.get(m))), m.global(huge.get(m)))))
            })
        })
    }

    fn walk<B: Barrier>(&self, m: &mut Mutator<B>, (lists, huge): &Self::Part) -> u64 {
        let mut hash = Hash::default();
        each_chunk(m, lists, |m, chunk| {
            hash.mix(m.read(chunk, Chunk::COUNT));
            let arrays = at(m, chunk, Chunk::ARRAYS);
            (0..CHUNK).filter_map(|index| m.get(arrays, index)).for_each(|array| hash.mix_all(m.elements(array)));
        });
        each_element(m, huge, (0, 1), |m, _, array| hash.mix_all(m.elements(array)));
        hash.0
    }

    fn drop_slice<B: Barrier>(&self, m: &mut Mutator<B>, (lists, _): &Self::Part, slice: usize) {
        each_chunk(m, lists, |m, chunk| {
            (slice..CHUNK).step_by(SLICES).for_each(|index| m.set(at(m, chunk, Chunk::ARRAYS), index, None));
        });
    }
}

/// One list of chunks: an array of list heads, and an index in it.
#[derive(Clone, Copy)]
struct Chunks<'s>(Root<'s, Refs<Chunk>>, usize);

impl Chunks<'_> {
    #[inline(always)]
    fn head<B: Barrier>(self, m: &Mutator<B>) -> Option<Ref<'_, Chunk>> {
        m.get(self.0.at(m), self.1)
    }

    /// Takes over `array`.
    #[inline(always)]
    fn push<B: Barrier>(self, m: &mut Mutator<B>, array: Root<Words>) -> Result<(), OutOfMemory> {
        let (m, head) = match self.head(m) {
            Some(head) if m.read(head, Chunk::COUNT) as usize != CHUNK => (&*m, head),
            _ => self.grow(m)?,
        };
        let count = m.read(head, Chunk::COUNT);
        m.write(head, Chunk::COUNT, count + 1);
        m.set(at(m, head, Chunk::ARRAYS), count as usize, array.get(m));
        array.clear();
        Ok(())
    }

    fn grow<B: Barrier>(self, m: &mut Mutator<B>) -> Allocated<'_, B, Chunk> {
        m.root(|m, arrays| {
            arrays.set(m.alloc_refs(CHUNK)?.1);
            let (m, chunk) = m.alloc(|m, chunk| {
                chunk.set(Chunk::NEXT, self.head(m));
                chunk.set(Chunk::ARRAYS, arrays.get(m));
            })?;
            m.set(self.0.at(m), self.1, chunk);
            Ok((m, chunk))
        })
    }

    #[inline(always)]
    fn each<B: Barrier>(self, m: &mut Mutator<B>, mut visit: impl FnMut(&Mutator<B>, Ref<Chunk>)) {
        m.root(|m, cursor| {
            cursor.set(self.head(m));
            follow(m, cursor, |m, chunk| {
                visit(m, chunk);
                m.get(chunk, Chunk::NEXT)
            });
        });
    }

    /// Drops the list after reading the first array of each of its chunks.
    fn release<B: Barrier>(self, m: &mut Mutator<B>, hash: &mut Hash) {
        self.each(m, |m, chunk| hash.mix(last(m, at(m, at(m, chunk, Chunk::ARRAYS), 0))));
        m.set(self.0.at(m), self.1, None);
    }
}

fn each_chunk<B: Barrier>(
    m: &mut Mutator<B>,
    all: &[Global<Refs<Chunk>>],
    mut visit: impl FnMut(&Mutator<B>, Ref<Chunk>),
) {
    for lists in all {
        starting_at(m, lists, |m, lists| (0..m.len(lists.at(m))).for_each(|i| Chunks(lists, i).each(m, &mut visit)));
    }
}

/// Between `floor` and `2 * floor - 1` words, all set to one random value.
#[inline(always)]
fn new_array<'m, B: Barrier>(m: &'m mut Mutator<B>, floor: usize, rng: &mut Rng) -> Allocated<'m, B, Words> {
    let length = floor + rng.below(floor);
    let fill = rng.bits() as i64;
    m.alloc_array(length, |_| fill)
}

#[inline(always)]
fn last<B: Barrier>(m: &Mutator<B>, array: Ref<Words>) -> i64 {
    m.read(array, m.len(array) - 1)
}
