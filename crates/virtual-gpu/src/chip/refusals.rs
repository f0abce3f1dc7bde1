//! What the packet processor of a real GPU refuses to dispatch.

use super::job::kernel_info;
use super::packet::{DispatchPacket, QueueError};
use super::queue::Stop;
use crate::Device;
use crate::driver::View;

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
    if group_bytes > device.config.targets[memory.gpu].lds_size() {
        let reason = format!("a group segment of {group_bytes} bytes, more than the LDS");
        return refuse(QueueError::GroupSegmentTooLarge, reason);
    }
    if kernel_object == 0 {
        return refuse(QueueError::InvalidCode, "a null kernel object".into());
    }
    let items = group.into_iter().map(u64::from).product();
    if !(1..=MAX_WORKGROUP_ITEMS).contains(&items) {
        let reason = format!("a workgroup of {group:?} work-items");
        return refuse(QueueError::InvalidWorkgroupSize, reason);
    }
    if items > ALWAYS_FITS && !has_registers_for(device, memory, kernel_object, items)? {
        let reason = format!("a workgroup of {items} work-items, which needs too many registers");
        return refuse(QueueError::TooManyRegisters, reason);
    }
    Ok(packet)
}

/// All waves of a workgroup are resident at once, spread evenly over the SIMDs.
fn has_registers_for(
    device: &Device,
    memory: View,
    kernel_object: u64,
    items: u64,
) -> Result<bool, Stop> {
    let (model, target) = (device.config.model(memory.gpu), device.config.targets[memory.gpu]);
    let waves = items.div_ceil(kernel_info(device, memory, kernel_object)?.wave_size.into());
    let mut bytes = [0; 4];
    memory.read(kernel_object + RESOURCES_AT, &mut bytes)?;
    let resources = u32::from_le_bytes(bytes);
    let units = if target.has_wave32() && resources & PAIRED_UNITS != 0 { 2 } else { 1 };
    let per_wave = u64::from((resources & 0x3f) + 1) * model.register_granule;
    Ok(waves.div_ceil(units * model.simds_per_cu) * per_wave <= model.register_file)
}
