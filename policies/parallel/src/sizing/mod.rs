//! The adaptive size policy: a pure function from timings to sizes, so it is tested in simulation.
//!
//! After each collection the first goal that is not met acts, on eden and, after a full collection, on the old
//! generation's free space:
//! 1. **Pause.** Shrink the generation with the longer pauses, if its pauses have been growing with its size.
//! 2. **Throughput.** Grow each generation, by its share of the cost.
//! 3. **Footprint.** Both goals are met, so shrink both.
//!
//! Survivor spaces follow what survives, and the tenuring threshold moves work to the cheaper generation.

mod history;
#[cfg(test)]
mod simulation;

use gclab_engine::memory::WORD_BYTES;
use gclab_engine::trace::CHUNK_WORDS;
use gclab_generations::{Average, Scavenged};
use history::History;
use serde::Serialize;
use std::ops::RangeInclusive;

/// Survivors, the threshold and the footprint are left alone until there have been this many scavenges.
const READY_SCAVENGES: u32 = 5;
/// Growth starts with this much on top of its increment ...
const SUPPLEMENT: f64 = 0.8;
/// ... which halves after this many collections of the young and of the old generation.
const SUPPLEMENT_HALF_LIVES: [u32; 2] = [8, 2];
/// One generation must cost this many times the other for the threshold to move.
const THRESHOLD_TOLERANCE: f64 = 1.1;
/// This many full collections in a row past the overhead limit count as running out of memory.
const OVERHEAD_STRIKES: u32 = 5;
/// The weight of a new sample of a size, in percent, and the deviations that pad the survivors.
const SIZE_WEIGHT: u32 = 10;
const SURVIVOR_PADDING: f64 = 3.0;

const YOUNG: usize = 0;
const OLD: usize = 1;

/// What the options ask for. Sizes are in words.
#[derive(Clone, Debug)]
pub struct Goals {
    /// The longest pause.
    pub pause_ms: f64,
    /// The greatest share of the time spent collecting.
    pub cost: f64,
    /// The shares by which eden and free old space grow.
    pub increments: [f64; 2],
    /// A step of growth over a step of shrinking.
    pub decrement_scale: f64,
    /// The size of eden with both survivor spaces.
    pub young: RangeInclusive<usize>,
    /// The largest survivor space.
    pub most_survivor: usize,
    /// The largest old generation.
    pub most_old: usize,
    /// The range of the tenuring threshold.
    pub thresholds: RangeInclusive<usize>,
    /// The cost above which, and the free share below which, a full collection is futile.
    pub overhead_limit: Option<(f64, f64)>,
}

/// One collection, and the heap after it. Sizes are in words.
#[derive(Clone, Copy, Debug)]
pub struct Sample {
    /// When it began.
    pub start_ms: f64,
    /// When it ended.
    pub end_ms: f64,
    /// Eden's capacity.
    pub eden: usize,
    /// The capacity of the empty survivor space.
    pub survivor: usize,
    /// What is in eden.
    pub eden_used: usize,
    /// What is in the old generation.
    pub old_used: usize,
}

/// The goal that acted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Goal {
    /// Pauses are too long.
    Pause,
    /// Collecting takes too much of the time.
    Throughput,
    /// Neither, so memory can be spared.
    Footprint,
}

/// The next sizes, with the numbers that decided them.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Plan {
    /// The goal that acted.
    pub goal: Goal,
    /// The next tenuring threshold.
    pub threshold: usize,
    /// Whether collecting has become futile.
    pub is_over_overhead_limit: bool,
    threshold_because: &'static str,
    eden_bytes: usize,
    survivor_bytes: usize,
    old_free_bytes: usize,
    /// Of the young and the old generation.
    padded_pauses_ms: [f64; 2],
    costs: [f64; 2],
}

impl Plan {
    /// Eden's size.
    pub fn eden_words(&self) -> usize {
        self.eden_bytes / WORD_BYTES
    }

    /// The size of each survivor space.
    pub fn survivor_words(&self) -> usize {
        self.survivor_bytes / WORD_BYTES
    }

    /// How much to promote between full collections.
    pub fn old_free_words(&self) -> usize {
        self.old_free_bytes / WORD_BYTES
    }
}

/// Sizes the spaces.
#[derive(Clone, Debug)]
pub struct SizePolicy {
    goals: Goals,
    /// For the young and the old generation: its collections, and the words to allocate in it between them.
    histories: [History; 2],
    sizes: [f64; 2],
    survived: Average,
    old_live: Average,
    threshold: usize,
    strikes: u32,
}

impl SizePolicy {
    /// Starts from an eden of `eden` words, `old_free` words of free old space, and a tenuring `threshold`.
    pub fn new(goals: Goals, eden: usize, old_free: usize, threshold: usize) -> Self {
        let ([survived, old_live], sizes) = ([Average::new(SIZE_WEIGHT); 2], [eden as f64, old_free as f64]);
        Self { goals, histories: Default::default(), sizes, survived, old_live, threshold, strikes: 0 }
    }

    /// Learns from a scavenge that succeeded.
    pub fn after_scavenge(&mut self, sample: &Sample, done: &Scavenged) -> Plan {
        self.histories[YOUNG].observe(sample, sample.eden as f64);
        let overflow = if done.overflowed { done.promoted_words } else { 0 };
        self.survived.add((done.survivor_words.iter().sum::<usize>() + overflow) as f64);
        let [minor, major] = self.histories.each_ref().map(History::cost);
        let (step, because) = match () {
            () if !self.is_ready() => (0, "too few scavenges"),
            () if done.overflowed => (-1, "survivor space overflowed"),
            () if self.wanted_survivor() > self.goals.most_survivor => (-1, "survivor space is at its limit"),
            () if minor > THRESHOLD_TOLERANCE * major => (-1, "scavenges cost more"),
            () if major > THRESHOLD_TOLERANCE * minor => (1, "full collections cost more"),
            () => (0, "the costs are even"),
        };
        let stepped = self.threshold.saturating_add_signed(step);
        if step != 0 {
            self.threshold = stepped.clamp(*self.goals.thresholds.start(), *self.goals.thresholds.end());
        }
        self.plan(sample, &[YOUNG], because)
    }

    /// Learns from a full collection.
    pub fn after_full(&mut self, sample: &Sample) -> Plan {
        self.histories[OLD].observe(sample, self.sizes[OLD]);
        self.old_live.add(sample.old_used as f64);
        let cost = self.histories.iter().map(History::cost).sum::<f64>().min(1.0);
        let most_eden = self.goals.young.end().saturating_sub(2 * sample.survivor);
        let is_futile = self.goals.overhead_limit.is_some_and(|(most_cost, least_free)| {
            let is_full = |live: f64, most: usize| live >= (1.0 - least_free) * most as f64;
            cost > most_cost
                && is_full(self.old_live.mean(), self.goals.most_old)
                && is_full(sample.eden_used as f64, most_eden)
        });
        let strikes = if is_futile { self.strikes + 1 } else { 0 };
        self.strikes = strikes % OVERHEAD_STRIKES;
        let plan = self.plan(sample, &[YOUNG, OLD], "a full collection leaves it alone");
        Plan { is_over_overhead_limit: strikes == OVERHEAD_STRIKES, ..plan }
    }

    fn is_ready(&self) -> bool {
        self.histories[YOUNG].collections() >= READY_SCAVENGES
    }

    fn wanted_survivor(&self) -> usize {
        self.survived.padded(SURVIVOR_PADDING) as usize
    }

    /// Lets the first unmet goal resize `generations`.
    fn plan(&mut self, sample: &Sample, generations: &[usize], threshold_because: &'static str) -> Plan {
        let padded_pauses_ms = self.histories.each_ref().map(History::padded_pause_ms);
        let costs = self.histories.each_ref().map(History::cost);
        let goal = if padded_pauses_ms.iter().any(|&ms| ms > self.goals.pause_ms) {
            Goal::Pause
        } else if (costs[YOUNG] + self.histories[OLD].decayed_cost(sample.end_ms)).min(1.0) > self.goals.cost {
            Goal::Throughput
        } else {
            Goal::Footprint
        };
        let changes = [YOUNG, OLD].map(|generation| self.change(goal, generation));
        generations.iter().for_each(|&generation| self.sizes[generation] *= 1.0 + changes[generation]);

        let survivor =
            if self.is_ready() { self.wanted_survivor().min(self.goals.most_survivor) } else { sample.survivor };
        let survivor = (survivor / CHUNK_WORDS).max(1) * CHUNK_WORDS;
        let eden_in = |young: &usize| young.saturating_sub(2 * survivor).max(CHUNK_WORDS) as f64;
        self.sizes[YOUNG] = self.sizes[YOUNG].clamp(eden_in(self.goals.young.start()), eden_in(self.goals.young.end()));
        let most_free = self.goals.most_old as f64 - self.old_live.mean();
        self.sizes[OLD] = self.sizes[OLD].min(most_free).max(CHUNK_WORDS as f64);

        let [eden_bytes, old_free_bytes] = self.sizes.map(|words| words as usize * WORD_BYTES);
        Plan {
            goal,
            threshold: self.threshold,
            is_over_overhead_limit: false,
            threshold_because,
            eden_bytes,
            survivor_bytes: survivor * WORD_BYTES,
            old_free_bytes,
            padded_pauses_ms,
            costs,
        }
    }

    /// The share by which `goal` changes the size of `generation`.
    fn change(&self, goal: Goal, generation: usize) -> f64 {
        let (own, other) = (&self.histories[generation], &self.histories[1 - generation]);
        let increment = self.goals.increments[generation];
        let decrement = increment / self.goals.decrement_scale;
        match goal {
            Goal::Pause if own.padded_pause_ms() > other.padded_pause_ms() && own.shrinking_helps() => -decrement,
            Goal::Throughput => {
                let supplement =
                    SUPPLEMENT * 0.5_f64.powf((own.collections() / SUPPLEMENT_HALF_LIVES[generation]).into());
                (increment + supplement) * own.cost() / (own.cost() + other.cost())
            }
            Goal::Footprint if self.is_ready() => -decrement * self.sizes[generation] / self.sizes.iter().sum::<f64>(),
            Goal::Pause | Goal::Footprint => 0.0,
        }
    }
}
