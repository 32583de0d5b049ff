//! Model-checks the source of `src/barriers.rs`.

extern crate gclab_loom as gclab_engine;

#[path = "../src/barriers.rs"]
mod barriers;

use barriers::{Dijkstra, HastySteele, Log, Steele, Yuasa};
use gclab_engine::Collector::{IncrementalMarker, SnapshotMarker};
use gclab_engine::{Tools, Verdict, check};

fn log(tools: &Tools) -> Log {
    Log::new(&tools.snapshot, tools.old)
}

fn steele(tools: &Tools) -> Steele {
    Steele { watch: tools.watch.clone(), marks: tools.marks }
}

#[test]
fn the_classic_barriers_pass() {
    check(IncrementalMarker, |tools| Dijkstra(log(tools))).assert_pass();
    check(IncrementalMarker, steele).assert_pass();
    for collector in [IncrementalMarker, SnapshotMarker] {
        check(collector, |tools| Yuasa(log(tools))).assert_pass();
    }
}

#[test]
fn an_insertion_barrier_needs_the_roots_rescanned() {
    let verdict = check(SnapshotMarker, |tools| Dijkstra(log(tools)));
    assert!(
        matches!(&verdict, Verdict::Lost(story) if story.starts_with("X is reachable through a root")),
        "{verdict}"
    );
}

#[test]
fn testing_the_holders_mark_loses_an_object() {
    let verdict = check(IncrementalMarker, |tools| HastySteele(steele(tools)));
    println!("{verdict}");
    let Verdict::Lost(story) = verdict else { panic!("the wrong barrier was not caught") };
    for line in ["X is reachable through A.0", "collector scanned A.0 and found null", "mutator   stored X in A.0"] {
        assert!(story.contains(line), "the story omits `{line}`");
    }
}
