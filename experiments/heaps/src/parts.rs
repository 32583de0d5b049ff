//! Cuts *parts* out of a graph: small groups of connected objects that a mutator can replace with a copy.
//!
//! Invariant: no root, weak reference or other part refers to a member of a part. Every reference from outside is one
//! of its *entries*, in an object that is never replaced. So a copy can take a part's place entirely, and threads with
//! different parts never touch the same slot.

use crate::HeapDump;
use gclab_workloads::Rng;

/// The most objects in a part.
pub(crate) const MOST_MEMBERS: usize = 64;
/// A more popular object stays, as replacing it would take a store for each reference to it.
const MOST_REFERRERS: u8 = 16;
/// A larger object stays, so that operations take similar times.
const LARGEST_MEMBER_BYTES: usize = 8 << 10;
const NOBODY: u32 = u32::MAX;

/// A reference to a member.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Link {
    /// For an entry, an index into [`Parts::holders`]; otherwise a member.
    pub holder: u32,
    pub slot: u32,
    pub member: u32,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Part<'p> {
    pub members: usize,
    pub entries: &'p [Link],
    /// The references between members. Each one's holder is the target of an entry or of an earlier one.
    pub inner: &'p [Link],
}

/// Where a part's entries start in the links, where its inner links start and end, and how many members it has.
type Extent = ([usize; 3], usize);

#[derive(Debug, Default)]
pub(crate) struct Parts {
    /// The object that holds each entry.
    pub holders: Vec<u32>,
    links: Vec<Link>,
    extents: Vec<Extent>,
}

impl Parts {
    /// Grows parts of up to `size` objects from random seeds, until they cover `percent` of the reachable objects.
    pub fn choose(dump: &HeapDump, percent: usize, size: usize, rng: &mut Rng) -> Self {
        let (graph, mut owners) = (&dump.graph, grow(dump, percent, size, rng));
        for (holder, _, target) in live_references(dump) {
            if owners[holder] != NOBODY && owners[holder] != owners[target] {
                owners[target] = NOBODY;
            }
        }
        let is_entry = |&(holder, _, target): &(usize, _, usize)| owners[holder] == NOBODY && owners[target] != NOBODY;
        let entry = |(holder, slot, target): (_, _, usize)| [owners[target], holder as u32, slot as u32, target as u32];
        let mut entries = Vec::from_iter(live_references(dump).filter(is_entry).map(entry));
        entries.sort_unstable();

        let (mut parts, mut members) = (Self::default(), Vec::new());
        for entries in entries.chunk_by(|a, b| a[0] == b[0]) {
            members.clear();
            let start = parts.links.len();
            for &[_, holder, slot, target] in entries {
                let member = place(&mut members, target as usize);
                parts.links.push(Link { holder: parts.holders.len() as u32, slot, member });
                parts.holders.push(holder);
            }
            let mut holder = 0;
            while let Some(&object) = members.get(holder as usize) {
                for (slot, target) in graph.references(object).filter(|(_, target)| owners[*target] != NOBODY) {
                    parts.links.push(Link { holder, slot: slot as u32, member: place(&mut members, target) });
                }
                holder += 1;
            }
            parts.extents.push(([start, start + entries.len(), parts.links.len()], members.len()));
        }
        parts
    }

    pub fn len(&self) -> usize {
        self.extents.len()
    }

    #[inline]
    pub fn get(&self, index: usize) -> Part<'_> {
        let ([start, middle, end], members) = self.extents[index];
        Part { members, entries: &self.links[start..middle], inner: &self.links[middle..end] }
    }
}

/// The holder, slot and target of every reference in a reachable object.
fn live_references(dump: &HeapDump) -> impl Iterator<Item = (usize, usize, usize)> {
    let holders = (0..dump.graph.objects()).filter(|&object| dump.reachable.has(object));
    holders.flat_map(|holder| dump.graph.references(holder).map(move |(slot, target)| (holder, slot, target)))
}

/// Where `object` is in `members`, to which it is added if need be.
fn place(members: &mut Vec<usize>, object: usize) -> u32 {
    let found = members.iter().position(|&member| member == object);
    found.unwrap_or_else(|| (members.len(), members.push(object)).0) as u32
}

/// The part of each object. Parts may still refer to each other.
fn grow(dump: &HeapDump, percent: usize, size: usize, rng: &mut Rng) -> Vec<u32> {
    let graph = &dump.graph;
    let mut referrers = vec![0u8; graph.objects()];
    live_references(dump).for_each(|(_, _, target)| referrers[target] = referrers[target].saturating_add(1));
    graph.roots().chain(graph.weak_referents()).for_each(|object| referrers[object] = u8::MAX);
    let may_move =
        |object| (1..=MOST_REFERRERS).contains(&referrers[object]) && graph.bytes(object) <= LARGEST_MEMBER_BYTES;

    let (mut owners, mut members) = (vec![NOBODY; graph.objects()], Vec::new());
    let mut wanted = (dump.shape.objects as usize * percent).div_ceil(100);
    // The bound ends the search in a graph in which little may move.
    for part in 0..graph.objects() as u32 {
        let mut admit = |members: &mut Vec<usize>, object: usize| {
            if members.len() < size && owners[object] == NOBODY && may_move(object) {
                owners[object] = part;
                members.push(object);
            }
        };
        admit(&mut members, rng.below(graph.objects()));
        let mut scanned = 0;
        while let Some(&object) = members.get(scanned) {
            graph.references(object).for_each(|(_, target)| admit(&mut members, target));
            scanned += 1;
        }
        wanted = wanted.saturating_sub(members.drain(..).len());
        if wanted == 0 {
            break;
        }
    }
    owners
}
