//! Incremental mode: rations concurrent work between scavenges, for machines with no CPU to spare for it.
//!
//! The duty cycle is a share of eden, not of time. The background thread runs while eden's top is inside a window of
//! that size, which lies midway between two scavenges. A cycle starts when a window opens, with no other test.

use crate::options::INCREMENTAL_MODE;
use crate::trigger::{Outlook, Statistics};
use gclab_engine::ConfigError;
use gclab_engine::collector::{Alarm, Setup};
use gclab_engine::events::Clock;
use gclab_engine::memory::Span;
use gclab_engine::options::{Declaration, Flag};
use gclab_engine::space::BumpSpace;
use gclab_engine::sync::Mutex;
use serde::Serialize;

const PACING: Flag<bool> = Flag::switch("CMSIncrementalPacing", true, "Incremental mode: adapt the duty cycle");
const DUTY_CYCLE: Flag<u64> =
    Flag::number("CMSIncrementalDutyCycle", 0..=100, 10, "Incremental mode: percent of eden in the window, at first");
const DUTY_CYCLE_MIN: Flag<u64> =
    Flag::number("CMSIncrementalDutyCycleMin", 0..=100, 0, "Incremental mode: the least that pacing may choose");
const OFFSET: Flag<u64> =
    Flag::number("CMSIncrementalOffset", 0..=100, 0, "Incremental mode: percent of eden to shift the window right by");

/// Chooses duty cycles, in percent, so that each cycle ends just before the old generation is full.
#[derive(Clone, Copy, Debug)]
pub struct Pacer {
    /// The present duty cycle.
    pub duty: usize,
    /// The least that it may fall to.
    pub least: usize,
    cycles_seen: u32,
}

impl Pacer {
    /// Starts from `duty`.
    pub fn new(duty: usize, least: usize) -> Self {
        Self { duty, least, cycles_seen: 0 }
    }

    /// After a scavenge: moves towards the share of the time left that the work left needs. It may rise at any time,
    /// but falls only once per finished cycle. Until a cycle has been timed it stays put.
    pub fn update(&mut self, statistics: &Statistics, outlook: &Outlook, worked_this_cycle_ms: f64) {
        let cycles = statistics.work_ms_per_word.samples();
        if cycles == 0 {
            return;
        }
        let work_left_ms =
            (statistics.work_ms_per_word.mean() * outlook.used_words as f64 - worked_this_cycle_ms).abs();
        let wanted = (100.0 * work_left_ms / outlook.time_left_ms.max(10.0)).min(100.0) as usize;
        let may_fall = std::mem::replace(&mut self.cycles_seen, cycles) != cycles;
        if wanted > self.duty && wanted > 2 {
            self.duty = wanted.min(self.duty + (self.duty / 4).max(15));
        } else if wanted < self.duty && may_fall {
            self.duty = wanted.max(self.duty.saturating_sub((self.duty / 4).max(5))).max(self.least);
        }
    }
}

/// The window of `duty` percent in the free part of eden, centred and then shifted right by `offset` percent.
pub fn window_in(free: Span, duty: usize, offset: usize) -> Span {
    let words = free.len() * duty / 100;
    let start = (free.start + (free.len() - words) / 2 + free.len() * offset / 100).min(free.end - words);
    start..start + words
}

/// The next duty cycle, and when the window just past was open.
#[derive(Clone, Copy, Debug, Serialize)]
pub(crate) struct Interval {
    duty_cycle: usize,
    last_opened_ms: Option<f64>,
    last_closed_ms: Option<f64>,
}

struct Progress {
    pacer: Pacer,
    span: Span,
    opened_ms: Option<f64>,
    closed_ms: Option<f64>,
    /// Whether a window has opened that no cycle has taken as its signal.
    is_fresh: bool,
}

/// The window of a running heap.
pub(crate) struct Window {
    paces: bool,
    offset: usize,
    clock: Clock,
    progress: Mutex<Progress>,
}

impl Window {
    pub fn options() -> [Declaration; 4] {
        [PACING.0, DUTY_CYCLE.0, DUTY_CYCLE_MIN.0, OFFSET.0]
    }

    /// None unless incremental mode is on.
    pub fn new(setup: &mut Setup, eden: Span) -> Result<Option<Self>, ConfigError> {
        let (clock, options) = (setup.clock(), setup.options());
        if !options.get(&INCREMENTAL_MODE) {
            return options.refuse_given(&Self::options(), "without CMSIncrementalMode").map(|()| None);
        }
        let [duty, least, offset] = [DUTY_CYCLE, DUTY_CYCLE_MIN, OFFSET].map(|flag| options.get(&flag) as usize);
        let (pacer, span) = (Pacer::new(duty, least), window_in(eden, duty, offset));
        let progress = Mutex::new(Progress { pacer, span, opened_ms: None, closed_ms: None, is_fresh: false });
        Ok(Some(Self { paces: options.get(&PACING), offset, clock, progress }))
    }

    /// Places the next window in `free`. `worked_ms` is the background thread's total working time.
    pub fn plan(&self, statistics: &Statistics, outlook: &Outlook, worked_ms: f64, free: Span) -> Interval {
        let progress = &mut *self.progress.lock();
        if self.paces {
            progress.pacer.update(statistics, outlook, statistics.worked_this_cycle_ms(worked_ms));
        }
        progress.span = window_in(free, progress.pacer.duty, self.offset);
        let (last_opened_ms, closed_ms) = (progress.opened_ms.take(), progress.closed_ms.take());
        let last_closed_ms = closed_ms.or(last_opened_ms.map(|_| self.clock.now_ms()));
        Interval { duty_cycle: progress.pacer.duty, last_opened_ms, last_closed_ms }
    }

    /// Opens or closes the window as eden's top moves. Even the narrowest stays open for one allocation buffer.
    pub fn follow(&self, eden: &BumpSpace, alarm: &Alarm) {
        let (progress, top) = (&mut *self.progress.lock(), eden.used().end);
        if progress.opened_ms.is_none() && !progress.span.is_empty() && top >= progress.span.start {
            (progress.opened_ms, progress.is_fresh) = (Some(self.clock.now_ms()), true);
            alarm.suspend(false);
            alarm.ring();
        } else if progress.opened_ms.is_some() && progress.closed_ms.is_none() && top > progress.span.end {
            progress.closed_ms = Some(self.clock.now_ms());
            alarm.suspend(true);
        }
    }

    /// Whether a window has opened since this was last asked.
    pub fn take_opening(&self) -> bool {
        std::mem::take(&mut self.progress.lock().is_fresh)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_window_is_centred_and_stays_inside_eden() {
        assert_eq!(window_in(1000..2000, 10, 0), 1450..1550);
        assert_eq!(window_in(1000..2000, 10, 20), 1650..1750);
        assert_eq!(window_in(1000..2000, 50, 90), 1500..2000);
        assert!(window_in(1000..2000, 0, 0).is_empty());
    }

    /// Scavenges every 100 ms promote `promoted(n)` words into 10M, of which 3M stay live. A cycle needs 300 ms of
    /// work, and gets the duty cycle's share of each interval. Returns the duty cycles, and the number of failures.
    fn simulate(promoted: impl Fn(usize) -> usize) -> (Vec<usize>, usize) {
        let (mut statistics, mut pacer) = (Statistics::default(), Pacer::new(10, 0));
        let (mut used, mut worked_ms, mut garbage, mut failures) = (3_000_000, 0.0, None, 0);
        let step = |step: usize| {
            let now_ms = 100.0 * step as f64;
            if garbage.is_none() && pacer.duty > 0 {
                statistics.begin_cycle(now_ms, worked_ms, used);
                garbage = Some(used - 3_000_000);
            }
            worked_ms += pacer.duty as f64;
            if let Some(freed) = garbage.take_if(|_| statistics.worked_this_cycle_ms(worked_ms) >= 300.0) {
                statistics.end_cycle(now_ms, worked_ms);
                used -= freed;
            }
            used += promoted(step);
            if used > 10_000_000 {
                (used, garbage, failures) = (3_000_000, None, failures + 1);
            }
            statistics.observe_scavenge(now_ms, promoted(step), 0);
            let outlook = Outlook::new(&statistics, 10_000_000, 10_000_000 - used, 1_000_000, 0.1);
            pacer.update(&statistics, &outlook, statistics.worked_this_cycle_ms(worked_ms));
            pacer.duty
        };
        ((0..2000).map(step).collect(), failures)
    }

    #[test]
    fn the_duty_cycle_follows_the_promotion_rate_in_bounded_steps() {
        let (duties, failures) = simulate(|step| if step < 1000 { 50_000 } else { 250_000 });
        let mean = |duties: &[usize]| duties.iter().sum::<usize>() / duties.len();
        assert!(failures <= 1, "{failures}");
        assert!(mean(&duties[500..1000]) < 15 && mean(&duties[1500..]) > 2 * mean(&duties[500..1000]), "{duties:?}");
        assert!(duties.windows(2).all(|pair| pair[1] <= pair[0] + (pair[0] / 4).max(15)));
        assert!(duties.windows(2).all(|pair| pair[1] + (pair[0] / 4).max(5) >= pair[0]));
    }
}
