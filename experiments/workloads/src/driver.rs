//! The life of a benchmark, step for step as in `Main.java`.
//!
//! Invariant: nothing of an earlier iteration is reachable when the next one starts.

use crate::{Failure, Latencies, Params, Rng, Workload, on_one_thread, on_threads};
use gclab_engine::barrier::Barrier;
use gclab_engine::events::Cause;
use gclab_engine::{Heap, os};
use std::ops::Range;
use std::time::Duration;

/// What the measured iteration gave. Times are on the clock of the heap's events.
#[derive(Clone, Debug)]
pub struct Outcome {
    /// The wrapping sum of the hashes of every thread's run and walk.
    pub checksum: u64,
    /// When it began and ended.
    pub span_ms: Range<f64>,
    /// The CPU time that the process used meanwhile.
    pub cpu: Duration,
    /// The process's peak resident memory at its end.
    pub peak_resident_bytes: Option<u64>,
    /// The requests of all threads, if the workload serves any.
    pub latencies: Option<Latencies>,
    /// The workload's own figures, from each thread.
    pub metrics: Vec<(&'static str, f64)>,
    /// With `fullgcs`: the collections that followed.
    pub full: Option<FullCollections>,
}

/// The timed full collections.
#[derive(Clone, Debug)]
pub struct FullCollections {
    /// When each began and ended, as its caller saw it.
    pub spans_ms: Vec<Range<f64>>,
    /// The checksum of a walk after the last.
    pub checksum: u64,
}

/// Runs `W` on `heap`: the warm-up, an explicit collection, the measured iteration, and any timed full collections.
pub fn drive<W: Workload, B: Barrier>(heap: &Heap<B>, params: &Params) -> Result<Outcome, Failure> {
    let shortened = params.for_warm_up();
    for _ in 0..params.get("warmup") {
        iterate(heap, &prepare::<W, B>(heap, &shortened)?, &shortened)?;
    }
    let workload = prepare::<W, B>(heap, params)?;
    collect(heap)?;

    let (cpu_before, start_ms) = (os::process_cpu_time(), heap.now_ms());
    heap.rehearse(|cause| cause != Cause::Explicit);
    let (checksum, parts) = iterate(heap, &workload, params)?;
    let (span_ms, cpu) = (start_ms..heap.now_ms(), os::process_cpu_time() - cpu_before);

    let peak_resident_bytes = os::peak_resident_bytes();
    let latencies = parts.iter().filter_map(W::latencies).cloned().reduce(|all, more| all + more);
    let metrics = parts.iter().flat_map(W::metrics).collect();
    let count = params.get("fullgcs");
    let full = (count > 0).then(|| time_full_collections(heap, &workload, &parts, count)).transpose()?;
    Ok(Outcome { checksum, span_ms, cpu, peak_resident_bytes, latencies, metrics, full })
}

fn prepare<W: Workload, B: Barrier>(heap: &Heap<B>, params: &Params) -> Result<W, Failure> {
    on_one_thread(heap, |m| W::new(m, params))
}

fn collect<B: Barrier>(heap: &Heap<B>) -> Result<(), Failure> {
    on_one_thread(heap, |m| {
        m.collect();
        Ok(())
    })
}

fn iterate<W: Workload, B: Barrier>(
    heap: &Heap<B>,
    workload: &W,
    params: &Params,
) -> Result<(u64, Vec<W::Part>), Failure> {
    let mut seeder = Rng::new(params.get("seed") as u64);
    let seeds: Vec<_> = (0..params.threads()).map(|_| seeder.bits()).collect();
    let results = on_threads(heap, seeds.len(), |m, thread| workload.run(m, thread, Rng::new(seeds[thread])))?;
    let (hashes, parts): (Vec<_>, Vec<_>) = results.into_iter().unzip();
    Ok((hashes.into_iter().fold(walk(heap, workload, &parts)?, u64::wrapping_add), parts))
}

fn walk<W: Workload, B: Barrier>(heap: &Heap<B>, workload: &W, parts: &[W::Part]) -> Result<u64, Failure> {
    let hashes = on_threads(heap, parts.len(), |m, thread| Ok(workload.walk(m, &parts[thread])))?;
    Ok(hashes.into_iter().fold(0, u64::wrapping_add))
}

/// One untimed collection clears the iteration's garbage; each timed one frees one slice.
fn time_full_collections<W: Workload, B: Barrier>(
    heap: &Heap<B>,
    workload: &W,
    parts: &[W::Part],
    count: usize,
) -> Result<FullCollections, Failure> {
    let spans_ms = on_one_thread(heap, |m| {
        m.collect();
        heap.rehearse(|_| true);
        let time = |slice| {
            parts.iter().for_each(|part| workload.drop_slice(m, part, slice));
            let start_ms = heap.now_ms();
            m.collect();
            start_ms..heap.now_ms()
        };
        Ok((0..count).map(time).collect())
    })?;
    Ok(FullCollections { spans_ms, checksum: walk(heap, workload, parts)? })
}
