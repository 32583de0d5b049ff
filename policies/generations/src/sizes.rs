//! How a heap is divided into generations and spaces.
//!
//! Invariant: every space is a whole number of compaction chunks, and at least one.

use gclab_engine::ConfigError;
use gclab_engine::collector::{Reserved, Setup};
use gclab_engine::memory::{MAX_HEAP_BYTES, Span, WORD_BYTES};
use gclab_engine::options::{Declaration, Flag, Options, format_size};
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

/// A generation's addresses, and how many of them it uses at least.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Extent {
    /// Its words at its greatest size.
    pub span: Span,
    /// Its size at the start, which is also its least.
    pub least: usize,
}

impl Extent {
    /// The size that is nearest to `words`, in whole chunks, within the limits.
    pub fn fit(&self, words: usize) -> usize {
        words.min(self.span.len()).next_multiple_of(CHUNK_WORDS).max(self.least)
    }

    /// The first `words` words.
    pub fn first(&self, words: usize) -> Span {
        self.span.start..self.span.start + words
    }
}

/// Where the generations lie.
pub struct Layout {
    /// The whole heap.
    pub reserved: Reserved,
    /// The old generation.
    pub old: Extent,
    /// The young generation, which follows it.
    pub young: Extent,
    /// The young generation's size over one survivor space's.
    pub survivor_parts: usize,
}

/// Eden's size and one survivor space's, in a young generation of `words`.
pub(crate) fn divide(words: usize, survivor_parts: usize) -> (usize, usize) {
    let survivor = (words / survivor_parts / CHUNK_WORDS).max(1) * CHUNK_WORDS;
    (words - 2 * survivor, survivor)
}

impl Layout {
    /// The options that [`Self::new`] reads, and `SurvivorRatio`.
    pub fn options() -> [Declaration; 4] {
        [NEW_SIZE.0, MAX_NEW_SIZE.0, NEW_RATIO.0, SURVIVOR_RATIO.0]
    }

    /// Reserves the heap, with each survivor space one part in `survivor_parts` of the young generation.
    pub fn new(setup: &mut Setup, survivor_parts: usize) -> Result<Self, ConfigError> {
        let reserved = setup.reserve(CHUNK_WORDS)?;
        let heap = reserved.extent.clone();
        let initial = setup.initial_words().next_multiple_of(CHUNK_WORDS).min(heap.len());
        let (least, most) = young_sizes(setup.options(), initial, heap.len())?;
        let boundary = heap.end - most;
        let old_least = initial.saturating_sub(least).clamp(CHUNK_WORDS, boundary - heap.start);
        let old = Extent { span: heap.start..boundary, least: old_least };
        let young = Extent { span: boundary..heap.end, least };
        let (eden, survivor) = divide(least, survivor_parts);
        if initial < heap.len() {
            setup.commit_only(vec![old.first(old.least), young.first(eden), heap.end - 2 * survivor..heap.end]);
        }
        Ok(Self { reserved, old, young, survivor_parts })
    }
}

/// The young generation's least and greatest size, in a heap that starts with `initial` words and may reach `max`.
fn young_sizes(options: &mut Options, initial: usize, max: usize) -> Result<(usize, usize), ConfigError> {
    let (ratio, bytes) = (options.get(&NEW_RATIO) as usize, |words: usize| (words * WORD_BYTES) as u64);
    let by_ratio = |heap: usize| bytes((heap / (ratio + 1)).max(LEAST_YOUNG_WORDS));
    let most = options.resolve(&MAX_NEW_SIZE, by_ratio(max).max(options.get(&NEW_SIZE).unwrap_or(0)));
    let least = options.resolve(&NEW_SIZE, if initial == max { most } else { by_ratio(initial).min(most) });
    if least > most {
        let (least, most) = (format_size(least), format_size(most));
        return Err(ConfigError(format!("NewSize={least} is larger than MaxNewSize={most}")));
    }
    let words = |size: u64| match size as usize / WORD_BYTES / CHUNK_WORDS * CHUNK_WORDS {
        young if (LEAST_YOUNG_WORDS..max).contains(&young) => Ok(young),
        _ => {
            let [size, heap, low, high] =
                [size, bytes(max), bytes(LEAST_YOUNG_WORDS), bytes(max - CHUNK_WORDS)].map(format_size);
            let problem = format!("a young generation of {size} does not suit a heap of {heap}");
            Err(ConfigError(format!("{problem}: it must be {low} to {high}")))
        }
    };
    let (most, least) = (words(most)?, words(least)?);
    // As in HotSpot, the young generation makes up what the old one cannot of the initial heap.
    Ok((least.max(initial.saturating_sub(max - most)), most))
}
