//! A TOML value under its key, read as one type or another.
//!
//! Invariant: every refusal names the value's line and key.

use super::{AXES, OTHER_KEYS, Written};
use crate::point::single_spaced;
use crate::{Error, Result};
use gclab_engine::nearest;
use std::ops::RangeInclusive;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

pub(super) fn mistake(origin: &str, line: usize, key: &str, problem: impl std::fmt::Display) -> Error {
    Error::Input(format!("{origin}, line {line}, `{key}`: {problem}"))
}

pub(super) struct Source<'a> {
    pub origin: &'a str,
    pub line_ends: Vec<usize>,
}

impl Source<'_> {
    pub(super) fn entries<'a>(&'a self, table: &'a DeTable<'a>) -> impl Iterator<Item = Entry<'a>> {
        table.iter().map(|(key, value)| Entry { file: self, key: key.get_ref(), value })
    }
}

/// A value under its key.
#[derive(Clone, Copy)]
pub(super) struct Entry<'a> {
    file: &'a Source<'a>,
    pub key: &'a str,
    pub value: &'a Spanned<DeValue<'a>>,
}

impl<'a> Entry<'a> {
    pub(super) fn line(self) -> usize {
        1 + self.file.line_ends.partition_point(|&end| end < self.value.span().start)
    }

    pub(super) fn refuse(self, problem: impl std::fmt::Display) -> Error {
        mistake(self.file.origin, self.line(), self.key, problem)
    }

    pub(super) fn unknown(self, known: impl IntoIterator<Item = &'static str>) -> Error {
        self.refuse(format!("there is no such key; the nearest is `{}`", nearest(self.key, known).unwrap_or_default()))
    }

    /// TOML gives every line after a table's heading to that table, which catches people out.
    pub(super) fn refuse_if_misplaced(self, table: &str) -> Result<()> {
        match AXES.contains(&self.key) || OTHER_KEYS.contains(&self.key) {
            true => Err(self.refuse(format!("this belongs above [{table}], before any table"))),
            false => Ok(()),
        }
    }

    /// The members of a list, or the value alone.
    pub(super) fn items(self) -> Vec<Self> {
        let list = self.value.get_ref().as_array();
        list.map_or(vec![self], |list| list.iter().map(|value| Self { value, ..self }).collect())
    }

    pub(super) fn table(self) -> Result<impl Iterator<Item = Self>> {
        Ok(self.file.entries(self.value.get_ref().as_table().ok_or_else(|| self.refuse("must be a table"))?))
    }

    pub(super) fn written(self) -> Result<Written> {
        let text = match self.value.get_ref() {
            DeValue::String(text) => single_spaced(text),
            DeValue::Boolean(on) => on.to_string(),
            DeValue::Integer(_) => self.whole(0..=u64::MAX)?.to_string(),
            other => {
                let found = other.type_str();
                return Err(self.refuse(format!("must be text, a whole number, true or false; this is a TOML {found}")));
            }
        };
        if text.is_empty() || text.contains(char::is_control) {
            return Err(self.refuse("the text is empty or holds a control character"));
        }
        Ok(Written { text, line: self.line() })
    }

    pub(super) fn words(self) -> Result<String> {
        Ok(self.written()?.text)
    }

    pub(super) fn switch(self) -> Result<bool> {
        self.value.get_ref().as_bool().ok_or_else(|| self.refuse("must be true or false, without quotes"))
    }

    pub(super) fn whole(self, range: RangeInclusive<u64>) -> Result<u64> {
        let digits = self.value.get_ref().as_integer();
        let number = digits.and_then(|digits| u64::from_str_radix(digits.as_str(), digits.radix()).ok());
        let refuse =
            || self.refuse(format!("must be a whole number from {} to {}, without quotes", range.start(), range.end()));
        number.filter(|number| range.contains(number)).ok_or_else(refuse)
    }

    pub(super) fn number(self, range: RangeInclusive<f64>) -> Result<f64> {
        let float = self.value.get_ref().as_float().and_then(|float| float.as_str().parse().ok());
        let number = float.or_else(|| Some(self.whole(0..=u64::MAX).ok()? as f64));
        let refuse =
            || self.refuse(format!("must be a number from {} to {}, without quotes", range.start(), range.end()));
        number.filter(|number| range.contains(number)).ok_or_else(refuse)
    }
}
