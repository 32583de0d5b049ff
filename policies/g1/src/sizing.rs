//! How large eden is, and which old regions a pause takes. Pure functions of the cost model and the pause history.
//!
//! By default the goal comes first. HotSpot lets three things override it, and each is an option here: a floor on the
//! young generation, a least number of old regions, and a least eden for the MMU.

use crate::mmu::MmuTracker;
use crate::prediction::{Cost, Decaying, Forecast, HotSpotPredictor, Observation, Predictor, Series};
use gclab_engine::space::Region;
use serde::Serialize;

/// Free regions must hold this many times the predicted survivors.
const COPY_SAFETY: f64 = 2.2;
/// Candidates in this last share of the time are optional.
const OPTIONAL_SHARE: f64 = 0.2;
/// Before a mixed pause, old regions get up to this share of the time, so that reclaiming outruns promotion.
const OLD_SHARE: f64 = 0.6;

/// The limits that the options set. Counts are in regions.
#[derive(Clone, Debug)]
pub struct Limits {
    /// The size of a region, in words.
    pub region_words: usize,
    /// `MaxGCPauseMillis`.
    pub goal_ms: f64,
    /// `GCPauseIntervalMillis`.
    pub window_ms: f64,
    /// The least and greatest young generation.
    pub young: std::ops::RangeInclusive<usize>,
    /// The young generation over its survivors.
    pub survivor_ratio: usize,
    /// How many regions to keep free.
    pub reserve: usize,
    /// The most old regions in a pause.
    pub most_old: usize,
    /// If set, the candidates are collected in at most this many pauses, whatever that costs.
    pub mixed_pauses: Option<usize>,
    /// Reclaimable words that are not worth collecting.
    pub waste_words: usize,
    /// Whether eden grows past the goal to keep pauses a window apart.
    pub mmu_overrides_goal: bool,
}

/// An old region with a complete remembered set.
#[derive(Clone, Debug)]
pub struct Candidate {
    /// The region.
    pub region: Region,
    /// What marking found live in it.
    pub live_words: usize,
    /// The cards in its remembered set.
    pub cards: usize,
}

impl Candidate {
    /// What evacuating it would free.
    pub fn reclaimable_words(&self) -> usize {
        self.region.span.len() - self.live_words
    }
}

/// Chooses the old regions of mixed pauses. The provided methods are G1's own rules.
pub trait CollectionSetRule: Send {
    /// The rank of a candidate whose evacuation is predicted to take `predicted_ms`. The highest goes first.
    fn worth(&self, candidate: &Candidate, predicted_ms: f64) -> f64 {
        candidate.reclaimable_words() as f64 / predicted_ms
    }

    /// How many of `candidates`, which have the best last, a pause takes where G1 would take `planned`. It takes at
    /// least one, and goes on to optional regions while time is left.
    fn count(&self, _candidates: &[Candidate], planned: usize) -> usize {
        planned
    }
}

struct GarbageFirst;
impl CollectionSetRule for GarbageFirst {}

/// The size of the next young generation, and what limited it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Sizing {
    /// Regions that eden may take.
    pub eden_regions: usize,
    /// Regions that the next pause's survivors may take.
    pub survivor_regions: usize,
    /// What stopped it from being larger or smaller.
    pub limited_by: &'static str,
}

/// The old regions of one pause.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Choice {
    /// How many of the best candidates to take.
    pub regions: usize,
    /// How many after those to take if time is left.
    pub optional: usize,
    /// The time that the pause may plan to use.
    pub budget_ms: f64,
    /// The predicted cost without the optional ones.
    pub cost: Cost,
}

/// Plans pauses.
pub struct Planner {
    limits: Limits,
    predictor: Box<dyn Predictor>,
    rule: Box<dyn CollectionSetRule>,
    forecast: Forecast,
    /// Decides how much room survivors need. Planning for the worst there would waste most of the heap.
    usual: HotSpotPredictor,
    tracker: MmuTracker,
    words_per_ms: Decaying,
    last_sizing: (f64, Option<Sizing>),
    least_old: usize,
}

impl Planner {
    /// A planner with no history.
    pub fn new(limits: Limits, predictor: Box<dyn Predictor>) -> Self {
        let (forecast, tracker) = (Forecast::new(&*predictor), MmuTracker::new(limits.goal_ms, limits.window_ms));
        Self {
            limits,
            predictor,
            rule: Box::new(GarbageFirst),
            forecast,
            usual: HotSpotPredictor::new(0.5),
            tracker,
            words_per_ms: Decaying::default(),
            last_sizing: (0.0, None),
            least_old: 1,
        }
    }

    pub(crate) fn set_predictor(&mut self, predictor: Box<dyn Predictor>) {
        (self.forecast, self.predictor) = (Forecast::new(&*predictor), predictor);
    }

    pub(crate) fn set_rule(&mut self, rule: Box<dyn CollectionSetRule>) {
        self.rule = rule;
    }

    /// Takes the limits for the heap's new capacity.
    pub(crate) fn set_limits(&mut self, limits: Limits) {
        self.limits = limits;
    }

    /// The pause goal.
    pub fn goal_ms(&self) -> f64 {
        self.limits.goal_ms
    }

    /// Learns from an evacuation pause that began at `start_ms`. One that `failed` says nothing of costs.
    pub fn observe(&mut self, seen: &Observation, start_ms: f64, failed: bool) {
        self.words_per_ms.add(seen.eden_words as f64 / (start_ms - self.last_sizing.0).max(1e-3), 0.3);
        self.tracker.add(start_ms, start_ms + seen.cost.total_ms());
        if !failed {
            seen.teach(&mut *self.predictor);
            seen.teach(&mut self.usual);
            self.forecast = Forecast::new(&*self.predictor);
        }
    }

    /// Learns from remark or cleanup.
    pub(crate) fn observe_cycle_pause(&mut self, start_ms: f64, end_ms: f64) {
        self.predictor.add(Series::CyclePauseMs, end_ms - start_ms);
        self.observe_other_pause(start_ms, end_ms);
    }

    /// Counts a pause against the window.
    pub(crate) fn observe_other_pause(&mut self, start_ms: f64, end_ms: f64) {
        self.tracker.add(start_ms, end_ms);
    }

    /// How long remark or cleanup should wait.
    pub(crate) fn delay_for_cycle_pause(&self, now_ms: f64) -> f64 {
        self.tracker.delay(now_ms, self.forecast.of(Series::CyclePauseMs))
    }

    fn cost_of(&self, candidate: &Candidate) -> Cost {
        self.forecast.work(candidate.cards as f64, candidate.live_words as f64)
    }

    /// Orders `candidates` by their worth, the best last. Removes and returns the worst, as
    /// far as they are not worth collecting.
    pub fn rank(&mut self, candidates: &mut Vec<Candidate>) -> Vec<Candidate> {
        let worth = |candidate: &Candidate| self.rule.worth(candidate, self.cost_of(candidate).total_ms());
        candidates.sort_by(|a, b| worth(a).total_cmp(&worth(b)));
        self.least_old = self.limits.mixed_pauses.map_or(1, |pauses| candidates.len().div_ceil(pauses));
        let mut waste = self.limits.waste_words;
        let worthless =
            candidates.iter().map_while(|worst| waste.checked_sub(worst.reclaimable_words()).map(|left| waste = left));
        let dropped = worthless.count().min(candidates.len().saturating_sub(self.least_old));
        candidates.drain(..dropped).collect()
    }

    /// How many of the best `candidates` fit in `time_ms`, and their cost.
    pub fn fit(&self, candidates: &[Candidate], time_ms: f64) -> (usize, Cost) {
        let costs = candidates.iter().rev().scan(Cost::default(), |sum, candidate| {
            *sum = *sum + self.cost_of(candidate);
            Some(*sum)
        });
        (1..).zip(costs).take_while(|(_, cost)| cost.total_ms() <= time_ms).last().unwrap_or_default()
    }

    /// The `count` best of `candidates`.
    fn best(candidates: &[Candidate], count: usize) -> &[Candidate] {
        &candidates[candidates.len().saturating_sub(count)..]
    }

    /// The time to plan for in a pause at `start_ms`. HotSpot consults the window only when it sizes eden.
    fn budget_ms(&self, start_ms: f64) -> f64 {
        let allowed_ms =
            if self.limits.mmu_overrides_goal { self.limits.goal_ms } else { self.tracker.allowance(start_ms) };
        allowed_ms * self.predictor.aim()
    }

    /// Chooses among `candidates` for a pause at `start_ms` whose young generation is as `seen`.
    pub fn choose_old(&self, seen: &Observation, start_ms: f64, candidates: &[Candidate]) -> Choice {
        let (young, budget_ms) = (self.forecast.young(seen.eden_words, seen.survivor_words), self.budget_ms(start_ms));
        let (time_ms, allowed) =
            (budget_ms - young.total_ms(), Self::best(candidates, self.limits.most_old.max(self.least_old)));
        let planned = self.fit(allowed, (1.0 - OPTIONAL_SHARE) * time_ms).0.max(self.least_old).min(allowed.len());
        let regions = self.rule.count(candidates, planned).max(1).min(candidates.len());
        let optional = self.fit(allowed, time_ms).0.saturating_sub(regions);
        Choice {
            regions,
            optional,
            budget_ms,
            cost: young + self.fit(Self::best(candidates, regions), f64::INFINITY).1,
        }
    }

    /// Sizes the young generation after a pause that ended at `now_ms` and left these `survivors` (regions and words)
    /// and `free` regions. The next pause will also take some of `candidates`.
    pub fn size_young(
        &mut self,
        now_ms: f64,
        survivors: (usize, usize),
        free: usize,
        candidates: &[Candidate],
    ) -> Sizing {
        let Limits { region_words, young, reserve, .. } = &self.limits;
        let (least, most) =
            (young.start().saturating_sub(survivors.0).max(1), young.end().saturating_sub(survivors.0).max(1));
        let (aim_ms, words_per_ms) = (self.limits.goal_ms * self.predictor.aim(), self.words_per_ms.predict(0.0));
        let required_ms = self.fit(Self::best(candidates, self.least_old), f64::INFINITY).1.total_ms();
        let old_ms =
            self.fit(Self::best(candidates, self.limits.most_old), OLD_SHARE * aim_ms).1.total_ms().max(required_ms);
        let pause_ms = |eden: usize| self.forecast.young(eden * region_words, survivors.1).total_ms() + old_ms;
        let usual = Forecast::new(&self.usual);
        let has_room = |eden: usize| {
            let copied = usual.survivors(eden * region_words, survivors.1);
            eden as f64 + COPY_SAFETY * copied / *region_words as f64 <= free as f64
        };
        let largest = |fits: &dyn Fn(usize) -> bool, up_to: usize| (1..=up_to).rev().find(|&eden| fits(eden));
        let worst_ms = |eden: usize| self.forecast.work(0.0, (eden * region_words + survivors.1) as f64).total_ms();
        let meets_goal = |eden| pause_ms(eden) <= aim_ms && worst_ms(eden) <= self.predictor.worst_case() * aim_ms;
        let by_goal = largest(&meets_goal, most).unwrap_or(1);
        let by_room = largest(&has_room, by_goal).unwrap_or(1);
        let fits_window = |eden: usize| {
            words_per_ms
                .is_none_or(|rate| pause_ms(eden) <= self.budget_ms(now_ms + (eden * region_words) as f64 / rate))
        };
        let (mut eden, mut limited_by) = match largest(&fits_window, by_room) {
            Some(eden) if eden < by_room => (eden, "pause interval"),
            _ if by_room < by_goal => (by_room, "room for survivors"),
            _ if by_goal == most => (most, "largest young size"),
            _ => (by_goal, "pause goal"),
        };
        let spacing_ms =
            if self.limits.mmu_overrides_goal { self.tracker.delay(now_ms, self.limits.goal_ms) } else { 0.0 };
        let by_spacing = (words_per_ms.unwrap_or(0.0) * spacing_ms / *region_words as f64).ceil() as usize;
        let usable = free.saturating_sub(reserve - (reserve / 2).min(*young.start())).max(1);
        if eden < by_spacing.min(most) {
            (eden, limited_by) = (by_spacing.min(most), "least eden for the pause interval");
        }
        if eden < least {
            (eden, limited_by) = (least, "least young size");
        }
        if eden > usable {
            (eden, limited_by) = (usable, "reserve");
        }
        let sizing = Sizing {
            eden_regions: eden,
            survivor_regions: (eden + survivors.0).div_ceil(self.limits.survivor_ratio),
            limited_by,
        };
        self.last_sizing = (now_ms, Some(sizing));
        sizing
    }

    /// Why a pause that was predicted to take `predicted_ms` ran past the goal.
    pub fn explain_miss(&self, predicted_ms: f64, choice: &Choice, failed: bool) -> &'static str {
        match self.last_sizing.1 {
            _ if failed => "evacuation failed",
            _ if predicted_ms <= self.limits.goal_ms => "the pause cost more than predicted",
            Some(Sizing { limited_by: "least young size", .. }) => "the least young size overrides the goal",
            Some(Sizing { limited_by: "least eden for the pause interval", .. }) => {
                "the pause interval overrides the goal"
            }
            _ if choice.regions > 1 => "G1MixedGCCountTarget overrides the goal",
            _ => "even the smallest collection set takes longer than the goal",
        }
    }
}
