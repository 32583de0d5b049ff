//! Dumps that the tests write themselves. `.ci/dumps` tries those of real JVMs.

mod damage;
mod loading;
mod reading;
mod writer;

use flate2::Compression;
use flate2::write::GzEncoder;
use gclab_heaps::{DumpError, HeapDump};
use std::io::{Cursor, Write};
use writer::{BYTE, INT, LONG, OBJECT, SECRET, Writer};

fn parse(file: &[u8]) -> Result<HeapDump, DumpError> {
    HeapDump::parse(Cursor::new(file))
}

/// In several members, as HotSpot does it.
fn gzip(file: &[u8]) -> Vec<u8> {
    let member = |block| {
        let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
        encoder.write_all(block).unwrap();
        encoder.finish().unwrap()
    };
    file.chunks(500).flat_map(member).collect()
}

/// One of everything, out of order. Objects 0 to 5 are the classes, and 6 to 16 lie at 0x1000 to 0x1A00.
fn specimen(id_bytes: usize) -> Vec<u8> {
    let mut w = Writer::new(id_bytes);
    let [reference, weak, soft, entry, empty] = [0x200, 0x300, 0x400, 0x500, 0x600];
    w.class(entry, "Entry", weak, &[0x1A00], &[("hash", INT), ("referent", OBJECT)]);
    w.class(reference, "java/lang/ref/Reference", 0, &[], &[("referent", OBJECT), ("queue", OBJECT)]);
    w.class(weak, "java/lang/ref/WeakReference", reference, &[], &[]);
    w.class(soft, "java/lang/ref/SoftReference", reference, &[], &[]);
    w.scalars(0x1900, LONG, 3);
    w.scalars(0x1800, BYTE, 5);
    w.instance(0x1A00, empty, &[]);
    w.root(0x1000);
    w.class(empty, "Empty", 0, &[], &[]);
    w.references(0x1000, &[0x1100, 0, 0x1200, 0x1300, 0xDEAD0, 0x1400]);
    w.pair(0x1100, 0x1800, 0x1000);
    w.instance(0x1200, entry, &[&SECRET[..4], &w.ids(&[0x1900, 0x1500, 0x1100])].concat());
    w.instance(0x1300, soft, &w.ids(&[0x1600, 0]));
    w.instance(0x1400, weak, &w.ids(&[0x1100, 0]));
    w.pair(0x1500, 0, 0);
    w.pair(0x1600, 0, 0);
    w.pair(0x1700, 0x1100, 0);
    w.root(0x1000);
    w.finish()
}
