//! The object graphs of real Java programs, in gclab's heap.
//!
//! A file is [read](HeapDump::read) into a [`Graph`], which has a [`Shape`] and can be [loaded](load) into any
//! policy's heap. [`Dump`] is the workload that does so, and then churns it.
//!
//! Invariant: of a dump only sizes and references are kept. No field value, array element or name leaves the parser.

#![forbid(unsafe_code)]

mod error;
mod file;
mod graph;
mod hprof;
mod load;
mod parts;
mod progress;
mod read_ahead;
mod shape;
mod walk;
mod workload;

pub use error::DumpError;
pub use file::HeapDump;
pub use graph::Graph;
pub use load::{Loaded, load};
pub use shape::{Bucket, Shape};
pub use workload::Dump;
