//! What can be said about the registers of one PM4 dispatch, by themselves and beside its kernel.

use super::FindingKind::{self, SegmentTooSmall, UnwrittenRegister, WrongRegister};
use super::descriptor::{Descriptor, UserSgpr};
use crate::chip::RawPacket;
use crate::chip::pm4::Family;
use crate::chip::pm4::registers::*;

/// What the registers of a dispatch point to.
pub(super) struct Surroundings {
    /// The address of its `amd_queue_t`.
    pub(super) queue: u64,
    /// The bytes from its kernargs to the end of their buffer.
    pub(super) kernarg_room: u64,
    /// What it gives the kernel as its dispatch packet, if that can be read.
    pub(super) packet: Option<RawPacket>,
}

/// Why a command buffer must not write the register at `offset`.
pub(super) fn forbidden(family: Family, offset: u32) -> Option<String> {
    if name(offset).is_some() {
        return None;
    }
    Some(match cu_mask_engine(family, offset) {
        Some(engine) => format!(
            "it writes register {offset:#x}, the queue's CU mask for shader engine {engine}"
        ),
        None => format!("it writes register {offset:#x}, which is none of a dispatch's"),
    })
}

/// The first mistake in a dispatch. `kernel` is `None` for code that the runtime has not loaded.
pub(super) fn mistake(
    registers: &Registers,
    kernel: Option<(&Descriptor, &Surroundings)>,
) -> Option<(FindingKind, String)> {
    let kinded = |kind| move |detail| (kind, detail);
    if let Some(offset) = needed(registers, kernel.map(|kernel| kernel.0))
        .find(|&offset| registers.written(offset).is_none())
    {
        let name = name(offset).unwrap_or_default();
        return Some((UnwrittenRegister, format!("it uses {name}, which its buffer has not set")));
    }
    stray_bits(registers).map(kinded(WrongRegister)).or_else(|| {
        let (kernel, around) = kernel?;
        short_segment(registers, kernel, around).map(kinded(SegmentTooSmall)).or_else(|| {
            let wrong = disagreement(registers, kernel);
            wrong.or_else(|| wrong_pointer(registers, kernel, around)).map(kinded(WrongRegister))
        })
    })
}

/// The registers that the dispatch depends on.
fn needed(registers: &Registers, kernel: Option<&Descriptor>) -> impl Iterator<Item = u32> {
    let always = [PGM_LO, PGM_HI, PGM_RSRC1, PGM_RSRC2, PGM_RSRC3, RESOURCE_LIMITS, TMPRING_SIZE];
    let start = (START_X..START_X + 3).filter(|_| !registers.initiates(FORCE_START_AT_000));
    let scratch = (DISPATCH_SCRATCH_BASE_LO..DISPATCH_SCRATCH_BASE_LO + 2)
        .filter(|_| registers.get(TMPRING_SIZE) != 0);
    // RSRC2 may count more than these: compilers pad the user SGPRs for gfx1100. A kernel without
    // scratch never reads the buffer descriptor that it asks for.
    let user = kernel.into_iter().flat_map(Descriptor::user_sgprs);
    let user = user.filter(|user| user.0 != UserSgpr::ScratchBuffer).flat_map(|user| user.1);
    let always = always.into_iter().chain(NUM_THREAD_X..NUM_THREAD_X + 3);
    always.chain(start).chain(scratch).chain(user.map(|number| USER_DATA_0 + number))
}

/// Values that are wrong for any kernel.
fn stray_bits(registers: &Registers) -> Option<String> {
    let harmless = PARTIAL_TG_EN
        | FORCE_START_AT_000
        | USE_THREAD_DIMENSIONS
        | ORDER_MODE
        | TUNNEL_ENABLE
        | CS_W32_EN;
    let initiator = registers.initiator;
    if initiator & !harmless != COMPUTE_SHADER_EN {
        let mistake = match initiator {
            _ if !registers.initiates(COMPUTE_SHADER_EN) => "launches nothing",
            _ if registers.initiates(ORDERED_APPEND_ENBL) => "asks for ordered append",
            _ => "has bits that no kernel needs",
        };
        return Some(format!("its initiator {initiator:#x} {mistake}"));
    }
    let has_partial = registers.initiates(PARTIAL_TG_EN);
    let sizes = (NUM_THREAD_X..).zip(registers.group()).filter(|_| !has_partial);
    let zeros = (START_X..START_X + 3).chain(RESTART_X..RESTART_X + 3).map(|offset| (offset, 0));
    let others = [(PGM_HI, PGM_HI_DATA), (RESOURCE_LIMITS, LIMITS_WAVES_PER_SH)];
    let mut fields = sizes.map(|(offset, full)| (offset, full.into())).chain(zeros).chain(others);
    fields.find_map(|(offset, allowed): (u32, u32)| {
        let stray = registers.written(offset).filter(|value| value & !allowed != 0)? & !allowed;
        Some(format!("{} has the bits {stray:#x}, which must be 0", name(offset)?))
    })
}

fn short_segment(
    registers: &Registers,
    kernel: &Descriptor,
    around: &Surroundings,
) -> Option<String> {
    let (lds, room) = (registers.lds_bytes(), around.kernarg_room);
    if kernel.private_bytes > 0
        || kernel.has_dynamic_stack()
        || kernel.resources[1] & RSRC2_SCRATCH_EN != 0
    {
        Some("its kernel needs scratch, which the runtime provides for AQL dispatches only".into())
    } else if lds < kernel.group_bytes {
        Some(format!(
            "PGM_RSRC2 gives {lds} bytes of LDS, and the kernel needs {}",
            kernel.group_bytes
        ))
    } else if room < kernel.kernarg_bytes.into() {
        let needs = kernel.kernarg_bytes;
        Some(format!("its kernarg segment has {room} bytes, and the kernel needs {needs}"))
    } else {
        None
    }
}

fn disagreement(registers: &Registers, kernel: &Descriptor) -> Option<String> {
    // The LDS is the encoder's to fill in. On gfx11, some of AMD's own code sets the other two.
    let free = match registers.family {
        Family::Gfx11 => [RSRC1_PRIV, RSRC2_LDS_SIZE | RSRC2_TRAP_PRESENT, 0],
        Family::Gfx12 => [0, RSRC2_LDS_SIZE, 0],
    };
    let offsets = [PGM_RSRC1, PGM_RSRC2, PGM_RSRC3];
    for ((offset, wanted), free) in offsets.into_iter().zip(kernel.resources).zip(free) {
        let value = registers.get(offset);
        if (value ^ wanted) & !free != 0 {
            let name = name(offset)?;
            return Some(format!("{name} is {value:#x}, and the descriptor has {wanted:#x}"));
        }
    }
    let (lanes, wanted) = (registers.wave_size(), kernel.wave_size());
    (lanes != wanted).then(|| format!("its waves have {lanes} lanes, and the kernel's {wanted}"))
}

fn wrong_pointer(
    registers: &Registers,
    kernel: &Descriptor,
    around: &Surroundings,
) -> Option<String> {
    [UserSgpr::Packet, UserSgpr::Queue, UserSgpr::Kernargs].into_iter().find_map(|what| {
        let address = kernel.pointer(registers, what)?;
        let mistake = match what {
            UserSgpr::Packet if !describes(around.packet, registers, kernel) => {
                "its dispatch packet, where none has its sizes"
            }
            UserSgpr::Queue if address != around.queue => "its queue",
            UserSgpr::Kernargs if !address.is_multiple_of(16) => {
                "its kernargs, which is misaligned"
            }
            _ => return None,
        };
        Some(format!("its user SGPRs give the kernel {address:#x} as {mistake}"))
    })
}

/// Whether `packet` has what kernels read there: the grid, the group and the size of the LDS.
fn describes(packet: Option<RawPacket>, registers: &Registers, kernel: &Descriptor) -> bool {
    // Kernels do not read the header, so a made-up packet need not have one.
    let Some(packet) = packet.map(|packet| packet.dispatch()) else { return false };
    (packet.group, Ok(packet.grid)) == (registers.group(), registers.grid())
        && (kernel.group_bytes..=registers.lds_bytes()).contains(&packet.group_bytes)
}
