//! Loads to scalar registers.

use super::buffer::Descriptor;
use crate::decode::memory::ScalarLoad;
use crate::execute::{Context, Fallible, Wave};
use crate::{Access, AccessKind};

#[inline(always)]
pub(super) fn load(
    load: &ScalarLoad,
    pc: u64,
    wave: &mut Wave,
    context: &mut Context,
) -> Fallible<()> {
    let register_offset = load.register_offset.map_or(0, |code| wave.scalars.get(code));
    let offset = i64::from(load.offset) + i64::from(register_offset);
    let (address, size) = if load.is_buffer || load.bytes < 4 {
        rare_load(load, offset, wave, context)?
    } else {
        let address = wave.scalars.pair(load.base).wrapping_add_signed(offset) & !3;
        let registers = &mut wave.scalars.0[usize::from(load.dst)..][..usize::from(load.bytes / 4)];
        context.bus.read_dwords(address, registers)?;
        (address, load.bytes.into())
    };
    if context.bus.is_observed() && size != 0 {
        let (kind, coherent) = (AccessKind::Read, load.cache.is_coherent);
        context.bus.observe(Access { address, size, kind, scalar: true, coherent, pc });
    }
    Ok(())
}

/// Loads from a buffer, or less than a dword. Returns the address and the size of what it read.
#[inline(never)]
fn rare_load(
    load: &ScalarLoad,
    offset: i64,
    wave: &mut Wave,
    context: &mut Context,
) -> Fallible<(u64, u64)> {
    let (mut base, mut size) = (wave.scalars.pair(load.base), u64::from(load.bytes));
    let aligned = !(size.min(4) - 1);
    if load.is_buffer {
        let descriptor = Descriptor::read(wave, load.base, context.target);
        let length = u64::from(descriptor.records) * u64::from(descriptor.stride.max(1));
        (base, size) = (descriptor.base, size.min(length.saturating_sub(offset as u64) & aligned));
    }
    let address = base.wrapping_add_signed(offset) & aligned;
    let registers = &mut wave.scalars.0[usize::from(load.dst)..][..load.bytes.div_ceil(4).into()];
    registers.fill(0);
    context.bus.read(
        address,
        &mut bytemuck::cast_slice_mut(registers)[..size as usize],
        AccessKind::Read,
    )?;
    if load.signed {
        let spare = 32 - 8 * load.bytes;
        registers[0] = ((registers[0] << spare) as i32 >> spare) as u32;
    }
    Ok((address, size))
}
