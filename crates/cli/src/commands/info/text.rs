//! `info` for people.

use std::fmt::Arguments;
use std::io::{Result, Write};

use super::{AgentInfo, Info, Limits, Memory};

pub(super) fn write(out: &mut impl Write, info: &Info) -> Result<()> {
    writeln!(out, "runtime  {} (HSA {})", info.runtime.path, info.runtime.hsa_version)?;
    writeln!(out, "device   {}", if info.is_virtual { "virtual" } else { "hardware" })?;
    info.agents.iter().try_for_each(|agent| write_agent(out, agent))
}

fn write_agent(out: &mut impl Write, agent: &AgentInfo) -> Result<()> {
    match agent.gpu {
        Some(index) => writeln!(out, "\nGPU {index}: {} ({})", agent.name, agent.product)?,
        None => writeln!(out, "\n{}: {}", agent.kind.to_uppercase(), agent.name)?,
    }
    let mut row = |label: &str, value: Arguments<'_>| writeln!(out, "  {label:<15}{value}");
    row("node", format_args!("{}, {} profile", agent.node, agent.profile))?;
    for (label, name) in [("UUID", agent.uuid), ("PCI address", agent.pci_address.as_deref())] {
        name.map_or(Ok(()), |name| row(label, format_args!("{name}")))?;
    }
    for isa in agent.isas {
        row("ISA", format_args!("{isa}"))?;
    }
    row("compute units", format_args!("{} at {} MHz", agent.compute_units, agent.max_clock_mhz))?;
    if let Some(limits) = &agent.limits {
        let Limits { wavefront_size: lanes, max_waves_per_compute_unit: waves, .. } = limits;
        row("wavefronts", format_args!("{lanes} lanes, up to {waves} on a compute unit"))?;
        let (items, lds) = (limits.max_group_size, size(limits.lds_bytes as usize));
        row("groups", format_args!("up to {items} work-items and {lds} of LDS"))?;
        let Limits { max_queues: count, min_queue_size: least, max_queue_size: most, .. } = limits;
        row("queues", format_args!("up to {count}, of {least} to {most} packets"))?;
    }
    for (label, list) in [("pool", &agent.pools), ("region", &agent.regions)] {
        for memory in list {
            row(label, format_args!("{}", describe(memory)))?;
        }
    }
    Ok(())
}

fn describe(memory: &Memory) -> String {
    let mut words = vec![size(memory.bytes), memory.segment.clone()];
    words.extend(memory.grain.iter().map(|grain| format!("{}-grained", grain.replace('_', " "))));
    words.extend(memory.kernarg.then(|| "kernargs".into()));
    words.extend((!memory.allocatable).then(|| "not allocatable".into()));
    words.join(", ")
}

fn size(bytes: usize) -> String {
    let units = [(1 << 30, "GiB"), (1 << 20, "MiB"), (1 << 10, "KiB")];
    match units.into_iter().find(|&(unit, _)| bytes >= unit) {
        Some((unit, name)) if bytes.is_multiple_of(unit) => format!("{} {name}", bytes / unit),
        Some((unit, name)) => format!("{:.1} {name}", bytes as f64 / unit as f64),
        None => format!("{bytes} bytes"),
    }
}
