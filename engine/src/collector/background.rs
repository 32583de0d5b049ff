//! Threads that collect beside the mutators and give way to pauses.
//!
//! Invariants:
//! 1. A background thread counts as running, like a mutator, except while it waits. So no pause falls between two of
//!    its waits, and it must never wait while it holds a lock that a pause or a mutator needs.
//! 2. Every wait fails with [`Interrupted`] if a pause has abandoned the cycle meanwhile, or the heap is closing.

use super::Pause;
use super::phase::{Phase, Setting};
use crate::events::{Cause, Kind};
use crate::heap::Core;
use crate::safepoint::Ticket;
use crate::sync::Ordering::Relaxed;
use crate::sync::{AtomicBool, AtomicU64, Condvar, Mutex};
use crate::workers::{Gang, Role};
use crate::{ConfigError, os};
use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

/// The cycle was abandoned, or the heap is closing: return without touching the heap.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Interrupted;

#[derive(Default)]
struct Bell {
    rung: Mutex<bool>,
    ringing: Condvar,
    suspended: AtomicBool,
    is_unyielding: AtomicBool,
    worked_ns: AtomicU64,
}

/// Wakes, suspends and releases one background thread.
#[derive(Clone, Default)]
pub struct Alarm(Arc<Bell>);

impl Alarm {
    /// Ends the thread's current [`Background::sleep`], or its next one.
    pub fn ring(&self) {
        *self.0.rung.lock() = true;
        self.0.ringing.notify_all();
    }

    /// While suspended, the thread stops the next time that it gives way.
    pub fn suspend(&self, suspended: bool) {
        match (self.0.suspended.swap(suspended, Relaxed), suspended) {
            (true, false) => self.ring(),
            // It may be waiting for this very CPU, and cannot stop until it has it.
            (false, true) => std::thread::yield_now(),
            _ => {}
        }
    }

    /// From now on, a pause waits until the thread's phase ends or sleeps.
    pub fn never_yield(&self) {
        self.0.is_unyielding.store(true, Relaxed);
    }

    /// How long the thread has spent not waiting, up to its last wait.
    pub fn worked(&self) -> Duration {
        Duration::from_nanos(self.0.worked_ns.load(Relaxed))
    }

    fn wait(&self, limit: Duration) {
        let mut rung = self.0.rung.lock();
        if !*rung {
            rung = self.0.ringing.wait_at_most(rung, limit);
        }
        *rung = false;
    }
}

/// The background tasks of a heap.
#[derive(Default)]
pub(crate) struct Shifts {
    tasks: Vec<(&'static str, usize, Alarm)>,
    interruptions: AtomicU64,
    closing: AtomicBool,
    #[cfg(debug_assertions)]
    pub holds: super::Holds,
}

impl Shifts {
    pub fn add(&mut self, name: &'static str, workers: usize) -> Alarm {
        let alarm = Alarm::default();
        self.tasks.push((name, workers, alarm.clone()));
        alarm
    }

    pub fn is_empty(&self) -> bool {
        self.tasks.is_empty()
    }

    pub fn interrupt(&self) {
        self.interruptions.fetch_add(1, Relaxed);
        self.tasks.iter().for_each(|(_, _, alarm)| alarm.ring());
    }

    pub fn close(&self) {
        self.closing.store(true, Relaxed);
        self.interrupt();
        #[cfg(debug_assertions)]
        self.holds.release();
    }
}

/// What a concurrent worker polls.
#[derive(Clone, Copy)]
pub(super) struct Watch<'a> {
    core: &'a Core,
    bell: &'a Bell,
    ticket: Ticket,
}

impl Watch<'_> {
    #[inline]
    pub fn is_raised(self) -> bool {
        (self.core.safepoint.is_requested(self.ticket) && !self.bell.is_unyielding.load(Relaxed))
            || self.bell.suspended.load(Relaxed)
            || self.core.shifts.closing.load(Relaxed)
    }
}

/// The context of a background thread.
pub struct Background<'a> {
    core: &'a Core,
    gang: Gang,
    name: &'static str,
    alarm: &'a Alarm,
    ticket: Cell<Ticket>,
    /// When the last wait ended.
    since: Cell<Instant>,
    /// How many interruptions there had been when the current call of `Policy::background` began.
    interruptions: Cell<u64>,
}

impl<'a> Background<'a> {
    pub(crate) fn start_all(core: &Arc<Core>, threads: &mut Vec<JoinHandle<()>>) -> Result<(), ConfigError> {
        let mut seat = 0;
        for (task, &(name, workers, _)) in core.shifts.tasks.iter().enumerate() {
            let gang = Gang::new(workers, &core.placement, (Role::Background, seat + 1..seat + workers), |_| ())?;
            let core = Arc::clone(core);
            let thread = std::thread::Builder::new().name(name.into()).spawn(move || {
                core.placement.seat(Role::Background, seat);
                let ticket = core.safepoint.enter().into();
                let (alarm, since) = (&core.shifts.tasks[task].2, Instant::now().into());
                Background { core: &core, gang, name, alarm, ticket, since, interruptions: 0.into() }.serve(task);
            });
            threads.push(thread.map_err(|error| ConfigError(format!("cannot start the {name} thread: {error}")))?);
            seat += workers;
        }
        Ok(())
    }

    #[cfg(loom)]
    pub(crate) fn visit<R>(core: &Core, workers: usize, body: impl FnOnce(&Background) -> R) -> R {
        let gang = Gang::new(workers, &core.placement, (Role::Background, 1..workers), |_| ()).expect("models start");
        let (alarm, ticket, since) = (&Alarm::default(), core.safepoint.enter().into(), Instant::now().into());
        let gc = Background { core, gang, name: "model", alarm, ticket, since, interruptions: 0.into() };
        let result = body(&gc);
        core.safepoint.leave(gc.ticket.get());
        result
    }

    fn serve(&self, task: usize) {
        let core = self.core;
        while !core.shifts.closing.load(Relaxed) && core.failure().is_none() {
            self.interruptions.set(core.shifts.interruptions.load(Relaxed));
            if let Err(panic) = catch_unwind(AssertUnwindSafe(|| core.policy.background(task, self))) {
                core.fail(&*panic);
            }
        }
        core.safepoint.leave(self.ticket.get());
        #[cfg(debug_assertions)]
        core.shifts.holds.abandon();
    }

    /// Sleeps until the [`Alarm`] rings or `limit` passes; it may wake early.
    pub fn sleep(&self, limit: Duration) -> Result<(), Interrupted> {
        self.check()?;
        self.away(|| self.alarm.wait(limit))
    }

    /// Stops the world and runs `body` as the collection `name`.
    pub fn pause<R>(&self, name: &'static str, body: impl FnOnce(&Pause) -> R) -> Result<R, Interrupted> {
        self.begin(name)?;
        let mut body = Some(body);
        loop {
            let result = Pause::run(self.core, &self.ticket, |pause| {
                pause.collection(name, Kind::Cycle, Cause::Cycle, || body.take().expect("it runs once")(pause))
            });
            match result {
                Some(result) => return Ok(result),
                None => self.check()?,
            }
        }
    }

    /// Runs `body` as the concurrent phase `name`. It must call [`Phase::give_way`] every few microseconds.
    pub fn phase<R>(
        &self,
        name: &'static str,
        body: impl FnOnce(&Phase) -> Result<R, Interrupted>,
    ) -> Result<R, Interrupted> {
        self.begin(name)?;
        let mut collection = self.core.begin_collection(name, Kind::Concurrent, Cause::Cycle, None);
        let gang = (&self.gang, self.gang.workers());
        let (result, event) = Phase::run(self.core, gang, Setting::Concurrent(self), name, |phase| {
            let cpu_start = os::thread_cpu_time();
            let result = body(phase);
            phase.count("cpu_us", (os::thread_cpu_time() - cpu_start).as_micros() as usize);
            if result.is_err() {
                phase.count("interrupted", 1);
            }
            result
        });
        self.gang.dismiss();
        collection.phases.push(event);
        collection.thread = Some(self.name.into());
        self.core.end_collection(collection);
        result
    }

    /// Returns once every mutator has flushed and refreshed its barrier. No thread waits for another, but a pause
    /// may pass meanwhile.
    pub fn handshake(&self) -> Result<(), Interrupted> {
        self.wait(|ticket| self.core.safepoint.handshake(ticket))
    }

    /// The time on the clock of the heap's events.
    pub fn now_ms(&self) -> f64 {
        self.core.clock.now_ms()
    }

    pub(super) fn watch(&self) -> Watch<'a> {
        Watch { core: self.core, bell: &self.alarm.0, ticket: self.ticket.get() }
    }

    pub(super) fn give_way(&self) -> Result<(), Interrupted> {
        self.wait(|ticket| self.core.safepoint.pass(ticket))?;
        while self.alarm.0.suspended.load(Relaxed) {
            self.sleep(Duration::from_secs(1))?;
        }
        Ok(())
    }

    fn begin(&self, _name: &'static str) -> Result<(), Interrupted> {
        #[cfg(debug_assertions)]
        if self.core.shifts.holds.applies_to(_name) {
            self.away(|| self.core.shifts.holds.wait_at(_name))?;
        }
        self.give_way()
    }

    fn away(&self, wait: impl FnOnce()) -> Result<(), Interrupted> {
        self.wait(|ticket| {
            self.core.safepoint.leave(ticket);
            wait();
            self.core.safepoint.enter()
        })
    }

    fn wait(&self, renew: impl FnOnce(Ticket) -> Ticket) -> Result<(), Interrupted> {
        self.alarm.0.worked_ns.fetch_add(self.since.get().elapsed().as_nanos() as u64, Relaxed);
        self.ticket.set(renew(self.ticket.get()));
        self.since.set(Instant::now());
        self.check()
    }

    fn check(&self) -> Result<(), Interrupted> {
        let shifts = &self.core.shifts;
        let abandoned = shifts.interruptions.load(Relaxed) != self.interruptions.get();
        if abandoned || shifts.closing.load(Relaxed) || self.core.failure().is_some() {
            Err(Interrupted)
        } else {
            Ok(())
        }
    }
}
