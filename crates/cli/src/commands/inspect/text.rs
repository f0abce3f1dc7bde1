//! The listing for people.

use std::borrow::Cow;
use std::io::{self, Write};

use code_object::{Kernel, KernelKind, demangle};

use super::Listed;

pub(super) fn object(output: &mut impl Write, listed: &Listed, is_first: bool) -> io::Result<()> {
    let Listed { index, size, code, extracted } = listed;
    let (target, version, count) = (&code.target, code.version, code.kernels.len());
    let (gap, plural) = (if is_first { "" } else { "\n" }, if count == 1 { "" } else { "s" });
    writeln!(
        output,
        "{gap}object {index}: {target}, v{version}, {size} bytes, {count} kernel{plural}"
    )?;
    if let Some(path) = extracted {
        writeln!(output, "  extracted to {}", path.display())?;
    }
    for variable in &code.variables {
        let name = demangle(&variable.name).unwrap_or_else(|| variable.name.clone());
        writeln!(output, "  variable {}: {} bytes", printable(&name), variable.size)?;
    }
    for name in &code.undefined_symbols {
        writeln!(output, "  undefined: {}", printable(name))?;
    }
    code.kernels.iter().try_for_each(|each| kernel(output, each))
}

fn kernel(output: &mut impl Write, kernel: &Kernel) -> io::Result<()> {
    let role = match kernel.kind {
        KernelKind::Init => "  [runs the device constructors]",
        KernelKind::Fini => "  [runs the device destructors]",
        _ => "",
    };
    writeln!(output, "\n  {}{role}", printable(&kernel.signature()))?;
    writeln!(output, "    symbol     {}", printable(&kernel.symbol))?;
    writeln!(output, "    groups     {}", groups(kernel))?;
    if let Some(registers) = registers(kernel) {
        writeln!(output, "    registers  {registers}")?;
    }
    writeln!(output, "    LDS        {} bytes", kernel.group_segment_size)?;
    let stack = if kernel.uses_dynamic_stack { ", and a dynamic stack" } else { "" };
    writeln!(output, "    scratch    {} bytes per work-item{stack}", kernel.private_segment_size)?;
    let (size, align) = (kernel.kernarg_size, kernel.kernarg_align);
    match &kernel.args {
        None if size == 0 => writeln!(output, "    kernargs   not stated (no metadata)"),
        None => writeln!(output, "    kernargs   {size} bytes (no metadata)"),
        Some(args) => {
            writeln!(output, "    kernargs   {size} bytes, aligned to {align}")?;
            if !args.is_empty() {
                writeln!(output, "      offset  size  kind")?;
            }
            for arg in args {
                write!(
                    output,
                    "      {:>6}  {:>4}  {}",
                    arg.offset,
                    arg.size,
                    printable(&arg.kind.to_string())
                )?;
                for word in [&arg.type_name, &arg.name].into_iter().flatten() {
                    write!(output, "  {}", printable(word))?;
                }
                writeln!(output)?;
            }
            Ok(())
        }
    }
}

fn groups(kernel: &Kernel) -> String {
    let size = match (kernel.required_group_size, kernel.max_group_size) {
        (Some([x, y, z]), _) => format!("exactly {x},{y},{z} work-items, "),
        (None, Some(most)) => format!("up to {most} work-items, "),
        (None, None) => String::new(),
    };
    let whole = if kernel.uniform_groups { "no partial groups, " } else { "" };
    format!("{size}{whole}waves of {}", kernel.wavefront_size)
}

fn registers(kernel: &Kernel) -> Option<String> {
    let if_any = |count: Option<u32>| count.filter(|&count| count > 0);
    let counts = [
        (kernel.sgpr_count, "scalar"),
        (kernel.vgpr_count, "vector"),
        (if_any(kernel.agpr_count), "accumulator"),
        (if_any(kernel.sgpr_spill_count), "scalar spilled"),
        (if_any(kernel.vgpr_spill_count), "vector spilled"),
    ];
    let known = counts.iter().filter_map(|(count, kind)| count.map(|n| format!("{n} {kind}")));
    known.reduce(|all, next| all + ", " + &next)
}

/// Keeps a name in a file from steering the terminal.
fn printable(text: &str) -> Cow<'_, str> {
    if text.contains(char::is_control) {
        text.escape_debug().to_string().into()
    } else {
        text.into()
    }
}
