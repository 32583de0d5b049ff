//! What an untimed run finds out: how much garbage the collector held, for how long, and what the barrier did.
//!
//! Time is counted in bytes allocated. By Little's law, the mean delay from death to reclamation is the integral of
//! the garbage held over that clock, divided by the bytes that died. So no single object needs following.

use gclab_engine::events::{Events, Kind, Survey};
use serde::{Deserialize, Serialize};
use std::ops::Range;

/// The findings of `--census` for the measured iteration.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct CensusFigures {
    /// The mean allocation between a byte's death and its reclamation, or the end of the run.
    pub reclaim_delay_bytes: Option<f64>,
    /// The mean, over young, mixed and full collections, of the unreachable bytes still in use right after one.
    pub floating_garbage_bytes: Option<f64>,
    /// The most that was reachable at any survey.
    pub peak_reachable_bytes: Option<u64>,
    /// Reference stores, apart from those that initialise an object.
    pub stores: u64,
    /// Those that took the barrier's slow path, if the barrier tells.
    pub slow_path_stores: Option<u64>,
}

impl CensusFigures {
    pub(crate) fn new(events: &Events, span_ms: &Range<f64>) -> Self {
        let [first, end] = [span_ms.start, span_ms.end].map(|ms| events.surveys.partition_point(|it| it.at_ms < ms));
        let surveys = &events.surveys[first..end];
        let garbage = |survey: &Survey| survey.used_bytes.saturating_sub(survey.reachable_bytes) as f64;
        let left = Vec::from_iter(surveys.iter().filter(|survey| survey.follows >= Some(Kind::Young)).map(garbage));
        let (mut held, mut died) = (0.0, 0.0);
        // The collection that precedes the iteration gives the starting point.
        for [earlier, later] in events.surveys[first.saturating_sub(1)..end].array_windows() {
            let allocated = (later.allocated_bytes - earlier.allocated_bytes) as f64;
            let deaths = allocated + earlier.reachable_bytes as f64 - later.reachable_bytes as f64;
            // A pause reclaims at the end of the interval. Between two plain surveys, a sweeper may do so throughout.
            let peak = if later.follows.is_some() { garbage(earlier) + deaths } else { garbage(later) };
            (held, died) = (held + allocated * (garbage(earlier) + peak) / 2.0, died + deaths);
        }
        let tallies = || events.store_tallies.iter().filter(|tally| span_ms.contains(&tally.at_ms));
        Self {
            reclaim_delay_bytes: (died > 0.0).then(|| held / died),
            floating_garbage_bytes: (!left.is_empty()).then(|| left.iter().sum::<f64>() / left.len() as f64),
            peak_reachable_bytes: surveys.iter().map(|survey| survey.reachable_bytes).max(),
            stores: tallies().map(|tally| tally.stores).sum(),
            slow_path_stores: tallies().map(|tally| tally.recorded).sum(),
        }
    }
}

#[test]
fn garbage_that_dies_at_once_waits_half_a_nursery_and_what_floats_waits_longer() {
    let figures = |floating: u64| {
        // 100 bytes are reachable, and a nursery of 40 is collected whenever it fills.
        let survey = |step: u64| Survey {
            at_ms: step as f64,
            allocated_bytes: 10 * step,
            used_bytes: 100 + floating + 10 * (step % 4),
            reachable_bytes: 100,
            follows: step.is_multiple_of(4).then_some(Kind::Young),
        };
        let events = Events { surveys: (0..=12).map(survey).collect(), ..Events::default() };
        let figures = CensusFigures::new(&events, &(0.5..13.0));
        (figures.reclaim_delay_bytes, figures.floating_garbage_bytes)
    };
    assert_eq!(figures(0), (Some(20.0), Some(0.0)));
    assert_eq!(figures(30), (Some(50.0), Some(30.0)));
}
