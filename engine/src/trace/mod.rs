//! The one marker, the one copier and the one compactor. None recurses on the native stack.
//!
//! Each is generic over what a policy decides, and is compiled without atomics for a phase that has one worker.

mod compact;
mod copy;
mod copy_buffer;
mod copy_worker;
mod depth;
mod frontier;
mod mark;
mod mark_worker;
mod pen;
mod plan;
mod repeats;
mod slide;

pub use compact::Compactor;
pub use copy::{Destination, Evacuated, Evacuation, evacuate};
pub use mark::{Inbox, Marker, Marking};
pub use mark_worker::Grey;
pub use plan::{CHUNK_WORDS, Plan};
