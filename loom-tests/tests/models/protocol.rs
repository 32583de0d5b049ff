//! What every model must show: the shipped code holds and reaches the outcomes expected, and each twin fails.

use gclab_loom::runtime::{Failure, Fault, Report, Search, Twin};
use std::collections::BTreeSet;

/// Fails the model unless `$holds`.
macro_rules! require {
    ($holds:expr, $($story:tt)*) => {
        if !$holds {
            gclab_loom::runtime::fail(format!($($story)*))
        }
    };
}
pub(crate) use require;

type Model = Box<dyn Fn(Search) -> Report>;

/// A protocol that has passed, and the twins caught so far.
pub struct Protocol {
    name: &'static str,
    search: Search,
    executions: usize,
    model: Model,
    twins: Vec<&'static str>,
}

impl Protocol {
    /// Checks the shipped code, which must reach exactly `outcomes`.
    pub fn holds(
        name: &'static str,
        preemptions: usize,
        model: impl Fn() -> &'static str + Copy + Send + Sync + 'static,
        outcomes: &[&'static str],
    ) -> Self {
        Self::holds_in(name, preemptions, move |search| search.run(model), outcomes)
    }

    /// Like [`Self::holds`], for a model that runs its own searches.
    pub fn holds_in(
        name: &'static str,
        preemptions: usize,
        model: impl Fn(Search) -> Report + 'static,
        outcomes: &[&'static str],
    ) -> Self {
        let deeper = std::env::var("GCLAB_LOOM_DEEPER").map_or(0, |more| more.parse().expect("GCLAB_LOOM_DEEPER"));
        let search = Search::new(preemptions + deeper);
        let report = model(search);
        if let Some(Failure::Violation(story) | Failure::Panic(story)) = &report.failure {
            panic!("{name} fails in execution {}:\n{story}", report.executions);
        }
        assert_eq!((report.failure, report.outcomes), (None, BTreeSet::from_iter(outcomes.iter().copied())), "{name}");
        Self { name, search, executions: report.executions, model: Box::new(model), twins: Vec::new() }
    }

    /// With `fault` in the calls of `method` from `file`, the model must fail with a message that contains `symptom`.
    pub fn twin(self, name: &'static str, site: (Fault, &'static str, &'static str), symptom: &str) -> Self {
        let (fault, method, file) = site;
        let report = (self.model)(Search { twin: Some(Twin { fault, method, file }), ..self.search });
        self.caught(name, report, symptom)
    }

    /// A twin that is a model of its own.
    pub fn variant(self, name: &'static str, model: impl FnOnce(Search) -> Report, symptom: &str) -> Self {
        let report = model(self.search);
        self.caught(name, report, symptom)
    }

    fn caught(mut self, name: &'static str, report: Report, symptom: &str) -> Self {
        match report.failure {
            Some(Failure::Violation(story) | Failure::Panic(story)) if story.contains(symptom) => self.twins.push(name),
            other => panic!("the twin `{name}` should fail with `{symptom}`, but gave {other:?}"),
        }
        self
    }

    /// Prints the protocol's row of the table.
    pub fn print(self) {
        let Self { name, search, executions, twins, .. } = self;
        assert!(!twins.is_empty(), "a model without a twin may be unable to fail");
        println!("\n| {name} | {} | {executions} | {} |", search.preemptions, twins.join("; "));
    }
}
