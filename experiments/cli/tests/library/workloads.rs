//! What the workloads promise besides their checksums.

use crate::run_json;
use gclab::engine::{Heap, HeapConfig};
use gclab::harness::record::Measurements;
use gclab::workloads::{expected, java};
use gclab_serial::Serial;

fn measure(arguments: &str) -> Measurements {
    let (_, record) = run_json(&gclab::builtin().build(), arguments);
    record.measured.unwrap_or_else(|| panic!("{arguments}: {:?}", record.error))
}

#[test]
fn arrays_are_as_large_as_with_compact_headers_on_jdk_25() {
    let heap = Heap::new::<Serial>(HeapConfig::new::<Serial>(&[("MaxHeapSize", "4m")]).unwrap()).unwrap();
    let sizes = heap.attach(|m| {
        [
            m.alloc_array(10, |_| 0_i32).map(|(m, array)| m.bytes(array)),
            m.alloc_array(20, |_| 0_i8).map(|(m, array)| m.bytes(array)),
            m.alloc_array(16, |_| 0_i64).map(|(m, array)| m.bytes(array)),
            m.alloc_refs::<()>(4).map(|(m, array)| m.bytes(array)),
            m.alloc_refs::<()>(64).map(|(m, array)| m.bytes(array)),
        ]
    });
    assert_eq!(sizes, [56, 32, 144, 32, 272].map(Ok));
}

#[test]
fn presets_are_those_of_the_java_twins_and_have_known_checksums() {
    for workload in gclab::builtin().build().workloads().iter().filter(|workload| workload.input.is_none()) {
        for (size, constant) in [("size=small", "SMALL"), ("size=default", "DEFAULT")] {
            let params = workload.params(&[size]).unwrap();
            let words: Vec<_> =
                workload.keys.iter().map(|key| format!("{}={}", key.name, params.get(key.name))).collect();
            let line = format!("{constant} = \"{}\"", words.join(" "));
            assert!(java::SOURCES.iter().any(|(_, source)| source.contains(&line)), "no twin has {line}");
            assert!(expected::checksum(workload.name, params.values()).is_some(), "{} {size}", workload.name);
        }
    }
}

#[test]
fn warm_up_and_rate_leave_the_checksum_alone() {
    let plain = measure("cache size=small ops=2000");
    let paced = measure("cache size=small ops=2000 warmup=2 rate=50000");
    assert_eq!(plain.checksum, paced.checksum);
    assert!(paced.wall_ms >= 1999.0 / 50.0, "the last request ran before it was due");
}

#[test]
fn the_density_of_strata_falls_by_the_gradient_and_the_dense_prefix_saves_moves() {
    let full = |settings: &str| {
        let common = "strata livemb=32 ops=0 fullgcs=2 --policy parallel -XX:-UseMaximumCompactionOnSystemGC";
        measure(&format!("{common} {settings}")).fullgc_collections.remove(0)
    };
    let densities = |settings| {
        let all: Vec<f64> =
            serde_json::from_value(full(settings).decisions["dense_prefix"]["densities"].clone()).unwrap();
        // The last region is only partly allocated.
        all[..all.len() - 1].to_vec()
    };
    let falling = densities("gradient=60 threads=2");
    for (region, density) in falling.iter().enumerate() {
        let expected = 1.0 - 0.6 * region as f64 / (falling.len() - 1) as f64;
        assert!((density - expected).abs() < 0.08, "region {region} of {falling:?}");
    }
    assert!(densities("gradient=0").iter().all(|&density| density > 0.99));

    let moved = |rule| full(&format!("-XX:DensePrefixRule={rule}")).counter("moved_bytes").unwrap();
    let without = moved("off");
    assert!(moved("budget") < without && moved("ratio") < without);
}
