//! The record at a kernel's symbol, which is what the GPU itself reads.

use super::{Export, Image};
use crate::Kernel;
use crate::bytes::Cursor;
use crate::error::{Result, ensure};

/// The size of a kernel descriptor, from v3 on.
pub(super) const SIZE: usize = 64;
/// The size of v2's `amd_kernel_code_t`.
pub(super) const V2_SIZE: usize = 256;

/// What the ABI promises of a kernarg segment when nothing more is stated.
const KERNARG_ALIGN: u32 = 16;

struct Descriptor {
    group_segment_size: u32,
    private_segment_size: u32,
    kernarg_size: u32,
    kernarg_align: u32,
    wavefront_size: u32,
    uses_dynamic_stack: bool,
}

/// Completes `kernel` from its descriptor.
///
/// Either source can understate: assemblers leave the descriptor's kernarg size 0, and clang's v4
/// metadata omits the dynamic stack. So the larger need wins.
pub(crate) fn apply_descriptor(
    kernel: &mut Kernel,
    at: &Export<'_>,
    image: &Image<'_>,
) -> Result<()> {
    let bytes = at.descriptor.unwrap_or_default();
    let mut cursor = Cursor::new(bytes, "a kernel descriptor", 0);
    // The offset is signed, so the sum wraps.
    let entry = at.address.wrapping_add(cursor.at(16).u64()?);
    ensure!(image.is_code(entry), "the kernel `{}` starts outside the code", kernel.name);
    let found = if bytes.len() == V2_SIZE { read_v2(&mut cursor) } else { read(&mut cursor) }?;
    kernel.group_segment_size = kernel.group_segment_size.max(found.group_segment_size);
    kernel.private_segment_size = kernel.private_segment_size.max(found.private_segment_size);
    kernel.kernarg_size = kernel.kernarg_size.max(found.kernarg_size);
    kernel.uses_dynamic_stack |= found.uses_dynamic_stack;
    // Older compilers wrote the logarithms of these two.
    if !kernel.kernarg_align.is_power_of_two() {
        kernel.kernarg_align = found.kernarg_align;
    }
    if !matches!(kernel.wavefront_size, 32 | 64) {
        kernel.wavefront_size = found.wavefront_size;
    }
    Ok(())
}

fn read(cursor: &mut Cursor<'_>) -> Result<Descriptor> {
    let properties = cursor.at(56).u16()?;
    Ok(Descriptor {
        group_segment_size: cursor.at(0).u32()?,
        private_segment_size: cursor.at(4).u32()?,
        kernarg_size: cursor.at(8).u32()?,
        kernarg_align: KERNARG_ALIGN,
        wavefront_size: if properties & 1 << 10 != 0 { 32 } else { 64 },
        uses_dynamic_stack: properties & 1 << 11 != 0,
    })
}

fn read_v2(cursor: &mut Cursor<'_>) -> Result<Descriptor> {
    Ok(Descriptor {
        uses_dynamic_stack: cursor.at(56).u32()? & 1 << 20 != 0,
        private_segment_size: cursor.at(60).u32()?,
        group_segment_size: cursor.at(64).u32()?,
        kernarg_size: u32::try_from(cursor.at(72).u64()?).unwrap_or(u32::MAX),
        kernarg_align: 1_u32.checked_shl(cursor.at(100).u8()?.into()).unwrap_or(KERNARG_ALIGN),
        wavefront_size: if cursor.at(103).u8()? == 5 { 32 } else { 64 },
    })
}
