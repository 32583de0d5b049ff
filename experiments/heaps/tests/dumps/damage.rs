//! Files that are no good. `GCLAB_MUTANTS=N` makes the fuzzer try more of them.

use crate::writer::{LONG, OBJECT, PAIR, Writer, tangle};
use crate::{gzip, parse, specimen};
use gclab_heaps::{DumpError, HeapDump};
use gclab_workloads::Rng;
use std::io::{self, Cursor, Read, Seek, SeekFrom};

#[track_caller]
fn assert_refused(file: &[u8], cause: &str) {
    let message = parse(file).map(|dump| dump.shape).unwrap_err().to_string();
    assert!(message.contains(cause), "no `{cause}` in: {message}");
}

fn with(write: impl FnOnce(&mut Writer)) -> Vec<u8> {
    let mut writer = Writer::new(8);
    write(&mut writer);
    writer.finish()
}

#[test]
fn every_truncation_is_refused() {
    for file in [specimen(8), gzip(&specimen(4))] {
        for length in 0..file.len() {
            assert_refused(&file[..length], if length < 19 { "" } else { "truncated" });
        }
    }
}

#[test]
fn each_refusal_names_its_cause() {
    assert_refused(b"", "not a Java heap dump");
    assert_refused(&gzip(b"JAVA PROFILE 1.0.3\0, which is Android's"), "not a Java heap dump");
    assert_refused(&[&specimen(8)[..], &specimen(8)[31..]].concat(), "a second heap dump");
    assert_refused(&with(|w| w.entry(0x77, 8, &[])), "unknown tag");
    assert_refused(&with(|w| w.pair(PAIR, 0, 0)), "share an address");
    assert_refused(&with(|w| w.instance(8, 0x900, &[])), "has no record");
    assert_refused(&with(|w| w.instance(8, PAIR, &[0; 23])), "disagrees with its class");
    assert_refused(&with(|w| w.entry(0x23, 8, &[&[0; 4], &[OBJECT]])), "holds references");
    // Believing either length would take 32 GiB.
    assert_refused(&with(|w| w.entry(0x23, 8, &[&[0xFF; 4], &[LONG]])), "overrun");
    assert_refused(&with(|w| w.entry(0x22, 8, &[&[0xFF; 4], &[0; 8]])), "overrun");
    for (parent, fields, cause) in [(0x900, 0, "its own superclass"), (0, 40_000, "256 KiB")] {
        let file = with(|w| {
            w.class(0x900, "Odd", parent, &[], &vec![("field", LONG); fields]);
            w.instance(8, 0x900, &[]);
        });
        assert_refused(&file, cause);
    }
    let mut packed = gzip(&specimen(8));
    *packed.iter_mut().nth_back(5).unwrap() ^= 1;
    assert_refused(&packed, "gzip data is damaged");
    assert!(matches!(HeapDump::read(&std::env::temp_dir()), Err(DumpError::Foreign(_))));
}

/// Becomes the next of its files whenever it is rewound.
struct Changing(Cursor<Vec<u8>>, Vec<Vec<u8>>);

impl Read for Changing {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer)
    }
}

impl Seek for Changing {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        if to == SeekFrom::Start(0) {
            self.0 = Cursor::new(self.1.remove(0));
        }
        self.0.seek(to)
    }
}

#[test]
fn a_file_that_changes_between_the_passes_is_refused() {
    for files in [vec![tangle(9, 1), tangle(20, 1)], vec![tangle(9, 1), with(|_| ())]] {
        assert!(matches!(HeapDump::parse(Changing(Cursor::default(), files)), Err(DumpError::Changed)));
    }
}

fn mutate(file: &mut Vec<u8>, rng: &mut Rng) {
    let (at, from) = (rng.below(file.len()), rng.below(file.len()));
    let end = |start: usize, length| file.len().min(start + length);
    let piece = file[from..end(from, 1 + rng.below(40))].to_vec();
    let (short, long) = (end(at, 1 + rng.below(8)), end(at, piece.len()));
    match rng.below(8) {
        0 => file[at] ^= 1 << rng.below(8),
        1 => file[at] = rng.bits() as u8,
        2 => file[at] = [0x01, 0x02, 0x0B, 0x0C, 0x1C, 0x20, 0x21, 0x22, 0x23, 0x2C][rng.below(10)],
        3 => file[at..short].fill(0xFF),
        4 => file[at..short].fill(0),
        5 => file[at..long].copy_from_slice(&piece[..long - at]),
        6 => drop(file.splice(at..at, piece)),
        _ => drop(file.drain(at..short)),
    }
}

#[test]
fn a_mutant_is_refused_or_gives_a_graph_that_can_be_loaded() {
    let count = std::env::var("GCLAB_MUTANTS").map_or(5_000, |count| count.parse().unwrap());
    let (originals, mut accepted) = ([specimen(8), specimen(4), tangle(9, 1), gzip(&specimen(4))], 0);
    for seed in 0..count {
        let rng = &mut Rng::new(seed);
        let mut file = originals[rng.below(originals.len())].clone();
        (0..=rng.below(4)).for_each(|_| mutate(&mut file, rng));
        let outcome = std::panic::catch_unwind(|| parse(&file)).unwrap_or_else(|_| panic!("seed {seed} panics"));
        let Ok(HeapDump { graph, .. }) = outcome else { continue };
        accepted += 1;
        let targets = (0..graph.objects()).flat_map(|object| graph.references(object)).map(|(_, target)| target);
        assert!(targets.chain(graph.roots()).chain(graph.weak_referents()).all(|object| object < graph.objects()));
        assert!((0..graph.objects()).all(|object| graph.bytes(object) >= 8 + 4 * graph.slots(object)), "seed {seed}");
    }
    assert!((count / 50..count / 2).contains(&accepted), "{accepted} of {count} were accepted");
}
