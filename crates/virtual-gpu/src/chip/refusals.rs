//! What the packet processor of a real GPU refuses to dispatch.

use super::job::kernel_info;
use super::packet::{DispatchPacket, QueueError};
use super::pm4::registers::{PGM_RSRC1, Registers};
use super::queue::Stop;
use crate::driver::View;
use crate::{Device, FindingKind};

const MAX_WORKGROUP_ITEMS: u64 = 1024;
/// Every target has the registers for a workgroup of this size, whatever its kernel.
const ALWAYS_FITS: u64 = 256;
/// Where a kernel's descriptor has `compute_pgm_rsrc1`.
const RESOURCES_AT: u64 = 48;
/// From gfx10 on, this bit of it spreads a workgroup over a pair of compute units.
const PAIRED_UNITS: u32 = 1 << 29;

/// The packet with its unused dimensions set to 1, unless it is refused.
pub(super) fn accept(
    device: &Device,
    memory: View,
    mut packet: DispatchPacket,
) -> Result<DispatchPacket, Stop> {
    let refuse = |error, reason| Err(Stop::malformed(error, reason));
    let dimensions = packet.dimensions();
    if dimensions == 0 {
        return refuse(QueueError::InvalidDimensions, "a grid of no dimensions".into());
    }
    packet.group[dimensions..].fill(1);
    packet.grid[dimensions..].fill(1);
    let DispatchPacket { group, group_bytes, kernel_object, .. } = packet;
    check_lds(device, memory, group_bytes)?;
    if kernel_object == 0 {
        return refuse(QueueError::InvalidCode, "a null kernel object".into());
    }
    check_group(device, memory, group, || {
        let (lanes, mut bytes) = (kernel_info(device, memory, kernel_object)?.wave_size, [0; 4]);
        memory.read(kernel_object + RESOURCES_AT, &mut bytes)?;
        Ok((lanes, u32::from_le_bytes(bytes)))
    })?;
    Ok(packet)
}

/// The grid of a dispatch in a command buffer, unless it is refused.
pub(super) fn accept_registers(
    device: &Device,
    memory: View,
    registers: &Registers,
) -> Result<[u32; 3], Stop> {
    let kernel = || Ok((registers.wave_size(), registers.get(PGM_RSRC1)));
    let malformed = |reason| Stop::malformed(QueueError::InvalidDimensions, reason);
    check_lds(device, memory, registers.lds_bytes())
        .and_then(|()| check_group(device, memory, registers.group(), kernel))
        .and_then(|()| registers.grid().map_err(malformed))
        .map_err(|stop| Stop { finding: Some(FindingKind::MalformedCommand), ..stop })
}

fn check_lds(device: &Device, memory: View, bytes: u32) -> Result<(), Stop> {
    if bytes > device.config.targets[memory.gpu].lds_size() {
        let reason = format!("a group segment of {bytes} bytes, more than the LDS");
        return Err(Stop::malformed(QueueError::GroupSegmentTooLarge, reason));
    }
    Ok(())
}

/// `kernel` gives the size of a wave and `compute_pgm_rsrc1`, which only large groups need.
fn check_group(
    device: &Device,
    memory: View,
    group: [u16; 3],
    kernel: impl FnOnce() -> Result<(u32, u32), Stop>,
) -> Result<(), Stop> {
    let items = group.into_iter().map(u64::from).product();
    if !(1..=MAX_WORKGROUP_ITEMS).contains(&items) {
        let reason = format!("a workgroup of {group:?} work-items");
        return Err(Stop::malformed(QueueError::InvalidWorkgroupSize, reason));
    }
    if items > ALWAYS_FITS && !has_registers_for(device, memory, kernel()?, items) {
        let reason = format!("a workgroup of {items} work-items, which needs too many registers");
        return Err(Stop::malformed(QueueError::TooManyRegisters, reason));
    }
    Ok(())
}

/// All waves of a workgroup are resident at once, spread evenly over the SIMDs.
fn has_registers_for(
    device: &Device,
    memory: View,
    (lanes, resources): (u32, u32),
    items: u64,
) -> bool {
    let (model, target) = (device.config.model(memory.gpu), device.config.targets[memory.gpu]);
    let units = if target.has_wave32() && resources & PAIRED_UNITS != 0 { 2 } else { 1 };
    let per_wave = u64::from((resources & 0x3f) + 1) * model.register_granule;
    let waves = items.div_ceil(lanes.into());
    waves.div_ceil(units * model.simds_per_cu) * per_wave <= model.register_file
}
