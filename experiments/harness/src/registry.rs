//! The policies and workloads that a binary knows.
//!
//! Invariant: the builder carries them as types, and only [`RegistryBuilder::build`] instantiates code. So the crate
//! that calls it compiles each workload once per barrier type, wherever either came from.

use crate::conformance::HardCase;
use crate::measure::measure;
use crate::record::RunRecord;
use crate::selection::{Switches, switches};
use crate::torture::{Program, Tally};
use crate::{Journal, PolicySpec, Run};
use gclab_engine::barrier::Barrier;
use gclab_engine::collector::Policy;
use gclab_engine::options::{Declaration, Options};
use gclab_engine::{ConfigError, Heap, HeapConfig, nearest};
use gclab_workloads::{Description, Failure, Outcome, Params, Workload, drive};
use std::marker::PhantomData;

/// Every policy and workload, ready to run in any pairing.
pub struct Registry {
    policies: Vec<RegisteredPolicy>,
    workloads: Vec<Description>,
    default: Option<&'static str>,
    pub(crate) forbidden: Vec<(Switches<'static>, &'static str)>,
}

/// A policy, with every workload compiled for its barrier.
pub struct RegisteredPolicy {
    /// Its name, summary and selection flags.
    pub spec: PolicySpec,
    options: Options,
    pub(crate) check: fn(&HeapConfig) -> Result<Options, ConfigError>,
    pub(crate) execute: fn(&Run) -> Result<(RunRecord, Journal), ConfigError>,
    pub(crate) hard_case: fn(HardCase, HeapConfig) -> Result<(), String>,
    pub(crate) torture: fn(Program, HeapConfig) -> Result<Tally, String>,
}

impl RegisteredPolicy {
    fn new<P: Policy, Ws: Workloads>(spec: PolicySpec) -> Self {
        let mut options = Options::new(P::options());
        for (name, is_on) in spec.positions() {
            if options.declaration(name).is_some() {
                options.set(name, &is_on.to_string()).expect("an option that selects a policy is a switch");
            }
        }
        let execute = |run: &Run| {
            Ok(match run.config.instruments.census {
                false => perform::<Ws, _>(run, &Heap::new::<P>(run.config.clone())?),
                true => perform::<Ws, _>(run, &Heap::counting::<P>(run.config.clone())?),
            })
        };
        let hard_case = |case: HardCase, config| {
            case.run(&Heap::new::<P>(config).map_err(|error| error.0)?).map_err(|failure| failure.to_string())
        };
        let torture = |program: Program, config| {
            program.run(&Heap::new::<P>(config).map_err(|error| error.0)?).map_err(|failure| failure.to_string())
        };
        Self { spec, options, check: HeapConfig::check::<P>, execute, hard_case, torture }
    }

    /// Its options, the heap sizes included.
    pub fn declared(&self) -> &[Declaration] {
        self.options.declared()
    }

    /// Whether it has an option of this name.
    pub fn declares(&self, name: &str) -> bool {
        self.options.declaration(name).is_some()
    }

    /// Its options before any flag is applied.
    pub fn options(&self) -> Options {
        self.options.clone()
    }
}

fn perform<Ws: Workloads, B: Barrier>(run: &Run, heap: &Heap<B>) -> (RunRecord, Journal) {
    measure(run, heap, Ws::drive(run.workload.name, heap, &run.params))
}

impl Registry {
    /// Starts with no policy and no workload.
    pub fn builder() -> RegistryBuilder<(), ()> {
        RegistryBuilder { specs: Vec::new(), default: None, forbidden: Vec::new(), types: PhantomData }
    }

    /// Every policy, in the order of registration.
    pub fn policies(&self) -> &[RegisteredPolicy] {
        &self.policies
    }

    /// Every workload, in the order of registration.
    pub fn workloads(&self) -> &[Description] {
        &self.workloads
    }

    /// The policy of this name.
    pub fn policy(&self, name: &str) -> Result<&RegisteredPolicy, ConfigError> {
        find("policy", name, &self.policies, |policy| policy.spec.name)
    }

    /// The policy of a run that chooses none.
    pub fn default_policy(&self) -> Result<&RegisteredPolicy, ConfigError> {
        let first = || self.policies.first().ok_or_else(|| ConfigError("no policy is registered".into()));
        self.default.map_or_else(first, |name| self.policy(name))
    }

    /// The workload of this name.
    pub fn workload(&self, name: &str) -> Result<&Description, ConfigError> {
        find("workload", name, &self.workloads, |workload| workload.name)
    }
}

fn find<'a, T>(kind: &str, name: &str, all: &'a [T], name_of: fn(&T) -> &'static str) -> Result<&'a T, ConfigError> {
    all.iter().find(|item| name_of(item) == name).ok_or_else(|| {
        let names: Vec<_> = all.iter().map(name_of).collect();
        let nearest = nearest(name, names.iter().copied()).unwrap_or("none");
        ConfigError(format!("there is no {kind} `{name}`; the nearest is {nearest} (of {})", names.join(", ")))
    })
}

/// A [`Registry`] in the making.
pub struct RegistryBuilder<Ps, Ws> {
    specs: Vec<PolicySpec>,
    default: Option<&'static str>,
    forbidden: Vec<(Switches<'static>, &'static str)>,
    types: PhantomData<(Ps, Ws)>,
}

impl<Ps: Policies, Ws: Workloads> RegistryBuilder<Ps, Ws> {
    /// Adds the policy `P`.
    ///
    /// # Panics
    /// If its name is taken.
    pub fn policy<P: Policy>(mut self, spec: PolicySpec) -> RegistryBuilder<(Ps, P), Ws> {
        assert!(self.specs.iter().all(|other| other.name != spec.name), "two policies are called {}", spec.name);
        self.specs.push(spec);
        self.retyped()
    }

    /// Adds the workload `W`.
    ///
    /// # Panics
    /// If its name is taken.
    pub fn workload<W: Workload>(self) -> RegistryBuilder<Ps, (Ws, W)> {
        assert!(Ws::describe().iter().all(|other| other.name != W::NAME), "two workloads are called {}", W::NAME);
        self.retyped()
    }

    /// Names the policy of a run that chooses none. Otherwise it is the first.
    pub fn default_policy(self, name: &'static str) -> Self {
        Self { default: Some(name), ..self }
    }

    /// Refuses these selection flags together, and says why.
    pub fn forbid(mut self, flags: &[&'static str], reason: &'static str) -> Self {
        self.forbidden.push((switches(flags), reason));
        self
    }

    /// Compiles every workload for every barrier, in the calling crate.
    pub fn build(self) -> Registry {
        let Self { specs, default, forbidden, .. } = self;
        Registry { policies: Ps::register::<Ws>(specs), workloads: Ws::describe(), default, forbidden }
    }

    fn retyped<Qs, Vs>(self) -> RegistryBuilder<Qs, Vs> {
        RegistryBuilder { specs: self.specs, default: self.default, forbidden: self.forbidden, types: PhantomData }
    }
}

impl<Ps: Policies, Ws: Workloads> From<RegistryBuilder<Ps, Ws>> for Registry {
    fn from(builder: RegistryBuilder<Ps, Ws>) -> Self {
        builder.build()
    }
}

/// A list of policy types, as [`RegistryBuilder::policy`] makes it.
pub trait Policies {
    #[doc(hidden)]
    fn register<Ws: Workloads>(specs: Vec<PolicySpec>) -> Vec<RegisteredPolicy>;
}

impl Policies for () {
    fn register<Ws: Workloads>(_: Vec<PolicySpec>) -> Vec<RegisteredPolicy> {
        Vec::new()
    }
}

impl<Earlier: Policies, P: Policy> Policies for (Earlier, P) {
    fn register<Ws: Workloads>(mut specs: Vec<PolicySpec>) -> Vec<RegisteredPolicy> {
        let spec = specs.pop().expect("each policy was added with its spec");
        let mut all = Earlier::register::<Ws>(specs);
        all.push(RegisteredPolicy::new::<P, Ws>(spec));
        all
    }
}

/// A list of workload types, as [`RegistryBuilder::workload`] makes it.
pub trait Workloads {
    #[doc(hidden)]
    fn describe() -> Vec<Description>;
    #[doc(hidden)]
    fn drive<B: Barrier>(name: &str, heap: &Heap<B>, params: &Params) -> Result<Outcome, Failure>;
}

impl Workloads for () {
    fn describe() -> Vec<Description> {
        Vec::new()
    }

    fn drive<B: Barrier>(name: &str, _: &Heap<B>, _: &Params) -> Result<Outcome, Failure> {
        panic!("{name} is not in the registry of this run's policy")
    }
}

impl<Earlier: Workloads, W: Workload> Workloads for (Earlier, W) {
    fn describe() -> Vec<Description> {
        let mut all = Earlier::describe();
        all.push(Description::of::<W>());
        all
    }

    fn drive<B: Barrier>(name: &str, heap: &Heap<B>, params: &Params) -> Result<Outcome, Failure> {
        if name == W::NAME { drive::<W, B>(heap, params) } else { Earlier::drive(name, heap, params) }
    }
}
