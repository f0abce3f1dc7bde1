//! The layout of each command.

use std::ops::Range;

use super::Registers;
use crate::driver::{MemoryFault, View};

const NOP: u8 = 0x10;
pub(super) const DISPATCH_DIRECT: u8 = 0x15;
pub(super) const DISPATCH_INDIRECT: u8 = 0x16;
const WRITE_DATA: u8 = 0x37;
const WAIT_REG_MEM: u8 = 0x3c;
pub(super) const INDIRECT_BUFFER: u8 = 0x3f;
const COPY_DATA: u8 = 0x40;
const EVENT_WRITE: u8 = 0x46;
const RELEASE_MEM: u8 = 0x49;
const ACQUIRE_MEM: u8 = 0x58;
const SET_SH_REG: u8 = 0x76;
const WAIT_REG_MEM64: u8 = 0x93;

// Events, each with the index that it needs in bits 11:8.
const CS_PARTIAL_FLUSH: u32 = 0x07 | 4 << 8;
const CACHE_FLUSH_AND_INV_TS_EVENT: u32 = 0x14 | 5 << 8;
const BOTTOM_OF_PIPE_TS: u32 = 0x28 | 5 << 8;

// `GCR_CNTL`, the last word of ACQUIRE_MEM.
const GCR_GLI_INV: u32 = 3;
const GCR_GL1_RANGE: u32 = 3 << 2;
const GCR_GLK_INV: u32 = 1 << 7;
const GCR_GLV_INV: u32 = 1 << 8;
const GCR_GL1_INV: u32 = 1 << 9;
const GCR_GL2_RANGE: u32 = 3 << 11;
const GCR_GL2_DISCARD: u32 = 1 << 13;
const GCR_GL2_INV: u32 = 1 << 14;
const GCR_GL2_WB: u32 = 1 << 15;

// RELEASE_MEM has some of these beside its event, but none for the scalar cache.
const RELEASE_GLV_INV: u32 = 1 << 14;
const RELEASE_GL1_INV: u32 = 1 << 15;
const RELEASE_GL2_RANGE: u32 = 3 << 17;
const RELEASE_GL2_DISCARD: u32 = 1 << 19;
const RELEASE_GL2_INV: u32 = 1 << 20;
const RELEASE_GL2_WB: u32 = 1 << 21;

/// The opcode in a command's first word, and how many words follow.
pub(super) fn header(word: u32) -> Option<(u8, u32)> {
    // Bit 1 names the shader type. A compute queue has only one, and encoders differ.
    let is_plain = word >> 30 == 3 && word & 0xfd == 0;
    is_plain.then_some(match ((word >> 8) as u8, word >> 16 & 0x3fff) {
        (NOP, 0x3fff) => (NOP, 0),
        (opcode, count) => (opcode, count + 1),
    })
}

pub(crate) enum Command {
    Nothing,
    /// These registers have been set.
    Registers(Range<u32>),
    /// Launches waves from the registers, and does not wait for them.
    Dispatch,
    /// Waits for all waves.
    Drain,
    /// Acts on caches at once, whatever is running. `control` is its `GCR_CNTL`, and `flaw` says
    /// why it cannot serve as a fence.
    Acquire {
        control: u32,
        caches: Caches,
        flaw: Option<&'static str>,
    },
    /// Once all waves have ended: acts on caches, stores, and raises an interrupt.
    Release {
        caches: Caches,
        store: Option<Store>,
        interrupt: Option<u32>,
    },
    Store(Store),
    Wait(Wait),
}

/// The caches that a command invalidates, and whether it writes L2 back.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Caches {
    pub(crate) instruction: bool,
    pub(crate) scalar: bool,
    pub(crate) vector: bool,
    /// Between the first three and L2, before gfx12.
    pub(crate) l1: bool,
    pub(crate) l2: bool,
    pub(crate) write_back: bool,
}

/// A write to memory by the firmware.
pub(crate) struct Store {
    pub(crate) address: u64,
    /// `None` stands for the GPU's 64-bit clock.
    pub(crate) words: Option<Vec<u32>>,
}

impl Store {
    pub(crate) fn range(&self) -> Range<u64> {
        let words = self.words.as_ref().map_or(2, Vec::len);
        self.address..self.address.saturating_add(4 * words as u64)
    }

    fn aligned(self, bytes: u64) -> Result<Self, String> {
        aligned(self.address, bytes).map(|_| self)
    }
}

/// Holds up the buffer until memory has a value.
pub(crate) struct Wait {
    pub(crate) address: u64,
    is_wide: bool,
    function: u32,
    reference: u64,
    mask: u64,
}

impl Wait {
    pub(crate) fn accepts(&self, value: u64) -> bool {
        let order = (value & self.mask).cmp(&self.reference);
        match self.function {
            0 => true,
            1 => order.is_lt(),
            2 => order.is_le(),
            3 => order.is_eq(),
            4 => order.is_ne(),
            5 => order.is_ge(),
            _ => order.is_gt(),
        }
    }

    pub(crate) fn poll(&self, memory: View) -> Result<u64, MemoryFault> {
        // Acquire pairs with the release of whoever wrote it, host or device.
        let order = std::sync::atomic::Ordering::Acquire;
        Ok(match self.is_wide {
            true => memory.words::<1>(self.address)?[0].load(order),
            false => memory.dword(self.address)?.load(order).into(),
        })
    }
}

/// Decodes a command, and applies it to `registers`. An error continues the phrase "command X".
pub(super) fn decode(
    opcode: u8,
    body: &[u32],
    registers: &mut Registers,
) -> Result<Command, String> {
    let misfit = |name, words| Err(format!("has {} words, and {name} has {words}", body.len() + 1));
    match (opcode, body) {
        (NOP, _) => Ok(Command::Nothing),
        (SET_SH_REG, &[first, _, ..]) => Ok(Command::Registers(registers.set(first, &body[1..]))),
        (SET_SH_REG, _) => misfit("SET_SH_REG", "at least 3"),
        (DISPATCH_DIRECT, &[x, y, z, initiator]) => {
            registers.initiate([x, y, z], initiator);
            Ok(Command::Dispatch)
        }
        (DISPATCH_DIRECT, _) => misfit("DISPATCH_DIRECT", "5"),
        (EVENT_WRITE, &[CS_PARTIAL_FLUSH]) => Ok(Command::Drain),
        (EVENT_WRITE, &[event]) => Err(format!("has event {event:#x}, which is not the drain")),
        (EVENT_WRITE, _) => misfit("a drain", "2"),
        (ACQUIRE_MEM, &[_, size_low, size_high, base_low, base_high, _, control]) => {
            let is_whole = size_low == u32::MAX && size_high & 0xff == 0xff;
            Ok(acquire(control, !is_whole || pair(base_low, base_high) != 0))
        }
        (ACQUIRE_MEM, _) => misfit("ACQUIRE_MEM", "8 on this GPU"),
        (RELEASE_MEM, &[event, select, low, high, data_low, data_high, context]) => {
            release(event, select, pair(low, high), [data_low, data_high], context)
        }
        (RELEASE_MEM, _) => misfit("RELEASE_MEM", "8"),
        (WAIT_REG_MEM, &[control, low, high, reference, mask, _]) => {
            wait(control, pair(low, high), false, reference.into(), mask.into())
        }
        (WAIT_REG_MEM, _) => misfit("WAIT_REG_MEM", "7"),
        (WAIT_REG_MEM64, &[control, low, high, value_low, value_high, mask_low, mask_high, _]) => {
            let (reference, mask) = (pair(value_low, value_high), pair(mask_low, mask_high));
            wait(control, pair(low, high), true, reference, mask)
        }
        (WAIT_REG_MEM64, _) => misfit("WAIT_REG_MEM64", "9"),
        (WRITE_DATA, &[control, low, high, _, ..]) => {
            // With bit 16 every word would go to the same address.
            if !goes_to_memory(control) || control & 1 << 16 != 0 {
                return Err(format!("has control {control:#x}, which is no plain write to memory"));
            }
            let store = Store { address: pair(low, high), words: Some(body[3..].to_vec()) };
            store.aligned(4).map(Command::Store)
        }
        (WRITE_DATA, _) => misfit("WRITE_DATA", "at least 5"),
        (COPY_DATA, &[control, _, _, low, high]) => {
            // Source 9 is the clock, and bit 16 asks for 64 bits of it.
            if !goes_to_memory(control) || control & 0xf != 9 || control & 1 << 16 == 0 {
                return Err(format!("has control {control:#x}, which is no 64-bit timestamp"));
            }
            Store { address: pair(low, high), words: None }.aligned(8).map(Command::Store)
        }
        (COPY_DATA, _) => misfit("COPY_DATA", "6"),
        _ => Err(format!("has opcode {opcode:#04x}, which is unknown or unsupported")),
    }
}

fn pair(low: u32, high: u32) -> u64 {
    u64::from(high) << 32 | u64::from(low)
}

fn aligned(address: u64, bytes: u64) -> Result<u64, String> {
    match address.is_multiple_of(bytes) {
        true => Ok(address),
        false => Err(format!("has the address {address:#x}, which is not a multiple of {bytes}")),
    }
}

/// Destination 2 is memory by way of L2, and 5 is memory itself.
fn goes_to_memory(control: u32) -> bool {
    matches!(control >> 8 & 0xf, 2 | 5)
}

fn acquire(control: u32, has_range: bool) -> Command {
    let has = |bits| control & bits != 0;
    let caches = Caches {
        instruction: has(GCR_GLI_INV),
        scalar: has(GCR_GLK_INV),
        vector: has(GCR_GLV_INV),
        l1: has(GCR_GL1_INV),
        l2: has(GCR_GL2_INV),
        write_back: has(GCR_GL2_WB),
    };
    let is_ranged = has_range || has(GCR_GL1_RANGE | GCR_GL2_RANGE) || control & GCR_GLI_INV > 1;
    let flaw = match is_ranged {
        true => Some("has a range, and can fault: it must cover all addresses"),
        false => has(GCR_GL2_DISCARD).then_some("discards what L2 has not written back"),
    };
    Command::Acquire { control, caches, flaw }
}

fn release(
    event: u32,
    select: u32,
    address: u64,
    data: [u32; 2],
    context: u32,
) -> Result<Command, String> {
    if !matches!(event & 0xfff, BOTTOM_OF_PIPE_TS | CACHE_FLUSH_AND_INV_TS_EVENT) {
        return Err(format!("has event {:#x}, which is not the end of the pipe", event & 0xfff));
    }
    if event & (RELEASE_GL2_RANGE | RELEASE_GL2_DISCARD) != 0 {
        return Err(format!("has event {event:#x}, which acts on a part of L2 or discards it"));
    }
    let (destination, interrupt, source) = (select >> 16 & 3, select >> 24 & 7, select >> 29);
    if destination > 1 || interrupt > 3 || source > 3 {
        return Err(format!("selects {select:#x}, which is unsupported"));
    }
    let store = match source {
        0 => None,
        1 => Some(Store { address, words: Some(data[..1].to_vec()) }.aligned(4)?),
        2 => Some(Store { address, words: Some(data.to_vec()) }.aligned(8)?),
        _ => Some(Store { address, words: None }.aligned(8)?),
    };
    let has = |bit| event & bit != 0;
    let caches = Caches {
        vector: has(RELEASE_GLV_INV),
        l1: has(RELEASE_GL1_INV),
        l2: has(RELEASE_GL2_INV),
        write_back: has(RELEASE_GL2_WB),
        ..Caches::default()
    };
    Ok(Command::Release { caches, store, interrupt: matches!(interrupt, 1 | 2).then_some(context) })
}

fn wait(
    control: u32,
    address: u64,
    is_wide: bool,
    reference: u64,
    mask: u64,
) -> Result<Command, String> {
    // Bits 5:4 are 1 for memory, and bits 7:6 are 0 for a wait that writes nothing.
    let function = control & 7;
    if control >> 4 & 0xf != 1 || function == 7 {
        return Err(format!("has control {control:#x}, which is no plain wait for memory"));
    }
    let address = aligned(address, if is_wide { 8 } else { 4 })?;
    Ok(Command::Wait(Wait { address, is_wide, function, reference, mask }))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::chip::pm4::Family;

    /// A panic would end the thread that serves every queue.
    #[test]
    fn any_words_decode_or_are_refused() {
        let mut random = fastrand::Rng::with_seed(1);
        let opcodes = [0x10, 0x15, 0x37, 0x3c, 0x40, 0x46, 0x49, 0x58, 0x76, 0x76, 0x76, 0x93];
        let (mut dispatches, mut refusals) = (0, 0);
        for family in [Family::Gfx11, Family::Gfx12] {
            let mut registers = Registers::poisoned(family);
            for _ in 0..20_000 {
                let length = random.usize(..10);
                let body = (0..length).map(|_| match random.u8(..4) {
                    0 => random.u32(0x1f8..0x258),
                    1 => random.u32(..4).wrapping_sub(2),
                    2 => 1 << random.u32(..32),
                    _ => random.u32(..),
                });
                let body: Vec<_> = body.collect();
                match decode(opcodes[random.usize(..opcodes.len())], &body, &mut registers) {
                    Ok(Command::Dispatch) => {
                        dispatches += 1;
                        _ = (registers.grid(), registers.scratch_bytes(), registers.shader());
                    }
                    Ok(Command::Registers(offsets)) => assert_eq!(offsets.len(), length - 1),
                    Ok(_) => {}
                    Err(_) => refusals += 1,
                }
            }
        }
        assert!(dispatches > 100 && refusals > 100, "{dispatches} and {refusals}");
    }

    #[test]
    fn a_wait_compares_the_masked_value_with_its_reference() {
        // Whether each function passes for a value below, at and above the reference.
        let table = [0b111, 0b100, 0b110, 0b010, 0b101, 0b011, 0b001];
        for (function, expected) in (0..).zip(table) {
            let Ok(Command::Wait(wait)) = wait(0x10 | function, 8, false, 5, 0xff) else {
                panic!("function {function} is refused")
            };
            let passes = [0x104, 0x105, 0x106].map(|value| u32::from(wait.accepts(value)));
            assert_eq!(passes[0] << 2 | passes[1] << 1 | passes[2], expected, "{function}");
        }
    }
}
