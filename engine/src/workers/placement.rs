//! Which CPU each thread gets.
//!
//! Invariant: threads that run at the same time have a CPU each while they fit, and the rest float, always within
//! the heap's CPUs. What is recorded is what the kernel reported back, not what was asked for.

use crate::sync::Mutex;
use crate::{ConfigError, os};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// What a thread does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    /// Runs the program.
    Mutator,
    /// Helps in pauses. There is one per CPU, and the one that shares a CPU with the pause's leader sits it out.
    Worker,
    /// Collects beside the mutators.
    Background,
}

/// Where one thread ran.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ThreadPlacement {
    /// What it does.
    pub role: Role,
    /// Its number within that role.
    pub index: usize,
    /// The CPU that it is pinned to, or none if it floats.
    pub cpu: Option<usize>,
}

pub(crate) struct Placement {
    cpus: Vec<usize>,
    mutators: usize,
    seen: Mutex<BTreeMap<(Role, usize), Option<usize>>>,
}

impl Placement {
    pub fn new(cpus: Vec<usize>, mutators: usize) -> Result<Self, ConfigError> {
        let allowed = os::allowed_cpus();
        let problem =
            match cpus.iter().enumerate().find(|(at, cpu)| !allowed.contains(cpu) || cpus[..*at].contains(cpu)) {
                Some((_, cpu)) if allowed.contains(cpu) => format!("CPU {cpu} is listed twice"),
                Some((_, cpu)) => format!("CPU {cpu} is not allowed"),
                None if cpus.is_empty() => "no CPU is listed".to_owned(),
                None => return Ok(Self { cpus, mutators, seen: Mutex::default() }),
            };
        Err(ConfigError(format!("{problem}; this process may use {allowed:?}")))
    }

    pub fn cpus(&self) -> &[usize] {
        &self.cpus
    }

    /// The CPU due to a thread, if there is one for it.
    pub fn cpu_for(&self, role: Role, index: usize) -> Option<usize> {
        match role {
            // Pinning some of too many mutators would leave them waiting while another CPU idles.
            Role::Mutator if self.mutators > self.cpus.len() => None,
            Role::Mutator | Role::Worker => self.cpus.get(index).copied(),
            Role::Background => self.cpus.get(self.mutators + index).copied(),
        }
    }

    /// Moves the calling thread to its place, and records the outcome.
    pub fn seat(&self, role: Role, index: usize) {
        let own = self.cpu_for(role, index);
        // A background thread without a CPU of its own still keeps off the mutators' if it can.
        let spare = self.cpus.get(self.mutators..).filter(|spare| role == Role::Background && !spare.is_empty());
        let pinned = os::confine_thread(if own.is_some() { own.as_slice() } else { spare.unwrap_or(&self.cpus) });
        self.seen.lock().insert((role, index), pinned);
    }

    pub fn threads(&self) -> Vec<ThreadPlacement> {
        self.seen.lock().iter().map(|(&(role, index), &cpu)| ThreadPlacement { role, index, cpu }).collect()
    }
}
