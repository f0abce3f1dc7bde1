//! What sets each processor apart, as data. Each entry lists what differs from an older one.

use super::Target;
use super::encodings::{self, Encodings};
use crate::matrix::Minifloat;

/// What a hardware register of `s_getreg` and `s_setreg` holds.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum HardwareRegister {
    Mode,
    Status,
    /// It reads as zero and drops writes, because what it controls or records is not modelled.
    Idle,
    /// `HW_ID`: the wave's compute unit, array and engine.
    ComputeUnit,
    /// `HW_ID1`: the same where two compute units form a workgroup processor.
    WorkgroupProcessor,
    /// `XCC_ID`.
    Die,
    /// `SH_MEM_BASES`.
    Apertures,
    /// So many bits of the shader clock, from `shift` on.
    Cycles {
        shift: u8,
        bits: u8,
    },
}

use HardwareRegister::*;

/// What a 16-bit result does to the other half of its register.
#[derive(Clone, Copy)]
pub(crate) enum OtherHalf {
    Cleared,
    /// Only the instructions that gfx9 added or redefined keep it.
    KeptByNewer,
    Kept,
}

pub(crate) struct Traits {
    pub(crate) name: &'static str,
    pub(crate) encodings: &'static Encodings,
    /// The most LDS that a workgroup can have, in bytes.
    pub(crate) lds_size: u32,
    /// LDS is allocated in multiples of so many bytes.
    pub(crate) lds_granule: u32,
    pub(crate) wave32: bool,
    /// Registers have error correction, so a load writes all of one even if it asks for a half.
    pub(crate) sram_ecc: bool,
    pub(crate) other_half: OtherHalf,
    /// The most scratch that a wave can have, in bytes.
    pub(crate) wave_scratch: u32,
    /// A work-item's three ids are 10-bit fields of v0, instead of v0 to v2.
    pub(crate) packs_item_ids: bool,
    /// The workgroup's id is in trap temporaries, instead of the SGPRs after the user's.
    pub(crate) has_architected_ids: bool,
    pub(crate) preloads_kernargs: bool,
    /// MODE has the bits IEEE and DX10_CLAMP. Without them, output modifiers always apply and a
    /// clamp turns a NaN into zero.
    pub(crate) has_ieee_mode: bool,
    /// MODE has FP16_OVFL.
    pub(crate) has_overflow_mode: bool,
    /// The lanes that `ds_permute` and `ds_bpermute` reach in a wave of 64.
    pub(crate) crossbar_lanes: u32,
    /// An atomic addition of `f32` to global memory has no denormals.
    pub(crate) flushes_atomic_sums: bool,
    /// A buffer's descriptor chooses its range check, which otherwise follows from its stride.
    pub(crate) selects_range_check: bool,
    /// The bits of a buffer descriptor's second word that turn swizzling on.
    pub(crate) swizzle_bits: u32,
    /// What `fp8` and `bf8` mean.
    pub(crate) float8: [Minifloat; 2],
    /// By their numbers. Those that every target has are left out.
    hardware_registers: &'static [(u16, HardwareRegister)],
}

const GFX803: Traits = Traits {
    name: "gfx803",
    lds_size: 64 << 10,
    lds_granule: 512,
    wave32: false,
    sram_ecc: false,
    encodings: &encodings::GFX8,
    other_half: OtherHalf::Cleared,
    wave_scratch: 8 << 20,
    packs_item_ids: false,
    has_architected_ids: false,
    preloads_kernargs: false,
    has_ieee_mode: true,
    has_overflow_mode: false,
    crossbar_lanes: 64,
    flushes_atomic_sums: false,
    selects_range_check: false,
    swizzle_bits: 1 << 31,
    float8: [Minifloat::FP8, Minifloat::BF8],
    hardware_registers: &[(4, ComputeUnit)],
};

const GFX906: Traits = Traits {
    name: "gfx906",
    encodings: &encodings::GFX9,
    other_half: OtherHalf::KeptByNewer,
    has_overflow_mode: true,
    ..GFX803
};

const GFX90A: Traits = Traits {
    name: "gfx90a",
    encodings: &encodings::CDNA2,
    sram_ecc: true,
    packs_item_ids: true,
    preloads_kernargs: true,
    flushes_atomic_sums: true,
    ..GFX906
};

const GFX942: Traits = Traits {
    name: "gfx942",
    float8: [Minifloat::FP8_FNUZ, Minifloat::BF8_FNUZ],
    encodings: &encodings::CDNA3,
    flushes_atomic_sums: false,
    hardware_registers: &[(4, ComputeUnit), (20, Die)],
    ..GFX90A
};

const GFX950: Traits = Traits {
    name: "gfx950",
    float8: [Minifloat::FP8, Minifloat::BF8],
    lds_size: 160 << 10,
    lds_granule: 1280,
    ..GFX942
};

const GFX1030: Traits = Traits {
    name: "gfx1030",
    encodings: &encodings::GFX10,
    wave32: true,
    other_half: OtherHalf::Kept,
    crossbar_lanes: 32,
    selects_range_check: true,
    // 20 and 21 are FLAT_SCR, which is not needed to find a wave's scratch.
    hardware_registers: &[
        (4, Idle),
        (20, Idle),
        (21, Idle),
        (23, WorkgroupProcessor),
        (24, Idle),
        (29, Cycles { shift: 0, bits: 20 }),
    ],
    ..GFX906
};

const GFX1100: Traits = Traits {
    name: "gfx1100",
    encodings: &encodings::GFX11,
    packs_item_ids: true,
    swizzle_bits: 3 << 30,
    ..GFX1030
};

const GFX1151: Traits = Traits { name: "gfx1151", ..GFX1100 };

const GFX1201: Traits = Traits {
    name: "gfx1201",
    encodings: &encodings::GFX12,
    wave_scratch: 64 << 20,
    has_architected_ids: true,
    has_ieee_mode: false,
    crossbar_lanes: 64,
    // 17 to 19 record and enable exceptions, and 26 chooses who looks out for hazards.
    hardware_registers: &[
        (4, Idle),
        (17, Idle),
        (18, Idle),
        (19, Idle),
        (20, Idle),
        (21, Idle),
        (23, WorkgroupProcessor),
        (24, Idle),
        (26, Idle),
        (29, Cycles { shift: 0, bits: 32 }),
        (30, Cycles { shift: 32, bits: 28 }),
    ],
    ..GFX1151
};

impl Target {
    pub(crate) const fn traits(self) -> &'static Traits {
        match self {
            Self::Gfx803 => &GFX803,
            Self::Gfx906 => &GFX906,
            Self::Gfx90a => &GFX90A,
            Self::Gfx942 => &GFX942,
            Self::Gfx950 => &GFX950,
            Self::Gfx1030 => &GFX1030,
            Self::Gfx1100 => &GFX1100,
            Self::Gfx1151 => &GFX1151,
            Self::Gfx1201 => &GFX1201,
        }
    }
}

impl Traits {
    pub(crate) fn hardware_register(&self, number: u16) -> Option<HardwareRegister> {
        // 3 is TRAPSTS, where no exception is ever recorded.
        let common = [(1, Mode), (2, Status), (3, Idle), (15, Apertures)];
        let mut all = common.iter().chain(self.hardware_registers);
        all.find(|&&(known, _)| known == number).map(|&(_, register)| register)
    }
}
