//! Derives a run's record from its heap's events.
//!
//! Invariant: a pause counts if it began within the measured iteration, held a collection, and was not asked for by
//! the program. It counts once, as the greatest kind of collection in it.

use crate::record::{CensusFigures, Measurements, RunRecord, Status};
use crate::{Journal, Run};
use gclab_engine::Heap;
use gclab_engine::events::{Cause, Collection, Events, Incident, Kind, millis};
use gclab_engine::options::{MAX_HEAP_SIZE, format_size};
use gclab_engine::os::counters;
use gclab_workloads::{Failure, Latencies, Outcome, expected};
use std::collections::BTreeMap;

pub(crate) fn measure<B>(run: &Run, heap: &Heap<B>, outcome: Result<Outcome, Failure>) -> (RunRecord, Journal) {
    let journal = Journal { events: heap.take_events(), usage: heap.usage(), end_ms: heap.now_ms() };
    let mut record = conclude(run, outcome.map(|outcome| with_instruments(heap, &outcome, journal.events.clone())));
    record.options = heap.config().options.values();
    record.threads = heap.placement();
    let cpus = record.cpus.min(record.cpu_quota.unwrap_or(usize::MAX));
    record.oversubscribed = run.config.mutators.max(heap.workers()) > cpus;
    (record, journal)
}

fn with_instruments<B>(heap: &Heap<B>, outcome: &Outcome, events: Events) -> Measurements {
    let instruments = heap.config().instruments;
    let unavailable = || counters::unavailable_counters().into_iter().map(String::from).collect();
    Measurements {
        footprint: Some(heap.footprint()),
        unavailable_counters: instruments.counters.then(unavailable),
        census: instruments.census.then(|| CensusFigures::new(&events, &outcome.span_ms)),
        ..measurements(outcome, events)
    }
}

fn conclude(run: &Run, outcome: Result<Measurements, Failure>) -> RunRecord {
    match outcome {
        Ok(measured) => match wrong_checksum(run, &measured) {
            None => RunRecord { measured: Some(measured), ..run.record(Status::Ok, None) },
            error => run.record(Status::WrongChecksum, error),
        },
        Err(Failure::OutOfMemory(error)) => {
            let size = format_size(run.options.get(&MAX_HEAP_SIZE).expect("a resolved run has a heap size"));
            run.record(Status::OutOfMemory, Some(format!("{error}: it has {size}; give it more with --heap")))
        }
        Err(Failure::Crash(cause)) => run.record(Status::Crash, Some(cause)),
    }
}

fn wrong_checksum(run: &Run, measured: &Measurements) -> Option<String> {
    let (name, params) = (run.workload.name, run.params.values());
    let differs = |key: &str, ours: Option<&String>, java: Option<&str>| {
        let (ours, java) = ours.zip(java).filter(|(ours, java)| ours != java)?;
        Some(format!("{key} is {ours}, but the Java twin's is {java}"))
    };
    differs("checksum", Some(&measured.checksum), expected::checksum(name, params)).or_else(|| {
        differs("fullgc_checksum", measured.fullgc_checksum.as_ref(), expected::fullgc_checksum(name, params))
    })
}

fn measurements(outcome: &Outcome, events: Events) -> Measurements {
    let (span, full) = (&outcome.span_ms, outcome.full.as_ref());
    let is_timed = |start_ms| full.is_some_and(|full| full.spans_ms.iter().any(|span| span.contains(&start_ms)));
    let (collections, others): (Vec<_>, Vec<_>) =
        events.collections.into_iter().partition(|collection| span.contains(&collection.start_ms));

    let mut by_pause: BTreeMap<u64, Vec<&Collection>> = BTreeMap::new();
    for (id, collection) in collections.iter().filter_map(|collection| Some((collection.pause?, collection))) {
        by_pause.entry(id).or_default().push(collection);
    }
    by_pause.retain(|_, held| held.iter().all(|collection| collection.cause != Cause::Explicit));
    let mut pauses = events.pauses;
    pauses.retain(|pause| span.contains(&pause.start_ms) && by_pause.contains_key(&pause.id));
    let held = || pauses.iter().map(|pause| &by_pause[&pause.id]);
    let of_kind = |kind| held().filter(|held| held.iter().map(|one| one.kind).max() == Some(kind)).count();
    let with = |incident| held().filter(|held| held.iter().any(|one| one.incidents.contains(&incident))).count();

    let pauses_ms: Vec<_> = pauses.iter().map(|pause| pause.ms).collect();
    let mut sorted = pauses_ms.clone();
    sorted.sort_by(f64::total_cmp);
    let percentile =
        |percent: usize| (sorted.len() * percent).div_ceil(100).checked_sub(1).map_or(0.0, |rank| sorted[rank]);
    let mut metrics = BTreeMap::new();
    let of_policy = collections.iter().flat_map(|collection| &collection.metrics).map(|(name, &it)| (&**name, it));
    for (name, amount) in of_policy.chain(outcome.metrics.iter().copied()) {
        *metrics.entry(name.to_owned()).or_default() += amount;
    }
    Measurements {
        metrics,
        checksum: hexadecimal(outcome.checksum),
        wall_ms: span.end - span.start,
        cpu_ms: millis(outcome.cpu),
        pause_count: pauses.len(),
        // An empty `sum` is -0.
        pause_total_ms: pauses_ms.iter().fold(0.0, |total, ms| total + ms),
        pause_p50_ms: percentile(50),
        pause_p99_ms: percentile(99),
        pause_max_ms: percentile(100),
        young_count: of_kind(Kind::Young),
        mixed_count: of_kind(Kind::Mixed),
        full_count: of_kind(Kind::Full),
        concurrent_cycles: with(Incident::CycleStart),
        promotion_failures: with(Incident::PromotionFailure),
        concurrent_mode_failures: with(Incident::ConcurrentModeFailure),
        evacuation_failures: with(Incident::EvacuationFailure),
        peak_rss_mb: outcome.peak_resident_bytes.map(|bytes| bytes >> 20),
        fullgc_ms: full.map(|full| full.spans_ms.iter().map(|span| span.end - span.start).collect()),
        fullgc_checksum: full.map(|full| hexadecimal(full.checksum)),
        latency_ms: outcome.latencies.as_ref().filter(|latencies| !latencies.is_empty()).map(percentiles),
        start_ms: span.start,
        fullgc_collections: others.into_iter().filter(|collection| is_timed(collection.start_ms)).collect(),
        pauses_ms,
        pauses,
        collections,
        ..Measurements::default()
    }
}

fn hexadecimal(checksum: u64) -> String {
    format!("{checksum:016x}")
}

fn percentiles(latencies: &Latencies) -> BTreeMap<String, f64> {
    let quantiles = [("p50", 0.5), ("p99", 0.99), ("p99.9", 0.999), ("max", 1.0)];
    quantiles.map(|(name, quantile)| (name.into(), latencies.value_at_quantile(quantile) as f64 / 1e6)).into()
}

#[cfg(test)]
mod tests {
    use super::*;
    use gclab_engine::events::PauseEvent;
    use gclab_workloads::FullCollections;

    /// Adds a pause that begins at `start_ms` and lasts a tenth as long.
    fn pause(events: &mut Events, start_ms: f64, held: &[(Kind, Cause, &[Incident])]) {
        let id = events.pauses.len() as u64;
        events.pauses.push(PauseEvent { id, start_ms, ms: start_ms / 10.0, to_safepoint_ms: 0.0 });
        events.collections.extend(held.iter().map(|&(kind, cause, incidents)| Collection {
            name: "test".into(),
            kind,
            cause,
            pause: Some(id),
            thread: None,
            start_ms,
            ms: 0.0,
            before: Vec::new(),
            after: Vec::new(),
            incidents: incidents.to_vec(),
            decisions: BTreeMap::new(),
            metrics: BTreeMap::new(),
            phases: Vec::new(),
        }));
    }

    #[test]
    fn a_pause_counts_once_as_its_greatest_kind_and_only_within_the_iteration() {
        use Cause::{AllocationFailure, Explicit};
        let mut events = Events::default();
        pause(&mut events, 5.0, &[(Kind::Young, AllocationFailure, &[])]);
        pause(&mut events, 20.0, &[(Kind::Young, AllocationFailure, &[])]);
        pause(&mut events, 30.0, &[(Kind::Full, Explicit, &[])]);
        pause(&mut events, 40.0, &[]);
        let failed = (Kind::Young, AllocationFailure, &[Incident::PromotionFailure][..]);
        pause(&mut events, 50.0, &[failed, (Kind::Full, AllocationFailure, &[])]);
        pause(&mut events, 60.0, &[(Kind::Cycle, Cause::Cycle, &[Incident::CycleStart])]);
        pause(&mut events, 110.0, &[(Kind::Full, Explicit, &[])]);
        pause(&mut events, 121.0, &[(Kind::Full, Explicit, &[])]);
        let full = Some(FullCollections { spans_ms: vec![120.0..135.0, 140.0..141.0], checksum: 1 });
        let ((cpu, metrics), span_ms) = (Default::default(), 10.0..100.0);
        let outcome =
            Outcome { checksum: 255, span_ms, cpu, metrics, peak_resident_bytes: None, latencies: None, full };

        let found = measurements(&outcome, events);
        assert_eq!((found.checksum.as_str(), found.wall_ms), ("00000000000000ff", 90.0));
        assert_eq!(found.pauses_ms, [2.0, 5.0, 6.0]);
        assert_eq!([found.pause_total_ms, found.pause_p50_ms, found.pause_p99_ms], [13.0, 5.0, 6.0]);
        assert_eq!([found.young_count, found.full_count, found.promotion_failures, found.concurrent_cycles], [1; 4]);
        assert_eq!((found.fullgc_ms, found.fullgc_collections.len()), (Some(vec![15.0, 1.0]), 1));
    }
}
