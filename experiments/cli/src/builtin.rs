//! The one place that names the built-in policies and workloads.

use gclab_cms::{Cms, IncrementalCms};
use gclab_g1::G1;
use gclab_harness::{Policies, PolicySpec, Registry, RegistryBuilder, Workloads};
use gclab_heaps::Dump;
use gclab_inert::{Cards, Inert, Nothing, Regions};
use gclab_parallel::{Parallel, ParallelWithSerialOld};
use gclab_serial::{ParNew, Serial};
use gclab_textbook::{MarkCompact, MarkSweep, NoGc, RefCount, Semispace};
use gclab_workloads::{Cache, Fragment, GcBench, Graph, List, Pipeline, Splay, Strata};

const ONLY_PARALLEL_SCAVENGE: &str = "Parallel Old pairs only with Parallel Scavenge";
const G1_STANDS_ALONE: &str = "G1 collects both generations in its own regions, and pairs with nothing";

/// The built-in policies and workloads, to which a crate can add its own.
pub fn builtin() -> RegistryBuilder<impl Policies, impl Workloads> {
    Registry::builder()
        .policy::<Serial>(
            PolicySpec::new("serial", "Copying young generation and mark-compact, on one thread")
                .selected_by(&["-XX:+UseSerialGC"]),
        )
        .policy::<Parallel>(
            PolicySpec::new("parallel", "Parallel scavenge and Parallel Old")
                .selected_by(&["-XX:+UseParallelGC"])
                .implying(&["-XX:+UseParallelOldGC"]),
        )
        .policy::<Cms>(
            PolicySpec::new("cms", "ParNew, and an old generation that is marked and swept concurrently")
                .selected_by(&["-XX:+UseConcMarkSweepGC"])
                .implying(&["-XX:+UseParNewGC"]),
        )
        .policy::<IncrementalCms>(
            PolicySpec::new("icms", "CMS that rations its concurrent work between scavenges")
                .selected_by(&["-XX:+UseConcMarkSweepGC", "-XX:+CMSIncrementalMode"])
                .implying(&["-XX:+UseParNewGC"]),
        )
        .policy::<G1>(
            PolicySpec::new("g1", "Regions, concurrent marking and a pause goal").selected_by(&["-XX:+UseG1GC"]),
        )
        .policy::<NoGc>(PolicySpec::new("nogc", "Never collects").needing_heap(16).never_reclaiming())
        .policy::<MarkSweep>(PolicySpec::new("marksweep", "Marks, and allocates in the holes").needing_heap(2))
        .policy::<Semispace>(PolicySpec::new("semispace", "Copies from one half of the heap to the other").needing_heap(2))
        .policy::<MarkCompact>(PolicySpec::new("markcompact", "Marks, and slides the live objects together"))
        .policy::<RefCount>(PolicySpec::new("refcount", "Deferred reference counting, with a backup trace").needing_heap(2))
        .policy::<Inert<Nothing>>(PolicySpec::new("inert-none", "For barrier costs: a fixed collector with no barrier"))
        .policy::<Inert<Cards>>(PolicySpec::new("inert-card", "That collector, with the card barrier running inert"))
        .policy::<Inert<Regions>>(PolicySpec::new("inert-g1", "That collector, with G1's barrier running inert"))
        .policy::<ParNew>(
            PolicySpec::new("parnew", "ParNew with Serial Old").selected_by(&["-XX:+UseParNewGC"]),
        )
        .policy::<ParallelWithSerialOld>(
            PolicySpec::new("ps-serial", "Parallel scavenge with Serial Old")
                .selected_by(&["-XX:+UseParallelGC", "-XX:-UseParallelOldGC"]),
        )
        .policy::<Cms>(
            PolicySpec::new("defnew-cms", "DefNew with CMS").selected_by(&["-XX:+UseConcMarkSweepGC", "-XX:-UseParNewGC"]),
        )
        .forbid(&["-XX:+UseParallelGC", "-XX:+UseConcMarkSweepGC"], "HotSpot's Parallel Scavenge cannot promote into CMS's free lists; CMS's parallel young collector is ParNew")
        .forbid(&["-XX:+UseParallelOldGC", "-XX:+UseConcMarkSweepGC"], "both collect the old generation")
        .forbid(&["-XX:+UseParallelGC", "-XX:+UseParNewGC"], "both collect the young generation")
        .forbid(&["-XX:+UseParallelOldGC", "-XX:+UseParNewGC"], ONLY_PARALLEL_SCAVENGE)
        .forbid(&["-XX:+UseParallelOldGC", "-XX:+UseSerialGC"], ONLY_PARALLEL_SCAVENGE)
        .forbid(&["-XX:+UseSerialGC", "-XX:+UseParNewGC"], "UseParNewGC alone pairs ParNew with Serial Old")
        .forbid(&["-XX:+UseSerialGC", "-XX:+UseParallelGC"], "each is a whole collector; for Parallel Scavenge with Serial Old, add -XX:-UseParallelOldGC to the second")
        .forbid(&["-XX:+UseSerialGC", "-XX:+UseConcMarkSweepGC"], "each is a whole collector; for DefNew with CMS, add -XX:-UseParNewGC to the second")
        .forbid(&["-XX:+UseG1GC", "-XX:+UseSerialGC"], G1_STANDS_ALONE)
        .forbid(&["-XX:+UseG1GC", "-XX:+UseParNewGC"], G1_STANDS_ALONE)
        .forbid(&["-XX:+UseG1GC", "-XX:+UseParallelGC"], G1_STANDS_ALONE)
        .forbid(&["-XX:+UseG1GC", "-XX:+UseParallelOldGC"], G1_STANDS_ALONE)
        .forbid(&["-XX:+UseG1GC", "-XX:+UseConcMarkSweepGC"], G1_STANDS_ALONE)
        .default_policy("parallel")
        .workload::<GcBench>()
        .workload::<Splay>()
        .workload::<Graph>()
        .workload::<Cache>()
        .workload::<Fragment>()
        .workload::<List>()
        .workload::<Pipeline>()
        .workload::<Strata>()
        .workload::<Dump>()
}
