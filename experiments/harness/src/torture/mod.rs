//! Torture: random programs of many threads in tiny heaps, checked against a shadow graph.
//!
//! Invariant: a seed and a policy's declared options fix the heap's settings and each thread's choices. They do not
//! fix the schedule, so a failure may take several runs of its seed to recur.

mod program;
mod shadow;

pub(crate) use program::Program;

use crate::RegisteredPolicy;
use fastrand::Rng;
use gclab_engine::HeapConfig;
use gclab_engine::events::Incident;
use gclab_engine::options::Options;
use std::collections::BTreeMap;
use std::fmt;

/// Values that make rare paths common. A trial gets each option half of the time, if its policy accepts it.
const HARSH_OPTIONS: &[(&str, &[&str])] = &[
    ("InitialHeapSize", &["1m"]),
    ("MaxHeapFreeRatio", &["40"]),
    ("MaxNewSize", &["192k", "256k", "768k"]),
    ("SurvivorRatio", &["1", "64"]),
    ("MaxTenuringThreshold", &["0", "1", "2"]),
    ("PretenureSizeThreshold", &["16", "1k"]),
    ("YoungPLABSize", &["2", "16", "128"]),
    ("OldPLABSize", &["2", "16", "128"]),
    ("ResizePLAB", &["true"]),
    ("UseCondCardMark", &["true"]),
    ("ScavengeBeforeFullGC", &["true"]),
    ("ConcGCThreads", &["1", "2", "5"]),
    ("MarkStackSize", &["2", "16"]),
    ("ExplicitGCInvokesConcurrent", &["true"]),
    ("UseAdaptiveSizePolicy", &["true", "false"]),
    ("CMSInitiatingOccupancyFraction", &["0", "30"]),
    ("CMSScheduleRemarkEdenSizeThreshold", &["0"]),
    ("CMSScavengeBeforeRemark", &["true"]),
    ("CMSFullGCsBeforeCompaction", &["3"]),
    ("CMSYield", &["false"]),
    ("CMSParallelFullGC", &["true"]),
    ("FLSCoalescePolicy", &["0", "4"]),
    ("InitiatingHeapOccupancyPercent", &["0", "10"]),
    ("G1SATBBufferSize", &["1", "4"]),
    ("G1ReservePercent", &["0"]),
    ("G1HeapWastePercent", &["0"]),
    ("G1MixedGCLiveThresholdPercent", &["100"]),
    ("G1OldCSetRegionThresholdPercent", &["100"]),
    ("MaxGCPauseMillis", &["1", "5"]),
    ("RCBackupTrace", &["false"]),
];
const THREAD_COUNTS: [usize; 8] = [1, 2, 2, 3, 4, 7, 16, 32];

/// One random program, and the heap that it runs in. It prints as its seed and settings.
pub struct Trial<'r> {
    policy: &'r RegisteredPolicy,
    config: HeapConfig,
    settings: Vec<String>,
    program: Program,
}

/// What trials went through, to show that they reached the paths that they are for.
#[derive(Clone, Debug, Default)]
pub struct Tally(pub BTreeMap<String, usize>);

impl Tally {
    pub(crate) fn add(&mut self, name: &str, count: usize) {
        *self.0.entry(name.to_owned()).or_default() += count;
    }

    /// Adds the counts of `other`.
    pub fn merge(&mut self, other: &Self) {
        other.0.iter().for_each(|(name, &count)| self.add(name, count));
    }

    /// How often `incident` happened.
    pub fn incidents(&self, incident: Incident) -> usize {
        self.0.get(&format!("{incident:?}")).copied().unwrap_or(0)
    }
}

impl<'r> Trial<'r> {
    /// The trial of `policy` that `seed` stands for.
    pub fn new(policy: &'r RegisteredPolicy, seed: u64) -> Self {
        Self::with_options(policy, policy.options(), seed)
    }

    /// Like [`Self::new`], starting from `options`.
    pub(crate) fn with_options(policy: &'r RegisteredPolicy, options: Options, seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let threads = pick(&mut rng, &THREAD_COUNTS);
        let program = Program { seed: rng.u64(..), threads };
        let (verify, stress_bytes) = (rng.bool(), pick(&mut rng, &[None, None, Some(32 << 10), Some(128 << 10)]));
        let config = HeapConfig { mutators: threads, verify, stress_bytes, ..HeapConfig::with_options(options) };
        let settings =
            vec![format!("seed={seed} threads={threads} verify={verify} stress={}", stress_bytes.unwrap_or(0))];
        let mut trial = Self { policy, config, settings, program };

        // Regions have to be small before a heap can be.
        trial.offer("MaxHeapSize", "64m");
        trial.offer("G1HeapRegionSize", pick(&mut rng, &["64k", "64k", "128k"]));
        trial.offer("MaxHeapSize", pick(&mut rng, &["1m", "2m", "2m", "4m"]));
        trial.offer("ParallelGCThreads", &pick(&mut rng, &THREAD_COUNTS).to_string());
        for (name, values) in HARSH_OPTIONS {
            let value = pick(&mut rng, values);
            if rng.bool() {
                trial.offer(name, value);
            }
        }
        trial
    }

    /// Sets an option, unless the policy refuses it.
    fn offer(&mut self, name: &str, value: &str) {
        let mut config = self.config.clone();
        if config.options.set(name, value).is_ok() && (self.policy.check)(&config).is_ok() {
            self.config = config;
            self.settings.retain(|setting| setting.split('=').next() != Some(name));
            self.settings.push(format!("{name}={value}"));
        }
    }

    /// Runs it in this process. The error says which object was wrong, or what the collector found.
    pub fn run(&self) -> Result<Tally, String> {
        (self.policy.torture)(self.program, self.config.clone())
    }
}

impl fmt::Display for Trial<'_> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "torture on {} {}", self.policy.spec.name, self.settings.join(" "))
    }
}

fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}
