//! What firmware reads from a kernel's descriptor for an AQL packet, and PM4 has to write itself.

use super::chip::Chip;
use super::words::{initiator, rsrc};
use crate::error::{Result, error};
use crate::executable::KernelSymbol;

// The bits of a descriptor's properties.
const PACKET_POINTER: u32 = 1 << 1;
const KERNARG_POINTER: u32 = 1 << 3;
const WAVE32: u32 = 1 << 10;
const DYNAMIC_STACK: u32 = 1 << 11;
/// The other user SGPRs, whose values only firmware has.
const UNSERVED: [(u32, &str); 5] = [
    (1, "a private segment buffer"),
    (1 << 2, "the queue's address"),
    (1 << 4, "a dispatch id"),
    (1 << 5, "the address of flat scratch"),
    (1 << 6, "the size of its scratch"),
];
const PRELOAD_LENGTH: u16 = 0x7f;
const MOST_USER_SGPRS: u32 = 16;
const ENTRY_ALIGN: u64 = 256;
const LDS_UNIT: u32 = 512;

/// The registers of one kernel that are the same in all its launches.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Program {
    /// The address of its first instruction, in units of its alignment.
    pub(super) entry: u64,
    pub(super) rsrc1: u32,
    rsrc2: u32,
    pub(super) rsrc3: u32,
    pub(super) initiator: u32,
    /// Its first user SGPRs point to its dispatch packet.
    pub(super) reads_packet: bool,
    pub(super) reads_kernargs: bool,
}

impl Program {
    /// `has_stack` is what the metadata says, which the descriptor may understate.
    pub(super) fn new(chip: Chip, symbol: &KernelSymbol, has_stack: bool) -> Result<Self> {
        let descriptor = &symbol.descriptor;
        let ([rsrc1, rsrc2], properties) = (descriptor.resources, descriptor.properties);
        let has = |property| properties & property != 0;
        let refuse = |reason: &str| Err(error!(Unsupported, "{reason}"));
        // The runtime provides scratch when firmware stops at an AQL packet that lacks it.
        if has_stack
            || has(DYNAMIC_STACK)
            || descriptor.private_segment_size != 0
            || rsrc2 & rsrc::SCRATCH_EN != 0
        {
            return refuse("it needs scratch memory");
        }
        if let Some((_, what)) = UNSERVED.iter().find(|(property, _)| has(*property)) {
            return refuse(&format!("it expects {what} in a register"));
        }
        if descriptor.kernarg_preload & PRELOAD_LENGTH != 0 {
            return refuse("it preloads arguments into registers");
        }
        let (reads_packet, reads_kernargs) = (has(PACKET_POINTER), has(KERNARG_POINTER));
        let count = (rsrc2 & rsrc::USER_SGPR) >> rsrc::USER_SGPR.trailing_zeros();
        let needed = 2 * (u32::from(reads_packet) + u32::from(reads_kernargs));
        if !(needed..=MOST_USER_SGPRS).contains(&count) {
            return refuse(&format!("it declares {count} user SGPRs, and uses {needed}"));
        }
        let entry = symbol.object.wrapping_add_signed(descriptor.entry_offset);
        if !entry.is_multiple_of(ENTRY_ALIGN) {
            return refuse(&format!("its entry {entry:#x} is not a multiple of {ENTRY_ALIGN}"));
        }
        let wave_size = if has(WAVE32) { initiator::CS_W32_EN } else { 0 };
        Ok(Self {
            entry: entry / ENTRY_ALIGN,
            rsrc1: if chip.is_privileged { rsrc1 | rsrc::PRIV } else { rsrc1 },
            rsrc2: rsrc2 & !rsrc::LDS_SIZE,
            rsrc3: descriptor.rsrc3,
            initiator: initiator::COMPUTE_SHADER_EN
                | initiator::FORCE_START_AT_000
                | initiator::USE_THREAD_DIMENSIONS
                | wave_size,
            reads_packet,
            reads_kernargs,
        })
    }

    /// `lds_bytes` are the fixed and the dynamic ones, and within the GPU's limit.
    #[inline(always)]
    pub(super) fn rsrc2(&self, lds_bytes: u32) -> u32 {
        self.rsrc2 | lds_bytes.div_ceil(LDS_UNIT) << rsrc::LDS_SIZE.trailing_zeros()
    }
}
