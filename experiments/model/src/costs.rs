//! The price of each unit of work on one machine.
//!
//! Invariant: every unit has a cost that the engine can hold exactly, so stored costs give the same model again.

use gclab_engine::workers::lockstep::{Prices, Unit};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

const MOST_NS: f64 = 4e6;

/// Nanoseconds for each [`Unit`]. [`Costs::measure`] finds them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "BTreeMap<Unit, f64>")]
pub struct Costs(BTreeMap<Unit, f64>);

impl Costs {
    /// Takes `ns(unit)` for each unit, to the nearest picosecond from 0 to 4 ms.
    pub fn new(ns: impl Fn(Unit) -> f64) -> Self {
        let cost = |(unit, _)| (unit, (ns(unit).clamp(0.0, MOST_NS) * 1e3).round() / 1e3);
        Self(Unit::COUNTERS.map(cost).into())
    }

    /// Reads the costs that a model in JSON was made with.
    pub fn of_stored_model(json: &[u8]) -> Result<Self, serde_json::Error> {
        #[derive(Deserialize)]
        struct Stored {
            costs_ns: Costs,
        }
        serde_json::from_slice(json).map(|stored: Stored| stored.costs_ns)
    }

    /// The cost of one `unit`.
    pub fn ns(&self, unit: Unit) -> f64 {
        self.0[&unit]
    }

    /// In the engine's form.
    pub fn prices(&self) -> Prices {
        Prices::from_ns(|unit| self.ns(unit))
    }
}

impl TryFrom<BTreeMap<Unit, f64>> for Costs {
    type Error = String;

    fn try_from(costs: BTreeMap<Unit, f64>) -> Result<Self, String> {
        let is_valid = |unit| costs.get(unit).is_some_and(|ns| (0.0..=MOST_NS).contains(ns));
        match Unit::COUNTERS.iter().find(|(unit, _)| !is_valid(unit)) {
            Some((unit, _)) => Err(format!("{} needs a cost from 0 to {MOST_NS} ns", serde_json::json!(unit))),
            None => Ok(Self::new(|unit| costs[&unit])),
        }
    }
}

#[test]
fn stored_costs_come_back_exactly_and_bad_ones_are_named() {
    let costs = Costs::new(|unit| 1.0 / (3 + unit as usize) as f64);
    let json = serde_json::json!({ "costs_ns": costs }).to_string();
    assert_eq!(Costs::of_stored_model(json.as_bytes()).unwrap(), costs);
    for (from, to, named) in [("\"run\":", "\"run\":-", "\"run\" needs"), ("\"word\"", "\"wurd\"", "wurd")] {
        let error = Costs::of_stored_model(json.replace(from, to).as_bytes()).unwrap_err().to_string();
        assert!(error.contains(named), "{error}");
    }
}
