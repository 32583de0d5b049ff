//! Switches the engine's `sync` module to model atomics, for this crate alone.

fn main() {
    println!("cargo::rustc-cfg=loom");
    println!("cargo::rerun-if-changed=build.rs");
}
