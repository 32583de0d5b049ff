//! How a heap is divided into generations and spaces.
//!
//! Invariant: every space is a whole number of compaction chunks, and at least one.

use gclab_engine::ConfigError;
use gclab_engine::collector::{Reserved, Setup};
use gclab_engine::memory::{MAX_HEAP_BYTES, Span, WORD_BYTES};
use gclab_engine::options::{Declaration, Flag, format_size};
use gclab_engine::trace::CHUNK_WORDS;

/// The young generation's size at the start.
pub const NEW_SIZE: Flag<Option<u64>> =
    Flag::derived_size("NewSize", 0..=MAX_HEAP_BYTES, "from NewRatio", "Young size at the start (-Xmn)");
/// The young generation's greatest size.
pub const MAX_NEW_SIZE: Flag<Option<u64>> =
    Flag::derived_size("MaxNewSize", 0..=MAX_HEAP_BYTES, "from NewRatio", "Largest young size (-Xmn)");
/// The old generation's size over the young one's.
pub const NEW_RATIO: Flag<u64> = Flag::number("NewRatio", 1..=1024, 2, "Old size over young size");
/// Eden's size over one survivor space's.
pub const SURVIVOR_RATIO: Flag<u64> =
    Flag::number("SurvivorRatio", 1..=65536, 8, "Eden size over one survivor space's");

const LEAST_YOUNG_WORDS: usize = 3 * CHUNK_WORDS;

/// Where the generations lie.
pub struct Layout {
    /// The whole heap.
    pub reserved: Reserved,
    /// The old generation.
    pub old: Span,
    /// Eden.
    pub eden: Span,
    /// The survivor spaces, which follow eden.
    pub survivors: [Span; 2],
}

impl Layout {
    /// The options that [`Self::new`] reads, and `SurvivorRatio`.
    pub fn options() -> [Declaration; 4] {
        [NEW_SIZE.0, MAX_NEW_SIZE.0, NEW_RATIO.0, SURVIVOR_RATIO.0]
    }

    /// Reserves the heap, with each survivor space one part in `survivor_parts` of the young generation.
    pub fn new(setup: &mut Setup, survivor_parts: usize) -> Result<Self, ConfigError> {
        setup.require_fixed_size()?;
        let reserved = setup.reserve(CHUNK_WORDS)?;
        let (heap, options) = (reserved.extent.clone(), setup.options());
        let by_ratio = (heap.len() / (options.get(&NEW_RATIO) as usize + 1)).max(LEAST_YOUNG_WORDS) * WORD_BYTES;
        let (least, most) = (options.get(&NEW_SIZE), options.get(&MAX_NEW_SIZE));
        if let Some((least, most)) = least.zip(most).filter(|(least, most)| least > most) {
            let (least, most) = (format_size(least), format_size(most));
            return Err(ConfigError(format!("NewSize={least} is larger than MaxNewSize={most}")));
        }
        let bytes = options.resolve(&MAX_NEW_SIZE, (by_ratio as u64).max(least.unwrap_or(0)));
        options.resolve(&NEW_SIZE, bytes);
        let young = bytes as usize / WORD_BYTES / CHUNK_WORDS * CHUNK_WORDS;
        if young < LEAST_YOUNG_WORDS || young >= heap.len() {
            let size = |words: usize| format_size((words * WORD_BYTES) as u64);
            return Err(ConfigError(format!(
                "a young generation of {} does not suit a heap of {}: it must be {} to {}",
                format_size(bytes),
                size(heap.len()),
                size(LEAST_YOUNG_WORDS),
                size(heap.len() - CHUNK_WORDS),
            )));
        }
        let survivor = (young / survivor_parts / CHUNK_WORDS).max(1) * CHUNK_WORDS;
        let (eden_start, eden_end) = (heap.end - young, heap.end - 2 * survivor);
        let survivors = [eden_end..eden_end + survivor, eden_end + survivor..heap.end];
        Ok(Self { reserved, old: heap.start..eden_start, eden: eden_start..eden_end, survivors })
    }
}
