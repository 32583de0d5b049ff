//! The context in which a policy is made. It is the only source of memory and side tables.

use super::{Alarm, Shifts};
use crate::events::Clock;
use crate::memory::{Bitmap, MAX_HEAP_BYTES, Memory, SlotMap, Span, Storage, WORD_BYTES};
use crate::options::{INITIAL_HEAP_SIZE, MAX_HEAP_SIZE, Options, PARALLEL_GC_THREADS, format_size};
use crate::trace::CHUNK_WORDS;
use crate::workers::Placement;
use crate::{ConfigError, HeapConfig};

/// A heap's address space.
#[derive(Clone)]
pub struct Reserved {
    /// Its words.
    pub memory: Memory,
    /// Its map of reference slots.
    pub slots: SlotMap,
    /// The words that objects may occupy. Those below hold null.
    pub extent: Span,
}

/// What [`Policy::new`](super::Policy::new) builds with.
pub struct Setup {
    pub(crate) config: HeapConfig,
    pub(crate) storage: Storage,
    pub(crate) reserved: Option<Reserved>,
    pub(crate) committed: Option<Vec<Span>>,
    pub(crate) placement: Placement,
    pub(crate) shifts: Shifts,
    pub(crate) clock: Clock,
    initial_words: usize,
    max_words: usize,
}

impl Setup {
    pub(crate) fn new(mut config: HeapConfig) -> Result<Self, ConfigError> {
        let options = &mut config.options;
        let given = options.get(&MAX_HEAP_SIZE).or(options.get(&INITIAL_HEAP_SIZE));
        let max = options.resolve(&MAX_HEAP_SIZE, given.ok_or(ConfigError("MaxHeapSize is not set".into()))?);
        let initial = options.resolve(&INITIAL_HEAP_SIZE, max);
        if initial > max {
            let (initial, max) = (format_size(initial), format_size(max));
            return Err(ConfigError(format!("the initial heap ({initial}) is larger than the largest heap ({max})")));
        }
        if config.stress_bytes == Some(0) {
            return Err(ConfigError("the stress interval must be at least 1 byte".into()));
        }
        Ok(Self {
            placement: Placement::new(config.cpus.clone(), config.mutators)?,
            config,
            storage: Storage::default(),
            reserved: None,
            committed: None,
            shifts: Shifts::default(),
            clock: Clock::start(),
            initial_words: initial as usize / WORD_BYTES,
            max_words: max as usize / WORD_BYTES,
        })
    }

    /// Once the policy is made: refuses to model one whose pauses depend on a race with its background threads.
    pub(crate) fn check_lockstep(&self) -> Result<(), ConfigError> {
        match self.config.instruments.lockstep.is_some() && !self.shifts.is_empty() {
            true => Err(ConfigError("this policy has background threads, and the model covers only pauses".into())),
            false => Ok(()),
        }
    }

    /// The options, to read and to [resolve](Options::resolve).
    pub fn options(&mut self) -> &mut Options {
        &mut self.config.options
    }

    /// The clock of the heap's events.
    pub fn clock(&self) -> Clock {
        self.clock
    }

    /// `InitialHeapSize`, in words.
    pub fn initial_words(&self) -> usize {
        self.initial_words
    }

    /// `MaxHeapSize`, in words.
    pub fn max_words(&self) -> usize {
        self.max_words
    }

    /// For a policy whose heap never changes size: refuses an initial size other than the largest.
    pub fn require_fixed_size(&self) -> Result<(), ConfigError> {
        if self.initial_words == self.max_words {
            return Ok(());
        }
        Err(ConfigError("this policy's heap has a fixed size: -Xms (InitialHeapSize) must equal -Xmx".into()))
    }

    /// `ParallelGCThreads`, by HotSpot's rule unless given; 1 if the policy has no such option.
    pub fn workers(&mut self) -> usize {
        if self.options().declaration(PARALLEL_GC_THREADS.0.name).is_none() {
            return 1;
        }
        let cpus = self.placement.cpus().len() as u64;
        self.options().resolve(&PARALLEL_GC_THREADS, cpus.min(8) + cpus.saturating_sub(8) * 5 / 8) as usize
    }

    /// Reserves the heap, once: `MaxHeapSize` rounded up to `alignment` words, a power of two that also aligns its
    /// start. Null needs an address too, so a heap of 32 GiB is up to two alignments short.
    pub fn reserve(&mut self, alignment: usize) -> Result<Reserved, ConfigError> {
        assert!(self.reserved.is_none(), "a heap is reserved once");
        let limit = MAX_HEAP_BYTES as usize / WORD_BYTES - alignment;
        let end = (alignment + self.max_words.next_multiple_of(alignment)).min(limit);
        let memory = Memory::new(&mut self.storage, end)?;
        let slots = SlotMap(Bitmap::new(&mut self.storage, 2 * end, end)?);
        Ok(self.reserved.insert(Reserved { memory, slots, extent: alignment..end }).clone())
    }

    /// Reserves a heap that never changes size, and returns its words. It starts on a [compaction's chunk](CHUNK_WORDS).
    pub fn reserve_fixed(&mut self) -> Result<Span, ConfigError> {
        self.require_fixed_size()?;
        Ok(self.reserve(CHUNK_WORDS)?.extent)
    }

    /// The reservation, for a primitive that is being made.
    pub(crate) fn reserved(&self) -> Reserved {
        self.reserved
            .clone()
            .expect("call `Setup::reserve` or `Setup::reserve_fixed` before making a marker or a table")
    }

    /// Pre-touches only `spans` instead of the whole reservation.
    pub fn commit_only(&mut self, spans: Vec<Span>) {
        self.committed = Some(spans);
    }

    /// A clear bitmap with a bit for every heap word.
    pub fn word_bitmap(&mut self) -> Result<Bitmap, ConfigError> {
        let words = self.reserved().extent.end;
        Bitmap::new(&mut self.storage, words, words)
    }

    /// Asks for a background thread whose phases have `workers` workers, and returns the alarm that wakes it. Tasks
    /// are numbered from 0 in the order of these calls.
    pub fn background_task(&mut self, name: &'static str, workers: usize) -> Alarm {
        self.shifts.add(name, workers)
    }
}
