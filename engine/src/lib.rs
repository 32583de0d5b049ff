//! The mechanisms of garbage collection, and all access to heap memory. The engine knows no collector by name.
//!
//! It has two kinds of user:
//!
//! - A **workload** uses [`Heap`] and [`mutator`], which are safe and sound.
//! - A **policy** implements [`collector::Policy`] and assembles the other modules. That `unsafe impl` is its one
//!   promise: primitives can be made only from the contexts handed to it, and they trust their arguments.
//!
//! Addresses and sizes count 8-byte words unless a name says bytes.

pub mod barrier;
pub mod collector;
mod config;
mod error;
pub mod events;
mod heap;
pub mod memory;
pub mod mutator;
pub mod options;
pub mod os;
mod safepoint;
pub mod space;
pub mod sync;
pub mod trace;
pub mod verify;
pub mod workers;

pub use config::{HeapConfig, Instruments};
pub use error::{ConfigError, OutOfMemory, nearest, panic_text};
pub use heap::Heap;
