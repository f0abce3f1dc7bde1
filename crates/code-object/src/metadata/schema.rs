//! What the metadata's keys mean. Dotted names are from v3 on, and capitalised ones are v2's.
//!
//! The runtime reads no metadata, so files in real use have all kinds of slips in it. A value of
//! the wrong type counts as absent, unless a launch would then put an argument in the wrong place.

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
            "amdhsa.kernels" | "Kernels" => {
                metadata.kernels.extend(reader.list_or_nothing(kernel)?)
            }
            "amdhsa.printf" | "Printf" => {
                let records = reader.list_or_nothing(Reader::string)?.into_iter().flatten();
                metadata.printf_formats.extend(records.filter(|record| record.contains(':')));
            }
            "amdhsa.target" => metadata.target = reader.string()?,
            _ => reader.skip()?,
        }
        Ok(())
    })
}

fn kernel<'a, T: Tokens<'a>>(reader: &mut Reader<'a, T>) -> Result<Kernel> {
    let mut kernel = Kernel { args: Some(Vec::new()), ..Kernel::default() };
    reader.map(|reader, key| kernel_field(reader, key, &mut kernel))?;
    if kernel.name.is_empty() {
        kernel.name = kernel.symbol.trim_end_matches(".kd").into();
    }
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
    let mut or_zero = || reader.number().map(Option::unwrap_or_default);
    match key {
        ".name" | "Name" => kernel.name = reader.string()?.unwrap_or_default(),
        // v2's `SymbolName` names no symbol, so it is left out.
        ".symbol" => kernel.symbol = reader.string()?.unwrap_or_default(),
        ".kind" => {
            kernel.kind = match reader.text()?.as_deref() {
                Some("init") => KernelKind::Init,
                Some("fini") => KernelKind::Fini,
                _ => KernelKind::Normal,
            }
        }
        ".args" | "Args" => {
            let mut end = 0;
            kernel.args = Some(reader.list_or_nothing(|reader| argument(reader, &mut end))?);
        }
        "Attrs" | "CodeProps" => reader.map(|reader, key| kernel_field(reader, key, kernel))?,
        ".kernarg_segment_size" | "KernargSegmentSize" => kernel.kernarg_size = or_zero()?,
        ".kernarg_segment_align" | "KernargSegmentAlign" => kernel.kernarg_align = or_zero()?,
        ".group_segment_fixed_size" | "GroupSegmentFixedSize" => {
            kernel.group_segment_size = or_zero()?;
        }
        ".private_segment_fixed_size" | "PrivateSegmentFixedSize" => {
            kernel.private_segment_size = or_zero()?;
        }
        ".uses_dynamic_stack" | "IsDynamicCallStack" => kernel.uses_dynamic_stack = or_zero()? != 0,
        ".max_flat_workgroup_size" | "MaxFlatWorkGroupSize" => {
            kernel.max_group_size = reader.number()?.filter(|&size| size != 0);
        }
        ".reqd_workgroup_size" | "ReqdWorkGroupSize" => {
            let sizes = reader.list_or_nothing(Reader::required_number)?;
            let size = |axis| sizes.get(axis).map_or(1, |&size: &u32| size.max(1));
            let is_stated = sizes.iter().any(|&size| size != 0);
            kernel.required_group_size = is_stated.then(|| std::array::from_fn(size));
        }
        ".uniform_work_group_size" => kernel.uniform_groups = or_zero()? != 0,
        ".wavefront_size" | "WavefrontSize" => kernel.wavefront_size = or_zero()?,
        ".sgpr_count" | "NumSGPRs" => kernel.sgpr_count = reader.number()?,
        ".vgpr_count" | "NumVGPRs" => kernel.vgpr_count = reader.number()?,
        ".agpr_count" => kernel.agpr_count = reader.number()?,
        ".sgpr_spill_count" | "NumSpilledSGPRs" => kernel.sgpr_spill_count = reader.number()?,
        ".vgpr_spill_count" | "NumSpilledVGPRs" => kernel.vgpr_spill_count = reader.number()?,
        _ => reader.skip()?,
    }
    Ok(())
}

/// `end` is where the previous argument ends: v2 gives alignments in place of offsets.
fn argument<'a, T: Tokens<'a>>(reader: &mut Reader<'a, T>, end: &mut u32) -> Result<Arg> {
    let (mut name, mut type_name, mut kind) = (None, None, None);
    let (mut offset, mut align, mut size, mut pointee_align) = (None, None, None, None);
    let mut is_read_only = false;
    reader.map(|reader, key| {
        match key {
            ".name" | "Name" => name = reader.string()?,
            ".type_name" | "TypeName" => type_name = reader.string()?,
            ".value_kind" | "ValueKind" => {
                kind = reader.text()?.map(|text| ArgKind::from_metadata(&text));
            }
            ".offset" => offset = Some(reader.required_number()?),
            "Align" => align = Some(reader.required_number()?),
            ".size" | "Size" => size = Some(reader.required_number()?),
            ".pointee_align" | "PointeeAlign" => pointee_align = reader.number()?,
            ".is_const" | "IsConst" => is_read_only |= reader.number()? == Some(1),
            ".actual_access" | "ActualAccQual" | ".address_space" | "AddrSpaceQual" => {
                let says_so = ["read_only", "ReadOnly", "constant", "Constant"];
                is_read_only |= reader.text()?.is_some_and(|text| says_so.contains(&&*text));
            }
            _ => reader.skip()?,
        }
        Ok(())
    })?;
    let offset = offset.or_else(|| end.checked_next_multiple_of(align?.max(1)));
    let (Some(kind), Some(offset), Some(size)) = (kind, offset, size) else {
        return Err(Error::Metadata("an argument lacks its kind, offset or size".into()));
    };
    *end = offset.saturating_add(size);
    Ok(Arg { name, type_name, kind, offset, size, pointee_align, is_read_only })
}
