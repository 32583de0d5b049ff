//! Model checking for gclab, with loom.
//!
//! This crate exports all of the engine, compiled from its own source with model atomics. So
//! `extern crate gclab_loom as gclab_engine;` makes code that was written for the engine run in a model, unchanged.
//!
//! [`check`] races a write barrier against a collector. A [`Lab`] is a tiny heap, for a model of any protocol.

mod check;
mod lab;

pub use check::{Collector, Tools, Verdict, check, explore};
pub use gclab_loom_engine::*;
pub use gclab_loom_runtime as runtime;
pub use lab::{Lab, Node, Promotion, racer};
