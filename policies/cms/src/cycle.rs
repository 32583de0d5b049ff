//! The concurrent cycle. Marking is by incremental update: the card barrier records what changes behind the marker.
//!
//! 1. **Initial mark** (pause) finds the old objects that the roots and the young generation refer to.
//! 2. **Mark** traces the old generation from them.
//! 3. **Preclean** rescans what has changed meanwhile, so that remark has less to do.
//! 4. **Abortable preclean** goes on doing so until eden is half full, to keep remark apart from the scavenges.
//! 5. **Remark** (pause) rescans the roots, the young generation and what has changed since. Marking is then complete.
//! 6. **Sweep** returns unmarked objects to the free lists.
//! 7. **Reset** clears the marks.
//!
//! Scavenges may fall in any concurrent phase. From 1 to the end of 6, whatever enters the old generation is marked.

use crate::Collector;
use crate::trigger::Reason;
use gclab_engine::collector::{Background, Interrupted, Pause, Phase};
use gclab_engine::events::{Incident, millis};
use gclab_engine::memory::Object;
use gclab_engine::sync::Ordering::Relaxed;
use gclab_engine::trace::{Marker, Marking};
use std::time::Duration;

/// A round of precleaning makes at most this many passes over the mod-union table (`CMSPrecleanIter`) ...
const PRECLEAN_PASSES: usize = 3;
/// ... and ends after one that finds no more cards than this (`CMSPrecleanThreshold`).
const FEW_CARDS: usize = 1000;
/// Abortable preclean naps after a round with fewer cards than this.
const IDLE_ROUND_CARDS: usize = 100;
const NAP: Duration = Duration::from_millis(100);

/// How far the cycle has got.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Stage {
    Idle,
    Marking,
    Sweeping,
    Resetting,
}

/// Covers both generations, and defers the old objects below `defer_below`.
#[derive(Clone, Copy)]
struct BothGenerations {
    defer_below: usize,
}

impl Marking for BothGenerations {
    #[inline(always)]
    fn covers(&self, object: Object) -> bool {
        !object.is_null()
    }

    #[inline(always)]
    fn defers(&self, object: Object) -> bool {
        object.0 < self.defer_below
    }
}

impl Collector {
    pub(crate) fn cycle(&self, gc: &Background, reason: Reason) -> Result<(), Interrupted> {
        gc.pause("initial mark", |pause| self.initial_mark(pause, reason))?;
        gc.phase("mark", |phase| self.marker().drain(phase, self.old_only()))?;
        if self.settings.precleans {
            let has_room = self.eden_percent() < self.settings.remark_eden_percent / 5;
            let scavenges = self.state.lock().scavenges;
            gc.phase("preclean", |phase| self.preclean(phase))?;
            if self.young.eden.used().len() > self.settings.remark_eden_words {
                gc.phase("abortable preclean", |phase| self.await_remark(gc, phase, has_room, scavenges))?;
            }
        }
        gc.pause("remark", |pause| {
            let scavenges = self.settings.scavenges_before_remark && self.is_scavenge_safe();
            // A failed scavenge leaves the heap consistent, and the next allocation compacts it.
            _ = scavenges && self.scavenge_now(pause);
            pause.parallel_if(self.settings.parallel_remark, || self.remark(pause));
        })?;
        gc.phase("sweep", |phase| self.sweep(phase, gc.now_ms()))?;
        self.finish_cycle(gc.now_ms());
        gc.phase("reset", |phase| self.reset(phase))
    }

    /// Sleeps until a cycle is due. Scavenges test the trigger, and so does this when none comes for a while.
    pub(crate) fn await_trigger(&self, gc: &Background) -> Result<Reason, Interrupted> {
        let mut tested_ms = gc.now_ms();
        loop {
            let mut state = self.state.lock();
            if let Some(window) = &self.window {
                state.due = state.due.or(window.take_opening().then_some(Reason::Window));
            } else if gc.now_ms() - tested_ms >= millis(self.settings.wait) {
                tested_ms = gc.now_ms();
                self.judge(&mut state);
            }
            if let Some(reason) = state.due.take() {
                return Ok(reason);
            }
            drop(state);
            gc.sleep(self.settings.wait)?;
        }
    }

    fn initial_mark(&self, pause: &Pause, reason: Reason) {
        pause.report(Incident::CycleStart);
        pause.decide("cycle_reason", &reason);
        let scope = BothGenerations { defer_below: self.young.watch.young_start };
        pause.parallel_if(self.settings.parallel_initial_mark, || {
            pause.phase("young", |phase| {
                let cards = self.young.watch.cards.take(phase, &[self.old.space.occupied()], |_, state| state);
                self.marker().trace_roots_and_cards(phase, scope, &cards, |target| self.young.contains(target));
                self.unmark_young(phase);
            });
        });
        self.young.watch.set_marking(true);
        self.old.space.mark_new_objects();
        let mut state = self.state.lock();
        (state.stage, state.due) = (Stage::Marking, None);
        state.statistics.begin_cycle(pause.start_ms(), millis(self.alarm.worked()), self.old.used_words());
    }

    /// One round. Returns how many cards it scanned.
    fn preclean(&self, phase: &Phase) -> Result<usize, Interrupted> {
        let (table, occupied) = (&self.old.mod_union, || self.old.space.occupied());
        let rescan = || table.rescan(phase, occupied(), self.marker(), self.old_only());
        let (mut total, mut previous) = (0, usize::MAX);
        for _ in 0..PRECLEAN_PASSES {
            let cards = rescan()?;
            total += cards;
            if cards <= FEW_CARDS || cards > previous / 3 * 2 {
                break;
            }
            previous = cards;
        }
        table.preclean(phase, occupied())?;
        Ok(total + rescan()?)
    }

    /// Precleans until eden's top passes the mark. That counts only if it was well short of it when precleaning
    /// began (`has_room`), or there have been more than `scavenges` scavenges.
    fn await_remark(&self, gc: &Background, phase: &Phase, has_room: bool, scavenges: u64) -> Result<(), Interrupted> {
        let (eden, deadline_ms) = (self.young.eden.span(), gc.now_ms() + self.settings.abortable_preclean_ms);
        let mark = eden.start + eden.len() * self.settings.remark_eden_percent / 100;
        let is_time = || {
            let is_armed = has_room || self.state.lock().scavenges != scavenges;
            (is_armed && self.young.eden.used().end > mark) || gc.now_ms() >= deadline_ms || !self.is_scavenge_safe()
        };
        self.wake_at.store(mark, Relaxed);
        let outcome = (|| {
            while !is_time() {
                if self.preclean(phase)? < IDLE_ROUND_CARDS && !is_time() {
                    phase.idly(|| gc.sleep(NAP))?;
                }
            }
            Ok(())
        })();
        self.wake_at.store(usize::MAX, Relaxed);
        outcome
    }

    /// Completes the marking from whatever state it is in, even from none.
    ///
    /// The young generation is traced from the roots and from every card that a scavenge would scan, those of dead
    /// objects too. So nothing that the next scavenge copies can refer to an object that the sweep frees.
    pub(crate) fn remark(&self, pause: &Pause) {
        let (scope, occupied, marker) = (BothGenerations { defer_below: 0 }, self.old.space.occupied(), self.marker());
        pause.phase("young", |phase| {
            phase.count("mod_union_bits", self.old.mod_union.count(occupied.clone()));
            let cards = self.old.mod_union.absorb(phase, occupied.clone());
            marker.trace_roots_and_cards(phase, scope, &cards, |target| self.young.contains(target));
        });
        pause.phase("rescan", |phase| {
            self.old.mod_union.rescan(phase, occupied.clone(), marker, scope).expect("a pause is never interrupted");
            marker.clear_weak(phase, scope);
        });
        pause.audit(|census| census.require("is reachable but unmarked", |words| marker.marks().get(words.start)));
        pause.phase("unmark young", |phase| self.unmark_young(phase));
        self.young.watch.set_marking(false);
        self.old.space.mark_new_objects();
        self.state.lock().stage = Stage::Sweeping;
    }

    pub(crate) fn sweep(&self, phase: &Phase, now_ms: f64) -> Result<(), Interrupted> {
        self.old.space.sweep(phase, self.settings.coalescing, now_ms)?;
        let mut state = self.state.lock();
        self.old.grow(state.free_ratios.bound(self.old.used_words(), self.old.capacity()));
        state.stage = Stage::Resetting;
        Ok(())
    }

    fn finish_cycle(&self, now_ms: f64) {
        let mut state = self.state.lock();
        state.foregrounds = 0;
        state.statistics.end_cycle(now_ms, millis(self.alarm.worked()));
    }

    pub(crate) fn reset(&self, phase: &Phase) -> Result<(), Interrupted> {
        self.marker().clear(phase, self.old.space.occupied())?;
        self.state.lock().stage = Stage::Idle;
        // The window that saw this cycle out does not start another.
        self.window.iter().for_each(|window| _ = window.take_opening());
        Ok(())
    }

    fn unmark_young(&self, phase: &Phase) {
        for space in self.young.spaces() {
            self.marker().clear(phase, space.used()).expect("a pause is never interrupted");
        }
    }

    pub(crate) fn marker(&self) -> &Marker {
        self.compactor.marker()
    }

    fn old_only(&self) -> impl Marking + use<> {
        (self.old.space.span().start, self.old.space.span().end)
    }

    fn eden_percent(&self) -> usize {
        self.young.eden.used().len() * 100 / self.young.eden.span().len()
    }
}
