//! A collector, a workload and some variations of the built-in policies, with every gclab command.

mod barrier;
mod collector;
mod queue;
mod scavenge;
mod variations;

use gclab::PolicySpec;
use gclab::engine::collector::{Varied, WithBarrier};
use gclab::policies::{cms::Cms, parallel::Parallel};
use variations::{DenseEnough, EmptiestFirst, EveryStore, LastTimeAgain, OnGrowth};

fn main() -> std::process::ExitCode {
    let registry = gclab::builtin()
        .policy::<collector::TwoGenerations>(PolicySpec::new("twogen", "A nursery, and an old generation"))
        .workload::<queue::Queue>()
        .policy::<WithBarrier<Cms, EveryStore>>(PolicySpec::new("cms-unfiltered", "CMS, marking every store's card"))
        .policy::<Parallel<DenseEnough>>(PolicySpec::new("parallel-dense", "Parallel, keeping regions 90% live"))
        .policy::<Varied<OnGrowth>>(PolicySpec::new("cms-growth", "CMS, with a cycle per step of growth"))
        .policy::<Varied<EmptiestFirst>>(PolicySpec::new("g1-emptiest", "G1, taking the emptiest regions"))
        .policy::<Varied<LastTimeAgain>>(PolicySpec::new("g1-naive", "G1, expecting each pause to be like the last"));
    gclab::main(registry)
}
