//! Writes a finished run as one of HotSpot's GC logs, or as a trace for Perfetto.
//!
//! Invariant: both derive from the run's [`Journal`] after the heap is gone, so neither can lengthen a pause.

#![forbid(unsafe_code)]

mod jdk8;
mod names;
mod stops;
mod summary;
mod trace;
mod unified;

use gclab_harness::record::RunRecord;
use gclab_harness::{Journal, PolicySpec};
use names::Family;
use std::io::{self, Write};

pub use trace::write_trace;

/// Writes the log that HotSpot would for `policy`: JDK 8's for CMS and ParNew, and unified logging for the rest.
pub fn write_log(policy: &PolicySpec, record: &RunRecord, journal: &Journal, out: &mut dyn Write) -> io::Result<()> {
    let family = Family::of(policy);
    let mut lines =
        if family.is_jdk8 { jdk8::lines(&family, journal) } else { unified::lines(&family, record, journal) };
    lines.sort_by(|(a_ms, _), (b_ms, _)| a_ms.total_cmp(b_ms));
    lines.iter().try_for_each(|(_, line)| writeln!(out, "{line}"))
}

/// Lines of a log, each with the time by which it is sorted.
type Lines = Vec<(f64, String)>;
