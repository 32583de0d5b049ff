//! What a heap is made from: its policy's options, its CPUs, and what an experiment asks of it.

use crate::collector::{Policy, Setup};
use crate::options::Options;
use crate::workers::lockstep::Lockstep;
use crate::{ConfigError, os};

/// How to make a heap.
#[derive(Clone, Debug)]
pub struct HeapConfig {
    /// The policy's options. `MaxHeapSize` must be set.
    pub options: Options,
    /// The CPUs that the heap's threads use, in the order that they are handed out.
    pub cpus: Vec<usize>,
    /// How many mutators will run at once, so that background threads can keep off their CPUs.
    pub mutators: usize,
    /// Check the heap around every collection, and poison what is freed.
    pub verify: bool,
    /// Collect whenever this many bytes have been allocated.
    pub stress_bytes: Option<u64>,
    /// What else to control or measure.
    pub instruments: Instruments,
}

/// What an experiment may ask of a heap. By default, none of it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Instruments {
    /// Where the heap and its tables lie, if not wherever they are first touched.
    pub memory: Option<os::Nodes>,
    /// Read the [perf-event counters](os::counters) of each worker in each phase.
    pub counters: bool,
    /// [Survey](crate::events::Survey) true reachability now and then, which makes all times meaningless.
    pub census: bool,
    /// Try the collections that [`Heap::rehearse`](crate::Heap::rehearse) picks on virtual workers first, which
    /// lengthens their pauses.
    pub lockstep: Option<Lockstep>,
}

impl HeapConfig {
    /// One mutator on all allowed CPUs, with the options of `P` set to these `(name, value)` pairs.
    pub fn new<P: Policy>(settings: &[(&str, &str)]) -> Result<Self, ConfigError> {
        let mut options = Options::new(P::options());
        settings.iter().try_for_each(|(name, value)| options.set(name, value))?;
        Ok(Self::with_options(options))
    }

    /// One mutator on all allowed CPUs.
    pub fn with_options(options: Options) -> Self {
        Self {
            options,
            cpus: os::allowed_cpus().to_vec(),
            mutators: 1,
            verify: false,
            stress_bytes: None,
            instruments: Instruments::default(),
        }
    }

    /// Asks `P` whether it accepts this configuration, without touching the heap or starting a thread. Returns the
    /// options with the values that it derived.
    pub fn check<P: Policy>(&self) -> Result<Options, ConfigError> {
        let mut setup = Setup::new(self.clone())?;
        drop(P::new(&mut setup)?);
        setup.check_lockstep()?;
        self.instruments.memory.map(|how| how.resolve(&self.cpus)).transpose()?;
        Ok(setup.config.options)
    }
}
