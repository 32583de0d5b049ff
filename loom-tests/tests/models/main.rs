//! Models of the engine's protocols, each with the broken twins that loom must catch.
//!
//! `GCLAB_LOOM_DEEPER=1` allows one more preemption, as `just loom` does. Each test prints its row of the table in
//! `docs/model-checking.md`.

extern crate gclab_loom as gclab_engine;

mod barriers;
mod forwarding;
mod overflow;
mod protocol;
mod publication;
mod safepoints;
mod sweeping;
mod workers;
