//! The Java twins of the built-in workloads: Java 8 source, with the entry point `Main`.

macro_rules! sources {
    ($($class:ident)*) => {
        &[$((concat!(stringify!($class), ".java"), include_str!(concat!("../java/", stringify!($class), ".java")))),*]
    };
}

/// Each file's name and text.
pub const SOURCES: &[(&str, &str)] = sources!(
    Cache Fragment GcBench Graph Hash Json Latencies LongList Main Mutator Padded Params Pipeline Rng Splay Strata
    Workload
);
