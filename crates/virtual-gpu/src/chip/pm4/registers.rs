//! The compute registers: what commands write, and all that a dispatch is launched from.
//!
//! Offsets are as SET_SH_REG takes them. Names are AMD's, without the prefix `COMPUTE_`.

use std::array;
use std::ops::Range;

use amdgpu_isa::ShaderRegisters;

use super::Family;

pub(crate) const START_X: u32 = 0x204;
pub(crate) const NUM_THREAD_X: u32 = 0x207;
pub(crate) const PGM_LO: u32 = 0x20c;
pub(crate) const PGM_HI: u32 = 0x20d;
pub(crate) const DISPATCH_SCRATCH_BASE_LO: u32 = 0x210;
pub(crate) const PGM_RSRC1: u32 = 0x212;
pub(crate) const PGM_RSRC2: u32 = 0x213;
pub(crate) const RESOURCE_LIMITS: u32 = 0x215;
pub(crate) const TMPRING_SIZE: u32 = 0x218;
pub(crate) const RESTART_X: u32 = 0x21b;
pub(crate) const PGM_RSRC3: u32 = 0x228;
pub(crate) const USER_DATA_0: u32 = 0x240;

/// The registers that a command buffer may write: the first of each run, and their names.
const WRITABLE: [(u32, &[&str]); 9] = [
    (START_X, &["START_X", "START_Y", "START_Z"]),
    (NUM_THREAD_X, &["NUM_THREAD_X", "NUM_THREAD_Y", "NUM_THREAD_Z"]),
    (PGM_LO, &["PGM_LO", "PGM_HI"]),
    (DISPATCH_SCRATCH_BASE_LO, &["DISPATCH_SCRATCH_BASE_LO", "DISPATCH_SCRATCH_BASE_HI"]),
    (PGM_RSRC1, &["PGM_RSRC1", "PGM_RSRC2"]),
    (RESOURCE_LIMITS, &["RESOURCE_LIMITS"]),
    (TMPRING_SIZE, &["TMPRING_SIZE"]),
    (RESTART_X, &["RESTART_X", "RESTART_Y", "RESTART_Z"]),
    (PGM_RSRC3, &["PGM_RSRC3"]),
];
pub(crate) const USER_DATA_COUNT: u32 = 16;
/// `STATIC_THREAD_MGMT_SE0` and onwards: each shader engine's part of the queue's CU mask. Only
/// gfx12 has the last.
const CU_MASKS: [u32; 9] = [0x216, 0x217, 0x219, 0x21a, 0x22b, 0x22c, 0x22d, 0x22e, 0x223];

// The initiator, which is the last word of a dispatch.
pub(crate) const COMPUTE_SHADER_EN: u32 = 1 << 0;
pub(crate) const PARTIAL_TG_EN: u32 = 1 << 1;
pub(crate) const FORCE_START_AT_000: u32 = 1 << 2;
pub(crate) const ORDERED_APPEND_ENBL: u32 = 1 << 3;
pub(crate) const USE_THREAD_DIMENSIONS: u32 = 1 << 5;
pub(crate) const ORDER_MODE: u32 = 1 << 6;
pub(crate) const TUNNEL_ENABLE: u32 = 1 << 13;
pub(crate) const CS_W32_EN: u32 = 1 << 15;

// Fields of the other registers.
pub(crate) const RSRC1_PRIV: u32 = 1 << 20;
pub(crate) const RSRC2_SCRATCH_EN: u32 = 1 << 0;
pub(crate) const RSRC2_TRAP_PRESENT: u32 = 1 << 6;
pub(crate) const RSRC2_LDS_SIZE: u32 = 0x1ff << 15;
pub(crate) const LIMITS_WAVES_PER_SH: u32 = 0x3ff;
pub(crate) const PGM_HI_DATA: u32 = 0xff;
const NUM_THREAD_PARTIAL: u32 = 0xffff << 16;
const NUM_THREAD_FULL: u32 = 0xffff;
/// On gfx12 the three bits above this interleave the workgroups of x and y.
const NUM_THREAD_FULL_INTERLEAVED: u32 = 0x1fff;
const TMPRING_WAVESIZE_GFX11: u32 = 0x7fff << 12;
const TMPRING_WAVESIZE_GFX12: u32 = 0x3_ffff << 12;

const LDS_UNIT: u32 = 512;
const SCRATCH_UNIT: u32 = 256;

/// The offsets that the file holds. A write to any other has no effect here.
const WINDOW: Range<u32> = 0x200..USER_DATA_0 + USER_DATA_COUNT;
const COUNT: usize = (WINDOW.end - WINDOW.start) as usize;
/// What earlier work left in a register. As an address, a size or LDS it is out of range.
const POISON: u32 = 0xdead_beef;

/// The name of a register that a command buffer may write.
pub(crate) fn name(offset: u32) -> Option<String> {
    if let Some(number @ ..USER_DATA_COUNT) = offset.checked_sub(USER_DATA_0) {
        return Some(format!("USER_DATA_{number}"));
    }
    let named = |&(first, names): &(u32, &[&str])| {
        names.get(offset.checked_sub(first)? as usize).map(|name| name.to_string())
    };
    WRITABLE.iter().find_map(named)
}

/// The shader engine whose CU mask a register holds.
pub(crate) fn cu_mask_engine(family: Family, offset: u32) -> Option<usize> {
    let engines = if family == Family::Gfx12 { 9 } else { 8 };
    CU_MASKS[..engines].iter().position(|&mask| mask == offset)
}

pub(crate) struct Registers {
    pub(crate) family: Family,
    values: [Option<u32>; COUNT],
    /// The three sizes of the last dispatch.
    size: [u32; 3],
    pub(crate) initiator: u32,
}

impl Registers {
    /// The file at the start of a buffer, when nothing is known about it.
    pub(super) fn poisoned(family: Family) -> Self {
        Self { family, values: [None; COUNT], size: [0; 3], initiator: 0 }
    }

    /// Writes consecutive registers, and returns their offsets.
    pub(super) fn set(&mut self, first: u32, values: &[u32]) -> Range<u32> {
        let first = first.min(u32::MAX - values.len() as u32);
        let offsets = first..first + values.len() as u32;
        for (offset, &value) in offsets.clone().zip(values) {
            if WINDOW.contains(&offset) {
                self.values[(offset - WINDOW.start) as usize] = Some(value);
            }
        }
        offsets
    }

    pub(super) fn initiate(&mut self, size: [u32; 3], initiator: u32) {
        (self.size, self.initiator) = (size, initiator);
    }

    /// What this buffer has written to a register, if anything.
    pub(crate) fn written(&self, offset: u32) -> Option<u32> {
        self.values[(offset - WINDOW.start) as usize]
    }

    pub(crate) fn get(&self, offset: u32) -> u32 {
        self.written(offset).unwrap_or(POISON)
    }

    fn field(&self, offset: u32, mask: u32) -> u32 {
        (self.get(offset) & mask) >> mask.trailing_zeros()
    }

    /// Whether the initiator has `bit`.
    pub(crate) fn initiates(&self, bit: u32) -> bool {
        self.initiator & bit != 0
    }

    /// The 64 bits in the user SGPRs from `first` on.
    pub(crate) fn user_pointer(&self, first: u32) -> u64 {
        let [low, high] = [0, 1].map(|half| u64::from(self.get(USER_DATA_0 + first + half)));
        high << 32 | low
    }

    pub(crate) fn entry(&self) -> u64 {
        u64::from(self.field(PGM_HI, PGM_HI_DATA)) << 40 | u64::from(self.get(PGM_LO)) << 8
    }

    pub(crate) fn wave_size(&self) -> u32 {
        if self.initiates(CS_W32_EN) { 32 } else { 64 }
    }

    pub(crate) fn group(&self) -> [u16; 3] {
        let full = |axis| match (self.family, axis) {
            (Family::Gfx12, 0 | 1) => NUM_THREAD_FULL_INTERLEAVED,
            _ => NUM_THREAD_FULL,
        };
        [0, 1, 2].map(|axis| self.field(NUM_THREAD_X + axis, full(axis)) as u16)
    }

    /// The work-items in each dimension, or why no grid can be made.
    pub(crate) fn grid(&self) -> Result<[u32; 3], String> {
        let start = [0, 1, 2].map(|axis| self.get(START_X + axis));
        if !self.initiates(FORCE_START_AT_000) && start != [0; 3] {
            return Err(format!("a grid that starts at {start:?}, which is unsupported"));
        }
        if self.initiates(USE_THREAD_DIMENSIONS) {
            return Ok(self.size);
        }
        let mut grid = [0; 3];
        for (axis, full) in self.group().map(u32::from).into_iter().enumerate() {
            let last = match self.initiates(PARTIAL_TG_EN) {
                true => self.field(NUM_THREAD_X + axis as u32, NUM_THREAD_PARTIAL),
                false => full,
            };
            if last > full || (last == 0 && full != 0) {
                return Err(format!("a partial group of {last} work-items in groups of {full}"));
            }
            let items = self.size[axis].checked_mul(full).ok_or_else(|| {
                format!("{} groups of {full}, which is 2^32 work-items or more", self.size[axis])
            })?;
            grid[axis] = items.saturating_sub(full - last);
        }
        Ok(grid)
    }

    pub(crate) fn lds_bytes(&self) -> u32 {
        self.field(PGM_RSRC2, RSRC2_LDS_SIZE) * LDS_UNIT
    }

    /// The scratch of one work-item.
    pub(crate) fn scratch_bytes(&self) -> u32 {
        let wave_size = match self.family {
            Family::Gfx11 => TMPRING_WAVESIZE_GFX11,
            Family::Gfx12 => TMPRING_WAVESIZE_GFX12,
        };
        let per_wave = self.field(TMPRING_SIZE, wave_size) * SCRATCH_UNIT;
        self.field(PGM_RSRC2, RSRC2_SCRATCH_EN) * per_wave / self.wave_size()
    }

    pub(crate) fn shader(&self) -> ShaderRegisters {
        let mut shader = ShaderRegisters::default();
        shader.entry = self.entry();
        (shader.rsrc1, shader.rsrc2) = (self.get(PGM_RSRC1), self.get(PGM_RSRC2));
        shader.wave32 = self.initiates(CS_W32_EN);
        shader.user_data = array::from_fn(|number| self.get(USER_DATA_0 + number as u32));
        shader
    }
}
