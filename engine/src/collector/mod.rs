//! What a policy owes the engine, and the contexts that the engine hands it.
//!
//! A policy is made in a [`Setup`], collects in a [`Pause`], and may run cycles in a [`Background`] thread. Work is
//! done in a named [`Phase`], which gives it timing, counters and workers.

mod background;
mod futility;
#[cfg(debug_assertions)]
mod holds;
mod pause;
mod phase;
mod policy;
mod rehearsal;
mod setup;
mod varied;

pub(crate) use background::Shifts;
pub use background::{Alarm, Background, Interrupted};
pub(crate) use futility::Futility;
#[cfg(debug_assertions)]
pub use holds::Holds;
pub use pause::Pause;
pub use phase::Phase;
pub use policy::{Demand, Grant, Policy, Request};
pub(crate) use rehearsal::Casting;
pub use setup::{Reserved, Setup};
pub use varied::{Replaces, Unchanged, Variation, Varied, WithBarrier};
