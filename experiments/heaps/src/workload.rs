//! A dump as the long-lived heap of a synthetic program. Each operation copies one [part](crate::parts) of the graph.
//! Most copies are dropped at once; the others are linked in place of their original, which is dropped instead.
//!
//! Invariant: between operations the heap has exactly the dump's shape. Only stamps, ages and addresses change.

use crate::load::{element, set_stamp, stamp};
use crate::parts::{Link, MOST_MEMBERS, Part, Parts};
use crate::{HeapDump, Loaded, load, walk};
use gclab_engine::barrier::Barrier;
use gclab_engine::mutator::{Dynamic, Mutator, Ref, Root};
use gclab_engine::{ConfigError, OutOfMemory};
use gclab_workloads::{Hash, Input, InputKind, Key, Params, Rng, SLICES, Workload};
use std::path::Path;
use std::sync::Arc;

/// The `dump` workload. Each thread owns every `threads`-th part.
pub struct Dump {
    dump: Arc<HeapDump>,
    loaded: Loaded,
    parts: Parts,
    params: Params,
}

impl Workload for Dump {
    const NAME: &'static str = "dump";
    const SUMMARY: &'static str = "A Java heap dump as the long-lived heap, under synthetic churn";
    const KEYS: &'static [Key] = &[
        Key::new("ops", 2_000_000, 50_000, 0..=i32::MAX as u64, "Parts copied; with 0, the dump is only loaded")
            .divided(),
        Key::new("keep", 10, 10, 0..=100, "Percent of the copies that replace their original"),
        Key::new("churn", 10, 10, 1..=100, "Percent of the reachable objects that parts are cut from"),
        Key::new("part", 32, 32, 1..=MOST_MEMBERS as u64, "The most objects in a part"),
    ];
    const INPUT: Option<InputKind> = Some(InputKind {
        help: "A heap dump in HPROF format, plain or gzipped",
        suffixes: &[".hprof", ".hprof.gz"],
        read,
    });
    /// The thread's number.
    type Part = usize;

    /// Room for a copying collector, or for the dump in an old generation that is half full.
    fn recommended_heap(params: &Params) -> u64 {
        let graph = &params.content::<HeapDump>().graph;
        (3 * graph.total_bytes + 8 * graph.objects() as u64).next_multiple_of(16 << 20).max(32 << 20)
    }

    fn new<B: Barrier>(m: &mut Mutator<B>, params: &Params) -> Result<Self, OutOfMemory> {
        let (dump, rng) = (params.content::<HeapDump>(), &mut Rng::new(params.get("seed") as u64));
        // The array of holders is a root that the program did not have, so a heap that is only measured goes without.
        let parts = match params.get("ops") {
            0 => Parts::default(),
            _ => m.blocking(|| Parts::choose(&dump, params.get("churn"), params.get("part"), rng)),
        };
        Ok(Self { loaded: load(m, &dump.graph, &parts.holders)?, dump, parts, params: params.clone() })
    }

    fn run<B: Barrier>(&self, m: &mut Mutator<B>, thread: usize, mut rng: Rng) -> Result<(u64, usize), OutOfMemory> {
        let (mut hash, threads, keep) = (Hash::default(), self.params.threads(), self.params.get("keep"));
        let owned = self.owned_by(thread).len();
        m.roots::<MOST_MEMBERS, _, _>(|m, members| {
            for _ in 0..if owned > 0 { self.params.share("ops") } else { 0 } {
                let part = self.parts.get(thread + threads * rng.below(owned));
                let members = &members[..part.members];
                self.copy(m, part, members, &mut hash)?;
                if rng.below(100) < keep {
                    for entry in part.entries {
                        m.set(self.holder(m, entry), entry.slot as usize, members[entry.member as usize].get(m));
                    }
                }
                members.iter().for_each(|member| member.clear());
            }
            Ok((hash.0, thread))
        })
    }

    fn walk<B: Barrier>(&self, m: &mut Mutator<B>, thread: &usize) -> u64 {
        if *thread == 0 { walk::checksum(m, &self.dump.graph, &self.loaded.roots) } else { 0 }
    }

    /// Cuts off one part in [`SLICES`], and with it whatever only those parts reach.
    fn drop_slice<B: Barrier>(&self, m: &mut Mutator<B>, thread: &usize, slice: usize) {
        for index in self.owned_by(*thread).skip(slice).step_by(SLICES) {
            self.parts
                .get(index)
                .entries
                .iter()
                .for_each(|entry| m.set(self.holder(m, entry), entry.slot as usize, None));
            m.poll();
        }
    }
}

impl Dump {
    fn owned_by(&self, thread: usize) -> impl ExactSizeIterator<Item = usize> + use<> {
        (thread..self.parts.len()).step_by(self.params.threads())
    }

    #[inline]
    fn holder<'m, B: Barrier>(&self, m: &'m Mutator<B>, entry: &Link) -> Ref<'m, Dynamic> {
        element(m, self.loaded.chosen.at(m), entry.holder as usize)
    }

    /// Leaves a copy of `part` in `members`. It shares all that lies outside the part with the original.
    fn copy<B: Barrier>(
        &self,
        m: &mut Mutator<B>,
        part: Part,
        members: &[Root<Dynamic>],
        hash: &mut Hash,
    ) -> Result<(), OutOfMemory> {
        let member = |index: u32| members[index as usize];
        part.entries
            .iter()
            .for_each(|entry| member(entry.member).set(m.get(self.holder(m, entry), entry.slot as usize)));
        part.inner
            .iter()
            .for_each(|link| member(link.member).set(m.get(member(link.holder).at(m), link.slot as usize)));
        for member in members {
            let (slots, bytes) = (m.shape(member.at(m)).0, m.bytes(member.at(m)));
            let (m, copy) = m.alloc_dynamic(slots, bytes)?;
            let original = member.at(m);
            (0..slots)
                .filter_map(|slot| Some((slot, m.get(original, slot)?)))
                .for_each(|(slot, to)| m.set(copy, slot, to));
            hash.mix(stamp(m, original).wrapping_add(bytes as u64) as i64);
            set_stamp(m, copy, hash.0);
            member.set(copy);
        }
        part.inner
            .iter()
            .for_each(|link| m.set(member(link.holder).at(m), link.slot as usize, member(link.member).get(m)));
        Ok(())
    }
}

fn read(path: &Path) -> Result<Input, ConfigError> {
    let dump = HeapDump::read(path).map_err(|error| ConfigError(error.to_string()))?;
    let shape = serde_json::to_value(&dump.shape).expect("a shape is plain numbers");
    Ok(Input::new(dump.sha256.clone(), shape, dump))
}
