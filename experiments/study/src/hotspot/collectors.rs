//! The flags that choose each of HotSpot's collectors, give it its best showing, and make it log its pauses.

use super::log::{self, Format};

/// The GC log's name, in the JVM's working folder.
pub const LOG: &str = "gc.log";
pub const UNLOCK: [&str; 2] = ["-XX:+UnlockExperimentalVMOptions", "-XX:+UnlockDiagnosticVMOptions"];
const TUNING: [&str; 3] = ["-XX:+AlwaysPreTouch", "-XX:+UseTransparentHugePages", "-XX:-UsePerfData"];

/// A major version of the JDK.
pub struct Release {
    pub major: &'static str,
    pub log: Format,
    tuning: &'static str,
    collectors: &'static [(&'static str, &'static str)],
}

pub static RELEASES: [Release; 2] = [
    Release {
        major: "8",
        log: log::JDK_8,
        tuning: "-XX:-UseBiasedLocking",
        collectors: &[
            ("serial", "-XX:+UseSerialGC"),
            ("parallel", "-XX:+UseParallelGC -XX:+UseParallelOldGC"),
            ("cms", "-XX:+UseConcMarkSweepGC -XX:+UseParNewGC"),
            ("icms", "-XX:+UseConcMarkSweepGC -XX:+UseParNewGC -XX:+CMSIncrementalMode"),
            ("g1", "-XX:+UseG1GC"),
        ],
    },
    Release {
        major: "25",
        log: log::JDK_25,
        tuning: "-XX:+UseCompactObjectHeaders",
        collectors: &[
            ("serial", "-XX:+UseSerialGC"),
            ("parallel", "-XX:+UseParallelGC"),
            ("g1", "-XX:+UseG1GC"),
            ("zgc", "-XX:+UseZGC"),
            ("shenandoah", "-XX:+UseShenandoahGC"),
        ],
    },
];

impl Release {
    /// A study's own flags come after these, and so override them.
    pub fn flags(&self, collector: &str) -> Result<Vec<String>, String> {
        let Some((_, choice)) = self.collectors.iter().find(|(name, _)| *name == collector) else {
            let names = Vec::from_iter(self.collectors.iter().map(|(name, _)| *name)).join(", ");
            return Err(format!("hotspot{} has no collector `{collector}`; it has {names}", self.major));
        };
        Ok(UNLOCK.into_iter().chain(choice.split(' ')).chain(TUNING).chain([self.tuning]).map(str::to_owned).collect())
    }

    /// The least logging that tells the pauses apart, since printing lengthens them.
    pub fn log_flags(&self, policy: &str) -> Vec<String> {
        if self.major != "8" {
            let tags = if policy.ends_with(":zgc") { "gc+phases" } else { "gc+promotion" };
            return vec![format!("-Xlog:gc,{tags},safepoint:file={LOG}:uptime:filecount=0")];
        }
        let detail = if policy.ends_with(":g1") { "-XX:+PrintGC" } else { "-XX:+PrintGCDetails" };
        let flags = [&format!("-Xloggc:{LOG}"), detail, "-XX:+PrintGCTimeStamps", "-XX:+PrintGCApplicationStoppedTime"];
        flags.map(str::to_owned).into()
    }
}
