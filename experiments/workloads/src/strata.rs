//! A live set of any size in equal layers, for compaction studies. An explicit collection after each layer settles it
//! in the old generation, to the right of the layers before it. A layer is many short chains of cells.
//!
//! Dropping a slice kills each cell with a chance that rises in even steps from the first layer to the last. It also
//! kills one cell of the first layer, so that even with no gradient a complete compaction moves nearly everything.

use crate::params::INT;
use crate::traverse::{at, starting_at};
use crate::{Hash, Key, Params, Rng, Workload};
use gclab_engine::barrier::Barrier;
use gclab_engine::mutator::{Array, Global, Mutator, Ref, Refs, Root};
use gclab_engine::{ConfigError, OutOfMemory, record};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// A cell with its data takes 128 bytes, so a chain takes 8 KiB.
const WORDS: usize = 11;
const CHAIN: usize = 64;
const CHAINS_PER_MIB: usize = 128;

record! {
    pub struct Cell {
        refs { NEXT: Cell, DATA: Array<i64> }
        data { ID: i64 }
    }
}

/// The first cell of each chain, by layer.
type Heads = Refs<Refs<Cell>>;

/// The `strata` workload. Each thread owns a share of every layer.
pub struct Strata {
    threads: usize,
    ops: usize,
    layers: usize,
    chains: usize,
    gradient: usize,
    /// Shares of layers built, and layers collected. They order no data.
    built: AtomicUsize,
    settled: AtomicUsize,
}

impl Workload for Strata {
    const NAME: &'static str = "strata";
    const SUMMARY: &'static str = "Layers whose density falls from left to right: compaction and the dense prefix";
    const KEYS: &'static [Key] = &[
        Key::new("ops", 4_000_000, 20_000, 0..=INT, "Temporary copies of a cell's data").divided(),
        Key::new("livemb", 128, 4, 1..=28 << 10, "MiB of live data, over all threads"),
        Key::new("layers", 16, 8, 2..=1024, "Layers, each of one density"),
        Key::new("gradient", 50, 50, 0..=100, "Percent of the last layer that dies before each timed collection"),
    ];
    type Part = Global<Heads>;

    fn recommended_heap(params: &Params) -> u64 {
        (2 * params.get("livemb") as u64).max(16) << 20
    }

    fn check(params: &Params) -> Result<(), ConfigError> {
        let (live, layers, threads) = (params.get("livemb"), params.get("layers"), params.threads());
        let least = (layers * threads).div_ceil(CHAINS_PER_MIB);
        let refusal = || format!("livemb={live}: must be at least {least} with layers={layers} and threads={threads}");
        if live < least { Err(ConfigError(refusal())) } else { Ok(()) }
    }

    fn new<B: Barrier>(_: &mut Mutator<B>, params: &Params) -> Result<Self, OutOfMemory> {
        let [threads, layers, gradient] = ["threads", "layers", "gradient"].map(|key| params.get(key));
        let chains = params.get("livemb") * CHAINS_PER_MIB / (layers * threads);
        Ok(Self { threads, ops: params.share("ops"), layers, chains, gradient, built: 0.into(), settled: 0.into() })
    }

    fn run<B: Barrier>(&self, m: &mut Mutator<B>, _: usize, mut rng: Rng) -> Result<(u64, Self::Part), OutOfMemory> {
        let mut hash = Hash::default();
        m.root2(|m, heads, data| {
            heads.set(m.alloc_refs(self.layers)?.1);
            for layer in 0..self.layers {
                let (shared, chains) = m.alloc_refs(self.chains)?;
                shared.set(heads.at(shared), layer, chains);
                for cell in 0..self.chains * CHAIN {
                    prepend(m, heads, (layer, cell / CHAIN), rng.bits() as i64)?;
                }
                self.settle(m, layer);
            }
            for _ in 0..self.ops {
                let layer = at(m, heads.at(m), rng.below(self.layers));
                data.set(m.get(at(m, layer, rng.below(self.chains)), Cell::DATA));
                let (m, temporary) = m.alloc_copy(data)?;
                hash.mix(m.read(temporary, WORDS - 1));
            }
            Ok((hash.0, m.global(heads.get(m))))
        })
    }

    fn walk<B: Barrier>(&self, m: &mut Mutator<B>, heads: &Self::Part) -> u64 {
        let mut hash = Hash::default();
        self.each_chain(m, heads, |m, _, chains, chain| {
            for cell in cells(m, chains, chain) {
                hash.mix(m.read(cell, Cell::ID));
                hash.mix_all(m.elements(at(m, cell, Cell::DATA)));
            }
        });
        hash.0
    }

    fn drop_slice<B: Barrier>(&self, m: &mut Mutator<B>, heads: &Self::Part, slice: usize) {
        let first_layer = at(m, heads.at(m), 0);
        m.set(first_layer, 0, m.get(at(m, first_layer, 0), Cell::NEXT));
        self.each_chain(m, heads, |m, layer, chains, chain| {
            let mut kept = None;
            for cell in cells(m, chains, chain) {
                let mut fate = Rng::new((m.read(cell, Cell::ID) as u64).wrapping_add(slice as u64));
                match kept {
                    _ if fate.below(100 * (self.layers - 1)) >= self.gradient * layer => kept = Some(cell),
                    None => m.set(chains, chain, m.get(cell, Cell::NEXT)),
                    Some(kept) => m.set(kept, Cell::NEXT, m.get(cell, Cell::NEXT)),
                }
            }
        });
    }
}

impl Strata {
    /// Waits until every thread has built the layer, and the last to do so has collected.
    fn settle<B: Barrier>(&self, m: &mut Mutator<B>, layer: usize) {
        if self.built.fetch_add(1, Relaxed) + 1 == (layer + 1) * self.threads {
            m.collect();
            self.settled.store(layer + 1, Relaxed);
        }
        while self.settled.load(Relaxed) <= layer {
            m.poll();
            std::thread::yield_now();
        }
    }

    /// Calls `visit` with a layer's number, its array of chains, and an index in that.
    fn each_chain<B: Barrier>(
        &self,
        m: &mut Mutator<B>,
        heads: &Global<Heads>,
        mut visit: impl FnMut(&Mutator<B>, usize, Ref<Refs<Cell>>, usize),
    ) {
        starting_at(m, heads, |m, heads| {
            for layer in 0..self.layers {
                for chain in 0..self.chains {
                    visit(m, layer, at(m, heads.at(m), layer), chain);
                    m.poll();
                }
            }
        });
    }
}

#[inline(always)]
fn cells<'m, B: Barrier>(
    m: &'m Mutator<B>,
    chains: Ref<Refs<Cell>>,
    chain: usize,
) -> impl Iterator<Item = Ref<'m, Cell>> {
    std::iter::successors(m.get(chains, chain), |&cell| m.get(cell, Cell::NEXT))
}

#[inline(always)]
fn prepend<B: Barrier>(
    m: &mut Mutator<B>,
    heads: Root<Heads>,
    (layer, chain): (usize, usize),
    id: i64,
) -> Result<(), OutOfMemory> {
    m.root(|m, data| {
        data.set(m.alloc_array(WORDS, |i| id.wrapping_add(i as i64))?.1);
        let (m, cell) = m.alloc(|m, cell| {
            cell.write(Cell::ID, id);
            cell.set(Cell::NEXT, m.get(at(m, heads.at(m), layer), chain));
            cell.set(Cell::DATA, data.get(m));
        })?;
        m.set(at(m, heads.at(m), layer), chain, cell);
        Ok(())
    })
}
