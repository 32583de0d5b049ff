//! What a well-formed dump becomes.

use crate::writer::Writer;
use crate::{gzip, parse, specimen};
use gclab_heaps::Bucket;

#[test]
fn objects_keep_their_order_size_and_references() {
    for file in [specimen(8), specimen(4), gzip(&specimen(8))] {
        let graph = parse(&file).unwrap().graph;
        let object = |number| (graph.bytes(number), graph.slots(number), Vec::from_iter(graph.references(number)));
        let expected = [
            (40, 6, vec![(0, 7), (2, 8), (3, 9), (5, 10)]),
            (24, 2, vec![(0, 14), (1, 6)]),
            // The superclass's fields come first, and only its `referent` is weak.
            (24, 3, vec![(1, 7), (2, 15)]),
            (16, 2, vec![(0, 12)]),
            (16, 2, vec![]),
            (24, 2, vec![]),
            (24, 2, vec![]),
            (24, 2, vec![(0, 7)]),
            (24, 0, vec![]),
            (40, 0, vec![]),
            (8, 0, vec![]),
        ];
        assert_eq!(Vec::from_iter((6..graph.objects()).map(object)), expected);
        assert_eq!(object(4), (32, 5, vec![(0, 2), (4, 16)]));
        assert_eq!(Vec::from_iter(graph.roots()), [0, 1, 2, 3, 4, 5, 6]);
        assert_eq!(Vec::from_iter(graph.weak_referents()), [11, 7]);
    }
}

#[test]
fn the_shape_counts_what_the_roots_reach() {
    let shape = parse(&specimen(8)).unwrap().shape;
    assert_eq!([shape.objects, shape.references, shape.slots, shape.live_bytes], [15, 13, 42, 368]);
    assert_eq!([shape.unreachable_objects, shape.unreachable_bytes], [2, 48]);
    assert_eq!([shape.roots, shape.weak_references, shape.dangling_references], [7, 2, 1]);
    assert_eq!([shape.depth, shape.largest_bytes, shape.largest_fan_out], [3, 40, 4]);
    assert_eq!(shape.mean_depth, (7.0 + 2.0 * 5.0 + 3.0 * 3.0) / 15.0);
    let bars = |buckets: &[Bucket]| Vec::from_iter(buckets.iter().map(|bucket| (bucket.up_to, bucket.objects)));
    assert_eq!(bars(&shape.sizes), [(8, 1), (16, 2), (32, 10), (64, 2)]);
    assert_eq!(bars(&shape.fan_out), [(0, 8), (1, 3), (2, 3), (4, 1)]);
}

#[test]
fn an_array_may_be_longer_than_the_buffer() {
    let (mut writer, length) = (Writer::new(8), 300_001);
    writer.references(0x1000, &Vec::from_iter((0..length).map(|index| if index % 1000 == 0 { 0x1000 } else { 0 })));
    let graph = parse(&writer.finish()).unwrap().graph;
    assert_eq!(graph.bytes(1), 1_200_016);
    assert!(graph.references(1).eq((0..=300).map(|index| (1000 * index, 1))));
}

#[test]
fn the_hash_is_that_of_the_stored_file() {
    use sha2::{Digest, Sha256};
    for file in [specimen(8), gzip(&specimen(8))] {
        let dump = parse(&file).unwrap();
        assert_eq!((dump.sha256, dump.file_bytes), (format!("{:x}", Sha256::digest(file)), specimen(8).len() as u64));
    }
}
