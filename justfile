# Show the recipes.
default:
    @just --list

# The tests that cover everything once, in about five minutes.
test:
    cargo test --workspace

# Everything that CI checks.
ci:
    bash .ci/run

# Every workload case and hard case on these policies (all if none is given), in every setting. Minutes per policy.
conformance policies="":
    GCLAB_POLICIES={{ quote(policies) }} cargo test --package gclab --test library full_matrix -- --ignored --nocapture

# Micro-benchmarks of allocation, the barrier, marking, copying and compaction.
bench *arguments:
    cargo bench --package gclab-parallel --bench mechanisms -- {{ arguments }}

# The built-in scaling study.
sweep:
    cargo run --release -- sweep
