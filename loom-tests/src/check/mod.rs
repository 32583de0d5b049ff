//! Checks a write barrier: mutators that hide objects race one of the engine's collectors, in every schedule within a
//! bound.
//!
//! Invariant: a verdict of [`Verdict::Lost`] comes with an execution, and [`Verdict::Pass`] with a finished search in
//! which mutator and collector were seen to overlap.

mod scene;
mod script;
mod story;

pub use scene::Tools;

use crate::barrier::Barrier;
use crate::runtime::{Failure, Report, Search};
use std::fmt;
use std::sync::Arc;

/// What a barrier has to keep informed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Collector {
    /// A concurrent marker that reads the roots once, as G1's does. Its last pause only drains the logs.
    SnapshotMarker,
    /// A concurrent marker whose last pause also rescans the roots and the dirty cards. Scavenges hand the cards that
    /// they clean to a mod-union table.
    IncrementalMarker,
    /// CMS: the incremental marker, with concurrent precleaning and young objects.
    Precleaner,
    /// A scavenge, which finds references from old objects to young ones on cards.
    Scavenger,
    /// G1's refinement, which swaps the card tables and fills remembered sets, and then a mixed evacuation.
    Refinement,
}

/// What a check found.
#[derive(Clone, Debug, PartialEq, Eq)]
#[must_use]
pub enum Verdict {
    /// No execution within the bounds lost an object. That is evidence, and no proof.
    Pass {
        /// How many there were.
        executions: usize,
    },
    /// A reachable object would be freed. This is the story of how.
    Lost(String),
    /// It cannot be told, for this reason.
    Unknown(String),
}

/// Checks the barrier that `barrier` makes for each thread, with one preemption, which takes about a second.
pub fn check<B: Barrier>(collector: Collector, barrier: impl Fn(&Tools) -> B + Send + Sync + 'static) -> Verdict {
    explore(collector, Search::new(1), barrier).into()
}

/// Like [`check`], with other bounds or a twin. Beyond one preemption, a script with two mutators gets one less.
pub fn explore<B: Barrier>(
    collector: Collector,
    search: Search,
    barrier: impl Fn(&Tools) -> B + Send + Sync + 'static,
) -> Report {
    let (barrier, mut all) = (Arc::new(barrier), Report::default());
    for script in script::ALL.iter().filter(|script| collector.has_young() || !script.needs_young()) {
        let barrier = Arc::clone(&barrier);
        let preemptions = search.preemptions - usize::from(search.preemptions > 1 && script.mutators.len() > 1);
        let report = Search { preemptions, ..search }.run(move || scene::play(collector, script, Arc::clone(&barrier)));
        all.executions += report.executions;
        all.outcomes.extend(report.outcomes);
        if report.failure.is_some() {
            return Report { failure: report.failure, ..all };
        }
    }
    all
}

impl From<Report> for Verdict {
    fn from(Report { executions, outcomes, failure }: Report) -> Self {
        match failure {
            None if outcomes.contains(story::INTERLEAVED) => Self::Pass { executions },
            None => Self::Unknown("the mutators and the collector never overlapped; allow more preemptions".into()),
            Some(Failure::Violation(story)) if story.contains(story::SEQUENTIAL) => Self::Unknown(story),
            Some(Failure::Violation(story)) => Self::Lost(story),
            Some(Failure::Panic(message)) => Self::Unknown(format!("an execution did not finish: {message}")),
            Some(Failure::Unfinished) => Self::Unknown(format!("the search gave up after {executions} executions")),
        }
    }
}

impl Verdict {
    /// Panics with the story or the reason, unless the barrier passed.
    #[track_caller]
    pub fn assert_pass(self) {
        assert!(matches!(self, Self::Pass { .. }), "{self}");
    }
}

impl fmt::Display for Verdict {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Pass { executions } => write!(out, "pass: no object was lost in {executions} executions"),
            Self::Lost(story) => write!(out, "lost object: {story}"),
            Self::Unknown(reason) => write!(out, "cannot be told: {reason}"),
        }
    }
}
