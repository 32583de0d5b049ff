//! The threads of a model.
//!
//! Invariant: a model is set up on one thread. Threads that are asked for meanwhile start with the [`race`], in the
//! order that is being tried.

use crate::journal;
use crate::search::halt_if_over;
use crate::sync::Mutex;
use loom::sync::Condvar;
use std::cell::{Cell, RefCell};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

/// Loom's default of 32 KiB is too little for a collector.
const STACK_WORDS: usize = 1 << 15;

/// A named thread's work. Loom needs no `Send`, as it has one real thread.
pub type Racer<'a> = (&'static str, Box<dyn FnOnce() + 'a>);

thread_local! {
    /// Threads that wait for the race, until it has begun.
    static PENDING: RefCell<Option<Vec<Racer<'static>>>> = const { RefCell::new(None) };
    /// Which order of starting to use, and how many there are.
    pub(crate) static ORDER: Cell<(usize, usize)> = const { Cell::new((0, 1)) };
}

loom::thread_local! {
    static CURRENT: RefCell<Option<Thread>> = RefCell::new(None);
}

/// A helper thread. It parks on a condition variable, as loom's own `unpark` would also end a wait for a lock.
#[derive(Clone, Default)]
pub struct Thread(Arc<(Mutex<bool>, Condvar)>);

impl Thread {
    /// Ends the thread's current or next [`park`].
    pub fn unpark(&self) {
        *self.0.0.lock().expect("a failed model halts") = true;
        self.0.1.notify_all();
    }
}

/// Lets another thread run.
pub fn yield_now() {
    halt_if_over();
    loom::thread::yield_now();
}

/// On a helper: waits to be unparked.
pub fn park() {
    let Thread(parker) = CURRENT.with(|current| current.borrow().clone()).expect("only helpers park");
    let mut token = parker.0.lock().expect("a failed model halts");
    while !std::mem::take(&mut *token) {
        token = parker.1.wait(token).expect("a failed model halts");
    }
}

/// Starts a thread that nobody joins.
pub fn helper(body: impl FnOnce() + 'static) -> Thread {
    let thread = Thread::default();
    let own = thread.clone();
    let body = Box::new(move || {
        CURRENT.with(|current| current.replace(Some(own)));
        body();
    });
    match PENDING.take() {
        Some(pending) => PENDING.set(Some(pending.into_iter().chain([("helper", body as _)]).collect())),
        None => drop(start(("helper", body))),
    }
    thread
}

pub(crate) fn start((name, body): Racer<'static>) -> loom::thread::JoinHandle<()> {
    struct Local(Box<dyn FnOnce()>);
    // SAFETY: loom runs every thread of a model on the real thread that made this value.
    unsafe impl Send for Local {}
    let body = Local(body);
    let builder = loom::thread::Builder::new().name(name.into()).stack_size(STACK_WORDS);
    let run = move || {
        // A panic has been reported by now, and must not reach loom, which would free the other threads' stacks.
        let _ = catch_unwind(AssertUnwindSafe({ body }.0));
        halt_if_over();
    };
    builder.spawn(run).expect("loom's spawn never fails")
}

pub(crate) fn reset() {
    PENDING.set(Some(Vec::new()));
}

/// Runs `racers` side by side until all have finished. Only this part of a model is explored. With the helpers of
/// the heap there may be three threads.
pub fn race<'a>(racers: impl IntoIterator<Item = Racer<'a>>) {
    let helpers = PENDING.take().expect("a model has one race");
    let mut waiting: Vec<_> = racers.into_iter().map(|racer| (racer, true)).collect();
    waiting.extend(helpers.into_iter().map(|helper| (helper as Racer<'a>, false)));
    let (mut order, _) = ORDER.get();
    ORDER.set((order, (1..=waiting.len()).product()));
    journal::open();
    loom::explore();
    let mut joined = Vec::new();
    for left in (1..=waiting.len()).rev() {
        let (racer, is_joined) = waiting.remove(order % left);
        order /= left;
        // SAFETY: a helper borrows nothing, and a racer is joined below. After a failure no thread runs again.
        let thread = start(unsafe { std::mem::transmute::<Racer<'a>, Racer<'static>>(racer) });
        joined.extend(is_joined.then_some(thread));
    }
    joined.into_iter().for_each(|thread| thread.join().expect("a failed model halts"));
    loom::stop_exploring();
}
