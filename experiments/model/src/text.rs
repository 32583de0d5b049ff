//! A model as tables for a terminal. Cells are separated by tabs.

use crate::{Model, Part, Prediction};
use std::fmt;

/// Limits are named at this many workers, or the nearest count.
const FOCUS: usize = 32;

impl Model {
    /// The number of workers at which a summary names what limits each part.
    pub fn focus(&self) -> Option<usize> {
        self.counts().into_iter().min_by_key(|count| count.abs_diff(FOCUS))
    }

    fn counts(&self) -> std::collections::BTreeSet<usize> {
        self.parts.iter().flat_map(|part| &part.predictions).map(|prediction| prediction.workers).collect()
    }

    fn by_workers(&self, out: &mut fmt::Formatter, title: &str, cell: fn(&Prediction) -> String) -> fmt::Result {
        let counts = self.counts();
        row(out, &format!("\n{title}"), counts.iter().map(usize::to_string))?;
        let cells = |part: &Part| Vec::from_iter(counts.iter().map(|&count| part.on(count).map_or("-".into(), cell)));
        self.parts.iter().try_for_each(|part| row(out, &part.name, cells(part)))
    }

    fn limits(&self, out: &mut fmt::Formatter, focus: usize) -> fmt::Result {
        let limited = format!("limit on {focus}");
        row(
            out,
            "\nOne worker, and the limits",
            ["real time", "modelled", "critical path", "ideal speed-up", "shape's limit", &limited],
        )?;
        self.parts.iter().try_for_each(|part| {
            let shape = part.shape_limit.map_or("-".into(), |limit| format!("{limit:.1}"));
            let limit = part.on(focus).map_or("-".into(), |prediction| prediction.limit.to_string());
            let times = [part.measured_ms, part.critical_path_ms * part.ideal_speedup, part.critical_path_ms];
            let times = times.map(|ms| format!("{ms:.3} ms")).into_iter();
            row(out, &part.name, times.chain([format!("{:.1}", part.ideal_speedup), shape, limit]))
        })
    }

    fn checks(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let all = self.parts.iter().flat_map(|part| part.predictions.iter().map(move |one| (part, one)));
        let checked = all.filter_map(|(part, one)| Some((part, one, one.measured.as_ref()?)));
        if checked.clone().all(|(_, prediction, _)| prediction.workers == 1) {
            return writeln!(
                out,
                "\nNo speed-up was measured, so the model's error here is unknown; --runs 3 finds it."
            );
        }
        row(out, "\nAgainst real runs", ["CPUs", "modelled", "measured", "error", "measured idle"])?;
        checked.filter(|(_, prediction, _)| prediction.workers > 1).try_for_each(|(part, prediction, real)| {
            let speedups = [prediction.speedup, real.speedup].map(|speedup| format!("{speedup:.2}"));
            let rest = [format!("{:+.0}%", 100.0 * real.error), percent(real.idle_share)];
            row(out, &part.name, std::iter::once(prediction.workers.to_string()).chain(speedups).chain(rest))
        })
    }
}

impl fmt::Display for Model {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let keys: String = self.params.iter().map(|(key, value)| format!(" {key}={value}")).collect();
        writeln!(out, "A model, not a measurement: {}{keys} on {}", self.workload, self.policy)?;
        self.caveats.iter().try_for_each(|caveat| writeln!(out, "{caveat}"))?;
        let Some(focus) = self.focus() else { return writeln!(out, "\nThe run has no collection to model.") };
        self.by_workers(out, "Modelled speed-up, by workers", |prediction| format!("{:.2}", prediction.speedup))?;
        self.by_workers(out, "Modelled idle share", |prediction| percent(prediction.idle_share))?;
        self.limits(out, focus)?;
        self.checks(out)?;
        if self.throughput.is_empty() {
            return Ok(());
        }
        let share = self.measured_gc_share;
        writeln!(
            out,
            "\nPauses took {} of the real run, on one worker. If the application scales perfectly:",
            percent(share)
        )?;
        row(out, "Throughput lost, by CPUs", self.throughput.iter().map(|one| one.cpus.to_string()))?;
        row(out, "as modelled", self.throughput.iter().map(|one| percent(one.lost)))?;
        row(out, "with no speed-up", self.throughput.iter().map(|one| percent(one.lost_if_serial)))
    }
}

fn row(out: &mut fmt::Formatter, label: &str, cells: impl IntoIterator<Item: fmt::Display>) -> fmt::Result {
    out.write_str(label)?;
    cells.into_iter().try_for_each(|cell| write!(out, "\t{cell}"))?;
    writeln!(out)
}

fn percent(share: f64) -> String {
    format!("{:.1}%", 100.0 * share)
}
