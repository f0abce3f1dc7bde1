//! The text of memory instructions.

use super::{Line, rows};
use crate::decode::memory::{
    Address, CacheBits, Kind, Memory, Sequel, Shuffle, ShuffleKind, VectorMemory,
};
use crate::decode::register;
use crate::target::encodings::CacheSyntax;

impl Line {
    pub(super) fn memory(&mut self, memory: &Memory) {
        match *memory {
            Memory::Fence(cache) => self.cache(cache),
            Memory::Clock(_, dst) => self.operands.push(self.scalars(dst, 2)),
            Memory::ScalarLoad(load) => {
                let base = self.scalars(load.base, if load.is_buffer { 4 } else { 2 });
                let register = load.register_offset.map(|code| self.scalars(code, 1));
                self.offset("offset", if register.is_some() { load.offset } else { 0 });
                let offset = register.unwrap_or_else(|| load.offset.to_string());
                self.operands =
                    vec![self.scalars(load.dst, load.bytes.div_ceil(4).into()), base, offset];
                match self.encodings.cache_syntax {
                    // Scalar loads kept their first bit's name when the others' changed.
                    CacheSyntax::Bits([_, _, last]) => {
                        self.flag(load.cache.bits & 1 != 0, "glc");
                        self.flag(load.cache.bits & 4 != 0, last);
                    }
                    CacheSyntax::HintAndScope => self.cache(load.cache),
                }
            }
            Memory::Prefetch(load) => {
                let base = self.scalars(load.base, if load.is_buffer { 4 } else { 2 });
                let register = self.scalars(load.register_offset.unwrap_or(register::NULL), 1);
                self.operands.extend((!self.mnemonic.ends_with("pc_rel")).then_some(base));
                self.operands.extend([load.offset.to_string(), register, load.dst.to_string()]);
            }
            Memory::Shuffle(Shuffle { kind, dst, address, data, offset }) => {
                self.operands = vec![rows(dst, 1), rows(address, 1)];
                self.operands.extend((kind != ShuffleKind::Swizzle).then(|| rows(data, 1)));
                self.offset("offset", offset);
            }
            Memory::Vector(access) => {
                self.vector_memory(access);
                self.cache(access.cache);
                let to_lds = matches!(access.sequel, Some(Sequel::ToLds { .. }));
                self.flag(to_lds && !self.mnemonic.contains("_lds"), "lds");
            }
        }
    }

    fn vector_memory(&mut self, VectorMemory { address, transfer, sequel, .. }: VectorMemory) {
        let (dwords, is_pair) = (transfer.dwords(), matches!(address, Address::LdsPair { .. }));
        let values = match transfer.kind {
            Kind::Load { .. } => 0,
            _ if is_pair => 2,
            Kind::Store { .. } => 1,
            Kind::Atomic(atomic) => atomic.operands.into(),
        };
        let dst = transfer.dst.filter(|_| !matches!(sequel, Some(Sequel::ToLds { .. })));
        let dst = dst.map(|dst| rows(dst, dwords << u16::from(is_pair)));
        let joined = (values != 0).then(|| rows(transfer.data[0], dwords * values));
        let separate = transfer.data.into_iter().take(values.into()).map(|row| rows(row, dwords));
        let off = || String::from("off");
        let mut operands = Vec::from_iter(dst.clone());
        match address {
            Address::Lds { vector, offset } => {
                operands.extend([rows(vector, 1)].into_iter().chain(separate));
                self.offset("offset", offset);
            }
            Address::LdsPair { vector, offsets, .. } => {
                operands.extend([rows(vector, 1)].into_iter().chain(separate));
                self.offset("offset0", offsets[0]);
                self.offset("offset1", offsets[1]);
            }
            Address::LdsByLane { offset } => {
                operands.extend(separate);
                self.offset("offset", offset);
            }
            Address::Flat { vector, offset } => {
                operands.extend([rows(vector, 2)].into_iter().chain(joined));
                self.offset("offset", offset);
            }
            Address::Global { vector, scalar, offset } => {
                operands.extend(
                    [rows(vector, if scalar.is_some() { 1 } else { 2 })].into_iter().chain(joined),
                );
                operands.push(scalar.map_or_else(off, |code| self.scalars(code, 2)));
                self.offset("offset", offset);
            }
            Address::Scratch { vector, scalar, offset } => {
                operands.extend(
                    [vector.map_or_else(off, |row| rows(row, 1))].into_iter().chain(joined),
                );
                operands.push(scalar.map_or_else(off, |code| self.scalars(code, 1)));
                self.offset("offset", offset);
            }
            Address::Buffer(buffer) => {
                let count = u16::from(buffer.index.is_some()) + u16::from(buffer.vector.is_some());
                operands = Vec::from_iter(joined.or(dst));
                operands
                    .push(buffer.index.or(buffer.vector).map_or_else(off, |row| rows(row, count)));
                operands.extend([self.scalars(buffer.descriptor, 4), self.operand(buffer.scalar)]);
                self.flag(buffer.index.is_some(), "idxen");
                self.flag(buffer.vector.is_some(), "offen");
                self.offset("offset", buffer.offset);
            }
        }
        self.operands = operands;
    }

    fn cache(&mut self, CacheBits { bits, scope, .. }: CacheBits) {
        const LOADS: [&str; 8] = ["RT", "NT", "HT", "LU", "NT_RT", "RT_NT", "NT_HT", "RESERVED"];
        const STORES: [&str; 8] = ["RT", "NT", "HT", "WB", "NT_RT", "RT_NT", "NT_HT", "NT_WB"];
        const ATOMICS: [&str; 8] =
            ["RT", "RETURN", "NT", "NT_RETURN", "CASCADE_RT", "RESERVED", "CASCADE_NT", "RESERVED"];
        if let CacheSyntax::Bits(names) = self.encodings.cache_syntax {
            (0..3).for_each(|index| self.flag(bits >> index & 1 != 0, names[index]));
            return;
        }
        let (class, hints) = match self.mnemonic {
            name if name.contains("_atomic") => ("ATOMIC", ATOMICS),
            name if name.contains("_store") => ("STORE", STORES),
            _ => ("LOAD", LOADS),
        };
        let is_bypass = (bits, scope) == (3, 3) && class != "ATOMIC";
        let hint = if is_bypass { "BYPASS" } else { hints[usize::from(bits)] };
        self.flag(bits != 0, &format!("th:TH_{class}_{hint}"));
        let name = ["CU", "SE", "DEV", "SYS"][usize::from(scope)];
        self.flag(scope != 0, &format!("scope:SCOPE_{name}"));
    }
}
