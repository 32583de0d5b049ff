//! Threads hand small trees to each other through shared heap slots, with compare-and-swap.
//!
//! Thread `t` produces into ring `t` and consumes from the next ring; alone, it consumes its own. A consumer reads the
//! whole tree and files some messages in a shared archive, where the highest id wins each slot. What is read is
//! summed, so neither that nor the final archive depends on the interleaving.

use crate::params::INT;
use crate::traverse::each_element;
use crate::tree::{TreeNode, bottom_up};
use crate::{Hash, Key, Params, Rng, SLICES, Workload};
use gclab_engine::barrier::Barrier;
use gclab_engine::mutator::{Field, Fresh, Global, Mutator, Ref, Refs};
use gclab_engine::{OutOfMemory, record};

record! {
    pub struct Message {
        refs { BODY: Tree }
        data { ID: i32 }
    }

    pub struct Tree {
        refs { LEFT: Tree, RIGHT: Tree }
        data { VALUE: i64 }
    }
}

impl TreeNode for Tree {
    const CHILDREN: [Field<Self, Self>; 2] = [Self::LEFT, Self::RIGHT];

    #[inline(always)]
    fn label<B: Barrier>(node: &Fresh<B, Self>, _: i32, number: i64) {
        node.write(Self::VALUE, number);
    }
}

/// The `pipeline` workload.
pub struct Pipeline {
    params: Params,
    rings: Global<Refs<Message>>,
    archive: Global<Refs<Message>>,
}

impl Workload for Pipeline {
    const NAME: &'static str = "pipeline";
    const SUMMARY: &'static str = "Messages passed between threads: shared objects, the CAS barrier, safepoints";
    const KEYS: &'static [Key] = &[
        Key::new("ops", 6_000_000, 40_000, 0..=INT, "Messages").divided(),
        Key::new("depth", 3, 3, 0..=20, "Depth of each message's tree"),
        Key::new("slots", 4096, 256, 1..=INT, "Slots in the rings").divided(),
        Key::new("keep", 8, 4, 1..=INT, "One message in this many is filed"),
        Key::new("archive", 160_000, 4000, 1..=INT, "Slots in the archive"),
    ];
    /// The thread's number: all roots are shared.
    type Part = usize;

    fn recommended_heap(params: &Params) -> u64 {
        params.heap_for_preset(192)
    }

    fn new<B: Barrier>(m: &mut Mutator<B>, params: &Params) -> Result<Self, OutOfMemory> {
        let mut array = |length| m.alloc_refs(length).map(|(m, array)| m.global(array));
        let rings = array(params.threads() * params.share("slots"))?;
        Ok(Self { params: params.clone(), rings, archive: array(params.get("archive"))? })
    }

    fn run<B: Barrier>(&self, m: &mut Mutator<B>, thread: usize, mut rng: Rng) -> Result<(u64, usize), OutOfMemory> {
        let [messages, slots] = ["ops", "slots"].map(|key| self.params.share(key) as u32);
        let [threads, depth, keep] = ["threads", "depth", "keep"].map(|key| self.params.get(key) as u32);
        let index = thread as u32;
        let (outbox, inbox) = (index * slots, (index + 1) % threads * slots);
        m.roots(|m, [rings, archive]| {
            rings.set(self.rings.get(m));
            archive.set(self.archive.get(m));
            m.root(|m, body| {
                let (mut produced, mut consumed, mut sum) = (0, 0, 0_u64);
                while produced < messages || consumed < messages {
                    let progress = produced + consumed;
                    let slot = (outbox + produced % slots) as usize;
                    if produced < messages && m.get(rings.at(m), slot).is_none() {
                        body.set(bottom_up(m, depth as i32, rng.bits() as i64)?);
                        let (m, message) = m.alloc(|m, message| {
                            message.write(Message::ID, (produced * threads + index) as i32);
                            message.set(Message::BODY, body.get(m));
                        })?;
                        body.clear();
                        m.compare_exchange(rings.at(m), slot, None, message).expect("only this thread fills the slot");
                        produced += 1;
                    }
                    let slot = (inbox + consumed % slots) as usize;
                    if let Some(message) = (consumed < messages).then(|| m.get(rings.at(m), slot)).flatten() {
                        m.compare_exchange(rings.at(m), slot, message, None)
                            .expect("only this thread empties the slot");
                        sum = sum.wrapping_add(hash_of(m, message));
                        if consumed % keep == 0 {
                            file(m, archive.at(m), message);
                        }
                        consumed += 1;
                    }
                    if progress == produced + consumed {
                        std::thread::yield_now();
                    }
                    m.poll();
                }
                Ok((sum, thread))
            })
        })
    }

    /// Covers this thread's share of the archive. The rings are empty by now.
    fn walk<B: Barrier>(&self, m: &mut Mutator<B>, &thread: &usize) -> u64 {
        let mut hash = Hash::default();
        let share = (thread, self.params.threads());
        each_element(m, &self.archive, share, |m, _, message| hash.mix(hash_of(m, message) as i64));
        hash.0
    }

    fn drop_slice<B: Barrier>(&self, m: &mut Mutator<B>, &thread: &usize, slice: usize) {
        if thread == 0 {
            let archive = self.archive.at(m);
            (slice..m.len(archive)).step_by(SLICES).for_each(|slot| m.set(archive, slot, None));
        }
    }
}

/// The slot is a hash of the id, so all threads contend for all slots.
#[inline(always)]
fn file<'m, B: Barrier>(m: &'m Mutator<B>, archive: Ref<Refs<Message>>, message: Ref<'m, Message>) {
    let id = m.read(message, Message::ID);
    let scattered = (id as u64).wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 32;
    let slot = ((scattered * m.len(archive) as u64) >> 32) as usize;
    loop {
        let filed = m.get(archive, slot);
        let is_outranked = filed.is_some_and(|filed| m.read(filed, Message::ID) > id);
        if is_outranked || m.compare_exchange(archive, slot, filed, message).is_ok() {
            return;
        }
    }
}

#[inline(always)]
fn hash_of<B: Barrier>(m: &Mutator<B>, message: Ref<Message>) -> u64 {
    let mut hash = Hash::default();
    hash.mix(m.read(message, Message::ID));
    m.get(message, Message::BODY).map_or(hash, |body| hash_tree(m, body, hash)).0
}

/// Pre-order: recurses to the left and loops to the right.
fn hash_tree<'m, B: Barrier>(m: &'m Mutator<B>, mut tree: Ref<'m, Tree>, mut hash: Hash) -> Hash {
    loop {
        hash.mix(m.read(tree, Tree::VALUE));
        if let Some(left) = m.get(tree, Tree::LEFT) {
            hash = hash_tree(m, left, hash);
        }
        let Some(right) = m.get(tree, Tree::RIGHT) else { return hash };
        tree = right;
    }
}
