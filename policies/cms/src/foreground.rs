//! The foreground collection: collects the old generation in a pause, because there is no time for a cycle.
//!
//! Invariant: it interrupts the background thread, and leaves the cycle idle with no marks and no mod-union bits.

use crate::Collector;
use crate::cycle::Stage;
use gclab_engine::collector::Pause;
use gclab_engine::events::{Cause, Incident, Kind};
use gclab_generations::NoDeadSpace;

impl Collector {
    /// `is_young_stuck` says that a scavenge has failed or would fail.
    pub(crate) fn foreground(&self, pause: &Pause, cause: Cause, is_young_stuck: bool) {
        let is_asked_for = matches!(cause, Cause::Explicit | Cause::Stress) && !is_young_stuck;
        let (stage, earlier) = {
            let mut state = self.state.lock();
            (state.due, state.foregrounds) = (None, state.foregrounds + 1);
            (state.stage, state.foregrounds - 1)
        };
        let is_due = earlier >= self.settings.sweeps_before_compaction || is_asked_for || is_young_stuck;
        let compacts = (self.settings.compacts && is_due) || cause == Cause::LastResort;
        pause.interrupt_background();
        pause.collection(if compacts { "full" } else { "foreground sweep" }, Kind::Full, cause, || {
            if matches!(stage, Stage::Marking | Stage::Sweeping) {
                pause.report(if is_asked_for {
                    Incident::ConcurrentModeInterrupted
                } else {
                    Incident::ConcurrentModeFailure
                });
            }
            if compacts { self.compact(pause, cause, stage) } else { self.finish_in_pause(pause, stage) }
        });
        if !compacts && is_young_stuck {
            self.scavenge(pause, cause);
        }
    }

    /// Discards the cycle's work, runs Serial Old, and resizes both generations.
    fn compact(&self, pause: &Pause, cause: Cause, stage: Stage) {
        let (space, capacity) = (&self.old.space, self.old.capacity());
        pause.parallel_if(self.settings.parallel_compaction, || {
            if stage != Stage::Idle {
                pause.phase("abandon cycle", |phase| {
                    self.marker().reset(phase);
                    self.old.mod_union.clear(space.span());
                });
            }
            let old = (space.span(), capacity, space.occupied());
            space.reset(self.young.compact(pause, &self.compactor, old, &mut NoDeadSpace, None));
        });
        self.young.watch.set_marking(false);
        let state = &mut *self.state.lock();
        state.stage = Stage::Idle;
        self.old.resize(pause, capacity, state.free_ratios.approach(self.old.used_words(), capacity));
        self.young.follow_old(pause, cause, self.old.capacity());
        self.plan_interval(pause, state);
    }

    /// Finishes the cycle from `stage`, or runs a whole one. Nothing moves.
    fn finish_in_pause(&self, pause: &Pause, stage: Stage) {
        let reset = || pause.phase("reset", |phase| self.reset(phase)).expect("a pause is never interrupted");
        if stage == Stage::Resetting {
            reset();
        }
        if stage != Stage::Sweeping {
            self.remark(pause);
        }
        pause.phase("sweep", |phase| self.sweep(phase, pause.now_ms())).expect("a pause is never interrupted");
        reset();
    }
}
