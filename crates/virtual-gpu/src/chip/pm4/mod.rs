//! PM4: the commands that a vendor packet hands to the firmware in a command buffer.
//!
//! Commands set registers, launch waves from them, wait for those waves and act on caches. This
//! module only reads them. `aql::commands` carries them out, and `check::commands` judges them.

mod command;
pub(crate) mod registers;

use std::ops::Range;

use amdgpu_isa::Target;

pub(crate) use command::{Caches, Command, Store, Wait};
pub(crate) use registers::Registers;

use super::packet::RawPacket;
use crate::driver::{MemoryFault, View};

/// The GPUs whose command buffers are decoded.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Family {
    Gfx11,
    Gfx12,
}

impl Family {
    pub(crate) fn of(target: Target) -> Option<Self> {
        match target {
            Target::Gfx1100 | Target::Gfx1151 => Some(Self::Gfx11),
            Target::Gfx1201 => Some(Self::Gfx12),
            _ => None,
        }
    }
}

// The last word of the INDIRECT_BUFFER command in a vendor packet.
const JUMP_LENGTH: u32 = 0xf_ffff;
const JUMP_VALID: u32 = 1 << 23;
const JUMP_CACHE_POLICY: u32 = 3 << 28;

/// Where a vendor packet's commands lie.
#[derive(Debug, Clone, Copy)]
pub(crate) struct CommandBuffer {
    pub(crate) address: u64,
    pub(crate) words: u32,
}

impl CommandBuffer {
    /// The buffer that `packet` jumps to, or why firmware cannot follow it.
    pub(crate) fn of(packet: &RawPacket) -> Result<Self, String> {
        let (jump, address, control) =
            ((packet.0[0] >> 32) as u32, packet.0[1], packet.0[2] as u32);
        let words = control & JUMP_LENGTH;
        if command::header(jump) != Some((command::INDIRECT_BUFFER, 3)) {
            Err(format!("its command {jump:#010x} is not an INDIRECT_BUFFER of 4 words"))
        } else if !address.is_multiple_of(4) || address >> 48 != 0 {
            Err(format!("its command buffer at {address:#x} is misaligned, or beyond 48 bits"))
        } else if control & !(JUMP_LENGTH | JUMP_CACHE_POLICY) != JUMP_VALID {
            Err(format!("its jump {control:#010x} is not valid, or has a chain bit or a VMID"))
        } else if words == 0 {
            Err("its command buffer is empty".into())
        } else {
            Ok(Self { address, words })
        }
    }

    /// Appends the words `part` to `into`. Firmware fetches them as it does instructions.
    pub(crate) fn fetch(
        self,
        memory: View,
        part: Range<u32>,
        into: &mut Vec<u32>,
    ) -> Result<(), MemoryFault> {
        for word in part {
            let (address, mut bytes) = (self.address + 4 * u64::from(word), [0; 4]);
            if !memory.find(address)?.executable {
                return Err(MemoryFault { address, mapped: true, fetch: true });
            }
            memory.read(address, &mut bytes)?;
            into.push(u32::from_le_bytes(bytes));
        }
        Ok(())
    }

    /// Where its first dispatch is. Headers are the same on all GPUs, so this needs no family.
    pub(crate) fn first_dispatch(self, memory: View) -> Option<u32> {
        let (mut position, mut bytes) = (0, [0; 4]);
        while position < self.words {
            memory.read(self.address + 4 * u64::from(position), &mut bytes).ok()?;
            match command::header(u32::from_le_bytes(bytes))? {
                (command::DISPATCH_DIRECT | command::DISPATCH_INDIRECT, _) => {
                    return Some(position);
                }
                (_, body) => position += 1 + body,
            }
        }
        None
    }
}

/// Why the next command cannot be read.
pub(crate) enum Unreadable {
    Memory(MemoryFault),
    Malformed(String),
}

/// Reads a buffer one command at a time, from memory as it is by then.
pub(crate) struct Reader {
    pub(crate) buffer: CommandBuffer,
    /// As the commands so far have left them.
    pub(crate) registers: Registers,
    /// The word at which the last command began.
    pub(crate) position: u32,
    next: u32,
    words: Vec<u32>,
}

impl Reader {
    pub(crate) fn new(family: Family, buffer: CommandBuffer) -> Self {
        let registers = Registers::poisoned(family);
        Self { buffer, registers, position: 0, next: 0, words: Vec::new() }
    }

    /// The next command, or `None` at the end.
    pub(crate) fn read(&mut self, memory: View) -> Result<Option<Command>, Unreadable> {
        let (start, end) = (self.next, self.buffer.words);
        if start == end {
            return Ok(None);
        }
        self.position = start;
        self.words.clear();
        self.buffer.fetch(memory, start..start + 1, &mut self.words).map_err(Unreadable::Memory)?;
        let first = self.words[0];
        let malformed = |reason| Unreadable::Malformed(format!("command {first:#010x} {reason}"));
        let (opcode, length) = command::header(first).ok_or_else(|| {
            malformed("is not of type 3, or has a predicate or a reserved bit".into())
        })?;
        let body = start + 1..start + 1 + length;
        if body.end > end {
            return Err(malformed(format!("ends at word {} of a buffer of {end}", body.end)));
        }
        self.next = body.end;
        self.buffer.fetch(memory, body, &mut self.words).map_err(Unreadable::Memory)?;
        command::decode(opcode, &self.words[1..], &mut self.registers).map(Some).map_err(malformed)
    }
}
