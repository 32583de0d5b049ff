//! An evacuation pause, from choosing its regions to sizing the next eden.
//!
//! 1. Finish the root region scan, if the marker has not.
//! 2. Choose the collection set: all young regions, humongous arrays that may be dead, and the best old candidates.
//! 3. Evacuate it, and then optional candidates for as long as time is really left.
//! 4. Start a cycle if one is due.
//! 5. Teach the cost model what this pause cost, and plan the next.

use crate::evacuation::Outcome;
use crate::prediction::{Cost, Observation};
use crate::sizing::{Candidate, Sizing};
use crate::{G1, HUMONGOUS_SET_ENTRIES, Stage, State};
use gclab_engine::collector::{Pause, Phase};
use gclab_engine::events::{Cause, Incident, Kind};
use gclab_engine::memory::Object;
use gclab_engine::space::{Region, RegionKind, Traits};
use gclab_engine::sync::Ordering::Relaxed;
use serde::Serialize;

/// Each optional round may take this share of the time that is left.
const OPTIONAL_ROUND_SHARE: f64 = 0.75;

/// A pause's forecast beside what happened.
#[derive(Serialize)]
struct Prediction {
    goal_ms: f64,
    predicted_ms: f64,
    actual_ms: f64,
    predicted: Cost,
    actual: Cost,
    old_regions: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    missed_because: Option<&'static str>,
}

impl G1 {
    pub(crate) fn evacuation_pause(&self, pause: &Pause, cause: Cause) {
        let (stage, has_marks) = {
            let state = self.state.lock();
            (state.stage, state.has_marks)
        };
        let starts_cycle = stage == Stage::CycleDue && !has_marks;
        let (name, kind) = match stage {
            Stage::Mixed => ("mixed", Kind::Mixed),
            Stage::PrepareMixed => ("prepare mixed", Kind::Young),
            _ if starts_cycle => ("concurrent start", Kind::Young),
            _ => ("young", Kind::Young),
        };
        pause.collection(name, kind, cause, || {
            let state = &mut *self.state.lock();
            let (mut set, mut seen) = pause.phase("choose", |phase| {
                self.scan_root_regions(phase, state, usize::MAX);
                self.young_set(phase)
            });
            let mut choice = state.planner.choose_old(
                &seen,
                pause.start_ms(),
                if stage == Stage::Mixed { &state.candidates } else { &[] },
            );
            let optional = state.candidates.len() - choice.regions - choice.optional;
            set.extend(self.take_candidates(state, choice.regions));
            self.mark_optional(&state.candidates[optional..], true);

            let mut outcome = Outcome::default();
            self.evacuate(pause, &set, state.tenuring_threshold, starts_cycle, &mut outcome);
            while !outcome.failed && state.candidates.len() > optional {
                let time_left_ms = OPTIONAL_ROUND_SHARE * (pause.start_ms() + choice.budget_ms - pause.now_ms());
                let (count, cost) =
                    state.planner.fit(&state.candidates[optional..], time_left_ms - outcome.cost.cards_ms);
                if count == 0 {
                    break;
                }
                (choice.regions, choice.cost) = (choice.regions + count, choice.cost + cost);
                self.evacuate(pause, &self.take_candidates(state, count), 0, false, &mut outcome);
            }
            self.mark_optional(&state.candidates[optional..], false);
            self.regions.close(RegionKind::Survivor);
            if outcome.failed {
                pause.report(Incident::EvacuationFailure);
            }

            let survived = outcome.survivor_words.iter().sum();
            self.buffers.observe([survived, outcome.copied_words - survived]);
            self.grow_if_costly(pause, state);
            self.advance(pause, state, starts_cycle);
            let actual_ms = pause.now_ms() - pause.start_ms();
            outcome.fill_in(&mut seen, actual_ms);
            state.planner.observe(&seen, pause.start_ms(), outcome.failed);
            let (goal_ms, predicted_ms) = (state.planner.goal_ms(), choice.cost.total_ms());
            let missed_because =
                (actual_ms > goal_ms).then(|| state.planner.explain_miss(predicted_ms, &choice, outcome.failed));
            missed_because.iter().for_each(|_| pause.report(Incident::PauseGoalMissed));
            let (predicted, actual, old_regions) = (choice.cost, seen.cost, choice.regions);
            pause.decide(
                "prediction",
                &Prediction { goal_ms, predicted_ms, actual_ms, predicted, actual, old_regions, missed_because },
            );

            let sizing = self.size_young(state, pause.now_ms());
            let tenuring =
                self.tenuring.adapt(&outcome.survivor_words, sizing.survivor_regions * self.regions.region_words());
            state.tenuring_threshold = tenuring.threshold;
            pause.decide("young_size", &sizing);
            pause.decide("tenuring", &tenuring);
        });
    }

    /// The young regions and the humongous objects that can be reclaimed eagerly, and their sizes.
    fn young_set(&self, phase: &Phase) -> (Vec<Region>, Observation) {
        self.regions.close(RegionKind::Eden);
        let mut set = self.regions.regions();
        set.retain(|region| region.kind.is_young() || self.is_eagerly_reclaimable(phase, region));
        let words_in = |kind| set.iter().filter(|region| region.kind == kind).map(|region| region.used().len()).sum();
        let seen = Observation {
            eden_words: words_in(RegionKind::Eden),
            survivor_words: words_in(RegionKind::Survivor),
            ..Observation::default()
        };
        (set, seen)
    }

    /// An object with references cannot be freed during marking, so only scalar arrays are. Others lose their sets.
    fn is_eagerly_reclaimable(&self, phase: &Phase, region: &Region) -> bool {
        let start = region.span.start;
        if region.kind != RegionKind::Humongous || !self.regions.map().has(start, Traits::TRACKED) {
            return false;
        }
        self.sets.file_backlog(phase).expect("a pause is never interrupted");
        let is_worthwhile =
            phase.memory().slots(Object(start)).len() == 0 && self.sets.cards(start) <= HUMONGOUS_SET_ENTRIES;
        if !(is_worthwhile && self.settings.reclaims_eagerly) {
            self.sets.untrack(region.span.clone());
        }
        is_worthwhile && self.settings.reclaims_eagerly
    }

    fn take_candidates(&self, state: &mut State, count: usize) -> Vec<Region> {
        let rest = state.candidates.len() - count;
        state.candidates.drain(rest..).map(|candidate| candidate.region).collect()
    }

    fn mark_optional(&self, candidates: &[Candidate], is_optional: bool) {
        let map = self.regions.map();
        for span in candidates.iter().map(|candidate| candidate.region.span.clone()) {
            if is_optional { map.add(span, Traits::OPTIONAL) } else { map.remove(span, Traits::OPTIONAL) }
        }
    }

    pub(crate) fn drop_candidates(&self, state: &mut State) {
        state.candidates.drain(..).for_each(|candidate| self.sets.untrack(candidate.region.span));
    }

    /// Moves on to the stage that the next pause is in.
    fn advance(&self, pause: &Pause, state: &mut State, starts_cycle: bool) {
        self.count_tenured(state);
        if state.stage == Stage::Mixed {
            state.threshold.end_marking(pause.start_ms());
            state.threshold.observe_freeing(pause.now_ms(), state.tenured_words);
        } else {
            state.threshold.observe_young(pause.now_ms(), state.tenured_words, self.eden_words.load(Relaxed));
        }
        match state.stage {
            _ if starts_cycle => self.start_cycle(pause, state),
            Stage::PrepareMixed => state.stage = Stage::Mixed,
            Stage::Mixed if state.candidates.is_empty() => state.stage = Stage::Young,
            _ => {}
        }
        if state.stage == Stage::Young {
            let verdict = self.judge_cycle(state, 0);
            pause.decide("marking_threshold", &verdict);
            state.stage = if verdict.is_due { Stage::CycleDue } else { Stage::Young };
        }
        if state.tracks_old() {
            self.refinement_alarm.ring();
        }
    }

    pub(crate) fn count_tenured(&self, state: &mut State) {
        let words = |region: &Region| match region.kind {
            RegionKind::Old => region.used().len(),
            RegionKind::Humongous => region.span.len(),
            _ => 0,
        };
        state.tenured_words = self.regions.regions().iter().map(words).sum();
    }

    /// Sets the quotas of eden and of the next pause's survivors. Eden must be empty.
    pub(crate) fn size_young(&self, state: &mut State, now_ms: f64) -> Sizing {
        let survivors: Vec<Region> =
            self.regions.regions().into_iter().filter(|region| region.kind.is_young()).collect();
        let survivor_words = survivors.iter().map(|region| region.used().len()).sum();
        let next_old = if state.stage == Stage::Mixed { &state.candidates[..] } else { &[] };
        let sizing =
            state.planner.size_young(now_ms, (survivors.len(), survivor_words), self.regions.free_count(), next_old);
        self.regions.set_quota(RegionKind::Eden, sizing.eden_regions);
        self.regions.set_quota(RegionKind::Survivor, sizing.survivor_regions);
        self.eden_words.store(sizing.eden_regions * self.regions.region_words(), Relaxed);
        self.eden_granted.store(0, Relaxed);
        sizing
    }
}
