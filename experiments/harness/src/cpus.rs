//! Which CPUs a run gets.

use gclab_engine::{ConfigError, os};

/// A choice among the CPUs that the process may use.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Cpus {
    /// All of them.
    #[default]
    All,
    /// The best so many, by [`os::Topology::order`].
    Count(usize),
    /// These, in this order.
    List(Vec<usize>),
}

impl Cpus {
    /// Reads a list such as `0,2-3`.
    pub fn parse_list(text: &str) -> Result<Self, ConfigError> {
        let refuse = || ConfigError(format!("`{text}` is not a list of CPUs and rising ranges, as in 0,2-3"));
        os::parse_cpu_list(text).map(Self::List).ok_or_else(refuse)
    }

    /// The CPUs' ids. The engine checks a list against the allowed set.
    pub fn ids(&self, spread: os::Spread) -> Result<Vec<usize>, ConfigError> {
        let allowed = os::Topology::allowed().order(spread);
        match self {
            Self::All => Ok(allowed),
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
