//! The textbook collectors, one to a file, on the engine's public API alone. Each is a good start for one of your own.
//!
//! All have one generation and a heap of fixed size, and collect only in pauses.

mod markcompact;
mod marksweep;
mod nogc;
mod refcount;
mod semispace;

pub use markcompact::MarkCompact;
pub use marksweep::MarkSweep;
pub use nogc::NoGc;
pub use refcount::{RefCount, SlotLogger};
pub use semispace::Semispace;
