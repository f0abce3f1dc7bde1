//! The memory encodings: SMEM, DS, FLAT with its global and scratch forms, and MUBUF.

use super::opcodes::Encoding;
use super::{Decoded, Operand, Problem, Reader, Word, register};
use crate::Target;
use crate::rows::RowFile;
use crate::semantics::Type;
use crate::semantics::atomic::{self, Atomic};

#[derive(Debug, Clone, Copy)]
pub(crate) enum Memory {
    /// Writes back or invalidates a cache. Here memory is coherent, so it only orders accesses.
    Fence(CacheBits),
    /// Reads a clock into a register pair.
    Clock(Clock, u8),
    ScalarLoad(ScalarLoad),
    Vector(VectorMemory),
    /// Moves a register between lanes through the LDS crossbar, without touching LDS.
    Shuffle(Shuffle),
}

#[derive(Debug, Clone, Copy)]
pub(crate) enum Clock {
    RealTime,
    Shader,
}

/// An instruction's cache policy.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct CacheBits {
    /// `sc0` on gfx942. On an atomic it asks for the old value instead.
    pub(crate) glc: bool,
    /// `nt` on gfx942.
    pub(crate) slc: bool,
    /// `scc` on gfx90a, `sc1` on gfx942 and `dlc` on gfx1030.
    pub(crate) outer: bool,
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct ScalarLoad {
    pub(crate) dst: u8,
    pub(crate) dwords: u8,
    /// A pair with an address or, for a buffer, four registers with a descriptor.
    pub(crate) base: u8,
    pub(crate) is_buffer: bool,
    pub(crate) register_offset: Option<u8>,
    pub(crate) offset: i32,
    pub(crate) cache: CacheBits,
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct VectorMemory {
    pub(crate) address: Address,
    pub(crate) transfer: Transfer,
    pub(crate) cache: CacheBits,
}

/// How each lane's address is made. `u16` fields named for registers are rows.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Address {
    Lds {
        vector: u16,
        offset: u16,
    },
    /// Two accesses, at `offsets` times `stride`. The second has its own registers.
    LdsPair {
        vector: u16,
        offsets: [u8; 2],
        stride: u16,
    },
    /// M0 plus four times the lane's number.
    LdsByLane {
        offset: u16,
    },
    Flat {
        vector: u16,
        offset: i32,
    },
    /// With a scalar base, the vector part has 32 bits instead of 64.
    Global {
        vector: u16,
        scalar: Option<u8>,
        offset: i32,
    },
    Scratch {
        vector: Option<u16>,
        scalar: Option<u8>,
        offset: i32,
    },
    Buffer(Buffer),
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct Buffer {
    pub(crate) descriptor: u8,
    pub(crate) index: Option<u16>,
    pub(crate) vector: Option<u16>,
    pub(crate) scalar: Operand,
    pub(crate) offset: u32,
}

/// What moves between each lane's address and its registers.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Transfer {
    pub(crate) kind: Kind,
    pub(crate) bytes: u8,
    /// The rows of the value to store, or of an atomic's operands.
    pub(crate) data: [u16; 2],
    pub(crate) dst: Option<u16>,
}

#[derive(Debug, Clone, Copy)]
pub(crate) enum Kind {
    /// `kept` has the bits of the register that stay as they are.
    Load {
        signed: bool,
        part: Part,
        kept: u32,
    },
    Store {
        part: Part,
    },
    Atomic(Atomic),
}

/// The part of a register that a byte or a short goes to or comes from.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Part {
    Whole,
    Low,
    High,
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct Shuffle {
    pub(crate) kind: ShuffleKind,
    pub(crate) dst: u16,
    pub(crate) address: u16,
    pub(crate) data: u16,
    pub(crate) offset: u16,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum ShuffleKind {
    /// `ds_swizzle`: the offset is a pattern.
    Swizzle,
    /// `ds_permute`: each lane says where its value goes.
    Push,
    /// `ds_bpermute`: each lane says where its value comes from.
    Pull,
}

impl Transfer {
    /// The registers that one value takes.
    pub(crate) fn dwords(&self) -> u16 {
        self.bytes.div_ceil(4).into()
    }
}

pub(super) fn decode(
    reader: &mut Reader,
    encoding: Encoding,
    name: &str,
    first: Word,
) -> Decoded<Memory> {
    let words = [first, reader.word()?];
    match encoding {
        Encoding::Smem => scalar(reader.target, name, words),
        Encoding::Ds => shared(reader.target, name, words),
        Encoding::Mubuf => buffer(reader, name, words),
        _ => flat(reader.target, encoding, name, words),
    }
}

fn scalar(target: Target, name: &str, [first, second]: [Word; 2]) -> Decoded<Memory> {
    let dst = first.field(6, 7) as u8;
    let is_buffer = name.starts_with("buffer_");
    let dwords = match name.trim_start_matches("buffer_") {
        "memtime" => return Ok(Memory::Clock(Clock::Shader, dst)),
        "memrealtime" => return Ok(Memory::Clock(Clock::RealTime, dst)),
        "dcache_inv" | "dcache_inv_vol" | "dcache_wb" | "dcache_wb_vol" | "gl1_inv" => {
            return Ok(Memory::Fence(CacheBits::default()));
        }
        "load_dword" => 1,
        name => name
            .strip_prefix("load_dwordx")
            .and_then(|count| count.parse().ok())
            .ok_or(Problem::Operation)?,
    };
    if dst + dwords > register::M0 {
        return Err(Problem::With("a reserved register"));
    }
    let named = second.field(25, 7) as u8;
    let (register_offset, offset) = match target {
        Target::Gfx1030 => ((named != register::NULL).then_some(named), second.signed(0, 21)),
        Target::Gfx803 if first.bit(17) => (None, second.field(0, 20) as i32),
        _ if first.bit(17) => (first.bit(14).then_some(named), second.signed(0, 21)),
        _ => (Some(if first.bit(14) { named } else { second.field(0, 7) as u8 }), 0),
    };
    let cache =
        CacheBits { glc: first.bit(16), slc: false, outer: target.is_rdna() && first.bit(14) };
    let base = first.field(0, 6) as u8 * 2;
    Ok(Memory::ScalarLoad(ScalarLoad {
        dst,
        dwords,
        base,
        is_buffer,
        register_offset,
        offset,
        cache,
    }))
}

/// A load or store from its direction and a type such as `ubyte_d16_hi` or `b64`.
fn movement(target: Target, is_load: bool, ty: &str) -> Option<(Kind, u8)> {
    let (ty, part) = match ty.split_once('_') {
        None => (ty, Part::Whole),
        Some((ty, "d16")) => (ty, Part::Low),
        Some((ty, "d16_hi")) => (ty, Part::High),
        Some(_) => return None,
    };
    let bytes = match ty {
        "byte" | "ubyte" | "sbyte" | "b8" | "u8" | "i8" => 1,
        "short" | "ushort" | "sshort" | "b16" | "u16" | "i16" => 2,
        "dword" | "b32" => 4,
        "dwordx2" | "b64" => 8,
        "dwordx3" | "b96" => 12,
        "dwordx4" | "b128" => 16,
        _ => return None,
    };
    let signed = matches!(ty, "sbyte" | "sshort" | "i8" | "i16");
    let kept = match part {
        Part::Low if !target.has_sram_ecc() => 0xffff_0000,
        Part::High if !target.has_sram_ecc() => 0xffff,
        _ => 0,
    };
    Some((if is_load { Kind::Load { signed, part, kept } } else { Kind::Store { part } }, bytes))
}

/// The row that a data field names, among the accumulation registers if the `acc` bit is set.
fn data_row(word: Word, at: u32, accumulator: bool) -> u16 {
    word.field(at, 8) as u16 + if accumulator { RowFile::ACCUMULATORS } else { 0 }
}

/// The transfer of a flat or buffer instruction.
fn transfer(target: Target, name: &str, data: u16, dst: u16, glc: bool) -> Option<Transfer> {
    let (kind, bytes) = match name.split_once('_')? {
        ("load", ty) => movement(target, true, ty)?,
        ("store", ty) => movement(target, false, ty)?,
        ("atomic", name) => {
            atomic::global(name).map(|atomic| (Kind::Atomic(atomic), atomic.bytes))?
        }
        _ => return None,
    };
    let returns = matches!(kind, Kind::Load { .. }) || matches!(kind, Kind::Atomic(_)) && glc;
    let data = [data, data + u16::from(bytes / 4)];
    Some(Transfer { kind, bytes, data, dst: returns.then_some(dst) })
}

fn shared(target: Target, name: &str, [first, second]: [Word; 2]) -> Decoded<Memory> {
    if first.bit(if target.is_rdna() { 17 } else { 16 }) {
        return Err(Problem::With("the global data share"));
    }
    let accumulator = target.is_cdna() && first.bit(25);
    let [data, more_data, dst] = [8, 16, 24].map(|at| data_row(second, at, accumulator));
    let (vector, offset) = (second.field(0, 8) as u16, first.0 as u16);
    let shuffle =
        |kind, data| Ok(Memory::Shuffle(Shuffle { kind, dst, address: vector, data, offset }));
    let (verb, ty) = match name {
        "nop" => return Ok(Memory::Fence(CacheBits::default())),
        "swizzle_b32" => return shuffle(ShuffleKind::Swizzle, vector),
        "permute_b32" => return shuffle(ShuffleKind::Push, data),
        "bpermute_b32" => return shuffle(ShuffleKind::Pull, data),
        _ => name.split_once('_').ok_or(Problem::Operation)?,
    };
    let (verb, pair_stride) = match (verb.strip_suffix("2st64"), verb.strip_suffix('2')) {
        (Some(verb), _) => (verb, Some(64)),
        (_, Some(verb)) => (verb, Some(1)),
        _ => (verb, None),
    };
    let (kind, bytes) = match verb {
        "read" | "write" => movement(target, verb == "read", ty.trim_start_matches("addtid_")),
        _ => atomic::shared(&format!("{verb}_{ty}").replace("_rtn", ""))
            .map(|atomic| (Kind::Atomic(atomic), atomic.bytes)),
    }
    .ok_or(Problem::Operation)?;
    let address = match pair_stride {
        Some(stride) => Address::LdsPair {
            vector,
            offsets: offset.to_le_bytes(),
            stride: stride * u16::from(bytes),
        },
        None if ty.starts_with("addtid_") => Address::LdsByLane { offset },
        None => Address::Lds { vector, offset },
    };
    let dst = (verb == "read" || name.contains("_rtn")).then_some(dst);
    let transfer = Transfer { kind, bytes, data: [data, more_data], dst };
    Ok(Memory::Vector(VectorMemory { address, transfer, cache: CacheBits::default() }))
}

fn flat(
    target: Target,
    encoding: Encoding,
    name: &str,
    [first, second]: [Word; 2],
) -> Decoded<Memory> {
    let has_vector_bit = target == Target::Gfx942 && encoding == Encoding::Scratch;
    if first.bit(13) && !has_vector_bit && target != Target::Gfx803 {
        return Err(Problem::With("a transfer to LDS"));
    }
    let outer = if target.is_rdna() { first.bit(12) } else { target.is_cdna() && first.bit(25) };
    let cache = CacheBits { glc: first.bit(16), slc: first.bit(17), outer };
    let [data, dst] = [8, 24].map(|at| data_row(second, at, target.is_cdna() && second.bit(23)));
    let transfer = transfer(target, name, data, dst, cache.glc).ok_or(Problem::Operation)?;

    let offset_bits = if target.is_rdna() { 12 } else { 13 };
    let (vector, offset) = (second.field(0, 8) as u16, first.signed(0, offset_bits));
    let named = second.field(16, 7) as u8;
    let scalar = (named != 0x7f && named != register::NULL).then_some(named);
    let address = match encoding {
        Encoding::Global => Address::Global { vector, scalar, offset },
        Encoding::Scratch => {
            let has_vector = match target {
                Target::Gfx942 => first.bit(13),
                Target::Gfx1030 => named == register::NULL,
                _ => scalar.is_none(),
            };
            Address::Scratch { vector: has_vector.then_some(vector), scalar, offset }
        }
        _ if target == Target::Gfx803 => Address::Flat { vector, offset: 0 },
        _ => Address::Flat { vector, offset: first.field(0, offset_bits - 1) as i32 },
    };
    Ok(Memory::Vector(VectorMemory { address, transfer, cache }))
}

fn buffer(reader: &mut Reader, name: &str, [first, second]: [Word; 2]) -> Decoded<Memory> {
    let target = reader.target;
    let slc = if target.is_rdna() { second.bit(22) } else { first.bit(17) };
    let outer = (target.is_rdna() || target.is_cdna()) && first.bit(15);
    let cache = CacheBits { glc: first.bit(14), slc, outer };
    if matches!(name, "wbinvl1" | "wbinvl1_vol" | "wbl2" | "invl2" | "inv" | "gl0_inv" | "gl1_inv")
    {
        return Ok(Memory::Fence(cache));
    }
    let data = data_row(second, 8, target.is_cdna() && second.bit(23));
    let transfer = transfer(target, name, data, data, cache.glc).ok_or(Problem::Operation)?;
    if first.bit(16) {
        return Err(Problem::With("a transfer to LDS"));
    }
    if second.bit(23) && !target.is_cdna() {
        return Err(Problem::With("a texture-fail result"));
    }
    if second.field(24, 8) == 255 {
        return Err(Problem::With("a literal"));
    }
    let (row, has_offset, has_index) = (second.field(0, 8) as u16, first.bit(12), first.bit(13));
    let address = Address::Buffer(Buffer {
        descriptor: second.field(16, 5) as u8 * 4,
        index: has_index.then_some(row),
        vector: has_offset.then_some(row + u16::from(has_index)),
        scalar: reader.source(second.field(24, 8), Type::B32)?,
        offset: first.field(0, 12),
    });
    Ok(Memory::Vector(VectorMemory { address, transfer, cache }))
}
