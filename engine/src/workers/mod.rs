//! Threads that collect: where they run, how a phase is handed to them, and how they share its work.
//!
//! Invariant: the thread that leads a phase is worker 0 and never waits for another to wake. So a job must get done
//! whichever of the other workers turn up: tasks are claimed, never assigned.

mod gang;
pub mod lockstep;
mod placement;
mod sharing;
mod task;

pub(crate) use gang::Gang;
pub use gang::Worker;
pub(crate) use placement::Placement;
pub use placement::{Role, ThreadPlacement};
pub use sharing::Claims;
pub(crate) use sharing::WorkPool;
pub(crate) use task::Task;
