//! Names what keeps a phase from scaling: the cause that loses the most worker time.

use crate::tally::Tally;
use gclab_engine::workers::lockstep::{LONGEST_STEPS_NS, Loss};
use serde::{Deserialize, Serialize};
use std::fmt;

/// At this share of linear speed-up, nothing is worth blaming.
const NEAR_LINEAR: f64 = 0.8;
/// Waits for work are put down to a path that takes this share of the time.
const DOMINANT: f64 = 1.0 / 3.0;

/// What limits a speed-up.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Limit {
    /// The speed-up is at least 80% of linear.
    NearLinear,
    /// The policy gives the phase one worker.
    OneWorker,
    /// What the leader does alone, such as the summary.
    SerialWork,
    /// A path of references that must be followed in order.
    LongChain,
    /// Something that one worker must do whole, such as a huge array or a stripe of cards.
    LargePiece,
    /// Tasks are too few, or spread too slowly, for so many workers.
    FewTasks,
    /// Chunks wait for the chunks that they overwrite.
    RegionDependencies,
    /// The phase is short beside the time that sleeping workers take to join it.
    Waking,
    /// Shared counters and bump pointers.
    Contention,
    /// More work than one worker has: atomics, misses that no longer overlap, and shadow copies.
    ExtraWork,
}

impl Limit {
    /// For a part that came to `one` on one worker, and to `many` on `workers`.
    pub(crate) fn of(one: &Tally, many: &Tally, workers: usize) -> Self {
        if one.ms >= NEAR_LINEAR * workers as f64 * many.ms {
            return Self::NearLinear;
        }
        let lost = |loss: Loss| many.counter(Loss::COUNTERS[loss as usize].1) / 1e6;
        let step_ms = many.counter(LONGEST_STEPS_NS) / 1e6;
        let scarcity = match one.chain_ms.max(step_ms) >= DOMINANT * many.ms {
            true if one.chain_ms >= step_ms => Self::LongChain,
            true => Self::LargePiece,
            false => Self::FewTasks,
        };
        let accounted: f64 = Loss::COUNTERS.iter().map(|(loss, _)| lost(*loss)).sum();
        let causes = [
            (Self::OneWorker, many.ms * workers as f64 - many.work_ms - accounted),
            (Self::SerialWork, lost(Loss::Serial)),
            (scarcity, lost(Loss::Starved) + lost(Loss::Finished)),
            (Self::RegionDependencies, lost(Loss::Dependent)),
            (Self::Waking, lost(Loss::Waking)),
            (Self::Contention, lost(Loss::Contended)),
            (Self::ExtraWork, many.work_ms - one.work_ms),
        ];
        causes.into_iter().max_by(|a, b| a.1.total_cmp(&b.1)).expect("there are causes").0
    }
}

impl fmt::Display for Limit {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(match self {
            Self::NearLinear => "nothing much",
            Self::OneWorker => "the policy uses one worker",
            Self::SerialWork => "serial work",
            Self::LongChain => "a long chain",
            Self::LargePiece => "a large indivisible piece",
            Self::FewTasks => "too few tasks",
            Self::RegionDependencies => "region dependencies",
            Self::Waking => "waking the workers",
            Self::Contention => "shared counters",
            Self::ExtraWork => "extra work in parallel",
        })
    }
}
