//! What the metadata's keys mean. Dotted names are from v3 on, and capitalised ones are v2's.

use super::Metadata;
use super::reader::{Reader, Tokens};
use crate::error::{Error, Result};
use crate::{Arg, ArgKind, Kernel, KernelKind};

pub(super) fn document<'a, T: Tokens<'a>>(
    reader: &mut Reader<'a, T>,
    metadata: &mut Metadata,
) -> Result<()> {
    reader.map(|reader, key| {
        match key {
            "amdhsa.kernels" | "Kernels" => metadata.kernels.extend(reader.list(kernel)?),
            "amdhsa.printf" | "Printf" => metadata.printf_formats.extend(reader.list(format)?),
            "amdhsa.target" => metadata.target = Some(reader.string()?),
            _ => reader.skip()?,
        }
        Ok(())
    })
}

fn format<'a, T: Tokens<'a>>(reader: &mut Reader<'a, T>) -> Result<String> {
    let format = reader.string()?;
    if format.contains(':') { Ok(format) } else { Err(reader.expected("a printf record")) }
}

fn kernel<'a, T: Tokens<'a>>(reader: &mut Reader<'a, T>) -> Result<Kernel> {
    let mut kernel = Kernel { args: Some(Vec::new()), ..Kernel::default() };
    reader.map(|reader, key| kernel_field(reader, key, &mut kernel))?;
    if kernel.name.is_empty() {
        return Err(Error::Metadata("a kernel has no name".into()));
    }
    Ok(kernel)
}

fn kernel_field<'a, T: Tokens<'a>>(
    reader: &mut Reader<'a, T>,
    key: &str,
    kernel: &mut Kernel,
) -> Result<()> {
    match key {
        ".name" | "Name" => kernel.name = reader.string()?,
        // v2's `SymbolName` names no symbol, so it is left out.
        ".symbol" => kernel.symbol = reader.string()?,
        ".kind" => {
            kernel.kind = match &*reader.text()? {
                "init" => KernelKind::Init,
                "fini" => KernelKind::Fini,
                _ => KernelKind::Normal,
            }
        }
        ".args" | "Args" => {
            let mut end = 0;
            kernel.args = Some(reader.list(|reader| argument(reader, &mut end))?);
        }
        "Attrs" | "CodeProps" => reader.map(|reader, key| kernel_field(reader, key, kernel))?,
        ".kernarg_segment_size" | "KernargSegmentSize" => kernel.kernarg_size = reader.number()?,
        ".kernarg_segment_align" | "KernargSegmentAlign" => {
            kernel.kernarg_align = reader.number()?
        }
        ".group_segment_fixed_size" | "GroupSegmentFixedSize" => {
            kernel.group_segment_size = reader.number()?;
        }
        ".private_segment_fixed_size" | "PrivateSegmentFixedSize" => {
            kernel.private_segment_size = reader.number()?;
        }
        ".uses_dynamic_stack" | "IsDynamicCallStack" => {
            kernel.uses_dynamic_stack = reader.flag()?
        }
        ".max_flat_workgroup_size" | "MaxFlatWorkGroupSize" => {
            kernel.max_group_size = Some(reader.number()?).filter(|&size| size != 0);
        }
        ".reqd_workgroup_size" | "ReqdWorkGroupSize" => {
            let size = <[u32; 3]>::try_from(reader.list(Reader::number)?);
            let size = size.map_err(|_| reader.expected("three numbers"))?;
            kernel.required_group_size = (size != [0; 3]).then_some(size);
        }
        ".uniform_work_group_size" => kernel.uniform_groups = reader.flag()?,
        ".wavefront_size" | "WavefrontSize" => kernel.wavefront_size = reader.number()?,
        ".sgpr_count" | "NumSGPRs" => kernel.sgpr_count = Some(reader.number()?),
        ".vgpr_count" | "NumVGPRs" => kernel.vgpr_count = Some(reader.number()?),
        ".agpr_count" => kernel.agpr_count = Some(reader.number()?),
        ".sgpr_spill_count" | "NumSpilledSGPRs" => kernel.sgpr_spill_count = Some(reader.number()?),
        ".vgpr_spill_count" | "NumSpilledVGPRs" => kernel.vgpr_spill_count = Some(reader.number()?),
        _ => reader.skip()?,
    }
    Ok(())
}

/// `end` is where the previous argument ends: v2 gives alignments in place of offsets.
fn argument<'a, T: Tokens<'a>>(reader: &mut Reader<'a, T>, end: &mut u32) -> Result<Arg> {
    let (mut name, mut type_name, mut kind) = (None, None, None);
    let (mut offset, mut size, mut pointee_align) = (None, None, None);
    reader.map(|reader, key| {
        match key {
            ".name" | "Name" => name = Some(reader.string()?),
            ".type_name" | "TypeName" => type_name = Some(reader.string()?),
            ".value_kind" | "ValueKind" => kind = Some(ArgKind::from_metadata(&reader.text()?)),
            ".offset" => offset = Some(reader.number()?),
            "Align" => offset = end.checked_next_multiple_of(reader.number()?),
            ".size" | "Size" => size = Some(reader.number()?),
            ".pointee_align" | "PointeeAlign" => pointee_align = Some(reader.number()?),
            _ => reader.skip()?,
        }
        Ok(())
    })?;
    let (Some(kind), Some(offset), Some(size)) = (kind, offset, size) else {
        return Err(Error::Metadata("an argument lacks its kind, offset or size".into()));
    };
    *end = offset.saturating_add(size);
    Ok(Arg { name, type_name, kind, offset, size, pointee_align })
}
