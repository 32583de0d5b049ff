//! What an option is: its name, the values that it takes and its default.
//!
//! Invariant: the constructors of a [`Flag`] give it the domain and the default that its Rust type can hold.

use super::{format_size, parse_size};
use crate::ConfigError;
use serde::{Deserialize, Serialize};
use std::fmt;
use std::marker::PhantomData;
use std::ops::RangeInclusive;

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

    pub(super) fn default_value(&self) -> Option<Value> {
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
