//! The words of PM4 commands on gfx11 and gfx12, under the names that AMD's headers give them.

/// The opcodes that are used.
pub(super) mod opcode {
    pub(crate) const DISPATCH_DIRECT: u32 = 0x15;
    pub(crate) const INDIRECT_BUFFER: u32 = 0x3f;
    pub(crate) const EVENT_WRITE: u32 = 0x46;
    pub(crate) const ACQUIRE_MEM: u32 = 0x58;
    pub(crate) const SET_SH_REG: u32 = 0x76;
}

/// The first of each run of `COMPUTE_` registers that is written, as `SET_SH_REG` counts them.
///
/// The gaps between the runs hold the queue's CU masks and its profiling switches.
pub(super) mod register {
    pub(crate) const START_X: u32 = 0x204;
    pub(crate) const NUM_THREAD_X: u32 = 0x207;
    pub(crate) const PGM_LO: u32 = 0x20c;
    pub(crate) const PGM_RSRC1: u32 = 0x212;
    pub(crate) const PGM_RSRC2: u32 = 0x213;
    pub(crate) const RESOURCE_LIMITS: u32 = 0x215;
    pub(crate) const TMPRING_SIZE: u32 = 0x218;
    pub(crate) const RESTART_X: u32 = 0x21b;
    pub(crate) const PGM_RSRC3: u32 = 0x228;
    pub(crate) const USER_DATA_0: u32 = 0x240;
}

/// The fields of `COMPUTE_PGM_RSRC1` and `COMPUTE_PGM_RSRC2`.
pub(super) mod rsrc {
    pub(crate) const PRIV: u32 = 1 << 20;
    pub(crate) const SCRATCH_EN: u32 = 1;
    pub(crate) const USER_SGPR: u32 = 0x1f << 1;
    pub(crate) const LDS_SIZE: u32 = 0x1ff << 15;
}

/// The bits of `COMPUTE_DISPATCH_INITIATOR`.
pub(super) mod initiator {
    pub(crate) const COMPUTE_SHADER_EN: u32 = 1;
    pub(crate) const FORCE_START_AT_000: u32 = 1 << 2;
    /// The sizes count work-items, as in AQL, and the hardware makes the partial groups.
    pub(crate) const USE_THREAD_DIMENSIONS: u32 = 1 << 5;
    pub(crate) const CS_W32_EN: u32 = 1 << 15;
}

/// The bits of `GCR_CNTL`, which says what `ACQUIRE_MEM` invalidates and writes back.
pub(super) mod gcr {
    /// Instructions.
    pub(crate) const GLI_INV: u32 = 1;
    /// Metadata.
    pub(crate) const GLM_WB: u32 = 1 << 4;
    pub(crate) const GLM_INV: u32 = 1 << 5;
    /// The scalar cache.
    pub(crate) const GLK_WB: u32 = 1 << 6;
    pub(crate) const GLK_INV: u32 = 1 << 7;
    /// The vector cache.
    pub(crate) const GLV_INV: u32 = 1 << 8;
    pub(crate) const GL1_INV: u32 = 1 << 9;
    pub(crate) const GL2_INV: u32 = 1 << 14;
    pub(crate) const GL2_WB: u32 = 1 << 15;
    /// From the inner caches outwards, and not all at once.
    pub(crate) const SEQ: u32 = 1 << 16;
}

/// The event that waits for all waves, with its index.
pub(super) const CS_PARTIAL_FLUSH: u32 = 7 | 4 << 8;
/// The length field of `INDIRECT_BUFFER`, and so the most words of a buffer.
pub(super) const IB_SIZE: u32 = 0xf_ffff;
pub(super) const IB_VALID: u32 = 1 << 23;
/// In a header: the command is for the compute pipeline.
const COMPUTE: u32 = 1 << 1;

/// The first word of a command that has `body` more.
#[inline(always)]
pub(super) const fn header(opcode: u32, body: usize) -> u32 {
    3 << 30 | (body as u32 - 1) << 16 | opcode << 8
}

/// The opcode of a header, and the number of words that follow it.
pub(super) fn parse_header(header: u32) -> (u32, usize) {
    (header >> 8 & 0xff, (header >> 16 & 0x3fff) as usize + 1)
}

#[inline(always)]
pub(super) fn halves(value: u64) -> [u32; 2] {
    [value as u32, (value >> 32) as u32]
}

/// Writes commands one after the other. The words must have room for them.
pub(super) struct Writer<'a> {
    pub(super) words: &'a mut [u32],
    pub(super) at: usize,
}

impl Writer<'_> {
    /// Sets the registers from `first` on.
    #[inline(always)]
    pub(super) fn set(&mut self, first: u32, values: &[u32]) {
        self.push(&[header(opcode::SET_SH_REG, 1 + values.len()) | COMPUTE, first]);
        self.push(values);
    }

    #[inline(always)]
    pub(super) fn dispatch(&mut self, [x, y, z]: [u32; 3], initiator: u32) {
        self.push(&[header(opcode::DISPATCH_DIRECT, 4) | COMPUTE, x, y, z, initiator]);
    }

    /// Waits until all earlier dispatches have ended.
    pub(super) fn drain(&mut self) {
        self.push(&[header(opcode::EVENT_WRITE, 1), CS_PARTIAL_FLUSH]);
    }

    /// Acts on all addresses, as a range can fault.
    pub(super) fn cache_action(&mut self, gcr: u32) {
        const POLL_INTERVAL: u32 = 10;
        let (size, base) = ([u32::MAX, 0xff], [0, 0]);
        self.push(&[header(opcode::ACQUIRE_MEM, 7), 0]);
        self.push(&[size[0], size[1], base[0], base[1], POLL_INTERVAL, gcr]);
    }

    #[inline(always)]
    fn push(&mut self, words: &[u32]) {
        self.words[self.at..][..words.len()].copy_from_slice(words);
        self.at += words.len();
    }
}
