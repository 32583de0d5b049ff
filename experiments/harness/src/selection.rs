//! How HotSpot's selection flags choose a policy.
//!
//! Invariant: every policy has a position on every selection switch: the one that it declares, or else off. A policy
//! is chosen only if it agrees with every switch that the user gave.

use crate::{RegisteredPolicy, Registry};
use gclab_engine::ConfigError;
use std::collections::BTreeMap;

/// Positions of switches, by name.
pub(crate) type Switches<'a> = BTreeMap<&'a str, bool>;

/// Reads `-XX:+Name` or `-XX:-Name`.
pub(crate) fn parse_switch(flag: &str) -> Option<(&str, bool)> {
    let position = |prefix, is_on| Some((flag.strip_prefix(prefix)?, is_on));
    position("-XX:+", true).or_else(|| position("-XX:-", false))
}

pub(crate) fn switches(flags: &[&'static str]) -> Switches<'static> {
    let parse = |flag| parse_switch(flag).unwrap_or_else(|| panic!("`{flag}` is not -XX:+Name or -XX:-Name"));
    flags.iter().copied().map(parse).collect()
}

fn spell(switches: &Switches) -> Vec<String> {
    switches.iter().map(|(name, &is_on)| format!("-XX:{}{name}", if is_on { '+' } else { '-' })).collect()
}

/// The name under which a policy is registered, and the flags that choose it.
///
/// ```
/// gclab_harness::PolicySpec::new("cms", "ParNew and concurrent mark-sweep")
///     .selected_by(&["-XX:+UseConcMarkSweepGC"])
///     .implying(&["-XX:+UseParNewGC"]);
/// ```
#[derive(Clone, Debug)]
pub struct PolicySpec {
    /// The word after `--policy`.
    pub name: &'static str,
    /// One line on what it does.
    pub summary: &'static str,
    required: Switches<'static>,
    implied: Switches<'static>,
    pub(crate) heap_factor: u64,
    pub(crate) reclaims: bool,
}

impl PolicySpec {
    /// A policy that is chosen by name only.
    pub fn new(name: &'static str, summary: &'static str) -> Self {
        Self { name, summary, required: Switches::new(), implied: Switches::new(), heap_factor: 1, reclaims: true }
    }

    /// These switches, given together, choose it too. If the policy also declares one as an option, it is set.
    pub fn selected_by(self, flags: &[&'static str]) -> Self {
        Self { required: switches(flags), ..self }
    }

    /// These switches hold for it, whether or not they are given.
    pub fn implying(self, flags: &[&'static str]) -> Self {
        Self { implied: switches(flags), ..self }
    }

    /// The conformance kit gives its workloads this many times their recommended heap, such as 2 for a semispace.
    pub fn needing_heap(self, heap_factor: u64) -> Self {
        Self { heap_factor, ..self }
    }

    /// The conformance kit leaves out the cases that need memory to be reused.
    pub fn never_reclaiming(self) -> Self {
        Self { reclaims: false, ..self }
    }

    /// The flags that choose it.
    pub fn selection_flags(&self) -> Vec<String> {
        spell(&self.required)
    }

    /// Whether the selection switch `name`, such as `UseParNewGC`, is on for it.
    pub fn has_switch(&self, name: &str) -> bool {
        self.positions().any(|position| position == (name, true))
    }

    pub(crate) fn positions(&self) -> impl Iterator<Item = (&'static str, bool)> {
        self.required.iter().chain(&self.implied).map(|(&name, &is_on)| (name, is_on))
    }

    fn agrees_with(&self, given: &Switches) -> bool {
        given.iter().all(|(&name, &is_on)| self.has_switch(name) == is_on)
    }

    fn is_selected_by(&self, given: &Switches) -> bool {
        !self.required.is_empty() && includes(given, &self.required) && self.agrees_with(given)
    }
}

fn includes(whole: &Switches, part: &Switches) -> bool {
    part.iter().all(|(name, is_on)| whole.get(name) == Some(is_on))
}

impl Registry {
    /// The names of all switches that take part in choosing a policy.
    pub(crate) fn selection_switches(&self) -> impl Iterator<Item = &'static str> {
        let declared = self.policies().iter().flat_map(|policy| policy.spec.positions()).map(|(name, _)| name);
        declared.chain(self.forbidden.iter().flat_map(|(switches, _)| switches.keys().copied()))
    }

    /// The policy that a name, switches, both or neither choose. Switches refine a name: `cms` with
    /// `-XX:+CMSIncrementalMode` is the policy that both their flags select.
    pub(crate) fn select(&self, name: Option<&str>, given: &Switches) -> Result<&RegisteredPolicy, ConfigError> {
        let selected = |switches: &Switches| {
            if let Some((forbidden, reason)) = self.forbidden.iter().find(|(flags, _)| includes(switches, flags)) {
                return Err(ConfigError(format!("{} cannot be used: {reason}", spell(forbidden).join(" with "))));
            }
            let candidates = self.policies().iter().filter(|policy| policy.spec.is_selected_by(switches));
            Ok(candidates.max_by_key(|policy| policy.spec.required.len()))
        };
        if let (None, Some(policy)) = (name, selected(given)?) {
            return Ok(policy);
        }
        let base = name.map_or_else(|| self.default_policy(), |name| self.policy(name))?;
        if base.spec.agrees_with(given) {
            return Ok(base);
        }
        let mut refined = given.clone();
        refined.extend(&base.spec.required);
        let can_refine = !base.spec.required.is_empty() && includes(&refined, given);
        let found = if can_refine { selected(&refined)? } else { None };
        found.ok_or_else(|| self.conflict(name, given))
    }

    fn conflict(&self, name: Option<&str>, given: &Switches) -> ConfigError {
        let asked: Vec<_> = name.map(|name| format!("--policy {name}")).into_iter().chain(spell(given)).collect();
        let selectable = self.policies().iter().map(|policy| &policy.spec).filter(|spec| !spec.required.is_empty());
        let choices: String =
            selectable.map(|spec| format!("\n  {} ({})", spec.selection_flags().join(" "), spec.name)).collect();
        ConfigError(format!("no policy is chosen by {}; the choices are:{choices}", asked.join(" with ")))
    }
}
