//! Adds up the phases of one run, real or modelled, into the parts that a model reports.
//!
//! Invariant: a collection counts if the run's record counts it, as a pause or as a timed full collection.

use crate::{FULL, PAUSES};
use gclab_engine::events::{Cause, Collection, Kind, PhaseEvent, Rehearsal};
use gclab_engine::workers::lockstep::{BETWEEN_JOBS_NS, DEPTH, LONGEST_STEPS_NS, REACHED};
use gclab_harness::record::Measurements;
use std::collections::BTreeMap;

/// The sum of some phases.
#[derive(Clone, Debug, Default)]
pub(crate) struct Tally {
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

/// Parts by name: the totals, and then the phases in the order that they first ran.
pub(crate) struct Parts(pub Vec<(String, Tally)>);

impl Parts {
    /// Of the collections of `run`, with the phases that `phases_of` gives each.
    pub fn new<'a>(run: &'a Measurements, phases_of: impl Fn(&'a Collection) -> &'a [PhaseEvent]) -> Self {
        let mut parts = Self(Vec::new());
        let pauses = || run.collections.iter().filter(|collection| collection.cause != Cause::Explicit);
        let full = || run.fullgc_collections.iter();
        pauses().flat_map(&phases_of).for_each(|phase| parts.add(PAUSES, phase));
        full().flat_map(&phases_of).for_each(|phase| parts.add(FULL, phase));
        for collection in pauses().chain(full()) {
            let kind = if collection.kind == Kind::Full { "full" } else { "young" };
            phases_of(collection).iter().for_each(|phase| parts.add(&format!("{kind}: {}", phase.name), phase));
        }
        parts
    }

    /// As rehearsed on `workers`. A collection that was not is taken to be like the last of its name that was.
    pub fn rehearsed(run: &Measurements, rehearsals: &[Rehearsal], workers: usize) -> Self {
        let ours = rehearsals.iter().filter(|rehearsal| rehearsal.workers == workers);
        let mut by_start = BTreeMap::from_iter(ours.map(|tried| (tried.start_ms.to_bits(), &tried.phases[..])));
        let mut latest = BTreeMap::new();
        for real in run.collections.iter().chain(&run.fullgc_collections) {
            let last: &mut &[PhaseEvent] = latest.entry(&real.name).or_default();
            *last = *by_start.entry(real.start_ms.to_bits()).or_insert(last);
        }
        Self::new(run, |real| by_start[&real.start_ms.to_bits()])
    }

    /// Of a real run. The totals are whole pauses, with what lies between their phases.
    pub fn measured(run: &Measurements) -> Self {
        let mut parts = Self::new(run, |collection| &collection.phases);
        for (name, tally) in &mut parts.0 {
            match name.as_str() {
                PAUSES => tally.ms = run.pause_total_ms,
                FULL => tally.ms = run.fullgc_ms.iter().flatten().sum(),
                _ => {}
            }
        }
        parts
    }

    pub fn get(&self, name: &str) -> Option<&Tally> {
        self.0.iter().find(|(known, _)| known == name).map(|(_, tally)| tally)
    }

    fn add(&mut self, name: &str, phase: &PhaseEvent) {
        let place = self.0.iter().position(|(known, _)| known == name).unwrap_or_else(|| {
            self.0.push((name.to_owned(), Tally::default()));
            self.0.len() - 1
        });
        self.0[place].1.add(phase);
    }
}
