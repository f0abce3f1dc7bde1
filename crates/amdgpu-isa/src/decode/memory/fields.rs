//! The memory encodings: SMEM, DS, FLAT with its global and scratch forms, and MUBUF.

use super::{
    Address, Buffer, CacheBits, Clock, Kind, Memory, Part, ScalarLoad, Sequel, Shuffle,
    ShuffleKind, Transfer, VectorMemory,
};
use crate::decode::{Decoded, LITERAL, Problem, Reader, Word, names, register};
use crate::rows::RowFile;
use crate::semantics::{Type, atomic};
use crate::target::encodings::{CacheLayout, CacheSyntax, Encoding, Field, ScratchVector};

pub(in crate::decode) fn decode(
    reader: &mut Reader,
    encoding: Encoding,
    name: &str,
    first: Word,
) -> Decoded<Memory> {
    let count = match encoding {
        Encoding::Smem | Encoding::Ds => 2,
        Encoding::Mubuf => reader.encodings.buffer.words,
        _ => reader.encodings.flat.words,
    };
    let word = reader.words(first, count)?;
    match encoding {
        Encoding::Smem => scalar(reader, name, word),
        Encoding::Ds => lds(reader, &names::lds(name), word),
        Encoding::Mubuf => buffer(reader, &names::memory(name), word),
        _ => flat(reader, encoding, &names::memory(name), word),
    }
}

fn cache(reader: &Reader, layout: &CacheLayout, word: Word) -> CacheBits {
    let bits = layout.bits.iter().rev().fold(0, |bits, &field| bits << 1 | word.get(field) as u8);
    let scope = word.get(layout.scope) as u8;
    let is_coherent = match reader.encodings.cache_syntax {
        // The middle bit only says how long to keep the line.
        CacheSyntax::Bits(_) => bits & 0b101 != 0,
        CacheSyntax::HintAndScope => scope != 0,
    };
    CacheBits { bits, scope, is_coherent }
}

/// The bytes of a type in a mnemonic, and whether it is signed.
fn width(ty: &str) -> Option<(u8, bool)> {
    let bytes = match ty {
        "byte" | "ubyte" | "sbyte" | "b8" | "u8" | "i8" => 1,
        "short" | "ushort" | "sshort" | "b16" | "u16" | "i16" => 2,
        "dword" | "b32" => 4,
        "dwordx2" | "b64" => 8,
        "dwordx3" | "b96" => 12,
        "dwordx4" | "b128" => 16,
        "dwordx8" | "b256" => 32,
        "dwordx16" | "b512" => 64,
        _ => return None,
    };
    Some((bytes, matches!(ty, "sbyte" | "sshort" | "i8" | "i16")))
}

fn scalar(reader: &Reader, name: &str, word: Word) -> Decoded<Memory> {
    let layout = &reader.encodings.scalar_memory;
    let (dst, is_prefetch) = (word.field(6, 7) as u8, name.contains("prefetch"));
    let (bytes, signed) = match name.trim_start_matches("buffer_") {
        "memtime" => return Ok(Memory::Clock(Clock::Shader, dst)),
        "memrealtime" => return Ok(Memory::Clock(Clock::RealTime, dst)),
        "dcache_inv" | "dcache_inv_vol" | "dcache_wb" | "dcache_wb_vol" | "gl1_inv" => {
            return Ok(Memory::Fence(CacheBits::default()));
        }
        _ if is_prefetch => (0, false),
        name => name.strip_prefix("load_").and_then(width).ok_or(Problem::Operation)?,
    };
    if !is_prefetch && dst + bytes.div_ceil(4) > register::M0 {
        return Err(Problem::With("a reserved register"));
    }
    let Field { at, bits } = layout.offset;
    let constant =
        if layout.is_signed { word.signed(at, bits) } else { word.field(at, bits) as i32 };
    let named = reader.canonical(word.field(57, 7)) as u8;
    let (register_offset, offset) = match layout.choices.map(|bits| bits.map(|bit| word.has(bit))) {
        None => ((named != register::NULL).then_some(named), constant),
        Some([true, has_register]) => (has_register.then_some(named), constant),
        Some([false, true]) => (Some(named), 0),
        Some([false, false]) => (Some(word.field(at, 7) as u8), 0),
    };
    let load = ScalarLoad {
        dst,
        bytes,
        signed,
        base: reader.canonical(word.field(0, 6) * 2) as u8,
        is_buffer: name.starts_with("buffer_"),
        register_offset,
        offset,
        cache: cache(reader, &layout.cache, word),
    };
    Ok(if is_prefetch { Memory::Prefetch(load) } else { Memory::ScalarLoad(load) })
}

/// A load or store from its direction and a type such as `ubyte_d16_hi` or `b64`.
fn movement(reader: &Reader, is_load: bool, ty: &str) -> Option<(Kind, u8)> {
    let (ty, part, other_half) = match ty.split_once('_') {
        None => (ty, Part::Whole, 0),
        Some((ty, "d16")) => (ty, Part::Low, 0xffff_0000),
        Some((ty, "d16_hi")) => (ty, Part::High, 0xffff),
        Some(_) => return None,
    };
    let (bytes, signed) = width(ty)?;
    let kept = if reader.target.has_sram_ecc() { 0 } else { other_half };
    Some((if is_load { Kind::Load { signed, part, kept } } else { Kind::Store { part } }, bytes))
}

/// The row that a data field names, among the accumulation registers if the `acc` bit is set.
fn data_row(number: u32, is_accumulator: bool) -> u16 {
    number as u16 + if is_accumulator { RowFile::ACCUMULATORS } else { 0 }
}

/// The transfer of a flat or buffer instruction.
fn transfer(
    reader: &Reader,
    name: &str,
    [data, dst]: [u16; 2],
    cache: CacheBits,
) -> Decoded<Transfer> {
    let flushes = reader.target.traits().flushes_atomic_sums;
    let (kind, bytes) = match name.split_once('_') {
        Some(("load", ty)) => movement(reader, true, ty),
        Some(("store", ty)) => movement(reader, false, ty),
        Some(("atomic", name)) => {
            atomic::global(name, flushes).map(|atomic| (Kind::Atomic(atomic), atomic.bytes))
        }
        _ => None,
    }
    .ok_or(Problem::Operation)?;
    let returns = match kind {
        Kind::Load { .. } => true,
        Kind::Store { .. } => false,
        Kind::Atomic(_) => cache.bits & 1 != 0,
    };
    let data = [data, data + u16::from(bytes / 4)];
    Ok(Transfer { kind, bytes, data, dst: returns.then_some(dst) })
}

/// Redirects a load to LDS.
fn to_lds(transfer: &mut Transfer, offset: i32) -> Decoded<Sequel> {
    if !matches!(transfer.kind, Kind::Load { part: Part::Whole, .. }) || transfer.bytes == 8 {
        return Err(Problem::With("a transfer to LDS that hardware lacks"));
    }
    transfer.dst = Some(RowFile::STAGING);
    Ok(Sequel::ToLds { offset })
}

fn lds(reader: &Reader, name: &str, word: Word) -> Decoded<Memory> {
    if word.has(reader.encodings.gds) {
        return Err(Problem::With("the global data share"));
    }
    let is_accumulator = word.has(reader.encodings.lds_accumulator);
    let [data, more_data, dst] = [40, 48, 56].map(|at| data_row(word.field(at, 8), is_accumulator));
    let (vector, offset) = (word.field(32, 8) as u16, word.0 as u16);
    let shuffle =
        |kind, data| Ok(Memory::Shuffle(Shuffle { kind, dst, address: vector, data, offset }));
    let transposed = |bits| (("read", "b64"), Some(Sequel::Transpose { bits, lanes: 16 }));
    let ((verb, ty), sequel) = match name {
        "nop" => return Ok(Memory::Fence(CacheBits::default())),
        "swizzle_b32" => return shuffle(ShuffleKind::Swizzle, vector),
        "permute_b32" => return shuffle(ShuffleKind::Push, data),
        "bpermute_b32" => return shuffle(ShuffleKind::Pull, data),
        "bpermute_fi_b32" => return shuffle(ShuffleKind::PullAny, data),
        "read_b64_tr_b4" => transposed(4),
        "read_b64_tr_b8" => transposed(8),
        "read_b64_tr_b16" => transposed(16),
        _ => (name.split_once('_').ok_or(Problem::Operation)?, None),
    };
    let (verb, pair_stride) = match (verb.strip_suffix("2st64"), verb.strip_suffix('2')) {
        (Some(verb), _) => (verb, Some(64)),
        (_, Some(verb)) => (verb, Some(1)),
        _ => (verb, None),
    };
    let (kind, bytes) = match verb {
        "read" | "write" => movement(reader, verb == "read", ty.trim_start_matches("addtid_")),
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
    Ok(Memory::Vector(VectorMemory { address, transfer, cache: CacheBits::default(), sequel }))
}

fn flat(reader: &Reader, encoding: Encoding, name: &str, word: Word) -> Decoded<Memory> {
    let layout = &reader.encodings.flat;
    let cache = cache(reader, &layout.cache, word);
    let (plain, mut sequel) = match name {
        "inv" | "wb" | "wbinv" => return Ok(Memory::Fence(cache)),
        "load_tr_b128" if reader.wave32 => {
            ("load_b128".into(), Some(Sequel::Transpose { bits: 16, lanes: 8 }))
        }
        _ => (name.replace("_lds", ""), None),
    };
    let rows = [layout.data, layout.dst]
        .map(|field| data_row(word.get(field), word.has(layout.accumulator)));
    let mut transfer = transfer(reader, &plain, rows, cache)?;

    let (vector, named) = (word.get(layout.address) as u16, word.get(layout.scalar));
    let scalar = (!layout.no_scalar.contains(&named)).then(|| reader.canonical(named) as u8);
    let Field { at, bits } = layout.offset;
    let offset = match encoding {
        Encoding::Flat if layout.is_flat_unsigned => word.field(at, bits.saturating_sub(1)) as i32,
        _ => word.signed(at, bits),
    };
    let address = match encoding {
        Encoding::Global => Address::Global { vector, scalar, offset },
        Encoding::Scratch => {
            let has_vector = match layout.scratch_vector {
                ScratchVector::WithScalar(code) => named == code,
                ScratchVector::WithBit(bit) => word.has(bit),
            };
            Address::Scratch { vector: has_vector.then_some(vector), scalar, offset }
        }
        _ => Address::Flat { vector, offset },
    };
    if word.has(layout.to_lds) || name.contains("_lds") {
        sequel = Some(to_lds(&mut transfer, offset)?);
    }
    Ok(Memory::Vector(VectorMemory { address, transfer, cache, sequel }))
}

fn buffer(reader: &mut Reader, name: &str, word: Word) -> Decoded<Memory> {
    let layout = &reader.encodings.buffer;
    let cache = cache(reader, &layout.cache, word);
    if matches!(name, "wbinvl1" | "wbinvl1_vol" | "wbl2" | "invl2" | "inv" | "gl0_inv" | "gl1_inv")
    {
        return Ok(Memory::Fence(cache));
    }
    let data = data_row(word.get(layout.data), word.has(layout.accumulator));
    let mut transfer = transfer(reader, name, [data; 2], cache)?;
    if word.has(layout.texture_fail) {
        return Err(Problem::With("a texture-fail result"));
    }
    if word.get(layout.scalar) == LITERAL {
        return Err(Problem::With("a literal"));
    }
    let (row, offset) = (word.get(layout.address) as u16, word.get(layout.offset));
    let has_index = word.has(layout.has_index);
    let address = Address::Buffer(Buffer {
        descriptor: word.get(layout.descriptor) as u8 * 4,
        index: has_index.then_some(row),
        vector: word.has(layout.has_offset).then_some(row + u16::from(has_index)),
        scalar: reader.source(word.get(layout.scalar), Type::B32)?,
        offset,
    });
    let sequel =
        word.has(layout.to_lds).then(|| to_lds(&mut transfer, offset as i32)).transpose()?;
    Ok(Memory::Vector(VectorMemory { address, transfer, cache, sequel }))
}
