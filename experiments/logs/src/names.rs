//! HotSpot's words for collectors, generations and causes.

use gclab_engine::events::{Cause, Kind};
use gclab_harness::PolicySpec;

/// A generation's name in a pause's lines and in the heap summary, and there the name of its one space.
#[derive(Clone, Copy)]
pub struct Generation {
    pub short: &'static str,
    pub long: &'static str,
    pub space: Option<&'static str>,
}

const fn generation(short: &'static str, long: &'static str, space: Option<&'static str>) -> Generation {
    Generation { short, long, space }
}

const DEF_NEW: Generation = generation("DefNew", "def new generation", None);
const PAR_NEW: Generation = generation("ParNew", "par new generation", None);
const PS_YOUNG: Generation = generation("PSYoungGen", "PSYoungGen", None);
const TENURED: Generation = generation("Tenured", "tenured generation", Some(" the space"));
const PAR_OLD: Generation = generation("ParOldGen", "ParOldGen", Some("object space"));
const PS_OLD: Generation = generation("PSOldGen", "PSOldGen", Some("object space"));
const CMS: Generation = generation("CMS", "concurrent mark-sweep generation", None);

/// How a policy's log reads.
pub struct Family {
    /// The word after `Using`.
    pub name: &'static str,
    pub is_jdk8: bool,
    pub is_g1: bool,
    /// The young and the old one, if it has HotSpot's.
    pub generations: Option<[Generation; 2]>,
}

impl Family {
    /// Goes by the selection flags, so a policy that has none is logged under its own name.
    pub fn of(policy: &PolicySpec) -> Self {
        let has = |switch| policy.has_switch(switch);
        let young = if has("UseParNewGC") { PAR_NEW } else { DEF_NEW };
        let (name, generations) = match () {
            () if has("UseG1GC") => ("G1", None),
            () if has("UseParallelOldGC") => ("Parallel", Some([PS_YOUNG, PAR_OLD])),
            () if has("UseParallelGC") => ("Parallel", Some([PS_YOUNG, PS_OLD])),
            () if has("UseConcMarkSweepGC") => ("CMS", Some([young, CMS])),
            () if has("UseSerialGC") || has("UseParNewGC") => ("Serial", Some([young, TENURED])),
            () => (policy.name, None),
        };
        Self { name, is_jdk8: has("UseConcMarkSweepGC") || has("UseParNewGC"), is_g1: has("UseG1GC"), generations }
    }

    /// The cause of a pause of this `kind`.
    pub fn cause(&self, cause: Cause, kind: Kind) -> &'static str {
        match (cause, kind) {
            (Cause::Explicit, _) => "System.gc()",
            (Cause::Stress, Kind::Full) => "FullGCAlot",
            (Cause::Stress, _) => "ScavengeAlot",
            (_, Kind::Full) if self.is_g1 => "G1 Compaction Pause",
            (Cause::HumongousAllocation, _) => "G1 Humongous Allocation",
            _ if self.is_g1 => "G1 Evacuation Pause",
            _ => "Allocation Failure",
        }
    }
}

/// `name` with a capital at the start of each word.
pub fn title(name: &str) -> String {
    let capitalise = |word: &str| {
        let mut letters = word.chars();
        letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect::<String>()
    };
    name.split(' ').map(capitalise).collect::<Vec<_>>().join(" ")
}
