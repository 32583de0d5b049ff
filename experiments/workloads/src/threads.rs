//! Runs one step of a program on new, pinned mutator threads.
//!
//! Invariant: the caller is never attached, so its waiting delays no pause. The first failure is the one reported,
//! and it cancels the heap, so no thread waits for one that has gone.

use gclab_engine::barrier::Barrier;
use gclab_engine::mutator::Mutator;
use gclab_engine::{Heap, OutOfMemory};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::OnceLock;
use std::thread;

/// Why a program did not finish. Its heap is then of no further use.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Failure {
    /// An allocation did not fit.
    #[error(transparent)]
    OutOfMemory(#[from] OutOfMemory),
    /// The program or the collector panicked, or the verifier found a flaw.
    #[error("{0}")]
    Crash(String),
}

/// Runs `step` as each of the mutators `0..count`, and returns their results in that order.
pub fn on_threads<B: Barrier, R: Send>(
    heap: &Heap<B>,
    count: usize,
    step: impl Fn(&mut Mutator<B>, usize) -> Result<R, OutOfMemory> + Sync,
) -> Result<Vec<R>, Failure> {
    let results: Vec<_> = (0..count).map(|_| std::sync::Mutex::new(None)).collect();
    on_threads_erased(heap, count, &|m, index| {
        let result = step(m, index)?;
        *results[index].lock().expect("only this thread locks it") = Some(result);
        Ok(())
    })?;
    Ok(results.into_iter().filter_map(|result| result.into_inner().ok()?).collect())
}

/// Runs `step` as mutator 0.
pub fn on_one_thread<B: Barrier, R: Send>(
    heap: &Heap<B>,
    step: impl Fn(&mut Mutator<B>) -> Result<R, OutOfMemory> + Sync,
) -> Result<R, Failure> {
    Ok(on_threads(heap, 1, |m, _| step(m))?.remove(0))
}

type Step<'a, B> = dyn Fn(&mut Mutator<B>, usize) -> Result<(), OutOfMemory> + Sync + 'a;

/// Compiled once per barrier, instead of once per step.
fn on_threads_erased<B: Barrier>(heap: &Heap<B>, count: usize, step: &Step<B>) -> Result<(), Failure> {
    let first = OnceLock::new();
    let fail = |failure: Failure| heap.cancel(&first.get_or_init(|| failure).to_string());
    let live = |index| {
        heap.pin_mutator(index);
        match catch_unwind(AssertUnwindSafe(|| heap.attach(|m| step(m, index)))) {
            Ok(result) => result.unwrap_or_else(|error| fail(error.into())),
            Err(panic) => fail(Failure::Crash(heap.failure().map_or_else(
                || format!("mutator {index} panicked: {}", gclab_engine::panic_text(&*panic)),
                str::to_owned,
            ))),
        }
    };
    thread::scope(|scope| {
        for index in 0..count {
            let builder = thread::Builder::new().name(format!("mutator {index}"));
            if let Err(error) = builder.spawn_scoped(scope, move || live(index)) {
                return fail(Failure::Crash(format!("cannot start mutator {index}: {error}")));
            }
        }
    });
    // A background thread may fail after the last mutator's last safepoint.
    first.into_inner().or_else(|| Some(Failure::Crash(heap.failure()?.to_owned()))).map_or(Ok(()), Err)
}
