//! Runs the same barriers in a real heap, under random programs of many threads.

use gclab_barrier_example::MarkSweep;
use gclab_barrier_example::barriers::{Dijkstra, Steele, Yuasa};
use gclab_harness::torture::Trial;
use gclab_harness::{PolicySpec, Registry};

#[test]
fn the_checked_barriers_lose_nothing_in_a_real_heap() {
    let registry = Registry::builder()
        .policy::<MarkSweep<Dijkstra>>(PolicySpec::new("dijkstra", "Concurrent mark-sweep, greying what is stored"))
        .policy::<MarkSweep<Steele>>(PolicySpec::new("steele", "Concurrent mark-sweep, greying the holder again"))
        .policy::<MarkSweep<Yuasa>>(PolicySpec::new("yuasa", "Concurrent mark-sweep, greying what is overwritten"))
        .build();
    for policy in registry.policies() {
        // A cycle that a full collection cuts short never reaches its remark, and would test nothing.
        let mut remarks = 0;
        let has_remarked_enough = |seed| {
            let trial = Trial::new(policy, seed);
            let tally = trial.run().unwrap_or_else(|cause| panic!("{trial}\n    {cause}"));
            remarks += tally.0.get("remark").unwrap_or(&0);
            remarks >= 20
        };
        assert!((0..200).any(has_remarked_enough), "{} hardly ever finishes a cycle", policy.spec.name);
    }
}
