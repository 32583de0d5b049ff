//! Which CPUs a run gets.

use gclab_engine::{ConfigError, os};

/// Above any real machine, so that a range cannot ask for unbounded memory.
const MAX_CPU_ID: usize = 65_535;

/// A choice among the CPUs that the process may use.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Cpus {
    /// All of them.
    #[default]
    All,
    /// The first so many.
    Count(usize),
    /// These, in this order.
    List(Vec<usize>),
}

impl Cpus {
    /// Reads a list such as `0,2-3`.
    pub fn parse_list(text: &str) -> Result<Self, ConfigError> {
        let range = |item: &str| {
            let (first, last) = item.split_once('-').unwrap_or((item, item));
            let (first, last): (usize, usize) = (first.trim().parse().ok()?, last.trim().parse().ok()?);
            (first <= last && last <= MAX_CPU_ID).then_some(first..=last)
        };
        let refuse = |item| ConfigError(format!("`{item}` is not a CPU or a rising range of CPUs, as in 0,2-3"));
        let ranges = text.split(',').map(|item| range(item).ok_or_else(|| refuse(item)));
        // A list that is cut short here repeats a CPU, and is refused for that.
        Ok(Self::List(ranges.collect::<Result<Vec<_>, _>>()?.into_iter().flatten().take(MAX_CPU_ID + 2).collect()))
    }

    /// The CPUs' ids. The engine checks a list against the allowed set.
    pub(crate) fn ids(&self) -> Result<Vec<usize>, ConfigError> {
        let allowed = os::allowed_cpus();
        match self {
            Self::All => Ok(allowed.to_vec()),
            Self::Count(count) if (1..=allowed.len()).contains(count) => Ok(allowed[..*count].to_vec()),
            Self::Count(count) => Err(ConfigError(format!(
                "{count} CPUs were asked for, but this process may use 1 to {}",
                allowed.len()
            ))),
            Self::List(ids) => Ok(ids.clone()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lists_follow_the_syntax_of_taskset() {
        assert_eq!(Cpus::parse_list("5,0, 2-4"), Ok(Cpus::List(vec![5, 0, 2, 3, 4])));
        for bad in ["", "0,", "3-2", "-1", "a", "0-99999999999", "1-2-3"] {
            assert!(Cpus::parse_list(bad).is_err(), "{bad}");
        }
    }
}
