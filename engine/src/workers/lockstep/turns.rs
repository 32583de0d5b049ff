//! Runs a job's virtual workers as coroutines, in the order that the stage chooses.
//!
//! Invariant: the stage is never borrowed across a switch, and no coroutine outlives [`run`].

use super::stage::Stage;
use super::{Loss, with_stage};
use crate::workers::gang::Job;
use corosensei::stack::DefaultStack;
use corosensei::{Coroutine, Yielder};
use std::cell::{Cell, RefCell};

/// No job recurses, and only pages that are used take memory.
const STACK_BYTES: usize = 1 << 20;

thread_local! {
    /// The way out of the coroutine that is running.
    static YIELDER: Cell<*const Yielder<(), ()>> = const { Cell::new(std::ptr::null()) };
    static SPARE_STACKS: RefCell<Vec<DefaultStack>> = const { RefCell::new(Vec::new()) };
}

/// Calls `job` for the leader, and for each of the other `workers` that arrives before the leader is done.
pub(crate) fn run(workers: usize, job: Job) {
    // SAFETY: only the coroutines get the reference. They are locals, and dropping one unwinds its stack.
    let job = unsafe { std::mem::transmute::<Job, Job<'static>>(job) };
    let start = |id| {
        let stack = SPARE_STACKS.with_borrow_mut(Vec::pop);
        let stack = stack.unwrap_or_else(|| DefaultStack::new(STACK_BYTES).expect("there is room for a stack"));
        Coroutine::with_stack(stack, move |yielder: &Yielder<(), ()>, ()| {
            YIELDER.set(yielder);
            job(id);
            yield_if_ahead(0);
            with_stage(Stage::leave);
        })
    };
    let mut coroutines = Vec::from_iter((0..workers).map(|_| None));
    with_stage(Stage::open);
    while let Some(id) = with_stage(Stage::next) {
        coroutines[id].get_or_insert_with(|| start(id)).resume(());
    }
    with_stage(Stage::close);
    SPARE_STACKS.with_borrow_mut(|spare| spare.extend(coroutines.into_iter().flatten().map(Coroutine::into_stack)));
}

#[inline]
pub(super) fn yield_if_ahead(slack: u64) {
    if with_stage(|stage| stage.must_yield(slack)) {
        suspend();
    }
}

pub(super) fn wait(loss: Loss) {
    with_stage(|stage| stage.enqueue_waiter(loss));
    suspend();
}

fn suspend() {
    let yielder = YIELDER.get();
    // SAFETY: workers are queued only within a job, so a coroutine is running. Each sets its own yielder, which lives
    // as long as it does, whenever it starts or resumes.
    unsafe { &*yielder }.suspend(());
    YIELDER.set(yielder);
}
