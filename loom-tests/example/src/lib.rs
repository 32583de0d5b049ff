//! The worked example of `docs/barriers.md`. It uses only gclab's public API, as a crate of your own would.
//!
//! `barriers.rs` is compiled twice: here, for the real heap of [`MarkSweep`], and in `tests/check.rs`, for the model
//! checker.

pub mod barriers;
mod policy;

pub use policy::{MarkSweep, Wiring};
