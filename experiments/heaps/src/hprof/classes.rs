//! What an object of each class looks like: in the file, and in JDK 25 with compressed references and compact headers.
//!
//! Invariant: a layout's offsets lie within its `file_bytes`, which fit the stream's buffer.

use super::records::{Class, Kind};
use super::stream::BUFFER_BYTES;
use foldhash::HashMap;
use gclab_engine::memory::{Header, WORD_BYTES};

pub const HEADER_BYTES: u64 = 8;
pub const REFERENCE_BYTES: u64 = 4;
/// Anything larger must be an array.
pub const LARGEST_INSTANCE_BYTES: u64 = (Header::MAX_SHORT_WORDS * WORD_BYTES) as u64;
const DEEPEST_HIERARCHY: usize = 1024;

const _: () = assert!(2 * LARGEST_INSTANCE_BYTES <= BUFFER_BYTES as u64);

/// The names that mean something to a collector.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Name {
    Class,
    Reference,
    /// A kind of reference that keeps nothing alive. A soft or final one does.
    Weak,
    Referent,
}

/// The fields of a class and its superclasses.
#[derive(Default)]
pub struct Layout {
    pub file_bytes: usize,
    pub heap_bytes: u64,
    /// Where each reference lies in the record, the superclass's first, as in the object.
    pub offsets: Vec<u32>,
    /// Which of those is a weak referent.
    pub weak_slot: Option<usize>,
}

#[derive(Default)]
pub struct Classes {
    pub by_id: HashMap<u64, Class>,
    names: HashMap<u64, Name>,
    class_names: HashMap<u64, Name>,
}

impl Classes {
    pub fn note_name(&mut self, id: u64, text: &[u8]) {
        let name = match text {
            b"java/lang/Class" => Name::Class,
            b"java/lang/ref/Reference" => Name::Reference,
            b"java/lang/ref/WeakReference" | b"java/lang/ref/PhantomReference" => Name::Weak,
            b"referent" => Name::Referent,
            _ => return,
        };
        self.names.insert(id, name);
    }

    pub fn note_class_name(&mut self, class: u64, name: u64) {
        self.class_names.extend(self.names.get(&name).map(|&name| (class, name)));
    }

    /// The size of a `java.lang.Class` without static fields.
    pub fn mirror_bytes(&self, id_bytes: usize) -> u64 {
        let class = self.class_names.iter().filter(|(_, name)| **name == Name::Class).map(|(id, _)| *id).min();
        class.and_then(|id| self.layout(id, id_bytes).ok()).map_or(HEADER_BYTES, |layout| layout.heap_bytes)
    }

    pub fn layout(&self, mut id: u64, id_bytes: usize) -> Result<Layout, &'static str> {
        let (mut layout, mut is_weak) = (Layout { heap_bytes: HEADER_BYTES, ..Layout::default() }, false);
        let mut referent = None;
        for _ in 0..DEEPEST_HIERARCHY {
            let class = self.by_id.get(&id).ok_or("an object's class or superclass has no record")?;
            let (class_name, declared_from) = (self.class_names.get(&id).copied(), layout.offsets.len());
            is_weak |= class_name == Some(Name::Weak);
            for (name, kind) in &class.fields {
                let offset = layout.file_bytes as u32;
                let (in_file, in_heap) = match *kind {
                    Kind::Scalar { bytes } => (bytes.into(), bytes.into()),
                    Kind::Reference => {
                        layout.offsets.push(offset);
                        (id_bytes, REFERENCE_BYTES)
                    }
                };
                if is_weak && class_name == Some(Name::Reference) && self.names.get(name) == Some(&Name::Referent) {
                    referent = Some(offset);
                }
                layout.file_bytes += in_file;
                layout.heap_bytes += in_heap;
            }
            if layout.heap_bytes > LARGEST_INSTANCE_BYTES {
                return Err("a class has more than 256 KiB of fields");
            }
            // The record has the subclass's fields first. With the reversal below, each class's keep their order.
            layout.offsets[declared_from..].reverse();
            id = class.parent;
            if id == 0 {
                layout.offsets.reverse();
                layout.weak_slot = layout.offsets.iter().position(|&offset| Some(offset) == referent);
                return Ok(layout);
            }
        }
        Err("a class is its own superclass, or has more than 1,023")
    }
}
