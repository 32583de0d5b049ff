//! The concurrent cycle: finds how much is live in each old region. It moves nothing.
//!
//! 1. **Concurrent start** (an evacuation pause) takes the snapshot: the tenured regions, and the roots into them.
//! 2. **Root regions** scans that pause's survivors, which are live without being traced.
//! 3. **Mark** traces the snapshot, while mutators log the references that they overwrite.
//! 4. **Remark** (pause) drains the logs. Marking is then complete.
//! 5. **Scrub** forgets the slots of dead objects, and counts what is live in each region.
//! 6. **Rebuild** gives remembered sets to the regions that are worth evacuating.
//! 7. **Cleanup** (pause) frees the regions that are wholly dead, and ranks the candidates for mixed pauses.
//! 8. **Clear** resets the marks.
//!
//! Young pauses may fall anywhere. Nothing is freed before 5 is over, so no scanned slot ever dangles.

use crate::sizing::Candidate;
use crate::{G1, Stage, State, tenured_spans};
use gclab_engine::collector::{Background, Interrupted, Pause, Phase};
use gclab_engine::events::Incident;
use gclab_engine::memory::{Object, Span, WORD_BYTES};
use gclab_engine::space::{GRAIN_WORDS, Region, RegionKind, Traits};
use gclab_engine::sync::{AtomicUsize, Ordering::Relaxed};
use gclab_engine::trace::Marking;
use gclab_engine::workers::Claims;
use std::time::Duration;

/// The share of the heap that the candidates' remembered sets may take together.
const REMEMBERED_SHARE: f64 = 0.045;
/// The background threads are woken when there is work; this only bounds a sleep.
const LONG_SLEEP: Duration = Duration::from_secs(60);

impl G1 {
    pub(crate) fn cycle(&self, gc: &Background) -> Result<(), Interrupted> {
        while self.state.lock().stage != Stage::Marking {
            gc.sleep(LONG_SLEEP)?;
        }
        gc.phase("root regions", |phase| {
            while self.scan_root_regions(phase, &mut self.state.lock(), phase.workers()) {
                phase.give_way()?;
            }
            Ok(())
        })?;
        gc.phase("mark", |phase| self.marker().drain(phase, self.regions.map()))?;
        self.timely_pause(gc, "remark", |pause| self.remark(pause))?;
        let live = gc.phase("scrub", |phase| self.scrub(phase))?;
        gc.phase("rebuild", |phase| self.rebuild(gc, phase, &live))?;
        self.timely_pause(gc, "cleanup", |pause| self.cleanup(pause, &live))?;
        gc.phase("clear", |phase| {
            tenured_spans(live.iter().map(|(region, _)| region))
                .into_iter()
                .try_for_each(|span| self.marker().clear(phase, span))
        })?;
        self.state.lock().has_marks = false;
        Ok(())
    }

    /// Wakes after each pause to file what it found, and when eden is half full to refine. Unless old regions are
    /// tracked, every dirty card refers to a young object, and refinement could only mark it again.
    pub(crate) fn refine(&self, gc: &Background) -> Result<(), Interrupted> {
        gc.sleep(LONG_SLEEP)?;
        if !self.settings.refines || !self.state.lock().tracks_old() {
            return Ok(());
        }
        gc.phase("refine", |phase| {
            self.sets.file_backlog(phase)?;
            let tenured = || tenured_spans(&self.regions.regions());
            let is_due = self.eden_granted.load(Relaxed) >= self.eden_words.load(Relaxed) / 2;
            if is_due { self.cards.refine((gc, phase), self.regions.map(), &self.sets, tenured) } else { Ok(()) }
        })
    }

    /// At the end of an evacuation pause whose survivors are in the slot map.
    pub(crate) fn start_cycle(&self, pause: &Pause, state: &mut State) {
        pause.report(Incident::CycleStart);
        pause.phase("snapshot", |phase| {
            let map = self.regions.map();
            self.regions.close(RegionKind::Old);
            for region in self.regions.regions() {
                match region.kind.is_young() {
                    true => state.root_regions.push(region.used()),
                    false => map.add(region.span, Traits::SNAPSHOT),
                }
            }
            state.root_pieces =
                state.root_regions.iter().flat_map(|span| Claims::new(span.clone(), GRAIN_WORDS)).collect();
            self.marker().inbox().send(phase.roots().objects().filter(|&root| map.covers(root)));
        });
        self.snapshot.set_active(true);
        (state.stage, state.has_marks) = (Stage::Marking, true);
        state.threshold.begin_marking(pause.now_ms());
        self.marking_alarm.ring();
    }

    /// Scans up to `most` pieces of the root regions, and returns whether any are left. The next pause would move
    /// them, so it scans the rest first.
    pub(crate) fn scan_root_regions(&self, phase: &Phase, state: &mut State, most: usize) -> bool {
        let (memory, slots, map, inbox) = (phase.memory(), phase.slots(), self.regions.map(), self.marker().inbox());
        let pieces = state.root_pieces.split_off(state.root_pieces.len().saturating_sub(most));
        phase.for_each_piece(0..pieces.len(), 1, |some| {
            let mut targets = Vec::new();
            pieces[some].iter().for_each(|piece| slots.for_each(piece.clone(), |slot| targets.push(memory.peek(slot))));
            inbox.send(targets.into_iter().filter(|&target| map.covers(target)));
        });
        if state.root_pieces.is_empty() {
            state.root_regions.drain(..).for_each(|span| slots.forget(span));
        }
        !state.root_pieces.is_empty()
    }

    /// Waits until a pause of the cycle would not overfill the pause window, and then runs it.
    fn timely_pause(&self, gc: &Background, name: &'static str, body: impl FnOnce(&Pause)) -> Result<(), Interrupted> {
        let delay_ms = self.state.lock().planner.delay_for_cycle_pause(gc.now_ms());
        let due_ms = gc.now_ms() + delay_ms;
        while let Ok(left) = Duration::try_from_secs_f64((due_ms - gc.now_ms()) / 1e3) {
            gc.sleep(left)?;
        }
        gc.pause(name, |pause| {
            body(pause);
            self.state.lock().planner.observe_cycle_pause(pause.start_ms(), pause.now_ms());
        })
    }

    fn remark(&self, pause: &Pause) {
        let (map, marker) = (self.regions.map(), self.marker());
        pause.phase("mark", |phase| {
            marker.drain(phase, map).expect("a pause is never interrupted");
            marker.clear_weak(phase, map);
        });
        pause.audit(|census| {
            let is_safe = |words: Span| !map.covers(Object(words.start)) || marker.marks().get(words.start);
            census.require("is reachable and in the snapshot, but unmarked", is_safe)
        });
        self.snapshot.set_active(false);
        self.state.lock().stage = Stage::Rebuilding;
    }

    /// Returns the regions of the snapshot, each with its live words.
    fn scrub(&self, phase: &Phase) -> Result<Vec<(Region, usize)>, Interrupted> {
        let (map, marks, slots) = (self.regions.map(), self.marker().marks(), phase.slots());
        let in_snapshot = self.regions.regions().into_iter().filter(|region| map.covers(Object(region.span.start)));
        let tallies: Vec<(Region, AtomicUsize)> = in_snapshot.map(|region| (region, AtomicUsize::new(0))).collect();
        let pieces: Vec<(Span, &AtomicUsize)> = tallies
            .iter()
            .flat_map(|(region, live)| Claims::new(region.used(), 4 * GRAIN_WORDS).map(move |piece| (piece, live)))
            .collect();
        phase.for_each_giving_way(&pieces, |(piece, live)| {
            // A pause may have reclaimed a humongous object meanwhile, and given its regions to others.
            if map.covers(Object(piece.start)) {
                slots.forget_unmarked(piece.clone(), marks);
                live.fetch_add(marks.count(piece.clone()), Relaxed);
            }
        })?;
        Ok(tallies.iter().map(|(region, live)| (region.clone(), live.load(Relaxed))).collect())
    }

    fn rebuild(&self, gc: &Background, phase: &Phase, live: &[(Region, usize)]) -> Result<(), Interrupted> {
        let region_words = self.regions.region_words();
        let is_sparse = |words: usize| words > 0 && words * 100 < region_words * self.settings.live_threshold_percent;
        let sparse = || live.iter().filter(|(region, words)| region.kind == RegionKind::Old && is_sparse(*words));
        let entries = REMEMBERED_SHARE * (self.regions.count() * region_words * WORD_BYTES / size_of::<u32>()) as f64;
        // Half of the entries are shared out evenly, and half by live words, which incoming references tend to follow.
        let (count, words) = (sparse().count() as f64, sparse().map(|(_, words)| *words as f64).sum::<f64>());
        let share = |live: usize| (entries / 2.0 * (1.0 / count + live as f64 / words)) as usize;
        sparse().for_each(|(region, live)| self.sets.track(region.span.clone(), share(*live)));
        if count == 0.0 {
            return Ok(());
        }
        phase.idly(|| gc.handshake())?;
        self.sets.rebuild(phase, &tenured_spans(&self.regions.regions()))?;
        phase.count("remembered_set_bytes", self.sets.bytes());
        Ok(())
    }

    fn cleanup(&self, pause: &Pause, live: &[(Region, usize)]) {
        let (map, state) = (self.regions.map(), &mut *self.state.lock());
        pause.phase("free", |phase| {
            self.cards.settle(&tenured_spans(&self.regions.regions()));
            for (region, live_words) in live.iter().filter(|(region, _)| map.covers(Object(region.span.start))) {
                map.remove(region.span.clone(), Traits::SNAPSHOT);
                if *live_words == 0 {
                    phase.count("regions_freed", region.span.len() / self.regions.region_words());
                    self.sets.untrack(region.span.clone());
                    self.regions.free(phase, region);
                } else if region.kind == RegionKind::Old && map.has(region.span.start, Traits::TRACKED) {
                    let cards = self.sets.cards(region.span.start);
                    state.candidates.push(Candidate { region: region.clone(), live_words: *live_words, cards });
                }
            }
        });
        let dropped = state.planner.rank(&mut state.candidates);
        dropped.into_iter().for_each(|candidate| self.sets.untrack(candidate.region.span));
        self.keep_free_ratios(pause, state);
        pause.decide("candidates", &state.candidates.len());
        self.count_tenured(state);
        state.threshold.observe_freeing(pause.now_ms(), state.tenured_words);
        state.stage = if state.candidates.is_empty() { Stage::Young } else { Stage::PrepareMixed };
        if state.candidates.is_empty() {
            state.threshold.end_marking(pause.now_ms());
        }
    }
}
