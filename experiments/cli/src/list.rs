//! `gclab list`: what the registry holds. Everything shown comes from the declarations that runs use.

use crate::Error;
use gclab_engine::nearest;
use gclab_engine::options::{Declaration, Domain, Unset, format_size};
use gclab_harness::{RegisteredPolicy, Registry};
use gclab_workloads::{COMMON_KEYS, Description, FILE_KEY};
use std::io::{self, Write};

#[derive(clap::Args)]
pub struct Arguments {
    /// A workload or policy to show in detail
    name: Option<String>,
}

pub fn list(registry: &Registry, arguments: &Arguments, out: &mut dyn Write) -> Result<(), Error> {
    let Some(name) = &arguments.name else { return overview(registry, out) };
    match (registry.workload(name), registry.policy(name)) {
        (Ok(workload), _) => keys(workload, out),
        (_, Ok(policy)) => Ok(options(policy, out)?),
        _ => {
            let workloads = registry.workloads().iter().map(|workload| workload.name);
            let names = workloads.chain(registry.policies().iter().map(|policy| policy.spec.name));
            let nearest = nearest(name, names).unwrap_or("none");
            Err(Error::Input(format!("there is no workload or policy `{name}`; the nearest is {nearest}")))
        }
    }
}

fn overview(registry: &Registry, out: &mut dyn Write) -> Result<(), Error> {
    let workloads = registry.workloads().iter().map(|workload| [workload.name.into(), workload.summary.into()]);
    table(["WORKLOAD", "WHAT IT DOES"], workloads, out)?;
    let default = registry.default_policy()?.spec.name;
    let policies = registry.policies().iter().map(|RegisteredPolicy { spec, .. }| {
        let summary = format!("{}{}", spec.summary, if spec.name == default { " (the default)" } else { "" });
        [spec.name.into(), spec.selection_flags().join(" "), summary]
    });
    writeln!(out)?;
    table(["POLICY", "HOTSPOT FLAGS", "WHAT IT DOES"], policies, out)?;
    Ok(writeln!(out, "\n`gclab list NAME` shows a workload's keys or a policy's options.")?)
}

fn keys(workload: &Description, out: &mut dyn Write) -> Result<(), Error> {
    let heap = |size| workload.params(&[size]).map(|params| format_size(workload.recommended_heap(&params)));
    writeln!(out, "{}: {}", workload.name, workload.summary)?;
    match workload.input {
        Some(_) => writeln!(out, "Recommended heap: it follows from the file\n")?,
        None => {
            writeln!(out, "Recommended heap: {}, or {} with size=small\n", heap("size=default")?, heap("size=small")?)?
        }
    }
    let file = workload.input.map(|kind| [FILE_KEY, "required", "required", "a path", kind.help].map(String::from));
    let rows = workload.keys.iter().chain(COMMON_KEYS).map(|key| {
        let range = format!("{} to {}", key.range.start(), key.range.end());
        let help = format!("{}{}", key.help, if key.is_divided { " (divided among the threads)" } else { "" });
        [key.name.into(), key.default.to_string(), key.small.to_string(), range, help]
    });
    Ok(table(["KEY", "DEFAULT", "SMALL", "RANGE", "MEANING"], file.into_iter().chain(rows), out)?)
}

fn options(policy: &RegisteredPolicy, out: &mut dyn Write) -> io::Result<()> {
    writeln!(out, "{}: {}\n", policy.spec.name, policy.spec.summary)?;
    let row =
        |option: &Declaration| [option.name.into(), default(option), option.domain.to_string(), option.help.into()];
    table(["OPTION", "DEFAULT", "RANGE", "MEANING"], policy.declared().iter().map(row), out)
}

fn default(option: &Declaration) -> String {
    match (option.default, &option.domain) {
        (Unset::Switch(is_on), _) => if is_on { "on" } else { "off" }.into(),
        (Unset::Number(bytes), Domain::Size(_)) => format_size(bytes),
        (Unset::Number(number), _) => number.to_string(),
        (Unset::Choice(text) | Unset::Derived(text), _) => text.into(),
    }
}

fn table<const N: usize>(
    heading: [&str; N],
    rows: impl Iterator<Item = [String; N]>,
    out: &mut dyn Write,
) -> io::Result<()> {
    let mut aligned = tabwriter::TabWriter::new(out);
    for row in std::iter::once(heading.map(String::from)).chain(rows) {
        writeln!(aligned, "{}", row.join("\t"))?;
    }
    aligned.flush()
}
