//! Adds up the phases of one run, real or modelled, into the parts that a model reports.
//!
//! Invariant: the parts of full collections come from the timed ones, of which every run has equally many.

use crate::{FULL, PAUSES};
use gclab_engine::events::{Cause, Collection, Kind, PhaseEvent};
use gclab_engine::workers::lockstep::{BETWEEN_JOBS_NS, DEPTH, LONGEST_STEPS_NS, REACHED};
use gclab_harness::record::Measurements;
use std::collections::BTreeMap;

/// The sum of some phases.
#[derive(Clone, Debug, Default)]
pub(crate) struct Tally {
    pub collections: usize,
    pub ms: f64,
    /// Over all workers.
    pub work_ms: f64,
    /// Over all workers: at work, or handing it over.
    pub busy_ms: f64,
    /// For one virtual worker: the time of the objects on the deepest path of each phase.
    pub chain_ms: f64,
    /// For one virtual worker: what no number of workers could shorten.
    pub critical_path_ms: f64,
    counters: BTreeMap<String, u64>,
}

impl Tally {
    fn of<'a>(collections: usize, phases: impl IntoIterator<Item = &'a PhaseEvent>) -> Self {
        let mut tally = Self { collections, ..Self::default() };
        phases.into_iter().for_each(|phase| tally.add(phase));
        tally
    }

    fn add(&mut self, phase: &PhaseEvent) {
        self.ms += phase.ms;
        for worker in &phase.workers {
            self.work_ms += worker.work_ms;
            self.busy_ms += worker.work_ms + worker.steal_ms;
        }
        let Some(leader) = phase.workers.first() else { return };
        leader.counters.iter().for_each(|(name, count)| *self.counters.entry(name.to_string()).or_default() += count);
        let counted = |name| leader.counters.get(name).map_or(0.0, |&count| count as f64);
        let serial_ms = counted(BETWEEN_JOBS_NS) / 1e6;
        let chain_ms = (phase.ms - serial_ms) * counted(DEPTH) / counted(REACHED).max(1.0);
        self.chain_ms += chain_ms;
        self.critical_path_ms += serial_ms + chain_ms.max(counted(LONGEST_STEPS_NS) / 1e6);
    }

    /// The total of a counter of lockstep.
    pub fn counter(&self, name: &str) -> f64 {
        self.counters.get(name).map_or(0.0, |&count| count as f64)
    }

    /// The share of the time of `workers` in which they had nothing to do.
    pub fn idle_share(&self, workers: usize) -> f64 {
        (1.0 - self.busy_ms / (self.ms * workers as f64)).max(0.0)
    }
}

/// A run's parts by name: the totals, and then the phases in the order that they first ran.
pub(crate) fn tallies(run: &Measurements) -> Vec<(String, Tally)> {
    let is_unasked = |collection: &&Collection| collection.cause != Cause::Explicit;
    let pauses = Vec::from_iter(run.collections.iter().filter(is_unasked));
    let young = Vec::from_iter(pauses.iter().copied().filter(|collection| collection.kind == Kind::Young));
    let full = Vec::from_iter(&run.fullgc_collections);
    let mut parts = Vec::new();
    for (name, collections) in [(PAUSES, &pauses), (FULL, &full)].into_iter().filter(|(_, all)| !all.is_empty()) {
        let phases = collections.iter().flat_map(|collection| &collection.phases);
        parts.push((name.to_owned(), Tally::of(collections.len(), phases)));
    }
    for (kind, collections) in [("young", young), ("full", full)] {
        for phase in collections.iter().flat_map(|collection| &collection.phases) {
            let name = format!("{kind}: {}", phase.name);
            match parts.iter_mut().find(|(known, _)| *known == name) {
                Some((_, tally)) => tally.add(phase),
                None => parts.push((name, Tally::of(collections.len(), [phase]))),
            }
        }
    }
    parts
}

/// As [`tallies`], but the totals are whole pauses, with what lies between their phases.
pub(crate) fn real_tallies(run: &Measurements) -> Vec<(String, Tally)> {
    let mut parts = tallies(run);
    for (name, tally) in &mut parts {
        match name.as_str() {
            PAUSES => tally.ms = run.pause_total_ms,
            FULL => tally.ms = run.fullgc_ms.iter().flatten().sum(),
            _ => {}
        }
    }
    parts
}
