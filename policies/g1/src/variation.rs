//! The decisions that a [variation](gclab_engine::collector::Variation) of G1 may replace.
//!
//! Invariant: no replacement can lose an object. The worst that it can cause is a long pause or a full collection.

use crate::G1;
use crate::options::{PREDICTOR_OPTIONS, THRESHOLD_OPTIONS};
use crate::prediction::Predictor;
use crate::sizing::CollectionSetRule;
use gclab_engine::ConfigError;
use gclab_engine::options::Options;

impl G1 {
    /// Plans pauses with `predictor`, and refuses the options that choose a built-in one.
    pub fn set_predictor(&mut self, options: &Options, predictor: impl Predictor + 'static) -> Result<(), ConfigError> {
        options.refuse_given(&PREDICTOR_OPTIONS, "with this policy's own predictor")?;
        self.state.lock().planner.set_predictor(Box::new(predictor));
        self.size_young(&mut self.state.lock(), 0.0);
        Ok(())
    }

    /// Chooses the old regions of mixed pauses by `rule`.
    pub fn set_collection_set_rule(&mut self, rule: impl CollectionSetRule + 'static) {
        self.state.lock().planner.set_rule(Box::new(rule));
    }

    /// Starts a cycle when `is_due(tenured words, heap words)` says so, and refuses the marking threshold's options. It
    /// is asked after each young pause between cycles, and before a humongous allocation.
    pub fn set_trigger(
        &mut self,
        options: &Options,
        is_due: impl FnMut(usize, usize) -> bool + Send + 'static,
    ) -> Result<(), ConfigError> {
        options.refuse_given(&THRESHOLD_OPTIONS, "with this policy's own trigger")?;
        self.state.lock().own_trigger = Some(Box::new(is_due));
        Ok(())
    }
}
