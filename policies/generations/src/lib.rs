//! What Serial, Parallel and CMS share: eden and two survivor spaces above one old generation.
//!
//! ```text
//! | old ->        | eden ->        <- | survivor | survivor |
//! ```
//!
//! With the young generation on top, one comparison tells young from old, and a compaction moves everything down.
//! Each generation has the addresses of its greatest size from the start, and grows along the arrows.

#![forbid(unsafe_code)]

mod average;
mod buffers;
mod capacity;
mod dead_space;
mod full;
mod guarantee;
mod old;
mod resize;
mod scavenge;
mod sizes;
mod stop_the_world;
mod tenuring;
mod young;

pub use average::Average;
pub use buffers::{CopyBuffers, OLD_PLAB_SIZE, YOUNG_PLAB_SIZE};
pub use capacity::{FreeRatios, MIN_HEAP_FREE_RATIO, Resize};
pub use dead_space::{DeadSpaceRule, DensePrefix, MARK_SWEEP_DEAD_RATIO, NoDeadSpace, Occupancy, SerialOld};
pub use guarantee::{PromotionGuarantee, Verdict};
pub use old::OldGeneration;
pub use scavenge::Scavenged;
pub use sizes::{Extent, Layout, MAX_NEW_SIZE, NEW_RATIO, NEW_SIZE, SURVIVOR_RATIO};
pub use stop_the_world::{Generations, StopTheWorld};
pub use tenuring::{MAX_TENURING_THRESHOLD, Tenuring, Threshold};
pub use young::{PRETENURE_SIZE_THRESHOLD, Young};
