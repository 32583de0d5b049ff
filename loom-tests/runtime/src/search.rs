//! Runs a model under every schedule within a bound, and under every order of starting its threads.
//!
//! Invariant: nothing synchronises in a model that has failed. The engine's destructors take locks, which aborts the
//! process once loom has given up on an execution. So a search has a real thread of its own, which parks for good at
//! its first such step after a failure.

use crate::thread::{self, ORDER};
use crate::twin::{TWIN, Twin};
use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::sync::mpsc::{Sender, channel};
use std::sync::{Arc, Once};

/// Synchronising operations in one execution, beyond which it is taken never to end.
const MOST_STEPS: usize = 10_000;

/// How to search.
#[derive(Clone, Copy, Debug)]
pub struct Search {
    /// How often an execution may switch away from a thread that could go on.
    pub preemptions: usize,
    /// The number of executions at which to give up.
    pub most_executions: usize,
    /// The fault to plant, if any.
    pub twin: Option<Twin>,
}

/// Why a search ended early.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Failure {
    /// The model called [`fail`].
    Violation(String),
    /// Something panicked, or loom found a deadlock or an endless loop.
    Panic(String),
    /// There were too many executions.
    Unfinished,
}

/// What a search found.
#[derive(Clone, Debug, Default)]
pub struct Report {
    /// How many executions began, in all orders together.
    pub executions: usize,
    /// What the finished ones returned.
    pub outcomes: BTreeSet<&'static str>,
    /// The first failure.
    pub failure: Option<Failure>,
}

thread_local! {
    static PROGRESS: RefCell<Option<(Report, Sender<Report>)>> = const { RefCell::new(None) };
    static IS_OVER: Cell<bool> = const { Cell::new(false) };
}

impl Search {
    /// A search of the code as it is.
    pub fn new(preemptions: usize) -> Self {
        Self { preemptions, most_executions: 5_000_000, twin: None }
    }

    /// Explores `model`, which sets a heap up, runs one [race](thread::race), and names the outcome.
    pub fn run(self, model: impl Fn() -> &'static str + Send + Sync + 'static) -> Report {
        static HOOK: Once = Once::new();
        HOOK.call_once(|| {
            let usual = std::panic::take_hook();
            std::panic::set_hook(Box::new(move |panic| match PROGRESS.with_borrow(Option::is_some) {
                // Parking here would keep the hook locked, and the test harness replaces it as it exits.
                true => send(Some(Failure::Panic(panic.to_string()))),
                false => usual(panic),
            }));
        });
        let (sender, report) = channel();
        std::thread::spawn(move || {
            PROGRESS.set(Some((Report::default(), sender)));
            TWIN.set(self.twin);
            let model = Arc::new(model);
            while ORDER.get().0 < ORDER.get().1 {
                let model = Arc::clone(&model);
                self.builder().check(move || self.execute(Arc::clone(&model)));
                ORDER.set((ORDER.get().0 + 1, ORDER.get().1));
            }
            send(None);
        });
        report.recv().expect("a search always reports")
    }

    /// Overrides the environment's `LOOM_*` limits, which would end a search in silence.
    fn builder(self) -> loom::model::Builder {
        let mut builder = loom::model::Builder::new();
        (builder.max_duration, builder.max_permutations, builder.checkpoint_file) = (None, None, None);
        (builder.max_branches, builder.preemption_bound) = (MOST_STEPS, Some(self.preemptions));
        builder.expect_explicit_explore = true;
        builder
    }

    fn execute(self, model: Arc<impl Fn() -> &'static str + 'static>) {
        if progress(|report| report.executions) == self.most_executions {
            give_up(Failure::Unfinished);
        }
        progress(|report| report.executions += 1);
        crate::journal::reset();
        thread::reset();
        let body = move || {
            let outcome = model();
            progress(|report| report.outcomes.insert(outcome));
        };
        thread::start(("collector", Box::new(body))).join().expect("a failed model halts");
    }
}

/// Ends the search: the property that the model checks does not hold.
pub fn fail(story: String) -> ! {
    give_up(Failure::Violation(story))
}

fn progress<R>(change: impl FnOnce(&mut Report) -> R) -> R {
    PROGRESS.with_borrow_mut(|progress| change(&mut progress.as_mut().expect("a search is running").0))
}

fn send(failure: Option<Failure>) {
    let (report, sender) = PROGRESS.take().expect("a search is running");
    IS_OVER.set(true);
    sender.send(Report { failure, ..report }).expect("the caller is waiting");
}

fn give_up(failure: Failure) -> ! {
    send(Some(failure));
    halt_if_over();
    unreachable!("the search is over")
}

/// Comes before every step that loom schedules.
pub(crate) fn halt_if_over() {
    while IS_OVER.get() {
        std::thread::park();
    }
}
