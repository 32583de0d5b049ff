//! The figures that describe a graph.
//!
//! Invariant: unless its name says otherwise, a figure covers only what the roots reach through strong references.

use crate::graph::{Graph, ObjectSet};
use serde::Serialize;

/// What a dump's heap looks like to a collector.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Shape {
    /// Reachable objects.
    pub objects: u64,
    /// Their strong references that are not null.
    pub references: u64,
    /// Their reference fields and elements, null or not.
    pub slots: u64,
    /// Their size.
    pub live_bytes: u64,
    /// The size of the largest.
    pub largest_bytes: u64,
    /// The most references in one.
    pub largest_fan_out: u64,
    /// The dump's other objects.
    pub unreachable_objects: u64,
    /// Their size.
    pub unreachable_bytes: u64,
    /// Objects that roots refer to, classes included.
    pub roots: u64,
    /// The dump's weak and phantom references that have a referent.
    pub weak_references: u64,
    /// The dump's references and roots whose target has no record. They are loaded as null.
    pub dangling_references: u64,
    /// How many objects the longest of the shortest paths from the roots has.
    pub depth: u64,
    /// The mean of that number over all objects.
    pub mean_depth: f64,
    /// Objects by their size in bytes.
    pub sizes: Vec<Bucket>,
    /// Objects by their number of references.
    pub fan_out: Vec<Bucket>,
}

/// One bar of a histogram. Empty ones are left out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub struct Bucket {
    /// Its greatest value: 0 or a power of two. It starts just above the power before.
    pub up_to: u64,
    /// How many objects are in it.
    pub objects: u64,
}

/// Counts for 0, 1, 2, 3 to 4, 5 to 8 and so on.
struct Histogram([u64; 40]);

impl Histogram {
    fn add(&mut self, value: u64) {
        self.0[(2 * value).saturating_sub(1).checked_ilog2().map_or(0, |bits| bits as usize + 1)] += 1;
    }

    fn buckets(&self) -> Vec<Bucket> {
        let all = self.0.iter().enumerate().map(|(bar, &objects)| Bucket { up_to: 1 << bar >> 1, objects });
        all.filter(|bucket| bucket.objects > 0).collect()
    }
}

impl Shape {
    /// Also returns the reachable objects.
    pub(crate) fn of(graph: &Graph) -> (Self, ObjectSet) {
        let (mut shape, mut reached, mut depths) = (Self::default(), ObjectSet::new(graph), 0.0);
        let (mut level, mut next) = (Vec::from_iter(graph.roots().filter(|&root| reached.add(root))), Vec::new());
        while !level.is_empty() {
            shape.depth += 1;
            depths += shape.depth as f64 * level.len() as f64;
            let targets = level.drain(..).flat_map(|object| graph.references(object));
            targets.for_each(|(_, target)| next.extend(reached.add(target).then_some(target)));
            std::mem::swap(&mut level, &mut next);
        }
        let (mut sizes, mut fan_out) = (Histogram([0; _]), Histogram([0; _]));
        for object in (0..graph.objects()).filter(|&object| reached.has(object)) {
            let (bytes, references) = (graph.bytes(object) as u64, graph.references(object).count() as u64);
            shape.objects += 1;
            shape.references += references;
            shape.slots += graph.slots(object) as u64;
            shape.live_bytes += bytes;
            shape.largest_bytes = shape.largest_bytes.max(bytes);
            shape.largest_fan_out = shape.largest_fan_out.max(references);
            sizes.add(bytes);
            fan_out.add(references);
        }
        let shape = Self {
            unreachable_objects: graph.objects() as u64 - shape.objects,
            unreachable_bytes: graph.total_bytes - shape.live_bytes,
            roots: graph.roots().len() as u64,
            weak_references: graph.weak_referents().len() as u64,
            dangling_references: graph.dangling,
            mean_depth: depths / shape.objects.max(1) as f64,
            sizes: sizes.buckets(),
            fan_out: fan_out.buckets(),
            ..shape
        };
        (shape, reached)
    }
}
