//! The predictors and the sizing, against a simulated program instead of a heap.

use gclab_engine::space::{Region, RegionKind};
use gclab_g1::prediction::{CautiousPredictor, Cost, HotSpotPredictor, Observation, Predictor};
use gclab_g1::sizing::{Candidate, Limits, Planner};

const REGION: usize = 1 << 17;
const GOAL_MS: f64 = 10.0;
/// Copying a whole region takes half a millisecond.
const MS_PER_WORD: f64 = 0.5 / REGION as f64;

fn limits() -> Limits {
    Limits {
        region_words: REGION,
        goal_ms: GOAL_MS,
        window_ms: GOAL_MS + 1.0,
        young: 1..=600,
        survivor_ratio: 8,
        reserve: 100,
        most_old: 100,
        mixed_pauses: None,
        waste_words: 0,
        mmu_overrides_goal: false,
    }
}

fn cautious() -> Box<dyn Predictor> {
    Box::new(CautiousPredictor::default())
}

fn hotspot() -> Box<dyn Predictor> {
    Box::new(HotSpotPredictor::new(0.5))
}

/// The start and length of 400 pauses of a program that fills a region in `region_ms`. `program(n)` gives the n-th
/// pause's survival rate, and how much slower than usual the machine then is.
fn simulate(planner: &mut Planner, region_ms: f64, program: impl Fn(usize) -> (f64, f64)) -> Vec<(f64, f64)> {
    let mut now_ms = 0.0;
    let pause = |index| {
        let eden = planner.size_young(now_ms, (0, 0), 1000, &[]).eden_regions;
        let (start_ms, (survival, slowness)) = (now_ms + eden as f64 * region_ms, program(index));
        let copied_words = (survival * (eden * REGION) as f64) as usize;
        let cost = Cost { fixed_ms: 0.1, cards_ms: 0.0, copy_ms: copied_words as f64 * MS_PER_WORD * slowness };
        let (eden_words, from_eden) = (eden * REGION, copied_words);
        planner.observe(
            &Observation { eden_words, from_eden, copied_words, cost, ..Default::default() },
            start_ms,
            false,
        );
        now_ms = start_ms + cost.total_ms();
        (start_ms, cost.total_ms())
    };
    (0..400).map(pause).collect()
}

/// The share of pauses within the goal, the longest, and the mean.
fn outcome(predictor: Box<dyn Predictor>, program: impl Fn(usize) -> (f64, f64)) -> (f64, f64, f64) {
    let pauses = simulate(&mut Planner::new(limits(), predictor), 1.0, program);
    let lengths = || pauses.iter().map(|pause| pause.1);
    let kept = lengths().filter(|&ms| ms <= GOAL_MS).count() as f64 / 400.0;
    (kept, lengths().fold(0.0, f64::max), lengths().sum::<f64>() / 400.0)
}

#[test]
fn both_predictors_keep_the_goal_of_a_steady_program_and_use_most_of_it() {
    for predictor in [cautious(), hotspot()] {
        let (kept, _, mean_ms) = outcome(predictor, |_| (0.6, 1.0));
        assert!(kept == 1.0 && mean_ms > 0.7 * GOAL_MS, "{kept} {mean_ms}");
    }
}

#[test]
fn a_step_in_survival_overruns_far_less_with_the_cautious_predictor() {
    let stepped = |index| (if index % 200 < 150 { 0.02 } else { 0.9 }, 1.0);
    let ((kept, longest_ms, _), (_, hotspot_longest_ms, _)) =
        (outcome(cautious(), stepped), outcome(hotspot(), stepped));
    assert!(kept >= 0.99 && longest_ms < 2.0 * GOAL_MS, "{kept} {longest_ms}");
    assert!(hotspot_longest_ms > 10.0 * GOAL_MS);
}

#[test]
fn jitter_defeats_hotspots_predictor_and_not_the_cautious_one() {
    let jittery =
        |index: usize| (0.4 + (index * 7919 % 100) as f64 / 250.0, 0.8 + (index * 104_729 % 41) as f64 / 100.0);
    assert!(outcome(cautious(), jittery).0 >= 0.98);
    assert!(outcome(hotspot(), jittery).0 < 0.85);
}

#[test]
fn a_young_floor_overrides_the_goal_and_is_blamed() {
    let mut planner = Planner::new(Limits { young: 50..=600, ..limits() }, cautious());
    assert!(simulate(&mut planner, 1.0, |_| (1.0, 1.0)).iter().all(|pause| pause.1 > GOAL_MS));
    let choice = planner.choose_old(&Observation { eden_words: 50 * REGION, ..Default::default() }, 1e9, &[]);
    assert_eq!(planner.explain_miss(choice.cost.total_ms(), &choice, false), "the least young size overrides the goal");
}

#[test]
fn pauses_share_the_budget_of_their_window() {
    let mut planner = Planner::new(Limits { window_ms: 50.0, ..limits() }, cautious());
    let pauses = simulate(&mut planner, 2.2, |_| (0.8, 1.0));
    for &(start_ms, ms) in &pauses[10..] {
        let (from_ms, to_ms) = (start_ms + ms - 50.0, start_ms + ms);
        let paused_ms: f64 =
            pauses.iter().map(|&(start, ms)| ((start + ms).min(to_ms) - start.max(from_ms)).max(0.0)).sum();
        assert!(paused_ms <= GOAL_MS, "{paused_ms} ms before {to_ms}");
    }
}

#[test]
fn the_best_candidates_fill_the_time_unless_a_count_target_forces_more() {
    let candidate = |percent: usize| {
        let region = Region { kind: RegionKind::Old, span: percent * REGION..(percent + 1) * REGION, top: 0 };
        Candidate { region, live_words: REGION * percent / 100, cards: 0 }
    };
    let choose = |mixed_pauses| {
        let mut planner = Planner::new(Limits { mixed_pauses, waste_words: REGION / 2, ..limits() }, cautious());
        simulate(&mut planner, 1.0, |_| (1.0, 1.0));
        let mut candidates: Vec<_> = (1..=80).map(candidate).collect();
        let dropped = planner.rank(&mut candidates).len();
        assert_eq!(candidates.last().unwrap().live_words, REGION / 100);
        let choice = planner.choose_old(&Observation::default(), 1e9, &candidates);
        (dropped, choice.regions, choice.optional)
    };
    // The worst two have 20% and 21% of a region to give, and the third would pass the 50% that may be wasted.
    // n regions cost n(n + 1)/400 ms. Of the 7.4 ms left, 80% pays for 48 and all of it for 53.
    assert_eq!(choose(None), (2, 48, 5));
    assert_eq!(choose(Some(1)), (0, 80, 0));
}
