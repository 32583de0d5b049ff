//! Turns HotSpot's flags into a policy and its options.
//!
//! Invariant: every flag chooses the policy, sets one of its options, states what already holds, or is refused by name.

use crate::selection::{Switches, parse_switch};
use crate::{RegisteredPolicy, Registry};
use gclab_engine::options::Options;
use gclab_engine::{ConfigError, nearest};

/// Flags that end in their value, and the options that they set.
const SHORTHANDS: &[(&str, &[&str])] = &[
    ("-Xms", &["InitialHeapSize"]),
    ("-Xmx", &["MaxHeapSize"]),
    ("-Xmn", &["NewSize", "MaxNewSize"]),
    ("--heap=", &["InitialHeapSize", "MaxHeapSize"]),
    ("--young=", &["NewSize", "MaxNewSize"]),
    ("--gc-threads=", &["ParallelGCThreads"]),
];

/// What holds for a policy that does not declare the option: its name, its value, and the same in words.
const FACTS: &[(&str, &str, &str)] = &[
    ("ParallelGCThreads", "1", "pauses have one worker"),
    ("UseAdaptiveSizePolicy", "false", "no size policy runs"),
    ("UnlockExperimentalVMOptions", "true", "no option is locked"),
    ("UnlockDiagnosticVMOptions", "true", "no option is locked"),
    ("AlwaysPreTouch", "true", "the heap is always pre-touched"),
    ("UseTransparentHugePages", "true", "huge pages are always asked for"),
    ("UseCompressedOops", "true", "references have 32 bits"),
    ("UseCompactObjectHeaders", "true", "headers have 8 bytes"),
    ("ObjectAlignmentInBytes", "8", "objects are aligned to 8 bytes"),
    ("UseTLAB", "true", "threads allocate from their own buffers"),
    ("DisableExplicitGC", "false", "explicit collections always run"),
    ("ExplicitGCInvokesConcurrent", "false", "explicit collections stop the world"),
    ("UseGCOverheadLimit", "false", "there is no overhead limit"),
    ("ResizePLAB", "false", "copy buffers have one size"),
    ("ScavengeBeforeFullGC", "false", "no scavenge comes before an explicit collection"),
    ("UseNUMA", "false", "memory is not placed by node"),
    ("UsePerfData", "false", "there are no JVM performance counters"),
    ("UseBiasedLocking", "false", "objects have no locks"),
];

/// HotSpot's options that have nothing to act on: parts of their names, and why.
const ABSENT: &[(&[&str], &str)] = &[
    (&["SoftRefLRUPolicy", "ParallelRefProc"], "there are no soft, final or phantom references"),
    (&["G1UpdateBufferSize", "G1RSetUpdating"], "G1 has two card tables, and no card queues"),
    (&["Metaspace", "PermSize", "ClassUnloading"], "there are no classes, so no metaspace or permanent generation"),
    (&["PrintGC", "PrintTenuring", "PrintHeapAtGC", "GCLog", "-Xlog", "-verbose:gc"], "--log FILE writes the GC log"),
];

fn absent(name: &str) -> Option<String> {
    ABSENT.iter().find(|(parts, _)| parts.iter().any(|part| name.contains(part))).map(|(_, why)| (*why).into())
}

/// One option's value, and the flag that gave it.
struct Setting<'a> {
    flag: &'a str,
    name: &'a str,
    value: &'a str,
}

/// The options that `flag` sets; none if it has no known form.
fn settings_of(flag: &str) -> Vec<Setting<'_>> {
    if let Some((name, is_on)) = parse_switch(flag) {
        return vec![Setting { flag, name, value: if is_on { "true" } else { "false" } }];
    }
    if let Some((name, value)) = flag.strip_prefix("-XX:").and_then(|rest| rest.split_once('=')) {
        return vec![Setting { flag, name, value }];
    }
    let shorthand = SHORTHANDS.iter().find_map(|(prefix, names)| Some((flag.strip_prefix(prefix)?, names)));
    shorthand.map_or(Vec::new(), |(value, names)| names.iter().map(|name| Setting { flag, name, value }).collect())
}

impl Registry {
    /// The policy that a name and flags choose, and its options with those flags applied. Of two values for one
    /// option, the later holds. All flags that cannot be honoured are refused in one message.
    pub fn configure(
        &self,
        policy: Option<&str>,
        flags: &[impl AsRef<str>],
    ) -> Result<(&RegisteredPolicy, Options), ConfigError> {
        let (mut switches, mut settings, mut problems) = (Switches::new(), Vec::new(), Vec::new());
        for flag in flags.iter().map(AsRef::as_ref) {
            match (parse_switch(flag).filter(|(name, _)| self.is_selection_switch(name)), settings_of(flag)) {
                (Some((name, is_on)), _) => _ = switches.insert(name, is_on),
                (None, none) if none.is_empty() => problems.push((flag, self.malformed(flag))),
                (None, some) => settings.extend(some),
            }
        }
        let policy = self.select(policy, &switches)?;
        let mut options = policy.options();
        for (at, setting @ &Setting { flag, name, value }) in settings.iter().enumerate() {
            let problem = if options.declaration(name).is_some() && !self.is_selection_switch(name) {
                options.set(name, value).err().map(|error| error.0)
            } else if settings[at + 1..].iter().all(|later| later.name != name) {
                self.undeclared(policy, setting)
            } else {
                None
            };
            if problems.iter().all(|(earlier, _)| *earlier != flag) {
                problems.extend(problem.map(|problem| (flag, problem)));
            }
        }
        let described = |(flag, problem): &(&str, String)| {
            let repeated = format!("{}: ", flag.trim_start_matches("-XX:"));
            format!("{flag}: {}", problem.trim_start_matches(&repeated))
        };
        let problems: Vec<_> = problems.iter().map(described).collect();
        match &problems[..] {
            [] => Ok((policy, options)),
            [only] => Err(ConfigError(only.clone())),
            all => Err(ConfigError(format!("{} flags cannot be honoured:\n  {}", all.len(), all.join("\n  ")))),
        }
    }

    fn is_selection_switch(&self, name: &str) -> bool {
        self.selection_switches().any(|switch| switch == name)
    }

    /// Why a setting of an option that `policy` lacks is refused, unless it states what holds.
    fn undeclared(&self, policy: &RegisteredPolicy, &Setting { name, value, .. }: &Setting) -> Option<String> {
        let own_name = policy.spec.name;
        if self.is_selection_switch(name) {
            return Some(format!("this switch chooses a policy; write -XX:+{name} or -XX:-{name}"));
        }
        let owners = self.policies().iter().filter(|other| other.declares(name)).map(|other| other.spec.name);
        let owners = owners.collect::<Vec<_>>().join(", ");
        match FACTS.iter().find(|(fact, ..)| *fact == name) {
            Some((_, holds, _)) if *holds == value => None,
            Some((.., reason)) if owners.is_empty() => Some(format!("on {own_name}, {reason}")),
            Some((.., reason)) => Some(format!("on {own_name}, {reason}; {name} is an option of {owners}")),
            None if owners.is_empty() => {
                absent(name).or_else(|| Some(format!("no such option; the nearest is {}", self.nearest_option(name))))
            }
            None => Some(format!("{name} is an option of {owners}, not of {own_name}")),
        }
    }

    fn malformed(&self, flag: &str) -> String {
        let Some(name) = flag.strip_prefix("-XX:") else {
            let forms = "no such flag; there are -Xms, -Xmx, -Xmn, -XX:+Name, -XX:-Name and -XX:Name=value";
            return absent(flag).unwrap_or(forms.into());
        };
        format!("write -XX:+Name, -XX:-Name or -XX:Name=value; the nearest name is {}", self.nearest_option(name))
    }

    fn nearest_option<'a>(&self, name: &'a str) -> &'a str {
        let declared = self.policies().iter().flat_map(|policy| policy.declared()).map(|option| option.name);
        let known = declared.chain(self.selection_switches()).chain(FACTS.iter().map(|(name, ..)| *name));
        nearest(name, known).unwrap_or(name)
    }
}
