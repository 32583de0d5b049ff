//! The one place that names the built-in policies and workloads.

use gclab_cms::{Cms, IncrementalCms};
use gclab_g1::G1;
use gclab_harness::{Policies, PolicySpec, Registry, RegistryBuilder, Workloads};
use gclab_inert::{Cards, Inert, Nothing, Regions};
use gclab_parallel::Parallel;
use gclab_serial::Serial;
use gclab_workloads::{Cache, Fragment, GcBench, Graph, List, Pipeline, Splay, Strata};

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
        .policy::<Inert<Nothing>>(PolicySpec::new("inert-none", "For barrier costs: a fixed collector with no barrier"))
        .policy::<Inert<Cards>>(PolicySpec::new("inert-card", "That collector, with the card barrier running inert"))
        .policy::<Inert<Regions>>(PolicySpec::new("inert-g1", "That collector, with G1's barrier running inert"))
        .default_policy("parallel")
        .workload::<GcBench>()
        .workload::<Splay>()
        .workload::<Graph>()
        .workload::<Cache>()
        .workload::<Fragment>()
        .workload::<List>()
        .workload::<Pipeline>()
        .workload::<Strata>()
}
