//! A workload: a queue, in which every object dies at the same age.

use gclab::engine::barrier::Barrier;
use gclab::engine::mutator::{Global, Mutator, Refs};
use gclab::engine::{OutOfMemory, record};
use gclab::workloads::{Hash, Key, Params, Rng, SLICES, Workload};

record! {
    pub struct Item {
        data { VALUE: i64 }
    }
}

pub struct Queue(Params);

impl Workload for Queue {
    const NAME: &'static str = "queue";
    const SUMMARY: &'static str = "A ring buffer, in which every object dies at the same age";
    const KEYS: &'static [Key] = &[
        Key::new("ops", 50_000_000, 1_000_000, 0..=1 << 40, "Items added").divided(),
        Key::new("length", 500_000, 20_000, 1..=1 << 30, "Items in the queue").divided(),
    ];
    type Part = Global<Refs<Item>>;

    fn recommended_heap(params: &Params) -> u64 {
        params.heap_for_preset(128)
    }

    fn new<B: Barrier>(_: &mut Mutator<B>, params: &Params) -> Result<Self, OutOfMemory> {
        Ok(Self(params.clone()))
    }

    fn run<B: Barrier>(&self, m: &mut Mutator<B>, _: usize, mut rng: Rng) -> Result<(u64, Self::Part), OutOfMemory> {
        let length = self.0.share("length");
        let ring = m.alloc_refs(length).map(|(m, ring)| m.global(ring))?;
        for index in (0..length).cycle().take(self.0.share("ops")) {
            let (m, item) = m.alloc(|_, item| item.write(Item::VALUE, rng.bits() as i64))?;
            m.set(ring.at(m), index, item);
        }
        Ok((0, ring))
    }

    fn walk<B: Barrier>(&self, m: &mut Mutator<B>, ring: &Self::Part) -> u64 {
        let mut hash = Hash::default();
        for item in (0..m.len(ring.at(m))).filter_map(|index| m.get(ring.at(m), index)) {
            hash.mix(m.read(item, Item::VALUE));
        }
        hash.0
    }

    fn drop_slice<B: Barrier>(&self, m: &mut Mutator<B>, ring: &Self::Part, slice: usize) {
        (slice..m.len(ring.at(m))).step_by(SLICES).for_each(|index| m.set(ring.at(m), index, None));
    }
}
