//! The scaling model: how a workload's pauses would shrink with more workers than this machine has CPUs.
//!
//! An [`Experiment`] runs the workload once, and has the engine rehearse each collection on every number of
//! [virtual workers](gclab_engine::workers::lockstep), at [`Costs`] from micro-benchmarks. The result is a [`Model`].
//!
//! Invariant: no figure of a real run feeds a prediction, except the share of time in pauses, from which the lost
//! throughput follows. So nothing is fitted to the heap under study.

#![forbid(unsafe_code)]

mod calibrate;
mod costs;
mod experiment;
mod limit;
mod model;
mod tally;
mod text;

pub use costs::Costs;
pub use experiment::{DOUBLINGS, Experiment, Failure};
pub use gclab_engine::workers::lockstep::MAX_WORKERS;
pub use limit::Limit;
pub use model::{FULL, LEAVES_OUT, Measured, Model, PAUSES, Part, Prediction, Throughput, throughput_lost};
