//! What a workload owes the driver.

use crate::input::Inputs;
use crate::{FILE_KEY, InputKind, Key, Params, Rng};
use gclab_engine::barrier::Barrier;
use gclab_engine::memory::MAX_HEAP_BYTES;
use gclab_engine::mutator::Mutator;
use gclab_engine::{ConfigError, OutOfMemory};
use std::path::Path;

/// A live set is divided into this many slices for [`Workload::drop_slice`].
pub const SLICES: usize = 32;

/// Request latencies, in nanoseconds.
pub type Latencies = hdrhistogram::Histogram<u64>;

/// A benchmark. One value serves one iteration, and holds what its threads share.
///
/// An iteration calls [`run`](Self::run) on each of `threads` new threads, waits for all, and then does the same with
/// [`walk`](Self::walk). Its checksum is the wrapping sum of all the hashes. If one thread fails, the others unwind at
/// their next allocation or poll, so a loop that waits for another thread must poll.
pub trait Workload: Send + Sync + Sized + 'static {
    /// The name on the command line.
    const NAME: &'static str;
    /// One line on what it stresses.
    const SUMMARY: &'static str;
    /// Its keys besides the [common ones](crate::COMMON_KEYS). A warm-up shortens the one called `ops`.
    const KEYS: &'static [Key];
    /// The kind of file that it needs as `file=PATH`, if any. It is read and checked before there is a heap.
    const INPUT: Option<InputKind> = None;

    /// What one thread leaves behind: the global roots of its share of the live set.
    type Part: Send + Sync;

    /// The heap size in bytes when the user gives none.
    fn recommended_heap(params: &Params) -> u64;

    /// Refuses values that are each in range but do not go together.
    fn check(_params: &Params) -> Result<(), ConfigError> {
        Ok(())
    }

    /// Prepares an iteration, before the clock starts.
    fn new<B: Barrier>(m: &mut Mutator<B>, params: &Params) -> Result<Self, OutOfMemory>;

    /// Builds the live set of thread number `thread` and performs its operations. Returns a hash of what it read.
    fn run<B: Barrier>(&self, m: &mut Mutator<B>, thread: usize, rng: Rng) -> Result<(u64, Self::Part), OutOfMemory>;

    /// Returns a hash of everything alive in `part`, and changes nothing.
    fn walk<B: Barrier>(&self, m: &mut Mutator<B>, part: &Self::Part) -> u64;

    /// Makes some of `part` unreachable, usually one in [`SLICES`]. Called with `slice` = 0, 1, ...
    fn drop_slice<B: Barrier>(&self, m: &mut Mutator<B>, part: &Self::Part, slice: usize);

    /// How long one thread's requests took, if the workload serves requests.
    fn latencies(_part: &Self::Part) -> Option<&Latencies> {
        None
    }

    /// One thread's share of the workload's own figures, by name. Runs and reports show the totals.
    fn metrics(_part: &Self::Part) -> Vec<(&'static str, f64)> {
        Vec::new()
    }
}

/// What can be known of a [`Workload`] without running it.
#[derive(Clone, Debug)]
pub struct Description {
    /// See [`Workload::NAME`].
    pub name: &'static str,
    /// See [`Workload::SUMMARY`].
    pub summary: &'static str,
    /// See [`Workload::KEYS`].
    pub keys: &'static [Key],
    /// See [`Workload::INPUT`].
    pub input: Option<InputKind>,
    inputs: Inputs,
    recommended_heap: fn(&Params) -> u64,
    check: fn(&Params) -> Result<(), ConfigError>,
}

impl Description {
    /// Describes `W`.
    pub fn of<W: Workload>() -> Self {
        Self {
            name: W::NAME,
            summary: W::SUMMARY,
            keys: W::KEYS,
            input: W::INPUT,
            inputs: Inputs::default(),
            recommended_heap: W::recommended_heap,
            check: W::check,
        }
    }

    /// Reads and checks `key=value` words.
    pub fn params(&self, words: &[impl AsRef<str>]) -> Result<Params, ConfigError> {
        self.params_in(Path::new(""), words)
    }

    /// Like [`Self::params`], with any file relative to `directory`. An unchanged file is read only once.
    pub fn params_in(&self, directory: &Path, words: &[impl AsRef<str>]) -> Result<Params, ConfigError> {
        let mut params = Params::parse(self, words)?;
        if let Some(kind) = self.input {
            let missing = || ConfigError(format!("{} needs {FILE_KEY}=PATH: {}", self.name, kind.help));
            let file = params.file.as_ref().filter(|file| !file.is_empty()).ok_or_else(missing)?;
            params.input = Some(self.inputs.read(kind, directory, file)?);
        }
        (self.check)(&params)?;
        Ok(params)
    }

    /// Frees the memory of the files read so far.
    pub fn forget_files(&self) {
        self.inputs.forget();
    }

    /// The heap size in bytes when the user gives none.
    pub fn recommended_heap(&self, params: &Params) -> u64 {
        (self.recommended_heap)(params).min(MAX_HEAP_BYTES)
    }
}
