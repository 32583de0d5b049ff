//! The context of a stopped world.
//!
//! Invariant: while a [`Pause`] exists no mutator or background thread runs, every allocation buffer is retired,
//! every barrier is flushed, and the set of roots is fixed.

use super::phase::{Phase, Setting};
use super::rehearsal::rehearse;
use crate::events::{Cause, Collection, Incident, Kind, PauseEvent, millis};
use crate::heap::Core;
use crate::mutator::Roots;
use crate::safepoint::Ticket;
use crate::verify::{Census, Flaw, History};
use serde::Serialize;
use std::cell::{Cell, RefCell};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

/// A stopped world, in which a policy runs one or more collections.
pub struct Pause<'a> {
    core: &'a Core,
    id: u64,
    start_ms: f64,
    roots: Roots,
    workers: Cell<usize>,
    is_serial: Cell<bool>,
    current: RefCell<Option<Collection>>,
    /// Under `--verify`, that of the current collection.
    history: RefCell<Option<History>>,
}

impl<'a> Pause<'a> {
    /// Stops the world for `body`, on behalf of a running thread. Returns `None` if another pause came first, or if
    /// the heap has failed: the caller checks which.
    pub(crate) fn run<R>(core: &'a Core, ticket: &Cell<Ticket>, body: impl FnOnce(&Pause) -> R) -> Option<R> {
        let start = Instant::now();
        if let Err(renewed) = core.safepoint.stop(ticket.get()) {
            ticket.set(renewed);
            return None;
        }
        let to_safepoint_ms = millis(start.elapsed());
        let (id, start_ms) = (core.pauses.fetch_add(1, Relaxed), core.clock.ms_at(start));
        let outcome = core.failure().is_none().then(|| {
            catch_unwind(AssertUnwindSafe(|| {
                let workers = core.gang.workers().into();
                let (current, history) = Default::default();
                let pause = Pause {
                    core,
                    id,
                    start_ms,
                    roots: Roots::gather(core),
                    workers,
                    is_serial: false.into(),
                    current,
                    history,
                };
                let result = body(&pause);
                core.survey(&pause.roots, id);
                result
            }))
        });
        let result = outcome.and_then(|outcome| outcome.inspect_err(|panic| core.fail(&**panic)).ok());
        core.gang.dismiss();
        ticket.set(core.safepoint.resume(|| {
            core.events.lock().pauses.push(PauseEvent { id, start_ms, ms: millis(start.elapsed()), to_safepoint_ms });
        }));
        result
    }

    /// Runs `body` as one collection. Under `--verify` the heap is checked on both sides of it.
    pub fn collection<R>(&self, name: &'static str, kind: Kind, cause: Cause, body: impl FnOnce() -> R) -> R {
        self.history.replace(self.checked_census(name, "before").map(History::new));
        let begun = self.core.begin_collection(name, kind, cause, Some(self.id));
        let start_ms = begun.start_ms;
        assert!(self.current.replace(Some(begun)).is_none(), "collections do not nest");
        if let Some(plan) = &self.core.config.instruments.lockstep
            && self.core.is_rehearsed(name, cause)
            && let Some(understudy) = rehearse(self.core, plan, start_ms)
        {
            self.workers.set(understudy.workers);
            understudy.perform(|| {
                body();
                self.check_outcome(name);
                self.current.take().expect("it was set above").phases
            });
        }
        let result = body();
        self.core.end_collection(self.current.take().expect("it was set above"));
        self.check_outcome(name);
        self.history.take();
        result
    }

    fn check_outcome(&self, name: &str) {
        if let Some((history, after)) = self.history.borrow().as_ref().zip(self.checked_census(name, "after")) {
            self.insist(name, "after", after.matches(&history.before));
        }
    }

    /// Runs `body` as a phase of the current collection.
    pub fn phase<R>(&self, name: &'static str, body: impl FnOnce(&Phase) -> R) -> R {
        let gang = (&self.core.gang, if self.is_serial.get() { 1 } else { self.workers.get() });
        let run = AssertUnwindSafe(|| Phase::run(self.core, gang, Setting::Paused(&self.roots), name, body));
        let (result, event) = catch_unwind(run).unwrap_or_else(|panic| {
            let collection = self.current.borrow().as_ref().map(|it| it.name.clone()).unwrap_or_default();
            let cause = crate::panic_text(&*panic);
            resume_unwind(Box::new(format!("{cause} (in phase `{name}` of `{collection}`, pause {})", self.id)))
        });
        self.record(|collection| collection.phases.push(event));
        self.history.borrow_mut().iter_mut().for_each(|history| history.note(name));
        result
    }

    /// Runs `body` with a single worker in each of its phases, unless `parallel`.
    pub fn parallel_if<R>(&self, parallel: bool, body: impl FnOnce() -> R) -> R {
        let was_serial = self.is_serial.replace(self.is_serial.get() || !parallel);
        let result = body();
        self.is_serial.set(was_serial);
        result
    }

    /// Records a heuristic's decision, with its reasons, in the current collection.
    pub fn decide(&self, name: &'static str, decision: &impl Serialize) {
        let value = serde_json::to_value(decision).expect("a decision is plain data");
        self.record(|collection| _ = collection.decisions.insert(name.into(), value));
    }

    /// Adds `amount` to a figure of the policy's own. Runs and reports show its total, so put the unit in `name`.
    ///
    /// # Panics
    /// If `amount` is negative or not finite, or outside [`Self::collection`].
    pub fn measure(&self, name: &'static str, amount: f64) {
        assert!(amount.is_finite() && amount >= 0.0, "the metric `{name}` cannot grow by {amount}");
        self.record(|collection| *collection.metrics.entry(name.into()).or_default() += amount);
    }

    /// Records an incident in the current collection.
    pub fn report(&self, incident: Incident) {
        self.record(|collection| collection.incidents.push(incident));
    }

    /// Abandons what the background threads are doing: their next wait fails with [`Interrupted`](super::Interrupted).
    pub fn interrupt_background(&self) {
        self.core.shifts.interrupt();
    }

    /// Whether a test has asked for the safeguard `name` to be skipped. Never in a release build.
    #[inline]
    pub fn is_sabotaged(&self, _name: &str) -> bool {
        #[cfg(debug_assertions)]
        return self.core.shifts.holds.is_sabotaged(_name);
        #[cfg(not(debug_assertions))]
        false
    }

    /// When the stop was requested, on the clock of the heap's events.
    pub fn start_ms(&self) -> f64 {
        self.start_ms
    }

    /// The time on the clock of the heap's events.
    pub fn now_ms(&self) -> f64 {
        self.core.clock.now_ms()
    }

    /// Under `--verify`, checks something that holds at this point of a collection only.
    pub fn audit(&self, check: impl FnOnce(&Census) -> Result<(), Flaw>) {
        if self.core.config.verify {
            let name = self.current.borrow().as_ref().map(|collection| collection.name.clone()).unwrap_or_default();
            self.insist(&name, "during", Census::take(self.core, &self.roots).and_then(|census| check(&census)));
        }
    }

    fn record(&self, change: impl FnOnce(&mut Collection)) {
        change(
            self.current
                .borrow_mut()
                .as_mut()
                .expect("phases, decisions, metrics and incidents are recorded only inside `Pause::collection`"),
        );
    }

    fn checked_census(&self, name: &str, when: &str) -> Option<Census> {
        let checked =
            || Census::take(self.core, &self.roots).and_then(|census| self.core.policy.audit(&census).map(|()| census));
        self.core.config.verify.then(|| self.insist(name, when, checked()))
    }

    fn insist<T>(&self, name: &str, when: &str, finding: Result<T, Flaw>) -> T {
        // Not `panic!`: the finding is reported once, through `Heap::failure`.
        finding.unwrap_or_else(|flaw| {
            let flaw = self.history.borrow().iter().fold(flaw, |flaw, history| history.explain(flaw));
            resume_unwind(Box::new(format!("heap check failed {when} `{name}` in pause {}: {flaw}", self.id)))
        })
    }
}

impl Core {
    fn is_rehearsed(&self, name: &'static str, cause: Cause) -> bool {
        self.casting.lock().expect("never held across a panic").picks(name, cause)
    }

    pub(super) fn begin_collection(
        &self,
        name: &'static str,
        kind: Kind,
        cause: Cause,
        pause: Option<u64>,
    ) -> Collection {
        Collection {
            name: name.into(),
            kind,
            cause,
            pause,
            thread: None,
            start_ms: self.clock.now_ms(),
            ms: 0.0,
            before: self.policy.usage(),
            after: Vec::new(),
            incidents: Vec::new(),
            decisions: Default::default(),
            metrics: Default::default(),
            phases: Vec::new(),
        }
    }

    pub(super) fn end_collection(&self, mut collection: Collection) {
        collection.after = self.policy.usage();
        collection.ms = self.clock.now_ms() - collection.start_ms;
        self.futility.observe(&collection);
        self.events.lock().collections.push(collection);
    }
}
