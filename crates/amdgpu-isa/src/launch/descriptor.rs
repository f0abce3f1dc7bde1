//! Kernel descriptors, and the registers that they ask a wave to start with.

use crate::execute::{Bus, Fallible, Mode};
use crate::{Access, AccessKind, Device, Dispatch, Fault, FaultKind, ShaderRegisters, Target};

/// What a kernel's descriptor says.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct KernelInfo {
    /// The address of the first instruction.
    pub entry: u64,
    /// Bytes of LDS that the kernel needs before any dynamic part.
    pub group_segment_size: u32,
    /// Bytes of scratch that a work-item needs before any dynamic stack.
    pub private_segment_size: u32,
    /// Bytes of arguments; 0 can mean that the descriptor does not say.
    pub kernarg_size: u32,
    /// Lanes in a wave: 32 or 64.
    pub wave_size: u32,
    /// Whether the kernel's stack has no static bound.
    pub dynamic_stack: bool,
}

impl KernelInfo {
    /// Reads the descriptor at `kernel_object`.
    pub fn read(
        target: Target,
        kernel_object: u64,
        device: &mut dyn Device,
    ) -> Result<Self, Fault> {
        let descriptor = Descriptor::read(target, kernel_object, &mut Bus::new(device, None));
        descriptor
            .map(|descriptor| descriptor.info)
            .map_err(|kind| Fault::at_start(*kind, kernel_object))
    }
}

/// Firmware that preloads arguments skips the code that would load them.
const PRELOAD_PROLOGUE: u64 = 256;

#[derive(Debug)]
pub(super) struct Descriptor {
    pub(super) info: KernelInfo,
    target: Target,
    rsrc1: u32,
    rsrc2: u32,
    properties: u32,
    /// In dwords of the kernarg segment.
    preload_offset: u32,
    preload_length: usize,
    /// The user SGPRs, if commands have set them. No property or preload then asks for any.
    user_data: Option<Box<[u32; 16]>>,
}

impl Descriptor {
    pub(super) fn read(target: Target, address: u64, bus: &mut Bus) -> Fallible<Self> {
        let mut words = [0u32; 20];
        bus.read_dwords(address, &mut words[..16])?;
        // Both formats keep the entry, the resource words and the user SGPR bits in the same places.
        // A v2 header starts with version 1 and, at byte 8, machine kind 1 and a GPU generation.
        let is_v2 = words[0] == 1 && words[2] & 0xffff == 1 && (6..=10).contains(&(words[2] >> 16));
        if is_v2 {
            bus.read_dwords(address.wrapping_add(64), &mut words[16..])?;
        }
        let properties = words[14];
        let preload =
            if target.traits().preloads_kernargs && !is_v2 { properties >> 16 } else { 0 };
        let (preload_offset, preload_length) = (preload >> 7, preload as usize & 0x7f);
        let entry = address.wrapping_add(u64::from(words[5]) << 32 | u64::from(words[4]));
        let [group, private, kernarg] = if is_v2 { [16, 15, 18] } else { [0, 1, 2] };
        let info = KernelInfo {
            entry: entry.wrapping_add(if preload_length == 0 { 0 } else { PRELOAD_PROLOGUE }),
            group_segment_size: words[group],
            private_segment_size: words[private],
            kernarg_size: words[kernarg],
            wave_size: if target.has_wave32() && properties >> 10 & 1 != 0 { 32 } else { 64 },
            dynamic_stack: properties >> if is_v2 { 20 } else { 11 } & 1 != 0,
        };
        let (rsrc1, rsrc2) = (words[12], words[13]);
        let user_data = None;
        Ok(Self {
            info,
            target,
            rsrc1,
            rsrc2,
            properties,
            preload_offset,
            preload_length,
            user_data,
        })
    }

    pub(super) fn from_registers(
        target: Target,
        dispatch: &Dispatch,
        registers: &ShaderRegisters,
    ) -> Self {
        let info = KernelInfo {
            entry: registers.entry,
            group_segment_size: dispatch.group_segment_size,
            private_segment_size: dispatch.private_segment_size,
            kernarg_size: 0,
            wave_size: if target.has_wave32() && registers.wave32 { 32 } else { 64 },
            dynamic_stack: false,
        };
        Self {
            info,
            target,
            rsrc1: registers.rsrc1,
            rsrc2: registers.rsrc2,
            properties: 0,
            preload_offset: 0,
            preload_length: 0,
            user_data: Some(Box::new(registers.user_data)),
        }
    }

    pub(super) fn mode(&self) -> Mode {
        let has = |bit: u32, flag: u32| if self.rsrc1 >> bit & 1 != 0 { flag } else { 0 };
        let (traits, mut mode) = (self.target.traits(), self.rsrc1 >> 12 & 0xff);
        if traits.has_ieee_mode {
            mode |= has(21, Mode::DX10_CLAMP) | has(23, Mode::IEEE);
        }
        if traits.has_overflow_mode {
            mode |= has(26, Mode::FP16_OVERFLOW);
        }
        Mode(mode)
    }

    /// How many of the work-item's three ids the kernel wants.
    pub(super) fn item_id_dimensions(&self) -> usize {
        (self.rsrc2 as usize >> 11 & 3).min(2) + 1
    }

    /// Puts the SGPRs of a workgroup's waves into `registers`.
    pub(super) fn fill(
        &self,
        registers: &mut InitialRegisters,
        dispatch: &Dispatch,
        group: [u32; 3],
        waves: u32,
        bus: &mut Bus,
    ) -> Fallible<()> {
        *registers = InitialRegisters::EMPTY;
        let pair = |value: u64| [value as u32, (value >> 32) as u32];
        let user: [&[u32]; 7] = [
            &SCRATCH_DESCRIPTOR,
            &pair(dispatch.packet_address),
            &pair(dispatch.queue_address),
            &pair(dispatch.kernarg_address),
            &pair(dispatch.dispatch_id),
            &[0, dispatch.private_segment_size],
            &[dispatch.private_segment_size.next_multiple_of(4)],
        ];
        for (bit, values) in user.into_iter().enumerate() {
            if self.properties >> bit & 1 != 0 {
                values.iter().for_each(|&value| registers.push(value));
            }
        }
        let user_count = self.rsrc2 as usize >> 1 & 31;
        if let Some(user_data) = &self.user_data {
            user_data.iter().take(user_count).for_each(|&value| registers.push(value));
        } else if self.preload_length != 0 {
            self.preload(dispatch, &mut registers.values[..user_count], registers.count, bus)?;
        }
        registers.count = user_count;
        let is_wanted = |axis: usize| self.rsrc2 >> (7 + axis) & 1 != 0;
        if self.target.traits().has_architected_ids {
            let [x, y, z] = [0, 1, 2].map(|axis| if is_wanted(axis) { group[axis] } else { 0 });
            registers.temporaries = Some([y & 0xffff | z << 16, x]);
        } else {
            for axis in (0..3).filter(|&axis| is_wanted(axis)) {
                registers.push(group[axis]);
            }
        }
        if self.rsrc2 >> 10 & 1 != 0 {
            registers.group_info = Some(registers.count);
            registers.push(waves);
        }
        // The wave's offset in scratch, if the kernel wants it.
        registers.push(0);
        Ok(())
    }

    fn preload(
        &self,
        dispatch: &Dispatch,
        user: &mut [u32],
        first: usize,
        bus: &mut Bus,
    ) -> Fallible<()> {
        let (length, count) = (self.preload_length, user.len());
        let Some(registers) = user.get_mut(first..first + length) else {
            let reason =
                format!("{length} preloaded dwords after {first} do not fit in {count} user SGPRs");
            return Err(Box::new(FaultKind::InvalidDispatch { reason }));
        };
        let address = dispatch.kernarg_address.wrapping_add(4 * u64::from(self.preload_offset));
        bus.read_dwords(address, registers)?;
        let (size, pc) = (4 * length as u64, self.info.entry.wrapping_sub(PRELOAD_PROLOGUE));
        bus.observe(Access {
            address,
            size,
            kind: AccessKind::Read,
            scalar: true,
            coherent: false,
            pc,
        });
        Ok(())
    }
}

/// A swizzled buffer at address 0 that adds the lane's number: the executor's sign for scratch.
const SCRATCH_DESCRIPTOR: [u32; 4] = [0, 1 << 31, u32::MAX, 1 << 23];

/// The first SGPRs of a wave: up to 31 from the user, and 5 from the system.
pub(super) struct InitialRegisters {
    pub(super) values: [u32; 40],
    count: usize,
    /// The register whose top bit marks a workgroup's first wave.
    pub(super) group_info: Option<usize>,
    /// ttmp7 and ttmp9, where they hold the workgroup's id. Between them lies the wave's number.
    pub(super) temporaries: Option<[u32; 2]>,
}

impl InitialRegisters {
    pub(super) const EMPTY: Self =
        Self { values: [0; 40], count: 0, group_info: None, temporaries: None };

    fn push(&mut self, value: u32) {
        self.values[self.count] = value;
        self.count += 1;
    }
}
