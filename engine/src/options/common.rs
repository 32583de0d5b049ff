//! The options that several policies declare, so that each has one name, range and meaning.

use super::{Declaration, Flag, Options};
use crate::ConfigError;
use std::ops::RangeInclusive;

const HEAP_SIZES: RangeInclusive<u64> = if cfg!(loom) { 0 } else { 1 << 20 }..=crate::memory::MAX_HEAP_BYTES;

/// The heap's size at the start (`-Xms`).
pub const INITIAL_HEAP_SIZE: Flag<Option<u64>> =
    Flag::derived_size("InitialHeapSize", HEAP_SIZES, "MaxHeapSize", "Heap size at the start (-Xms)");
/// The size that the heap never exceeds (`-Xmx`).
pub const MAX_HEAP_SIZE: Flag<Option<u64>> =
    Flag::derived_size("MaxHeapSize", HEAP_SIZES, "the workload's recommendation", "Largest heap size (-Xmx)");
/// How many threads work in a pause.
pub const PARALLEL_GC_THREADS: Flag<Option<u64>> =
    Flag::derived("ParallelGCThreads", 1..=1024, "the CPUs up to 8, then 5 per 8", "Workers in a pause");

/// How many threads work in a concurrent phase.
pub const CONC_GC_THREADS: Flag<Option<u64>> =
    Flag::derived("ConcGCThreads", 1..=1024, "about a quarter of ParallelGCThreads", "Workers in a concurrent phase");
const MARK_STACK_SIZE: Flag<u64> =
    Flag::number("MarkStackSize", 2..=1 << 32, 4 << 20, "Entries that a concurrent worker's mark stack may hold");
const MARK_STACK_SIZE_MAX: Flag<Option<u64>> = Flag::derived(
    "MarkStackSizeMax",
    2..=1 << 32,
    "MarkStackSize",
    "Entries that it may grow to instead of overflowing",
);
/// Whether the card barrier tests a card before it dirties it.
pub const USE_COND_CARD_MARK: Flag<bool> = Flag::switch("UseCondCardMark", false, "Do not dirty a card that is dirty");
/// Whether an explicit collection only starts a cycle.
pub const EXPLICIT_GC_INVOKES_CONCURRENT: Flag<bool> =
    Flag::switch("ExplicitGCInvokesConcurrent", false, "An explicit collection starts a cycle instead of a full pause");

/// The options that [`mark_stack_limit`] reads.
pub const MARK_STACK_OPTIONS: [Declaration; 2] = [MARK_STACK_SIZE.0, MARK_STACK_SIZE_MAX.0];

/// The entries at which a concurrent worker's mark stack overflows.
pub fn mark_stack_limit(options: &mut Options) -> Result<usize, ConfigError> {
    let size = options.get(&MARK_STACK_SIZE);
    let most = options.resolve(&MARK_STACK_SIZE_MAX, size);
    if most < size && options.is_given(&MARK_STACK_SIZE) {
        return Err(ConfigError(format!("MarkStackSize={size} is larger than MarkStackSizeMax={most}")));
    }
    Ok(most as usize)
}
