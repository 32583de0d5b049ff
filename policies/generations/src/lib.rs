//! What Serial, Parallel and CMS share: eden and two survivor spaces above one old generation.
//!
//! ```text
//! | old | eden | survivor | survivor |
//! ```
//!
//! With the young generation on top, one comparison tells young from old, and a compaction moves everything down.

#![forbid(unsafe_code)]

mod average;
mod dead_space;
mod full;
mod guarantee;
mod old;
mod scavenge;
mod sizes;
mod tenuring;
mod young;

pub use average::Average;
pub use dead_space::{DeadSpaceRule, DensePrefix, MARK_SWEEP_DEAD_RATIO, NoDeadSpace, Occupancy, SerialOld};
pub use guarantee::{PromotionGuarantee, Verdict};
pub use old::OldGeneration;
pub use scavenge::Scavenged;
pub use sizes::{Layout, MAX_NEW_SIZE, NEW_RATIO, NEW_SIZE, SURVIVOR_RATIO};
pub use tenuring::{MAX_TENURING_THRESHOLD, Tenuring, Threshold};
pub use young::{OLD_PLAB_SIZE, PRETENURE_SIZE_THRESHOLD, YOUNG_PLAB_SIZE, Young};
