//! Deterministic benchmark programs, in safe Rust over the mutator API.
//!
//! Invariant: each built-in workload makes the same allocations and reference stores as its twin in [`java`], in the
//! same order, and keeps each object alive for as long.

#![forbid(unsafe_code)]

mod cache;
mod driver;
pub mod expected;
mod fragment;
mod gcbench;
mod graph;
mod hash;
mod input;
pub mod java;
mod list;
mod params;
mod pipeline;
mod rng;
mod splay;
mod strata;
mod threads;
mod traverse;
mod tree;
mod workload;

pub use cache::Cache;
pub use driver::{FullCollections, Outcome, drive};
pub use fragment::Fragment;
pub use gcbench::GcBench;
pub use graph::Graph;
pub use hash::Hash;
pub use input::{FILE_KEY, Fingerprint, Input, InputKind};
pub use list::List;
pub use params::{COMMON_KEYS, Key, Params};
pub use pipeline::Pipeline;
pub use rng::Rng;
pub use splay::Splay;
pub use strata::Strata;
pub use threads::{Failure, on_one_thread, on_threads};
pub use workload::{Description, Latencies, SLICES, Workload};

#[cfg(test)]
mod tests {
    use super::*;
    use gclab_engine::mutator::Record;

    #[test]
    fn records_are_as_large_as_with_compact_headers_on_jdk_25() {
        assert_eq!(gcbench::Node::BYTES, 24);
        assert_eq!([splay::Node::BYTES, splay::Branch::BYTES, splay::Leaf::BYTES], [32, 16, 16]);
        assert_eq!(graph::Node::BYTES, 24);
        assert_eq!(cache::Entry::BYTES, 32);
        assert_eq!(fragment::Chunk::BYTES, 24);
        assert_eq!(list::Node::BYTES, 24);
        assert_eq!([pipeline::Message::BYTES, pipeline::Tree::BYTES], [16, 24]);
        assert_eq!(strata::Cell::BYTES, 24);
    }
}
