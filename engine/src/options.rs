//! Options, declared once by the policy that owns them.
//!
//! Invariant: an [`Options`] holds only declared names, each with a value of its type and within its range.

use crate::{ConfigError, nearest};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::fmt;
use std::marker::PhantomData;
use std::ops::RangeInclusive;

pub use crate::mutator::rules::mutator_options;

/// The heap's size at the start (`-Xms`).
pub const INITIAL_HEAP_SIZE: Flag<Option<u64>> =
    Flag::derived_size("InitialHeapSize", HEAP_SIZES, "MaxHeapSize", "Heap size at the start (-Xms)");
/// The size that the heap never exceeds (`-Xmx`).
pub const MAX_HEAP_SIZE: Flag<Option<u64>> =
    Flag::derived_size("MaxHeapSize", HEAP_SIZES, "the workload's recommendation", "Largest heap size (-Xmx)");
/// How many threads work in a pause.
pub const PARALLEL_GC_THREADS: Flag<Option<u64>> =
    Flag::derived("ParallelGCThreads", 1..=1024, "the CPUs up to 8, then 5 per 8", "Workers in a pause");

/// How many threads work in a concurrent phase.
pub const CONC_GC_THREADS: Flag<Option<u64>> =
    Flag::derived("ConcGCThreads", 1..=1024, "about a quarter of ParallelGCThreads", "Workers in a concurrent phase");
/// The limit on a concurrent marker's stack.
pub const MARK_STACK_SIZE: Flag<u64> =
    Flag::number("MarkStackSize", 2..=1 << 32, 4 << 20, "Entries that a concurrent worker's mark stack may hold");
const MARK_STACK_SIZE_MAX: Flag<Option<u64>> = Flag::derived(
    "MarkStackSizeMax",
    2..=1 << 32,
    "MarkStackSize",
    "Entries that it may grow to instead of overflowing",
);
/// Whether the card barrier tests a card before it dirties it.
pub const USE_COND_CARD_MARK: Flag<bool> = Flag::switch("UseCondCardMark", false, "Do not dirty a card that is dirty");
/// Whether an explicit collection only starts a cycle.
pub const EXPLICIT_GC_INVOKES_CONCURRENT: Flag<bool> =
    Flag::switch("ExplicitGCInvokesConcurrent", false, "An explicit collection starts a cycle instead of a full pause");

/// The options that [`mark_stack_limit`] reads.
pub const MARK_STACK_OPTIONS: [Declaration; 2] = [MARK_STACK_SIZE.0, MARK_STACK_SIZE_MAX.0];

/// The entries at which a concurrent worker's mark stack overflows.
pub fn mark_stack_limit(options: &mut Options) -> Result<usize, ConfigError> {
    let size = options.get(&MARK_STACK_SIZE);
    let most = options.resolve(&MARK_STACK_SIZE_MAX, size);
    if most < size && options.is_given(&MARK_STACK_SIZE) {
        return Err(ConfigError(format!("MarkStackSize={size} is larger than MarkStackSizeMax={most}")));
    }
    Ok(most as usize)
}

const HEAP_SIZES: RangeInclusive<u64> = if cfg!(loom) { 0 } else { 1 << 20 }..=crate::memory::MAX_HEAP_BYTES;

/// The value of an option.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Value {
    /// On or off.
    Switch(bool),
    /// A count, or a size in bytes.
    Number(u64),
    /// One of a fixed set of words.
    Choice(std::borrow::Cow<'static, str>),
}

/// The values that an option takes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Domain {
    /// `-XX:+Name` or `-XX:-Name`.
    Switch,
    /// A whole number.
    Number(RangeInclusive<u64>),
    /// A number of bytes.
    Size(RangeInclusive<u64>),
    /// One of these words.
    Choice(&'static [&'static str]),
}

/// What an option is when nobody sets it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unset {
    /// This switch position.
    Switch(bool),
    /// This number.
    Number(u64),
    /// This word.
    Choice(&'static str),
    /// Worked out by the policy, by the rule described.
    Derived(&'static str),
}

/// Everything that the command line, study files and the docs know about an option.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Declaration {
    /// The name after `-XX:`.
    pub name: &'static str,
    /// The values that it takes.
    pub domain: Domain,
    /// Its default.
    pub default: Unset,
    /// One line of help.
    pub help: &'static str,
}

/// A [`Declaration`] that also knows the Rust type of its value.
pub struct Flag<T>(pub Declaration, PhantomData<T>);

impl<T> Flag<T> {
    const fn new(name: &'static str, domain: Domain, default: Unset, help: &'static str) -> Self {
        Self(Declaration { name, domain, default, help }, PhantomData)
    }
}

impl Flag<bool> {
    /// Declares a switch.
    pub const fn switch(name: &'static str, default: bool, help: &'static str) -> Self {
        Self::new(name, Domain::Switch, Unset::Switch(default), help)
    }
}

impl Flag<u64> {
    /// Declares a whole number.
    pub const fn number(name: &'static str, range: RangeInclusive<u64>, default: u64, help: &'static str) -> Self {
        Self::new(name, Domain::Number(range), Unset::Number(default), help)
    }

    /// Declares a size in bytes.
    pub const fn size(name: &'static str, range: RangeInclusive<u64>, default: u64, help: &'static str) -> Self {
        Self::new(name, Domain::Size(range), Unset::Number(default), help)
    }
}

impl Flag<Option<u64>> {
    /// Declares a whole number whose default follows `rule`.
    pub const fn derived(
        name: &'static str,
        range: RangeInclusive<u64>,
        rule: &'static str,
        help: &'static str,
    ) -> Self {
        Self::new(name, Domain::Number(range), Unset::Derived(rule), help)
    }

    /// Declares a size in bytes whose default follows `rule`.
    pub const fn derived_size(
        name: &'static str,
        range: RangeInclusive<u64>,
        rule: &'static str,
        help: &'static str,
    ) -> Self {
        Self::new(name, Domain::Size(range), Unset::Derived(rule), help)
    }
}

impl Flag<&'static str> {
    /// Declares a choice of words. The first is the default.
    pub const fn choice(name: &'static str, words: &'static [&'static str], help: &'static str) -> Self {
        Self::new(name, Domain::Choice(words), Unset::Choice(words[0]), help)
    }
}

/// A Rust type that a [`Flag`] can have.
pub trait FlagType {
    /// Converts a value that its declaration has accepted, or the absence of one.
    fn from_value(value: Option<&Value>, declaration: &Declaration) -> Self;
}

impl FlagType for bool {
    fn from_value(value: Option<&Value>, _: &Declaration) -> Self {
        value == Some(&Value::Switch(true))
    }
}

impl FlagType for Option<u64> {
    fn from_value(value: Option<&Value>, _: &Declaration) -> Self {
        if let Some(Value::Number(number)) = value { Some(*number) } else { None }
    }
}

impl FlagType for u64 {
    fn from_value(value: Option<&Value>, declaration: &Declaration) -> Self {
        Option::from_value(value, declaration).expect("a number has a default")
    }
}

impl FlagType for &'static str {
    fn from_value(value: Option<&Value>, declaration: &Declaration) -> Self {
        let Domain::Choice(words) = declaration.domain else { unreachable!("only choices have this type") };
        words.iter().find(|word| value == Some(&Value::Choice((**word).into()))).expect("a choice has a default")
    }
}

impl Declaration {
    /// Reads `text` as a value of this option.
    pub fn parse(&self, text: &str) -> Result<Value, ConfigError> {
        let refuse = |problem: String| ConfigError(format!("{}={text}: {problem}", self.name));
        match &self.domain {
            Domain::Switch => text.parse().map(Value::Switch).map_err(|_| {
                refuse(format!("this is a switch; write -XX:+{0} or -XX:-{0} (true or false in a study)", self.name))
            }),
            Domain::Number(range) | Domain::Size(range) => match parse_size(text) {
                Ok(number) if range.contains(&number) => Ok(Value::Number(number)),
                Ok(_) => Err(refuse(format!("must be {}", self.domain))),
                Err(problem) => Err(refuse(format!("{problem}; must be {}", self.domain))),
            },
            Domain::Choice(words) => match words.iter().find(|word| **word == text) {
                Some(word) => Ok(Value::Choice((*word).into())),
                None => Err(refuse(format!("must be {}", self.domain))),
            },
        }
    }

    fn default_value(&self) -> Option<Value> {
        match self.default {
            Unset::Switch(on) => Some(Value::Switch(on)),
            Unset::Number(number) => Some(Value::Number(number)),
            Unset::Choice(word) => Some(Value::Choice(word.into())),
            Unset::Derived(_) => None,
        }
    }
}

impl fmt::Display for Domain {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Switch => write!(out, "on or off"),
            Self::Number(range) => write!(out, "{} to {}", range.start(), range.end()),
            Self::Size(range) => write!(out, "{} to {}", format_size(*range.start()), format_size(*range.end())),
            Self::Choice(words) => write!(out, "one of {}", words.join(", ")),
        }
    }
}

const SIZE_SUFFIXES: [(char, u32); 4] = [('t', 40), ('g', 30), ('m', 20), ('k', 10)];

/// Reads HotSpot's syntax for a number: digits, then perhaps `k`, `m`, `g` or `t` in either case.
pub fn parse_size(text: &str) -> Result<u64, ConfigError> {
    let lower = text.to_ascii_lowercase();
    let suffixed = SIZE_SUFFIXES.iter().find_map(|&(suffix, shift)| Some((lower.strip_suffix(suffix)?, shift)));
    let (digits, shift) = suffixed.unwrap_or((&lower, 0));
    if digits.is_empty() || !digits.bytes().all(|byte| byte.is_ascii_digit()) {
        return Err(ConfigError(format!("`{text}` is not a whole number with an optional k, m or g")));
    }
    let number = digits.parse::<u64>().ok().and_then(|number| number.checked_mul(1 << shift));
    number.ok_or_else(|| ConfigError(format!("`{text}` overflows 64 bits")))
}

/// Writes `bytes` exactly, in the shortest form that [`parse_size`] reads.
pub fn format_size(bytes: u64) -> String {
    let unit = SIZE_SUFFIXES.iter().find(|(_, shift)| bytes != 0 && bytes.trailing_zeros() >= *shift);
    unit.map_or(bytes.to_string(), |(suffix, shift)| format!("{}{suffix}", bytes >> shift))
}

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
    fn sizes_follow_hotspot_syntax_and_never_wrap() {
        assert_eq!(["64", "64k", "64M", "2g"].map(|text| parse_size(text).unwrap()), [64, 64 << 10, 64 << 20, 2 << 30]);
        for bad in ["", "m", "-1", "+1", "1.5g", "64mb", "99999999999g", "18446744073709551616"] {
            assert!(parse_size(bad).is_err(), "{bad}");
        }
        assert_eq!([0, 1025, 3 << 20].map(format_size), ["0", "1025", "3m"]);
    }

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
