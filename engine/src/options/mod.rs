//! Options, declared once by the policy that owns them.
//!
//! Invariant: an [`Options`] holds only declared names, each with a value of its type and within its range.

mod common;
mod declaration;
mod size;

pub use crate::mutator::rules::mutator_options;
pub use common::{
    CONC_GC_THREADS, EXPLICIT_GC_INVOKES_CONCURRENT, INITIAL_HEAP_SIZE, MARK_STACK_OPTIONS, MAX_HEAP_SIZE,
    PARALLEL_GC_THREADS, USE_COND_CARD_MARK, mark_stack_limit,
};
pub use declaration::{Declaration, Domain, Flag, FlagType, Unset, Value};
pub use size::{format_size, parse_size};

use crate::{ConfigError, nearest};
use std::collections::BTreeMap;

/// The options of one policy, with the values given so far.
#[derive(Clone, Debug)]
pub struct Options {
    declared: Vec<Declaration>,
    given: BTreeMap<&'static str, Value>,
    derived: BTreeMap<&'static str, Value>,
}

impl Options {
    /// The heap sizes and the options of `declared`. Of two with one name, the later one holds.
    pub fn new(declared: impl IntoIterator<Item = Declaration>) -> Self {
        let mut all = vec![INITIAL_HEAP_SIZE.0, MAX_HEAP_SIZE.0];
        for declaration in declared {
            all.retain(|earlier| earlier.name != declaration.name);
            all.push(declaration);
        }
        Self { declared: all, given: BTreeMap::new(), derived: BTreeMap::new() }
    }

    /// Every option, in the order of declaration.
    pub fn declared(&self) -> &[Declaration] {
        &self.declared
    }

    /// The declaration of `name`, if there is one.
    pub fn declaration(&self, name: &str) -> Option<&Declaration> {
        self.declared.iter().find(|declaration| declaration.name == name)
    }

    /// Sets `name` from text; a switch takes `true` or `false`. The last value set holds.
    pub fn set(&mut self, name: &str, text: &str) -> Result<(), ConfigError> {
        let Some(declaration) = self.declaration(name) else {
            let nearest = nearest(name, self.declared.iter().map(|declaration| declaration.name)).unwrap_or_default();
            return Err(ConfigError(format!("this policy has no option {name}; the nearest is {nearest}")));
        };
        self.given.insert(declaration.name, declaration.parse(text)?);
        Ok(())
    }

    /// Whether the user set `flag`.
    pub fn is_given<T>(&self, flag: &Flag<T>) -> bool {
        self.given.contains_key(flag.0.name)
    }

    /// Fails if any of `unused` was set to other than its default, since it would have no effect `when`.
    pub fn refuse_given(&self, unused: &[Declaration], when: &str) -> Result<(), ConfigError> {
        let is_set = |option: &&Declaration| {
            self.given.get(option.name).is_some_and(|value| Some(value) != option.default_value().as_ref())
        };
        match unused.iter().filter(is_set).map(|option| option.name).collect::<Vec<_>>().join(", ") {
            names if names.is_empty() => Ok(()),
            names => Err(ConfigError(format!("{names} would have no effect {when}"))),
        }
    }

    /// The value given for `flag`, or else its default: the policy's own if it declared one. Nobody can give a
    /// flag that the policy does not declare.
    pub fn get<T: FlagType>(&self, flag: &Flag<T>) -> T {
        let declaration = self.declaration(flag.0.name).unwrap_or(&flag.0);
        T::from_value(self.given.get(flag.0.name).or(declaration.default_value().as_ref()), declaration)
    }

    /// The value given for `flag`, or else `derived`, which is then recorded as the value that it had.
    pub fn resolve(&mut self, flag: &Flag<Option<u64>>, derived: u64) -> u64 {
        self.get(flag).unwrap_or_else(|| {
            self.derived.insert(flag.0.name, Value::Number(derived));
            derived
        })
    }

    /// The value of every option that has one, for the run record.
    pub fn values(&self) -> BTreeMap<String, Value> {
        let value = |declaration: &Declaration| {
            let set = self.given.get(declaration.name).or(self.derived.get(declaration.name));
            Some((declaration.name.to_owned(), set.cloned().or(declaration.default_value())?))
        };
        self.declared.iter().filter_map(value).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_later_declaration_changes_the_default_and_the_last_value_wins() {
        const RATIO: Flag<u64> = Flag::number("Ratio", 1..=9, 2, "");
        let mut options = Options::new([RATIO.0, Flag::number("Ratio", 1..=9, 5, "").0]);
        assert_eq!(options.get(&RATIO), 5);
        options.set("Ratio", "3").unwrap();
        options.set("Ratio", "4").unwrap();
        assert_eq!(options.get(&RATIO), 4);
        assert_eq!(options.set("Ratio", "10").unwrap_err().0, "Ratio=10: must be 1 to 9");
        assert!(options.set("Ration", "1").unwrap_err().0.ends_with("the nearest is Ratio"));
    }
}
