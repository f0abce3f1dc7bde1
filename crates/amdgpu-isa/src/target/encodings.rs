//! How each generation lays out its instructions, as data. Each entry lists what differs from an
//! older one. Fields that lie in the same place in every generation are in the decoder.

use std::ops::RangeInclusive;

use Encoding::*;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Encoding {
    Sop2,
    Sopk,
    Sop1,
    Sopc,
    Sopp,
    Smem,
    Vop2,
    Vop1,
    Vopc,
    Vop3,
    Vop3p,
    Ds,
    Flat,
    Scratch,
    Global,
    Mubuf,
    /// Two vector operations in one instruction.
    Vopd,
}

/// Bits of an instruction, counted through all its words.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Field {
    pub(crate) at: u32,
    pub(crate) bits: u32,
}

/// A field that the generation does not have. It reads as zero.
const ABSENT: Field = field(0, 0);

const fn field(at: u32, bits: u32) -> Field {
    Field { at, bits }
}

const fn bit(at: u32) -> Field {
    field(at, 1)
}

/// The first words that have `bits` under `mask`.
pub(crate) struct Prefix {
    pub(crate) mask: u32,
    pub(crate) bits: u32,
    /// Their encoding and opcode, or a name for instructions that are not implemented.
    pub(crate) meaning: Result<(Encoding, Field), &'static str>,
}

const fn prefix(mask: u32, bits: u32, encoding: Encoding, opcode: Field) -> Prefix {
    Prefix { mask, bits, meaning: Ok((encoding, opcode)) }
}

const fn missing(mask: u32, bits: u32, name: &'static str) -> Prefix {
    Prefix { mask, bits, meaning: Err(name) }
}

const TOP_6: u32 = 0xfc00_0000;
const TOP_8: u32 = 0xff00_0000;
const TOP_9: u32 = 0xff80_0000;

/// The prefixes of every generation. The first that matches counts.
pub(crate) const COMMON_PREFIXES: &[Prefix] = &[
    prefix(0xfe00_0000, 0x7e00_0000, Vop1, field(9, 8)),
    prefix(0xfe00_0000, 0x7c00_0000, Vopc, field(17, 8)),
    prefix(0x8000_0000, 0, Vop2, field(25, 6)),
    prefix(TOP_9, 0xbf80_0000, Sopp, field(16, 7)),
    prefix(TOP_9, 0xbf00_0000, Sopc, field(16, 7)),
    prefix(TOP_9, 0xbe80_0000, Sop1, field(8, 8)),
    prefix(0xf000_0000, 0xb000_0000, Sopk, field(23, 5)),
    prefix(0xc000_0000, 0x8000_0000, Sop2, field(23, 7)),
];

pub(crate) struct Encodings {
    pub(crate) prefixes: &'static [Prefix],
    pub(crate) operands: Operands,
    pub(crate) vector: VectorLayout,
    pub(crate) scalar_memory: ScalarMemoryLayout,
    /// The bit that sends an LDS instruction to the global data share.
    pub(crate) gds: Field,
    /// The bit that moves an LDS instruction's data to the accumulation registers.
    pub(crate) lds_accumulator: Field,
    pub(crate) flat: FlatLayout,
    pub(crate) buffer: BufferLayout,
    pub(crate) cache_syntax: CacheSyntax,
    /// The bits of `s_sendmsg` that name the message.
    pub(crate) message: Field,
    /// The message that gives a wave's VGPRs back before it ends.
    pub(crate) release_message: Option<u32>,
}

/// What the codes of scalar operands mean.
pub(crate) struct Operands {
    /// From here to VCC the registers are `flat_scratch` and `xnack_mask`.
    pub(crate) sgprs: u8,
    pub(crate) first_trap_temporary: u8,
    /// The code of `null`. M0 has the other of 124 and 125.
    pub(crate) null: Option<u32>,
    pub(crate) has_apertures: bool,
}

pub(crate) struct VectorLayout {
    /// The VOP3 opcode of the long form of VOP1's opcode 0.
    pub(crate) long_vop1: u32,
    pub(crate) has_long_literals: bool,
    pub(crate) sdwa: SdwaKind,
    /// The DPP controls beyond the permutations, shifts and mirrors within a row.
    pub(crate) dpp_controls: &'static [RangeInclusive<u32>],
    /// What the assembler calls the DPP controls from 0x150.
    pub(crate) row_broadcast: &'static str,
    /// DPP can read inactive lanes, and has a second form for any permutation of eight lanes.
    pub(crate) has_dpp8: bool,
    /// VOP3 and VOP3P can have DPP too.
    pub(crate) has_long_dpp: bool,
    /// In the short encodings, the top bit of a 16-bit operand's VGPR picks its high half.
    pub(crate) has_true16: bool,
    /// `v_cmpx` writes a register as well as EXEC.
    pub(crate) cmpx_has_dst: bool,
    /// `v_add_u32` and its like have a carry, which later names spell out.
    pub(crate) adds_carry: bool,
    /// The two `op_sel` bits that pick the byte of an 8-bit float come in reverse order.
    pub(crate) swaps_byte_select: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum SdwaKind {
    None,
    /// Its sources are VGPRs, and its comparisons write VCC.
    VgprsOnly,
    Full,
}

/// The three cache policy bits, and the scope that they apply to.
pub(crate) struct CacheLayout {
    pub(crate) bits: [Field; 3],
    pub(crate) scope: Field,
}

const fn cache(bits: [Field; 3]) -> CacheLayout {
    CacheLayout { bits, scope: ABSENT }
}

pub(crate) enum CacheSyntax {
    /// Each policy bit has a name.
    Bits([&'static str; 3]),
    /// Together they are a temporal hint, and the scope alone decides coherence.
    HintAndScope,
}

pub(crate) struct ScalarMemoryLayout {
    pub(crate) offset: Field,
    pub(crate) is_signed: bool,
    /// Bits that say that the offset is a constant and not a register's code, and that a second
    /// register is added. Without them there is always a constant and a register, perhaps `null`.
    pub(crate) choices: Option<[Field; 2]>,
    pub(crate) cache: CacheLayout,
}

/// FLAT, with its global and scratch forms.
pub(crate) struct FlatLayout {
    pub(crate) words: usize,
    pub(crate) address: Field,
    pub(crate) data: Field,
    pub(crate) dst: Field,
    pub(crate) scalar: Field,
    /// The codes in `scalar` that mean no register.
    pub(crate) no_scalar: &'static [u32],
    /// Signed.
    pub(crate) offset: Field,
    /// The plain flat form has no negative offsets, and ignores the sign bit.
    pub(crate) is_flat_unsigned: bool,
    pub(crate) scratch_vector: ScratchVector,
    pub(crate) to_lds: Field,
    pub(crate) accumulator: Field,
    pub(crate) cache: CacheLayout,
}

/// When a scratch address has a vector part.
pub(crate) enum ScratchVector {
    /// When the scalar field holds this code.
    WithScalar(u32),
    WithBit(Field),
}

pub(crate) struct BufferLayout {
    pub(crate) words: usize,
    pub(crate) address: Field,
    pub(crate) data: Field,
    /// The descriptor's first register, divided by four.
    pub(crate) descriptor: Field,
    pub(crate) scalar: Field,
    pub(crate) offset: Field,
    pub(crate) has_offset: Field,
    pub(crate) has_index: Field,
    pub(crate) to_lds: Field,
    pub(crate) accumulator: Field,
    pub(crate) texture_fail: Field,
    pub(crate) cache: CacheLayout,
}

pub(super) const GFX8: Encodings = Encodings {
    prefixes: &[
        prefix(TOP_6, 0xc000_0000, Smem, field(18, 8)),
        prefix(TOP_9, 0xd380_0000, Vop3p, field(16, 7)),
        prefix(TOP_6, 0xd000_0000, Vop3, field(16, 10)),
        prefix(TOP_6, 0xd800_0000, Ds, field(17, 8)),
        prefix(0xfc00_c000, 0xdc00_0000, Flat, field(18, 7)),
        prefix(0xfc00_c000, 0xdc00_4000, Scratch, field(18, 7)),
        prefix(0xfc00_c000, 0xdc00_8000, Global, field(18, 7)),
        prefix(TOP_6, 0xe000_0000, Mubuf, field(18, 7)),
        missing(TOP_6, 0xe800_0000, "a typed buffer instruction"),
        missing(TOP_6, 0xf000_0000, "an image instruction"),
        missing(TOP_6, 0xc400_0000, "an export"),
        missing(TOP_6, 0xd400_0000, "an interpolation"),
    ],
    operands: Operands { sgprs: 102, first_trap_temporary: 112, null: None, has_apertures: false },
    vector: VectorLayout {
        long_vop1: 0x140,
        has_long_literals: false,
        sdwa: SdwaKind::VgprsOnly,
        dpp_controls: &[0x130..=0x130, 0x134..=0x134, 0x138..=0x138, 0x13c..=0x13c, 0x142..=0x143],
        row_broadcast: "row_newbcast",
        has_dpp8: false,
        has_long_dpp: false,
        has_true16: false,
        cmpx_has_dst: true,
        adds_carry: true,
        swaps_byte_select: false,
    },
    scalar_memory: ScalarMemoryLayout {
        offset: field(32, 20),
        is_signed: false,
        choices: Some([bit(17), ABSENT]),
        cache: cache([bit(16), ABSENT, ABSENT]),
    },
    gds: bit(16),
    lds_accumulator: ABSENT,
    flat: FlatLayout {
        words: 2,
        address: field(32, 8),
        data: field(40, 8),
        dst: field(56, 8),
        scalar: field(48, 7),
        no_scalar: &[0x7d, 0x7f],
        offset: ABSENT,
        is_flat_unsigned: true,
        scratch_vector: ScratchVector::WithScalar(0x7f),
        to_lds: ABSENT,
        accumulator: ABSENT,
        cache: cache([bit(16), bit(17), ABSENT]),
    },
    buffer: BufferLayout {
        words: 2,
        address: field(32, 8),
        data: field(40, 8),
        descriptor: field(48, 5),
        scalar: field(56, 8),
        offset: field(0, 12),
        has_offset: bit(12),
        has_index: bit(13),
        to_lds: bit(16),
        accumulator: ABSENT,
        texture_fail: bit(55),
        cache: cache([bit(14), bit(17), ABSENT]),
    },
    cache_syntax: CacheSyntax::Bits(["glc", "slc", "scc"]),
    message: field(0, 4),
    release_message: None,
};

pub(super) const GFX9: Encodings = Encodings {
    operands: Operands { first_trap_temporary: 108, has_apertures: true, ..GFX8.operands },
    vector: VectorLayout { sdwa: SdwaKind::Full, adds_carry: false, ..GFX8.vector },
    scalar_memory: ScalarMemoryLayout {
        offset: field(32, 21),
        is_signed: true,
        choices: Some([bit(17), bit(14)]),
        ..GFX8.scalar_memory
    },
    flat: FlatLayout { offset: field(0, 13), to_lds: bit(13), ..GFX8.flat },
    ..GFX8
};

pub(super) const CDNA2: Encodings = Encodings {
    vector: VectorLayout {
        dpp_controls: &[
            0x130..=0x130,
            0x134..=0x134,
            0x138..=0x138,
            0x13c..=0x13c,
            0x142..=0x143,
            0x150..=0x15f,
        ],
        ..GFX9.vector
    },
    lds_accumulator: bit(25),
    flat: FlatLayout {
        accumulator: bit(55),
        cache: cache([bit(16), bit(17), bit(25)]),
        ..GFX9.flat
    },
    buffer: BufferLayout {
        accumulator: bit(55),
        texture_fail: ABSENT,
        cache: cache([bit(14), bit(17), bit(15)]),
        ..GFX9.buffer
    },
    ..GFX9
};

pub(super) const CDNA3: Encodings = Encodings {
    flat: FlatLayout {
        scratch_vector: ScratchVector::WithBit(bit(13)),
        to_lds: ABSENT,
        ..CDNA2.flat
    },
    cache_syntax: CacheSyntax::Bits(["sc0", "nt", "sc1"]),
    ..CDNA2
};

pub(super) const GFX10: Encodings = Encodings {
    prefixes: &[
        prefix(TOP_6, 0xf400_0000, Smem, field(18, 8)),
        prefix(TOP_6, 0xcc00_0000, Vop3p, field(16, 7)),
        prefix(TOP_6, 0xd400_0000, Vop3, field(16, 10)),
        prefix(TOP_6, 0xd800_0000, Ds, field(18, 8)),
        prefix(0xfc00_c000, 0xdc00_0000, Flat, field(18, 7)),
        prefix(0xfc00_c000, 0xdc00_4000, Scratch, field(18, 7)),
        prefix(0xfc00_c000, 0xdc00_8000, Global, field(18, 7)),
        prefix(TOP_6, 0xe000_0000, Mubuf, field(18, 7)),
        missing(TOP_6, 0xe800_0000, "a typed buffer instruction"),
        missing(TOP_6, 0xf000_0000, "an image instruction"),
        missing(TOP_6, 0xf800_0000, "an export"),
        missing(TOP_6, 0xc800_0000, "an interpolation"),
    ],
    operands: Operands { sgprs: 106, null: Some(125), ..GFX9.operands },
    vector: VectorLayout {
        long_vop1: 0x180,
        has_long_literals: true,
        dpp_controls: &[0x150..=0x16f],
        row_broadcast: "row_share",
        has_dpp8: true,
        cmpx_has_dst: false,
        ..GFX9.vector
    },
    scalar_memory: ScalarMemoryLayout {
        choices: None,
        cache: cache([bit(16), ABSENT, bit(14)]),
        ..GFX9.scalar_memory
    },
    gds: bit(17),
    flat: FlatLayout {
        offset: field(0, 12),
        scratch_vector: ScratchVector::WithScalar(0x7d),
        cache: cache([bit(16), bit(17), bit(12)]),
        ..GFX9.flat
    },
    buffer: BufferLayout { cache: cache([bit(14), bit(54), bit(15)]), ..GFX9.buffer },
    cache_syntax: CacheSyntax::Bits(["glc", "slc", "dlc"]),
    ..GFX9
};

pub(super) const GFX11: Encodings = Encodings {
    prefixes: &[
        prefix(TOP_6, 0xf400_0000, Smem, field(18, 8)),
        prefix(TOP_8, 0xcc00_0000, Vop3p, field(16, 7)),
        prefix(TOP_6, 0xd400_0000, Vop3, field(16, 10)),
        prefix(TOP_6, 0xc800_0000, Vopd, field(22, 4)),
        prefix(TOP_6, 0xd800_0000, Ds, field(18, 8)),
        prefix(0xfc03_0000, 0xdc00_0000, Flat, field(18, 7)),
        prefix(0xfc03_0000, 0xdc01_0000, Scratch, field(18, 7)),
        prefix(0xfc03_0000, 0xdc02_0000, Global, field(18, 7)),
        prefix(TOP_6, 0xe000_0000, Mubuf, field(18, 8)),
        missing(TOP_6, 0xe800_0000, "a typed buffer instruction"),
        missing(TOP_6, 0xf000_0000, "an image instruction"),
        missing(TOP_6, 0xf800_0000, "an export"),
        missing(TOP_6, 0xcc00_0000, "an interpolation"),
    ],
    operands: Operands { null: Some(124), ..GFX10.operands },
    vector: VectorLayout {
        sdwa: SdwaKind::None,
        has_long_dpp: true,
        has_true16: true,
        ..GFX10.vector
    },
    scalar_memory: ScalarMemoryLayout {
        cache: cache([bit(14), ABSENT, bit(13)]),
        ..GFX10.scalar_memory
    },
    flat: FlatLayout {
        no_scalar: &[0x7c],
        offset: field(0, 13),
        scratch_vector: ScratchVector::WithBit(bit(55)),
        to_lds: ABSENT,
        cache: cache([bit(14), bit(15), bit(13)]),
        ..GFX10.flat
    },
    buffer: BufferLayout {
        has_offset: bit(54),
        has_index: bit(55),
        to_lds: ABSENT,
        texture_fail: bit(53),
        cache: cache([bit(14), bit(12), bit(13)]),
        ..GFX10.buffer
    },
    message: field(0, 8),
    release_message: Some(3),
    ..GFX10
};

const GFX12_CACHE: CacheLayout =
    CacheLayout { bits: [bit(52), bit(53), bit(54)], scope: field(50, 2) };

pub(super) const GFX12: Encodings = Encodings {
    prefixes: &[
        prefix(TOP_6, 0xf400_0000, Smem, field(13, 6)),
        prefix(TOP_8, 0xcc00_0000, Vop3p, field(16, 7)),
        prefix(TOP_6, 0xd400_0000, Vop3, field(16, 10)),
        prefix(TOP_6, 0xc800_0000, Vopd, field(22, 4)),
        prefix(TOP_6, 0xd800_0000, Ds, field(18, 8)),
        prefix(TOP_8, 0xec00_0000, Flat, field(14, 8)),
        prefix(TOP_8, 0xed00_0000, Scratch, field(14, 8)),
        prefix(TOP_8, 0xee00_0000, Global, field(14, 8)),
        missing(0xfc20_0000, 0xc420_0000, "a typed buffer instruction"),
        prefix(TOP_6, 0xc400_0000, Mubuf, field(14, 7)),
        missing(TOP_6, 0xd000_0000, "an image instruction"),
        missing(TOP_6, 0xe400_0000, "an image instruction"),
        missing(TOP_6, 0xf800_0000, "an export"),
        missing(TOP_6, 0xcc00_0000, "an interpolation"),
    ],
    vector: VectorLayout { swaps_byte_select: true, ..GFX11.vector },
    scalar_memory: ScalarMemoryLayout {
        offset: field(32, 24),
        cache: CacheLayout { bits: [bit(23), bit(24), ABSENT], scope: field(21, 2) },
        ..GFX11.scalar_memory
    },
    gds: ABSENT,
    flat: FlatLayout {
        words: 3,
        address: field(64, 8),
        data: field(55, 8),
        dst: field(32, 8),
        scalar: field(0, 7),
        offset: field(72, 24),
        is_flat_unsigned: false,
        scratch_vector: ScratchVector::WithBit(bit(49)),
        cache: GFX12_CACHE,
        ..GFX11.flat
    },
    buffer: BufferLayout {
        words: 3,
        address: field(64, 8),
        data: field(32, 8),
        descriptor: field(43, 5),
        scalar: field(0, 7),
        offset: field(72, 24),
        has_offset: bit(62),
        has_index: bit(63),
        texture_fail: bit(22),
        cache: GFX12_CACHE,
        ..GFX11.buffer
    },
    cache_syntax: CacheSyntax::HintAndScope,
    ..GFX11
};
