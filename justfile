# Show the recipes.
default:
    @just --list

# The tests that cover everything once, in about five minutes.
test:
    cargo test --workspace

# Everything that CI checks.
ci:
    bash .ci/run

# Every workload case and hard case on these policies, in every setting. Minutes per policy.
conformance +policies="serial parallel cms icms g1 nogc marksweep semispace markcompact refcount parnew ps-serial defnew-cms":
    for policy in {{ policies }}; do cargo run --release -- check "$policy" --full || exit; done

# Micro-benchmarks of allocation, the barrier, marking, copying and compaction.
bench *arguments:
    cargo bench --package gclab-parallel --bench mechanisms -- {{ arguments }}

# The built-in scaling study.
sweep:
    cargo run --release -- sweep

# Rerun published studies: hotspot, scaling, claims, or one claim such as claims/cms. Needs JDK25_HOME and JDK8_HOME.
[positional-arguments]
results +studies="hotspot scaling claims":
    scripts/results "$@"

# Heap dumps of javac and Xerces, in target/dumps. Needs JDK25_HOME, and CLDR (Debian: unicode-cldr-core).
dumps:
    scripts/dumps target/dumps

# The committed source, its dependencies and these results folders, as a bundle that builds offline.
[no-cd]
[positional-arguments]
artifact *results:
    {{ quote(justfile_directory() / "scripts/artifact") }} "$@"

# Install from a git URL and from the packages, and run a study with each.
installs:
    scripts/installs

# The models with one more preemption than `just test` allows them, and their table.
loom:
    #!/usr/bin/env bash
    set -euo pipefail
    mkdir -p target
    GCLAB_LOOM_DEEPER=1 cargo test --package gclab-loom -- --nocapture | tee target/loom.log
    printf '| Protocol | Preemptions | Executions | Twins caught |\n|---|---|---|---|\n'
    grep '^|' target/loom.log | sort

# Random programs on every policy, with random yields. GCLAB_SEED and GCLAB_POLICIES narrow it.
torture minutes="1" *cargo_flags:
    GCLAB_MINUTES={{ quote(minutes) }} cargo test {{ cargo_flags }} --package gclab --test library with_random_yields -- --ignored --nocapture

toolchain := justfile_directory() / "target/toolchain"

# Torture under ThreadSanitizer, which needs the standard library rebuilt.
tsan minutes="1": _toolchain
    PATH={{ quote(toolchain / "bin") }}:"$PATH" RUSTC_BOOTSTRAP=1 \
    RUSTFLAGS="-Zsanitizer=thread --cfg crossbeam_sanitize_thread" \
    {{ quote(just_executable()) }} torture {{ quote(minutes) }} --profile foreign -Zbuild-std --target x86_64-unknown-linux-gnu

# Torture for AArch64 under qemu. Needs qemu-user, gcc-aarch64-linux-gnu and libc6-dev-arm64-cross.
aarch64 minutes="1": _toolchain
    PATH={{ quote(toolchain / "bin") }}:"$PATH" \
    CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER=aarch64-linux-gnu-gcc \
    CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_RUNNER="qemu-aarch64 -L /usr/aarch64-linux-gnu" \
    {{ quote(just_executable()) }} torture {{ quote(minutes) }} --profile foreign --target aarch64-unknown-linux-gnu

_toolchain:
    test -x {{ quote(toolchain / "bin/cargo") }} || micromamba create -y -p {{ quote(toolchain) }} -c conda-forge \
        rust=1.94 rust-src=1.94 rust-std-aarch64-unknown-linux-gnu=1.94
