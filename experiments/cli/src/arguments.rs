//! The arguments that describe a run, for every command that takes them.
//!
//! Invariant: HotSpot's flags and their long forms reach the harness in the order typed, so that the last one holds.

use clap::{Arg, ArgAction, ArgMatches, Args, FromArgMatches};
use gclab_engine::Instruments;
use gclab_engine::options::parse_size;
use gclab_engine::os::{Nodes, Spread};
use gclab_harness::{Cpus, RunRequest};
use std::ffi::OsString;

const HOTSPOT_FLAG: &str = "hotspot-flag";
/// Each one's name, placeholder and help.
const LONG_FORMS: [(&str, &str, &str); 3] = [
    ("heap", "SIZE", "Heap size, as -Xms with -Xmx [default: the workload's recommendation]"),
    ("young", "SIZE", "Size of the young generation, as -Xmn [default: the policy's rule]"),
    ("gc-threads", "N", "Workers in a pause, as -XX:ParallelGCThreads"),
];

/// A workload, a policy, and how to run them.
#[derive(Args)]
pub struct RunArguments {
    /// The workload's name, or a heap dump (.hprof or .hprof.gz)
    workload: String,
    /// Its settings, such as size=small or threads=2
    #[arg(value_name = "KEY=VALUE")]
    keys: Vec<String>,
    #[command(flatten)]
    setting: Setting,
}

/// A policy, and how to run it.
#[derive(Args)]
#[command(after_help = "HotSpot's flags may stand anywhere: -Xms, -Xmx, -Xmn, -XX:+Name, -XX:-Name, -XX:Name=value.\n\
    `gclab list NAME` shows a workload's keys or a policy's options.")]
pub struct Setting {
    /// The collector; HotSpot's selection flags choose one too
    #[arg(long, value_name = "NAME", overrides_with = "policy")]
    policy: Option<String>,
    #[command(flatten)]
    flags: Flags,
    /// Use N of the allowed CPUs, physical cores first [default: all]
    #[arg(long, value_name = "N", overrides_with = "cpus")]
    cpus: Option<usize>,
    /// Use these CPUs, such as 0,2-3
    #[arg(long, value_name = "LIST", value_parser = Cpus::parse_list, conflicts_with = "cpus")]
    cpu_list: Option<Cpus>,
    /// Fill one NUMA node first (compact), or take cores from each in turn (spread)
    #[arg(long, value_name = "HOW", default_value = "compact", conflicts_with = "cpu_list")]
    placement: Spread,
    /// Check the heap around every collection
    #[arg(long)]
    verify: bool,
    /// Collect whenever this much has been allocated, such as 64k
    #[arg(long, value_name = "SIZE", value_parser = parse_size)]
    stress: Option<u64>,
    /// Put the heap and its tables on NUMA nodes: interleave, local or node:N [default: where first touched]
    #[arg(long, value_name = "WHERE")]
    memory: Option<Nodes>,
    /// Read perf-event counters for each worker in each phase
    #[arg(long)]
    counters: bool,
    /// An untimed run: trace true reachability for promptness and floating garbage, and count barrier slow paths
    #[arg(long)]
    census: bool,
}

impl RunArguments {
    /// The run that they ask for.
    pub fn request(&self) -> RunRequest {
        self.setting.request(&self.workload, self.keys.clone())
    }
}

impl Setting {
    /// The run of `workload` in this setting.
    pub fn request(&self, workload: &str, keys: Vec<String>) -> RunRequest {
        RunRequest {
            workload: workload.to_owned(),
            keys,
            directory: Default::default(),
            policy: self.policy.clone(),
            flags: self.flags.0.clone(),
            cpus: self.cpu_list.clone().or(self.cpus.map(Cpus::Count)).unwrap_or_default(),
            spread: self.placement,
            verify: self.verify,
            stress_bytes: self.stress,
            instruments: Instruments {
                memory: self.memory,
                counters: self.counters,
                census: self.census,
                lockstep: None,
            },
        }
    }
}

/// HotSpot's flags and their long forms, as [`RunRequest::flags`] takes them.
pub struct Flags(pub Vec<String>);

impl Args for Flags {
    fn augment_args(command: clap::Command) -> clap::Command {
        let repeatable = |name| Arg::new(name).long(name).action(ArgAction::Append);
        let long_forms =
            LONG_FORMS.map(|(name, placeholder, help)| repeatable(name).value_name(placeholder).help(help));
        command.args(long_forms).arg(repeatable(HOTSPOT_FLAG).hide(true))
    }

    fn augment_args_for_update(command: clap::Command) -> clap::Command {
        Self::augment_args(command)
    }
}

impl FromArgMatches for Flags {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let mut flags = std::collections::BTreeMap::new();
        for name in LONG_FORMS.map(|(name, ..)| name).into_iter().chain([HOTSPOT_FLAG]) {
            let spell = |value: &String| if name == HOTSPOT_FLAG { value.clone() } else { format!("--{name}={value}") };
            let values = matches.get_many(name).into_iter().flatten().map(spell);
            flags.extend(matches.indices_of(name).into_iter().flatten().zip(values));
        }
        Ok(Self(flags.into_values().collect()))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        *self = Self::from_arg_matches(matches)?;
        Ok(())
    }
}

/// Clap would read `-Xmx1g` as a cluster of short options. For a command that has [`Flags`], each such word becomes
/// the value of a hidden long option.
pub fn wrap_hotspot_flags(commands: &clap::Command, words: Vec<OsString>) -> Vec<OsString> {
    let command = words.first().and_then(|name| commands.find_subcommand(name));
    let takes_flags = command.is_some_and(|command| command.get_arguments().any(|arg| arg.get_id() == HOTSPOT_FLAG));
    let is_flag = |word: &&str| matches!(word.as_bytes(), [b'-', letter, _, ..] if letter.is_ascii_alphabetic());
    let wrap = |word: OsString| match word.to_str().filter(is_flag) {
        Some(flag) if takes_flags => format!("--{HOTSPOT_FLAG}={flag}").into(),
        _ => word,
    };
    words.into_iter().map(wrap).collect()
}
