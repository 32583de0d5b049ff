//! The heap summary at the end of a log.

use crate::names::{Family, Generation};
use crate::stops::{OLD, Size, Spaces};
use gclab_engine::events::Usage;

pub fn lines(family: &Family, usage: &[Usage]) -> Vec<String> {
    let total = |name: &str, spaces: Spaces| {
        let Size { used, capacity } = spaces.size(usage);
        format!(" {name:<20} total {}K, used {}K", capacity >> 10, used >> 10)
    };
    let space = |name: &str, spaces: Spaces| {
        let Size { used, capacity } = spaces.size(usage);
        format!("  {name} {}K, {:3}% used", capacity >> 10, used * 100 / capacity.max(1))
    };
    let mut lines = vec!["Heap".to_owned()];
    match family.generations {
        Some([young, Generation { long: old, space: old_space, .. }]) => {
            lines.push(total(young.long, Spaces::Young));
            lines.extend(["eden", "from", "to"].map(|name| space(&format!("{name:<4} space"), Spaces::One(name))));
            lines.push(total(old, OLD));
            lines.extend(old_space.map(|name| space(name, OLD)));
        }
        None => lines.push(total(if family.is_g1 { "garbage-first heap" } else { family.name }, Spaces::All)),
    }
    lines
}
