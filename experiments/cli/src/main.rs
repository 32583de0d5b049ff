//! The `gclab` command, with the built-in policies and workloads.

fn main() -> std::process::ExitCode {
    gclab::main(gclab::builtin())
}
