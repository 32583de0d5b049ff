//! Model checking for gclab, with loom.
//!
//! This crate exports all of the engine, compiled from its own source with model atomics. So
//! `extern crate gclab_loom as gclab_engine;` makes code that was written for the engine run in a model, unchanged.
//!
//! A [`Lab`] is a tiny heap, for a model of any protocol.

mod lab;

pub use gclab_loom_engine::*;
pub use gclab_loom_runtime as runtime;
pub use lab::{Lab, Promotion, racer};
