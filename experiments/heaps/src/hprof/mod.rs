//! From an HPROF file to a [`Graph`], in two passes: one finds the objects and classes, and one the references.
//!
//! Invariant: memory grows only with records that have been read, never with a count that the file states. The second
//! pass does not trust the file to be the same.

mod addresses;
mod classes;
mod records;
mod stream;

use crate::DumpError;
use crate::graph::{Graph, NULL, Node};
use addresses::Addresses;
use classes::{Classes, HEADER_BYTES, Layout, REFERENCE_BYTES};
use foldhash::HashMap;
use gclab_engine::memory::{MAX_HEAP_BYTES, WORD_BYTES};
use records::{Body, Class, Visitor, scan};
use std::collections::hash_map::Entry;
use std::io::Read;
use stream::{Stream, id_in};

const MOST_OBJECTS: usize = 1 << 31;
const TOO_MANY: DumpError = DumpError::TooLarge("it has over 2^31 objects or 2^32 reference fields");
const TOO_BIG: DumpError = DumpError::TooLarge("its objects exceed 32 GiB, the largest heap");

/// The result of the first pass.
#[derive(Default)]
pub struct Inventory {
    addresses: Vec<u64>,
    classes: Classes,
    roots: Vec<u64>,
    /// The objects take at least this much.
    least_bytes: u64,
    id_bytes: usize,
    /// The size of the file, unpacked.
    pub file_bytes: u64,
}

/// An array's size: its elements follow a 4-byte length, at their own alignment.
fn array_bytes(length: u64, bytes_each: u64) -> u64 {
    (HEADER_BYTES + 4).next_multiple_of(bytes_each) + length * bytes_each
}

impl Visitor for Inventory {
    fn name(&mut self, id: u64, text: &[u8]) {
        self.classes.note_name(id, text);
    }

    fn class_name(&mut self, class: u64, name: u64) {
        self.classes.note_class_name(class, name);
    }

    fn class(&mut self, class: Class) {
        if let Entry::Vacant(entry) = self.classes.by_id.entry(class.id) {
            self.addresses.push(entry.insert(class).id);
        }
    }

    fn root(&mut self, id: u64) {
        self.roots.push(id);
    }

    #[inline]
    fn object(&mut self, id: u64, body: Body, stream: &mut Stream) -> Result<(), DumpError> {
        stream.skip(body.file_bytes(stream.id_bytes))?;
        self.addresses.push(id);
        self.least_bytes += match body {
            Body::Instance { bytes, .. } => HEADER_BYTES + bytes / 2,
            Body::References { length } => array_bytes(length, REFERENCE_BYTES),
            Body::Scalars { length, bytes_each } => array_bytes(length, bytes_each),
        };
        if self.least_bytes > MAX_HEAP_BYTES { Err(TOO_BIG) } else { Ok(()) }
    }
}

impl Inventory {
    /// The first pass.
    pub fn take(source: &mut dyn Read) -> Result<Self, DumpError> {
        let (mut inventory, mut stream) = (Self::default(), Stream::new(source));
        scan(&mut stream, &mut inventory)?;
        match inventory.addresses.len() {
            0 => Err(DumpError::Foreign("it holds no object")),
            1..=MOST_OBJECTS => Ok(Self { id_bytes: stream.id_bytes, file_bytes: stream.position(), ..inventory }),
            _ => Err(TOO_MANY),
        }
    }

    /// The second pass, over the same file.
    pub fn link(self, source: &mut dyn Read) -> Result<Graph, DumpError> {
        let Self { addresses, classes, roots, id_bytes, file_bytes, .. } = self;
        let addresses =
            Addresses::new(addresses).ok_or(DumpError::Corrupt(file_bytes, "two objects share an address"))?;
        let graph = Graph { nodes: vec![Node::default(); addresses.len()], ..Graph::default() };
        let builder = Builder { addresses, graph, latest: 0 };
        let mut linker = Linker { builder, classes: &classes, layouts: HashMap::default(), id_bytes };
        scan(&mut Stream::new(source), &mut linker)?;

        let (mut builder, mirror_bytes) = (linker.builder, classes.mirror_bytes(id_bytes));
        for class in classes.by_id.values() {
            let first = builder.graph.slots.len();
            class.references.iter().for_each(|&target| builder.push_slot(target));
            // The first four stand for fields that every `Class` has.
            let references = REFERENCE_BYTES * class.references.len() as u64;
            let statics = references - 4 * REFERENCE_BYTES + class.scalar_bytes;
            let bytes = (mirror_bytes + statics).max(HEADER_BYTES + references);
            let bytes = if bytes > classes::LARGEST_INSTANCE_BYTES { HEADER_BYTES + 4 + references } else { bytes };
            builder.finish_object(class.id, first, bytes)?;
        }
        // No header refers to its class, so nothing else would keep the classes of live objects.
        let roots = roots.iter().chain(classes.by_id.keys()).map(|&id| builder.resolve(id));
        let mut roots = Vec::from_iter(roots.filter(|&root| root != NULL));
        roots.sort_unstable();
        roots.dedup();
        let graph = Graph { roots, ..builder.graph };
        if graph.nodes.iter().any(|node| node.words == 0) { Err(DumpError::Changed) } else { Ok(graph) }
    }
}

struct Builder {
    addresses: Addresses,
    graph: Graph,
    /// The number of the last object read.
    latest: usize,
}

impl Builder {
    #[inline]
    fn resolve(&mut self, id: u64) -> u32 {
        if id == 0 {
            return NULL;
        }
        let found = self.addresses.find(id);
        self.graph.dangling += u64::from(found.is_none());
        found.map_or(NULL, |object| object as u32)
    }

    #[inline]
    fn push_slot(&mut self, id: u64) {
        let target = self.resolve(id);
        self.graph.slots.push(target);
    }

    /// Enters the object whose slots are those from `first` on.
    #[inline]
    fn finish_object(&mut self, id: u64, first: usize, bytes: u64) -> Result<(), DumpError> {
        let (graph, words) = (&mut self.graph, bytes.div_ceil(WORD_BYTES as u64));
        graph.total_bytes += words * WORD_BYTES as u64;
        let Ok(end) = u32::try_from(graph.slots.len()) else { return Err(TOO_MANY) };
        if graph.total_bytes >= MAX_HEAP_BYTES {
            return Err(TOO_BIG);
        }
        let Some(object) = self.addresses.find_near(id, self.latest + 1) else { return Err(DumpError::Changed) };
        graph.nodes[object] = Node { first: first as u32, end, words: words as u32 };
        self.latest = object;
        Ok(())
    }
}

struct Linker<'c> {
    builder: Builder,
    classes: &'c Classes,
    layouts: HashMap<u64, Layout>,
    id_bytes: usize,
}

impl Visitor for Linker<'_> {
    #[inline]
    fn object(&mut self, id: u64, body: Body, stream: &mut Stream) -> Result<(), DumpError> {
        let Self { builder, classes, layouts, id_bytes } = self;
        let (first, id_bytes) = (builder.graph.slots.len(), *id_bytes);
        let bytes = match body {
            Body::Instance { class, bytes } => {
                let layout = match layouts.entry(class) {
                    Entry::Occupied(entry) => entry.into_mut(),
                    Entry::Vacant(entry) => {
                        entry.insert(classes.layout(class, id_bytes).map_err(|problem| stream.corrupt(problem))?)
                    }
                };
                if bytes != layout.file_bytes as u64 {
                    return Err(stream.corrupt("an object's size disagrees with its class's fields"));
                }
                let fields = stream.take(layout.file_bytes)?;
                layout.offsets.iter().for_each(|&at| builder.push_slot(id_in(&fields[at as usize..], id_bytes)));
                if let Some(slot) = layout.weak_slot {
                    let referent = std::mem::replace(&mut builder.graph.slots[first + slot], NULL);
                    builder.graph.weak.extend((referent != NULL).then_some(referent));
                }
                layout.heap_bytes
            }
            Body::References { length } => {
                stream.pieces(body.file_bytes(id_bytes), |piece| {
                    piece.chunks_exact(id_bytes).for_each(|element| builder.push_slot(id_in(element, id_bytes)));
                })?;
                array_bytes(length, REFERENCE_BYTES)
            }
            Body::Scalars { length, bytes_each } => {
                stream.skip(body.file_bytes(id_bytes))?;
                array_bytes(length, bytes_each)
            }
        };
        builder.finish_object(id, first, bytes)
    }
}
